"""The reports' charts, each as an SVG of its own. The macros that draw them are those of the pages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from fairbank.core.errors import InputError, Problem, listed, quoted
from fairbank.core.files import write_output
from fairbank.core.formats import percent, printable
from fairbank.core.frames import GROUPS, Row, rows
from fairbank.core.rendering import render
from fairbank.core.thresholds import CONFIDENCE
from fairbank.reports.board import overview
from fairbank.reports.saved import SavedAudit
from fairbank.settings.audit_file import suggestion
from fairbank.stats.curves import Curves
from fairbank.stats.irt import by_total

Kind = Literal["curves", "forest", "gaps", "flags", "attainment"]
Choice = dict[str, str]  # item, contrast or sitting -> the one that was asked for

_COLUMNS = {"item": "item_id", "contrast": "contrast", "sitting": "sitting"}
_PERVASIVE = "DIF is pervasive in this comparison, so the matching score cannot be trusted."
_MOST_LINES = 6  # that can be told apart


@dataclass(frozen=True)
class Chart:
    """A picture that needs no other file. A notebook shows it inline."""

    title: str
    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, out: str | PathLike[str]) -> None:
        """Write it to a file ending in .svg, which may replace only another chart."""
        path = Path(out).expanduser()
        if path.suffix.lower() != ".svg":
            raise InputError(Problem("A chart is an SVG picture.", "Give a name that ends in .svg.", str(path)))
        write_output(path, self.svg.encode(), replaces=lambda opening: b'class="fairbank-chart"' in opening)


def draw(audit: SavedAudit, kind: Kind, choice: Choice) -> Chart:
    if kind not in _KINDS:
        raise InputError(Problem(f"There is no chart called {quoted(kind)}.", f"Choose from {listed(_KINDS)}."))
    drawn_by, chosen_by = _KINDS[kind]
    for name in sorted(choice.keys() - chosen_by):
        raise InputError(Problem(f"The {kind} chart is not of one {name}.", f"Leave out `{name}=`."))
    return drawn_by(audit, choice)


def ability_axes(tests: pd.DataFrame) -> list[str]:
    """What each test's curves are drawn against: a score, or the ability that the latent model estimates."""
    return [f"Ability ({'matching score' if total else 'SDs from the mean'})" for total in by_total(tests).tolist()]


def curve_series(test: Row, curves: Curves) -> list[Row]:
    """For the line chart; none where there is nothing to draw. `test` has its groups' labels and its `row`."""
    row = test["row"]
    if np.isnan(curves.score[row]).all():
        return []
    arrays = {
        "y": curves.fitted,
        "low": curves.lower,
        "high": curves.upper,
        "point_x": curves.point_score,
        "point_y": curves.point_height,
    }
    return [
        {"label": test[group], "x": curves.score[row].tolist()}
        | {name: values[row, side].tolist() for name, values in arrays.items()}
        for side, group in enumerate(GROUPS)
    ]


def curves_chart(title: str, test: Row, curves: Curves) -> Chart | None:
    """`test` is as for `curve_series`, with its `axis` and whether DIF is `pervasive`."""
    if not (series := curve_series(test, curves)):
        return None
    notes = [f"Fitted curves with {percent(CONFIDENCE)} bands. Markers are observed."]
    return _chart("curves", title, notes + [_PERVASIVE] * test["pervasive"], test=test | {"curves": series})


def _chart(template: str, title: str, notes: Sequence[str], **context: object) -> Chart:
    """XML has no way to write a control code, or the last two of the 16-bit characters."""
    markup = render(f"charts/{template}.svg", title=title, notes=list(notes), **context)
    lines = re.sub("[\ufffe\uffff]", " ", markup).strip().split("\n")
    return Chart(title, "".join(f"{printable(line)}\n" for line in lines if line))


