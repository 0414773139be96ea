"""SIBTEST's beta with covariates held equal, or for a trend.

Strata of score x circuit x group would be nearly all empty, so the regression correction does the whole of the work.
With z a candidate's group and covariates, x the rest score and Y the mark:

1. True scores are Kelley's, t = m + r (x − m), where m is the regression of x on z, and r the reliability of x − m.
2. Beta is minus the group's coefficient in the least-squares fit of Y to z and a cubic in t. The covariates that many
   candidates share have slopes in t of their own.
3. That is linear in the marks, beta = Σ c Y, so its variance is Σ c² v. The variance v of a mark is a quadratic in its
   expectation without the group: a small group's own variance would move with its beta.
4. The group's own slope in t is the crossing part, which is tested in the same way.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.settings import Analysis
from fairbank.stats.counts import form_weights, ratio
from fairbank.stats.curves import Measured
from fairbank.stats.design import Design
from fairbank.stats.inference import two_sided_p
from fairbank.stats.patterns import Predictors
from fairbank.stats.sample import Sample

_LEAST_RELIABILITY = 0.1
_RIDGE = 1e-7  # keeps the sums invertible where columns repeat one another
_BEND_RIDGE = 10.0  # as in the pooled strata: the cubic's bends need more than so many candidates' evidence
_OWN_SLOPE, _MOST_SLOPES = (50, 0.1), 6  # the fewest candidates and the least share for a category to have a slope
_LEAST_VARIANCE = 0.1  # of the mean residual variance
_LEAST_OVERLAP = 1.0
_FIXED_SHARE = 0.5  # of the score's variance. Less is left only by columns that are bound up with it
_CELLS = 1 << 14  # items x rows at a time
_MANY = 4_000  # candidates, from which it may pay to count them by pattern
_GROUP = 1


@dataclass(frozen=True)
class Gaps:
    """Per item, in marks. NaN where the covariates leave nobody to compare, or are `circular`."""

    beta: Floats
    se: Floats
    tilt: Floats  # how much beta rises with one SD of true score
    tilt_se: Floats
    overlap: Floats  # n_R n_F / (n_R + n_F) of groups that would be as informative with nothing held equal
    score_gap: Floats  # reference less focal mean rest score, in SDs among those alike in all else
    misfit: Floats  # Schwarz's criterion, for comparing sets of covariates on the same candidates
    deviance: Floats
    n_terms: Floats

    @property
    def circular(self) -> Bools:
        """The covariates follow from the score itself, as a grade or a decile does."""
        return np.isposinf(self.misfit)

    def columns(self, sizes: Floats) -> Columns:
        """Coverage is the share of the information that holding the covariates equal leaves."""
        z, spread = self.beta / self.se, np.maximum(np.abs(self.tilt), 1e-12)
        folded = self.beta / spread  # the mean of |beta + tilt t|, for normal t
        crossing = spread * np.sqrt(2 / np.pi) * np.exp(-(folded**2) / 2) + self.beta * (1 - 2 * ndtr(-folded))
        return {
            "sibtest_beta": self.beta,
            "sibtest_se": self.se,
            "sibtest_p": two_sided_p(z),
            "sibtest_coverage": np.isfinite(z) * ratio(self.overlap, form_weights(sizes)).clip(0, 1),
            "crossing_beta": crossing,
            "crossing_p": np.exp(-(z**2 + (self.tilt / self.tilt_se) ** 2) / 2),
        }


@dataclass(frozen=True)
class Terms:
    design: Design
    sloped: Floats  # columns x rows that have a slope in true score. The last is the group

    @classmethod
    def of(cls, everyone: Predictors, rows: Predictors) -> Self:
        """The rows are everyone, or their patterns."""
        sloped = list(rows.numbers[1:])
        for levels, own in zip(everyone.categories[2:], rows.categories[2:], strict=True):
            sizes = np.bincount(levels)
            large = np.flatnonzero(sizes >= max(_OWN_SLOPE[0], _OWN_SLOPE[1] * len(levels)))
            sloped += [(own == level) - sizes[level] / len(levels) for level in large if level != sizes.argmax()]
        design = Design.of([np.ones(len(rows.x)), *rows.numbers], [(levels, 1.0) for levels in rows.categories[1:]])
        return cls(design, np.array([*sloped[:_MOST_SLOPES], rows.contrast - everyone.contrast.mean()]))


def measure(sample: Sample, analysis: Analysis) -> Measured:
    found = item_gaps(sample)
    focal = sample.given @ (sample.cohort.side == 1).astype(np.float32)
    sizes = np.stack([np.count_nonzero(sample.given, axis=1) - focal, focal], axis=1).astype(float)
    checks = {"matching_gap": found.score_gap, "overlap": found.overlap, "circular": found.circular}
    return Measured(found.columns(sizes) | checks)


def item_gaps(sample: Sample) -> Gaps:
    cohort, n_levels = sample.cohort, sample.marks.shape[1]
    counted = len(cohort.side) > _MANY and n_levels * (n_patterns := len(cohort.patterns.predictors.x)) < len(
        cohort.side
    )
    rows = cohort.patterns.predictors.take(np.tile(np.arange(n_patterns), n_levels)) if counted else cohort.each
    terms, per_step, height = Terms.of(cohort.each, rows), 1 / cohort.scale[1][rows.form], max(_CELLS // len(rows.x), 1)
    parts = []
    for top in range(0, len(sample.items), height):
        part = sample.take(slice(top, top + height))
        if counted:
            weights = sample.by_pattern[top : top + height].reshape(len(part.items), -1)
            marks, steps = part.marks.repeat(n_patterns, 1), part.steps.repeat(n_patterns, 1)
        else:
            weights, marks, steps = part.given * 1.0, part.each(part.marks), part.each(part.steps)
        parts.append(gaps(terms, marks, rows.x - steps * per_step, weights, part.error_variance))
    return Gaps(*np.concatenate([list(vars(part).values()) for part in parts], axis=1))


def gaps(terms: Terms, marks: Floats, rest: Floats, weights: Floats, error_variance: Floats) -> Gaps:
    """The arrays are items x rows, and `weights` counts each row's candidates."""
    design, n = terms.design, weights.sum(1)
    shared = design.products(weights[:1] if (weights == weights[0]).all() else weights) + _RIDGE * np.eye(design.width)
    inverse = np.linalg.inv(shared)
    rank = design.width - _RIDGE * np.trace(inverse, axis1=1, axis2=2)
    means = np.matvec(inverse, design.sums(rest * weights))
    within = rest - design.predict(means)
    spread = ratio(np.vecdot(within * weights, within), np.maximum(n - rank, 0))
    unreliability = np.minimum(ratio(error_variance, spread), 1 - _LEAST_RELIABILITY)
    # Nothing that was settled before the exam can leave the score less variance than that of its errors.
    whole = ratio(np.vecdot(rest * weights, rest), n) - ratio(np.vecdot(rest, weights), n) ** 2
    circular = (spread > 0) & (spread < np.minimum(error_variance, _FIXED_SHARE * whole))
    curve, true_sd = _curve((rest - unreliability[:, None] * within), weights, terms.sloped)

    width, size = design.width, design.width + curve.shape[1]
    products, weighted = np.empty((len(n), size, size)), curve * weights[:, None]
    products[:, :width, :width], products[:, width:, :width] = shared, design.sums(weighted)
    products[:, :width, width:] = products[:, width:, :width].mT
    ridge = np.full(curve.shape[1], _RIDGE)
    ridge[1:3] = _BEND_RIDGE
    products[:, width:, width:] = weighted @ curve.mT + np.diag(ridge)
    with_marks = np.concatenate([design.sums(marks * weights), np.matvec(weighted, marks)], axis=1)

    full = np.linalg.inv(products)
    uniform = _without(full, size - 1)
    fitted, neutral = np.matvec(uniform, with_marks), np.matvec(_without(uniform, _GROUP), with_marks)
    rows = np.stack([fitted, neutral, uniform[:, _GROUP], full[:, -1]], axis=1)
    values = design.predict(rows[..., :width].reshape(-1, width)).reshape(len(n), 4, -1) + rows[..., width:] @ curve
    squares = (marks - values[:, 0]) ** 2 * weights
    variance = (
        _mark_variance(squares, values[:, 1], weights) * ratio(n, np.maximum(n - rank - curve.shape[1], 0))[:, None]
    )
    beta_variance, tilt_variance = np.matvec(values[:, 2:] ** 2, variance).T

    # What is unsure of where the groups' true scores lie, as in the pooled strata.
    score_gap, slope = -means[:, _GROUP], fitted[:, width] / true_sd
    beta_variance += (slope * unreliability) ** 2 * (spread * inverse[:, _GROUP, _GROUP] + 2 * ratio(score_gap**2, n))
    overlap = np.broadcast_to(1 / inverse[:, _GROUP, _GROUP], n.shape)
    usable = np.where((overlap >= _LEAST_OVERLAP) & (variance.sum(1) > 1e-9 * n) & ~circular, 1, np.nan)
    deviance, n_terms = n * np.log(np.maximum(squares.sum(1), 1e-300)), np.broadcast_to(rank + curve.shape[1], n.shape)
    return Gaps(
        beta=-fitted[:, _GROUP] * usable,
        se=np.sqrt(beta_variance) * usable,
        tilt=-np.vecdot(full[:, -1], with_marks) * usable,
        tilt_se=np.sqrt(np.maximum(tilt_variance, 1e-300)) * usable,
        overlap=overlap,
        score_gap=ratio(score_gap, np.sqrt(spread)) * usable,
        misfit=np.where(circular, np.inf, deviance + n_terms * np.log(np.maximum(n, 1))),
        deviance=deviance,
        n_terms=n_terms,
    )


