"""A sitting's items as the analysis sees them, and the passes over their responses.

Nothing else in the analysis costs time in proportion to candidates x items.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property, reduce
from itertools import pairwise
from math import gcd, lcm
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairbank.core.arrays import Bools, Codes, Floats, Ints, evenly_spaced
from fairbank.core.sitting import NOT_PRESENTED, OMITTED, Responses, Sitting
from fairbank.matching.delivery import few_share_a_form, marks_choose_items

_EXACT_STEPS = 1000  # a paper whose marks need more steps than this is matched on rounded marks
_MOST_STEPS = 5000
_OWN_TOTAL = 0.97  # a correlation that no other measure reaches, and an ability estimate from these items does
_PIECE = 1 << 17  # responses at a time: few enough to stay in the processor's cache
_MOST_THREADS = 4
_SAMPLE = 5_000  # candidates, who are enough to show how the items were chosen
_AT_A_TIME = 12  # items, which then divide evenly into twos, threes, fours or sixes
_MANY = 1 << 14  # candidates, from which it pays to treat each item in the way that suits it


@dataclass(frozen=True)
class ResponseSubset:
    """Some candidates' responses to some items."""

    codes: Codes
    items: Ints
    rows: Ints  # ascending

    def total(self, table: NDArray[Any]) -> NDArray[Any]:
        """Per candidate, the sum of table[item, code] over the items."""
        return np.concatenate(self._on_each_core(lambda part, _: part._total(table)))

    def tally(self, n_codes: int, cell: Ints, n_cells: int) -> Floats:
        """Items x codes x cells: how many candidates of each cell gave each response."""
        return reduce(np.add, self._on_each_core(lambda part, rows: part._tally(n_codes, cell[rows], n_cells)))

    def _on_each_core(self, work: Callable[["ResponseSubset", slice], NDArray[Any]]) -> list[NDArray[Any]]:
        """Shares out the candidates, where there are enough."""
        n_parts = min(len(self.rows) // _PIECE, os.cpu_count() or 1, _MOST_THREADS)
        if n_parts < 2:
            return [work(self, slice(None))]
        parts = [slice(*edges) for edges in pairwise(np.linspace(0, len(self.rows), n_parts + 1, dtype=int))]
        with ThreadPoolExecutor(n_parts) as pool:
            return list(pool.map(lambda rows: work(replace(self, rows=self.rows[rows]), rows), parts))

    def _total(self, table: NDArray[Any]) -> NDArray[Any]:
        narrow = table.dtype.kind == "i" and np.abs(table[self.items]).max(1, initial=0).sum() < 1 << 15
        totals = np.zeros(len(self.rows), np.int16 if narrow else table.dtype)
        for items, rows, piece in self._pieces(height=1):
            values = table[self.items[items]].astype(totals.dtype)
            if len(piece) == 1 and np.count_nonzero(values) <= 2:  # comparing is several times faster than looking up
                for code in np.flatnonzero(values).tolist():
                    gave = piece[0] == code
                    totals[rows] += gave.view(np.int8) if values[0, code] == 1 else gave * values[0, code]
            else:
                offsets = np.arange(len(piece))[:, None] * table.shape[1]
                totals[rows] += values.take(piece + offsets).sum(0, dtype=totals.dtype)
        return totals.astype(table.dtype)

    def _tally(self, n_codes: int, cell: Ints, n_cells: int) -> Floats:
        counts = np.zeros((len(self.items), n_codes, n_cells))
        # Several items' responses are counted at the cost of one as the digits of a byte, while their table is small.
        most_patterns = min(256, min(len(self.rows), _PIECE) // (2 * n_cells))
        for items, rows, piece in self._pieces(height=_AT_A_TIME):
            lowest = int(piece.min())
            base = int(piece.max()) - lowest + 1
            into, digits = counts[items, lowest : lowest + base], piece - np.uint8(lowest)
            if len(self.rows) < _MANY:
                into += _count(digits, base, cell[rows], n_cells)
                continue
            together = max(n for n in (1, 2, 3, 4, 6) if n == 1 or base**n <= most_patterns)
            for top in range(0, len(piece), together):
                joint = digits[top : top + together]
                pattern = reduce(lambda high, low: high * np.uint8(base) + low, joint)
                by_pattern = _count(pattern[None], base ** len(joint), cell[rows], n_cells)[0]
                into[top : top + together] += _digits(base, len(joint)) @ by_pattern.astype(np.float32)  # exact
        return counts

    def _pieces(self, height: int) -> Iterator[tuple[slice, slice, Codes]]:
        """`height` items at a time where there are many candidates, and otherwise as many as fit."""
        if len(self.rows) < _MANY:
            height = _PIECE // max(len(self.rows), 1)
        for start in range(0, len(self.rows), _PIECE):
            rows = slice(start, start + _PIECE)
            first, within = self.rows[start], self.rows[rows] - self.rows[start]
            for top in range(0, len(self.items), height):
                piece = self.codes[self.items[top : top + height], first : first + within[-1] + 1]
                gapless = piece.shape[1] == len(within)
                yield slice(top, top + height), rows, piece if gapless else piece.take(within, axis=1)


def _count(piece: Codes, n_codes: int, cell: Ints, n_cells: int) -> Ints:
    index = np.multiply(piece, n_cells, dtype=np.intp)
    index += cell
    if len(piece) > 1:
        index += np.arange(len(piece))[:, None] * (n_codes * n_cells)
    return np.bincount(index.ravel(), minlength=len(piece) * n_codes * n_cells).reshape(-1, n_codes, n_cells)


@cache
def _digits(base: int, places: int) -> Floats:
    """Places x digits x numbers: 1 where the number has that digit in that place."""
    return np.asarray(np.indices((base,) * places).reshape(places, 1, -1) == np.arange(base)[:, None], np.float32)


@dataclass(frozen=True)
class Paper:
    responses: Responses
    scored: Bools
    max_score: Floats
    forms: Ints | None = None
    external_score: Floats | None = None

    @classmethod
    def of(cls, sitting: Sitting) -> "Paper":
        scored, max_score = (sitting.items["status"] == "scored").to_numpy(), sitting.items["max_score"].to_numpy(float)
        return cls(sitting.responses, scored, max_score, sitting.forms, sitting.external_score)

    @property
    def n_codes(self) -> int:
        return int(self.responses.marks.shape[1])

    @property
    def n_candidates(self) -> int:
        return int(self.responses.codes.shape[1])

    @property
    def everyone(self) -> Ints:
        """Every candidate's row."""
        return np.arange(self.n_candidates)

    @cached_property
    def presented(self) -> Bools:
        """Per code: the item was put in front of the candidate."""
        return np.asarray(np.arange(self.n_codes) != NOT_PRESENTED)

    @cached_property
    def given(self) -> Bools:
        """Per code: the candidate counts in the item's test."""
        return np.arange(self.n_codes) >= OMITTED

    @cached_property
    def incomplete(self) -> Bools:
        """Per item: somebody was not presented with it."""
        return np.asarray(self.responses.codes.min(1, initial=OMITTED) == NOT_PRESENTED)

    @cached_property
    def is_adaptive(self) -> bool:
        """Whether marks predict who is given other items."""
        varies = (self.incomplete & self.scored).any()
        return bool(varies and marks_choose_items(self._sample(), self.responses.marks[self.scored]))

    @property
    def each_has_own_items(self) -> bool:
        """Too few may then share any two items for the data to show whether the test was adaptive."""
        return bool(2 * (self.incomplete & self.scored).sum() >= self.scored.sum() and few_share_a_form(self._sample()))

    def _sample(self) -> Codes:
        return self.responses.codes[:, evenly_spaced(self.n_candidates, _SAMPLE)][self.scored]

    @cached_property
    def available(self) -> Floats:
        """Per item, the marks at stake: the most that it earns, and any that a wrong answer costs."""
        return np.asarray(self.max_score - self.responses.marks.min(1, initial=0))

    @cached_property
    def unit(self) -> float:
        """The marks in one step of the matching score: if practical, the largest that divides every mark."""
        marks = [Fraction(mark).limit_denominator(1000) for mark in np.unique(self.responses.marks).tolist()]
        exact = gcd(*(mark.numerator for mark in marks)) / lcm(*(mark.denominator for mark in marks)) or 1.0
        total = float(self.available.sum())
        if total <= _EXACT_STEPS * exact:
            return exact
        return max(exact, float(np.median(self.available)) / 3, total / _MOST_STEPS)

    @cached_property
    def steps(self) -> Ints:
        """Items x codes: the marks, in units."""
        return np.asarray(np.rint(self.responses.marks / self.unit), np.int32)

    @cached_property
    def exact(self) -> bool:
        return np.allclose(self.steps * self.unit, self.responses.marks, rtol=0, atol=1e-9)

    @cached_property
    def external_is_own_total(self) -> bool:
        """As when the total is standardised or scaled. The items' DIF is then in the external score too."""
        if self.external_score is None:
            return False
        total = self.total_marks(self.select(self.scored, self.everyone))
        varies = np.ptp(total) and np.ptp(self.external_score)
        return bool(varies and abs(np.corrcoef(total, self.external_score)[0, 1]) >= _OWN_TOTAL)

    def select(self, items: Bools, rows: Ints) -> ResponseSubset:
        return ResponseSubset(self.responses.codes, np.flatnonzero(items), rows)

    def total_marks(self, selection: ResponseSubset) -> Floats:
        return selection.total(self.steps) * self.unit if self.exact else selection.total(self.responses.marks)

    @cached_property
    def most_marks(self) -> float:
        """That any candidate could earn."""
        return float(self.total_presented(self.max_score, self.scored, self.everyone).max())

    def total_presented(self, values: Floats, items: Bools, rows: Ints) -> Floats:
        """Per candidate, the sum of a value per item over those of these items that they were presented with."""
        partly = self.select(items & self.incomplete, rows).total(values[:, None] * self.presented)
        return np.asarray(partly + values[items & ~self.incomplete].sum())
