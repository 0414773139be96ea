"""A comparison's candidates in the latent model's cells: its two groups, or bands of those for covariates and trends.

A cell needs enough candidates for a distribution of ability, which a circuit has not. So all the covariates are reduced
to one, the contrast's regression on them (the propensity score of Rosenbaum and Rubin 1983): what is left of the
contrast beside it is unrelated to each of them. Every item's logit may follow that score.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.covariates import crossed
from fairbank.latent.indicators import Indicators
from fairbank.latent.trait_model import Cells, TraitModel
from fairbank.matching.paper import Paper
from fairbank.matching.samples import Adjustment
from fairbank.settings import Analysis
from fairbank.stats.counts import ratio
from fairbank.stats.design import Design

_WELL_FILLED = 40  # candidates in a cell
_BANDS, _TREND_BANDS = 6, 3


@dataclass(frozen=True)
class Population:
    """The candidates of a comparison, in the latent model's cells."""

    rows: Ints
    cell: Ints
    cells: Cells

    @classmethod
    def of_two_groups(cls, rows: Ints, group: Ints) -> Self:
        return cls(rows, group, Cells.two_groups(np.bincount(group, minlength=2).astype(float)))

    def start(self, paper: Paper, items: Bools, analysis: Analysis) -> TraitModel:
        indicators = Indicators.of(paper, items, self.rows, self.cell, len(self.cells.contrast))
        return TraitModel.start(indicators, analysis.model, analysis.partial_credit, self.cells)


def population_of(rows: Ints, side: Ints, adjustment: Adjustment) -> Population:
    if not adjustment:
        return Population.of_two_groups(rows, side)
    contrast, cell, n_bands = side * 1.0, side, _BANDS
    if adjustment.trend is not None:
        contrast, n_bands = adjustment.trend[rows], _TREND_BANDS
        cell = _divided(cell, contrast, n_bands)
    nuisance = [_propensity(rows, contrast, adjustment)] if adjustment.held else []
    cell = _divided(cell, nuisance[0], n_bands) if nuisance else cell
    centre = float(contrast.mean())
    means = np.array([np.bincount(cell, values) for values in (centre - contrast, *nuisance)]) / np.bincount(cell)
    return Population(rows, cell, Cells(means[0], (centre, centre - 1), means[1:]))


def _propensity(rows: Ints, contrast: Floats, adjustment: Adjustment) -> Floats:
    """Standardised."""
    held = [one.take(rows) for one in adjustment.held]
    numbers = [ratio(one.values - one.values.mean(), one.values.std()) for one in held if one.is_number]
    design = Design.of([np.ones(len(rows)), *numbers], [(one.bands, 1.0) for one in held if not one.is_number])
    coefficients = np.linalg.lstsq(design.products(np.ones((1, len(rows))))[0], design.sums(contrast))[0]
    fitted = (design.predict(coefficients) - contrast.mean()).round(9)
    return ratio(fitted, fitted.std())


def _divided(cell: Ints, values: Floats, n_bands: int) -> Ints:
    """Each cell in bands of equal width, with any that is not well filled joined to the next."""
    band = np.zeros_like(cell)
    for members in (cell == each for each in np.unique(cell)):
        low, high = np.quantile(values[members], [0.01, 0.99])
        even = np.linspace(low, high, n_bands + 1)[1:-1].searchsorted(values[members], "right")
        running, starts = np.bincount(even).cumsum().tolist(), [0]
        for below in running:
            if min(below - starts[-1], running[-1] - below) >= _WELL_FILLED:
                starts.append(below)
        band[members] = np.searchsorted(starts, running)[even]
    return crossed(cell, band)
