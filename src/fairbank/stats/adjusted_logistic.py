"""The logistic regression with covariates held equal, for a trend, and for the interaction in an intersection.

Covariates add to the logit: a coefficient for a number, and one for each category but the commonest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import expit

from fairbank.core.arrays import Columns, Floats, Ints
from fairbank.core.thresholds import Z_95
from fairbank.settings import Analysis
from fairbank.stats import logistic
from fairbank.stats.counts import ItemForms, ratio
from fairbank.stats.covariate_logit import CovariateModel
from fairbank.stats.cumulative_logit import LOGIT_LIMIT, Fit, eliminate
from fairbank.stats.curves import GRID_POINTS, OBSERVED_POINTS, TAIL, Curves, Measured
from fairbank.stats.design import Design
from fairbank.stats.regression import GROUP, INTERACTION, merge_categories
from fairbank.stats.sample import Sample

_REACH = 10  # logits


@dataclass(frozen=True)
class _Fitting:
    sample: Sample
    model: CovariateModel
    heights: Floats  # items x thresholds x 1: the share of the marks available that passing each threshold adds

    @classmethod
    def of(cls, sample: Sample, terms: Sequence[Floats]) -> Self:
        """The terms under test follow the cohort's patterns."""
        rows = sample.cohort.patterns.predictors
        categories: list[tuple[Ints, Floats | float]] = [(levels, 1.0) for levels in rows.categories[1:]]
        design = Design.of(
            [np.ones(len(rows.x)), rows.x, *terms, *rows.numbers[1:]], [*categories, (rows.form, rows.x)]
        )
        n, marks = merge_categories(sample.by_pattern, sample.marks, ItemForms.one_each(len(sample.items)))
        return cls(
            sample, CovariateModel.of(n, design, len(terms)), (np.diff(marks) / sample.available[:, None])[..., None]
        )

    def covariance(self, fit: Fit, n_terms: int) -> Floats:
        parts = eliminate(fit.information, ItemForms.one_each(len(fit.deviance)), self.model.free(n_terms))
        return parts.covariance[:, :n_terms, :n_terms]

    def height(self, logits: Floats, coefficients: Floats) -> Floats:
        """From items x any logits to the expected share of the marks."""
        odds_against = self.model.thresholds(coefficients) - logits[:, None]
        np.exp(np.minimum(odds_against, LOGIT_LIMIT, out=odds_against), out=odds_against)  # far faster than expit
        odds_against += 1
        return np.asarray(np.divide(self.heights, odds_against, out=odds_against).sum(1))

    def reference_logits(self, coefficients: Floats) -> Floats:
        """Items x patterns, as if all were in the reference group."""
        neutral = coefficients[:, : self.model.design.width].copy()
        neutral[:, [GROUP, INTERACTION]] = 0
        return self.model.design.predict(neutral)

    @cached_property
    def shares(self) -> Floats:
        """Items x patterns."""
        sizes = self.model.n.sum(1)
        return np.asarray(sizes / sizes.sum(1, keepdims=True))


def measure(sample: Sample, analysis: Analysis) -> Measured:
    """Fits item score ~ total + covariates, then + group, then + total x group. A trend's number is the group."""
    rows = sample.cohort.patterns.predictors
    fitting = _Fitting.of(sample, [rows.contrast, rows.contrast * rows.x])
    base = fitting.model.fit(0)
    uniform = fitting.model.fit(1, base)
    full = fitting.model.fit(2, uniform)
    shift = logistic.bounded(uniform.coefficients[:, GROUP].copy(), fitting.covariance(uniform, 1))
    terms = logistic.bounded(full.coefficients[:, [GROUP, INTERACTION]], fitting.covariance(full, 2))
    unsigned_gap, crossing = _compare_curves(fitting, full)
    columns = logistic.nested_tests((base, uniform, full), shift, terms, fitting.model.n.sum(-1)) | {
        "unsigned_gap": unsigned_gap,
        "crossing_score": _in_marks(sample, crossing),
        "wald_noncentrality": _wald_noncentrality(fitting, uniform, shift[1][:, 0, 0], analysis),
    }
    return Measured(columns, partial(_curves, fitting, full))


