"""How candidates came by their items, as the pattern of those presented shows it. Codes are items x candidates."""

import numpy as np

from fairbank.core.arrays import Bools, Codes, Floats, Ints
from fairbank.core.sitting import NOT_PRESENTED, OMITTED
from fairbank.stats.counts import ratio

_SAMPLE_ITEMS = 400
_HANDFUL = 5  # candidates, who are too few to compare with others
_FEWEST_TO_TELL = 20
_DECIDING = 0.35  # of a module's variance. Routing on it gives 0.6 or more, and cohorts an SD apart give under 0.2
_NEARLY_ALL = 0.8
_MANY_FORMS = 10
_SURE = 5.0  # standard errors, of pairs that are not independent
_TELLING = 1.5  # times what chance gives


def few_share_a_form(codes: Codes) -> bool:
    """Most have a set of their own, of under half of the items."""
    presented = codes.T != NOT_PRESENTED
    return bool(presented.mean() < 0.5 < _patterns(presented).max() / len(presented))


def marks_choose_items(codes: Codes, by_code: Floats) -> bool:
    """Whether marks predict who is given other items: the mark on some one item, or the marks on all.

    Fixed forms that went to unequal cohorts do that too, as do a few gaps in weaker candidates' answers. A total
    serves for both.
    """
    given = np.asarray(codes >= OMITTED)
    marks = np.take_along_axis(by_code.astype(np.float32), codes, axis=1) * given
    centred = (marks - ratio(marks.sum(1), given.sum(1)).astype(np.float32)[:, None]) * given
    forms = _patterns(codes.T != NOT_PRESENTED)
    shared = np.bincount(forms)[forms] >= _HANDFUL
    on_forms, sparse = shared.mean() > 0.5, np.mean(codes != NOT_PRESENTED) < _NEARLY_ALL
    one_by_one = sparse and (not on_forms or _dealt_one_by_one(codes[:, shared] != NOT_PRESENTED))
    if not (one_by_one or (on_forms and _is_routed(centred, given, forms))):
        return False
    common = np.argsort(-given.sum(1), kind="stable")[:_SAMPLE_ITEMS]
    presented, took_part = codes[common] != NOT_PRESENTED, given.sum(0) > 0
    strength = ratio(centred.sum(0), np.sqrt(given.sum(0)))
    overall = (strength - strength[took_part].mean()) * took_part if took_part.any() else strength
    return _predicts(centred[common], given[common], presented) or _predicts(overall[None], took_part[None], presented)


def _patterns(presented: Bools) -> Ints:
    """Numbers the different rows from 0."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in np.packbits(presented, axis=1)])


def _dealt_one_by_one(presented: Bools) -> bool:
    """On a small bank an adaptive test's candidates share sets of items too, but many sets, not built of modules."""
    varying = presented[presented.any(1) & ~presented.all(1)]
    return bool(_patterns(presented.T).max() >= _MANY_FORMS and 2 * _patterns(varying).max() >= len(varying))


def _is_routed(centred: Floats, given: Bools, forms: Ints) -> bool:
    """Whether the total of some module, a set of items that always come together, all but follows from the form."""
    modules = _patterns(given)
    for module in range(modules.max() + 1):
        takers = given[modules == module].any(0)
        total, sizes = centred[modules == module].sum(0)[takers], np.bincount(forms[takers])
        within = total @ total - ratio(np.bincount(forms[takers], total) ** 2, sizes).sum()
        spare = len(total) - np.count_nonzero(sizes)
        if spare >= _FEWEST_TO_TELL and within / spare < (1 - _DECIDING) * total.var(ddof=1):
            return True
    return False


def _predicts(centred: Floats, known: Bools, presented: Bools) -> bool:
    """Each pair of a measure and an item gives a chi-square on 1 df, if the items are dealt out at random."""
    dealt, n = presented.T.astype(np.float32), known.sum(1)[:, None]
    both = known.astype(np.float32) @ dealt
    variance = ratio(np.vecdot(centred, centred)[:, None], n - 1) * both * (1 - ratio(both, n))
    telling = (np.minimum(both, n - both) >= _HANDFUL) & (variance > 0)
    if not telling.any():
        return False
    # Items that always come together, as in booklets, are one piece of evidence.
    n_pairs = telling.sum() * (_patterns(presented[telling.any(0)]).max() + 1) / telling.any(0).sum()
    chance = 1 + _SURE * np.sqrt(2 / n_pairs) + _SURE**2 / 2 / n_pairs
    return bool(ratio((centred @ dealt) ** 2, variance)[telling].mean() > max(_TELLING, chance))
