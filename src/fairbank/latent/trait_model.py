"""A latent model's parameters: the items' curves, their differences between cells, and each cell's abilities.

Ability is standardised over all the candidates together, so no group is special and swapping two only flips signs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.latent.indicators import Indicators
from fairbank.latent.item_curves import Family, ItemCurves, curve_basis
from fairbank.settings import CurveModel, PartialCredit

# Precisions of normal priors. The light ones keep an item that few were given from running away, and the faint one only
# keeps an infinite estimate finite.
_FAINT = 1e-5
_INTERCEPT, _SLOPE, _DIFFERENCE = 0.01, 0.25, 0.05  # the light ones
_HINGE, _SHAPE = 1.0, 2.0
_GUESSING, _USUAL_GUESSING = 1.0, -1.4  # on its logit: about one in five
_RARE = 100  # candidates: an item given to fewer often has no finite estimate
_TAIL_FROM = 0.7  # SDs
_HUMPS, _HUMP_WIDTH = (-0.6, 0.6), 0.5  # SDs


@dataclass(frozen=True)
class Cells:
    """The test is whether an item's logit changes with `contrast`. With `nuisance`, every item's may."""

    contrast: Floats  # per cell, centred on the candidates
    sides: tuple[float, float]  # the two values of the contrast that a gap compares, the reference side's first
    nuisance: Floats  # columns x cells, centred

    @classmethod
    def two_groups(cls, sizes: Floats) -> Self:
        focal_share = float(sizes[1] / sizes.sum())
        sides = (focal_share, focal_share - 1)
        return cls(np.array(sides), sides, np.zeros((0, 2)))

    @property
    def side_of_each(self) -> Floats:
        """Sides x cells: 1 where the cell lies nearer to that side."""
        return np.eye(2)[:, np.abs(np.subtract.outer(self.sides, self.contrast)).argmin(0)]

    def at_sides(self) -> Self:
        return replace(self, contrast=np.array(self.sides), nuisance=np.zeros((len(self.nuisance), 2)))


@dataclass(frozen=True)
class LikeItems:
    """Items of one family with equally many levels.

    An item's parameters are its coefficients (see `ItemCurves`), a shift for each nuisance column, and last the
    contrast's shift and slope.
    """

    family: Family
    items: Ints  # among the indicators' items
    levels: Ints  # items x their levels' numbers
    n_coefficients: int
    parameters: Floats
    free: Bools
    prior_mean: Floats
    prior_precision: Floats

    @property
    def n_steps(self) -> int:
        return int(self.levels.shape[1] - 1)

    @property
    def slope(self) -> int:
        """Its place among the parameters."""
        return self.n_steps + (self.family == "guessing")

    @property
    def differ(self) -> bool:
        """Whether any of their curves can differ between cells."""
        return bool(self.free[:, self.n_coefficients :].any())

    def only(self, item: int) -> Self:
        row = self.items == item
        arrays = {
            name: getattr(self, name)[row] for name in ("items", "levels", "parameters", "free", "prior_precision")
        }
        return replace(self, **arrays)

    def expansion(self, cells: Cells) -> Floats:
        """Cells x parameters x coefficients: from an item's parameters to its coefficients in each cell."""
        own = self.n_coefficients
        expansion = np.zeros((len(cells.contrast), self.parameters.shape[1], own))
        expansion[:, :own] = np.eye(own)
        expansion[:, own:-1, : self.n_steps] = np.vstack([cells.nuisance, cells.contrast]).T[:, :, None]
        expansion[:, -1, self.slope] = cells.contrast
        return expansion


