"""Whether scored responses behave like a test: on every item, the stronger candidates earn the higher marks.

Strength is the total of the other items. Where the marking is badly wrong, so is that total, and it would hide the
fault. So the usual faults are undone in turn, and the items are judged against whichever marking is most reliable.
Where the marks chose the items, a total says little, and strength is the ability that a latent model estimates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.sitting import FIRST_ANSWER
from fairbank.latent.estimation import estimate
from fairbank.latent.indicators import Indicators
from fairbank.latent.information import slope_errors
from fairbank.latent.trait_model import TraitModel
from fairbank.matching.blocks import Block, everyones_blocks
from fairbank.matching.paper import Paper
from fairbank.matching.reliability import whole_reliability
from fairbank.matching.tallies import Tallies
from fairbank.stats.counts import ratio

_FEWEST_CANDIDATES, _FEWEST_ITEMS = 30, 3
_SURE = 3.3  # standard errors: chance gives that for 1 in 2,000 items that do not discriminate at all
_LIKELY, _SUPPORTING = 2.0, 1.5  # for the first of two signs, and for the second
_WEAKER = 0.2  # SDs. Adaptive tests, and items that measure nothing, give less, however many candidates there are
_MOST_DOUBTFUL, _FEWEST_DOUBTFUL = 0.2, 3  # so large a share of the items, and so many, are no longer single slips
_THROUGHOUT = 0.6  # of the items: more than could be reversed against the rest
_LEAST_RELIABILITY = 0.2
_ORDINARY_RELIABILITY = 0.6  # with more, too few items can be reversed for the total to hide them
_FEWEST_EACH = 8  # items, for totals on different items to be comparable
_HANDFUL = 10  # candidates, who are too few to compare with others
_ROUNDS = 4
_FOR_SIGNS = 0.1  # a tolerance: the slopes need only be good to a part of their standard errors


@dataclass(frozen=True)
class Miskey:
    """Of the strongest third, the shares who chose the key and the wrong answer that they prefer."""

    rival: int  # its code
    rival_share: float
    key_share: float


@dataclass(frozen=True)
class Scale:
    reliability: float  # coefficient alpha, as marked
    miskeys: dict[int, Miskey]  # by item
    backward: Bools  # per item: its top mark goes to weaker candidates than a lower mark does
    top_is_a_code: bool = False  # throughout the paper, as with 2 for "I don't know"
    fails: bool = False  # the items do not form a scale

    @property
    def doubtful(self) -> Bools:
        return self.backward | np.isin(np.arange(len(self.backward)), list(self.miskeys))


@dataclass(frozen=True)
class _Marking:
    """One way of marking the paper, with everyone on one form."""

    block: Block

    @classmethod
    def of(cls, paper: Paper, marks: Floats | None = None) -> "_Marking":
        if marks is not None:
            paper = replace(paper, responses=replace(paper.responses, marks=marks), max_score=marks.max(1))
        return cls(everyones_blocks(paper, split=False)[0])

    @cached_property
    def reliability(self) -> float:
        alphas = np.nan_to_num(whole_reliability(self.block, alpha=True))
        return float(np.average(alphas, weights=self.block.form.sizes))

    @cached_property
    def rest(self) -> Floats:
        """(Candidates given the item, and the sums of their other items' total and its square) x items x codes."""
        sums = np.zeros((3, *self.block.paper.steps.shape))
        sums[:, self.block.items] = self.block.rest_moments
        return sums

    def lead(self, ahead: Bools, behind: Bools) -> tuple[Floats, Floats]:
        """How much stronger those who gave one set of codes are than another: in SDs, and in standard errors."""
        n, total, squares = self.rest
        sd = np.sqrt(np.maximum(ratio(squares.sum(1) - ratio(total.sum(1) ** 2, n.sum(1)), n.sum(1)), 0))
        sizes = [np.vecdot(n, codes) for codes in (ahead, behind)]
        lead = ratio(ratio(np.vecdot(total, ahead), sizes[0]) - ratio(np.vecdot(total, behind), sizes[1]), sd)
        return lead, lead * np.sqrt(ratio(sizes[0] * sizes[1], sizes[0] + sizes[1]))


def examine(paper: Paper, keyed: Bools, counted: Sequence[Block] = ()) -> Scale:
    """`counted` are blocks of the paper that exist already. One that matches all on the total saves counting again."""
    if paper.n_candidates < _FEWEST_CANDIDATES or paper.scored.sum() < _FEWEST_ITEMS:
        return Scale(np.nan, {}, np.zeros_like(keyed))
    whole = len(counted) == 1 and np.array_equal(counted[0].items[counted[0].anchored], np.flatnonzero(paper.scored))
    marked = _Marking(counted[0]) if whole else _Marking.of(paper)
    level = Tallies(paper, [marked.block], marked.block.form.n_groups).level
    n_given = np.median(marked.rest[0].sum(1)[paper.scored])
    error = np.sqrt(2 / max(n_given, 1) / (1 - 1 / paper.scored.sum()))  # of log(1 − alpha)

    def gain(reliability: float) -> float:
        """Over the paper as it is marked, in standard errors."""
        return float(np.log(max(1 - marked.reliability, 1e-9) / max(1 - reliability, 1e-9)) / error)

    if paper.is_adaptive:
        return Scale(marked.reliability, dict(_miskeys(paper, marked, keyed)), _falls_with_ability(paper))
    other = max(_other_markings(paper, marked, level, keyed), key=lambda one: one.reliability, default=marked)
    best = other if gain(other.reliability) >= _LIKELY else marked
    miskeys = dict(_miskeys(paper, best, keyed))
    scale = Scale(marked.reliability, miskeys, _backward(best, level, _SURE))
    suspect = replace(scale, backward=_backward(best, level, _LIKELY)) if gain(best.reliability) >= _SURE else scale
    complete = not (paper.incomplete & paper.scored).any()
    few_each = n_given * paper.scored.sum() < _FEWEST_EACH * len(marked.block.score)
    if not complete and suspect.doubtful.any() and few_each:
        return Scale(marked.reliability, dict(_miskeys(paper, marked, keyed)), np.zeros_like(keyed))
    throughout = best is marked and (scale.backward & (level.max(1) > 1)).mean() > _THROUGHOUT
    if throughout or _top_is_a_code(paper, marked, level, 0 if best is marked else best.reliability):
        return Scale(marked.reliability, {}, np.zeros_like(keyed), top_is_a_code=True)
    if _many(suspect.doubtful[paper.scored]) or (complete and gain(_LEAST_RELIABILITY) >= _SURE):
        return replace(suspect, fails=True)
    return scale


def _falls_with_ability(paper: Paper) -> Bools:
    """Per item: its slope in a 2PL is surely below 0."""
    falls = np.zeros_like(paper.scored)
    indicators = Indicators.of(paper, ~falls, paper.everyone)
    fit = estimate(TraitModel.start(indicators, "2pl", "graded"), _FOR_SIGNS)
    slope = fit.model.by_item([batch.parameters[:, batch.slope] for batch in fit.model.batches])
    suspects = (slope <= -_WEAKER) & (indicators.n_given >= _FEWEST_CANDIDATES)
    if fit.converged and suspects.any():  # the errors cost more than the fit
        falls[indicators.items] = suspects & (slope <= -_SURE * slope_errors(fit))
    return falls


def _many(doubtful: Bools) -> bool:
    return bool(doubtful.sum() >= max(_FEWEST_DOUBTFUL, _MOST_DOUBTFUL * len(doubtful)))


def _top_is_a_code(paper: Paper, marked: _Marking, level: Ints, to_beat: float) -> bool:
    """Judged by how candidates do where they lack the top mark, since the total would count the code as strength.

    Reversed items give the same sign, so that measure must be more reliable than the paper with them put right.
    """
    several = level.max(1) > 1
    if 2 * several.sum() < len(several):
        return False
    lower = (level >= 0) & ((level < level.max(1, keepdims=True)) | ~several[:, None])
    n, marks = marked.rest[0] * lower, paper.responses.marks
    centred = (marks - ratio(np.vecdot(n, marks), n.sum(1))[:, None]) * lower
    strength = _Marking.of(paper, np.round(centred / paper.unit, 1))
    lead, z = strength.lead(lower, (level >= 0) & ~lower)
    weaker = np.mean(lead[several]) >= _WEAKER / 4 and np.sum(z[several]) / np.sqrt(2 * several.sum()) >= _SURE
    return bool(weaker and strength.reliability > to_beat)


def _other_markings(paper: Paper, marked: _Marking, level: Ints, keyed: Bools) -> Iterator[_Marking]:
    """By each item's commonest answer, if that is often not its key; and with items reversed."""
    answers = marked.rest[0] * (np.arange(paper.n_codes) >= FIRST_ANSWER)
    commonest = np.arange(paper.n_codes) == answers.argmax(1)[:, None]
    if 4 * (keyed & ~(commonest & (paper.responses.marks > 0)).any(1)).sum() > keyed.sum():
        yield _Marking.of(paper, np.where(keyed[:, None], commonest * 1.0, paper.responses.marks))
    if marked.reliability < _ORDINARY_RELIABILITY:
        yield _best_directions(paper, marked, level)


def _best_directions(paper: Paper, marked: _Marking, level: Ints) -> _Marking:
    """Each item in the direction that agrees with the rest. The search starts from the item that agrees least."""
    marks, high = paper.responses.marks, 2 * level > level.max(1, keepdims=True)
    low = (level >= 0) & ~high
    direction = (np.arange(len(marks)) == np.where(paper.scored, marked.lead(high, low)[1], np.inf).argmin()) * 1.0
    for _ in range(_ROUNDS):
        direction = np.where(_Marking.of(paper, marks * direction[:, None]).lead(high, low)[0] < 0, -1, 1)
    return _Marking.of(paper, marks * direction[:, None] * (1 if direction[paper.scored].sum() >= 0 else -1))


def _backward(strength: _Marking, level: Ints, least_z: float) -> Bools:
    top = level.max(1, keepdims=True)
    below = (level >= 0) & (level < top)
    leads = (strength.lead(lower, (level == top) & (level >= 0)) for lower in (below, below & (level == top - 1)))
    return np.asarray(np.any([(lead >= _WEAKER) & (z >= least_z) for lead, z in leads], axis=0))


def _miskeys(paper: Paper, strength: _Marking, keyed: Bools) -> Iterator[tuple[int, Miskey]]:
    """A hard item's favourite distractor also beats the key, but those who choose it are the weaker candidates."""
    if not keyed.any():
        return
    block, right = strength.block, paper.responses.marks > 0
    wrong = ~right & (np.arange(paper.n_codes) >= FIRST_ANSWER)
    rivals = np.arange(paper.n_codes) == (strength.rest[0] * wrong).argmax(1)[:, None]
    _, z = strength.lead(rivals, right)
    suspects = keyed & (z >= np.where(np.vecdot(strength.rest[0], right) < _HANDFUL / 2, 0, _SUPPORTING))
    for places, counts in block.counts(suspects[block.items]):
        for item, by_score in zip(block.items[places].tolist(), counts.sum(2) * paper.given[:, None], strict=True):
            own = block.paper.steps[item] * paper.scored[item]
            rest = np.arange(block.n_scores) - own[:, None]
            if not by_score.any():
                continue
            strong = (by_score * (rest >= np.quantile(rest, 2 / 3, weights=by_score, method="inverted_cdf"))).sum(1)
            rival, key = strong[rivals[item] & wrong[item]].sum(), strong[right[item]].sum()
            if rival - key > _LIKELY * np.sqrt(rival + key):
                yield item, Miskey(int(rivals[item].argmax()), rival / strong.sum(), key / strong.sum())
