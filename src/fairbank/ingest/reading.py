"""A sitting, read: its files paired with its items, then joined, filtered, scored and grouped."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairbank.core.arrays import Floats, Ints
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, Problems, listed, quoted
from fairbank.core.files import path_from, sha256
from fairbank.core.sitting import Sitting
from fairbank.core.spelling import name_key
from fairbank.ingest import groups
from fairbank.ingest.answers import States
from fairbank.ingest.bank_values import read_bank_values
from fairbank.ingest.blanks import settle_blanks
from fairbank.ingest.cells import TextColumn, TextTable
from fairbank.ingest.cohort import (
    Cohort,
    doubtful_joins,
    leave_out_absent,
    leave_out_unlisted,
    refuse_cut_off,
    repeated_items,
)
from fairbank.ingest.covariates import possible_causes
from fairbank.ingest.folders import SittingFiles, visible_files
from fairbank.ingest.formats import Source, duplicate_columns
from fairbank.ingest.headers import is_personal, names_for
from fairbank.ingest.idle import as_labels, idle_columns, idle_marking, idle_roles
from fairbank.ingest.item_columns import is_wanted, unlike_papers, unmatched_items, with_items_only
from fairbank.ingest.item_table import ItemSpec, check_item_count, read_items
from fairbank.ingest.keys import (
    agreed_keys,
    as_items_table,
    differing_keys,
    table_or_key_line,
    with_headers_as_ids,
    with_version_keys,
)
from fairbank.ingest.layouts import read_responses
from fairbank.ingest.layouts.matrix import ResponseFile, ResponseMatrix
from fairbank.ingest.layouts.wide import by_candidate
from fairbank.ingest.marking import marked_responses
from fairbank.ingest.totals import check_total, file_totals
from fairbank.settings import Files, Settings, suggestion
from fairbank.settings.sections import as_list

_UNDESCRIBED = ItemSpec("")
_OTHER_FORMATS = r"\.(ods|xlsb|numbers|json|rds|sas7bdat|csv\.gz)"  # passing one over would lose what it says


class Contents(NamedTuple):
    papers: list[ResponseMatrix]  # whose tables hold the items alone
    candidates: ResponseMatrix | None
    items: list[ItemSpec]
    warnings: tuple[str, ...] = ()
    keys: Sequence[ItemSpec] = ()  # from a file of keys beside the items table
    idle: Sequence[Problem] = ()  # settings that do nothing here

    @property
    def tables(self) -> list[ResponseMatrix]:
        return self.papers + ([self.candidates] if self.candidates else [])


def read_sitting(settings: Settings, files: SittingFiles) -> Sitting:
    problems = Problems()
    with problems.gathered():
        sitting = _read(settings, files, problems)
    problems.raise_abridged()
    return sitting


def _read(settings: Settings, files: SittingFiles, problems: Problems) -> Sitting:
    contents = read_tables(settings, files, problems)
    penalised = bool(settings.penalty) or any(item.penalty for item in contents.items)  # an export's own do not count
    contents = paired(contents, files, settings, problems)
    bank_values, unanchored = None, list[str]()
    with problems.gathered():
        bank_values, unanchored = read_bank_values(contents.papers, contents.items, files, settings)
    hasher = ThreadPoolExecutor(1)
    sources = hasher.submit(_fingerprints, files)
    hasher.shutdown(wait=False)
    cohort = Cohort(contents.tables, problems)
    problems.extend(repeated_items(cohort))
    columns = _candidate_columns(cohort, settings, problems)
    forms = groups.form_numbers(columns[settings.form]) if settings.form in columns else None
    external, labels = None, groups.candidate_labels(columns, settings)
    with problems.gathered():
        external = _choose_candidates(cohort, files, columns, forms, settings)
        if files.only:
            groups.check_labels(settings, {files.name: labels})
    groupings = tuple(groups.groupings(columns, cohort.kept, settings, problems))
    used = [item for item in contents.items if item.status != "discounted"]
    totals = list(file_totals(cohort, contents.items))
    headers = [paper.table.names for paper in cohort.papers]  # the papers are about to give up their items
    items, responses, notes = marked_responses(cohort, used, files, settings, problems)
    problems.extend(_matching_problems(items, settings, files.name))
    problems.raise_any()
    forms = None if forms is None else np.unique(forms[cohort.kept], return_inverse=True)[1].astype(np.int32)
    sitting = Sitting(
        name=files.name,
        items=items,
        responses=responses,
        groupings=groupings,
        forms=forms,
        external_score=None if external is None else external[cohort.kept],
        candidates_left_out=cohort.left_out,
        items_left_out={item.item_id: "Discounted" for item in contents.items if item.status == "discounted"},
        labels=labels | _item_labels(contents.items, items, settings),
        sources=sources.result(),
        covariates=tuple(possible_causes(cohort, columns, settings)),
        papers=_papers(headers, items),
        bank_values=bank_values,
    )
    warnings = [*notes, *_set_aside(contents), *contents.warnings, *settle_blanks(sitting, cohort, settings)]
    warnings += [one for total in totals for one in check_total(total, sitting, bool(settings.columns.total))]
    idle = [*contents.idle, *idle_marking(sitting, contents.papers, used, penalised, settings)]
    problems.extend(one for one in idle if one.remedy and files.only)
    warnings += [f"{one.place}: {one.rule}" for one in idle] + unanchored
    if settings.form and not _has_versions(contents):
        sitting = replace(sitting, groupings=groups.with_form_held_equal(sitting, settings.form))
    return replace(sitting, warnings=tuple(warnings), labels={**sitting.labels, **as_labels(idle)})


def _papers(headers: list[list[str]], items: pd.DataFrame) -> tuple[Ints, ...]:
    """Files with the same items are one paper. Versions that have items of their own leave the order to the table."""
    place = {name_key(item): at for at, item in enumerate(items["item_id"])}
    papers = []
    for names in headers:
        if own := [place.pop(key) for key in map(name_key, names) if key in place]:
            papers.append(np.array(own))
    return () if place else tuple(papers)


def _has_versions(contents: Contents) -> bool:
    """The form then says whose key or order of questions a candidate had."""
    in_files = any(paper.versions or paper.layout == "strings" for paper in contents.papers)
    return in_files or any(item.keys for item in contents.items)


def _set_aside(contents: Contents) -> Iterator[str]:
    if names := dict.fromkeys(name for paper in contents.papers for name in paper.set_aside):
        yield f"These columns of the responses were not taken as items: {listed(names, 20)}."


def _candidate_columns(cohort: Cohort, settings: Settings, problems: Problems) -> dict[str, TextColumn]:
    columns = {}
    for name in settings.candidate_columns():
        with problems.gathered():
            columns[name] = cohort.attribute(name)
    return columns


def _choose_candidates(
    cohort: Cohort, files: SittingFiles, columns: dict[str, TextColumn], forms: Ints | None, settings: Settings
) -> Floats | None:
    """Leaves out those who are not analysed, and returns everyone's external score."""
    if files.candidates:
        leave_out_unlisted(cohort)
    for name, labels in settings.include.items():
        if name in columns:
            before = cohort.kept
            cohort.leave_out(~groups.having(columns[name], labels), f"Outside the filter on {name}")
            if not cohort.kept.any():
                cohort.kept, found = before, groups.labels_found(columns[name], ())
                rule = f"It leaves nobody in {cohort.papers[0].table.file}."
                remedy = f"Correct it, or take the sitting out. The labels found are {listed(found, 30)}."
                raise InputError(Problem(rule, remedy, SETTINGS_FILE, f"include.{name}"))
    own = any(source.path.resolve().parent == files.folder.resolve() for source in files.candidates)
    if own and not settings.allow_absences:  # a table elsewhere serves other sittings too
        refuse_cut_off(cohort)
    leave_out_absent(cohort, States(settings), forms, settings.blank == "omitted")
    if settings.external_score not in columns:
        return None
    external = groups.external_scores(columns[settings.external_score], cohort.kept, cohort.papers[-1].table.file)
    cohort.leave_out(np.isnan(external), "No external score")
    return external


