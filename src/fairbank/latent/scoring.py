"""Abilities from items whose parameters are known, by weighted likelihood: no prior, and so no regard to any group.

The weight's logarithm has the slope J / 2I (Warm 1989), where I is the information and J the sum of P'P''/P. That takes
out most of maximum likelihood's bias, and is finite for a perfect score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairbank.core.arrays import Bools, Codes, Floats, Ints
from fairbank.latent.indicators import sparse_earned
from fairbank.latent.item_curves import Family, ItemCurves
from fairbank.latent.parameters import KnownItems
from fairbank.settings import PartialCredit

_SPACING, _BEYOND, _FARTHEST = 0.15, 4.0, 12.0  # logits: between the abilities tried, past the items, and from 0
_NUDGE = 1e-3
_CHUNK_CELLS, _CHUNK_CANDIDATES = 1 << 23, 1 << 14


@dataclass(frozen=True)
class Scoring:
    """Per item of a paper. Slopes are about 1, and thresholds about 0."""

    values: KnownItems
    levels: Ints  # items x codes
    partial_credit: PartialCredit

    @cached_property
    def _n_steps(self) -> Ints:
        return self.values.n_steps

    @cached_property
    def _first_level(self) -> Ints:
        return np.asarray((self._n_steps + 1).cumsum() - self._n_steps - 1)

    def abilities(self, codes: Codes, papers: list[Bools]) -> list[Floats]:
        """Each candidate's, from each of these sets of items; NaN for one who was given none of them."""
        low, high = np.nanquantile(self.values.thresholds, [0, 1]).clip(-_FARTHEST, _FARTHEST)
        grid = np.arange(low - _BEYOND, high + _BEYOND, _SPACING)
        table = np.zeros((int((self._n_steps + 1).sum()), 3, len(grid)), np.float32)
        for items, chances, rise, bend in self._curves(grid):
            levels = self._first_level[items, None] + np.arange(chances.shape[1])
            table[levels, 0] = np.log(chances)
            table[levels, 1], table[levels, 2] = (
                (rise * each / chances).sum(1, keepdims=True) for each in (rise, bend)
            )
        tables = [table.reshape(len(table), -1) * np.repeat(own, self._n_steps + 1)[:, None] for own in papers]
        parts = [[_peak(earned @ own, grid) for own in tables] for earned in self._earned(codes, len(table))]
        return list(np.concatenate(parts, axis=1))

    def at(self, ability: float) -> tuple[Floats, Floats]:
        """Per item: its information, and the weight that an estimate there gives to the whole of its marks."""
        information, weight = np.zeros((2, len(self.levels)))
        for items, chances, rise, _ in self._curves(np.array([ability])):
            chance, slope, share = chances[..., 0], rise[..., 0], np.linspace(0, 1, chances.shape[1])
            information[items] = (slope**2 / chance).sum(1)
            weight[items] = slope @ share / (chance * (share - (chance @ share)[:, None]) ** 2).sum(1)
        return information, weight

    def _curves(self, ability: Floats) -> Iterator[tuple[Ints, Floats, Floats, Floats]]:
        """Like items, their chances as items x levels x abilities, and two derivatives of those."""
        for n_steps in np.unique(self._n_steps[self._n_steps > 0]).tolist():
            items = np.flatnonzero(self._n_steps == n_steps)
            family: Family = "guessing" if n_steps == 1 else self.partial_credit
            coefficients = self.values.coefficients(items, n_steps, family)[None]
            below, chances, above = (
                ItemCurves(family, coefficients, ability[None] + nudge).chances()[0] for nudge in (-_NUDGE, 0, _NUDGE)
            )
            yield items, chances, (above - below) / (2 * _NUDGE), (above - 2 * chances + below) / _NUDGE**2

    def _earned(self, codes: Codes, n_levels: int) -> Iterator[Any]:
        """Sparse candidates x levels, for some candidates at a time."""
        level = (self._first_level[:, None] + np.minimum(self.levels, self._n_steps[:, None])).astype(np.int32)
        width = min(max(_CHUNK_CELLS // len(codes), 1), _CHUNK_CANDIDATES)
        for start in range(0, codes.shape[1], width):
            yield sparse_earned(codes[:, start : start + width], level, n_levels).T.tocsr()


def _peak(sums: Floats, grid: Floats) -> Floats:
    """From each candidate's log-likelihood, I and J on the grid, by a parabola through the best three."""
    log_likelihood, information, skew = np.hsplit(sums, 3)
    slope = skew / (2 * information + np.float32(1e-30))
    height = log_likelihood + _SPACING * (slope.cumsum(1) - slope / 2)
    best = height.argmax(1).clip(1, len(grid) - 2)
    left, middle, right = np.take_along_axis(height, best[:, None] + np.arange(-1, 2), 1).T.astype(float)
    offset = ((right - left) / 2 / np.maximum(2 * middle - left - right, 1e-12)).clip(-1, 1)
    return np.where(information.any(1), grid[best] + _SPACING * offset, np.nan)
