"""Responses as the latent model reads them: which candidates earned each level of each item, a chunk at a time.

A level is one of an item's distinct marks. Levels are numbered through the whole paper, item after item.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fairbank.core.arrays import Bools, Codes, Floats, Ints
from fairbank.core.sitting import OMITTED
from fairbank.matching.paper import Paper

MOST_LEVELS = 26  # an item with more has neighbouring marks merged

_SPARSE = 0.06  # below this share of ones, a sparse product is the faster
_CHUNK_ONES, _CHUNK_CELLS = 1 << 21, 1 << 26
_SMALL = 1 << 24  # cells, up to which a dense matrix is kept ready for multiplying and not as bytes
_NEGLIGIBLE = -60.0  # a log weight: smaller ones would be denormal numbers, which are slow


@dataclass(frozen=True)
class Chunk:
    """Some candidates of one cell."""

    cell: int
    rows: Ints
    earned: Any  # levels x candidates, 1 or 0: an array or a sparse one

    def who_earned(self, level: int) -> Ints:
        if isinstance(self.earned, np.ndarray):
            return np.flatnonzero(self.earned[level] > 0)  # several times faster than searching numbers
        return np.asarray(self.earned.indices[self.earned.indptr[level] : self.earned.indptr[level + 1]])

    def posterior(self, log_chances: Floats, log_density: Floats) -> tuple[Floats, float]:
        """Nodes x candidates, and their log-likelihood. `log_chances` is levels x nodes."""
        weights = log_chances.T @ self.earned
        weights += log_density[:, None]
        peak = weights.max(0)
        weights -= peak
        np.exp(np.maximum(weights, _NEGLIGIBLE, out=weights), out=weights)
        total = weights.sum(0)
        weights /= total
        return weights, float(peak.sum(dtype=float) + np.log(total).sum(dtype=float))


@dataclass(frozen=True)
class Indicators:
    """A cell is a set of candidates with a distribution of ability of its own. Items without variance are left out."""

    items: Ints  # their places in the paper
    n_levels: Ints
    marks: Floats  # per level
    counts: Floats  # cells x levels
    chunks: list[Chunk]

    @classmethod
    def of(cls, paper: Paper, items: Bools, rows: Ints, cell: Ints | None = None, n_cells: int = 1) -> Self:
        """`rows` ascend, and any `cell` follows them. An item that was not reached counts as not given."""
        cell = np.zeros(len(rows), np.intp) if cell is None else cell
        by_code = paper.select(items, rows).tally(paper.n_codes, cell, n_cells) * paper.given[:, None]
        marks, n = paper.responses.marks[items], by_code.sum(2)
        rank = _ranks(marks, n)
        n_levels = rank.max(1, initial=-1) + 1
        varies = n_levels > 1
        level = (rank[varies] + (n_levels[varies].cumsum() - n_levels[varies])[:, None]).astype(np.int32)
        seen = rank[varies] >= 0
        counts = np.zeros((n_levels[varies].sum(), n_cells))
        np.add.at(counts, level[seen], by_code[varies][seen])
        means = np.bincount(level[seen], (marks * n)[varies][seen]) / counts.sum(1)
        places = np.flatnonzero(items)[varies]
        chunks = list(_chunks(paper, places, level, rows, cell, counts)) if len(places) else []
        return cls(places, n_levels[varies], means, counts.T, chunks)

    @cached_property
    def first_level(self) -> Ints:
        return np.asarray(self.n_levels.cumsum() - self.n_levels)

    @cached_property
    def n_given(self) -> Floats:
        """Candidates per item."""
        return np.add.reduceat(self.counts.sum(0), self.first_level)

    @cached_property
    def sizes(self) -> Floats:
        """Candidates per cell."""
        cells, sizes = np.array([(chunk.cell, len(chunk.rows)) for chunk in self.chunks]).T
        return np.bincount(cells, sizes, len(self.counts)).astype(float)


def _ranks(marks: Floats, n: Floats) -> Ints:
    """Items x codes: the rank of each code's marks among those earned on the item, or -1."""
    item, code = np.nonzero(n)
    order = np.lexsort((marks[item, code], item))
    item, code = item[order], code[order]
    first = item.searchsorted(item)
    rises = np.cumsum(np.diff(marks[item, code], prepend=-np.inf) > 1e-9)
    rank = np.full(marks.shape, -1)
    rank[item, code] = rises - rises[first]
    for many in np.flatnonzero(rank.max(1, initial=-1) >= MOST_LEVELS):
        seen = rank[many] >= 0
        sizes = np.bincount(rank[many, seen], n[many, seen])
        band = ((sizes.cumsum() - sizes / 2) * MOST_LEVELS // sizes.sum())[rank[many, seen]]
        rank[many, seen] = np.unique(band, return_inverse=True)[1]
    return rank


def _chunks(paper: Paper, items: Ints, level: Ints, rows: Ints, cell: Ints, counts: Floats) -> Iterator[Chunk]:
    n_levels, each = len(counts), counts.sum() / len(rows)
    sparse, small = each < _SPARSE * n_levels, n_levels * len(rows) <= _SMALL
    width = max(int(min(_CHUNK_ONES / (each if sparse else n_levels) * counts.shape[1], _CHUNK_CELLS / len(items))), 1)
    for start in range(0, len(rows), width):
        some, cells = rows[start : start + width], cell[start : start + width]
        piece = paper.responses.codes[items, some[0] : some[-1] + 1]
        for number in np.unique(cells).tolist():
            members = some[cells == number]
            codes = piece.take(members - some[0], axis=1)
            if sparse:
                yield Chunk(number, members, sparse_earned(codes, level, n_levels))
            else:
                earned = np.zeros((n_levels, len(members)), np.float32 if small else np.uint8)
                earned[_ones(codes, level)] = 1
                yield Chunk(number, members, earned)


def sparse_earned(codes: Codes, level: Ints, n_levels: int) -> Any:
    """Levels x candidates, 1 or 0. `level` is items x codes."""
    from scipy.sparse import csr_array  # slow to load, and most audits never need it

    ones = _ones(codes, level)
    return csr_array((np.ones(len(ones[0]), np.float32), ones), (n_levels, codes.shape[1]))


def _ones(codes: Codes, level: Ints) -> tuple[Ints, Ints]:
    """The level and the candidate of each response that was given."""
    given = np.flatnonzero(codes >= OMITTED)
    item, who = np.divmod(given, codes.shape[1])
    return level[item, codes.ravel()[given]], who.astype(np.int32)