def omnibus(sample: Sample, n_groups: int) -> Floats:
    """The likelihood-ratio statistic for a curve per group against one for all."""
    rows = sample.cohort.patterns.predictors
    model = _Fitting.of(
        sample, [(rows.side == group) * rows.x**n for group in range(1, n_groups) for n in (0, 1)]
    ).model
    base = model.fit(0)
    return logistic.gain(base, model.fit(model.n_terms, base))


def interaction(sample: Sample) -> Columns:
    """The sample's contrast marks an intersection's cell, and the factors that make it are among its covariates."""
    fitting = _Fitting.of(sample, [sample.cohort.patterns.predictors.contrast])
    additive = fitting.model.fit(0)
    joint = fitting.model.fit(1, additive)
    log_odds, _ = logistic.bounded(joint.coefficients[:, GROUP].copy(), fitting.covariance(joint, 1))
    return {"interaction_log_odds": log_odds, "interaction_p": logistic.p_on_1_df(logistic.gain(additive, joint))}


def _compare_curves(fitting: _Fitting, full: Fit) -> tuple[Floats, Floats]:
    coefficients = full.coefficients
    logits, x, share = fitting.reference_logits(coefficients), fitting.model.design.values[1], fitting.shares
    focal = logits + coefficients[:, GROUP, None] + coefficients[:, INTERACTION, None] * x
    gap = fitting.height(logits, coefficients) - fitting.height(focal, coefficients)
    signed, unsigned = np.vecdot(share, gap), np.where(np.isnan(full.deviance), np.nan, np.vecdot(share, np.abs(gap)))
    return unsigned, logistic.crossing_point(coefficients, signed, unsigned)


def _in_marks(sample: Sample, x: Floats) -> Floats:
    """Items on several forms take their mean scale."""
    cohort = sample.cohort
    share = np.bincount(cohort.form) / len(cohort.form)
    return np.asarray((share @ (sample.origin + cohort.scale[0]) + share @ cohort.scale[1] * x) * sample.unit)


def _wald_noncentrality(fitting: _Fitting, uniform: Fit, variance: Floats, analysis: Analysis) -> Floats:
    """As without covariates. The shift's variance is the fitted one, moved in proportion to the curves' steepness."""
    sample, coefficients = fitting.sample, uniform.coefficients
    logits, share = _in_bands(fitting.reference_logits(coefficients), fitting.shares)
    weight, logits = fitting.heights * share[:, None], logits[:, None] - fitting.model.thresholds(coefficients)
    own_rise = coefficients[:, 1] * sample.steps[:, -1] / sample.cohort.scale[1].mean()
    gap = analysis.power_gap * logistic.marks_scale(fitting.model.n.sum(-1), fitting.heights[..., 0])
    odds_against = np.exp(-logits.clip(-LOGIT_LIMIT, LOGIT_LIMIT))
    shift = logistic.shift_for_gap(odds_against, weight, gap, own_rise, ItemForms.one_each(len(logits)))
    focal = float(sample.cohort.side.mean())

    def scarcity(by: Floats) -> Floats:
        chances = (expit(logits + side * np.nan_to_num(by)[:, None, None]) for side in (0, 1))
        reference, shifted = ((weight * chance * (1 - chance)).sum((1, 2)) for chance in chances)
        return ratio(focal, reference, np.inf) + ratio(1 - focal, shifted, np.inf)

    with np.errstate(invalid="ignore"):
        noncentrality = ratio(shift**2 * scarcity(coefficients[:, GROUP]), variance * scarcity(shift))
    return np.maximum(np.nan_to_num(noncentrality, posinf=0), 0)


