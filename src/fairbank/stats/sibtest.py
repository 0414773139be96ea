"""SIBTEST (Shealy and Stout 1993) and crossing SIBTEST (Li and Stout 1996), from either kind of strata."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fairbank.core.arrays import Columns, Floats
from fairbank.core.thresholds import BETA, CLASSES, SMD, WANTED_POWER
from fairbank.settings import Analysis
from fairbank.stats.counts import Batch, ItemForms, Moments, form_weights, per_mark, ratio
from fairbank.stats.curves import Measured
from fairbank.stats.gap_sizes import reference_gap, size_of
from fairbank.stats.inference import detectable_effect, grade, normal_power, two_sided_p
from fairbank.stats.pooled_strata import pooled_strata
from fairbank.stats.strata import Strata, classic_strata
from fairbank_schemas.column import Column, magnitude, proportion
from fairbank_schemas.dif import MethodColumns

_CLASSES = (
    f"negligible, medium ({BETA.medium}) or large ({BETA.large}), on beta per mark available; "
    f"for partial credit, also from {SMD.medium} and {SMD.large} of the item's SD"
)
COLUMNS = MethodColumns(
    main=(
        Column(
            "sibtest_beta", "number", "Mean gap in marks at equal ability; above 0 favours the reference group", "Beta"
        ),
        magnitude("sibtest_se", "Standard error of beta"),
        proportion("sibtest_p", "Two-sided p-value of SIBTEST, unadjusted"),
        Column("sibtest_class", "text", _CLASSES, among=("", *CLASSES)),
        proportion("sibtest_coverage", "Share of the candidates whom SIBTEST used"),
    ),
    power=(
        proportion(
            "sibtest_power", "Chance that SIBTEST finds the reference gap at the level applied", "SIBTEST power"
        ),
        magnitude("detectable_beta", f"The gap in marks that SIBTEST finds with {WANTED_POWER:.0%} power"),
    ),
    adjusted=(proportion("sibtest_p_adjusted", "sibtest_p after the correction for multiplicity", "SIBTEST adj. p"),),
    level=(proportion("sibtest_level", "The level that sibtest_p had to reach, given its family"),),
    detail=(
        magnitude("crossing_beta", "Crossing SIBTEST: the gap in marks, its sign reversed past the crossing point"),
        proportion("crossing_p", "Its p-value (2 df), unadjusted"),
    ),
    power_detail=(proportion("sibtest_power_observed", "Power at the observed effect. It only restates sibtest_p"),),
)


@dataclass(frozen=True)
class Sibtest:
    """Per item; NaN where no stratum could be used."""

    beta: Floats
    se: Floats
    p: Floats
    coverage: Floats
    crossing_beta: Floats
    crossing_p: Floats
    strata: Strata
    form_weight: Floats  # per item-form, its share of the item's beta

    def columns(self) -> Columns:
        figures = {f"sibtest_{name}": getattr(self, name) for name in ("beta", "se", "p", "coverage")}
        return figures | {"crossing_beta": self.crossing_beta, "crossing_p": self.crossing_p}


def measure(batch: Batch, analysis: Analysis) -> Measured:
    tests = sibtest(batch.by_rest, batch.reliability, batch.by_total.item_forms, analysis.sibtest_strata)
    return Measured(tests.columns())


def judge(columns: Columns, level: Floats, analysis: Analysis) -> Columns:
    beta, se = (np.where(np.isnan(level), np.nan, columns[name]) for name in ("sibtest_beta", "sibtest_se"))
    return {
        "sibtest_class": grade(size_of(columns, per_mark(columns, beta)), BETA),
        "sibtest_power": normal_power(reference_gap(columns, analysis.power_gap), se, level),
        "sibtest_power_observed": normal_power(beta, se, level),
        "detectable_beta": detectable_effect(se, level),
    }


def sibtest(
    moments: Moments, reliability: Floats, item_forms: ItemForms, method: Literal["pooled", "classic"] = "pooled"
) -> Sibtest:
    """Tests each item or bundle, given its marks by rest score and that score's reliability (item-forms x groups).

    beta = Σ over strata of (share of the candidates) x (reference less focal mean mark, at equal true scores), and
    beta / se is referred to the normal distribution. Forms combine in proportion to n_R n_F / (n_R + n_F).
    """
    strata = (pooled_strata if method == "pooled" else classic_strata)(moments, reliability)
    sizes = moments.n.sum(-1)
    share = item_forms.shares(form_weights(sizes) * (strata.used > 0))
    weight = share[:, None] * strata.weight
    variance = item_forms.sum(share**2 * strata.beta_variance)
    usable = np.where(variance > 0, 1, np.nan)
    beta, se = item_forms.sum(np.vecdot(weight, strata.difference)) * usable, np.sqrt(variance) * usable
    crossing_beta, crossing_chi2 = _crossing(strata, weight, item_forms)
    return Sibtest(
        beta=beta,
        se=se,
        p=two_sided_p(beta / se),
        coverage=ratio(item_forms.sum(strata.used), item_forms.sum(sizes.sum(1))),
        crossing_beta=crossing_beta * usable,
        crossing_p=np.exp(-crossing_chi2 / 2) * usable,
        strata=strata,
        form_weight=share,
    )


def _crossing(strata: Strata, weight: Floats, item_forms: ItemForms) -> tuple[Floats, Floats]:
    """Splits the strata where a line through their differences meets 0, and sums the two sides' chi-squares.

    The split is chosen from the data, so the sum has 2 df even when one side is empty (Chalmers 2018 gives it 1 then).
    """

    def total(values: Floats) -> Floats:
        return item_forms.sum(np.vecdot(weight, values))

    centred = strata.position - total(strata.position)[item_forms.item, None]
    level, slope = total(strata.difference), ratio(total(centred * strata.difference), total(centred**2))
    positive = level[item_forms.item, None] + slope[item_forms.item, None] * centred > 0
    gaps = np.array([total(side * strata.difference) for side in (positive, ~positive)])
    variances = np.array([total(side * weight * strata.variance) for side in (positive, ~positive)])
    # The strata's variances leave out what the regression correction adds to beta's.
    whole = item_forms.sum(weight.sum(1) ** 2 * strata.beta_variance)
    variances *= np.maximum(ratio(whole, variances.sum(0)), 1)
    return np.abs(gaps[0] - gaps[1]), ratio(gaps**2, variances).sum(0)