def _matching_problems(items: pd.DataFrame, settings: Settings, sitting: str) -> Iterator[Problem]:
    anchors, subtest = settings.analysis.anchors, settings.analysis.match_within
    if anchors and not set(anchors) & set(items["item_id"]):
        remedy = f"{suggestion(anchors[0], items['item_id'])}Name some of each sitting's items."
        yield Problem(f"None is an item of {quoted(sitting)}.", remedy, SETTINGS_FILE, "analysis.anchors")
    if subtest and (subtest not in items or (items[subtest] == "").all()):
        remedy = f"{suggestion(subtest, set(items.columns) - {subtest})}Name a column of the items table."
        rule = f"The items of {quoted(sitting)} have no {quoted(subtest)}."
        yield Problem(rule, remedy, SETTINGS_FILE, "analysis.match_within")


def _item_labels(listed_items: list[ItemSpec], items: pd.DataFrame, settings: Settings) -> dict[str, tuple[str, ...]]:
    ids = {groups.ITEM_IDS: tuple(item.item_id for item in listed_items)} if settings.analysis.anchors else {}
    return ids | {groups.ITEM_COLUMNS: tuple(items.columns)}


def read_tables(settings: Settings, files: SittingFiles, problems: Problems) -> Contents:
    """The files as they are: the papers still hold every column, and the items are the items table's alone.

    Faults that leave a table usable are noted in `problems`, so that later stages can add theirs.
    """
    unreadable = Problems(_folder_problems(settings.files, files))
    papers, candidates, specs = [], None, {}
    described: dict[Source, TextTable] = {}
    headers, item_headers = [], []
    for source in files.items[:1] + files.keys[:1]:
        with unreadable.gathered():
            table = _items_table(source, settings)
            item_headers += table.names
            described[source] = as_items_table(table, settings)
            specs[source.role] = read_items(described[source], settings, source.path.parent, problems)
    items = specs.get("items", [])
    for source in files.candidates[:1]:
        with unreadable.gathered():
            candidates = _read_candidates(ResponseFile(source, settings, problems))
    keyed = (bool(files.keys) or any(item.key or item.keys for item in items)) and settings.responses_are != "scores"
    roll = candidates.ids if candidates else None
    for source in files.responses:
        with unreadable.gathered():
            file = ResponseFile(source, settings, problems, keyed, items, roll)
            papers.append(read_responses(file))
            headers += [] if papers[-1].layout == "winsteps" else file.table.names
    if unreadable:
        Problems(unreadable + problems).raise_any()
    roll_table = candidates and _describing(candidates, papers, settings)
    tables = papers + ([replace(roll_table, table=candidates.table)] if candidates and roll_table else [])
    doubts = list(doubtful_joins(tables))
    problems.extend(() if settings.columns.candidate_id else doubts)
    warnings = tuple(f"{one.file}: {one.rule} Check candidate_id." for one in doubts)
    for source, table in described.items():  # only now are the candidates' versions known
        if (versioned := with_version_keys(table, tables, settings, problems)) is not table:
            specs[source.role] = read_items(versioned, settings, source.path.parent, Problems())
    idle = list(idle_roles(papers, headers, item_headers, settings))
    return Contents(papers, roll_table, specs.get("items", []), warnings, specs.get("keys", []), idle)


