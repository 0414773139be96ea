"""Who is compared with whom: forms of candidates who sat the same scored items, and their blocks of one score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.matching.paper import Paper, ResponseSubset
from fairbank.stats.counts import power_sums, ratio

_SMALLEST_FORM = 10  # candidates, for a form to be matched on its own
_EXTERNAL_STEPS = 400  # an external score with more values than this is rounded
_KEPT_CELLS = 1 << 22  # of counts, over all of a comparison's blocks


@dataclass(frozen=True)
class Form:
    rows: Ints
    group: Ints  # per row
    sizes: Ints  # per group
    items: Bools  # presented to somebody on the form
    common: Bools  # presented to somebody in every group: only these can be matched on
    uneven: Bools  # presented to some of the form's candidates and not to others
    mean_steps: Floats  # of each uneven item, among those presented with it

    @property
    def n_groups(self) -> int:
        return len(self.sizes)


def find_forms(paper: Paper, rows: Ints, group: Ints, n_groups: int, *, split: bool = True) -> list[Form]:
    """The declared forms; or else each set of scored items that enough of every group sat, and one form for the rest.

    Forms that differ only in pretest items are one form.
    """
    number = _form_numbers(paper, rows, group, n_groups) if split else None
    if number is None:
        return [_form(paper, rows, group, n_groups)] if len(rows) else []
    order = np.argsort(number, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(number[order])) + 1)
    forms = [_form(paper, rows[part], group[part], n_groups) for part in parts]
    same_scored_items = all(((form.items == forms[0].items) | ~paper.scored).all() for form in forms)
    return [_form(paper, rows, group, n_groups)] if same_scored_items else forms


def _form_numbers(paper: Paper, rows: Ints, group: Ints, n_groups: int) -> Ints | None:
    varying = paper.scored & paper.incomplete
    if not varying.any() or not len(rows):
        return None
    if paper.forms is not None and len(rows) >= _SMALLEST_FORM * len(np.unique(paper.forms[rows])):
        return paper.forms[rows]
    # A sum of random numbers names each candidate's set of items in one pass.
    names = np.random.default_rng(0).integers(1 << 48, size=(len(varying), 1)) * paper.presented
    _, pattern = np.unique(paper.select(varying, rows).total(names), return_inverse=True)
    sizes = np.bincount(pattern * n_groups + group, minlength=(pattern.max() + 1) * n_groups).reshape(-1, n_groups)
    return np.where(sizes.min(1)[pattern] >= _SMALLEST_FORM, pattern, -1)


def _form(paper: Paper, rows: Ints, group: Ints, n_groups: int) -> Form:
    sizes = np.bincount(group, minlength=n_groups)
    presented, mean_steps = np.tile(sizes, (len(paper.scored), 1)), np.zeros(len(paper.scored))
    if paper.incomplete.any():
        counts = paper.select(paper.incomplete, rows).tally(paper.n_codes, group, n_groups)[:, paper.presented]
        presented[paper.incomplete] = counts.sum(1)
        steps = paper.steps[paper.incomplete][:, paper.presented]
        mean_steps[paper.incomplete] = ratio(np.vecdot(counts.sum(2), steps), counts.sum((1, 2)))
    items, common = presented.sum(1) > 0, presented[:, sizes > 0].min(1) > 0
    return Form(rows, group, sizes, items, common, items & (presented.sum(1) < len(rows)), mean_steps)


@dataclass(frozen=True)
class Subtest:
    """Items to test, and the items whose total they are matched on. Both are masks over the paper."""

    items: Bools
    anchors: Bools


@dataclass(frozen=True)
class Block:
    """Candidates and items with one matching score: a form, or a subtest of a form."""

    paper: Paper
    form: Form
    items: Ints  # those counted: the tested and the anchors
    tested: Bools  # per counted item
    anchored: Bools  # per counted item: its marks are part of the score
    score: Ints  # per candidate, from 0: in marks, (origin + score) x unit
    origin: float
    unit: float
    external_reliability: float | None = None  # set for an external score, which no item is added to or taken from

    @cached_property
    def n_scores(self) -> int:
        return int(self.score.max()) + 1

    def counts(self, chosen: Bools) -> Iterator[tuple[Ints, Floats]]:
        """The chosen counted items, a few at a time: their places, and counts by item x code x group x score.

        Scores grow with items, so the whole table grows with their square. It is kept only where it is small, or
        smaller than the responses. Otherwise it is mostly zeros, and counting again costs no more than reading it.
        """
        places, cells = np.flatnonzero(chosen), self.paper.n_codes * self.form.n_groups * self.n_scores
        share = len(self.score) * len(self.items) / self.paper.responses.codes.size
        if 8 * cells <= len(self.score) or cells * len(self.items) <= _KEPT_CELLS * share:
            yield places, self._table if chosen.all() else self._table[places]
            return
        height = max(_KEPT_CELLS // 4 // cells, 1)
        for top in range(0, len(places), height):
            yield places[top : top + height], self._count(self.items[places[top : top + height]])

    @cached_property
    def _table(self) -> Floats:
        return self._count(self.items)

    def _count(self, items: Ints) -> Floats:
        n_groups, subset = self.form.n_groups, ResponseSubset(self.paper.responses.codes, items, self.form.rows)
        counts = subset.tally(self.paper.n_codes, self.cell, n_groups * self.n_scores)
        return counts.reshape(*counts.shape[:2], n_groups, self.n_scores)

    @cached_property
    def cell(self) -> Ints:
        """Per candidate, their group and score as one number."""
        return self.form.group * self.n_scores + self.score

    @cached_property
    def score_moments(self) -> Floats:
        """(Candidates, the sum of their scores, and of its square) x counted items x codes x groups."""
        return np.concatenate([power_sums(counts, 3) for _, counts in self.counts(self.items >= 0)], axis=1)

    @cached_property
    def rest_moments(self) -> Floats:
        """The same of the score without the item, for both groups together, among those who were given the item."""
        n, total, squares = self.score_moments.sum(-1) * self.paper.given
        own = self.paper.steps[self.items] * self.anchored[:, None]
        return np.array([n, total - n * own, squares - 2 * own * total + n * own**2])

    @property
    def by_code(self) -> Floats:
        return np.asarray(self.score_moments[0])


def internal_blocks(paper: Paper, forms: Sequence[Form], subtests: Sequence[Subtest]) -> list[Block]:
    blocks = []
    for form in forms:
        for subtest in subtests:
            tested, anchors = subtest.items & form.items, subtest.anchors & form.common
            if tested.any():
                blocks.append(_block(paper, form, tested, anchors, _anchor_total(paper, form, anchors), paper.unit))
    return blocks


def everyones_blocks(paper: Paper, *, split: bool = True) -> list[Block]:
    """Every item against the total, with all the candidates as one group."""
    everyone = paper.everyone
    forms = find_forms(paper, everyone, np.zeros_like(everyone), 1, split=split)
    return internal_blocks(paper, forms, [Subtest(np.ones_like(paper.scored), paper.scored)])


def external_block(paper: Paper, form: Form, score: Floats, reliability: float) -> Block:
    span = float(np.ptp(score))
    whole = span <= _EXTERNAL_STEPS and np.array_equal(score, np.rint(score))
    unit = 1.0 if whole or not span else span / _EXTERNAL_STEPS
    steps = np.rint(score / unit).astype(np.intp) if span else np.zeros(len(score), np.intp)
    return _block(paper, form, form.items, np.zeros_like(form.items), steps, unit, reliability)


def _block(
    paper: Paper, form: Form, tested: Bools, anchors: Bools, total: Ints, unit: float, reliability: float | None = None
) -> Block:
    origin, items = int(total.min()), np.flatnonzero(tested | anchors)
    score = (total - origin).astype(np.intp)
    return Block(paper, form, items, tested[items], anchors[items], score, origin, unit, reliability)


def _anchor_total(paper: Paper, form: Form, anchors: Bools) -> Ints:
    """Where candidates had different items, their totals are put on the scale of the typical candidate's items.

    Each total is compared with the mean marks of the items that this candidate had, and stretched to a typical length.
    """
    total: Ints = paper.select(anchors, form.rows).total(paper.steps)
    uneven = anchors & form.uneven & (paper.available > 0)
    if not uneven.any():
        return total
    expected = paper.total_presented(form.mean_steps, uneven, form.rows)
    length = paper.total_presented(paper.available, anchors, form.rows)
    expected += paper.select(anchors & ~uneven, form.rows).total(paper.steps).mean()
    took_part = length > 0
    stretch = ratio(np.median(length[took_part]), length)
    lowest, highest = total[took_part].min(), total[took_part].max()
    # Stretching the total of somebody who had very few items would make an outlier of them.
    margin = (highest - lowest) / 4
    equated = np.median(expected[took_part]) + stretch * (total - expected)
    return np.asarray(np.floor(np.clip(equated, lowest - margin, highest + margin) + 0.5), np.intp)
