"""The items table: keys, marks, status and texts."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from fairbank.core import limits
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, Problems, listed, quoted
from fairbank.core.files import lies_within, path_from
from fairbank.core.markup import with_pictures
from fairbank.core.spelling import label_key, name_key, number
from fairbank.ingest.answers import BLANKS, alternatives
from fairbank.ingest.cells import TextColumn, TextTable
from fairbank.ingest.formats import duplicate_columns
from fairbank.ingest.formats.appearance import FormattedColumn
from fairbank.ingest.headers import USUAL_NAMES, is_about_candidates, is_personal, names_for
from fairbank.settings import Settings
from fairbank_schemas import inputs

_ROLES = [role for role in USUAL_NAMES if role not in ("candidate_id", "response")]
_NUMBERS = ("max_score", "weight", "penalty")
_STATUS_SYNONYMS = {
    **dict.fromkeys(("", "operational", "live"), "scored"),
    **dict.fromkeys(("pilot", "trial", "fieldtest", "unscored"), "pretest"),
    **dict.fromkeys(("removed", "deleted", "dropped", "excluded"), "discounted"),
}
_FORM_NAMES = ("form", "version", "key version", "test form", "booklet", "CO_PROVA")
_VERSION_KEY = re.compile(r"key(?:form|version)?([a-z]|\d+)|(?:form|version)([a-z]|\d+)(?:key)?")
_OPTION_COLUMN = re.compile(r"(?:option|opt|choice|answer|alternative)([a-z]|\d\d?)(?:text)?|([a-z])")
_LABELLED_OPTION = re.compile(r"\(?([A-Za-z]|\d\d?)\s*(?:[):=]|\.\s)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class ItemSpec:
    """What the files say of an item, before any response is scored."""

    item_id: str
    key: str = ""
    max_score: float | None = None
    weight: float | None = None
    penalty: float | None = None
    status: str = "scored"
    topic: str = ""
    stem: str = ""
    image: str = ""
    options: dict[str, str] = field(default_factory=dict)  # label -> text, as keys and responses may give it
    shown_options: dict[str, str] = field(default_factory=dict)  # the same, with their formats and pictures
    attributes: dict[str, str] = field(default_factory=dict)
    marks: dict[str, float] = field(default_factory=dict)  # by code
    keys: dict[str, str] = field(default_factory=dict)  # by version, in place of `key`
    positions: dict[str, tuple[str, float]] = field(default_factory=dict)  # by version, to sort its items by


def read_items(table: TextTable, settings: Settings, folder: Path, problems: Problems) -> list[ItemSpec]:
    """`folder` is where the pictures' paths start from."""
    problems.extend(duplicate_columns(table))
    table, keys, positions = _by_version(_a_row_per_key(table, settings), settings)
    check_item_count(len(table), table.file)
    maps = table.find(["marks by code"])
    marks = [_marks(text, table, problems) for text in (_cells(maps) if maps else [""] * len(table))]
    table = table.without(maps)
    cells, rest = _by_role(table, settings)
    columns = _option_columns(rest.without(*(rest.find([name]) for name in settings.scale.columns)))
    listing, rest = table.find(names_for("options", settings.columns)), rest.without(*columns.values())
    options = shown = _options(columns, listing, cells["key"], table, _texts)
    if any(isinstance(column, FormattedColumn) for column in (listing, *columns.values())):
        shown = _options(columns, listing, cells["key"], table, _shown)
    del cells["options"]
    cells["key"] = _with_key_na(cells["key"], table.find(names_for("key", settings.columns)), options)
    cells["stem"] = [with_pictures(text, folder, settings.folder) for text in cells["stem"]]
    cells["status"] = [_STATUS_SYNONYMS.get(name_key(text), name_key(text)) for text in cells["status"]]
    cells["topic"] = _one_spelling(cells["topic"])
    problems.extend(_stray_pictures(cells, folder, settings.folder, table.file))
    cells["image"] = [text and Path(path_from(settings.folder, folder / text)).as_posix() for text in cells["image"]]
    problems.extend(_failures(cells, table.file))
    attributes = {name: _one_spelling(_cells(one)) for name, one in _attributes(table, rest, settings).items()}
    facts = {role: list(map(number, texts)) if role in _NUMBERS else texts for role, texts in cells.items()}
    return [
        ItemSpec(
            **{role: values[row] for role, values in facts.items()},  # type: ignore[arg-type]
            options=options[row],
            shown_options=_shown_options(options[row], shown[row], folder, settings.folder),
            attributes={name: values[row] for name, values in attributes.items()},
            marks=marks[row],
            keys=keys[row],
            positions=positions[row],
        )
        for row in range(len(table))
    ]