def _in_bands(logits: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Each item's logits to the nearest half, as their mean and their share of the candidates."""
    bounded = logits.clip(-_REACH, _REACH)
    width, n_items = 4 * _REACH + 1, len(logits)
    band = ((bounded + _REACH) * 2).astype(np.intp) + np.arange(n_items)[:, None] * width
    sizes, sums = (
        np.bincount(band.ravel(), each.ravel(), n_items * width).reshape(n_items, -1)
        for each in (shares, shares * bounded)
    )
    return ratio(sums, sizes).clip(-_REACH, _REACH), sizes.astype(float)


def _curves(fitting: _Fitting, full: Fit, min_count: int) -> Curves:
    """For a candidate with the typical covariates, weighted as the fit weights them."""
    sample, model, width = fitting.sample, fitting.model, fitting.model.design.width
    low, high = np.quantile(sample.cohort.each.x, [TAIL, 1 - TAIL])
    x = np.linspace(low, high, GRID_POINTS)
    typical = ratio(full.information[:, 0], full.information[:, 0, :1])
    typical[:, 1 : INTERACTION + 1] = 0
    rows = np.tile(typical[:, None, None], (1, 2, GRID_POINTS, 1))  # items x groups x scores x coefficients
    rows[..., 1], rows[:, 1, :, GROUP], rows[:, 1, :, INTERACTION] = x, 1, x
    rows = rows.reshape(len(rows), -1, model.size)
    logits = np.matvec(rows[..., :width], full.coefficients[:, :width])
    variance = np.vecdot(rows, np.linalg.solve(full.information + 1e-9 * np.eye(model.size), rows.mT).mT)
    margin, floor = Z_95 * np.sqrt(np.maximum(variance, 0)), sample.floor[:, None, None]
    bands = [
        floor + fitting.height(logits + side * margin, full.coefficients).reshape(len(rows), 2, -1)
        for side in (0, -1, 1)
    ]
    point_x, point_height = _points(
        fitting, full, np.vecdot(typical[:, :width], full.coefficients[:, :width]), min_count
    )
    score = np.tile(_in_marks(sample, x), (len(rows), 1))
    parts = (score, *bands, _in_marks(sample, point_x), (floor + point_height).clip(0, 1))
    for values in parts:
        values[np.isnan(full.deviance)] = np.nan
    return Curves(*parts)


def _points(fitting: _Fitting, full: Fit, intercept: Floats, min_count: int) -> tuple[Floats, Floats]:
    """Mean x and height in bands within each group, less what the covariates are fitted to add to the height."""
    model, coefficients, cohort = fitting.model, full.coefficients, fitting.sample.cohort
    x, side, sizes = model.design.values[1], cohort.patterns.predictors.side, model.n.sum(1)
    band = np.zeros(len(x), np.intp)
    for group in (0, 1):
        everyone = np.sort(cohort.each.x[cohort.side == group])
        count = np.clip(len(everyone) // (2 * max(min_count, 10)), 1, OBSERVED_POINTS)
        edges = everyone[np.arange(1, count) * len(everyone) // count]
        band[side == group] = group * OBSERVED_POINTS + edges.searchsorted(x[side == group], "right")
    as_drawn = intercept[:, None] + coefficients[:, 1:4] @ np.array([x, side, side * x])
    as_fitted = model.design.predict(coefficients[:, : model.design.width])
    earned = np.vecmat(fitting.heights[..., 0].cumsum(1), model.n[:, 1:])
    earned += sizes * (fitting.height(as_drawn, coefficients) - fitting.height(as_fitted, coefficients))
    members = (band[:, None] == np.arange(2 * OBSERVED_POINTS)) * 1.0
    size, x_sums, heights = ((values @ members).reshape(len(sizes), 2, -1) for values in (sizes, sizes * x, earned))
    size[size < max(min_count, 2)] = np.nan
    return x_sums / size, heights / size
