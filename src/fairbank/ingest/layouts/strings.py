"""A string of answers beside a string of keys, as in ENEM's microdata, which has such a pair for each test.

Forms put their questions in different orders. So a position is an item of its own on each form, unless the items table
says which question stands where, or `same_questions` that the order is one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairbank.core import limits
from fairbank.core.arrays import Bools, Codes, Ints
from fairbank.core.errors import Problem, listed, quoted
from fairbank.core.spelling import label_key, name_key
from fairbank.ingest.cells import TextColumn, TextTable, recode, strings
from fairbank.ingest.headers import ANSWER_STRINGS, EMAIL, SHORTEST_STRING, names_for
from fairbank.ingest.item_table import form_column
from fairbank.ingest.layouts.matrix import ResponseFile, ResponseMatrix, first_attempts
from fairbank.ingest.versions import marked_by_row

_ENEM = re.compile(r"txrespostas?(\w*)")
_LANGUAGE = 5  # ENEM's key has this many items in English, then as many in Spanish. TP_LINGUA says which were taken
_NOT_PRESENTED = 0  # in place of a character


@dataclass(frozen=True)
class _Test:
    name: str
    answers: TextColumn
    keys: TextColumn
    forms: TextColumn | None


class _Part(NamedTuple):
    """An item's cells on one form."""

    rows: Ints
    answers: Codes
    keys: Codes  # one, if these rows share it


def recognises(file: ResponseFile) -> bool:
    return bool(_tests(file)) or any(_ENEM.fullmatch(name_key(name)) for name in file.table.names)


def _tests(file: ResponseFile) -> list[_Test]:
    table, named = file.table, file.settings.columns
    tests = [
        _Test(match[1].upper(), column, keys, table.find([f"CO_PROVA_{match[1]}"]) or form_column(table, file.settings))
        for column in table.columns
        if (match := _ENEM.fullmatch(name_key(column.name))) and (keys := table.find([f"TX_GABARITO_{match[1]}"]))
    ]
    answers = table.find(named.response or ANSWER_STRINGS)
    keys = table.without(answers).find((*names_for("key", named), "keys", "key string"))
    if not tests and answers and keys and pc.max(pc.utf8_length(keys.values)).as_py() >= SHORTEST_STRING:
        return [_Test("", answers, keys, form_column(table, file.settings))]
    return tests


def read(file: ResponseFile) -> ResponseMatrix:
    table, settings, everything = file.table, file.settings, _tests(file)
    if not everything:
        rule = "It has strings of answers, a character per item, but no strings of keys."
        raise table.refusal(rule, "Keep the columns TX_GABARITO and CO_PROVA of each test.", "header")
    tests = _chosen(file, everything)
    about = table.without(*(column for test in everything for column in (test.answers, test.keys)))
    items = [(test, *item) for test in tests for item in _items(file, test)]
    cells = [column for _, column, _ in items]
    if not cells:
        raise table.refusal("Nobody in it has answers.", "Check that the export finished.")
    paper = first_attempts(
        about,
        cells,
        (*names_for("candidate_id", settings.columns), "NU_INSCRICAO", "NU_SEQUENCIAL", *EMAIL),
        None,
        settings,
        None,
        key=[key for _, _, key in items],
        status=["discounted" if test.name and key == "X" else "" for test, _, key in items],  # ENEM's annulled
        topic=[test.name if len(tests) > 1 else "" for test, _, _ in items],
    )
    return replace(paper, notes=tuple(_notes(file, tests)))


def _chosen(file: ResponseFile, tests: list[_Test]) -> list[_Test]:
    """Matched on the sum of tests in different subjects, every item of a group's weaker subject would be flagged."""
    wanted, names = file.settings.columns.response, [test.answers.name for test in tests]
    chosen = [test for test in tests if name_key(test.answers.name) in map(name_key, wanted or names)]
    remedy = f'Name one under [columns], as in response = "{names[-1]}".'
    if not chosen:
        raise file.table.refusal(f"Its strings of answers are {listed(names)}, not {listed(wanted)}.", remedy)
    if len(chosen) > 1 and not (wanted or file.settings.analysis.match_within):
        remedy += ' To audit all, each on its own total, set match_within = "topic" under [analysis].'
        file.problems.append(Problem(f"It holds several tests: {listed(names)}.", remedy, file.table.file))
    return chosen


