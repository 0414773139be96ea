"""Working out which folders are sittings, and which of their files is which table."""

import glob
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fairbank.core.errors import InputError, Problems, listed, quoted
from fairbank.core.spelling import name_key
from fairbank.draft.conclusions import Conclusion
from fairbank.draft.ids import candidate_id, describes, long_columns, long_layout
from fairbank.ingest.cells import TextColumn, TextTable
from fairbank.ingest.families import name_patterns
from fairbank.ingest.folders import SittingFiles, is_output, natural_order, sitting_files, visible_files
from fairbank.ingest.formats import SUFFIXES, Source, is_text
from fairbank.ingest.headers import USUAL_NAMES, is_about_candidates
from fairbank.ingest.item_table import form_column
from fairbank.ingest.keys import KEY, holds_only_keys, table_or_key_line
from fairbank.ingest.layouts import layout_of
from fairbank.ingest.layouts.matrix import ResponseFile
from fairbank.ingest.layouts.winsteps import anchor_files, data_files, is_control_file
from fairbank.settings import Files, Settings

_DEPTH = 3
_MOST_VERSIONS = 12
_ROLES = {
    "responses": "it holds answers or scores",
    "candidates": "it describes the candidates",
    "items": "it holds keys, or describes the items",
}
_LANDMARKS = USUAL_NAMES["candidate_id"] + USUAL_NAMES["item_id"]


def sitting_patterns(folder: Path) -> list[str]:
    """Relative to the folder. Sibling sittings become a glob, so that the next one is picked up too."""
    if sitting_files(folder, Files()).responses:
        return ["."]
    below = natural_order(_holding_tables(folder, _DEPTH))
    standard = [path for path in below if sitting_files(path, Files()).responses]
    if not standard and (
        not below or any(_role(source, table) == "responses" for source, table in _tables(folder, Problems()))
    ):
        return ["."]
    found, patterns = standard or below, []
    for parent in dict.fromkeys(path.parent for path in found):
        own = [path for path in found if path.parent == parent]
        siblings = [path for path in parent.glob("[!.]*") if path.is_dir() and not is_output(path)]
        names = ["*"] if len(own) == len(siblings) else [glob.escape(path.name) for path in own]
        patterns += [(Path(glob.escape(str(parent.relative_to(folder)))) / name).as_posix() for name in names]
    return patterns


def _by_role(usual: SittingFiles) -> tuple[dict[str, dict[str, TextTable | None]], list[str]]:
    """Each role's files, with their tables if they are tables, and the files that hold nothing but keys."""
    folder = usual.folder
    known = {source.path: source.role for source in usual.responses + usual.candidates + usual.items}
    by_role: dict[str, dict[str, TextTable | None]] = {"candidates": {}, "items": {}}
    by_role["responses"] = dict.fromkeys(path.name for path in visible_files(folder) if is_control_file(path))
    unreadable, key_files = Problems(), []
    found = [(source, table, _role(source, table)) for source, table in _tables(folder, unreadable)]
    papers = [table for _, table, role in found if role == "responses"]
    for source, table, guessed in found:
        named = None if source.sheet else known.get(source.path)
        role = named or guessed
        if not named and role == "candidates" and (_item_ids(table, papers) or _lists_keys(table, papers)):
            role = "items"
        if role == "items" and not source.sheet and (len(table) == 1 or _lists_keys(table, papers)):
            key_files.append(source.path.name)
        if role and (role == known.get(source.path) or not getattr(usual, role)):
            by_role[role][source.path.name + (f"#{source.sheet}" if source.sheet else "")] = table
    if not (by_role["responses"] or usual.responses):
        unreadable.raise_abridged()
    if not by_role["responses"] and (others := by_role["candidates"]) and not usual.responses:
        widest = max(others, key=lambda name: len(table.columns) if (table := others[name]) else 0)
        if widest not in (source.path.name for source in usual.candidates):
            by_role["responses"][widest] = others.pop(widest)
    papers = [table for table in by_role["responses"].values() if table]
    if not usual.candidates:
        merits = {name: describes(table, papers) for name, table in by_role["candidates"].items() if table}
        best = max([1, *merits.values()])
        by_role["candidates"] = {name: by_role["candidates"][name] for name in merits if merits[name] == best}
    return by_role, key_files


def name_files(folder: Path, many_sittings: bool) -> Iterator[Conclusion]:
    """[files] and the names under [columns], for a sitting whose names may not be the usual ones."""
    usual = sitting_files(folder, Files())
    by_role, key_files = _by_role(usual)
    first = (
        usual.items[0].path.name
        if usual.items
        else max(by_role["items"], key=lambda name: name not in key_files, default="")
    )
    if others := [name for name in key_files if name != first]:
        evidence = f"it holds keys, which must agree with any in {quoted(first)}"
        yield Conclusion("files.keys", _for_all(others[0], many_sittings), evidence, sure=len(others) == 1)
        by_role["items"] = {first: by_role["items"].get(first)}
    papers, people, items = ([table for table in by_role[role].values() if table] for role in _ROLES)
    for role, own in by_role.items():
        if own and not getattr(usual, role):
            names = [_for_all(name, many_sittings) for name in own]
            if role == "responses":
                yield Conclusion("files.responses", tuple(dict.fromkeys(names)), _ROLES[role])
            else:
                rivals = f". So does {listed(names[1:])}, which this leaves out" if names[1:] else ""
                yield Conclusion(f"files.{role}", names[0], _ROLES[role] + rivals)
    if len(papers) == len(by_role["responses"]):  # a control file's ids are in its labels
        yield from candidate_id(papers, people[0] if people else None)
    for paper in papers[:1]:
        yield from long_layout(paper)
    for table in items[:1]:
        yield from _unusual_items(table, papers)