def own_answers(item: ItemSpec, responses: TextColumn) -> frozenset[str]:
    """What is an answer to this item although it may look like a blank. Among options' labels, NA is still a blank."""
    texts, labels = set(map(label_key, item.options.values())), set(map(label_key, item.options))
    given = set(map(label_key, responses.texts)) - set(BLANKS)
    own = frozenset(map(label_key, alternatives(item.key))) | texts
    return own - texts.intersection(BLANKS) if given & labels and not given & (texts - labels) else own


def _marks(text: str, table: TextTable, problems: Problems) -> dict[str, float]:
    pairs = [part.rpartition("=") for part in re.split("[;|]", text) if part.strip()]
    marks = {label_key(code): value for code, _, mark in pairs if code.strip() and (value := number(mark)) is not None}
    if len(marks) < len(pairs):
        problems.append(Problem(f"{quoted(text)} does not give each code a mark.", "Write 10=1; 70=0.", table.file))
    return marks


def form_column(table: TextTable, settings: Settings) -> TextColumn | None:
    return table.find((*filter(None, [settings.form]), *_FORM_NAMES))


def key_per_row(keys: TextTable, versions: Sequence[str]) -> TextTable:
    """From a row per version, with a column per item or one string of keys."""
    named = (one for one in keys.columns if one.name and not (is_personal(one.name) or is_about_candidates(one.name)))
    cells = {column.name: _cells(column) for column in named if any(column.texts)}
    if len(cells) == 1:
        (texts,) = cells.values()
        rows = [(f"Q{at + 1}", key, row) for row, text in enumerate(texts) for at, key in enumerate(text)]
    else:
        rows = [(item, key, row) for item, own in cells.items() for row, key in enumerate(own) if key]
    columns = {"item_id": [r[0] for r in rows], "key": [r[1] for r in rows], "form": [versions[r[2]] for r in rows]}
    return TextTable(keys.file, [TextColumn.of(name, own) for name, own in columns.items()])


def _a_row_per_key(table: TextTable, settings: Settings) -> TextTable:
    """Keys by version may also come as a row for each version, or as a column for each."""
    forms = form_column(table, settings)
    if forms and len(forms.values) == len(table) and not table.find(names_for("item_id", settings.columns)):
        return key_per_row(table.without(forms), _cells(forms))
    keys = {match[1] or match[2]: one for one in table.columns if (match := _VERSION_KEY.fullmatch(name_key(one.name)))}
    key = table.find(names_for("key", settings.columns))
    if len(keys) < 2 or forms or (key and not (settings.form and any(key is one for one in keys.values()))):
        return table
    return stacked_keys(table, keys, settings)


def stacked_keys(table: TextTable, keys: dict[str, TextColumn], settings: Settings) -> TextTable:
    """From a column of keys for each version, to a row per item and version."""
    if key := table.find(settings.columns.key):
        rule = f"{quoted(key.name)} holds one version's keys, and would mark every version."
        remedy = f"Remove this line. Each of {listed(one.name for one in keys.values())} then marks its own version."
        raise InputError(Problem(rule, remedy, SETTINGS_FILE, "columns.key"))
    rest = table.without(*keys.values()).take(np.tile(np.arange(len(table)), len(keys)))
    forms = TextColumn.of("form", np.repeat(list(keys), len(table)).tolist())
    return TextTable(table.file, [*rest.columns, forms, TextColumn.stacked("key", list(keys.values()))])


def _by_version(
    table: TextTable, settings: Settings
) -> tuple[TextTable, list[dict[str, str]], list[dict[str, tuple[str, float]]]]:
    """From a row per item and version: a row per item, and each one's keys and positions."""
    ids, forms = table.find(names_for("item_id", settings.columns)), form_column(table, settings)
    places = table.find(("position", "CO_POSICAO"))
    if not (ids and forms) or "" in ids.texts:
        return table, [{}] * len(table), [{}] * len(table)
    key, language = table.find((*names_for("key", settings.columns), "TX_GABARITO")), table.find(["TP_LINGUA"])
    rows: dict[str, dict[str, int]] = {}
    for row, (item, form) in enumerate(zip(_texts(ids), _cells(forms), strict=True)):
        if rows.setdefault(name_key(item), {}).setdefault(label_key(form), row) != row:
            rule = f"It is listed more than once for the version {quoted(form)}."
            raise table.refusal(rule, "Keep one row per item and version.", f"item {quoted(item)}")
    for role in (*_NUMBERS, "status", "stem"):
        cells = (
            _cells(column) if (column := table.find(names_for(role, settings.columns))) and column is not ids else []
        )
        for own in rows.values() if cells else ():
            if len({label_key(cells[row]) for row in own.values()}) > 1:
                remedy = "Make them agree or, if these are different questions, give each its own id and column."
                raise table.refusal(
                    f"Its {role} differs by version.", remedy, f"item {quoted(ids.cell(min(own.values())))}"
                )

    def place(row: int) -> tuple[str, float]:
        """ENEM numbers its English and its Spanish questions alike, and keys them first, in that order."""
        return (language and label_key(language.cell(row))) or "any", (places and number(places.cell(row))) or 0.0

    keys = [{form: key.cell(row) for form, row in own.items() if key.cell(row)} if key else {} for own in rows.values()]
    positions = [{form: place(row) for form, row in own.items()} if places else {} for own in rows.values()]
    if len(rows) == len(table):  # no item is on two versions, so each has one key
        return table, [{}] * len(table), positions
    first = np.array([min(own.values()) for own in rows.values()])
    return table.without(forms, key, places).take(first), keys, positions