def paired(found: Contents, files: SittingFiles, settings: Settings, problems: Problems) -> Contents:
    """Pairs the responses' columns with what the items table and the files themselves say of the items."""
    papers, candidates, items = found.papers, found.candidates, found.items
    own = [
        (paper.table.file, item)
        for paper in papers
        if paper.items
        for item in read_items(paper.items, settings, files.folder, problems)
    ]
    for source in files.keys[:1]:
        keys = with_headers_as_ids(list(found.keys), papers, settings, source.name)
        own += [(source.name, item) for item in keys]
    if items:
        items = with_headers_as_ids(items, papers, settings, files.items[0].name)
        items = agreed_keys(items, own, settings, files.items[0].name, problems)
    problems.extend(differing_keys(own, items, settings))
    described = _overlaid([item for _, item in own], items)
    informative = bool(items) or any(item.key or item.keys or item.max_score for item in described)
    papers = [
        with_items_only(
            paper,
            described if items or files.keys or paper.items else None,
            informative,
            not candidates,
            settings,
            problems,
        )
        for paper in papers
    ]
    names = [name for paper in papers for name in paper.table.names]
    if len(papers) > 1 and not (informative or settings.columns.items):
        problems.extend(unlike_papers(papers, settings))
    if candidates and settings.columns.total:
        total = TextTable("", candidates.about_candidates).find(settings.columns.total)
        candidates = replace(candidates, total=total)
    idle = [*found.idle, *idle_columns(Contents(papers, candidates, items).tables, names, settings)]
    problems.extend(one for one in idle if one.remedy and (files.only or not names))
    if not names:
        remedy = "Give a column per item, or the columns candidate_id, item_id and response."
        Problems([*problems, Problem("It holds no items.", remedy, files.responses[0].name)]).raise_any()
    described = [
        one if is_wanted(one.item_id, settings.columns) else replace(one, status="discounted") for one in described
    ]
    # A table elsewhere serves other sittings too, and one that places items on forms, other forms.
    warnings = found.warnings
    is_own = items and files.items[0].path.parent == files.folder and all(paper.layout != "strings" for paper in papers)
    unmatched = unmatched_items(described, names, files.items[0].name) if is_own else []
    drawn = settings.blank == "not_presented" and all(paper.layout == "long" for paper in papers)
    if unmatched and drawn:  # as from an adaptive test's bank
        warnings += (f"Nobody was given {len(unmatched):,} of the items listed, so they are left out.",)
    if is_own and not drawn:
        problems.extend(unmatched)
    elif items or files.keys:
        present = set(map(name_key, names))
        described = [item for item in described if name_key(item.item_id) in present]
    everything = _overlaid([ItemSpec(name) for name in names], described)
    check_item_count(len(everything), files.name)
    items = [_with_defaults(item, settings) for item in everything]
    return Contents(papers, candidates, items, warnings, idle=idle)


