"""A row per candidate, perhaps with a row of keys or of totals. Each item has a column, or a character in a string."""

import numpy as np
import pyarrow.compute as pc

from fairbank.core.errors import listed, quoted
from fairbank.ingest.cells import TextColumn, TextTable, holds_names, identifies, recode
from fairbank.ingest.headers import ANSWER_STRINGS, EMAIL, SHORTEST_STRING, names_for
from fairbank.ingest.item_table import check_item_count
from fairbank.ingest.layouts.matrix import ResponseFile, ResponseMatrix
from fairbank.ingest.special_rows import without_special_rows
from fairbank.settings import Settings

_EDGE = 3  # columns, among which an id would be
_GLANCE = 100  # rows


def read(file: ResponseFile) -> ResponseMatrix:
    _refuse_long(file.table, file.settings)
    return by_candidate(_with_strings_split(file.table), file.settings, file.roll)


def by_candidate(table: TextTable, settings: Settings, roll: TextColumn | None = None) -> ResponseMatrix:
    id_names = names_for("candidate_id", settings.columns)
    table, items, summaries = without_special_rows(table, table.find(id_names), settings, roll)
    ids, row_names = table.find(id_names), table.find(("", "Unnamed: 0"))  # as R and pandas write them
    rest = table.without(ids, row_names)
    if row_names and (ids or any(map(identifies, rest.columns[:_EDGE]))):
        row_names = None  # mere positions, which must not join tables that have real ids
    possible = [one for one in (ids, table.find(EMAIL), row_names) if one]
    if ids and not settings.columns.candidate_id and holds_names(ids.take(np.arange(min(len(table), _GLANCE)))):
        ids, possible = None, possible[::-1]  # two people may share a name, so it joins tables only as a last resort
    return ResponseMatrix(ids, rest, possible_ids=possible, items=items, summaries=summaries)


def _refuse_long(table: TextTable, settings: Settings) -> None:
    ids = table.find(names_for("candidate_id", settings.columns))
    items = table.without(ids).find(names_for("item_id", settings.columns))
    if ids and items and 2 * len(ids.values) <= len(table):
        rule = "It seems to have a row per response, but no column is named response."
        remedy = f'Name it under [columns], as in response = "rating". The columns are {listed(table.names)}.'
        raise table.refusal(rule, remedy, "header")


def _with_strings_split(table: TextTable) -> TextTable:
    """The items are named Q1, Q2 and so on."""
    if (cells := table.find(ANSWER_STRINGS)) is None:
        return table
    lengths = pc.utf8_length(cells.values).to_numpy()[cells.index]
    width = int(np.bincount(lengths).argmax())
    if width < SHORTEST_STRING or np.mean(lengths == width) < 0.5:
        return table
    check_item_count(width, table.file)
    if len(odd := np.flatnonzero((lengths != width) & (lengths > 0))):
        rule = f"Its {quoted(cells.name)} has {lengths[odd[0]]:,} characters, and most have {width:,}."
        remedy = "Give every item a character, and keep leading zeros and spaces."
        raise table.refusal(rule, remedy, f"row {odd[0] + 1:,} of the data")
    items = (TextColumn.of(f"Q{at + 1}", pc.utf8_slice_codeunits(cells.values, at, at + 1)) for at in range(width))
    split = [TextColumn(item.name, item.values, recode(item.index, cells.index)) for item in items]
    return TextTable(table.file, table.without(cells).columns + split)
