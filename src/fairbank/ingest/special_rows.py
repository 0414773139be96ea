"""Rows among the candidates' that are no candidate's: keys, maxima, means and the like."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from fairbank.core.arrays import Ints
from fairbank.core.errors import quoted
from fairbank.core.spelling import label_key, name_key, number
from fairbank.ingest.cells import TextColumn, TextTable, overlap
from fairbank.ingest.headers import is_about_candidates, is_among, is_personal
from fairbank.ingest.layouts.matrix import items_table
from fairbank.settings import Settings

_MARKS = "(points?|marks?|scores?|pts)"
_KEYS = re.compile(r"(answer|scoring)?keys?|correctanswers?")
_PLAINLY_SUMMARY = re.compile(
    rf"(total|max(imum)?|possible|available|full|mean|average){_MARKS}(possible|available)?|{_MARKS}(possible|available)"
    r"|(grand|class|overall|item)(total|mean|average)|outof|(total|max(imum)?)possible|maximum|standarddeviation"
)
_MAYBE_SUMMARY = re.compile(r"totals?|sum|max|mean|average|avg|median|sd|stdev|stddev|min(imum)?|count")
_HINT = "key|answer|total|ma[xr]|point|score|pts|mean|av|out|sum|median|sd|dev|min|count"  # each label has one
_MAXIMA = re.compile(  # two words together, since Maxime and Punt are names
    r"(?=.*(m[aá]x|maks|massim|höchst|möglich|erreichbar|gesamt|total))"
    r".*(punkt(e|zahl|ów|y)|punt(en|os|aje|uaci|eggio)|pont(os|uaç)|points|po[äe]ng|\bnot[ae]\b)"
)
_FEWEST_ITEMS = 5  # at their maxima, for that to be evidence
_MOST_ALIKE = 3  # rows with one label; more are a category, such as the state SD
_SPARSE = 20  # rows, for a column with so few cells to be one of labels
_ROWS = 2_000  # enough to show what is ordinary
_FIRST = 3  # columns that are searched for labels whatever their names


def without_special_rows(
    table: TextTable, ids: TextColumn | None, settings: Settings, roll: TextColumn | None
) -> tuple[TextTable, TextTable | None, tuple[str, ...]]:
    """The candidates' rows, the keys as an items table, and the summary rows' ids. `roll`: the candidates table's."""
    labelled = list(_labelled_rows(table, ids))
    ordinary = np.ones(len(table), dtype=bool)
    ordinary[[row for row, _ in labelled]] = False
    summaries = dict(_maxima(table, ids, np.flatnonzero(ordinary), settings))
    ordinary[list(summaries)] = False
    if ordinary.all() or not ordinary.any():
        return table, None, ()
    keys: dict[int, TextTable] = {}
    for row, labels in labelled:
        rest, label = table.without(labels, ids), name_key(labels.cell(row))
        if not _KEYS.fullmatch(label):
            if _is_summary(rest, row, labels, np.flatnonzero(ordinary)[:_ROWS], labels is (ids or table.columns[0])):
                summaries[row] = (ids.cell(row) if ids else "") or f"{label} {row}"
        elif label != "key" or not _is_candidate(rest, row, ids, settings, roll):
            keys[row] = key_row(rest, row, settings)
    if len({tuple(map(label_key, one.columns[1].cells())) for one in keys.values()}) > 1:
        raise table.refusal("It has several rows of keys, which differ.", "Keep one, or give each version a file.")
    rows = np.delete(np.arange(len(table)), [*keys, *summaries])
    return table.take(rows), next(iter(keys.values()), None) or None, tuple(summaries.values())


def key_row(table: TextTable, row: int, settings: Settings) -> TextTable:
    """As an items table."""
    keyed = [column for column in table.columns if column.name and column.cell(row)]
    if 2 * sum(any(map(str.isdigit, column.name)) for column in keyed) > len(keyed):  # else "school" may be an item
        keyed = [column for column in keyed if not _about_candidates(column, settings)]
    return items_table(table.file, item_id=[one.name for one in keyed], key=[one.cell(row) for one in keyed])


def _about_candidates(column: TextColumn, settings: Settings) -> bool:
    named = is_among(column.name, settings.candidate_columns())
    return named or is_personal(column.name) or is_about_candidates(column.name)


