"""Planning before a sitting: a study in the plain values of a command or a form, and the answer in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from fairbank import planning
from fairbank.core.errors import InputError
from fairbank.core.thresholds import WANTED_POWER
from fairbank.planning.arguments import refusal
from fairbank.planning.effect_sizes import convert
from fairbank.planning.expected_counts import n_anchors
from fairbank.planning.item_models import PAPER_SCALE, ItemModel, Logistic, NormalOgive, PartialCredit
from fairbank.planning.picture import PowerCurves as PowerCurves
from fairbank.planning.picture import curves_of, write_curves
from fairbank.planning.planned_tests import Alternative, Method, Procedure, StandardError
from fairbank.planning.study_design import Design, Normal

_SHIFTS = ("delta", "log_odds_ratio", "shift", "beta")

_FEW = 30
_FIGURES = {
    "power": ("Power", "{:.1%}"),
    "false_positive_rate": ("Rejections with no DIF", "{:.3%}"),
    "n": ("Candidates in all", "{:,}"),
    "n_reference": ("Reference group", "{:,}"),
    "n_focal": ("Focal group", "{:,}"),
    "beta": ("Beta", "{:z.4f} marks"),
    "se": ("Standard error of beta", "{:.4g}"),
    "shift": ("Shift in difficulty", "{:z.3f}"),
    "log_odds_ratio": ("Log odds ratio", "{:z.3f}"),
    "delta": ("ETS delta", "{:z.2f}"),
}
_METHODS = {"sibtest": "SIBTEST", "wald": "Wald test (2 df)", "closed-form": "SIBTEST (closed-form approximation)"}
_SIDES = {"two-sided": "two-sided", "greater": "one-sided for beta above 0", "less": "one-sided for beta below 0"}


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """An item, two groups, an effect and a test, named and written as the planning commands' flags are.

    Parameters:
        reference_item: "A,B,C" (discrimination, difficulty, guessing), "ogive:A,B,C" or "partial:A,STEP1,...". A list
            is a bundle.
        reference_ability: "MEAN,SD" of a normal distribution.
        focal_ability: Likewise.
        scale: The constant D. Use 1 for parameters in logits.
        focal_item: The effect, as the focal group's item. Give one of these five.
        beta: As in `fairbank.planning.Effect`.
        shift: Likewise.
        log_odds_ratio: Likewise.
        delta: Likewise.
        anchors: Match on the total of so many other items like this one, as an audit does, and not on true ability.
        method: As in `fairbank.planning.power`.
        alpha: Likewise.
        tests: Likewise.
        alternative: Likewise.
        se: Likewise.
    """

    reference_item: str | Sequence[str]
    reference_ability: str = "0,1"
    focal_ability: str = "0,1"
    scale: float = PAPER_SCALE
    focal_item: str | Sequence[str] | None = None
    beta: float | None = None
    shift: float | None = None
    log_odds_ratio: float | None = None
    delta: float | None = None
    anchors: int | None = None
    method: Method = "sibtest"
    alpha: float = 0.05
    tests: int = 1
    alternative: Alternative = "two-sided"
    se: StandardError | None = None

    @property
    def procedure(self) -> Procedure:
        return Procedure(self.method, self.alpha, self.tests, self.alternative, self.se)

    def one_effect(self, ways: Sequence[str]) -> dict[str, Any]:
        given = {name: value for name in ways if (value := getattr(self, name)) is not None}
        if len(given) != 1:
            offered, taken = (", ".join(f"`{name}=`" for name in names) for names in (ways, given))
            rule = f"The effect is given more than once: {taken}." if given else "No effect is given."
            raise refusal(rule, f"Give one of {offered}.")
        return given

    def design(self, focal: Sequence[ItemModel] | None = None, beta: float | None = None) -> Design:
        return Design(
            reference=_items("reference_item", self.reference_item, self.scale),
            reference_ability=_ability("reference_ability", self.reference_ability),
            focal_ability=_ability("focal_ability", self.focal_ability),
            focal=focal,
            beta=beta,
            anchors=self.anchors,
        )

    def design_with_effect(self, share: float) -> Design:
        given = self.one_effect(("focal_item", *_SHIFTS))
        if self.focal_item is not None:
            return self.design(_items("focal_item", self.focal_item, self.scale))
        design = self.design(beta=self.beta)
        return design if "beta" in given else design.with_shift(convert(design, **given, focal_share=share).shift)


@dataclass(frozen=True)
class PlanningAnswer:
    """The answer to a `proposal`, and the `design` that it was worked out for."""

    proposal: Proposal
    design: Design
    figures: Mapping[str, Any]
    """By name, as the commands print them in JSON."""
    rows: Sequence[tuple[str, str]]
    """The figures and what they assume, labelled for display. The figure that was asked for leads."""
    notes: Sequence[str] = ()
    """Cautions to show beside them."""


def plan_power(proposal: Proposal, *, n_reference: int, n_focal: int) -> PlanningAnswer:
    """The chance that groups of these sizes reveal an effect.

    Parameters:
        proposal: The item, the groups, one effect and the test.
        n_reference: The reference group's size.
        n_focal: The focal group's size.

    Returns:
        The figures of `fairbank.planning.Power`, and `false_positive_rate` if the test matches on scores.

    Examples:
        >>> from fairbank import api
        >>> api.plan_power(api.Proposal(reference_item="1,0,0.2", beta=0.088), n_reference=640, n_focal=340).rows[0]
        ('Power', '86.0%')
    """
    share = max(n_focal, 1) / (max(n_reference, 1) + max(n_focal, 1))  # the calculation refuses smaller groups
    design = proposal.design_with_effect(share)
    found = planning.power(design, n_reference=n_reference, n_focal=n_focal, **proposal.procedure.keywords)
    return _worded("power", asdict(found) | {"n_reference": n_reference, "n_focal": n_focal}, proposal, design)


def plan_sample_size(proposal: Proposal, *, power: float = WANTED_POWER, focal_share: float = 0.5) -> PlanningAnswer:
    """How many candidates it takes to reveal an effect.

    Parameters:
        proposal: The item, the groups, one effect and the test.
        power: The power wanted.
        focal_share: The focal group's share of the candidates.

    Returns:
        The figures of `fairbank.planning.SampleSize`.

    Raises:
        InputError: If no number of candidates would do.

    Examples:
        >>> from fairbank import api
        >>> api.plan_sample_size(api.Proposal(reference_item="1,0,0.2", delta=-1.5), focal_share=0.2).figures["n"]
        617
    """
    design = proposal.design_with_effect(focal_share)
    found = planning.sample_size(design, power=power, focal_share=focal_share, **proposal.procedure.keywords)
    return _worded("n", asdict(found), proposal, design)


def plan_detectable_effect(
    proposal: Proposal, *, n_reference: int, n_focal: int, power: float = WANTED_POWER
) -> PlanningAnswer:
    """The smallest effect that groups of these sizes reveal.

    Parameters:
        proposal: The item, the groups and the test. Its own effect is unused.
        n_reference: The reference group's size.
        n_focal: The focal group's size.
        power: The power wanted.

    Returns:
        The figures of `fairbank.planning.Effect`.

    Raises:
        InputError: If no effect is found with this power.

    Examples:
        >>> from fairbank import api
        >>> api.plan_detectable_effect(api.Proposal(reference_item="1,0,0.2"), n_reference=900, n_focal=100).rows[0]
        ('Beta', '0.1325 marks')
    """
    design = proposal.design()
    given: dict[str, Any] = {"power": power, "n_reference": n_reference, "n_focal": n_focal}
    effect = planning.detectable_effect(design, **given, **proposal.procedure.keywords)
    return _worded("beta", asdict(effect) | given, proposal, design.with_shift(effect.shift))


def convert_effect(proposal: Proposal, *, focal_share: float = 0.5) -> PlanningAnswer:
    """One effect as beta, a shift in difficulty, a log odds ratio and ETS delta.

    Parameters:
        proposal: The item, the groups and one of those four. Its test and its focal item are unused.
        focal_share: The focal group's share of the candidates.

    Returns:
        The figures of `fairbank.planning.Effect`.

    Raises:
        InputError: If no shift in the item gives the effect.

    Examples:
        >>> from fairbank import api
        >>> api.convert_effect(api.Proposal(reference_item="1,0", scale=1, shift=0.426)).rows[-1]
        ('ETS delta', '-1.00')
    """
    design = proposal.design()
    figures = asdict(convert(design, **proposal.one_effect(_SHIFTS), focal_share=focal_share))
    return PlanningAnswer(proposal, design, figures, _figure_rows(figures, "beta"))


def power_curves(answer: PlanningAnswer, *, plot: str | PathLike[str] | None = None) -> PowerCurves:
    """Power against the number of candidates and against the effect, around an answer.

    Parameters:
        answer: From `plan_power`, `plan_sample_size` or `plan_detectable_effect`.
        plot: A file in which to draw the curves too: an .html page, with the answer's rows and notes, or an .svg.

    Returns:
        The points of each curve. A notebook shows them drawn.

    Raises:
        InputError: If the file exists and does not hold power curves.

    Examples:
        >>> from fairbank import api
        >>> answer = api.plan_power(api.Proposal(reference_item="1,0", shift=0.3), n_reference=800, n_focal=200)
        >>> [curve["label"] for curve in api.power_curves(answer, plot="curves.html").by_size]
        ['20% in the focal group', '50% in the focal group']
    """
    figures = answer.figures
    if "n_focal" not in figures:
        raise refusal("A conversion has no groups to draw curves for.", "Plan for power, a size or an effect.")
    curves = curves_of(answer.design, figures["n_reference"], figures["n_focal"], answer.proposal.procedure)
    if plot is not None:
        write_curves(curves, Path(plot), answer.rows, answer.notes)
    return curves


def _worded(asked: str, figures: dict[str, Any], proposal: Proposal, design: Design) -> PlanningAnswer:
    """Adds what a reader needs to judge the figure that was `asked` for."""
    test, sizes = proposal.procedure, {name: figures[name] for name in ("n_reference", "n_focal")}
    notes = []
    if min(sizes.values()) < _FEW:
        notes.append(f"By default an audit tests no group under {_FEW}, and these figures are rough for so few.")
    if test.matches_on_scores(design):
        matching = f"the total score, with {n_anchors(design)} anchor items"
        with suppress(InputError):
            figures["false_positive_rate"] = planning.power(design.with_shift(0), **sizes, **test.keywords).power
        if figures.get("false_positive_rate", 0) > 1.5 * test.level:
            notes.append("The test rejects too often for these groups even with no DIF, which flatters its power.")
    else:
        matching = f"true ability, with the standard error under the {test.standard_error(design)}"
        notes.append("A real test matches on scores. Add `anchors=N` for a paper with N other items.")
    rows = (
        *_figure_rows(figures, asked),
        ("Reference item", f"{'; '.join(_listed(proposal.reference_item))} with D = {proposal.scale:g}"),
        ("Ability (mean, SD)", f"reference {proposal.reference_ability}; focal {proposal.focal_ability}"),
        ("Test", f"{_METHODS[test.method]}, {_SIDES[test.alternative]}, at a level of {test.level:.3g}"),
        ("Matched on", matching),
    )
    return PlanningAnswer(proposal, design, figures, rows, tuple(notes))


def _figure_rows(figures: Mapping[str, Any], first: str) -> tuple[tuple[str, str], ...]:
    wordings = ({first: _FIGURES[first]} | _FIGURES).items()
    return tuple(
        (label, form.format(figures[name])) for name, (label, form) in wordings if figures.get(name) is not None
    )


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _items(argument: str, texts: str | Sequence[str], scale: float) -> list[ItemModel]:
    return [_item(argument, text, scale) for text in _listed(texts)]


def _item(argument: str, text: str, scale: float) -> ItemModel:
    model, _, numbers = (part.strip().lower() for part in text.rpartition(":"))
    with _reading(argument, text):
        if model == "partial":
            a, *steps = _numbers(numbers, math.inf, "partial:A,STEP1,STEP2, such as partial:1,-0.5,0.5")
            return PartialCredit(a, steps, scale=scale)
        if model not in ("", "ogive"):
            raise refusal("This model is not known.", "Write A,B,C or ogive:A,B,C or partial:A,STEP1,...")
        parameters = _numbers(numbers, 3, "A,B,C (discrimination, difficulty, guessing), such as 1,0,0.2")
        return NormalOgive(*parameters) if model else Logistic(*parameters, scale=scale)


def _ability(argument: str, text: str) -> Normal:
    with _reading(argument, text):
        return Normal(*_numbers(text, 2, "MEAN,SD, such as -0.5,1"))


def _numbers(text: str, most: float, form: str) -> list[float]:
    with suppress(ValueError):
        numbers = [float(part) for part in text.replace("−", "-").split(",")]
        if 2 <= len(numbers) <= most:
            return numbers
    raise refusal("This is not the list of numbers expected.", f"Write {form}, with decimal points.")


@contextmanager
def _reading(argument: str, text: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(replace(each, place=f"`{argument}=` {text}") for each in error.problems) from None
