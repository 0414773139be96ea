"""What would change if the flagged items were taken out of the paper."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from fairbank.analysis.bank_scale import Abilities, OnScale
from fairbank.analysis.bank_values import BankValues
from fairbank.analysis.bundles import BundleTests, sibtest_bundles
from fairbank.analysis.classical import Totals, mean
from fairbank.analysis.expected_totals import UNKNOWN, ExpectedTotal, ExpectedTotals
from fairbank.analysis.populations import Population
from fairbank.analysis.suitability import Suitability
from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.errors import InputError, Problem
from fairbank.core.sitting import FOCAL, REFERENCE, Grouping, Sitting
from fairbank.core.thresholds import Z_95
from fairbank.matching.blocks import Subtest, find_forms, internal_blocks
from fairbank.matching.paper import Paper
from fairbank.matching.tallies import Plan, Tallies
from fairbank.settings import Analysis, Settings
from fairbank.stats.counts import ratio

_BANDWIDTH = 0.75  # in SDs of the total: how near the pass mark a candidate has to be to count as borderline
_ROUNDING = 1e-9
_NO_SCALE = "The bank's values do not describe these responses, so the pass mark cannot be placed on their scale."
_CHECK_THE_VALUES = "Check that each value is its own item's, and the slopes, D or units."
_NOT_ON_A_SCALE = {"n_displaced": np.nan, "displaced_pull": np.nan}


def about_the_paper(
    sitting: Sitting, settings: Settings, plan: Plan, totals: Totals, suitability: Suitability, flagged: Collection[str]
) -> dict[str, list[Mapping[str, Any]]]:
    """Rows by the name of their table."""
    ids, on_scale = sitting.items["item_id"], settings.scale.pass_mark_of(sitting.name)
    shorter = ShorterPaper.of(plan.paper, totals, ids.isin(flagged).to_numpy(), settings.pass_mark_of(sitting.name))
    values = BankValues.of(sitting, plan.paper)
    scale = OnScale.of(values, settings.scale.partial_credit or "gpcm") if values else None
    abilities = scale.abilities(shorter.removed, as_scored=False) if scale else None
    if on_scale is not None:
        if not (scale and abilities):
            raise InputError(Problem(_NO_SCALE, _CHECK_THE_VALUES, sitting.name))
        scored = scale.abilities(shorter.removed, as_scored=True) if scale.displaced.any() else abilities
        shorter = replace(shorter, standard=Standard.on(scale, scored, on_scale))
    by_model = (
        suitability.summary != "total" or suitability.adaptive or (plan.paper.incomplete & plan.paper.scored).any()
    )
    shared = {"n_bank_values": (values and values.known.known.sum()) or np.nan}
    shared |= {"n_displaced": scale.displaced.sum(), "displaced_pull": scale.pull} if scale else _NOT_ON_A_SCALE
    rows: list[Mapping[str, Any]] = []
    for grouping in sitting.groupings:
        row = shorter.outcomes(grouping, abilities) | shorter.worth(
            grouping, settings.analysis, by_model=bool(by_model)
        )
        rows.append(
            row | shared | {"contrast": grouping.name} | ({"gap_marks": np.nan} if suitability.adaptive else {})
        )
    items = [scale.item_columns(settings.report.min_count) | {"item_id": ids.to_numpy()}] if scale else []
    return {"consequences": rows, "scale": list(items)}


@dataclass(frozen=True)
class Standard:
    """The pass mark, and per candidate whether they reach it on the whole paper and on the shorter one."""

    mark: float  # NaN if none is set
    carried: Floats
    before: Bools
    after: Bools
    n_shorter_papers: float = np.nan
    scale: OnScale | None = None  # None if it is in marks

    @classmethod
    def in_marks(cls, mark: float | None, whole: Totals, shorter: Totals, step: float) -> Self:
        """It is carried apart for each number of marks that candidates lose, and stays for those who lose none."""
        carried, lost = np.full(len(whole.marks), np.nan if mark is None else mark), whole.available - shorter.available
        before = _passes(whole.marks, carried)
        if mark is None:
            return cls(np.nan, carried, before, before)
        amounts, paper = np.unique(lost.round(9), return_inverse=True)
        for number in np.flatnonzero(amounts).tolist():
            same, lowest = paper == number, mark - amounts[number]
            marks = np.append(mark - np.arange(0, amounts[number] - _ROUNDING, step), lowest)
            within_reach = marks <= max(shorter.available[same].max(), lowest) + _ROUNDING
            pro_rata = mark * shorter.available[same].mean() / whole.available[same].mean()
            carried[same] = carry_pass_mark(marks[within_reach], shorter.marks[same], before[same].sum(), pro_rata)
        return cls(mark, carried, before, _passes(shorter.marks, carried), len(amounts))

    @classmethod
    def on(cls, scale: OnScale, abilities: Abilities, mark: float) -> Self:
        """An ability means the same on any paper, so it needs no carrying."""
        carried = np.full(len(abilities.whole), mark)
        return cls(mark, carried, _passes(abilities.whole, mark), _passes(abilities.shorter, mark), scale=scale)


@dataclass(frozen=True)
class ShorterPaper:
    """The whole paper beside the paper without the flagged items. Arrays are per candidate."""

    paper: Paper
    removed: Bools
    whole: Totals
    shorter: Totals
    standard: Standard

    @classmethod
    def of(cls, paper: Paper, whole: Totals, flagged: Bools, pass_mark: float | None) -> Self:
        removed = flagged & paper.scored
        lost = Totals.of(paper, removed)
        shorter = Totals(whole.marks - lost.marks, whole.available - lost.available)
        return cls(paper, removed, whole, shorter, Standard.in_marks(pass_mark, whole, shorter, paper.unit))

    def outcomes(self, grouping: Grouping, abilities: Abilities | None) -> dict[str, float]:
        standard, before, after = self.standard, self.standard.before, self.standard.after
        row = {
            "n_removed": self.removed.sum(),
            "pass_mark": standard.mark,
            "pass_mark_without": mean(standard.carried),
            "pass_mark_on_scale": standard.scale is not None,
            "n_shorter_papers": standard.n_shorter_papers,
        }
        unknown = np.nan if np.isnan(standard.mark) else 0
        shares, shares_without = self.whole.shares, self.shorter.shares
        sides = {"reference": grouping.membership == REFERENCE, "focal": grouping.membership == FOCAL}
        for side, members in sides.items():
            measured = members & np.isfinite(abilities.whole) if abilities else members
            row |= {
                f"mean_{side}": mean(shares[members]),
                f"mean_{side}_without": mean(shares_without[members]),
                f"ability_{side}": mean(abilities.whole[measured]) if abilities else np.nan,
                f"ability_{side}_without": mean(abilities.shorter[measured]) if abilities else np.nan,
                f"pass_rate_{side}": mean(before[members]) + unknown,
                f"pass_rate_{side}_without": mean(after[members]) + unknown,
                f"n_gain_{side}": (members & after & ~before).sum() + unknown,
                f"n_lose_{side}": (members & before & ~after).sum() + unknown,
            }
        return row | {"gap_marks": mean(self.whole.marks[sides["reference"]]) - mean(self.whole.marks[sides["focal"]])}

    def worth(self, grouping: Grouping, analysis: Analysis, *, by_model: bool) -> dict[str, float]:
        """What the removed items give the reference group at equal ability, overall and at the pass mark.

        Where everyone sat one paper and its total serves, they are tested as a bundle, which assumes less than a model.
        """
        rows, group = grouping.compared()
        if np.bincount(group, minlength=2).min() < analysis.min_group:
            overall = borderline = UNKNOWN
        elif not self.removed.any():
            overall, borderline = (
                ExpectedTotal(at, at, 0) for at in (mean(self.whole.marks[rows]), self.standard.mark)
            )
        elif by_model:
            overall, borderline = self._by_model(rows, group, analysis)
        else:
            overall, borderline = self._as_bundle(rows, group)
            borderline = self._by_model(rows, group, analysis)[1] if self.standard.scale else borderline
        return {
            "expected_reference": overall.reference,
            "expected_focal": overall.focal,
            "explained_marks": overall.gap,
            "explained_low": overall.gap - Z_95 * overall.se,
            "explained_high": overall.gap + Z_95 * overall.se,
            "dif_at_pass_mark": borderline.gap,
            "dif_at_pass_mark_low": borderline.gap - Z_95 * borderline.se,
            "dif_at_pass_mark_high": borderline.gap + Z_95 * borderline.se,
        }

    def _by_model(self, rows: Ints, group: Ints, analysis: Analysis) -> tuple[ExpectedTotal, ExpectedTotal]:
        model = Population.of_two_groups(rows, group).start(self.paper, self.paper.scored, analysis)
        totals = ExpectedTotals.of(model, self.removed, mean(self.whole.marks[rows]))
        if totals is None:
            return UNKNOWN, UNKNOWN
        scale, mark = self.standard.scale, self.standard.mark
        if scale is None:
            return totals.overall(), totals.where_total_is(mark)
        information, weight = scale.weights_at(mark)
        gap = totals.gap_in_ability(
            mean(scale.chance_below(mark)[rows]), information, ratio(weight, self.paper.available)
        )
        return totals.overall(), ExpectedTotal.around(mark, *gap, focal_share=float(group.mean()))

    def _as_bundle(self, rows: Ints, group: Ints) -> tuple[ExpectedTotal, ExpectedTotal]:
        """The removed items' beta, matched on the rest."""
        forms = find_forms(self.paper, rows, group, 2)
        blocks = internal_blocks(self.paper, forms, [Subtest(self.removed, self.paper.scored & ~self.removed)])
        tests = sibtest_bundles(Tallies(self.paper, blocks), self.removed[None], "pooled", keep_unreached=True)
        if tests is None:
            return UNKNOWN, UNKNOWN
        position = ratio(mean(self.standard.carried[rows] - self.shorter.marks[rows]), self.shorter.marks[rows].std())
        around = partial(ExpectedTotal.around, focal_share=float(group.mean()))
        return (
            around(mean(self.whole.marks[rows]), tests.result.beta[0], tests.result.se[0]),
            around(self.standard.mark, *_difference_at(tests, float(position))),
        )


