"""Which items tie the groups' scales together: those that agree with most others on how far apart the groups are."""

import numpy as np
from scipy.special import chdtri

from fairbank.core.arrays import Bools, Floats
from fairbank.core.thresholds import BETA
from fairbank.latent.differences import Differences
from fairbank.latent.estimation import FOR_TESTS, Calibrated, estimate

FEWEST_ANCHORS = 3
_ROUNDS = 4
_SUSPECT_P = 0.01  # laxer than a flag: freeing a sound item costs little, and holding an unsound one biases the rest
AGREEMENT = 1.5  # standard errors
HARMLESS = 0.1  # logits, by which sound items differ anyway


def purified(fit: Calibrated, found: Differences, eligible: Bools, available: Floats) -> tuple[Calibrated, Differences]:
    """Frees the items that stand out and refits, until the same ones do. At least half of the `eligible` stay."""
    anchors = eligible
    for _ in range(_ROUNDS):
        better = eligible & ~_suspects(found, eligible, available)
        if np.array_equal(better, anchors):
            break
        anchors, fit = better, estimate(fit.model.freeing(~better), FOR_TESTS, warm=True)
        found = Differences.of(fit)
    return fit, found


def _suspects(found: Differences, eligible: Bools, available: Floats) -> Bools:
    shift, se = found.uniform()
    usable = eligible & np.isfinite(se)
    if usable.sum() <= FEWEST_ANCHORS:
        return np.zeros_like(eligible)
    pull = found.slope * commonest_gap(shift[usable], se[usable], found.slope[usable])
    chi2 = ((shift - pull) / se) ** 2 + found.slope_chi2
    distance = np.vecdot(found.weights, np.abs(found.gap - pull[:, None] * found.gap_slopes[:, 0])) / available
    suspects = usable & (chi2 > chdtri(found.terms.shape[1], _SUSPECT_P)) & (distance >= BETA.medium / 2)
    most = min(eligible.sum() // 2, eligible.sum() - FEWEST_ANCHORS)
    suspects[np.argsort(-np.where(suspects, chi2, 0))[most:]] = False
    return np.asarray(suspects)


def commonest_gap(shift: Floats, se: Floats, slope: Floats) -> float:
    """The gap in ability that would explain most of these shifts in logits.

    A mean would be pulled by items that lean one way. This is a redescending M-estimate (Halpin 2024), started from the
    best of many values.
    """
    spread = AGREEMENT * np.hypot(se, HARMLESS)

    def agreement(gaps: Floats) -> Floats:
        return np.exp(-np.minimum(((shift - gaps[:, None] * slope) / spread) ** 2, 100) / 2)

    telling = np.abs(slope) >= np.median(np.abs(slope)) / 2
    starts = np.quantile(shift[telling] / slope[telling], np.linspace(0.05, 0.95, 19))
    gap = starts[[agreement(starts).sum(1).argmax()]]
    for _ in range(10):
        weight = agreement(gap) * slope / spread**2
        gap = weight @ shift / (weight @ slope)
    return float(gap[0])
