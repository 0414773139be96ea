"""A sitting on its bank's scale: each item's displacement, and the candidates' abilities, which never leave here.

All candidates are calibrated as one population. Anchors that are displaced from the rest are released, so they move
neither the other items' estimates nor the groups' means. Pass or fail follows the bank's values, as the exam's did.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from fairbank.analysis.bank_values import BankValues
from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.thresholds import DISPLACED_LOGITS, DISPLACED_P
from fairbank.latent.anchors import FEWEST_ANCHORS, commonest_gap
from fairbank.latent.indicators import Indicators
from fairbank.latent.parameters import KnownItems, Scaled
from fairbank.latent.scoring import Scoring
from fairbank.latent.trait_model import TraitModel
from fairbank.settings import PartialCredit

_ROUNDS = 2


@dataclass(frozen=True)
class Abilities:
    """Per candidate, on the bank's scale."""

    whole: Floats
    shorter: Floats


@dataclass(frozen=True)
class OnScale:
    values: BankValues
    partial_credit: PartialCredit
    scaled: Scaled
    found: Columns  # per calibrated item
    displaced: Bools  # likewise
    pull: float  # how much higher the mean ability is with the displaced anchors held

    @classmethod
    def of(cls, values: BankValues, partial_credit: PartialCredit) -> Self | None:
        """None if no anchor's marks vary, if the fit fails, or if half of the anchors disagree with the rest."""
        paper = values.paper
        indicators = Indicators.of(paper, np.ones_like(paper.scored), paper.everyone)
        given = values.known.only(indicators.items)
        given = given.where(given.n_steps == indicators.n_levels - 1)  # a level that nobody earned cannot be fitted
        if len(indicators.items) < FEWEST_ANCHORS or not given.known.any():
            return None
        start = TraitModel.start(indicators, values.model, partial_credit)
        scaled = first = Scaled.of(start, given)
        for done in range(_ROUNDS + 1):
            if not scaled.fit.converged:
                return None
            found = scaled.item_columns()
            if done == _ROUNDS or not (more := _displaced(found, scaled.anchored)).any():
                break
            if 2 * (scaled.anchored & ~more).sum() <= given.known.sum():
                return None
            scaled = scaled.releasing(more, given)
        pull = values.unit * (first.mean_ability - scaled.mean_ability)
        return cls(values, partial_credit, scaled, found, given.known & ~scaled.anchored, pull)

    def item_columns(self, min_count: int) -> Columns:
        """Per item of the paper. An estimate from very few candidates would describe them, so there is none."""
        found, held, indicators = self.found, self.scaled.anchored, self.scaled.fit.model.indicators
        shown = np.where(indicators.n_given >= min_count, 1, np.nan)
        estimate, se = np.full((2, len(self.values.unusable)), np.nan)
        estimate[indicators.items] = shown * (found["difficulty"] + np.where(held, found["displacement"], 0))
        se[indicators.items] = shown * np.where(held, found["displacement_se"], found["difficulty_se"])
        role = np.full(len(se), "not calibrated", object)
        role[indicators.items] = np.select([held, self.displaced], ["anchor", "displaced"], "estimated")
        origin, unit, given = self.values.origin, self.values.unit, self.values.known.difficulty
        return {
            "role": role,
            "bank_difficulty": origin + unit * given,
            "difficulty": origin + unit * estimate,
            "difficulty_se": unit * se,
            "displacement": unit * (estimate - given),
        }

    def abilities(self, removed: Bools, *, as_scored: bool) -> Abilities:
        """Somebody who had only removed items keeps their estimate."""
        paper = self.values.paper
        papers = [paper.scored, paper.scored & ~removed] if removed.any() else [paper.scored]
        found = self._scoring(as_scored=as_scored).abilities(paper.responses.codes, papers)
        whole, shorter = (self.values.origin + self.values.unit * found[which] for which in (0, -1))
        return Abilities(whole, np.where(np.isnan(shorter), whole, shorter))

    def chance_below(self, ability: float) -> Floats:
        """Per candidate."""
        return self.scaled.chance_below(self._standard(ability), self.values.paper.n_candidates)

    def weights_at(self, ability: float) -> tuple[Floats, Floats]:
        """Per item of the paper, as `Scoring.at` gives them but on the bank's scale."""
        information, weight = self._scoring(as_scored=True).at(self._standard(ability))
        return information / self.values.unit**2, weight / self.values.unit

    def _standard(self, ability: float) -> float:
        return (ability - self.values.origin) / self.values.unit

    def _scoring(self, *, as_scored: bool) -> Scoring:
        """The bank's values, with estimates for items that have none and, unless `as_scored`, for displaced ones."""
        indicators, bank, marks = self.scaled.fit.model.indicators, self.values.known, self.values.paper.responses.marks
        own = ~bank.known[indicators.items] | (self.displaced & (not as_scored))
        levels = marks.round().astype(int)
        for place in np.flatnonzero(own).tolist():
            item, first = indicators.items[place], indicators.first_level[place]
            earned = indicators.marks[first : first + indicators.n_levels[place]]
            levels[item] = np.abs(marks[item, :, None] - earned).argmin(1)
        values = bank.replacing(indicators.items[own], KnownItems.of(self.found).only(own))
        return Scoring(values, levels, self.partial_credit)


def _displaced(found: Columns, held: Bools) -> Bools:
    """Against what most anchors agree on, since those that have moved pull the others' displacements the other way."""
    shift, se = found["displacement"], found["displacement_se"]
    usable = held & np.isfinite(shift) & np.isfinite(se)
    if usable.sum() < FEWEST_ANCHORS:
        return np.zeros_like(held)
    apart = np.abs(shift - commonest_gap(shift[usable], se[usable], np.ones(usable.sum())))
    return np.asarray(usable & (apart >= DISPLACED_LOGITS) & ((apart / se) ** 2 > chdtri(1, DISPLACED_P)))
