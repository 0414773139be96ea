"""The Mantel-Haenszel test, and Mantel's extension of it to partial credit."""

import numpy as np
from numpy.typing import NDArray

from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.thresholds import DELTA, DELTA_PER_LOGIT, ETS_CLASSES, SMD
from fairbank.settings import Analysis
from fairbank.stats.counts import Batch, Counts, ItemForms, Moments, ratio
from fairbank.stats.curves import Measured
from fairbank.stats.inference import grade, two_sided_p
from fairbank.stats.sample import Sample
from fairbank_schemas.column import Column, magnitude, proportion
from fairbank_schemas.dif import MethodColumns

COLUMNS = MethodColumns(
    main=(
        magnitude("mh_chi2", "Mantel-Haenszel statistic, continuity-corrected; Mantel's for partial credit"),
        proportion("mh_p", "Its p-value, unadjusted"),
        Column(
            "mh_delta", "number", "ETS delta; below 0 favours the reference group; blank for partial credit", "MH delta"
        ),
        magnitude("mh_delta_se", "Standard error of delta"),
        Column("ets_class", "text", "A (negligible), B (medium) or C (large)", "ETS", among=("", *ETS_CLASSES)),
    ),
    adjusted=(proportion("mh_p_adjusted", "mh_p after the correction for multiplicity"),),
    detail=(
        Column(
            "mantel_smd", "number", "Standardised mean difference over the item's SD; below 0 favours the reference"
        ),
    ),
)

_ETS_ALPHA = 0.05
_ETS_ONE_SIDED_Z = 1.645


def measure(batch: Batch, analysis: Analysis) -> Measured:
    """Tests each item, in strata of the total score.

    chi² = (|Σ focal marks − Σ their expectation| − ½)² / Σ their hypergeometric variance, over the strata (Mantel and
    Haenszel 1959), without the ½ for partial credit (Mantel 1963). Delta is −2.35 ln(common odds ratio), with the
    Robins-Breslow-Greenland standard error; it is NaN where that ratio is 0 or infinite.
    """
    return _in_strata(batch.by_total)


def measure_adjusted(sample: Sample, analysis: Analysis) -> Measured:
    """In strata of the total score and the covariates together. A trend's two halves are compared."""
    return _in_strata(sample.by_stratum())


def _in_strata(counts: Counts) -> Measured:
    item_forms, moments = counts.item_forms, counts.moments
    excess, variance = (item_forms.sum(part) for part in focal_excess(moments))
    smd = _standardised_mean_difference(excess, moments, item_forms)
    dichotomous = counts.marks.shape[1] == 2
    if dichotomous:
        half_mark = counts.marks[item_forms.first, 1] / 2
        excess = np.abs(excess) - half_mark * (np.abs(excess) >= half_mark * (1 - 1e-12))
    chi2 = ratio(excess**2, variance, np.nan)
    p = two_sided_p(np.sqrt(chi2))
    delta, delta_se = _delta(counts) if dichotomous else np.full((2, len(p)), np.nan)
    size = ets_class(delta, delta_se, p) if dichotomous else _unless_chance(grade(smd, SMD, ETS_CLASSES), p)
    return Measured(
        {"mh_chi2": chi2, "mh_p": p, "mh_delta": delta, "mh_delta_se": delta_se, "ets_class": size, "mantel_smd": smd}
    )


def notes(columns: Columns) -> dict[str, Bools]:
    return {
        "No total score has both groups and varying marks, so Mantel-Haenszel has no result.": np.isnan(columns["mh_p"])
    }


def focal_excess(moments: Moments) -> tuple[Floats, Floats]:
    """Per item-form: the focal group's marks beyond its share in each stratum, and their variance given the margins."""
    n, total, squares = moments.n.sum(-2), moments.total.sum(-2), moments.squares.sum(-2)
    per_head = 1 / np.maximum(n, 1)
    share = moments.n[..., 1, :] * per_head
    spread = np.maximum(squares * n - total**2, 0) / np.maximum(n - 1, 1)
    return (moments.total[..., 1, :] - share * total).sum(-1), (share * (1 - share) * spread).sum(-1)


def mantel_weight(n: Floats) -> Floats:
    """Σ n_R n_F / n over the strata. The focal excess divided by this is the mean difference within strata."""
    return np.asarray((n.prod(-2) / np.maximum(n.sum(-2), 1)).sum(-1))


def ets_class(delta: Floats, se: Floats, p: Floats) -> NDArray[np.str_]:
    """A: |delta| < 1 or not significant. C: |delta| ≥ 1.5 and significantly over 1, or infinite. B: the rest."""
    size = np.abs(delta)
    large = np.isnan(size) | ((size >= DELTA.large) & (size - DELTA.medium > _ETS_ONE_SIDED_Z * se))
    return _unless_chance(np.where(large, "C", np.where(size < DELTA.medium, "A", "B")), p)


def _unless_chance(size: NDArray[np.str_], p: Floats) -> NDArray[np.str_]:
    return np.where(np.isnan(p), "", np.where(p < _ETS_ALPHA, size, "A"))


def _delta(counts: Counts) -> tuple[Floats, Floats]:
    (reference_wrong, focal_wrong), (reference_right, focal_right) = counts.n.transpose(1, 2, 0, 3)
    per_head = 1 / np.maximum(counts.moments.n.sum(1), 1)
    up, down = reference_right * focal_wrong * per_head, reference_wrong * focal_right * per_head
    agree = (reference_right + focal_wrong) * per_head
    ups, downs, agreeing_ups, agreeing_downs = (
        counts.item_forms.sum(part.sum(-1)) for part in (up, down, agree * up, agree * down)
    )
    ups = np.where(ups * downs > 0, ups, np.nan)
    downs = np.where(np.isnan(ups), np.nan, downs)
    mixed = (agreeing_downs + ups - agreeing_ups) / (ups * downs)
    variance = (agreeing_ups / ups**2 + mixed + (downs - agreeing_downs) / downs**2) / 2
    return DELTA_PER_LOGIT * np.log(ups / downs), abs(DELTA_PER_LOGIT) * np.sqrt(variance)


def _standardised_mean_difference(excess: Floats, moments: Moments, item_forms: ItemForms) -> Floats:
    """Focal less reference mean mark over the SD within groups, with weights that treat the two groups alike."""
    difference = ratio(excess, item_forms.sum(mantel_weight(moments.n)), np.nan)
    n, total, squares = (item_forms.sum(part.sum(-1)) for part in (moments.n, moments.total, moments.squares))
    variance = ratio(np.maximum(squares - ratio(total**2, n), 0).sum(1), np.maximum(n.sum(1) - 2, 0))
    return ratio(difference, np.sqrt(variance), np.nan)