def _curve(true: Floats, weights: Floats, sloped: Floats) -> tuple[Floats, Floats]:
    """Items x terms x candidates: the cubic in the standardised true score, and its products; and its SD."""
    n = weights.sum(1, keepdims=True)
    centred = true - ratio(np.vecdot(true, weights)[:, None], n)
    sd = np.sqrt(np.maximum(ratio(np.vecdot(centred * weights, centred)[:, None], n), 1e-6))
    curve = np.empty((len(true), 3 + len(sloped), true.shape[1]))
    t = np.multiply(centred, 1 / sd, out=curve[:, 0])
    squared = t * t
    np.multiply(squared - 1, 2**-0.5, out=curve[:, 1])
    np.multiply((squared - 3) * t, 6**-0.5, out=curve[:, 2])
    np.multiply(t[:, None], sloped, out=curve[:, 3:])
    return curve, sd[:, 0]


def _without(inverse: Floats, term: int) -> Floats:
    """The inverse for the model that lacks a term, with zeros in its place."""
    column = inverse[:, :, term]
    return np.asarray(inverse - column[:, :, None] * ratio(column, column[:, term, None])[:, None])


def _mark_variance(squares: Floats, expected: Floats, weights: Floats) -> Floats:
    powers = np.empty((len(weights), 3, weights.shape[1]))
    powers[:, 0] = 1
    np.subtract(expected, ratio(np.vecdot(expected, weights), weights.sum(1))[:, None], out=powers[:, 1])
    np.square(powers[:, 1], out=powers[:, 2])
    products, sums = (powers * weights[:, None]) @ powers.mT, np.matvec(powers, squares)
    products += _RIDGE * np.eye(3) * (1 + products)
    smooth = np.vecmat(np.linalg.solve(products, sums[..., None])[..., 0], powers)
    return np.asarray(np.maximum(smooth, _LEAST_VARIANCE * ratio(sums[:, :1], products[:, :1, 0])) * weights)
