"""Files that hold only keys, and keys that come from two places."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from fairbank.core.errors import InputError, Problem, Problems, quoted
from fairbank.core.spelling import label_key, name_key
from fairbank.ingest.answers import States, alternatives
from fairbank.ingest.cells import TextTable
from fairbank.ingest.formats import Source, read_table
from fairbank.ingest.headers import names_for, same_column
from fairbank.ingest.item_columns import is_wanted, possible_items
from fairbank.ingest.item_table import ItemSpec, form_column, stacked_keys
from fairbank.ingest.layouts.matrix import ResponseMatrix, items_table
from fairbank.ingest.special_rows import key_row
from fairbank.settings import Settings

KEY = re.compile(r"(?i)[A-J]([|,; ]?[A-J]){0,4}|[TYN]|\d")  # as opposed to a header
_Sourced = list[tuple[str, ItemSpec]]  # each with its responses file
_FEWEST_KEYS = 5  # on a line of their own
_MOST_VERSIONS = 30
_VERSION_WORDS = r"(?:\W|keys?|answers?|correct|form|version|paper|booklet|set|test|variant|{})*"


def table_or_key_line(source: Source, landmarks: Collection[str]) -> TextTable:
    """A file of one line may be the keys in the items' order, as 31524, ACBDA CBBAD or A,C,B."""
    table = read_table(source, landmarks, lone_row=lambda cells: bool(_line_of_keys(cells)))
    if len(table):
        return table
    keys = _line_of_keys(table.names)
    return items_table(table.file, item_id=[str(n + 1) for n in range(len(keys))], key=keys)


def _line_of_keys(cells: list[str]) -> list[str]:
    keys = cells[1:] if cells and name_key(cells[0]).strip(":") in ("key", "keys", "answers", "answerkey") else cells
    if all(len(run) >= _FEWEST_KEYS for run in keys[:-1]):
        keys = list("".join(keys))
    return keys if len(keys) >= _FEWEST_KEYS and _mostly_keys(keys) else []


