"""From one family's figures to classes, power and verdicts, by what each policy takes as grounds for a flag."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import starmap
from string import Formatter

import numpy as np
import pandas as pd

from fairbank.analysis.evidence import as_decided
from fairbank.analysis.measures import testable, too_unlike
from fairbank.analysis.rules import Z_CLEARING, Words, conclude, curves_apart, find_doubts, matters
from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.thresholds import BETA, CLEARING_CONFIDENCE, SUGGESTIVE_P
from fairbank.settings import Analysis
from fairbank.stats import methods
from fairbank.stats.counts import per_mark
from fairbank.stats.curves import reverses
from fairbank.stats.gap_sizes import large_gap, size_of
from fairbank.stats.inference import first_that_holds
from fairbank.stats.irt import by_total
from fairbank.stats.methods import LATENT, LOGISTIC, MANTEL_HAENSZEL, SIBTEST, Method


@dataclass(frozen=True)
class FlagRule:
    """A method's test is significant, and its effect matters."""

    method: Method
    matters: Callable[[Columns], Bools]
    reason: str  # for one item; may name columns in braces
    description: str  # for the reports' account of the policy
    adjusted: str = ""  # the column of the test, if not the method's first

    def is_met(self, columns: Columns, alpha: float) -> Bools:
        return (columns[self.adjusted or self.method.adjusted] <= alpha) & self.matters(columns)


def _curves_apart(columns: Columns) -> Bools:
    """Where crossing SIBTEST has no result, it does not contradict the curves."""
    crossing = np.where(columns["crossing_p"] >= SUGGESTIVE_P, 0, per_mark(columns, columns["crossing_beta"]))
    return curves_apart(
        size_of(columns, columns["unsigned_gap"]), np.nan_to_num(size_of(columns, crossing), nan=np.inf)
    )


_CURVES = FlagRule(
    LOGISTIC,
    _curves_apart,
    "The fitted curves differ significantly, by {unsigned_gap:.3f} per mark on average.",
    "the regression is significant, its curves lie a medium gap apart or more on average, and crossing SIBTEST also "
    f"finds so wide a gap, with p < {SUGGESTIVE_P}",
)
_R2 = FlagRule(
    LOGISTIC,
    lambda columns: LOGISTIC.reaches(columns, "medium"),
    "Logistic regression is significant, with a {r2_class} gain in R² ({r2_delta:.3f}).",
    "the regression is significant, with a gain in R² that is at least medium",
)
_BETA = FlagRule(
    SIBTEST,
    lambda columns: SIBTEST.reaches(columns, "medium"),
    "SIBTEST is significant, with a {sibtest_class} beta ({sibtest_beta:.3f}).",
    "SIBTEST is significant, with a gap that is at least medium",
)
_ETS = FlagRule(
    MANTEL_HAENSZEL,
    lambda columns: MANTEL_HAENSZEL.reaches(columns, "large"),
    "The Mantel-Haenszel test puts it in ETS class C.",
    "the Mantel-Haenszel result is in ETS class C",
)
FLAG_RULES = {"standard": (_CURVES, _R2, _BETA), "mrcp": (_R2,), "ets": (_ETS,)}
LATENT_RULES = (
    FlagRule(
        LATENT,
        lambda columns: matters(size_of(columns, per_mark(columns, columns["irt_beta"]))),
        "The latent test finds a significant gap of {irt_beta:.3f} ({irt_shift:.2f} logits).",
        "the gap at equal estimated ability is significant, and at least medium",
        "irt_beta_p_adjusted",
    ),
    FlagRule(
        LATENT,
        lambda columns: LATENT.reaches(columns, "medium"),
        "The latent curves differ significantly, by {irt_unsigned_gap:.3f} per mark on average.",
        "the groups’ curves differ significantly, and lie a medium gap apart or more on average",
    ),
)

