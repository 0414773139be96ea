"""A calibration in the terms that psychometricians publish, on its own scale or on that of items with known values.

A step's logit is slope x (ability − threshold), with D = 1. An item's difficulty is the mean of its thresholds.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.latent.differences import root
from fairbank.latent.estimation import FOR_PARAMETERS, Calibrated, covariance_among, estimate
from fairbank.latent.information import Information, information_of
from fairbank.latent.item_curves import Family
from fairbank.latent.trait_model import LikeItems, TraitModel

_NO_GUESSING = 1e-9
_PER_MOVE = (1, -2)  # how a density's first two terms change with its origin and with its unit
_ROOT_STEPS, _NUDGE = 12, 1e-5


@dataclass(frozen=True)
class KnownItems:
    """Per item of a model. Those with NaN for their first threshold are to be estimated."""

    slope: Floats
    thresholds: Floats  # items x steps, with NaN past an item's last
    guessing: Floats

    @classmethod
    def of(cls, columns: Columns) -> Self:
        """From `Scaled.item_columns`."""
        first = columns.get("threshold_1", columns["difficulty"])
        later = [values for name, values in columns.items() if re.fullmatch(r"threshold_(?!1$)\d+", name)]
        thresholds = np.column_stack([np.where(np.isnan(first), columns["difficulty"], first), *later])
        return cls(columns["slope"], thresholds, np.nan_to_num(columns.get("guessing", np.zeros(len(first)))))

    @property
    def n_steps(self) -> Ints:
        return np.asarray(np.isfinite(self.thresholds).sum(1))

    @property
    def difficulty(self) -> Floats:
        return np.asarray(np.nansum(self.thresholds, axis=1) / np.where(self.known, self.n_steps, np.nan))

    def only(self, items: Ints | Bools) -> Self:
        return type(self)(self.slope[items], self.thresholds[items], self.guessing[items])

    def where(self, kept: Bools) -> Self:
        """The others are to be estimated."""
        return replace(self, thresholds=np.where(kept[:, None], self.thresholds, np.nan))

    def replacing(self, items: Ints, others: Self) -> Self:
        widths = self.thresholds.shape[1], others.thresholds.shape[1]
        slope, guessing, thresholds = (
            self.slope.copy(),
            self.guessing.copy(),
            np.full((len(self.slope), max(widths)), np.nan),
        )
        thresholds[:, : widths[0]], thresholds[items] = self.thresholds, np.nan
        slope[items], thresholds[items, : widths[1]], guessing[items] = others.slope, others.thresholds, others.guessing
        return type(self)(slope, thresholds, guessing)

    def coefficients(self, items: Ints, n_steps: int, family: Family) -> Floats:
        """As `ItemCurves` takes them."""
        slope, floor = self.slope[items, None], np.maximum(self.guessing[items, None], _NO_GUESSING)
        guessing = [np.log(floor / (1 - floor))] * (family == "guessing")
        return np.hstack([-slope * self.thresholds[items, :n_steps], *guessing, slope])

    @property
    def known(self) -> Bools:
        return np.asarray(np.isfinite(self.thresholds[:, 0]))

    def fixed_in(self, model: TraitModel) -> TraitModel:
        batches = []
        for batch in model.batches:
            rows, parameters, free = self.known[batch.items], batch.parameters.copy(), batch.free.copy()
            if len(items := batch.items[rows]):
                parameters[rows, : batch.slope + 1] = self.coefficients(items, batch.n_steps, batch.family)
                free[rows] = False
            batches.append(replace(batch, parameters=parameters, free=free))
        return replace(model, batches=batches)


@dataclass(frozen=True)
class Scaled:
    """A fit whose node z stands for the ability `origin + unit x z`."""

    fit: Calibrated
    origin: float
    unit: float
    anchored: Bools  # per item

    @classmethod
    def of(cls, model: TraitModel, given: KnownItems | None = None) -> Self:
        """Without known items the mean ability is 0, and its SD is 1 or, under Rasch, what makes the slopes 1."""
        fit = estimate(model if given is None else given.fixed_in(model), FOR_PARAMETERS)
        if given is not None:
            return cls._held_by(given, fit)
        (mean, sd), first = fit.moments(), fit.model.batches[0]
        unit = first.parameters[0, first.slope] if model.kind == "rasch" else 1 / sd
        return cls(fit, -mean * unit, unit, np.zeros(len(model.indicators.items), bool))

    @classmethod
    def _held_by(cls, given: KnownItems, fit: Calibrated) -> Self:
        lines = fit.model.by_item([batch.parameters[:, [0, batch.slope]] for batch in fit.model.batches])
        item = int(given.known.argmax())  # any will do, since they were all carried to the nodes' scale alike
        intercept, slope = lines[item] / given.slope[item]
        return cls(fit, intercept + given.thresholds[item, 0], slope, given.known)

    def releasing(self, items: Bools, given: KnownItems) -> Self:
        """Fitted again with these anchors' thresholds free. They keep their slopes and guessing."""
        batches = []
        for batch in self.fit.model.batches:
            free = batch.free.copy()
            free[items[batch.items], : batch.n_steps] = True
            batches.append(replace(batch, free=free))
        fit = estimate(replace(self.fit.model, batches=batches), FOR_PARAMETERS, warm=True)
        return self._held_by(given.where(self.anchored & ~items), fit)

    @property
    def mean_ability(self) -> float:
        return self.origin + self.unit * self.fit.moments()[0]

    def chance_below(self, ability: float, n_candidates: int) -> Floats:
        """Each candidate's posterior chance of a lower ability; NaN for those who were not calibrated."""
        nodes = self.fit.model.nodes
        below = (((ability - self.origin) / self.unit - nodes) / (nodes[1] - nodes[0]) + 0.5).clip(0, 1)
        return self.fit.expectations(below, n_candidates)

    @cached_property
    def _information(self) -> Information:
        return information_of(self.fit)

    def abilities(self, n_candidates: int) -> tuple[Floats, Floats]:
        """Each candidate's posterior mean and SD; NaN for those who were not calibrated."""
        mean, variance = self.fit.abilities(n_candidates)
        return self.origin + self.unit * mean, self.unit * np.sqrt(variance)

    def curves(self, ability: Floats) -> tuple[Floats, Floats]:
        """Items x abilities: the expected mark, and the information about ability."""
        model, z, marks, information = self.fit.model, (ability - self.origin) / self.unit, [], []
        for batch in model.batches:
            chances, nudged = (model.curves(batch, z + nudge).chances()[0] for nudge in (0, _NUDGE))
            marks.append(np.vecmat(model.indicators.marks[batch.levels], chances))
            information.append((((nudged - chances) / _NUDGE / self.unit) ** 2 / chances).sum(1))
        return model.by_item(marks), model.by_item(information)

    def item_columns(self) -> Columns:
        """A column that an item's family lacks is NaN for it."""
        model = self.fit.model
        parts = [
            self._parameters(batch, covariance) | self._displacement(batch, gradient, matrix) | _fit(self.fit, batch)
            for batch, covariance, gradient, matrix in zip(
                model.batches, self._covariances(), self._information.gradients, self._information.matrices, strict=True
            )
        ]
        names = dict.fromkeys(name for part in sorted(parts, key=len, reverse=True) for name in part)
        return {
            name: model.by_item([part.get(name, np.full(len(part["slope"]), np.nan)) for part in parts])
            for name in names
        }

    def _covariances(self) -> list[Floats]:
        """An item's own, with the others taken as known, plus the doubt about the origin and unit that they share."""
        model, information, n = self.fit.model, self._information, self.fit.model.n_tested
        own, moves, shares = [], [], []
        for batch, matrix in zip(model.batches, information.matrices, strict=True):
            own.append(covariance_among(matrix, batch.free))
            move = np.zeros((*batch.parameters.shape, 2))
            move[:, : batch.n_steps, 0] = batch.parameters[:, batch.slope, None]
            move[:, batch.slope : batch.n_coefficients, 1] = batch.parameters[:, batch.slope : batch.n_coefficients]
            moves.append(move[..., :n])
            shares.append(moves[-1].mT @ matrix @ moves[-1])
        each = model.by_item(shares)
        by_candidates = (information.of_densities[:, :2, :2].sum(0) * np.outer(_PER_MOVE, _PER_MOVE))[:n, :n]
        holding = each[self.anchored].sum(0) if self.anchored.any() else by_candidates
        # The items' own variances hold their part of that twice: in the other items, and in the densities.
        shared = np.linalg.pinv(holding) - (2 - 1 / len(each)) * np.linalg.pinv(each.sum(0))
        return [
            (covariance + move @ shared @ move.mT) * (covariance != 0)
            for covariance, move in zip(own, moves, strict=True)
        ]

    def _parameters(self, batch: LikeItems, covariance: Floats) -> Columns:
        def se(gradient: Floats) -> Floats:
            return root(np.vecdot(gradient, np.matvec(covariance, gradient)))

        z, gradients = _thresholds(self.fit.model, batch)
        variances = covariance.diagonal(0, 1, 2)
        columns = {
            "slope": batch.parameters[:, batch.slope] / self.unit,
            "difficulty": self.origin + self.unit * z.mean(1),
            "slope_se": root(variances[:, batch.slope]) / self.unit,
            "difficulty_se": self.unit * se(gradients.mean(1)),
        }
        if batch.family == "guessing":
            floor = 1 / (1 + np.exp(-batch.parameters[:, 1]))
            columns |= {"guessing": floor, "guessing_se": floor * (1 - floor) * root(variances[:, 1])}
        for place, name in zip(range(batch.slope + 1, batch.n_coefficients), ("bend_low", "bend_high"), strict=False):
            columns[name] = batch.parameters[:, place] / self.unit
        for step in range(batch.n_steps if batch.n_steps > 1 else 0):
            columns[f"threshold_{step + 1}"] = self.origin + self.unit * z[:, step]
            columns[f"threshold_{step + 1}_se"] = self.unit * se(gradients[:, step])
        return columns

    def _displacement(self, batch: LikeItems, gradient: Floats, matrix: Floats) -> Columns:
        """How much harder than its given value an anchored item was, by one scoring step."""
        if not self.anchored.any():
            return {}
        steps, anchored = slice(batch.n_steps), np.where(self.anchored[batch.items], 1, np.nan)
        precision = matrix[:, steps, steps].sum((1, 2))
        per_logit = anchored * self.unit / batch.parameters[:, batch.slope]
        return {
            "displacement": -per_logit * gradient[:, steps].sum(1) / precision,
            "displacement_se": np.abs(per_logit) / root(precision),
        }


