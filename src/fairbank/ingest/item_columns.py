"""Which of a responses file's columns are items: those declared, or listed, or else all that are plainly one test."""

import json
import re
from dataclasses import replace

import numpy as np

from fairbank.core.errors import Problem, Problems, quoted
from fairbank.core.spelling import name_key
from fairbank.ingest.answers import States
from fairbank.ingest.cells import TextColumn, TextTable, excluding
from fairbank.ingest.families import Family, answers_in, families_of, globs_for, name_patterns, sampled_scores
from fairbank.ingest.headers import (
    PERHAPS_TOTALS,
    is_about_candidates,
    is_among,
    is_personal,
    is_total,
    matches_any,
)
from fairbank.ingest.item_table import ItemSpec, check_item_count
from fairbank.ingest.layouts.matrix import ResponseMatrix
from fairbank.ingest.likely_test import FEWEST_LEVELS, likely_test
from fairbank.settings import Columns, Settings

_Columns = list[TextColumn]
_NEVER_SCORES = ("name", "id", "total")  # so a column of that name which is filled like the items is one
_TIME = "(time|rt|duration|latency|secs?|seconds)"
_TIMING = re.compile(rf".*\d{_TIME}|{_TIME}[a-z]*\d.*")


def is_wanted(name: str, declared: Columns) -> bool:
    return (not declared.items or matches_any(name, declared.items)) and not matches_any(name, declared.not_items)


def with_items_only(
    paper: ResponseMatrix,
    items: list[ItemSpec] | None,
    described: bool,
    alone: bool,
    settings: Settings,
    problems: Problems,
) -> ResponseMatrix:
    """Leaves the items in the paper's table. Names and addresses go, and the rest are about the candidates.

    `described`: `items` is more than the ids that a file with a row per response happens to hold.
    `alone`: there is no candidates table, so this file must hold more than items.
    """
    declared, states, file = settings.columns, States(settings), paper.table.file
    listed_ids = {name_key(item.item_id) for item in items or ()}
    named = [*settings.candidate_columns(), *(declared.total or ())]
    columns = [column for column in paper.table.columns if column.name]
    unlisted = [column for column in columns if name_key(column.name) not in listed_ids]
    called = [column for column in unlisted if is_among(column.name, named)]
    unwanted = [column for column in unlisted if not is_wanted(column.name, declared)]
    rest, total = excluding(unlisted, called + unwanted), None
    if items is not None:
        kept = excluding(columns, unlisted)
        rule = "It is not in the items table, so it has no key or max_score."
        remedy = "If it is an item, list it in the items table. If not, list it under [columns] as not_items."
        unsure = rest if declared.items else like_listed(possible_items(rest, states), kept, states)
        problems.extend(Problem(rule, remedy, file, f"column {quoted(one.name)}") for one in unsure)
    elif declared.items:
        kept = rest
    else:
        kept = possible_items(rest, states)
        total = _sum_of_others(kept, states)
        kept = excluding(kept, [total])
    others = [c for c in excluding(columns, kept + called) if not is_personal(c.name)]
    aside = tuple(column.name for column in others if not matches_any(column.name, declared.not_items))
    about = paper.about_candidates + called + others
    paper = replace(paper, table=TextTable(file, kept), about_candidates=about, set_aside=aside)
    paper = replace(paper, total=_own_total(paper, settings) or (total if declared.total is None else None))
    if not (declared.items or described):
        wanted = [column for column in kept if is_wanted(column.name, declared)]
        mixed = items is None and (alone or bool(called or others))
        problems.extend(_not_one_test(paper, wanted, [one.name for one in columns], settings, mixed))
    check_item_count(len(kept), file)
    return paper


def possible_items(columns: _Columns, states: States) -> _Columns:
    """Without those that are named as something else, and without text among scores or numbered columns."""
    by_name = [c for c in columns if is_personal(c.name) or is_about_candidates(c.name) or _is_timing(c, states)]
    rest = excluding(columns, by_name)
    known = set().union(*(answers_in(column, states) for column in rest)) if by_name else set()
    namesakes = [c for c in by_name if name_key(c.name) in _NEVER_SCORES and {"0"} < answers_in(c, states) <= known]
    words = [column for column in rest if not _numbered(column)]
    numbered = 2 * len(words) < len(rest)
    among_items = numbered or Family(words, states).numeric or Family(rest, states).numeric
    texts = [
        c for c in words if among_items and (numbered or answers_in(c, states)) and not Family([c], states).numeric
    ]
    return excluding(columns, excluding(by_name, namesakes) + texts)


def _numbered(column: TextColumn) -> bool:
    return any(map(str.isdigit, column.name))


def _is_timing(column: TextColumn, states: States) -> bool:
    """Such as rt_1 or Q1_time. Questions on telling the time may have such names, but not such values."""
    return bool(_TIMING.fullmatch(name_key(column.name))) and len(answers_in(column, states)) > 12


