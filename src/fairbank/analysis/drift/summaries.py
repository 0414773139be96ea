"""One sitting's calibration, reduced to a few figures per item. It is all that linking needs of the responses."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairbank.analysis.comparison import one_thread
from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.sitting import Sitting
from fairbank.core.thresholds import FEWEST_TO_CALIBRATE, FEWEST_TO_LINK
from fairbank.latent.estimation import FOR_TESTS, Calibrated, estimate
from fairbank.latent.indicators import Indicators
from fairbank.latent.information import information_of
from fairbank.latent.trait_model import LikeItems, TraitModel
from fairbank.matching.paper import Paper
from fairbank.stats.inference import first_that_holds
from fairbank_schemas.column import conform
from fairbank_schemas.drift import CALIBRATIONS, CURVE

_ENOUGH = 5_000  # candidates per item, at which its error is a small part of the least drift
_MOST_RESPONSES = 4_000_000
_HINGE_AT, _HINGE_WIDTH = 0.7, 0.4
_USUAL_GUESSING = -2.4  # on its logit: one in twelve
_GUESSING_PRECISIONS = (1.5, 25.0)  # the second is for a fit that does not settle under the first
_NARROWEST = 0.2  # SDs of ability


def stored_basis(ability: Floats) -> Floats:
    """The terms of a stored curve, along a new last axis. Banks rely on them, so they can never change."""
    weaker, stronger = (_HINGE_WIDTH * np.logaddexp(0, (side * ability - _HINGE_AT) / _HINGE_WIDTH) for side in (-1, 1))
    return np.stack([np.ones_like(ability), ability, -weaker, stronger], axis=-1)


def unselected_figures(calibrations: pd.DataFrame) -> Floats:
    """Items x (candidates, facility), as if average candidates had been given every item. NaN without a curve.

    An adaptive test holds every facility near a half. The curve is carried from its centre with a slope of 1, since its
    own slope is poorly known there.
    """
    curves = calibrations[[column.name for column in CURVE]].to_numpy(float)
    centre, error = np.nan_to_num(curves[:, 4]), curves[:, 6]
    facility = 1 / (1 + np.exp(centre - np.vecdot(stored_basis(centre), curves[:, :4])))
    return np.column_stack([1 / (error**2 * facility * (1 - facility)), facility])


@one_thread()
def calibrate_sitting(sitting: Sitting, items: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """A row of CALIBRATIONS for each row of `items`, the sitting's table of ITEMS."""
    columns = summarise(
        Paper.of(sitting),
        items["item_id"].tolist(),
        items["n_given"].to_numpy(int),
        (items["doubt"] != "").to_numpy(),
        min_count,
    )
    return conform(columns.assign(sitting=sitting.name), CALIBRATIONS)


def summarise(paper: Paper, ids: Sequence[str], n_given: Ints, doubted: Bools, min_count: int = 1) -> pd.DataFrame:
    few = n_given < max(FEWEST_TO_CALIBRATE, min_count)
    usable, figures, varies = ~few & ~doubted, np.full((len(ids), len(CURVE)), np.nan), np.ones(len(ids), bool)
    marking = np.full(len(ids), "", object)
    if usable.sum() >= FEWEST_TO_LINK:
        indicators = Indicators.of(paper, usable, _enough_rows(paper, ids, n_given, usable))
        varies = np.isin(np.arange(len(ids)), indicators.items)
        if varies.sum() >= FEWEST_TO_LINK:
            figures[varies], marking[varies] = _calibrate(paper, indicators), _markings(paper, indicators)
    obstacles = {
        "Its key or marking is in doubt": doubted,
        "Too few candidates were given it": few,
        "Its marks hardly vary": ~varies,
        "The sitting could not be calibrated": ~np.isfinite(figures).all(1),
    }
    return pd.DataFrame(figures, columns=[column.name for column in CURVE]).assign(
        item_id=ids, marking=marking, obstacle=first_that_holds(obstacles, otherwise="")
    )


