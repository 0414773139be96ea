"""Which score each item is matched on, and from there to batches of counts that the statistics can take whole."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.spelling import name_key
from fairbank.matching.blocks import Block, Form, Subtest, external_block, find_forms, internal_blocks
from fairbank.matching.paper import Paper
from fairbank.matching.reliability import Anchors, external_reliability, rest_anchors
from fairbank.settings import Analysis
from fairbank.stats.counts import Batch, Counts, ItemForms
from fairbank.stats.gap_sizes import marks_sd

ItemTable = pd.DataFrame | Mapping[str, Sequence[str]]

FEWEST_ANCHORS = 2  # besides the item itself
_BATCH_CELLS = 1 << 19  # item-forms x item scores x matching scores; the methods need some 250 bytes for each


@dataclass(frozen=True)
class Tallies:
    """One comparison's blocks, seen item by item."""

    paper: Paper
    blocks: Sequence[Block]
    n_groups: int = 2
    dropped: Bools | None = None  # items x groups that are left out of those items' tests

    @cached_property
    def by_code(self) -> Floats:
        """Items x codes x groups."""
        counts = np.zeros((len(self.paper.scored), self.paper.n_codes, self.n_groups))
        for block in self.blocks:
            counts[block.items[block.tested]] += block.by_code[block.tested]
        return counts if self.dropped is None else counts * ~self.dropped[:, None]

    @cached_property
    def sizes(self) -> Floats:
        """Items x groups: the candidates who were given the item."""
        return np.asarray(self.by_code[:, self.paper.given].sum(1))

    @cached_property
    def matchable(self) -> Bools:
        return self._in_any_block(matchable_in)

    @cached_property
    def anchors(self) -> Bools:
        return self._in_any_block(lambda block: block.anchored)

    @cached_property
    def shared(self) -> Bools:
        """Per item: some form gave it to members of every group."""
        return self._in_any_block(lambda block: block.tested & block.form.common[block.items] & block.form.sizes.all())

    def _in_any_block(self, marked: Callable[[Block], Bools]) -> Bools:
        found = np.zeros(len(self.paper.scored), bool)
        for block in self.blocks:
            found[block.items[marked(block)]] = True
        return found

    @cached_property
    def level(self) -> Ints:
        """Items x codes: the rank of the code's marks among those that the item's candidates earned, or else -1."""
        observed = self.by_code.any(2) & self.paper.given
        marks = np.where(observed, self.paper.responses.marks, np.inf)
        order = marks.argsort(1)
        ascending = np.take_along_axis(marks, order, axis=1)
        level = np.zeros_like(order)
        np.put_along_axis(level, order[:, 1:], np.cumsum(ascending[:, 1:] > ascending[:, :-1] + 1e-9, axis=1), axis=1)
        return np.where(observed, level, -1)

    @cached_property
    def n_levels(self) -> Ints:
        return np.asarray(self.level.max(1) + 1)

    @cached_property
    def item_sd(self) -> Floats:
        """In marks, within the groups. NaN for an item with two scores, whose gaps are judged per mark alone."""
        several, sd = self.n_levels > 2, np.full(len(self.n_levels), np.nan)
        if several.any():
            by_code = (self.by_code * self.paper.given[:, None]).mT[several]
            variances = marks_sd(by_code, self.paper.responses.marks[several, None]) ** 2
            sd[several] = np.sqrt(np.average(variances, axis=1, weights=self.sizes[several]))
        return sd

    def batches(self, chosen: Bools, *, classic: bool = False) -> Iterator[Batch]:
        """The chosen items must be matchable, with at least two observed scores."""
        anchors = [rest_anchors(block, among_those_given=classic) for block in self.blocks]
        cells = np.zeros(len(chosen), int)
        n_scores = max((block.n_scores for block in self.blocks), default=0)
        for block in self.blocks:
            cells[block.items[block.tested]] += n_scores
        for n_levels in np.unique(self.n_levels[chosen]):
            items = np.flatnonzero(chosen & (self.n_levels == n_levels))
            batch = (cells[items] * n_levels).cumsum() // _BATCH_CELLS
            n_totals = self._n_totals(items) if batch[-1] > batch[0] else 0
            for number in np.unique(batch):
                yield self._batch(items[batch == number], n_totals, anchors, classic)

    def _n_totals(self, items: Ints) -> int:
        """The width of all these items' batches. Power's bands follow it, and must not depend on who shares a batch."""
        steps, seen = self.paper.steps, self.level >= 0
        reach = steps.max(1, where=seen, initial=steps.min()) - steps.min(1, where=seen, initial=steps.max())
        widths, added = [], [0]
        for block in self.blocks:
            inside = np.isin(block.items, items, kind="table") & matchable_in(block)
            widths.append(block.n_scores * inside.any())
            if block.external_reliability is None:
                added.append(reach[block.items[inside & ~block.anchored]].max(initial=0))
        return int(max(widths) + max(added))

    def _batch(self, items: Ints, n_totals: int, anchors: Sequence[Anchors], classic: bool) -> Batch:
        paper, place = self.paper, np.full(len(self.paper.scored), -1)
        place[items] = np.arange(len(items))
        is_level = self.level[items, None] == np.arange(self.n_levels[items[0]])[:, None]
        marks, steps = (table[items[:, None], is_level.argmax(2)] for table in (paper.responses.marks, paper.steps))
        parts = [(block, (place[block.items] >= 0) & matchable_in(block)) for block in self.blocks]
        item = place[np.concatenate([block.items[inside] for block, inside in parts])]
        order = np.argsort(item, kind="stable")
        n = self._stack(parts, is_level[item].astype(float), order.argsort())
        item = item[order]
        if self.dropped is not None:
            n *= ~self.dropped[items[item], None, :, None]
        anchored = np.concatenate([block.anchored[inside] for block, inside in parts])[order]
        origin = np.concatenate([np.full(inside.sum(), block.origin) for block, inside in parts])[order]

        external, unit = self.blocks[0].external_reliability, self.blocks[0].unit
        added = ~anchored & (external is None)
        rise, available, item_forms = (steps - steps[:, :1])[item], paper.available[items], ItemForms(item)
        by_total, by_rest = (
            Counts(_shifted(n, shift, width), (marks - marks[:, :1])[item], available[item], item_forms)
            for shift, width in ((rise * added[:, None], n_totals), ((rise[:, -1:] - rise) * anchored[:, None], 0))
        )
        rest = Anchors.concat([each.take(inside) for each, (_, inside) in zip(anchors, parts, strict=True)]).take(order)
        reliability = rest.reliability(by_rest.moments.n, alpha=classic)
        return Batch(
            items=items,
            by_total=by_total,
            by_rest=by_rest.moments,
            reliability=reliability if external is None else np.full_like(reliability, external),
            origin=origin + steps[item, 0] * added,
            unit=unit,
            own_steps=available / unit * (external is None),
            floor=1 - (paper.max_score[items] - marks[:, 0]) / available,
        )

    def _stack(self, parts: Sequence[tuple[Block, Bools]], is_level: Floats, place: Ints) -> Floats:
        """Item-forms x levels x groups x scores. `is_level` and `place` follow the blocks' items in turn."""
        parts = [(block, inside) for block, inside in parts if inside.any()]
        n_levels, n_scores = is_level.shape[1], max(block.n_scores for block, _ in parts)
        n, done = np.zeros((len(place), n_levels, self.n_groups, n_scores)), 0
        for block, inside in parts:
            for _, counts in block.counts(inside):
                rows = slice(done, done := done + len(counts))
                by_level = is_level[rows] @ counts.reshape(*counts.shape[:2], -1)
                n[place[rows], ..., : block.n_scores] = by_level.reshape(len(counts), n_levels, *counts.shape[2:])
        return n