def like_listed(unlisted: _Columns, items: _Columns, states: States) -> _Columns:
    """A column that the items table lacks is suspect if it is named or filled like those that it has."""
    if not (unlisted and items):
        return unlisted
    patterns = name_patterns([column.name for column in unlisted + items])
    usual, numbered = set(patterns[len(unlisted) :]), all(map(_numbered, items))
    known = set().union(*(answers_in(column, states) for column in items))
    return [
        column
        for column, pattern in zip(unlisted, patterns, strict=False)
        if pattern in usual
        or ((_numbered(column) or not numbered) and 2 * len((own := answers_in(column, states)) & known) > len(own))
    ]


def _sum_of_others(columns: _Columns, states: States) -> TextColumn | None:
    """Whatever it is called."""
    if all(len(column.values) < FEWEST_LEVELS for column in columns) or len(columns) < 3:
        return None
    scores = np.nan_to_num(Family(columns, states).scores)
    largest = int(scores.sum(axis=1).argmax())
    summed = np.isclose(2 * scores[largest], scores.sum(axis=0)).mean() > 0.9
    return columns[largest] if summed and len(np.unique(scores[largest])) >= FEWEST_LEVELS else None


def _own_total(paper: ResponseMatrix, settings: Settings) -> TextColumn | None:
    about = TextTable("", paper.about_candidates + ([paper.total] if paper.total else []))
    if settings.columns.total is not None:
        return about.find(settings.columns.total)
    about = about.without(about.find([settings.external_score or ""]))
    return paper.total or next((one for one in about.columns if is_total(one.name)), about.find(PERHAPS_TOTALS))


def _not_one_test(
    paper: ResponseMatrix, columns: _Columns, names: list[str], settings: Settings, mixed: bool
) -> list[Problem]:
    """`mixed`: the file also says things about the candidates, so a column with a name of its own may be one."""
    if not columns:
        return []
    states = States(settings)
    main, *others = families_of(columns, states)
    others = [one for one in others if any(answers_in(column, states) for column in one.columns)]
    apart = [
        one
        for one in others
        if not (main.same_scale(one) and main.measures_with(one))
        or (mixed and len(one.columns) == 1 and not _numbered(one.columns[0]))
    ]
    if 2 * sum(map(_numbered, columns)) <= len(columns):  # in a vocabulary test, "school" may be an item
        aside = [one for one in paper.about_candidates if one.name in paper.set_aside and "cov_" not in one.name]
        known = set().union(*(answers_in(column, states) for column in columns)) if aside else set()
        apart += [Family([one], states) for one in aside if {"0"} < answers_in(one, states) <= known]
    if not apart or (paper.total and _adds_up(Family(columns, states), paper.total)):
        return []
    likely = likely_test(paper, columns, states)
    alike = [name for one in likely.chosen for name in one.names]
    sections = all(one.like_scores and set(one.names) <= set(alike) for one in (main, *apart))
    if sections and likely.sure and len(alike) == len(columns):  # such as short answers after the options
        return []
    rule = f"Its columns may not all be items of one test: beside {main} are {', '.join(map(str, apart[:4]))}."
    line = json.dumps(globs_for(alike, names), ensure_ascii=False)
    remedy = f"Say which are, under [columns], as in items = {line}, or list the others as not_items."
    return [Problem(rule, remedy, paper.table.file, "header")]


def unlike_papers(papers: list[ResponseMatrix], settings: Settings) -> list[Problem]:
    """Where nothing says which are items, a file of ratings or times is not taken as another paper."""
    wanted = ([c for c in paper.table.columns if is_wanted(c.name, settings.columns)] for paper in papers)
    families = [Family(columns, States(settings)) for columns in wanted]
    scores = [name for one in families if one.like_scores for name in one.names]
    line = json.dumps(globs_for(scores, [name for one in families for name in one.names]), ensure_ascii=False)
    remedy = f"Say which columns are items, under [columns], as in items = {line}."
    return [
        Problem(f"Its columns, {one}, are unlike the other files' scores.", remedy, paper.table.file, "header")
        for paper, one in zip(papers, families, strict=True)
        if scores and one.numeric and not one.like_scores
    ]


def _adds_up(family: Family, total: TextColumn) -> bool:
    own = sampled_scores(total, family.states)
    return bool(np.isclose(np.nansum(family.scores, axis=0), own).mean() > 0.9)


def unmatched_items(items: list[ItemSpec], columns: list[str], file: str) -> list[Problem]:
    """Items that the responses lack. A paper's file may be missing, so they are not passed over."""
    have = set(map(name_key, columns))
    remedy = "Add its responses, correct its id, or give it the status discounted."
    return [
        Problem("No responses file has it.", remedy, file, f"item {quoted(item.item_id)}")
        for item in items
        if item.item_id and name_key(item.item_id) not in have and item.status != "discounted"
    ]