def check_item_count(count: int, file: str) -> None:
    if count > limits.ITEMS:
        rule = f"It has {count:,} items, and the limit is {limits.ITEMS:,}."
        raise InputError(Problem(rule, "Check that candidates are in rows, or split the sitting.", file))


def _by_role(table: TextTable, settings: Settings) -> tuple[dict[str, list[str]], TextTable]:
    cells, rest = {}, table
    for role in _ROLES:
        column = rest.find(names_for(role, settings.columns))
        if column is None and role == "item_id":
            remedy = f"Name it under [columns] as item_id. The columns are {listed(table.names)}."
            raise table.refusal("No column is named item_id.", remedy, "header")
        texts = (_shown if role == "stem" else _texts)(column) if column else [""] * len(table)
        cells[role] = texts if role == "item_id" else _without_na(texts)
        rest = rest.without(column)
    return cells, rest


def _texts(column: TextColumn) -> list[str]:
    return column.labelled().cells()


def _shown(column: TextColumn) -> list[str]:
    looks = _texts(column.shown if isinstance(column, FormattedColumn) else column)
    return [look or text for look, text in zip(looks, _texts(column), strict=True)]


def _without_na(texts: list[str]) -> list[str]:
    """R writes NA for a blank. Sodium is Na."""
    return ["" if text == "NA" else text for text in texts]


def _cells(column: TextColumn) -> list[str]:
    return _without_na(_texts(column))


def _failures(cells: dict[str, list[str]], file: str) -> list[Problem]:
    ids = cells["item_id"]
    # Discounted items are often given no marks, and their numbers are never used.
    counted = [status != "discounted" for status in cells["status"]]
    texts = {role: [text if used else "" for text, used in zip(cells[role], counted, strict=True)] for role in _NUMBERS}
    frame = pd.DataFrame(
        {"item_id": ids, "identity": list(map(name_key, ids)), "status": cells["status"]}
        | {f"{role}_text": texts[role] for role in _NUMBERS}
        | {role: pd.array(list(map(number, texts[role])), dtype=float) for role in _NUMBERS}
    )
    return [
        Problem(rule, remedy, file, f"item {quoted(ids[row])}" if ids[row] else "")
        for row, rule, remedy in inputs.broken_rules(inputs.ITEMS, frame, quoted)
    ]


def _stray_pictures(cells: dict[str, list[str]], folder: Path, exam: Path, file: str) -> list[Problem]:
    """An items table may come from anyone, and its pictures go to reviewers. Path.is_file fails on a long name."""
    remedy = f"Copy it into the folder of this table or of {SETTINGS_FILE}, and name it there."
    return [
        Problem(f"Its picture, {quoted(name)}, is outside the exam's folder.", remedy, file, f"item {quoted(item)}")
        for item, name in zip(cells["item_id"], cells["image"], strict=True)
        if name and os.path.isfile(folder / name) and not lies_within(folder / name, folder, exam)  # noqa: PTH113
    ]


def _one_spelling(texts: Iterable[str]) -> list[str]:
    """ "Algebra" and "algebra " are one topic. Topics 1.1 and 1.10 are two."""
    first: dict[str, str] = {}
    return [first.setdefault(text if number(text) is not None else label_key(text), text) for text in texts]


def _attributes(table: TextTable, rest: TextTable, settings: Settings) -> dict[str, TextColumn]:
    """The columns without a role, and any that the settings name, in their spelling so that the analysis finds it."""
    wanted = filter(None, (settings.analysis.match_within, *settings.analysis.bundles))
    named = {name: column for name in wanted if (column := table.find((name, f"itemcov_{name}")))}
    others = rest.without(*named.values()).columns
    return {column.name.removeprefix("itemcov_"): column for column in others if column.name} | named


def _option_columns(table: TextTable) -> dict[str, TextColumn]:
    """By label, in the labels' order."""
    columns: dict[str, TextColumn] = {}
    for column in table.columns:
        if match := _OPTION_COLUMN.fullmatch(name_key(column.name)):
            columns[(match[1] or match[2]).upper()] = column
    if not {"A", "1"} & set(columns) or _are_item_parameters(columns):
        return {}
    return {label: columns[label] for label in sorted(columns, key=lambda label: label.zfill(2))}