def carry_pass_mark(marks: Floats, totals: Floats, n_passing: int, pro_rata: float) -> float:
    """Of these marks, the one that passes most nearly as many candidates; of equals, the nearest to pro rata."""
    passing = len(totals) - np.searchsorted(np.sort(totals), marks - _ROUNDING)
    return float(marks[np.lexsort((np.abs(marks - pro_rata), np.abs(passing - n_passing)))[0]])


def pool_consequences(consequences: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """A row per contrast: the sittings' figures, averaged in proportion to their candidates."""
    rows = consequences.merge(contrasts[["sitting", "contrast", "n_reference", "n_focal"]], on=["sitting", "contrast"])
    size = (rows["n_reference"] + rows["n_focal"]).astype(float).fillna(0) * rows["explained_marks"].notna()

    def pooled(values: pd.Series, power: int = 1) -> pd.Series:
        weight = size * values.notna()
        total = weight.groupby(rows["contrast"], sort=False).sum()
        return (((weight * values) ** power).groupby(rows["contrast"], sort=False).sum() ** (1 / power)) / total

    figures = {name: pooled(rows[name]) for name in ("gap_marks", "expected_reference", "expected_focal")}
    for name, ends in (("explained_marks", "explained"), ("dif_at_pass_mark", "dif_at_pass_mark")):
        centre, margin = pooled(rows[name]), pooled(rows[f"{ends}_high"] - rows[name], 2)
        figures |= {name: centre, f"{ends}_low": centre - margin, f"{ends}_high": centre + margin}
    return pd.DataFrame(figures).reset_index()


def _passes(marks: Floats, pass_mark: Floats | float) -> Bools:
    return marks >= pass_mark - _ROUNDING


def _difference_at(tests: BundleTests, position: float) -> tuple[float, float]:
    """A local straight line through the strata's differences, and its standard error."""
    strata = tests.result.strata
    weight = tests.result.form_weight[:, None] * strata.weight
    if np.isnan(position) or not weight.any():
        return np.nan, np.nan
    used = weight > 0
    x = strata.position[used] - np.clip(position, strata.position[used].min(), strata.position[used].max())
    weight = weight[used] * np.exp(-((x / _BANDWIDTH) ** 2) / 2)
    centre = np.average(x, weights=weight)
    each = weight / weight.sum() - centre * weight * (x - centre) / (weight @ (x - centre) ** 2 + _ROUNDING)
    return float(each @ strata.difference[used]), float(np.sqrt(each**2 @ strata.variance[used]))