def matchable_in(block: Block) -> Bools:
    others = block.anchored.sum() - block.anchored
    return np.asarray(block.tested & ((others >= FEWEST_ANCHORS) | (block.external_reliability is not None)))


def _shifted(n: Floats, shift: Ints, least_width: int) -> Floats:
    """Moves each item-form's counts at each level up the score axis."""
    if not shift.any() and n.shape[-1] >= least_width:
        return n
    moved = np.zeros((*n.shape[:-1], max(n.shape[-1] + shift.max(), least_width)))
    for by in np.unique(shift):
        moved[shift == by, :, by : by + n.shape[-1]] = n[shift == by]
    return moved


@dataclass(frozen=True)
class Plan:
    paper: Paper
    subtests: tuple[Subtest, ...]
    analysis: Analysis

    @classmethod
    def of(cls, paper: Paper, items: ItemTable, analysis: Analysis) -> Self:
        """An item without a subtest is matched on the whole paper."""
        anchors = paper.scored
        if analysis.anchors:
            anchors = np.isin(
                [name_key(item) for item in items["item_id"]], [name_key(item) for item in analysis.anchors]
            )
        names = item_attribute(items, analysis.match_within)
        subtests = [Subtest(names == name, anchors & ((names == name) | (name == ""))) for name in np.unique(names)]
        return cls(paper, tuple(subtests), analysis)

    @property
    def can_purify(self) -> bool:
        """Chosen anchors and external scores are taken on trust."""
        return self.analysis.purify and not self.analysis.anchors and self.paper.external_score is None

    @property
    def can_choose_matching(self) -> bool:
        """Whether the latent test may decide where a total cannot serve."""
        by_default = (self.analysis.matching, self.analysis.policy) == ("auto", "standard")
        return by_default and self.paper.external_score is None

    @property
    def anchors(self) -> Bools:
        return np.asarray(np.any([subtest.anchors for subtest in self.subtests], axis=0))

    @property
    def description(self) -> str:
        if self.paper.external_score is not None:
            return "an external score"
        items = "the chosen anchor items" if self.analysis.anchors else "the scored items"
        within = f" with the same {self.analysis.match_within}" if self.analysis.match_within else ""
        return f"the total of {items}{within}"

    def forms(self, rows: Ints, group: Ints, n_groups: int = 2) -> list[Form]:
        return find_forms(self.paper, rows, group, n_groups, split=self.paper.external_score is None)

    def tally(self, forms: Sequence[Form], removed: Bools | None = None) -> Tallies:
        subtests = self.subtests if removed is None else [_without(subtest, removed) for subtest in self.subtests]
        external, n_groups = self.paper.external_score, forms[0].n_groups if forms else 2
        if external is None or not forms:
            return Tallies(self.paper, internal_blocks(self.paper, forms, subtests), n_groups)
        (form,) = forms
        reliability = self.analysis.external_reliability
        if reliability is None:
            whole = [Subtest(self.paper.scored, self.paper.scored)]
            blocks = internal_blocks(self.paper, find_forms(self.paper, form.rows, form.group, n_groups), whole)
            reliability = external_reliability(blocks, external)
        return Tallies(self.paper, [external_block(self.paper, form, external[form.rows], reliability)], n_groups)


def item_attribute(items: ItemTable, name: str | None) -> np.typing.NDArray[np.str_]:
    """Each item's value in the column of this name, however either is spelt; "" where there is none."""
    matches = [column for column in map(str, items) if name is not None and name_key(column) == name_key(name)]
    return np.asarray(items[matches[0]], str) if matches else np.full(len(items["item_id"]), "")


def _without(subtest: Subtest, removed: Bools) -> Subtest:
    """A subtest keeps its anchors if too few would be left to match on."""
    left = subtest.anchors & ~removed
    enough = left.sum() > FEWEST_ANCHORS and 4 * left.sum() >= subtest.anchors.sum()
    return Subtest(subtest.items, left) if enough else subtest