_INTERVAL = f"The gap's {CLEARING_CONFIDENCE:.0%} interval, {{low:.3f}} to {{high:.3f}} per mark,"
_CLEARED = f"{_INTERVAL} lies within ±{{large:.3f}}, with no sign of crossing DIF."
_WIDE = f"{_INTERVAL} reaches beyond ±{{large:.3f}}, so a large gap is not ruled out."
_UNLIKE = "The groups' scores overlap too little to compare equally able candidates."
_UNTRUSTED = "So many items differ between these groups that the matching score cannot be trusted to clear any."
_NO_FIT = "The latent model did not converge, or left this item's curves undetermined, so no verdict is given."
_NO_TOTAL = "This policy's rule needs a total, which cannot stand for ability on this paper, so no verdict is given."
_NO_BETA = "SIBTEST could not estimate the gap from these candidates, so nothing clears the item."
_APART = (
    f"The fitted curves differ by {{unsigned_gap:.3f}} per mark (p < {SUGGESTIVE_P}), so crossing DIF is not ruled out."
)
_NO_CURVES = "Without the regression, crossing DIF is not ruled out."
_CONTESTED = "One of the methods finds a significant, large effect, so the item is not cleared."
_TIME = "One group ran out of time more than the other"
_UNREACHED = f"{_TIME}, and too few are known to have reached this item to judge it."
_IF_REACHED = (
    f"{_TIME}. Among those who reached this item the verdict would be “{{verdict_if_reached}}”, so none is given."
)
_REACHED = f"{_TIME}, so this is among those who reached the item."
_AS_MARKED = f"{_TIME}, which may be why: that method goes by the paper as it was marked."


def decide(measured: Columns, analysis: Analysis, trusted: Bools | bool = True) -> Columns:
    """Takes all the rows as one family. Rows whose matching score is not `trusted` cannot be cleared."""
    columns, total, calibrated = dict(measured), by_total(measured), ~np.isnan(measured["irt_p"])
    for method in methods.METHODS:
        if method.measure or calibrated.any():
            columns |= method.in_family(measured, analysis)
    tested, unlike = testable(columns), too_unlike(columns)
    on_total, on_latent = (
        {rule.reason: rule.is_met(columns, analysis.alpha) & ~unlike for rule in rules}
        for rules in (FLAG_RULES[analysis.policy], LATENT_RULES if calibrated.any() else ())
    )
    met = {reason: holds & total for reason, holds in on_total.items()}
    met |= {reason: holds & (columns["matching"] == "latent") for reason, holds in on_latent.items()}
    columns["contested"] = _is_contested(columns)
    shown = as_decided(columns)
    gap, margin = per_mark(shown, shown["sibtest_beta"]), per_mark(shown, Z_CLEARING * shown["sibtest_se"])
    doubts = find_doubts(
        gap=gap,
        bound=size_of(shown, np.abs(gap) + margin),
        trusted=trusted,
        curves_gap=size_of(shown, shown["unsigned_gap"]) * (shown["logistic_p"] < SUGGESTIVE_P),
        has_curves=~np.isnan(shown["logistic_p"]),
        contested=columns["contested"],
    )
    told = dict(zip((_UNTRUSTED, _NO_BETA, _WIDE, _APART, _NO_CURVES, _CONTESTED), doubts, strict=True))
    withheld = {_NO_TOTAL: columns["matching"] == "none", _NO_FIT: ~total & ~calibrated, _UNLIKE: unlike}
    verdict, words = conclude(untestable={"": ~tested}, flagged=met, inconclusive=withheld | told, cleared=_CLEARED)

    if (timed := columns["verdict_if_reached"] != "").any():
        _allow_for_time(verdict, words, columns["verdict_if_reached"], timed & tested, total)
    flagged = verdict == "flagged"
    for row in np.flatnonzero(flagged):
        words[row] = " ".join(reason for reason, holds in met.items() if holds[row])
    for method in methods.METHODS:
        for note, applies in method.notes(columns).items():
            words[applies & total] += f" {note}"
    by_marks = timed & ~total & (words == _CONTESTED) & ~LATENT.reaches(columns, "large")
    words[timed & ~total & ~by_marks & (words != _UNREACHED)] += f" {_REACHED}"
    words[by_marks] += f" {_AS_MARKED}"
    reasons = _fill_in(words, shown | {"low": gap - margin, "high": gap + margin, "large": large_gap(shown)})
    columns |= {"verdict": verdict, "reason": np.where(tested, reasons, columns["obstacle"])}

    def found_by(method: Method, rules: dict[str, Bools]) -> Bools:
        return np.asarray(np.any([*rules.values(), columns[method.adjusted] <= analysis.alpha], axis=0))

    crosses = ~np.isnan(columns["crossing_score"])
    columns["dif_type"] = _dif_type(tested, found_by(LOGISTIC, on_total), columns["nonuniform_lrt_p"], crosses)
    if calibrated.any():
        crosses = reverses(per_mark(columns, columns["irt_beta"]), columns["irt_unsigned_gap"])
        columns["irt_type"] = _dif_type(calibrated, found_by(LATENT, on_latent), columns["irt_slope_p"], crosses)
    return columns