def _labelled_rows(table: TextTable, ids: TextColumn | None) -> Iterator[tuple[int, TextColumn]]:
    for position, column in enumerate(table.columns):
        if position >= _FIRST and column is not ids and any(map(str.isdigit, column.name)):
            continue
        blank = column.blank_values()
        if len(table) > _SPARSE and blank.any() and len(filled := np.flatnonzero(~blank[column.index])) <= _MOST_ALIKE:
            # A column that serves only to label a few rows may do so in any words.
            yield from ((row, column) for row in filled.tolist() if number(column.cell(row)) is None)
            continue
        hinted = pc.match_substring_regex(column.values, rf"(?i)^\D*({_HINT})\D*$").to_numpy(zero_copy_only=False)
        for value in np.flatnonzero(hinted).tolist():
            label = name_key(column.values[value].as_py())
            naming = column is ids or not position or is_personal(column.name)
            if (
                _PLAINLY_SUMMARY.fullmatch(label)
                or _MAYBE_SUMMARY.fullmatch(label)
                or (naming and _KEYS.fullmatch(label))
            ):
                rows = np.flatnonzero(column.index == value).tolist()
                yield from ((row, column) for row in rows if len(rows) <= _MOST_ALIKE)


def _maxima(table: TextTable, ids: TextColumn | None, rows: Ints, settings: Settings) -> Iterator[tuple[int, str]]:
    """The first or last row, if it has full marks under a label, in any language, that is unlike a candidate's."""
    if len(rows) <= _SPARSE:
        return
    others = rows[1:-1][:_ROWS]
    naming = [one for at, one in enumerate(table.columns) if one is ids or is_personal(one.name) or not at]
    for row in rows[[0, -1]].tolist():
        worded = any(_MAXIMA.match(one.cell(row).casefold()) for one in naming)
        if not (worded or any(_stands_out(one, row, others) for one in naming)):
            continue
        items = [
            one
            for one in table.without(*naming).columns
            if number(one.cell(row)) is not None and not _about_candidates(one, settings)
        ]
        if len(items) < _FEWEST_ITEMS:
            continue
        short = np.array([one.take(others).numbers() - (number(one.cell(row)) or 0) for one in items])
        # A candidate's label may be odd too, so without such words nobody else may have done as well.
        if (short <= 0).all() and (worded or (short < 0).any(axis=0).all()):
            yield row, (ids.cell(row) if ids else "") or f"maxima {row}"


def _stands_out(column: TextColumn, row: int, others: Ints) -> bool:
    """Words where every other row has a number in its id, or one word where every other has a full name."""
    label = column.cell(row)
    if not label or re.search(r"[\d@]", label):
        return False
    usual = r"\d" if " " in label else r"\d|\S[ ,]+\S"
    return all(re.search(usual, text) for text in column.take(others).texts)


def _is_summary(rest: TextTable, row: int, labels: TextColumn, others: Ints, in_place_of_id: bool) -> bool:
    """A label such as SD or Max may be someone's name, so the row must also be unlike a candidate's."""
    label = name_key(labels.cell(row))
    if _PLAINLY_SUMMARY.fullmatch(label):
        return True
    cells = [(label_key(one.cell(row)), set(map(label_key, one.take(others).texts))) for one in rest.columns]
    filled = [(cell, usual) for cell, usual in cells if cell]
    if in_place_of_id and (not filled or any(not cell and "" not in usual for cell, usual in cells[:_FIRST])):
        return True
    numbers = [(value, usual) for cell, usual in filled if (value := number(cell)) is not None]
    # Where most cells differ anyway, as ids and times do, a value of its own shows nothing.
    unheard = sum(label_key(str(value)) not in usual for value, usual in numbers if 2 * len(usual) < len(others))
    if 2 * unheard > max(len(filled), _FIRST + 1):
        return True
    highest = sum(all(value >= (number(other) or 0) for other in usual) for value, usual in numbers)
    may_be_maxima = bool(re.search("total|max|punkt|point", label)) and not (
        label != "total" and is_personal(labels.name)
    )
    return may_be_maxima and highest >= max(_FIRST, len(numbers) - 1)


def _is_candidate(
    rest: TextTable, row: int, ids: TextColumn | None, settings: Settings, roll: TextColumn | None
) -> bool:
    """Whether the row labelled Key is that of someone so called."""
    grouped = [name for contrast in settings.contrast for name in contrast.column] + ["sex", "gender"]
    if any(column.cell(row) for column in rest.columns if is_among(column.name, grouped)):
        return True
    if ids and roll and overlap(ids.take(np.array([row])), roll):
        return True
    cells = {label_key(text) for text in key_row(rest, row, settings).columns[1].texts}
    if "0" not in cells or any(number(cell) is None for cell in cells) or settings.responses_are == "options":
        return False
    if settings.responses_are == "scores":
        return True
    rule = f"The row labelled {quoted('Key')} may be the keys, or the scores of a candidate so called."
    remedy = 'If it is the keys, set responses_are = "options". If not, set responses_are = "scores".'
    raise rest.refusal(rule, remedy, f"row {row + 1:,} of the data")