def _notes(file: ResponseFile, tests: list[_Test]) -> Iterator[str]:
    if file.settings.same_questions is None and not any(item.positions for item in file.items):
        for test in tests:
            if (count := len(_forms(test)[0])) > 1:
                yield (
                    f"Each of the {count} forms in {quoted(test.answers.name)} has its own items, since a position may "
                    "hold different questions. To test a question on all its candidates, give an items table with "
                    "item_id, form and position or, if the order is the same, set same_questions = true."
                )


def _forms(test: _Test) -> tuple[list[str], Ints]:
    """Their labels, and each row's among them, or -1 for an absence. Without labels, each key is a form."""
    sat = ~test.answers.blank_values()[test.answers.index]
    forms = (test.forms or test.keys).mapped(str.upper)
    used = sorted(np.unique(forms.index[sat]).tolist(), key=forms.texts.__getitem__)
    numbers = np.full(len(forms.values), -1)
    numbers[used] = np.arange(len(used))
    labels = [forms.texts[at] if test.forms else str(n + 1) for n, at in enumerate(used)]
    return labels, np.where(sat, numbers[forms.index], -1)


def _items(file: ResponseFile, test: _Test) -> Iterator[tuple[TextColumn, str]]:
    """Each item's cells, and its key. If it has several keys, the cells are marked here."""
    labels, forms = _forms(test)
    answers, keys = _characters(file, test, forms >= 0)
    same = file.settings.same_questions or len(labels) == 1
    placed = any(item.positions for item in file.items)
    if placed and not test.forms:
        raise file.table.refusal("No column says which form each candidate sat.", 'Name it, as in form = "booklet".')
    if same and not placed:
        labels, forms = [""], np.minimum(forms, 0)
    elif len(labels) * keys.shape[1] > limits.ITEMS and not placed:
        rule = f"It has {len(labels):,} forms or keys, too many for each to have its own items."
        raise file.table.refusal(rule, "If a position is one question for everyone, set same_questions = true.")
    places: dict[str, list[_Part]] = defaultdict(list)
    for form, label in enumerate(labels):
        rows = np.flatnonzero(forms == form)
        own_answers, own_keys = answers[rows].T.copy(), keys[rows].T
        if not (varies := (own_keys != own_keys[:, :1]).any()):
            own_keys = own_keys[:, :1]
        if varies and not file.settings.same_questions:
            rule = f"Candidates on the form {quoted(label)} have different keys in {quoted(test.keys.name)}."
            raise file.table.refusal(rule, "If a position is one question for them all, set same_questions = true.")
        length = int(np.count_nonzero(own_keys.any(axis=1)))
        stem = "".join(f"{part}-" for part in (test.name, label) if part)
        ids = _placed(file, label, own_keys[:length, 0]) if placed else [f"{stem}Q{at + 1}" for at in range(length)]
        for at, item in enumerate(ids):
            places[item].append(_Part(rows, own_answers[at], own_keys[at]))
    cells, item_keys, mixed = {}, {}, {}
    for item, parts in places.items():
        cells[item] = _column(item, len(forms), [(part.rows, part.answers) for part in parts])
        found = set(b"".join(part.keys.tobytes() for part in parts)) - {_NOT_PRESENTED}
        item_keys[item] = chr(found.pop()) if len(found) == 1 else ""
        if not item_keys[item]:
            mixed[item] = cells[item], _column(item, len(forms), [(part.rows, part.keys) for part in parts])
    cells |= zip(mixed, marked_by_row(list(mixed.values()), file.settings), strict=True)
    return zip(cells.values(), item_keys.values(), strict=True)


