"""A file's cells as text. A column is its distinct values and an index, so rules run on values and not on cells."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.errors import InputError, Problem
from fairbank.core.spelling import name_key, number

_NAME = r"[^\d@]*[^\d\s] +[^\d\s][^\d@]*"  # two words or more, and no digit


def strings(texts: Iterable[str]) -> pa.Array:
    return pa.array(texts, pa.string())


def narrow(index: Ints, n_values: int) -> Ints:
    return index.astype(np.min_scalar_type(n_values), copy=False)


@dataclass(frozen=True)
class TextColumn:
    name: str
    values: pa.Array  # text, "" for a blank; each is in use, and few if any repeat
    index: Ints  # per row, a position in `values`
    value_labels: Mapping[str, str] = field(default_factory=dict)  # from SPSS and Stata
    user_missing: frozenset[str] = frozenset()

    @staticmethod
    def of(name: str, cells: Iterable[str]) -> "TextColumn":
        encoded = strings(cells).dictionary_encode()
        return TextColumn(name, encoded.dictionary, narrow(encoded.indices.to_numpy(), len(encoded.dictionary)))

    @staticmethod
    def stacked(name: str, parts: Sequence["TextColumn"]) -> "TextColumn":
        if len(parts) < 2:
            return replace(parts[0], name=name) if parts else TextColumn.of(name, [])
        if any(part.value_labels != parts[0].value_labels for part in parts):
            parts = [part.labelled() for part in parts]
        merged = pa.concat_arrays([part.values for part in parts]).dictionary_encode()
        positions = narrow(merged.indices.to_numpy(), len(merged.dictionary))
        tables = np.split(positions, np.cumsum([len(part.values) for part in parts[:-1]]))
        index = np.concatenate([recode(table, part.index) for table, part in zip(tables, parts, strict=True)])
        return replace(parts[0], name=name, values=merged.dictionary, index=index)

    @cached_property
    def texts(self) -> list[str]:
        return [text.strip() for text in self.values.to_pylist()]

    def cell(self, row: int) -> str:
        return str(self.values[int(self.index[row])].as_py()).strip()

    def cells(self) -> list[str]:
        return [self.texts[position] for position in self.index.tolist()]

    def counts(self) -> Ints:
        return np.bincount(self.index, minlength=len(self.values))

    def blank_values(self) -> Bools:
        lengths = pc.binary_length(pc.utf8_trim_whitespace(self.values))
        return np.asarray(lengths.to_numpy() == 0)

    def numbers(self) -> Floats:
        """Per row, with 0 for whatever is not a number."""
        return np.array([number(text) or 0.0 for text in self.texts])[self.index]

    def where(self, test: Callable[[str], bool]) -> Bools:
        return np.array([test(text) for text in self.texts], dtype=bool)[self.index]

    def mapped(self, change: Callable[[str], str]) -> "TextColumn":
        texts = list(map(change, self.texts))
        if len(set(texts)) == len(texts):
            return TextColumn(self.name, strings(texts), self.index)
        changed = TextColumn.of(self.name, texts)
        return replace(changed, index=recode(changed.index, self.index))

    def take(self, rows: Ints) -> "TextColumn":
        """These rows, with a blank for row -1."""
        values, index = self.values, self.index
        if len(rows) and rows.min() < 0:
            values = pa.concat_arrays([values, pa.array([""])])
            index = narrow(index, len(values))
            index = np.append(index, index.dtype.type(len(values) - 1))
        return replace(self, values=values, index=index.take(rows)).compacted()

    def merged(self, keys: pa.Array) -> "TextColumn":
        """With one value for all those that share a key."""
        encoded = keys.dictionary_encode()
        if len(encoded.dictionary) == len(keys):
            return self
        numbers = encoded.indices.to_numpy()
        first = np.unique(numbers, return_index=True)[1]
        return replace(self, values=self.values.take(first), index=recode(narrow(numbers, len(first)), self.index))

    def compacted(self) -> "TextColumn":
        """Without the values that no row has."""
        used = _in_use(self.index, len(self.values))
        if used.all():
            return self
        positions = narrow(np.cumsum(used) - used, int(used.sum()))
        return replace(self, values=self.values.take(np.flatnonzero(used)), index=recode(positions, self.index))

    def labelled(self) -> "TextColumn":
        """With value labels in place of the stored codes."""
        return self.mapped(lambda text: self.value_labels.get(text, text)) if self.value_labels else self


def combined(name: str, change: Callable[..., str], first: TextColumn, *others: TextColumn) -> TextColumn:
    """`change` of each row's cells in these columns. It is called once for each combination that occurs."""
    index = first.index
    together: list[tuple[str, ...]] = [(text,) for text in first.texts]
    for column in others:
        size = len(column.values)
        index = narrow(index, len(together) * size) * np.min_scalar_type(size).type(size) + column.index
        if len(together) * size <= 1 << 16:
            used = np.flatnonzero(in_use := _in_use(index, len(together) * size))
            index = recode(narrow(np.cumsum(in_use) - in_use, len(used)), index)
        else:
            used, index = np.unique(index, return_inverse=True)
        together = [(*together[at // size], column.texts[at % size]) for at in used.tolist()]
    changed = TextColumn.of(name, [change(*row) for row in together])
    return replace(changed, index=recode(changed.index, index))


def excluding(columns: Iterable[TextColumn], unwanted: Iterable[TextColumn | None]) -> list[TextColumn]:
    dropped = set(map(id, unwanted))
    return [column for column in columns if id(column) not in dropped]


def recode(table: Ints, index: Ints) -> Ints:
    """`table[index]`. On bytes, `translate` is several times faster than NumPy, which first widens the index."""
    if table.dtype == index.dtype == np.uint8 and len(table) <= 256:
        return np.frombuffer(index.tobytes().translate(table.tobytes().ljust(256, b"\0")), np.uint8)
    return table.take(index)


def _in_use(index: Ints, n_values: int) -> Bools:
    if index.dtype == np.uint8 and n_values <= 256:
        cells = index.tobytes()
        return np.array([value in cells for value in range(n_values)], dtype=bool)
    return np.bincount(index, minlength=n_values) > 0


def cell_text(cell: Any) -> str:
    """A typed cell as a text file would hold it: 7.0 is 7, and a missing number is blank."""
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{cell:.0f}" if cell.is_integer() else f"{float(str(cell)):.15g}"
    return "" if cell is None else str(cell)


@dataclass(frozen=True)
class TextTable:
    file: str
    columns: list[TextColumn]

    def __len__(self) -> int:
        return len(self.columns[0].index) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def refusal(self, rule: str, remedy: str, place: str = "") -> InputError:
        return InputError(Problem(rule, remedy, self.file, place))

    def find(self, names: Iterable[str]) -> TextColumn | None:
        """The column that has the earliest of these names, in any spelling."""
        columns = {name_key(column.name): column for column in reversed(self.columns)}
        return next((columns[key] for key in map(name_key, names) if key in columns), None)

    def without(self, *unwanted: TextColumn | None) -> "TextTable":
        return TextTable(self.file, excluding(self.columns, unwanted))

    def take(self, rows: Ints) -> "TextTable":
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return TextTable(self.file, [column.take(rows) for column in self.columns])


def id_keys(ids: TextColumn) -> pa.Array:
    """Per distinct id: without case, outer spaces, or what a spreadsheet adds to a number or to protect one."""
    keys = pc.utf8_lower(pc.utf8_trim(ids.values, " \t\r\n\xa0\u200b\u3000'=\""))
    if pc.any(pc.or_(pc.ends_with(keys, ".0"), pc.ends_with(keys, ",0"))).as_py():
        return pc.replace_substring_regex(keys, r"^(\d+)[.,]0$", r"\1")
    return keys


def holds_names(column: TextColumn) -> bool:
    return bool((pc.mean(pc.match_substring_regex(column.values, f"^{_NAME}$")).as_py() or 0) > 0.5)


def masked(text: str) -> str:
    """An address may be the only id that an export has. It joins the tables, but like a name is never shown whole."""
    if re.fullmatch(_NAME, text):
        return f"{text[:2]}…"
    return f"{text[:2]}…@…" if "@" in text else text


def overlap(one: TextColumn, other: TextColumn) -> int:
    own, others = (pc.utf8_ltrim(id_keys(column), "0") for column in (one, other))
    return int(pc.sum(pc.is_in(own.filter(pc.not_equal(own, "")).unique(), others)).as_py() or 0)


def identifies(column: TextColumn) -> bool:
    """Whether it is an id that should never repeat, as opposed to a name or a column left blank."""
    keys = id_keys(column)
    coded = pc.all(pc.match_substring_regex(keys, r"[0-9@]")).as_py()
    return bool(coded) and len(keys.unique()) >= 0.8 * len(column.index)
