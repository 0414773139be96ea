"""Running out of time: whether one group did so more than the other, and the paper as far as each candidate got.

Blanks at the end count against the last items, and lower the total on which every other item is matched.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.sitting import NOT_PRESENTED, OMITTED
from fairbank.core.thresholds import RAN_OUT_BLANKS, RAN_OUT_DIFFERENCE
from fairbank.matching.blocks import Form
from fairbank.matching.paper import Paper
from fairbank.stats.counts import ratio

RAN_OUT = "one group ran out of time more than the other, which lowers its totals"

_SURE = 3.0  # standard errors
_SHORTEST_ZEROS, _UNLIKELY = 5, 0.003  # a run of zeros stands for blanks if the candidate's other marks make it so rare
_FEWEST_ITEMS, _GLANCE = 10, 2_000  # in a paper; and the candidates that a first look takes


@dataclass(frozen=True)
class RanOut:
    shares: Floats  # per group, those who stopped short of the end
    by_zeros: bool  # the data do not tell a blank from a wrong answer
    reached: Paper  # in which what a candidate did not reach was not presented


@dataclass(frozen=True)
class _Tail:
    """The unbroken run of empty responses that ends each candidate's paper."""

    order: Ints
    length: Ints  # per candidate, in items presented
    last: Ints  # per candidate, the place in `order` of the response before it, or −1


def ran_out(paper: Paper, papers: Sequence[Ints], forms: Sequence[Form]) -> RanOut | None:
    """None unless the groups differ in it. `papers` are the items of each timed part, in order."""
    orders = _orders(paper, papers)
    for by_zeros, empty in ((False, _blank(paper)), (True, paper.responses.marks <= 0)):
        if not any(_ends_empty(paper, order, empty, form, by_zeros) for order in orders for form in forms):
            continue
        rows, group = (np.concatenate([getattr(form, name) for form in forms]) for name in ("rows", "group"))
        tails, sizes = [_tail(paper, order, empty, rows) for order in orders], np.bincount(group, minlength=2)
        stopped = [_unlikely(paper, tail, rows) if by_zeros else tail.length >= RAN_OUT_BLANKS for tail in tails]
        if any(_differ(tail.length * short, group, sizes) for tail, short in zip(tails, stopped, strict=True)):
            shares = np.bincount(group, np.any(stopped, axis=0), 2) / sizes
            return RanOut(shares, by_zeros, _as_far_as_reached(paper, forms, tails, rows, by_zeros))
    return None


def stopped_short(paper: Paper, papers: Sequence[Ints]) -> Floats:
    """Per candidate, 1 if they ended a timed part on a run of blanks. NaN if no part is long enough to tell."""
    lengths = [_tail(paper, order, _blank(paper), paper.everyone).length for order in _orders(paper, papers)]
    return (np.max(lengths, axis=0) >= RAN_OUT_BLANKS) * 1.0 if lengths else np.full(paper.n_candidates, np.nan)


def _orders(paper: Paper, papers: Sequence[Ints]) -> list[Ints]:
    return [order for order in papers or [np.arange(len(paper.scored))] if len(order) >= _FEWEST_ITEMS]


def _blank(paper: Paper) -> Bools:
    return np.broadcast_to(paper.presented & (np.arange(paper.n_codes) <= OMITTED), paper.responses.marks.shape)


def _ends_empty(paper: Paper, order: Ints, empty: Bools, form: Form, by_zeros: bool) -> bool:
    """A cheap first look at the form's last items, which settles most papers."""
    last, every = (
        order[form.items[order]][-(_SHORTEST_ZEROS if by_zeros else RAN_OUT_BLANKS) :, None],
        slice(None, None, len(form.rows) // _GLANCE + 1),
    )
    if not (len(last) and form.sizes.all()):
        return False
    ended, group = empty[last, paper.responses.codes[last, form.rows[every]]].all(0), form.group[every]
    shares = ratio(np.bincount(group, ended, 2), np.bincount(group, minlength=2))
    if by_zeros:  # weaker candidates end on zeros more often anyway, and some always do
        return bool(np.ptp(shares) >= RAN_OUT_DIFFERENCE or shares.min() >= 0.5)
    return bool(shares.max() >= RAN_OUT_DIFFERENCE / 2)


def _tail(paper: Paper, order: Ints, empty: Bools, rows: Ints) -> _Tail:
    length, last, active = np.zeros(len(rows), int), np.full(len(rows), -1), np.arange(len(rows))
    for place in range(len(order) - 1, -1, -1):
        codes = paper.responses.codes[order[place]].take(rows[active])
        presented = codes != NOT_PRESENTED
        ended = presented & ~empty[order[place]].take(codes)
        last[active[ended]] = place
        length[active[presented & ~ended]] += 1
        if not len(active := active[~ended]):
            break
    return _Tail(order, length, last)


def _differ(lengths: Ints, group: Ints, sizes: Ints) -> bool:
    """In the share who left at least so many, for any number: all may run out, and one group sooner."""
    width = int(lengths.max()) + 1
    at_least = np.bincount(group * width + lengths, minlength=2 * width).reshape(2, -1)[:, ::-1].cumsum(1)
    difference, both = np.abs(at_least[0] / sizes[0] - at_least[1] / sizes[1]), at_least.sum(0) / sizes.sum()
    error = np.sqrt(both * (1 - both) * (1 / sizes).sum())
    # Fisher's exact test would not call a handful in a small group a difference, and nor does the half.
    return bool(np.any((difference >= RAN_OUT_DIFFERENCE) & (difference - (1 / sizes).sum() / 2 >= _SURE * error)))


def _unlikely(paper: Paper, tail: _Tail, rows: Ints) -> Bools:
    """Runs of zeros too long for a candidate of that strength, on items of that difficulty."""
    long = tail.length >= _SHORTEST_ZEROS
    codes = paper.responses.codes[np.ix_(tail.order, rows)]
    presented = codes != NOT_PRESENTED
    zero = np.take_along_axis(paper.responses.marks[tail.order] <= 0, codes.astype(np.intp), axis=1) & presented
    in_run = (np.arange(len(codes))[:, None] > tail.last) & presented
    before = presented & ~in_run
    rate = (zero.sum(1) + 0.5) / (presented.sum(1) + 1)
    own, usual = ((count + 1) / (before.sum(0) + 2) for count in ((zero & before).sum(0), rate @ before))
    long &= before.sum(0) >= tail.length  # or too little would be known of the candidate's strength
    return np.asarray(long & (np.log(rate) @ in_run * ratio(np.log(own), np.log(usual)) < np.log(_UNLIKELY)))


def _as_far_as_reached(
    paper: Paper, forms: Sequence[Form], tails: Sequence[_Tail], rows: Ints, by_zeros: bool
) -> Paper:
    """A run of zeros goes with the mark before it, since leaving out only wrong answers would flatter the items."""
    codes = paper.responses.codes.copy()
    for tail in tails:
        start = tail.last + (not by_zeros)
        for place in range(max(int(start.min()), 0), len(tail.order)):
            codes[tail.order[place], rows[start <= place]] = NOT_PRESENTED
    numbers = np.zeros(codes.shape[1], int)  # so that where a candidate stopped does not make a form
    numbers[rows] = np.repeat(np.arange(len(forms)), [len(form.rows) for form in forms])
    return replace(paper, responses=replace(paper.responses, codes=codes), forms=numbers)