def _narrowed(table: pd.DataFrame, choice: Choice, *, to_one: Sequence[str] = ()) -> pd.DataFrame:
    """The rows that were asked for. Of the names in `to_one`, any that leaves a choice must have been given."""
    for name, wanted in choice.items():
        found = table[_COLUMNS[name]].unique().tolist()
        if wanted not in found:
            remedy = suggestion(wanted, found) or f"Choose from {listed(found)}."
            raise InputError(Problem(f"There is no such chart for the {name} {quoted(wanted)}.", remedy.strip()))
        table = table[table[_COLUMNS[name]] == wanted]
    for name in to_one:
        if len(found := table[_COLUMNS[name]].unique().tolist()) > 1:
            raise InputError(Problem(f"There is such a chart for each {name}.", f"Give `{name}=`: {listed(found)}."))
    return table


def _curves(audit: SavedAudit, choice: Choice) -> Chart:
    results = audit.results
    tests = _narrowed(results.tests.assign(row=range(len(results.tests))), choice, to_one=list(_COLUMNS))
    groups = results.contrasts[["sitting", "contrast", *GROUPS, "pervasive"]]
    (test,) = rows(tests.assign(axis=ability_axes(tests)).merge(groups))
    title = f"{test['item_id']} by {test['contrast']}, in {test['sitting']}"
    if (chart := curves_chart(title, test, results.curves)) is None:
        raise InputError(Problem(f"No curve was fitted for {title}. {test['reason']}", "Choose another test."))
    return chart


def _forest(audit: SavedAudit, choice: Choice) -> Chart:
    """Where a question has had several versions, of the latest."""
    evidence = sorted(audit.bank.evidence if audit.bank else [], key=lambda one: (one.is_current, one.version))
    if not evidence:
        rule = "A forest plot shows the bank's evidence on a flagged question, and this audit has none."
        raise InputError(Problem(rule, "Draw the question's curves instead."))
    table = pd.DataFrame([(one.label, one.contrast) for one in evidence], columns=["item_id", "contrast"])
    one = evidence[_narrowed(table, choice, to_one=["item", "contrast"]).index[-1]]
    notes = [f"Points in 100, with {percent(CONFIDENCE)} intervals. The shaded band is the range of negligible gaps."]
    notes += [_PERVASIVE] * any(gap.pervasive for gap in one.sittings)
    title = f"{one.name} by {one.contrast}, in each sitting{'' if one.is_current else ' (since superseded)'}"
    return _chart("forest", title, notes, evidence=one)


def _gaps(audit: SavedAudit, choice: Choice) -> Chart:
    results = audit.results
    contrasts = _narrowed(results.contrasts, choice, to_one=["contrast"])
    contrast = rows(contrasts)[0]
    for effect in overview.effect_histograms(audit.reported.tests):
        if effect["contrast"] == contrast["contrast"]:
            title = f"{effect['contrast']}: {percent(effect['inside'])} of net gaps are negligible"
            notes = [_PERVASIVE] * bool(contrasts["pervasive"].any())
            return _chart("gaps", title, notes, effect=effect, contrast=contrast)
    raise InputError(Problem(f"No question could be tested by {contrast['contrast']}.", "Choose another contrast."))


def _trend(figure: str, title: str, *notes: str) -> Callable[[SavedAudit, Choice], Chart]:
    def chart(audit: SavedAudit, choice: Choice) -> Chart:
        results = audit.results
        too_many = results.contrasts["contrast"].nunique() > _MOST_LINES
        names = set(_narrowed(results.contrasts, choice, to_one=["contrast"] * too_many)["contrast"])
        trends = [trend for trend in overview.trends(results) if trend["contrast"] in names]
        return _chart("trend", title, notes, figure=figure, trends=trends, sittings=list(results.sittings["sitting"]))

    return chart


_ATTAINMENT = f"With its {percent(CONFIDENCE)} band. A gap in attainment does not show that any question is unfair."
_KINDS: dict[str, tuple[Callable[[SavedAudit, Choice], Chart], set[str]]] = {
    "curves": (_curves, {"item", "contrast", "sitting"}),
    "forest": (_forest, {"item", "contrast"}),
    "gaps": (_gaps, {"contrast"}),
    "flags": (_trend("flagged", "Questions flagged in each sitting"), {"contrast"}),
    "attainment": (_trend("gap", "The gap in total score in each sitting", _ATTAINMENT), {"contrast"}),
}
