"""The latent test's columns and curves for one comparison."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from fairbank.analysis.populations import Population
from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.core.thresholds import Z_95
from fairbank.latent.anchors import purified
from fairbank.latent.differences import Differences
from fairbank.latent.estimation import FOR_TESTS, Calibrated, estimate
from fairbank.latent.refits import refit_each
from fairbank.matching.blocks import Subtest
from fairbank.matching.paper import Paper
from fairbank.matching.tallies import Plan
from fairbank.stats.counts import ItemForms, matching_gap
from fairbank.stats.curves import Curves, grid_over, observed_points
from fairbank.stats.inference import two_sided_p

_REQUESTS = {"likelihood-ratio": "irt_lrt_", "lord": "lord_", "raju": "raju_"}


@dataclass(frozen=True)
class LatentPass:
    """The items of one calibration: their places in the paper, and their columns."""

    items: Ints
    columns: Columns
    fit: Calibrated
    found: Differences

    def curves(self, paper: Paper, min_count: int) -> Curves:
        """Markers are the marks observed, shared out over the abilities that each candidate may have."""
        model, found, available = self.fit.model, self.found, paper.available[self.items, None, None]
        floor = (paper.max_score - paper.available)[self.items, None, None]
        ability, item_forms = np.tile(model.nodes, (len(self.items), 1)), ItemForms.one_each(len(self.items))
        x = grid_over(found.candidates.sum(1), ability, item_forms)
        place = (x - model.nodes[0]) / (model.nodes[1] - model.nodes[0])
        between = np.maximum(1 - np.abs(np.arange(len(model.nodes))[:, None] - place[:, None]), 0)
        heights = (((found.marks + side * Z_95 * found.marks_se - floor) / available).clip(0, 1) for side in (0, -1, 1))
        earned = np.add.reduceat(self.fit.counts * model.indicators.marks[:, None], model.indicators.first_level, 1)
        earned = (earned.swapaxes(0, 1) - floor * found.candidates) / available
        n, earned = (model.cells.side_of_each @ values for values in (found.candidates, earned))
        fitted, lower, upper = (height @ between for height in heights)
        return Curves(x, fitted, lower, upper, *observed_points(n, ability, earned, item_forms, min_count))

    def ability_gap(self) -> dict[str, float]:
        """Reference less focal mean ability in pooled SDs, with its interval."""
        sides = self.fit.model.cells.side_of_each
        (mean, sd), n = np.transpose([self.fit.moments(side > 0) for side in sides]), sides @ self.fit.candidates.sum(1)
        pooled = np.sqrt(np.average(sd**2, weights=n))
        gap = (mean[0] - mean[1]) / pooled
        variance = (sd**4 / (sides @ self.found.mean_precision)).sum() / pooled**2 + gap**2 / (2 * n.sum())
        return {"gap": gap, "gap_low": gap - Z_95 * np.sqrt(variance), "gap_high": gap + Z_95 * np.sqrt(variance)}


def latent_pass(plan: Plan, population: Population, subtest: Subtest, chosen: Bools) -> LatentPass | None:
    """Any refits are for the `chosen` items. None if there is no sound fit."""
    analysis, anchors = plan.analysis, subtest.anchors
    model = population.start(plan.paper, subtest.items | anchors, analysis)
    places = model.indicators.items
    if anchors[places].sum() < 2:
        return None
    available = plan.paper.available[places]
    fit = estimate(model.freeing(~anchors[places]), FOR_TESTS)
    if not fit.converged:
        return None
    found = Differences.of(fit)
    if analysis.purify and not analysis.anchors:
        fit, found = purified(fit, found, anchors[places], available)
    if not fit.converged:
        return None
    columns = _columns(fit, found, available)
    if analysis.latent_tests:
        refits = refit_each(fit.model.by_likelihood_alone(), fit.model.freed, chosen[places], available)
        wanted = tuple(_REQUESTS[name] for name in analysis.latent_tests)
        columns |= {name: values for name, values in refits.items() if name.startswith(wanted)}
    return LatentPass(places, columns, fit, found)


def _columns(fit: Calibrated, found: Differences, available: Floats) -> Columns:
    beta, se, (shift, shift_se) = found.beta, found.beta_se, found.uniform()
    slope_p = chdtrc(1, found.slope_chi2) if fit.model.n_tested > 1 else np.full(len(beta), np.nan)
    by_side = fit.model.cells.side_of_each @ found.candidates
    return {
        "irt_model": np.full(len(beta), fit.model.kind),
        "irt_chi2": (chi2 := found.chi2),
        "irt_p": chdtrc(fit.model.n_tested, chi2),
        "irt_beta": beta,
        "irt_beta_se": se,
        "irt_beta_p": two_sided_p(beta / se),
        "irt_beta_low": beta - Z_95 * se,
        "irt_beta_high": beta + Z_95 * se,
        "irt_shift": shift,
        "irt_shift_se": shift_se,
        "irt_slope_p": slope_p,
        "irt_unsigned_gap": found.unsigned_gap / available,
        "matching_gap": matching_gap(by_side, ItemForms.one_each(len(beta))),
        "in_matching_score": ~fit.model.freed,
    }