def _mostly_keys(cells: list[str]) -> bool:
    return sum(bool(KEY.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def with_version_keys(
    table: TextTable, people: Sequence[ResponseMatrix], settings: Settings, problems: Problems
) -> TextTable:
    """Columns of keys that are named after the labels in a candidates' column, as Blue and Pink, are by version."""
    keys = [one for one in table.columns if _mostly_keys(list(filter(None, one.cells())))]
    key = table.find(names_for("key", settings.columns))
    if len(keys) < 2 or form_column(table, settings) or settings.responses_are == "scores":
        return table
    ids = table.find(names_for("item_id", settings.columns))
    items = set(map(name_key, ids.texts if ids else ()))
    labels: dict[str, list[str]] = {}
    for column in (one for own in people for one in own.about_candidates + own.table.columns):
        answers = name_key(column.name) in items or re.sub(r"\D", "", column.name) in items
        if len(column.values) <= _MOST_VERSIONS and not answers:
            labels.setdefault(column.name, []).extend(filter(None, column.labelled().texts))
    for name in sorted(labels, key=lambda name: not same_column(name, settings.form or "")):
        words = _VERSION_WORDS.format(re.escape(name_key(name)))
        named = {
            label_key(label): one
            for label in labels[name]
            for one in keys
            if re.fullmatch(words + re.escape(name_key(label)) + words, name_key(one.name))
        }
        if len(named) > 1 and (key is None or any(key is one for one in named.values())):
            if not (settings.form or any(one.versions for one in people)):
                rule = f"It has a column of keys for each {quoted(name)}."
                problems.append(Problem(rule, f"Set form = {quoted(name)}.", table.file))
            return stacked_keys(table, named, settings)
    return table


def as_items_table(table: TextTable, settings: Settings) -> TextTable:
    """A row of keys under the items' ids, or a bare column of keys, whose items are then numbered from 1."""
    ids = table.find(names_for("item_id", settings.columns))
    if len(table) == 1 and not (ids and "key" not in name_key(ids.cell(0))):
        return key_row(table.without(ids, table.find(("", *names_for("candidate_id", settings.columns)))), 0, settings)
    if ids or form_column(table, settings) or not holds_only_keys(table):
        return table
    headed = not KEY.fullmatch(table.names[-1]) or table.find(names_for("key", settings.columns))
    *named, keys = ([column.name] * (not headed) + column.cells() for column in table.columns)
    return items_table(table.file, item_id=named[0] if named else [str(n + 1) for n in range(len(keys))], key=keys)


def holds_only_keys(table: TextTable) -> bool:
    return len(table.columns) < 3 and all(map(KEY.fullmatch, table.columns[-1].texts))


def with_headers_as_ids(
    items: list[ItemSpec], papers: list[ResponseMatrix], settings: Settings, file: str
) -> list[ItemSpec]:
    """Items 1, 2, 3 are the responses' items so numbered, as Q1 or Item 2, or else the first, second and third."""
    headers = {name_key(name) for paper in papers for name in paper.table.names}
    if any(item.item_id != str(at + 1) or item.item_id in headers for at, item in enumerate(items)):
        return items
    named = set(map(name_key, (*settings.candidate_columns(), *(settings.columns.total or ()))))
    columns = (column for paper in papers for column in possible_items(paper.table.columns, States(settings)))
    names = list({name_key(c.name): c.name for c in columns if c.name and name_key(c.name) not in named}.values())
    names = [name for name in names if is_wanted(name, settings.columns)]
    if len(names) != len(items):
        rule = f"It describes {len(items):,} items by number, and the responses have {len(names):,} that may be items."
        remedy = "Give it a column item_id with the responses' headers, or name the items under [columns] as items."
        raise InputError(Problem(rule, remedy, file))
    by_number = {re.sub(r"\D", "", name).lstrip("0"): name for name in names}
    if by_number.keys() == {item.item_id for item in items}:
        names = [by_number[item.item_id] for item in items]
    return [replace(item, item_id=name) for item, name in zip(items, names, strict=True)]


def agreed_keys(
    items: list[ItemSpec], own: _Sourced, settings: Settings, file: str, problems: Problems
) -> list[ItemSpec]:
    """The items table, without any key over which a responses file's prevails."""
    given = {name_key(item.item_id): item for item in items if item.status != "discounted"}
    remedy = 'Correct one, or say whose keys are right: keys_from = "items" or keys_from = "responses".'
    overruled = set()
    for source, item in own:
        if (other := given.get(name_key(item.item_id))) and (clash := _clash(other, item)):
            overruled.add(other.item_id)
            if not settings.keys_from:
                rule = f"Its key is {quoted(clash[0])} here, and {quoted(clash[1])} in {source}."
                problems.append(Problem(rule, remedy, file, f"item {quoted(other.item_id)}"))
    if settings.keys_from != "responses":
        return items
    return [replace(item, key="", keys={}) if item.item_id in overruled else item for item in items]


def differing_keys(own: _Sourced, items: list[ItemSpec], settings: Settings) -> Iterator[Problem]:
    """Between responses files that hold the same item."""
    settled = {name_key(item.item_id) for item in items if item.key and settings.keys_from == "items"}
    remedy = (
        "If the versions differ, give their items different ids. "
        'If not, give the key in the items table, and set keys_from = "items".'
    )
    first: dict[str, tuple[str, ItemSpec]] = {}
    for source, item in own:
        if (item.key or item.keys) and name_key(item.item_id) not in settled:
            file, other = first.setdefault(name_key(item.item_id), (source, item))
            if clash := _clash(item, other):
                rule = f"Its key is {quoted(clash[0])} here, and {quoted(clash[1])} in {file}."
                yield Problem(rule, remedy, source, f"item {quoted(item.item_id)}")


def _clash(one: ItemSpec, other: ItemSpec) -> tuple[str, str] | None:
    pairs = [(one.key, other.key), *((key, other.keys.get(version, "")) for version, key in one.keys.items())]
    return next((pair for pair in pairs if all(pair) and _meaning(pair[0], one) != _meaning(pair[1], one)), None)


def _meaning(key: str, item: ItemSpec) -> set[str]:
    """The same for "D, B" and "BD", and for an option's label and its text."""
    labels = {label_key(text): label for label, text in item.options.items() if text}
    parts = (part if part.upper() in item.options else labels.get(label_key(part), part) for part in alternatives(key))
    return {"".join(sorted(re.sub(r"\W", "", one.lower()))) if KEY.fullmatch(one) else label_key(one) for one in parts}
