"""The curves and points that picture each test, on the matching score that the test used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy.special import expit

from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.core.thresholds import Z_95
from fairbank.stats.counts import Batch, ItemForms, ratio
from fairbank.stats.cumulative_logit import OWN, Fit, eliminate
from fairbank.stats.regression import Regression

TAIL = 0.01  # of the candidates, at either end, whom a curve does not cover
_REVERSED_SHARE = 0.05
GRID_POINTS = 13
OBSERVED_POINTS = 6


@dataclass(frozen=True)
class Curves:
    """The first axis follows the tests' rows; a group axis is reference, focal. NaN stands for nothing to draw.

    Scores are the matching score that the test used. Heights are shares of the marks available. An observed point
    averages a band of neighbouring scores, and never fewer candidates than the smallest count that may be shown.
    """

    score: Floats  # tests x GRID_POINTS, evenly spaced over the middle 98% of candidates
    fitted: Floats  # tests x groups x GRID_POINTS
    lower: Floats  # the 95% band
    upper: Floats
    point_score: Floats  # tests x groups x OBSERVED_POINTS
    point_height: Floats

    def arrays(self) -> dict[str, Floats]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Ints) -> Self:
        return type(self)(**{name: values[rows] for name, values in self.arrays().items()})

    @classmethod
    def blank(cls, n_tests: int) -> Self:
        shapes = [(GRID_POINTS,)] + 3 * [(2, GRID_POINTS)] + 2 * [(2, OBSERVED_POINTS)]
        return cls(*(np.full((n_tests, *shape), np.nan, np.float32) for shape in shapes))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def put(self, rows: Ints, curves: Self) -> None:
        for name, values in curves.arrays().items():
            getattr(self, name)[rows] = values


@dataclass(frozen=True)
class Measured:
    """A method's figures for a batch and, if it has curves, the way to draw them given the smallest count shown."""

    columns: Columns
    draw: Callable[[int], Curves] | None = None


def regression_curves(batch: Batch, regression: Regression, full: Fit, min_count: int) -> Curves:
    x = grid_over(regression.candidates.sum(1), regression.model.x, regression.item_forms)
    parts = (regression.in_marks(batch, x), *_bands(batch, regression, full, x), *_points(batch, regression, min_count))
    for values in parts:
        values[np.isnan(full.deviance)] = np.nan
    return Curves(*parts)


def reverses(signed: Floats, unsigned: Floats) -> Bools:
    """Whether enough of the distance between two curves lies on each side for them to count as crossing."""
    return np.asarray((unsigned - np.abs(signed)) / 2 >= _REVERSED_SHARE * unsigned)


def grid_over(n: Floats, x: Floats, item_forms: ItemForms) -> Floats:
    """Takes the candidates at each value of x, as item-forms x values."""
    running = n.cumsum(1)
    share, every = item_forms.shares(running[:, -1]), np.arange(len(running))
    low, high = (
        item_forms.sum(share * x[every, (running >= tail * running[:, -1:]).argmax(1)]) for tail in (TAIL, 1 - TAIL)
    )
    return np.linspace(low, high, GRID_POINTS, axis=1)


def _bands(batch: Batch, regression: Regression, full: Fit, x: Floats) -> list[Floats]:
    """The fitted heights and their 95% limits. An item on several forms is drawn with their mean coefficients."""
    item_forms = regression.item_forms
    parts = eliminate(full.information, item_forms, regression.free(2))
    share = item_forms.shares(1 / parts.own_inverse[:, 0, 0])[:, None, None]
    shared = parts.covariance.shape[1]
    # Each item-form's own coefficients are an independent error, less a multiple of the shared coefficients' errors.
    mixing = np.concatenate(
        [-item_forms.sum(share * parts.coupling), np.broadcast_to(np.eye(shared), parts.covariance.shape)], axis=1
    )
    covariance = mixing @ parts.covariance @ mixing.mT
    covariance[:, :OWN, :OWN] += item_forms.sum(share**2 * parts.own_inverse)

    powers = np.stack([np.ones_like(x), x], axis=1)
    logits = regression.model.lines(item_forms.sum(share[:, 0] * full.coefficients)) @ powers[:, None]
    design = regression.model.design.mean(0)
    line_covariance = design @ covariance[:, None] @ design.mT
    variance = (line_covariance @ powers[:, None] * powers[:, None]).sum(2)
    margin = Z_95 * np.sqrt(np.maximum(variance, 0))[:, None]
    heights = regression.heights[item_forms.first, :, None, None]
    floor = batch.floor[:, None, None]
    return [floor + (heights * expit(logits + side * margin)).sum(1) for side in (0, -1, 1)]


def _points(batch: Batch, regression: Regression, min_count: int) -> tuple[Floats, Floats]:
    counts = batch.by_total
    earned = counts.moments.total / counts.available[:, None, None]
    x, height = observed_points(regression.candidates, regression.model.x, earned, regression.item_forms, min_count)
    return regression.in_marks(batch, x.reshape(len(x), -1)).reshape(x.shape), batch.floor[:, None, None] + height


def observed_points(
    n: Floats, x: Floats, earned: Floats, item_forms: ItemForms, min_count: int
) -> tuple[Floats, Floats]:
    """Mean x and height in bands of equal size within each group. `n` and `earned` are item-forms x groups x values."""
    sizes = n.sum(-1, keepdims=True)
    bands = np.clip(item_forms.sum(sizes)[item_forms.item] // (2 * max(min_count, 10)), 1, OBSERVED_POINTS)
    band = np.minimum((n.cumsum(-1) - n / 2) * ratio(bands, sizes), bands - 1).astype(np.intp)
    shape = (len(item_forms.first), 2, OBSERVED_POINTS)
    cell = (band + (item_forms.item[:, None, None] * 2 + np.arange(2)[:, None]) * OBSERVED_POINTS).ravel()
    size, place, marks = (
        np.bincount(cell, values.ravel(), np.prod(shape)).reshape(shape) for values in (n, n * x[:, None], earned)
    )
    size[size < max(min_count, 2)] = np.nan
    return place / size, marks / size
