"""The technical annex's figures for one sitting: reliability, precision at the pass mark, dimensionality and speed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fairbank.analysis.classical import Totals, mean
from fairbank.analysis.timing import stopped_short
from fairbank.core.arrays import Bools, Floats, Ints, evenly_spaced
from fairbank.core.frames import GROUPS
from fairbank.core.sitting import NOT_REACHED, OMITTED, Grouping
from fairbank.core.thresholds import RAN_OUT_BLANKS
from fairbank.latent.estimation import FOR_TESTS, estimate
from fairbank.latent.indicators import Indicators
from fairbank.latent.trait_model import TraitModel
from fairbank.matching.blocks import Block, Subtest, find_forms, internal_blocks
from fairbank.matching.paper import Paper
from fairbank.matching.reliability import whole_reliability
from fairbank.stats.counts import ratio
from fairbank.stats.precision import at_pass_mark, leading_eigenvalues
from fairbank_schemas.measurement import MEASUREMENT

_SAMPLE_CANDIDATES, _SAMPLE_ITEMS = 5_000, 400  # enough for eigenvalues, and for a model's reliability
_FEWEST_ON_A_FORM = 10
_BLANK = {column.name: np.nan for column in MEASUREMENT if column.kind == "number"} | {"few_stopped": False}


@dataclass(frozen=True)
class Measurement:
    paper: Paper
    totals: Totals
    blocks: Sequence[Block]  # everyone's
    parts: Sequence[Ints]  # the items of each timed part, in order
    pass_mark: float | None  # in marks
    adaptive: bool
    fewest: int  # candidates, for a group to have figures

    def overall(self) -> dict[str, Any]:
        everyone = np.ones(self.paper.n_candidates, bool)
        row = self._row(everyone, self.blocks, 0) | {"contrast": "", "side": ""}
        if self.blocks and not self._by_model and len(self._commonest.score) >= self.fewest:
            names = (f"{which}_eigenvalue" for which in ("first", "second", "chance"))
            row |= dict(zip(names, leading_eigenvalues(self._centred_marks()), strict=True))
        return row

    def by_group(self, grouping: Grouping, counted: Sequence[Block]) -> Iterator[dict[str, Any]]:
        """`counted` are the comparison's own blocks, which save counting again if they match on the whole total."""
        if not self._by_model and not (counted and all(map(self._is_whole, counted))):
            forms = find_forms(self.paper, *grouping.compared(), 2)
            counted = internal_blocks(self.paper, forms, [Subtest(self.paper.scored, self.paper.scored)])
        for number, side in enumerate(GROUPS):
            yield self._row(grouping.membership == number, counted, number) | {"contrast": grouping.name, "side": side}

    def _is_whole(self, block: Block) -> bool:
        scored = np.flatnonzero(self.paper.scored & block.form.common)
        return block.paper is self.paper and np.array_equal(block.items[block.anchored], scored)

    def _row(self, members: Bools, blocks: Sequence[Block], group: int) -> dict[str, Any]:
        row = _BLANK | {"in_ability": self._by_model}
        if members.sum() < self.fewest:
            return row
        figures = self._of_abilities(members) if self._by_model else self._of_totals(blocks, group)
        return row | figures | {"stopped_short": mean(self._stopped[members])}

    @cached_property
    def _commonest(self) -> Block:
        return max(self.blocks, key=lambda block: len(block.score))

    @cached_property
    def _by_model(self) -> bool:
        """Also where candidates each had their own small share of the items."""
        if not self.blocks:  # nobody was given any
            return False
        form = self._commonest.form
        whole = self.paper.max_score[form.items & self.paper.scored].sum()
        return self.adaptive or bool(np.median(self.totals.available[form.rows]) < whole / 2)

    def _of_totals(self, blocks: Sequence[Block], group: int) -> dict[str, float]:
        """Each form's figures, averaged over its candidates. Errors are averaged as variances."""
        usable = [block for block in blocks if block.form.sizes[group] >= _FEWEST_ON_A_FORM]
        figures = np.reshape([self._of_form(block, group) for block in usable], (-1, 5))
        weights = np.array([block.form.sizes[group] for block in usable])[:, None] * np.isfinite(figures)
        alpha, error, at_mark, same, right = ratio((np.nan_to_num(figures) * weights).sum(0), weights.sum(0), np.nan)
        errors = {"sem": np.sqrt(error), "sem_at_pass_mark": np.sqrt(at_mark)}
        return errors | {"reliability": alpha, "consistency": same, "accuracy": right}

    def _of_form(self, block: Block, group: int) -> list[float]:
        candidates = np.bincount(block.score[block.form.group == group]).astype(float)
        marks = (block.origin + np.arange(len(candidates))) * block.unit
        alpha = min(float(whole_reliability(block, alpha=True)[group]), 1)
        figures = [alpha, float(np.cov(marks, fweights=candidates)) * (1 - alpha)]
        items, top = block.items[block.anchored], float(np.median(self.totals.available[block.form.rows]))
        width = float(top * ratio(self.paper.available[items].sum(), self.paper.max_score[items].sum()))
        if self.pass_mark is None or not width > 0:
            return [*figures, np.nan, np.nan, np.nan]
        cut = (math.ceil(self.pass_mark / block.unit - 1e-9) - 0.5) * block.unit  # between the last fail and first pass
        found = at_pass_mark(1 - (top - marks) / width, candidates, alpha, 1 - (top - cut) / width)
        return [*figures, found.error_variance * width**2, found.consistency, found.accuracy]

    def _of_abilities(self, members: Bools) -> dict[str, float]:
        centre, variance = self._abilities[:, members & np.isfinite(self._abilities[0])]
        if len(centre) < self.fewest:
            return {}
        return {"reliability": centre.var() / (centre.var() + variance.mean()), "sem": np.sqrt(variance.mean())}

    @cached_property
    def _abilities(self) -> Floats:
        """Each sampled candidate's posterior mean and variance, with no regard to their group."""
        paper, unknown = self.paper, np.full((2, self.paper.n_candidates), np.nan)
        indicators = Indicators.of(paper, paper.scored, _sample(np.flatnonzero(self.totals.available > 0)))
        if len(indicators.items) < 3:
            return unknown
        fit = estimate(TraitModel.start(indicators, "flexible"), FOR_TESTS)
        return np.array(fit.abilities(paper.n_candidates)) if fit.converged else unknown

    def _centred_marks(self) -> Floats:
        """An item that a candidate was not given stands at its mean."""
        block = self._commonest
        items = block.items[block.anchored][:_SAMPLE_ITEMS]
        codes = self.paper.responses.codes[np.ix_(items, _sample(block.form.rows))]
        given, marks = codes >= OMITTED, np.take_along_axis(self.paper.responses.marks[items], codes, axis=1)
        return np.asarray((marks - ratio((marks * given).sum(1), given.sum(1))[:, None]) * given)

    @cached_property
    def _stopped(self) -> Floats:
        """Per candidate, 1 or 0. NaN where no blank is recorded, or the files do not give the order of the items."""
        everyone, n_items = self.paper.everyone, len(self.paper.scored)
        by_code = sum(block.by_code.sum((0, 2)) for block in self.blocks)
        if np.asarray(by_code)[NOT_REACHED]:
            table = np.tile(np.arange(self.paper.n_codes) == NOT_REACHED, (n_items, 1)).astype(np.int32)
            return (self.paper.select(np.ones(n_items, bool), everyone).total(table) >= RAN_OUT_BLANKS) * 1.0
        if self._by_model or len(self.blocks) > 1 or not np.asarray(by_code)[OMITTED]:
            return np.full(len(everyone), np.nan)
        return stopped_short(self.paper, self.parts)


def _sample(rows: Ints) -> Ints:
    return rows[evenly_spaced(len(rows), _SAMPLE_CANDIDATES)]