@dataclass(frozen=True)
class TraitModel:
    indicators: Indicators
    cells: Cells
    kind: CurveModel
    batches: list[LikeItems]
    densities: Floats  # cells x the terms of `density_basis`
    nodes: Floats = field(default_factory=lambda: np.linspace(-5, 5, 31))

    @classmethod
    def start(
        cls,
        indicators: Indicators,
        kind: CurveModel,
        partial_credit: PartialCredit | NDArray[np.str_] | None = None,
        cells: Cells | None = None,
    ) -> Self:
        """With no item free to differ in the contrast, and without `cells` no contrast at all.

        The family for partial credit may be given for each item.
        """
        n_cells = len(indicators.counts)
        cells = cells or Cells(np.zeros(n_cells), (0, 0), np.zeros((0, n_cells)))
        chosen = np.asarray("" if partial_credit is None else partial_credit)
        family = np.where(chosen == "", "graded" if kind == "flexible" else "gpcm", chosen)
        families = np.where(indicators.n_levels > 2, family, "guessing" if kind == "3pl" else "graded")
        batches = list(_batches(indicators, families, kind, len(cells.nuisance)))
        normal = [0.0, 1, 0, 0, 0, 0] if kind == "flexible" else [0.0, 1]
        return cls(indicators, cells, kind, batches, np.tile(normal, (n_cells, 1)))

    @property
    def n_tested(self) -> int:
        """The contrast's shift and slope, or under Rasch only its shift."""
        return 1 if self.kind == "rasch" else 2

    @property
    def freed(self) -> Bools:
        """Per item: it may differ in the contrast, and so is no anchor."""
        return self.by_item([batch.free[:, -2] for batch in self.batches])

    @property
    def families(self) -> NDArray[np.str_]:
        return self.by_item([np.full(len(batch.items), batch.family) for batch in self.batches])

    def by_likelihood_alone(self) -> Self:
        """Without the light priors, as other programs estimate. Those on guessing, hinges and rare items stay."""
        batches = []
        for batch in self.batches:
            common = self.indicators.counts[:, batch.levels].sum((0, 2)) >= _RARE
            light = (batch.prior_precision <= _SLOPE) & common[:, None]
            batches.append(replace(batch, prior_precision=np.where(light, _FAINT, batch.prior_precision)))
        return replace(self, batches=batches)

    @property
    def tested(self) -> slice:
        return slice(-2, -1 if self.kind == "rasch" else None)

    def freeing(self, items: Bools) -> Self:
        """The same model, in which these items, and no others, may differ in the contrast."""
        batches = []
        for batch in self.batches:
            free, parameters = batch.free.copy(), batch.parameters.copy()
            free[:, self.tested] = items[batch.items, None]
            parameters[:, self.tested] *= free[:, self.tested]
            batches.append(replace(batch, free=free, parameters=parameters))
        return replace(self, batches=batches)

    def basis(self, ability: Floats) -> Floats:
        return curve_basis(ability, flexible=self.kind == "flexible")

    def curves(self, batch: LikeItems, ability: Floats, cells: Cells | None = None) -> ItemCurves:
        """In each of the cells given. By default in the model's, or in one for all if the items cannot differ."""
        if cells is None and not batch.differ:
            return ItemCurves(batch.family, batch.parameters[None, :, : batch.n_coefficients], self.basis(ability))
        return ItemCurves(batch.family, batch.parameters @ batch.expansion(cells or self.cells), self.basis(ability))

    def density_basis(self, ability: Floats) -> Floats:
        """A normal's log density. The flexible model allows for skew by its tails, and for two modes by its humps."""
        terms = [ability, -(ability**2) / 2]
        if self.kind == "flexible":
            terms += [-(np.maximum(side * ability - _TAIL_FROM, 0) ** 2) / 2 for side in (-1, 1)]
            terms += [np.exp(-(((ability - centre) / _HUMP_WIDTH) ** 2) / 2) for centre in _HUMPS]
        return np.array(terms)

    @property
    def density_precision(self) -> Floats:
        return np.array([_FAINT, _FAINT] + [_SHAPE] * (self.densities.shape[1] - 2))

    def log_density(self, ability: Floats) -> Floats:
        """Cells x abilities, adding up to 1 over them."""
        height = self.densities @ self.density_basis(ability)
        height -= height.max(1, keepdims=True)
        return np.asarray(height - np.log(np.exp(height).sum(1, keepdims=True)))

    @cached_property
    def log_chances(self) -> Floats:
        """Cells x levels x nodes."""
        n_cells = len(self.densities)
        rows = n_cells if any(batch.differ for batch in self.batches) else 1
        table = np.empty((rows, len(self.indicators.marks), len(self.nodes)))
        for batch in self.batches:
            table[:, batch.levels] = np.log(self.curves(batch, self.nodes).chances())
        return np.broadcast_to(table, (n_cells, *table.shape[1:]))

    @property
    def penalty(self) -> float:
        items = sum((b.free * b.prior_precision * (b.parameters - b.prior_mean) ** 2).sum() for b in self.batches)
        return float(items + (self.density_precision * self.densities**2).sum()) / 2

    def vector(self) -> Floats:
        return np.concatenate([*(batch.parameters.ravel() for batch in self.batches), self.densities.ravel()])

    def at(self, vector: Floats) -> Self:
        batches, start = [], 0
        for batch in self.batches:
            values = vector[start : (start := start + batch.parameters.size)]
            batches.append(replace(batch, parameters=values.reshape(batch.parameters.shape)))
        return replace(self, batches=batches, densities=vector[start:].reshape(self.densities.shape))

    def by_item(self, parts: list[NDArray[Any]]) -> NDArray[Any]:
        """From an array for each batch to one for all the items."""
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate([batch.items for batch in self.batches]))])


def _batches(
    indicators: Indicators, families: NDArray[np.str_], kind: CurveModel, n_nuisance: int
) -> Iterator[LikeItems]:
    for family, n_levels in sorted(set(zip(families.tolist(), indicators.n_levels.tolist(), strict=True))):
        items = np.flatnonzero((families == family) & (indicators.n_levels == n_levels))
        levels = indicators.first_level[items, None] + np.arange(n_levels)
        slope = 1 if family != "gpcm" or kind == "rasch" else (n_levels - 1) ** -0.5
        coefficients = [(0.0, _INTERCEPT, True)] * (n_levels - 1)
        coefficients += [(_USUAL_GUESSING, _GUESSING, True)] * (family == "guessing")
        coefficients += [(slope, _SLOPE, kind != "rasch")] + [(0, _HINGE, True)] * 2 * (kind == "flexible")
        differences = [(0, _DIFFERENCE, True)] * n_nuisance + [(0, _DIFFERENCE, False)] * 2
        mean, precision, free = map(np.array, zip(*coefficients, *differences, strict=True))
        parameters = np.tile(mean.astype(float), (len(items), 1))
        parameters[:, : n_levels - 1] = _first_intercepts(indicators.counts.sum(0)[levels], family)
        free, precision = (np.tile(each, (len(items), 1)) for each in (free, precision))
        yield LikeItems(family, items, levels, len(coefficients), parameters, free, mean, precision)


def _first_intercepts(n: Floats, family: Family) -> Floats:
    if family == "gpcm":
        return np.asarray(np.diff(np.log(n + 0.5), axis=1))
    below = n.cumsum(1)[:, :-1]
    logits = 1.2 * np.log((n.sum(1, keepdims=True) - below) / below)  # averaging over abilities flattens a logit
    return np.asarray(logits - 0.5 * (family == "guessing"))
