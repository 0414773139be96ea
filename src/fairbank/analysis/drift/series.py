"""Sittings in their order: each is linked to the ones before it, and each reused item gets its verdict."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairbank.analysis.comparison import one_thread
from fairbank.analysis.drift.linking import Link, Traces, link
from fairbank.core import thresholds
from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.thresholds import BASELINE_SITTINGS, FEWEST_TO_LINK, LEAST_DRIFT, STABLE_WITHIN, Z_95
from fairbank.stats.inference import adjust, first_that_holds, two_sided_p
from fairbank_schemas.column import conform
from fairbank_schemas.drift import CURVE, SHIFT

NOT_CALIBRATED = "It was recorded without a calibration, which auditing the sitting again supplies"
_ANOTHER = "The id stands for another question, wording or key than before"
_MAYBE_ANOTHER = "It has shifted, but may be another question, as other ids in this sitting are"
_UNLIKE = "Its difficulty or key is so unlike before that it was replaced, or has leaked"
OTHER_QUESTION = (_ANOTHER, _MAYBE_ANOTHER, _UNLIKE)
_FEWEST_REPLACED, _REPLACED_SHARE = 2, 0.05  # of a sitting's reused ids
_SLOPE, _ERROR = 1, 6  # among CURVE


@one_thread()
def trace_drift(uses: pd.DataFrame) -> pd.DataFrame:
    """A row of SHIFT for each use of an id after its first, with the index of `uses`.

    `uses` has CALIBRATION, blank where there is none; the sitting's name and its `position`, by which the rows are
    sorted; the id's `key`; its `question` under that id; a `version` that is the same only for one wording and key of
    one question; and whether that `has_text`.
    """
    uses = uses[uses["key"].duplicated(keep=False)]
    obstacle = uses["obstacle"].fillna(NOT_CALIBRATED).to_numpy(object)
    marked_alike = uses.groupby(["version", "marking"], dropna=False, sort=False).ngroup().to_numpy()
    series = _Series(uses[[column.name for column in CURVE]].to_numpy(float, copy=True), marked_alike)
    for rows in uses.groupby("position").indices.values():
        series.add(np.asarray(rows)[obstacle[rows] == ""])

    shift, se = series.shift, series.se
    measured, usable = np.isfinite(shift), pd.Series(obstacle == "", uses.index)
    stable = np.abs(shift) + ndtri((1 + thresholds.CLEARING_CONFIDENCE) / 2) * se < STABLE_WITHIN
    has_text = uses["has_text"].to_numpy(bool)
    unsure = series.drifted & _many_replaced(uses) & ~has_text  # a replacement of like difficulty looks like drift
    drifted, stable = series.drifted & ~unsure, stable & ~unsure
    reasons = {
        _MAYBE_ANOTHER: unsure,
        "Easier than before, for equally able candidates": drifted & (shift < 0),
        "Harder than before, for equally able candidates": drifted,
        f"Any shift is under {STABLE_WITHIN} logits": stable,
        "Neither shown to have drifted nor shown to be stable": measured,
        _UNLIKE: _replaced(uses) & ~has_text,
        _ANOTHER: ~uses["version"].duplicated().to_numpy(),
        "": obstacle != "",
        "None of its earlier sittings has a calibration of it": usable.groupby(uses["version"]).cumsum().to_numpy() < 2,
        "Its range of marks has changed": ~series.has_baseline,
        "No clear majority of the reused questions agree on how the cohorts compare": series.disputed,
    }
    reason = first_that_holds(reasons, otherwise="Too few questions are shared to link the sittings")
    columns = {
        "shift": shift,
        "verdict": first_that_holds({"drifted": drifted, "stable": stable}, otherwise="inconclusive"),
        "shift_se": se,
        "shift_low": shift - Z_95 * se,
        "shift_high": shift + Z_95 * se,
        "shift_p": two_sided_p(shift / se),
        "since": np.where(measured, uses["sitting"].to_numpy(object)[series.first], ""),
        "n_earlier": np.where(measured, series.n_earlier, np.nan),
        "n_anchors": np.where(measured, series.n_anchors, np.nan),
        "reason": np.where(reason == "", obstacle, reason),
    }
    return conform(columns, SHIFT).set_axis(uses.index)[uses["key"].duplicated()]


def _replaced(uses: pd.DataFrame) -> Bools:
    return np.asarray(uses["key"].duplicated() & ~uses.duplicated(["key", "question"]))


def _many_replaced(uses: pd.DataFrame) -> Bools:
    """In each use's sitting."""
    counts = pd.DataFrame({"reused": uses["key"].duplicated(), "replaced": _replaced(uses)})
    totals = counts.groupby(uses["position"]).transform("sum")
    return np.asarray(totals["replaced"] >= np.maximum(_FEWEST_REPLACED, _REPLACED_SHARE * totals["reused"]))