def _items_table(source: Source, settings: Settings) -> TextTable:
    return table_or_key_line(source, names_for("item_id", settings.columns))


def read_item_table(path: Path, settings: Settings) -> list[ItemSpec]:
    """An items table on its own, such as a draft paper."""
    problems = Problems()
    table = _items_table(Source(path, str(path), "items", encoding=settings.files.encoding), settings)
    items = read_items(as_items_table(table, settings), settings, path.parent, problems)
    problems.raise_abridged()
    return items


def _fingerprints(files: SittingFiles) -> dict[str, str]:
    digests = {}
    for path in files.paths:
        with Source(path, path.name, "").opening():
            digests[path_from(files.folder, path)] = sha256(path)
    return digests


def _folder_problems(patterns: Files, files: SittingFiles) -> list[Problem]:
    problems, names = [], [path.name for path in visible_files(files.folder)]
    for role in ("responses", "candidates", "items", *["keys"] * bool(patterns.keys)):
        sources, pattern = getattr(files, role), ", ".join(as_list(getattr(patterns, role)))
        if not sources and (role in ("responses", "keys") or pattern != role):
            remedy = f"Name the file under [files] as {role}. The folder's files are {listed(names)}."
            problems.append(Problem(f"No file matches {quoted(pattern)}.", remedy, str(files.folder)))
        elif not sources and (other := [name for name in names if re.fullmatch(rf"(?i){role}{_OTHER_FORMATS}", name)]):
            file = str(files.folder / other[0])
            problems.append(Problem("Its format is not supported.", "Save it as .xlsx or .csv.", file))
        elif len(sources) > 1 and role != "responses":
            rule = f"There is more than one {role} table: {listed(source.path.name for source in sources)}."
            problems.append(Problem(rule, f"Keep one, or name one under [files] as {role}.", str(files.folder)))
    return problems


def _read_candidates(file: ResponseFile) -> ResponseMatrix:
    file.problems.extend(duplicate_columns(file.table))
    ids = file.table.find(names_for("candidate_id", file.settings.columns))
    return by_candidate(file.table, file.settings, roll=ids)


def _describing(roll: ResponseMatrix, papers: list[ResponseMatrix], settings: Settings) -> ResponseMatrix:
    """The candidates table without names and addresses. It may call its id what an export does: SID or Username."""
    named = set(map(name_key, settings.candidate_columns()))
    columns = [one for one in roll.table.columns if name_key(one.name) in named or not is_personal(one.name)]
    shared = [
        own for paper in papers for one in paper.possible_ids if one.name and (own := roll.table.find([one.name]))
    ]
    table = TextTable(roll.table.file, [])
    return replace(roll, table=table, about_candidates=columns, possible_ids=roll.possible_ids + shared)


def _overlaid(under: list[ItemSpec], over: list[ItemSpec]) -> list[ItemSpec]:
    """One entry per item, in the order of `over`, whose facts prevail where it gives any."""
    below: dict[str, ItemSpec] = {}
    for item in under:
        below.setdefault(name_key(item.item_id), item)
    merged = {}
    for item in over:
        given = {name: fact for name, fact in vars(item).items() if fact != vars(_UNDESCRIBED)[name]}
        merged[name_key(item.item_id)] = replace(below.pop(name_key(item.item_id), item), **given)
    return [*merged.values(), *below.values()]


def _with_defaults(item: ItemSpec, settings: Settings) -> ItemSpec:
    penalty = settings.penalty if item.penalty is None else item.penalty
    return replace(item, max_score=item.max_score or settings.max_score, penalty=penalty)