def _markings(paper: Paper, indicators: Indicators) -> list[str]:
    """A right-or-wrong item is the same item whatever its weight."""
    tops, available = paper.max_score[indicators.items], paper.available[indicators.items]
    lowest, second = (indicators.marks[indicators.first_level + step] for step in (0, 1))
    plain = np.isclose(lowest, 0) & np.isclose(second, tops)
    return [
        "" if is_plain else f"{top - width:g} to {top:g}"
        for is_plain, top, width in zip(plain, tops, available, strict=True)
    ]


def _enough_rows(paper: Paper, ids: Sequence[str], n_given: Ints, usable: Bools) -> Ints:
    """Evenly spaced in the order of the total and then of a hash of the marks, so the files' order has no bearing."""
    everyone = paper.everyone
    share = min(_ENOUGH / n_given[usable].mean(), _MOST_RESPONSES / n_given[usable].sum())
    if (wanted := max(round(share * len(everyone)), _ENOUGH)) >= len(everyone):
        return everyone
    steps = paper.steps.astype(np.int64)
    seeds = np.array([zlib.crc32(one.encode(errors="replace")) for one in ids])[:, None]
    hashes = (seeds + 7919 * steps) % 2_147_483_647
    table = ((steps << 44) + hashes**2 % 2_147_483_647) * paper.given
    order = np.argsort(paper.select(usable, everyone).total(table))
    return np.sort(order[((np.arange(wanted) + 0.5) * len(order) / wanted).astype(int)])


def _calibrate(paper: Paper, indicators: Indicators) -> Floats:
    """Flexible curves would not do: on a paper of two subjects they bend one way in one sitting and the other next."""
    model = TraitModel.start(indicators, "3pl", "graded")
    for precision in _GUESSING_PRECISIONS:
        fit = estimate(
            replace(model, batches=[_with_less_guessing(one, precision) for one in model.batches]), FOR_TESTS
        )
        if fit.converged:
            matrices = zip(fit.model.batches, information_of(fit).matrices, strict=True)
            return fit.model.by_item([_figures(paper, fit, batch, matrix) for batch, matrix in matrices])
    return np.full((len(indicators.items), len(CURVE)), np.nan)


def _with_less_guessing(batch: LikeItems, precision: float) -> LikeItems:
    """Guessing that is only assumed magnifies a shift, and many papers have none."""
    if batch.family != "guessing":
        return batch
    guessing = np.arange(batch.parameters.shape[1]) == batch.n_steps
    return replace(
        batch,
        parameters=np.where(guessing, _USUAL_GUESSING, batch.parameters),
        prior_mean=np.where(guessing, _USUAL_GUESSING, batch.prior_mean),
        prior_precision=np.where(guessing, precision, batch.prior_precision),
    )


def _figures(paper: Paper, fit: Calibrated, batch: LikeItems, information: Floats) -> Floats:
    """Items x CURVE. The expected share of the marks does not depend on which marks happened to be earned."""
    model, steps, slope = fit.model, slice(batch.n_steps), batch.slope
    precision = np.maximum(information[:, steps, steps].sum((1, 2)), 1e-4)
    centre = information[:, steps, slope].sum(1) / precision
    spread = np.sqrt(np.maximum(information[:, slope, slope] / precision - centre**2, _NARROWEST**2))

    places = model.indicators.items[batch.items, None]
    earned = 1 - (paper.max_score[places] - model.indicators.marks[batch.levels]) / paper.available[places]
    chances, scores = (part[0] for part in model.curves(batch, model.nodes).with_scores())
    share = np.vecmat(earned, chances).clip(1e-9, 1 - 1e-9)
    rise = np.vecmat(earned, chances * scores[:, steps].sum(1)) / (share * (1 - share))

    weights = np.exp(-(((model.nodes - centre[:, None]) / spread[:, None]) ** 2) / 2) + 1e-6
    basis, sensitivity = stored_basis(model.nodes), np.average(rise, axis=1, weights=weights)
    weighted = basis.T * weights[:, None]
    terms = np.linalg.solve(weighted @ basis, weighted @ np.log(share / (1 - share))[..., None])[..., 0]
    return np.column_stack([terms, centre, spread, sensitivity / np.sqrt(precision), sensitivity])