def _has_drifted(shift: Floats, se: Floats) -> Bools:
    p = two_sided_p(shift / se)
    significant = (p <= thresholds.DRIFT_P) & (adjust(p, "bh") <= thresholds.DRIFT_FALSE_DISCOVERIES)
    return significant & (np.abs(shift) >= LEAST_DRIFT)


class _Series:
    """The arrays have a row per use. Linked sittings share a scale, and a sitting that links two scales joins them."""

    def __init__(self, curves: Floats, question: Ints) -> None:
        n = len(curves)
        self.curves, self.question = curves, question
        self.baselines = defaultdict[int, list[int]](list)  # question -> its uses that had not drifted
        self.scale, self.origin, self.unit = np.full(n, -1), np.zeros(n), np.ones(n)
        self.shift, self.se = np.full((2, n), np.nan)
        self.first, self.n_earlier, self.n_anchors = np.zeros((3, n), int)
        self.drifted, self.disputed, self.has_baseline = np.zeros((3, n), bool)

    def add(self, rows: Ints) -> None:
        """The calibrated uses of the next sitting."""
        pairs = [(row, old) for row in rows.tolist() for old in self.baselines[self.question[row]]]
        later, earlier = np.array(pairs, int).reshape(-1, 2).T
        self.has_baseline[later] = True
        scales = self.scale[earlier]
        found = {one: self._compare(later[scales == one], earlier[scales == one]) for one in np.unique(scales).tolist()}
        self.drifted[rows] = _has_drifted(self.shift[rows], self.se[rows])
        self._join(rows, {scale: one for scale, one in found.items() if one})
        for row in rows[~self.drifted[rows]].tolist():
            baseline = self.baselines[self.question[row]]
            if np.count_nonzero(self.scale[baseline] == self.scale[row]) < BASELINE_SITTINGS:
                baseline.append(row)

    def _compare(self, later: Ints, earlier: Ints) -> Link | None:
        """With the earlier uses on one scale. An item that is on several keeps its most precise comparison."""
        rows, starts, counts = np.unique(later, return_index=True, return_counts=True)
        if len(rows) < FEWEST_TO_LINK:
            return None
        baseline = Traces.of(self.curves[earlier], self.origin[earlier], self.unit[earlier]).pooled(starts)
        if not (found := link(baseline, self.curves[rows])).trusted:
            self.disputed[rows] = True
            return None
        better = ~(self.se[rows] <= found.se)
        rows = rows[better]
        self.shift[rows], self.se[rows], self.n_anchors[rows] = found.shift[better], found.se[better], found.n_anchors
        self.first[rows], self.n_earlier[rows] = earlier[starts[better]], counts[better]
        return found

    def _join(self, rows: Ints, links: dict[int, Link]) -> None:
        """The sitting goes onto its best link's scale, and the other scales follow. They take on the links' errors."""
        if not links:
            self.scale[rows] = rows[:1]
            return
        scale = min(links, key=lambda one: links[one].link_variance)
        best = links.pop(scale)
        self._move(rows, scale, best.origin, best.unit, best.link_variance)
        for other, its in links.items():
            unit, variance = best.unit / its.unit, best.link_variance + its.link_variance
            self._move(np.flatnonzero(self.scale == other), scale, best.origin - unit * its.origin, unit, variance)

    def _move(self, rows: Ints, scale: int, origin: float, unit: float, variance: float) -> None:
        self.scale[rows], self.origin[rows] = scale, origin + unit * self.origin[rows]
        self.unit[rows] *= unit
        blur = self.curves[rows, _SLOPE] / self.unit[rows] * np.sqrt(variance)
        self.curves[rows, _ERROR] = np.hypot(self.curves[rows, _ERROR], blur)