def _thresholds(model: TraitModel, batch: LikeItems) -> tuple[Floats, Floats]:
    """Items x steps: where each logit is 0, or NaN if a bent curve never gets there; and the gradients of those."""
    intercepts, terms = batch.parameters[:, : batch.n_steps], batch.parameters[:, batch.slope : batch.n_coefficients]
    z = np.zeros(intercepts.shape)
    for _ in range(_ROOT_STEPS if model.kind == "flexible" else 2):
        basis, nudged = (model.basis(z.ravel() + nudge).T.reshape(*z.shape, -1) for nudge in (0, _NUDGE))
        rise = np.matvec(nudged - basis, terms) / _NUDGE
        step = (intercepts + np.matvec(basis, terms)) / np.where(rise == 0, np.nan, rise)
        z -= np.nan_to_num(step)
    gradients = np.zeros((*z.shape, batch.parameters.shape[1]))
    gradients[:, :, : batch.n_steps], gradients[:, :, batch.slope : batch.n_coefficients] = np.eye(batch.n_steps), basis
    found = np.where(np.abs(step) < 1e-3, 1, np.nan)
    return z * found, -gradients * (found / np.where(rise == 0, np.nan, rise))[..., None]


def _fit(fit: Calibrated, batch: LikeItems) -> Columns:
    """Mean squares as in Rasch analysis, and the root mean square deviation as in PISA, over the posteriors."""
    counts, chances = fit.counts[:, batch.levels].sum(0), np.exp(fit.model.log_chances[0, batch.levels])
    marks = fit.model.indicators.marks[batch.levels]
    residuals = marks[:, :, None] - np.vecmat(marks, chances)[:, None]
    at_node, variance, squares = counts.sum(1), (chances * residuals**2).sum(1), (counts * residuals**2).sum(1)
    n = at_node.sum(1)
    return {
        "infit": squares.sum(1) / np.vecdot(at_node, variance),
        "outfit": (squares / variance).sum(1) / n,
        "rmsd": np.sqrt(((counts * residuals).sum(1) ** 2 / at_node).sum(1) / n) / np.ptp(marks, axis=1),
    }
