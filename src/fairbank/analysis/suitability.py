"""Whether a total can stand for ability on this paper, and so which evidence decides each item's verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.thresholds import FEWEST_STEPS_FOR_A_TOTAL, STEPS_TO_PREFER_A_TOTAL
from fairbank.matching.blocks import Block
from fairbank.matching.paper import Paper
from fairbank.matching.reliability import whole_reliability
from fairbank.matching.tallies import FEWEST_ANCHORS, Plan
from fairbank.stats.counts import per_mark, ratio

ADAPTIVE = "which questions candidates were given depended on how well they did, so totals are not comparable"
SHORT = "a total of so few questions is too rough a measure of ability"
VARIED = "candidates were each given their own selection of questions"
APART = "the groups are so far apart in ability that equal totals do not quite mean equal ability"
LEANING = "so many questions lean towards one group that the total itself does"
ASKED = "the settings ask for it"

_FAR_APART, _SHARP = 0.8, 0.08  # in SDs of the total; and the mean correlation between two items
_MANY_FLAGGED, _FEWEST_LEANING = 0.2, 5  # a share of the anchors, and a number
_ONE_WAY = 0.45  # the net share of their squared gaps: squared, since the false flags that a lean causes are small
_MOST_STEPS_EACH = 3  # finer marking tells little more of ability


@dataclass(frozen=True)
class Suitability:
    adaptive: bool
    matching: NDArray[np.object_]  # per item: "total", "latent", or "none" where the policy needs a total that is unfit
    reason: str  # why not the total, or what is wrong with a total that the settings insist on

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """A matching score from outside the paper is taken on trust."""
        analysis, internal = plan.analysis, plan.paper.external_score is None
        adaptive, steps = internal and plan.paper.is_adaptive, np.full(len(plan.paper.scored), np.inf)
        for subtest in plan.subtests if internal else ():
            steps[subtest.items] = _steps_in_total(plan.paper, subtest.anchors)
        by_latent = plan.can_choose_matching
        short = steps < (STEPS_TO_PREFER_A_TOTAL if by_latent else FEWEST_STEPS_FOR_A_TOTAL)
        varied = by_latent and not adaptive and plan.paper.each_has_own_items
        unfit = short | adaptive | varied
        reasons = {ADAPTIVE: adaptive, SHORT: short.any(), VARIED: varied, ASKED: analysis.matching == "latent"}
        reason = next((words for words, holds in reasons.items() if holds), "")
        otherwise = "latent" if by_latent else "none"
        choices = ["total", otherwise] if analysis.matching == "auto" else [analysis.matching] * 2
        return cls(adaptive, np.array(choices, object)[unfit.astype(int)], reason)

    def for_groups(self, plan: Plan, blocks: Sequence[Block], on_total: Columns, *, pervasive: bool) -> Self:
        """For one comparison, given its blocks and its verdicts on the total.

        Items that lean one way pull the total with them, even once it is purified, so that sound items seem to lean
        the other way. The latent test chooses its anchors robustly.

        Sharp items' curves in the total are far from logistic. Groups that are far apart see different stretches of
        them, and their fitted curves part, for over 1% of sound items. That is moot where DIF is `pervasive`.
        """
        if not plan.can_choose_matching or self.summary != "total":
            return self
        if _many_lean_one_way(plan, on_total):
            reason = LEANING
        elif not pervasive and _sharp_and_far_apart(blocks, on_total["matching_gap"]):
            reason = APART
        else:
            return self
        return replace(self, matching=np.full_like(self.matching, "latent"), reason=reason)

    @property
    def summary(self) -> str:
        """The sitting's matching, where its subtests differ that of those that a total does not suit."""
        return str(next((kind for kind in ("latent", "none") if kind in self.matching), "total"))

    def matched_on(self, plan: Plan) -> str:
        if "latent" not in self.matching:
            return plan.description
        items = replace(plan, paper=replace(plan.paper, external_score=None)).description.removeprefix("the total of ")
        return f"ability as estimated from {items}{', or their total' if 'total' in self.matching else ''}"


def _many_lean_one_way(plan: Plan, on_total: Columns) -> bool:
    anchors = plan.anchors
    gaps = np.nan_to_num(per_mark(on_total, on_total["sibtest_beta"]))[anchors & (on_total["verdict"] == "flagged")]
    many = len(gaps) >= max(_FEWEST_LEANING, _MANY_FLAGGED * anchors.sum())
    return bool(plan.can_purify and many and abs(gaps @ np.abs(gaps)) > _ONE_WAY * gaps @ gaps)


def _sharp_and_far_apart(blocks: Sequence[Block], matching_gap: Floats) -> bool:
    gaps = np.abs(matching_gap[np.isfinite(matching_gap)])
    far_apart = len(gaps) and np.median(gaps) >= _FAR_APART
    return bool(far_apart and np.median([_mean_correlation(block) for block in blocks]) >= _SHARP)


def _mean_correlation(block: Block) -> float:
    """Between its anchors, from coefficient alpha by Spearman and Brown's formula."""
    alpha = np.average(np.nan_to_num(whole_reliability(block, alpha=True)), weights=block.form.sizes)
    return float(ratio(alpha, alpha + (1 - alpha) * block.anchored.sum()))


def _steps_in_total(paper: Paper, anchors: Bools) -> float:
    """How many times the typical candidate's total can rise, by items or by marks within them."""
    complete = (anchors & ~paper.incomplete).sum()
    if complete >= STEPS_TO_PREFER_A_TOTAL or anchors.sum() <= FEWEST_ANCHORS:  # too few to test by any method
        return np.inf
    rises = np.count_nonzero(np.diff(np.sort(paper.responses.marks)) > 1e-9, axis=1)
    each = paper.total_presented(np.minimum(rises, _MOST_STEPS_EACH).astype(float), anchors, paper.everyone)
    return float(np.median(each[each > 0])) if each.any() else np.inf