def _allow_for_time(verdict: Words, words: Words, if_reached: Words, timed: Bools, total: Bools) -> None:
    """A total counts what was not reached as wrong, so its verdict stands only if those who reached the item agree."""
    unreached = timed & (if_reached == "untestable")
    differs = timed & total & (verdict != if_reached)
    verdict[unreached | differs] = "inconclusive"
    words[differs], words[unreached] = _IF_REACHED, _UNREACHED


def rests_on_its_gap(tests: pd.DataFrame) -> Bools:
    """False where a verdict was withheld because the estimate cannot be trusted. Only the reason records that."""
    openings = tuple(words.partition("{")[0] for words in (_WIDE, _APART, _NO_CURVES, _CONTESTED))
    weighed = (tests["verdict"] == "inconclusive") & tests["reason"].str.startswith(openings)
    return np.asarray(weighed | tests["verdict"].isin(["flagged", "cleared"]), bool)


def _is_contested(columns: Columns) -> Bools:
    """Some method finds a significant, large effect, whether or not the policy heeds it."""
    significant = ((method, columns[method.p] < SUGGESTIVE_P) for method in methods.METHODS)
    found = [method.reaches(columns, "large") & rows for method, rows in significant if rows.any()]
    return np.asarray(np.any(found, axis=0)) if found else np.zeros(len(columns["verdict"]), bool)


def has_large_effect(columns: Columns) -> Bools:
    """On any method's scale. A flagged item that has leaves the matching score."""
    classed = [method.reaches(columns, "large") for method in methods.METHODS]
    return np.asarray(np.any(classed, axis=0) | (size_of(columns, columns["unsigned_gap"]) >= BETA.large))


def favoured(columns: Columns, reference: object, focal: object) -> Words:
    """The group that did better on the whole: by the deciding gap or, where SIBTEST gave none, by Mantel-Haenszel."""
    beta = as_decided(columns)["sibtest_beta"]
    lead: Floats = np.where(np.isnan(beta) & by_total(columns), -columns["mantel_smd"], beta)
    which = np.where(~testable(columns) | np.isnan(lead), 2, lead < 0)
    return np.array([reference, focal, ""], object)[which]


def _dif_type(tested: Bools, present: Bools, slope_p: Floats, crosses: Bools) -> Words:
    varies = slope_p < SUGGESTIVE_P
    kinds = {"": ~tested, "none": ~present, "crossing": varies & crosses, "non-uniform": varies}
    return first_that_holds(kinds, otherwise="uniform")


def _fill_in(words: Words, columns: Columns) -> Words:
    """A sentence at a time, with only the columns that it names."""
    filled = words.copy()
    for sentence in set(words):
        rows = words == sentence
        named = [name for _, name, _, _ in Formatter().parse(sentence) if name]
        if named:
            values = zip(*(columns[name][rows].tolist() for name in named), strict=True)
            filled[rows] = list(starmap(re.sub(r"{\w+", "{", sentence).format, values))
    return filled
