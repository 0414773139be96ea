"""Marginal maximum likelihood by EM (Bock and Aitkin 1981), with parameter expansion and Anderson's acceleration."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairbank.core.arrays import Bools, Floats
from fairbank.latent.indicators import Chunk
from fairbank.latent.trait_model import LikeItems, TraitModel

MOST_ROUNDS = 400
FOR_TESTS, FOR_PARAMETERS, EXACT = 1e-3, 1e-6, 1e-7
"""Tolerances: the square of the largest move in a round, in the standard errors that 1,000 candidates would give."""

_ROUGH = 3.0
_USUAL_SIZE = 1_000
_MEMORY = 8  # rounds
_BOLD_ROUNDS = 50  # after which every round must gain: standardising against the priors can keep a fit from settling
_SLACK = 1.0  # of log-likelihood, which standardising can cost a round that is otherwise sound
_BACKWARD = 0.05  # sound papers give under 0.02
_LONGEST_STEP = 1.0
_COARSE, _FINE = (5, 1 / 3), (6, 0.2)  # the nodes' reach and widest spacing: parameters of steep, easy items need more
_NARROWEST_SPACING = 0.05
_SPACING = 1.25  # posterior SDs between nodes, at which a sum over them is good to 1e-5


@dataclass(frozen=True)
class Calibrated:
    """A model, and the responses that it expects at each node given those observed."""

    model: TraitModel
    counts: Floats  # cells x levels x nodes
    candidates: Floats  # cells x nodes
    log_likelihood: float
    converged: bool = False

    @property
    def size(self) -> float:
        return float(self.candidates.sum())

    @cached_property
    def objective(self) -> float:
        return self.log_likelihood - self.model.penalty

    def posteriors(self) -> Iterator[tuple[Chunk, Floats]]:
        """Nodes x candidates, for each chunk."""
        return ((chunk, weights) for chunk, weights, _ in _posteriors(self.model, np.float32))

    def expectations(self, at_nodes: Floats, n_candidates: int) -> Floats:
        """From any x nodes to any x candidates, by their posteriors. NaN for those who were not calibrated."""
        found = np.full((*at_nodes.shape[:-1], n_candidates), np.nan)
        for chunk, weights in self.posteriors():
            found[..., chunk.rows] = at_nodes @ weights
        return found

    def abilities(self, n_candidates: int) -> tuple[Floats, Floats]:
        """Each candidate's posterior mean and variance."""
        mean, square = self.expectations(np.array([self.model.nodes, self.model.nodes**2]), n_candidates)
        return mean, np.maximum(square - mean**2, 0)

    def moments(self, cells: Bools | slice = slice(None)) -> tuple[float, float]:
        """The mean and SD of ability."""
        share, nodes = self.candidates[cells].sum(0) / self.candidates[cells].sum(), self.model.nodes
        return float(share @ nodes), float(np.sqrt(share @ nodes**2 - (share @ nodes) ** 2))


def estimate(model: TraitModel, tolerance: float, *, warm: bool = False) -> Calibrated:
    """Unless the model is `warm` from an earlier fit, a rough one first says how close the nodes must be.

    Where DIF is pervasive, flexible curves can hide it: they spread one group to where the other has nobody,
    and turn back there. The 3PL, which cannot, then stands in.
    """
    precision = np.float64 if tolerance <= EXACT else np.float32
    fit = _expect(model, precision)
    if not warm:
        fit = _iterate(fit, _ROUGH, precision)
        nodes = _nodes_for(fit, *(_COARSE if tolerance >= FOR_TESTS else _FINE))
        if not np.array_equal(nodes, model.nodes):
            fit = _expect(replace(fit.model, nodes=nodes), precision)
    fit = _iterate(fit, tolerance, precision)
    can_hide = model.kind == "flexible" and model.cells.contrast.any()
    if can_hide and (not fit.converged or _backward_share(fit) > _BACKWARD):
        stiffer = TraitModel.start(model.indicators, "3pl", model.families, model.cells)
        return estimate(stiffer.freeing(model.freed), tolerance)
    return fit


