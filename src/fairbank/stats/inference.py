"""From figures to judgements: classes of effect, corrections for testing many items, and power.

statsmodels is the corrections' oracle in the tests. Importing it would take longer than analysing a sitting.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, chndtr, ndtr, ndtri

from fairbank.core.arrays import Bools, Floats
from fairbank.core.thresholds import CLASSES, WANTED_POWER, Limits
from fairbank.settings import Correction


def grade(effect: Floats, limits: Limits, names: tuple[str, str, str] = CLASSES) -> NDArray[np.str_]:
    """The class of each effect's size; "" for NaN."""
    size = np.abs(effect)
    return np.array([*names, ""])[np.where(np.isnan(size), 3, (size >= limits.medium) * 1 + (size >= limits.large))]


def first_that_holds(conditions: Mapping[str, Bools], *, otherwise: str) -> NDArray[np.object_]:
    """Per row, the words of the first condition that holds."""
    held = np.array(list(conditions.values()))
    return np.array([*conditions, otherwise], object).take(np.where(held.any(0), held.argmax(0), -1))


def two_sided_p(z: Floats) -> Floats:
    return np.asarray(2 * ndtr(-np.abs(z)))


def adjust(p: Floats, correction: Correction) -> Floats:
    """Adjusted p-values for one family: a test is significant when its value is at most alpha. NaN is no test."""
    tested = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    ascending, size = p[tested], len(tested)
    rank = np.arange(1, size + 1)
    if correction == "bonferroni":
        ascending = ascending * size
    elif correction == "holm":
        ascending = np.maximum.accumulate(ascending * rank[::-1])
    elif correction == "bh":
        ascending = np.minimum.accumulate((ascending * size / rank)[::-1])[::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[tested] = np.minimum(ascending, 1)
    return adjusted


def level_applied(adjusted: Floats, correction: Correction, alpha: float) -> Floats:
    """The level that each unadjusted p-value faces: that of the last place among the family's significant tests."""
    size = max(int(np.count_nonzero(~np.isnan(adjusted))), 1)
    significant = adjusted <= alpha
    place = np.minimum(significant.sum() + ~significant, size)
    share = {"none": 1, "bonferroni": 1 / size, "holm": 1 / (size - place + 1), "bh": place / size}[correction]
    return np.full(len(adjusted), alpha * share)


_CERTAIN = 1e4  # a noncentrality past which power is 1 at any level, and the distribution function only gets slower


def normal_power(effect: ArrayLike, se: ArrayLike, alpha: ArrayLike) -> Floats:
    """Two-sided: Φ(effect / se − z) + Φ(−effect / se − z), with z the upper alpha / 2 point."""
    shift, critical = np.divide(effect, se), -ndtri(np.divide(alpha, 2))
    return np.asarray(ndtr(shift - critical) + ndtr(-shift - critical))


def detectable_effect(se: ArrayLike, alpha: ArrayLike, power: float = WANTED_POWER) -> Floats:
    """The effect that a two-sided z test finds with this power, counting only rejections in its own direction."""
    return np.asarray(np.multiply(se, ndtri(power) - ndtri(np.divide(alpha, 2))))


def chi2_power(noncentrality: ArrayLike, df: int, alpha: ArrayLike) -> Floats:
    levels, position = np.unique(np.asarray(alpha, float), return_inverse=True)  # the quantile is slow
    return np.asarray(1 - chndtr(chdtri(df, levels)[position], df, np.minimum(noncentrality, _CERTAIN)))