def _options(
    columns: dict[str, TextColumn],
    listing: TextColumn | None,
    keys: list[str],
    table: TextTable,
    read: Callable[[TextColumn], list[str]],
) -> list[dict[str, str]]:
    """Each item's options, from a column per option or from one column that lists them."""
    unused = {label for label, column in columns.items() if len(keys) > 1 and set(column.texts) == {"NA"}} - set(keys)
    cells = {label: read(column) for label, column in columns.items() if label not in unused}
    rows = [{label: texts[row] for label, texts in cells.items() if texts[row]} for row in range(len(keys))]
    lists = list(map(_listed_options, _without_na(read(listing)))) if listing else [{} for _ in keys]
    only_labels = not any(text for own in (*rows, *lists) for text in own.values())
    na_pads = _is_from_r(table, columns)
    return [
        _relabelled(_unpadded(row, key, na_pads) or _with_numbers(own, key, only_labels), key)
        for row, own, key in zip(rows, lists, keys, strict=True)
    ]


def _shown_options(options: dict[str, str], shown: dict[str, str], folder: Path, exam: Path) -> dict[str, str]:
    """Under the labels that are marked. Formatting that would split a list differently is given up."""
    texts = (shown if len(shown) == len(options) else options).values()
    return {label: with_pictures(text, folder, exam) for label, text in zip(options, texts, strict=True)}


def _is_from_r(table: TextTable, options: dict[str, TextColumn]) -> bool:
    """R leaves no option empty, and seldom has just one NA to write."""
    if not options or any("" in column.texts for column in options.values()):
        return False
    return sum(_texts(column).count("NA") for column in table.columns) > 1


def _unpadded(options: dict[str, str], key: str, na_pads: bool) -> dict[str, str]:
    """NA may be noradrenaline. It is a blank only if the item has several or, from R, at the end and not the key."""
    nas = [label for label, text in options.items() if text == "NA"]
    blank = len(nas) > 1 or (na_pads and nas == list(options)[-1:] and key.upper() not in nas)
    return {label: text for label, text in options.items() if not (blank and label in nas)}


def _with_key_na(keys: list[str], column: TextColumn | None, options: list[dict[str, str]]) -> list[str]:
    """A key of NA is no blank where that is an option's text."""
    given = _texts(column) if column else keys
    return [text if text in own.values() else key for key, text, own in zip(keys, given, options, strict=True)]


def _with_numbers(options: dict[str, str], key: str, only_labels: bool) -> dict[str, str]:
    """1|2|3|4|5 are the options' texts, unless the table lists nothing but labels and the key is one of them."""
    if any(options.values()) or "1" not in options or (only_labels and not key[:1].isalpha()):
        return options
    return {label: label for label in options}


def _are_item_parameters(columns: dict[str, TextColumn]) -> bool:
    """A calibrated bank has numbers in columns a, b and perhaps c."""
    bare = all(len(column.name) == 1 for column in columns.values())
    return bare and len(columns) < 4 and all(number(t) is not None for c in columns.values() for t in _cells(c) if t)


def _listed_options(text: str) -> dict[str, str]:
    try:
        given = json.loads(text) if text[:1] in ("[", "{") else None
    except (ValueError, RecursionError):
        given = None
    if isinstance(given, dict):
        return {label.strip().upper(): str(option) for label, option in given.items()}
    separator = next((one for one in "|\n;" if one in text), ",")
    parts = [str(part).strip() for part in given or text.split(separator) if str(part).strip()]
    labelled = [match for part in parts if (match := _LABELLED_OPTION.fullmatch(part))]
    if len(labelled) == len(parts):
        return {match[1].upper(): match[2] for match in labelled}
    if _count_up(parts):
        return dict.fromkeys(map(str.upper, parts), "")
    return dict(zip(ascii_uppercase, parts, strict=False)) if len(parts) > 1 else {}


def _count_up(labels: Sequence[str]) -> bool:
    keys = [label.upper() for label in labels]
    return keys in (list(ascii_uppercase[: len(keys)]), [str(n + 1) for n in range(len(keys))])


def _relabelled(options: dict[str, str], key: str) -> dict[str, str]:
    """Options 1, 2, 3 are A, B, C where the key is a letter, and the reverse."""
    first = label_key(key.split("|")[0])
    if not _count_up(list(options)) or first in map(label_key, options.values()):
        return options
    if "1" in options and first.isalpha():
        return dict(zip(ascii_uppercase, options.values(), strict=False))
    if "A" in options and first.isdigit():
        return {str(position + 1): text for position, text in enumerate(options.values())}
    return options