def _backward_share(fit: Calibrated) -> float:
    """Of the slopes that a cell's candidates meet, the share that goes against the item's own direction, at most."""
    model, (backward, whole) = fit.model, np.zeros((2, len(fit.counts)))
    for batch in model.batches:
        ranks = np.arange(batch.n_steps + 1) / batch.n_steps
        slopes = np.gradient(ranks @ np.exp(model.log_chances[:, batch.levels]), axis=2)
        met = slopes * fit.counts[:, batch.levels].sum(2)
        backward += np.maximum(-met * np.sign(met.sum((0, 2)))[:, None], 0).sum((1, 2))
        whole += np.abs(met).sum((1, 2))
    return float((backward / whole).max())


def _nodes_for(fit: Calibrated, reach: float, widest: float) -> Floats:
    model, information = fit.model, np.zeros(len(fit.model.nodes))
    for batch in model.batches:
        log_chances = model.log_chances[0, batch.levels]
        each = (np.exp(log_chances) * np.gradient(log_chances, model.nodes, axis=2) ** 2).sum(1)
        information += (fit.counts[:, batch.levels].sum((0, 2)) * each).sum(0)
    candidates = fit.candidates.sum(0)
    peak = (information / candidates)[candidates >= candidates.max() / 10].max()
    spacing = np.clip(_SPACING / np.sqrt(peak + 1), _NARROWEST_SPACING, widest)
    return np.linspace(-reach, reach, 2 * round(reach / spacing) + 1)


def _iterate(fit: Calibrated, tolerance: float, precision: Any) -> Calibrated:
    """Each round moves to the mixture of the last few EM steps' ends at which the step would be shortest."""
    model, ends, steps = fit.model, list[Floats](), list[Floats]()
    for done in range(MOST_ROUNDS):
        settling = done >= _BOLD_ROUNDS
        better, scale, move = _maximise(fit, *((0, 1) if settling else fit.moments()))
        if not move >= tolerance:
            return replace(fit, converged=bool(move < tolerance))
        ends, steps = [*ends[-_MEMORY:], better.vector()], [*steps[-_MEMORY:], better.vector() - fit.model.vector()]
        if len(ends) > 1:
            changes = np.diff(steps, axis=0) * scale
            overlap = changes @ changes.T
            mixture = np.linalg.solve(
                overlap + np.diag(1e-8 * overlap.diagonal() + 1e-30), changes @ (steps[-1] * scale)
            )
            trial = _expect(model.at(ends[-1] - mixture @ np.diff(ends, axis=0)), precision)
            if trial.objective > fit.objective - (0 if settling else _SLACK * max(fit.size / 10_000, 1)):
                fit = trial
                continue
            ends, steps = ends[-1:], steps[-1:]
        fit = _expect(better, precision)
    return replace(fit, converged=False)


def _posteriors(model: TraitModel, precision: Any) -> Iterator[tuple[Chunk, Floats, float]]:
    log_density, tables = model.log_density(model.nodes).astype(precision), model.log_chances.astype(precision)
    for chunk in model.indicators.chunks:
        ready = chunk if chunk.earned.dtype == precision else replace(chunk, earned=chunk.earned.astype(precision))
        yield ready, *ready.posterior(tables[chunk.cell], log_density[chunk.cell])


def _expect(model: TraitModel, precision: Any) -> Calibrated:
    counts = np.zeros(model.log_chances.shape)
    candidates, log_likelihood = np.zeros((len(counts), len(model.nodes))), 0.0
    for chunk, weights, part in _posteriors(model, precision):
        counts[chunk.cell] += chunk.earned @ weights.T
        candidates[chunk.cell] += weights.sum(1)
        log_likelihood += part
    return Calibrated(model, counts, candidates, log_likelihood)


def _maximise(fit: Calibrated, mean: float, sd: float) -> tuple[TraitModel, Floats, float]:
    """One scoring step for every parameter; each one's precision's root; and the largest move.

    The step is taken on the scale that has this origin and unit. Unless the candidates are standardised so, the scale
    creeps for hundreds of rounds on a long paper. Fixed parameters are carried along to the new scale.
    """
    model = fit.model
    ability, batches, scales, moves = (model.nodes - mean) / sd, [], [], []
    for batch in model.batches:
        carried = batch.parameters.copy()
        carried[:, : batch.n_steps] += mean * carried[:, batch.slope, None]
        carried[:, batch.slope] *= sd
        better, information = _step_items(fit, replace(batch, parameters=carried), ability)
        change, size = better.parameters - batch.parameters, model.indicators.counts[:, batch.levels].sum((0, 2))
        moves.append(_largest_move(change, information, size))
        batches.append(better)
        scales.append(information.diagonal(0, 1, 2).ravel())
    step, information = _step_densities(fit, ability)
    moves.append(_largest_move(step, information, model.indicators.sizes))
    scale = np.sqrt(np.concatenate([*scales, information.diagonal(0, 1, 2).ravel()]))
    return replace(model, batches=batches, densities=model.densities + step), scale, float(np.max(moves))


