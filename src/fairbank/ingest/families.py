"""Columns that are named and filled alike, and whether several such families can be one test."""

import glob
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from fairbank.core.arrays import Floats, evenly_spaced
from fairbank.core.errors import listed
from fairbank.core.sitting import MAX_ANSWERS
from fairbank.core.spelling import label_key, name_key
from fairbank.ingest.answers import States
from fairbank.ingest.cells import TextColumn, excluding
from fairbank.ingest.headers import matches_any
from fairbank.ingest.scoring import score_of

_ROWS = 2_000  # evenly spaced, and enough to judge by
_VALUES = 2 * MAX_ANSWERS  # likewise, of a column's distinct values
_SUFFIX = re.compile(r"(.*\d)(\D*)")
_PART = re.compile(r"\(?([a-l]|[ivx]+)?\)?")  # of a question, as in Q3b and Q3(ii)
_GRID = re.compile(r"(.*\d)[_.]\d+")  # Q23_1 is a row of the question Q23
_FINER = 15  # times as many different scores as the usual item has, which makes a column a measurement
_RELATED = 0.5  # the least correlation, corrected for unreliability, between parts of one test


def answers_in(column: TextColumn, states: States) -> set[str]:
    sample = column if len(column.values) <= _VALUES else replace(column, values=column.values[:_VALUES])
    return {
        label_key(text) for text, state in zip(sample.texts, states.in_column(sample), strict=True) if state is None
    }


def sampled_scores(column: TextColumn, states: States) -> Floats:
    """NaN where a cell is not a score."""
    n_rows = len(column.index)
    sample = column.take(np.arange(*evenly_spaced(n_rows, _ROWS).indices(n_rows)))
    cells = zip(sample.texts, states.in_column(sample), strict=True)
    return np.array([score_of(text) if state is None else None for text, state in cells], dtype=float)[sample.index]


@dataclass(eq=False)
class Family:
    columns: list[TextColumn]
    states: States

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def levels(self) -> list[list[float]]:
        """The ascending scores of each column that has any."""
        scores = ({score_of(cell) for cell in answers_in(column, self.states)} for column in self.columns)
        return [own for found in scores if (own := sorted(score for score in found if score is not None))]

    @property
    def numeric(self) -> bool:
        return 2 * len(self.levels) > len(self.columns)

    @property
    def like_scores(self) -> bool:
        """Ratings, numbered options and times have no 0. An item that everyone got right has only a 1."""
        return self.numeric and any(own[0] <= 0 or own == [1] for own in self.levels)

    @property
    def like_ratings(self) -> bool:
        """Many have a 1 and nobody a 0. Marks that merely happen to lack a 0 have few 1s either."""
        if not self.numeric or self.like_scores:
            return False
        return bool(np.count_nonzero(self.scores == 1) >= max(10, 0.03 * self.scores.size))

    @cached_property
    def scores(self) -> Floats:
        return np.array([sampled_scores(column, self.states) for column in self.columns])

    def __str__(self) -> str:
        names = listed(self.names) if len(self.names) < 3 else f"{listed(self.names[:1])} to {listed(self.names[-1:])}"
        if not self.numeric:
            return f"{names} (text)"
        return f"{names} ({min(own[0] for own in self.levels):g} to {max(own[-1] for own in self.levels):g})"

    def same_scale(self, other: "Family") -> bool:
        if not (self.numeric and other.numeric):
            return self.numeric == other.numeric
        own, others = ([levels[-1] for levels in family.levels] for family in (self, other))
        return self.like_ratings == other.like_ratings and min(own) <= max(others) and min(others) <= max(own)

    def measures_with(self, other: "Family") -> bool:
        """False if their sums plainly measure different things, or one family only repeats the other."""
        if min(len(self.columns), len(other.columns)) < 3 or not (
            self.numeric and other.numeric and (self.like_scores or other.like_scores)
        ):
            return True
        both = ~(np.isnan(self.scores).all(axis=0) | np.isnan(other.scores).all(axis=0))
        parts = [np.nan_to_num(family.scores[:, both]) for family in (self, other)]
        sums = [part.sum(axis=0) for part in parts]
        if both.sum() < 30 or not all(one.std() for one in sums):
            return True
        found = np.corrcoef(sums)[0, 1]
        # A questionnaire's own consistency is no evidence for it, so neither family is excused more than the other.
        least = _RELATED * max(map(alpha, parts)) * np.sqrt(min(map(len, parts)) / max(map(len, parts)))
        return bool(least - 3 / np.sqrt(both.sum()) < found < 0.999)


def alpha(scores: Floats) -> float:
    """Cronbach's, of items x candidates."""
    variance = scores.sum(axis=0).var()
    return float((1 - scores.var(axis=1).sum() / variance) / (1 - 1 / len(scores))) if variance else 0.0


def name_patterns(names: list[str]) -> list[str]:
    """Q1, Q12 and Q3.2b are named alike. Q1_time is not, where there is another column for Q1."""
    keys = list(map(name_key, names))
    parts = [match.groups() if (match := _SUFFIX.fullmatch(key)) else (key, "") for key in keys]
    stems = Counter(stem for stem, _ in parts)
    return [
        re.sub(r"\d.*", "#", stem) + (suffix if stems[stem] > 1 and not _PART.fullmatch(suffix) else "")
        for stem, suffix in parts
    ]