def _for_all(name: str, many_sittings: bool) -> str:
    return re.sub(r"\d+", "*", name) if many_sittings and "#" not in name else name


def _holding_tables(folder: Path, depth: int) -> Iterator[Path]:
    for child in folder.glob("[!.]*") if depth else ():
        if child.is_dir() and (sitting_files(child, Files()).responses or not is_output(child)):
            if any(path.suffix.lower() in SUFFIXES for path in visible_files(child)):
                yield child
            else:
                yield from _holding_tables(child, depth - 1)


def _tables(folder: Path, unreadable: Problems) -> Iterator[tuple[Source, TextTable]]:
    """Every table that can be read. A folder may hold much else, so the rest matter only if no responses are found."""
    paths = [path for path in visible_files(folder) if path.suffix.lower() in SUFFIXES]
    winsteps = {
        one for path in paths if is_control_file(path) for one in (path, *data_files(path), *anchor_files(path))
    }
    for path in paths:
        if path not in winsteps and not (is_output(folder) and path.stem == "results"):
            for source in _sheets(Source(path, path.name, "")):
                with suppress(InputError), unreadable.gathered():
                    yield source, table_or_key_line(source, _LANDMARKS)


def _sheets(source: Source) -> list[Source]:
    workbook = source.path.suffix.lower().startswith(".xls") and not is_text(source.path)
    if not workbook or source.path.stem.lower() in ("candidates", "items"):
        return [source]
    from fairbank.ingest.formats.excel import sheets

    with suppress(InputError):
        return several if len(several := sheets(source)) > 1 else [source]
    return [source]  # reading it will say what is wrong


def _role(source: Source, table: TextTable) -> str:
    """Or "" for a table that has none."""
    person = table.find(name for name in USUAL_NAMES["candidate_id"] if name != "id")
    item = table.find(name for name in USUAL_NAMES["item_id"] if name != "id")
    file = ResponseFile(
        source, Settings.model_construct(folder=source.path.parent, contrast=()), Problems(), _table=table
    )
    if long_columns(table) or layout_of(file).setting not in ("wide", "long"):
        return "responses"
    if len(table) == 1:
        return "items" if 2 * sum(bool(KEY.fullmatch(c.cell(0))) for c in table.columns) > len(table.columns) else ""
    by_version = form_column(table, file.settings) and len(table) <= _MOST_VERSIONS and not table.find(["id"])
    if not person and (item or by_version or table.find(("key", "answer key", "correct answer", "max score"))):
        return "items"
    others = [column for column in table.columns if not is_about_candidates(column.name)]
    families = Counter(name_patterns([column.name for column in others]))
    brief = sum(len(column.values) < 20 and max(map(len, column.texts)) <= 2 for column in others)
    return "responses" if max(families.values(), default=0) >= 3 or brief >= 8 else "candidates"


def _unusual_items(items: TextTable, papers: list[TextTable]) -> Iterator[Conclusion]:
    if len(items) < 2 or (holds_only_keys(items) and not items.find(USUAL_NAMES["item_id"])):
        return  # a row or a column of keys needs no names
    ids = _item_ids(items, papers)
    if ids and not items.find(USUAL_NAMES["item_id"]):
        yield Conclusion("columns.item_id", (ids.name,), "it lists the responses' headers")
    others = items.without(ids, *(items.find(names) for names in USUAL_NAMES.values())).columns
    answers = _answers(papers)
    keys = [
        one for one in others if all(KEY.fullmatch(text) for text in one.texts) and len(answers & set(one.texts)) > 1
    ]
    if len(keys) == 1 and not items.find(USUAL_NAMES["key"]) and not answers & {"0"}:
        yield Conclusion("columns.key", (keys[0].name,), "it holds an option for each item")


def _lists_keys(table: TextTable, papers: list[TextTable]) -> bool:
    """A column of options that is no longer than the papers are wide."""
    answers = len(set(table.columns[-1].texts) & _answers(papers)) > 1
    return holds_only_keys(table) and answers and len(table) <= sum(len(paper.columns) for paper in papers)


def _answers(papers: list[TextTable]) -> set[str]:
    return {text for paper in papers for one in paper.columns if len(one.values) < 30 for text in one.texts}


def _item_ids(table: TextTable, papers: list[TextTable]) -> TextColumn | None:
    """The column that lists the papers' headers."""
    headers = {name_key(name) for paper in papers for name in paper.names}
    short_enough = table.columns if len(table) < 2 * len(headers) else []
    return next((one for one in short_enough if 2 * len(headers & set(map(name_key, one.texts))) > len(table)), None)
