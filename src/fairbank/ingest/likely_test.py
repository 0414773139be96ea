"""Which families of columns are likeliest to be the test. `init` proposes them, and so does an audit's refusal."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from fairbank.core.arrays import Floats
from fairbank.core.errors import quoted
from fairbank.ingest.answers import States
from fairbank.ingest.cells import TextColumn, excluding
from fairbank.ingest.families import Family, alpha, families_of, name_patterns, sampled_scores
from fairbank.ingest.headers import is_about_candidates, is_total
from fairbank.ingest.layouts.matrix import ResponseMatrix
from fairbank.ingest.totals import misfits, rounding_of

FEWEST_LEVELS = 4  # a column with fewer could equal a sum by chance
_MOST_LEVELS = 30  # of an item's scores; more are times or measurements
_MOST_FAMILIES = 8  # whose every combination is tried against the totals
_MOST_TOTALS = 200
_ONE_TEST = 0.7  # the correlation, corrected for unreliability, at which two scales are parts of one test


class LikelyTest(NamedTuple):
    families: list[Family]  # all but the sums of other columns
    chosen: list[Family]
    total: str | None  # the column that they add up to
    evidence: str
    sure: bool


def likely_test(paper: ResponseMatrix, possible: list[TextColumn], states: States, n_keys: int = 0) -> LikelyTest:
    families = families_of(excluding(possible, _sums(possible, states)), states)
    keyed = [one for one in families if len(one.columns) == n_keys and not one.like_scores]
    everything, sure, own_total = paper.table.columns + paper.about_candidates, True, None
    if len(keyed) == 1:
        chosen, evidence = keyed, "as many as there are keys"
    elif summed := _summing(families, everything, states):
        chosen, total = summed
        evidence = f"they add up to {quoted(total)}"
        wider = _likeliest(families)[0]
        if set(chosen) < set(wider) and not is_total(total):  # it may be a section's
            sure = bool(_summing([one for one in wider if one not in chosen], everything, states))
            chosen, evidence = wider, f"they measure the same, and {quoted(total)} adds up only some of them"
        else:
            own_total = total
    else:
        chosen, sure = _likeliest(families)
        evidence = "named and filled alike" if sure else "the file does not show which of these are the test"
    return LikelyTest(families, chosen, own_total, evidence, sure)


def _sums(columns: list[TextColumn], states: States) -> list[TextColumn]:
    """Those that are the sum of a run of the others, whatever they are called."""
    if all(len(column.values) < FEWEST_LEVELS for column in columns):
        return []
    scores = np.nan_to_num(Family(columns, states).scores)
    weights = np.random.default_rng(0).integers(1, 1 << 20, scores.shape[1])
    prints = np.rint(np.clip(scores, -1e6, 1e6) * 100).astype(np.int64) @ weights  # these add up as the columns do
    largest = np.argsort(prints)[-_MOST_TOTALS:]
    found: list[int] = []
    for suspect in largest[prints[largest] > 1.5 * np.median(prints)]:  # subtotals first: they interrupt the total
        others = np.delete(prints, [*found, suspect])
        ends = np.append(0, others.cumsum())
        summed = prints[suspect] not in others and np.isin(ends + prints[suspect], ends).any()
        if summed and len(np.unique(scores[suspect])) >= FEWEST_LEVELS:
            found.append(suspect)
    return [columns[position] for position in found]


def _summing(families: list[Family], columns: list[TextColumn], states: States) -> tuple[list[Family], str] | None:
    """The most columns that some other column is the total of, on any scale, and its name."""
    parts = [one for one in families if one.numeric][:_MOST_FAMILIES]
    sums = np.array([np.nansum(one.scores, axis=0) for one in parts])
    in_families = [column for one in families if len(one.columns) > 2 for column in one.columns]
    found = []
    for column in excluding(columns, in_families):
        if len(column.values) < FEWEST_LEVELS:
            continue
        total = sampled_scores(column, states)
        given = ~np.isnan(total)
        if len(np.unique(total[given])) < FEWEST_LEVELS or given.sum() < 20:
            continue
        others = [at for at, one in enumerate(parts) if column.name not in one.names]
        fitting: list[tuple[int, ...]] = []
        for subset in (one for size in range(len(others)) for one in combinations(others, size + 1)):
            own, count = sums[list(subset)].sum(axis=0), sum(len(parts[at].columns) for at in subset)
            if count < 3 or _correlation(own, total) < 0.9 or any(set(one) < set(subset) for one in fitting):
                continue
            slack = rounding_of(np.nan_to_num(np.concatenate([parts[at].scores for at in subset])))
            if (wrong := misfits(own[given], total[given], slack)) <= 0.05 * given.sum():
                fitting.append(subset)
                merit = (count, np.isclose(own, total).mean() > 0.9, -wrong, len(column.values))
                found.append((merit, [parts[at] for at in subset], column.name))
    return max(found, key=lambda one: one[0])[1:] if found else None


def _correlation(one: Floats, other: Floats) -> float:
    both = ~np.isnan(one + other)
    return float(np.corrcoef(one[both], other[both])[0, 1]) if both.any() and one[both].std() * other[both].std() else 0


def _likeliest(families: list[Family]) -> tuple[list[Family], bool]:
    """With no total to go by: the scores, with whatever measures the same. And whether there is no rival."""
    scores = [one for one in families if one.numeric and np.median(list(map(len, one.levels))) <= _MOST_LEVELS]
    scores = [one for one in scores if not one.like_ratings]
    large = [one for one in scores if len(one.columns) > 2 and one.like_scores]
    if not large:
        scores = large = families
    right_or_wrong = [one for one in large if one.numeric and max(own[-1] for own in one.levels) == 1]
    main = (right_or_wrong or large)[0]
    chosen, rivals = [], []
    for one in scores:
        worded = len(one.columns) < 3 and not any(map(str.isdigit, one.names[0]))
        if one is main or (not worded and main.same_scale(one) and main.measures_with(one)):
            chosen.append(one)
        elif main.like_scores and one.numeric and not is_about_candidates(one.names[0]):
            parts = [np.nan_to_num(family.scores) for family in (main, one)]
            found = _correlation(*(part.sum(axis=0) for part in parts))
            reliability = np.prod([max(alpha(part), 0.3) if len(part) > 2 else 0.5 for part in parts])
            related = _ONE_TEST * np.sqrt(reliability) <= found
            # Numbered on from the test, they may be ratings, or its own essays or miscoded items.
            alike = main.same_scale(one) or len(set(name_patterns([main.names[0], one.names[0]]))) == 1
            if related and not worded and found < 0.95:
                chosen.append(one)
            elif found < 0.999 and (related or (one in large and (alike or not right_or_wrong))):
                rivals.append(one)
    return chosen, not rivals