def families_of(columns: list[TextColumn], states: States) -> list[Family]:
    """The likeliest to be the test comes first. Where most names are unlike any other, those are one family."""
    patterns = name_patterns([column.name for column in columns])
    counts = Counter(patterns)
    worded = 2 * sum(counts[pattern] < 3 for pattern in patterns) > len(patterns)
    named: dict[str, list[TextColumn]] = defaultdict(list)
    for column, pattern in zip(columns, patterns, strict=True):
        named["" if worded and counts[pattern] < 3 else pattern].append(column)
    found = [part for pattern, own in named.items() for part in _by_scale(Family(own, states), not pattern)]
    found = [part for family in found for part in _by_trait(family)]
    return sorted(found, key=lambda one: (len(one.columns) < 3, not one.like_scores, -len(one.columns)))


def _by_scale(family: Family, worded: bool) -> list[Family]:
    """Parts ratings from 1 upwards from the scores and, among words, whatever is far larger than the rest."""
    if not family.like_scores:
        return [family]
    singles = [Family([column], family.states) for column in family.columns]
    top = median([own[-1] for own in family.levels if own[0] <= 0] or [1])
    levels = [one.levels[0] if one.levels else [0] for one in singles]
    rated = [own[0] == 1 and own[-1] > top + 1 and one.like_ratings for own, one in zip(levels, singles, strict=True)]
    rated = rated if sum(rated) > 1 else [False] * len(rated)
    large = [worded and (len(own) > 5 or own[0] > top) and own[-1] > 5 * top for own in levels]
    finest = _FINER * median(map(len, levels))
    large = [far or (worded and len(own) > finest) for far, own in zip(large, levels, strict=True)]
    if not any(rated + large):
        return [family]
    parts: dict[int, list[TextColumn]] = defaultdict(list)
    for at, column in enumerate(family.columns):
        parts[at if large[at] else -1 - rated[at]].append(column)
    return [Family(own, family.states) for own in parts.values()]


def _by_trait(family: Family) -> list[Family]:
    """A survey tool numbers its ratings on from the test. Parts those on another scale, or in a grid, if unrelated."""
    if not family.like_scores:
        return [family]
    stems = [match[1] if (match := _GRID.fullmatch(name)) else "" for name in family.names]
    sizes = Counter(stems)
    gridded = sum(sizes[stem] >= 3 for stem in stems if stem) + 3 > len(stems)  # then that is how items are named
    blocks: dict[tuple[str, bool], list[TextColumn]] = defaultdict(list)
    for column, stem in zip(family.columns, stems, strict=True):
        levels = Family([column], family.states).levels
        graded = any(own[-1] > 1 and own[-1] <= len(own) for own in levels)  # after a gap, it is a code such as 9
        blocks[stem if sizes[stem] >= 3 and not gridded else "", graded].append(column)
    parts = [Family(own, family.states) for _, own in sorted(blocks.items()) if len(own) >= 3]
    apart = [one for one in parts[1:] if _unrelated(parts[0], one)]
    if not apart:
        return [family]
    rest = excluding(family.columns, (column for one in apart for column in one.columns))
    return [Family(rest, family.states), *apart]


def _unrelated(one: Family, other: Family) -> bool:
    """Beyond doubt. A blank counts as the item's mean, so that booklets do not hide a relation."""
    parts = [np.ma.masked_invalid(family.scores) for family in (one, other)]
    centred = [(part - part.mean(axis=1, keepdims=True)).filled(0) for part in parts]
    sums, both = [part.sum(axis=0) for part in centred], np.count_nonzero(parts[0].count(0) * parts[1].count(0))
    if both < 30 or not all(own.std() for own in sums):
        return False
    # On one scale they may be a passage's questions, which agree among themselves more than with the rest.
    share = _RELATED / 2 if one.same_scale(other) else _RELATED
    least = share * np.sqrt(np.prod([max(alpha(part), 0) for part in centred]))
    return bool(np.corrcoef(sums)[0, 1] < least - 2 / np.sqrt(both))


def globs_for(wanted: list[str], names: list[str]) -> list[str]:
    """The shortest way found to match the wanted names and no other."""
    others = set(names) - set(wanted)
    alike: dict[str, list[str]] = defaultdict(list)
    for name, pattern in zip(names, name_patterns(names), strict=True):
        if name not in others:
            alike[pattern].append(name)
    found = []
    for own in alike.values():
        start, end = (glob.escape(re.sub(part, "", own[0])) for part in (r"\d.*", r".*\d"))
        tried = [f"{start}*{end}", f"{start}*", f"{start}[0-9]*{end}", f"{start}[0-9]*", f"{start}*[0-9]"]
        fitting = (
            one for one in tried if len(own) > 1 and one != "*" and all(matches_any(name, [one]) for name in own)
        )
        exact = next((one for one in fitting if not any(matches_any(name, [one]) for name in others)), None)
        found += [exact] if exact else own
    return found
