"""The planning commands: power, sample-size, detectable, convert and more-data."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from fairbank import api
from fairbank.cli.terminal import as_flags, console, say, show_table
from fairbank.core.formats import number, percent, printable
from fairbank.core.thresholds import WANTED_POWER

app = Typer()

NReference = Annotated[int, Option(help="Candidates in the reference group.")]
NFocal = Annotated[int, Option(help="Candidates in the focal group.")]
Wanted = Annotated[float, Option(help="The power wanted.")]
Share = Annotated[float, Option(help="The focal group's share of the candidates.")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
Plot = Annotated[Path | None, Option(help="Draw power curves in this file.", metavar="FILE.html|svg")]

_EFFECT = "Effect (give one)"
_ITEM_HELP = (
    "Discrimination, difficulty and guessing (0 if left out). Also ogive:A,B,C, or partial:A,STEP1,STEP2,... for "
    "partial credit. Repeat it for a bundle."
)


def _option(panel: str, text: str, metavar: str | None = None) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel=panel)


@dataclass
class DesignFlags:
    reference_item: Annotated[list[str], _option("Design", _ITEM_HELP, "A,B,C")]
    reference_ability: Annotated[str, _option("Design", "Normal ability of the reference group.", "MEAN,SD")] = "0,1"
    focal_ability: Annotated[str, _option("Design", "Normal ability of the focal group.", "MEAN,SD")] = "0,1"
    scale: Annotated[float, _option("Design", "The constant D. Use 1 for parameters in logits.")] = 1.7


@dataclass
class ShiftFlags:
    beta: Annotated[float | None, _option(_EFFECT, "The mean gap in marks at equal ability.")] = None
    shift: Annotated[float | None, _option(_EFFECT, "How much harder it is for the focal group.")] = None
    log_odds_ratio: Annotated[float | None, _option(_EFFECT, "Below 0 favours the reference group.")] = None
    delta: Annotated[float | None, _option(_EFFECT, "ETS delta; below 0 favours the reference.")] = None


@dataclass
class EffectFlags(ShiftFlags):
    focal_item: Annotated[list[str] | None, _option(_EFFECT, "The item for the focal group.", "A,B,C")] = None


@dataclass
class MethodFlags:
    method: Annotated[
        Literal["sibtest", "wald", "closed-form"],
        _option("Test", "SIBTEST, the regression's Wald test, or an approximation to SIBTEST."),
    ] = "sibtest"
    anchors: Annotated[
        int | None,
        _option("Test", "Match on the total of this many other items like this one, as an audit does, not on ability."),
    ] = None
    alpha: Annotated[float, _option("Test", "The significance level.")] = 0.05
    tests: Annotated[int, _option("Test", "How many tests share alpha (Bonferroni).")] = 1
    alternative: Annotated[
        Literal["two-sided", "greater", "less"], _option("Test", "One-sided tests look for beta above or below 0.")
    ] = "two-sided"
    se: Annotated[
        Literal["null", "alternative"] | None,
        _option("Test", "Where the standard error is evaluated. By default alternative, but null with --beta."),
    ] = None


def _proposal_command(*groups: type) -> Callable[[Callable[..., None]], object]:
    """Makes a command whose first parameter, the proposal, typer sees as the groups' fields."""
    flags = [each for group in groups for each in inspect.signature(group).parameters.values()]

    def register(command: Callable[..., None]) -> object:
        @wraps(command)
        def run(**given: Any) -> None:
            command(api.Proposal(**{each.name: given.pop(each.name) for each in flags}), **given)

        _, *options = *inspect.signature(command).parameters.values(), *flags
        vars(run)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in options])
        run.__annotations__ = {each.name: each.annotation for each in options}
        return app.command(rich_help_panel="Planning")(run)

    return register


@_proposal_command(DesignFlags, EffectFlags, MethodFlags)
def power(
    proposal: "api.Proposal", n_reference: NReference, n_focal: NFocal, json: AsJson = False, plot: Plot = None
) -> None:
    """The chance that groups of these sizes reveal an effect."""
    _show(api.plan_power(proposal, n_reference=n_reference, n_focal=n_focal), json, plot)


@_proposal_command(DesignFlags, EffectFlags, MethodFlags)
def sample_size(
    proposal: "api.Proposal",
    power: Wanted = WANTED_POWER,
    focal_share: Share = 0.5,
    json: AsJson = False,
    plot: Plot = None,
) -> None:
    """How many candidates it takes to reveal an effect."""
    _show(api.plan_sample_size(proposal, power=power, focal_share=focal_share), json, plot)


@_proposal_command(DesignFlags, MethodFlags)
def detectable(
    proposal: "api.Proposal",
    n_reference: NReference,
    n_focal: NFocal,
    power: Wanted = WANTED_POWER,
    json: AsJson = False,
    plot: Plot = None,
) -> None:
    """The smallest effect that groups of these sizes reveal."""
    _show(api.plan_detectable_effect(proposal, n_reference=n_reference, n_focal=n_focal, power=power), json, plot)


@_proposal_command(DesignFlags, ShiftFlags)
def convert(proposal: "api.Proposal", focal_share: Share = 0.5, json: AsJson = False) -> None:
    """One effect as beta, a shift in difficulty, a log odds ratio and ETS delta."""
    _show(api.convert_effect(proposal, focal_share=focal_share), json)


@app.command(rich_help_panel="Planning")
def more_data(
    out: Annotated[Path, Argument(help="A finished audit's output folder.")],
    power: Wanted = WANTED_POWER,
    json: AsJson = False,
) -> None:
    """How many more candidates or sittings each contrast of an audit needs."""
    needed = api.more_data(out, power=power)
    table = needed.contrasts
    if json:
        print(table.to_json(orient="records"))
        return
    columns = {
        "Contrast": table["contrast"],
        "Median\npower": map(percent, table["power"]),
        f"Tests with\n{power:.0%} power": map(percent, table["share_powered"]),
        "More\ncandidates": map(number, table["more_candidates"]),
        "Of them\nfocal": map(number, table["more_focal"]),
        "Or more\nsittings": map(number, table["more_sittings"]),
    }
    show_table("", columns, zip(*columns.values(), strict=True), figures=True)
    say("", f"Power is the chance of finding a gap of {needed.power_gap:g} per mark at the level applied.")
    say(*(f"{row.contrast!s}: {row.advice!s}" for row in table.itertuples()))


def _show(answer: "api.PlanningAnswer", json: bool, plot: Path | None = None) -> None:
    if plot:
        api.power_curves(replace(answer, notes=[as_flags(note) for note in answer.notes]), plot=plot)
    if json:
        print(dumps(answer.figures))
        return
    from rich.table import Table

    table = Table(show_header=False, box=None, pad_edge=False)
    for position, row in enumerate(answer.rows):
        table.add_row(*map(printable, row), style="" if position else "bold")
    console().print(table)
    say(*answer.notes)
    if plot:
        say(f"Power curves: {plot}")
