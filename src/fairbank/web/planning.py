"""Planning: power, sample size and the smallest effect. The form is all in the address, so a plan can be passed on."""

from typing import Any

from starlette.responses import Response

from fairbank import api
from fairbank.core.errors import InputError, Problem
from fairbank.core.spelling import number
from fairbank.core.thresholds import BETA, WANTED_POWER
from fairbank.web.gate import page
from fairbank.web.site import Visit

_FIELDS = {  # their labels, and what they start as
    "find": ("What to find", "power"),
    "n_reference": ("Reference group", "640"),
    "n_focal": ("Focal group", "340"),
    "power": ("Power wanted", f"{WANTED_POWER:g}"),
    "focal_share": ("Focal group's share", "0.5"),
    "effect": ("Effect given as", "beta"),
    "size": ("Size of the effect", f"{BETA.large:g}"),
    "reference_item": ("The question", "1,0,0.2"),
    "reference_ability": ("Reference group's ability", "0,1"),
    "focal_ability": ("Focal group's ability", "0,1"),
    "scale": ("The constant D", "1.7"),
    "anchors": ("Other questions on the paper", ""),
    "method": ("Test", "sibtest"),
    "alpha": ("Significance level", "0.05"),
    "tests": ("Tests that share it", "1"),
}
_EFFECTS = {
    "beta": "A gap in marks (beta)",
    "shift": "A shift in difficulty",
    "delta": "ETS delta",
    "log_odds_ratio": "A log odds ratio",
    "focal_item": "The focal group's own question",
}
_METHODS = {"sibtest": "SIBTEST", "wald": "The regression's Wald test", "closed-form": "An approximation to SIBTEST"}
_WHOLE = ("n_reference", "n_focal", "anchors", "tests")


@page("/planning")
def planning(visit: Visit) -> Response:
    entered = {name: visit.request.query_params.get(name, usual).strip() for name, (_, usual) in _FIELDS.items()}
    labels = {name: label for name, (label, _) in _FIELDS.items()}
    visit.terms = {name: f"“{label}”" for name, label in (labels | dict.fromkeys(_EFFECTS, labels["size"])).items()}
    found: dict[str, Any] = {"answer": None}
    try:
        found["answer"] = answer = _answer(entered)
        found |= vars(api.power_curves(answer)) | {"facts": answer.rows, "notes": list(map(visit.words, answer.notes))}
    except InputError as error:
        visit.problems = error.problems
    return visit.page("planning", entered=entered, labels=labels, effects=_EFFECTS, methods=_METHODS, **found)


def _answer(entered: dict[str, str]) -> api.PlanningAnswer:
    def numbers(*names: str) -> dict[str, Any]:
        return {name: _number(name, entered[name]) for name in names}

    if entered["effect"] not in _EFFECTS or entered["method"] not in _METHODS:
        raise InputError(Problem("There is no such effect or test.", "Choose one from the list."))
    given: dict[str, Any] = {
        name: entered[name] for name in ("reference_item", "reference_ability", "focal_ability", "method")
    }
    given |= numbers("scale", "alpha", "tests", *["anchors"] * bool(entered["anchors"]))
    if entered["find"] == "effect":
        return api.plan_detectable_effect(api.Proposal(**given), **numbers("n_reference", "n_focal", "power"))
    given[entered["effect"]] = (
        entered["size"] if entered["effect"] == "focal_item" else _number("size", entered["size"])
    )
    if entered["find"] == "size":
        return api.plan_sample_size(api.Proposal(**given), **numbers("power", "focal_share"))
    return api.plan_power(api.Proposal(**given), **numbers("n_reference", "n_focal"))


def _number(name: str, text: str) -> float:
    """A comma in a count could part thousands or start decimals."""
    if name in _WHOLE:
        if text.isdecimal() and len(text) < 10:
            return int(text)
        raise InputError(Problem(f"`{name}=` should be a whole number.", "Write it in digits alone."))
    if (value := number(text.removesuffix("%"))) is None:
        raise InputError(Problem(f"`{name}=` should be a number.", "Correct it."))
    return value / 100 if text.endswith("%") else value
