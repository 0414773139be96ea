"""Classical item statistics, reliability, and the gap between groups' totals, which is attainment and not DIF."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.sitting import FOCAL, NOT_REACHED, OMITTED, REFERENCE, Grouping
from fairbank.core.thresholds import Z_95
from fairbank.matching.blocks import Block
from fairbank.matching.paper import Paper
from fairbank.matching.reliability import whole_reliability
from fairbank.matching.tallies import Tallies
from fairbank.stats.counts import ratio


@dataclass(frozen=True)
class Totals:
    """Per candidate."""

    marks: Floats
    available: Floats

    @classmethod
    def of(cls, paper: Paper, items: Bools) -> Self:
        marks = paper.total_marks(paper.select(items, paper.everyone))
        return cls(marks, paper.total_presented(paper.max_score, items, paper.everyone))

    @property
    def shares(self) -> Floats:
        return ratio(self.marks, self.available)


def describe(paper: Paper, totals: Totals, blocks: list[Block]) -> tuple[dict[str, float], Columns]:
    """The sitting's figures and each item's, given `everyones_blocks`."""
    alphas = np.array([whole_reliability(block, alpha=True)[0] for block in blocks])
    sitting = {
        "max_total": mean(totals.available),
        "mean_total": mean(totals.marks),
        "sd_total": float(np.sqrt(_variance(totals.marks))),
        "reliability": float(ratio(alphas @ [len(block.score) for block in blocks], len(totals.marks), np.nan)),
    }
    by_code = Tallies(paper, blocks, 1).by_code[..., 0]
    given = by_code[:, paper.given].sum(1)
    products = np.zeros((3, len(given)))
    for block in blocks:
        products[:, block.items] += _products_with_rest(block)
    items = {
        "n_given": given.astype(int),
        "facility": ratio(np.vecdot(by_code, paper.responses.marks), given * paper.max_score, np.nan),
        "discrimination": ratio(products[0], np.sqrt(np.maximum(products[1] * products[2], 0)), np.nan),
        "omit_rate": ratio(by_code[:, OMITTED], given, np.nan),
        "not_reached_rate": ratio(by_code[:, NOT_REACHED], given + by_code[:, NOT_REACHED], np.nan),
    }
    return sitting, items


def score_gap(totals: Totals, grouping: Grouping) -> dict[str, float]:
    """Cohen's d with its large-sample interval, on the share of marks earned so that forms may differ in length."""
    members, shares = [grouping.membership == side for side in (REFERENCE, FOCAL)], totals.shares
    reference, focal = (shares[each] for each in members)
    gap = margin = np.nan
    if min(len(reference), len(focal)) > 1:
        n = len(reference) + len(focal)
        pooled = (reference.var() * len(reference) + focal.var() * len(focal)) / (n - 2)
        gap = float(ratio(reference.mean() - focal.mean(), np.sqrt(pooled), np.nan))
        margin = Z_95 * np.sqrt(n / (len(reference) * len(focal)) + gap**2 / (2 * n))
    return {
        "n_reference": len(reference),
        "n_focal": len(focal),
        "mean_reference": mean(totals.marks[members[0]]),
        "mean_focal": mean(totals.marks[members[1]]),
        "gap": gap,
        "gap_low": gap - margin,
        "gap_high": gap + margin,
    }


def mean(values: Floats | Bools) -> float:
    return float(values.mean()) if len(values) else np.nan


def _variance(values: Floats) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else np.nan


def _products_with_rest(block: Block) -> Floats:
    """Per item, the centred sums of mark x rest, mark² and rest², among those given it."""
    (n, rest, rest_squares), mark = block.rest_moments, block.paper.steps[block.items]
    centred = mark - ratio(np.vecdot(n, mark), n.sum(1))[:, None]
    spread = rest_squares.sum(1) - ratio(rest.sum(1) ** 2, n.sum(1))
    return np.array([np.vecdot(centred, rest), np.vecdot(n, centred**2), spread])