def _column(item: str, n_rows: int, parts: list[tuple[Ints, Codes]]) -> TextColumn:
    index = np.zeros(n_rows, np.uint8)
    numbers = {_NOT_PRESENTED: 0} if sum(len(rows) for rows, _ in parts) < n_rows else {}
    for rows, characters in parts:
        table = np.zeros(128, np.uint8)
        for character in np.flatnonzero(np.bincount(characters)).tolist():
            table[character] = numbers.setdefault(character, len(numbers))
        index[rows] = recode(table, characters)
    return TextColumn(item, strings(chr(one) if one else "not presented" for one in numbers), index)


def _placed(file: ResponseFile, form: str, keys: Codes) -> list[str]:
    """The items table's ids in this form's order. Its positions may run on from another test's."""
    own = label_key(form)
    items = sorted((item for item in file.items if own in item.positions), key=lambda item: item.positions[own])
    if len({item.positions[own] for item in items}) != len(keys) or len(items) != len(keys):
        rule = f"The form {quoted(form)} has {len(keys)} questions, and the items table places {len(items)} on it."
        raise file.table.refusal(rule, "Give each of them a row there, with its own position.")
    for item, key in zip(items, keys.tobytes().decode(), strict=True):
        if (other := item.keys.get(own, key)).upper() != key:
            rule = f"On the form {quoted(form)} its key is {quoted(key)}, and the items table says {quoted(other)}."
            raise file.table.refusal(rule, "Correct its position or its key.", f"item {quoted(item.item_id)}")
    return [item.item_id for item in items]


def _characters(file: ResponseFile, test: _Test, sat: Bools) -> tuple[Codes, Codes]:
    """The answers and the keys, as rows x positions."""
    keys, needed = _grid(file.table, test.keys, 0)
    answers, given = _grid(file.table, test.answers, keys.shape[1])
    width = max(answers.shape[1], keys.shape[1])
    answers, keys = (np.pad(one, ((0, 0), (0, width - one.shape[1]))) for one in (answers, keys))
    language = file.table.find(["TP_LINGUA"]) if test.name == "LC" else None
    if language and (needed[sat] == 50).all():
        short, spanish = sat & (given == 45), language.where(lambda cell: label_key(cell) == "1")
        answers[short, _LANGUAGE:50], given = answers[short, :45], given + _LANGUAGE * short
        answers[spanish, :_LANGUAGE] = answers[~spanish, _LANGUAGE : 2 * _LANGUAGE] = _NOT_PRESENTED
    if len(odd := np.flatnonzero(sat & (given != needed))):
        rule = f"Its {quoted(test.answers.name)} has {given[odd[0]]:,} characters, and its key {needed[odd[0]]:,}."
        remedy = "Give every item a character, and keep leading zeros and spaces."
        raise file.table.refusal(rule, remedy, f"row {odd[0] + 1:,} of the data")
    return answers, keys


def _grid(table: TextTable, column: TextColumn, expected: int) -> tuple[Codes, Ints]:
    """Rows x positions, and each row's length. Outer spaces are unanswered items, unless the string is too long."""
    values = pc.ascii_upper(column.values)
    if pc.any(long := pc.greater(pc.binary_length(values), expected)).as_py():
        values = pc.if_else(long, pc.utf8_trim_whitespace(values), values)
    lengths = pc.binary_length(values).to_numpy()
    width = max(int(lengths.max()), 1)
    if width > limits.ITEMS or not pc.all(pc.string_is_ascii(values)).as_py():
        rule = f"It should have a letter, digit or sign for each of at most {limits.ITEMS:,} items."
        raise table.refusal(rule, "Correct it.", f"column {quoted(column.name)}")
    padded = pc.ascii_rpad(values, width, "\0").cast(pa.binary(width))
    grid = np.frombuffer(padded.buffers()[1], np.uint8, len(values) * width).reshape(-1, width)
    return grid[column.index], lengths[column.index]