def _largest_move(change: Floats, information: Floats, sizes: Floats) -> float:
    return float((np.vecdot(change, np.matvec(information, change)) / np.maximum(sizes / _USUAL_SIZE, 1)).max())


def _step_densities(fit: Calibrated, ability: Floats) -> tuple[Floats, Floats]:
    """The cells' shapes may differ, but average to a normal's: a shared one would only bend every item's curve."""
    gradient, information = density_slopes(fit.model, fit.candidates, ability)
    inverse, share = np.linalg.inv(information), fit.candidates.sum(1) / fit.size
    change = np.matvec(inverse, gradient)
    if fit.model.kind == "flexible":
        shapes = inverse[:, :, 2:] * share[:, None, None]
        change -= shapes @ np.linalg.solve(np.tensordot(share, shapes[:, 2:], 1), share @ change[:, 2:])
    return change / max(np.abs(change).max() / _LONGEST_STEP, 1), information


def _step_items(fit: Calibrated, batch: LikeItems, ability: Floats) -> tuple[LikeItems, Floats]:
    chances, scores = fit.model.curves(batch, ability).with_scores()
    counts, expansion = fit.counts[:, batch.levels], batch.expansion(fit.model.cells)
    if not batch.differ:
        counts, expansion = counts.sum(0, keepdims=True), expansion[:1]
    flat = (*chances.shape[:2], -1)
    scores = scores.reshape(*scores.shape[:3], -1)
    weighted = scores * (chances * counts.sum(2, keepdims=True)).reshape(flat)[:, :, None]
    gradient, information = in_parameters(
        batch, expansion, np.matvec(scores, counts.reshape(flat)), weighted @ scores.mT
    )
    step = np.linalg.solve(among(information, batch.free), (gradient * batch.free)[..., None])[..., 0]
    parameters = batch.parameters + step / np.maximum(np.abs(step).max(1, keepdims=True) / _LONGEST_STEP, 1)
    if batch.family == "graded" and batch.n_steps > 1:  # a level's chance may shrink, but not vanish
        widths = np.maximum(*(-np.diff(each[:, : batch.n_steps]) for each in (parameters, batch.parameters / 4)))
        parameters[:, 1 : batch.n_steps] = parameters[:, :1] - np.maximum(widths, 1e-6).cumsum(1)
    return replace(batch, parameters=parameters), information


def in_parameters(batch: LikeItems, expansion: Floats, gradient: Floats, information: Floats) -> tuple[Floats, Floats]:
    """From each cell's gradient and information for the coefficients to those for the parameters, with their priors."""
    pull = batch.prior_precision * (batch.parameters - batch.prior_mean)
    whole = (expansion[:, None] @ information @ expansion[:, None].mT).sum(0)
    return (gradient @ expansion.mT).sum(0) - pull, whole + batch.prior_precision[:, None] * np.eye(whole.shape[-1])


def among(information: Floats, free: Bools) -> Floats:
    """With the identity in the rows and columns of parameters that are not free."""
    return np.where(free[:, :, None] & free[:, None], information, np.eye(free.shape[1]))


def covariance_among(information: Floats, free: Bools) -> Floats:
    """Its inverse over the free parameters, and 0 for the others."""
    return np.asarray(np.linalg.inv(among(information, free)) * (free[:, :, None] & free[:, None]))


def density_slopes(model: TraitModel, candidates: Floats, ability: Floats) -> tuple[Floats, Floats]:
    """Per cell, the gradient and information for its density, were these candidates' abilities known."""
    basis, density, sizes = model.density_basis(ability), np.exp(model.log_density(ability)), candidates.sum(1)
    centred = basis - (density @ basis.T)[:, :, None]
    information = (centred * (sizes[:, None] * density)[:, None]) @ centred.mT + np.diag(model.density_precision)
    return np.matvec(centred, candidates) - model.density_precision * model.densities, information
