"""The candidates' columns as numbers and categories: a trend's, those held equal, and those for the retests."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.covariates import MOST_CATEGORIES, Covariate, Kind, count_wild, has_few_values, kind_of
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, listed, quoted
from fairbank.core.spelling import label_key, name_key, number
from fairbank.ingest.answers import BLANKS
from fairbank.ingest.cells import TextColumn
from fairbank.ingest.cohort import Cohort
from fairbank.ingest.headers import PERHAPS_TOTALS, is_among, is_personal, is_total
from fairbank.settings import Settings

_OUTCOMES = (*PERHAPS_TOTALS, "grade", "result", "pass", "passed", "outcome", "percent", "percentage", "rank")
_MOST_SPELLINGS = 1_000  # of a column that might have few values among those who are kept


def _is_blank(text: str, column: TextColumn) -> bool:
    return label_key(text) in BLANKS or text in column.user_missing


def as_numbers(column: TextColumn) -> tuple[Floats, list[str]]:
    """Per distinct value, NaN for a blank or a word; and the words."""
    values = np.array([None if text in column.user_missing else number(text) for text in column.texts], dtype=float)
    return values, [text for at in np.flatnonzero(np.isnan(values)) if not _is_blank(text := column.texts[at], column)]


def numbers_in(column: TextColumn, place: str) -> Floats:
    """Per candidate, NaN where none is recorded."""
    values, words = as_numbers(column)
    if words:
        rule = f"{quoted(column.name)} must be a number, and it holds {listed(words, 3)}."
        raise InputError(Problem(rule, "Correct those cells or leave them blank.", SETTINGS_FILE, place))
    if wild := count_wild(values[column.index]):
        rule = f"In {quoted(column.name)}, {wild:,} values lie far from the rest, as a code for a missing one would."
        remedy = "Correct them, leave them blank, or leave those candidates out with the contrast's include."
        raise InputError(Problem(rule, remedy, SETTINGS_FILE, place))
    return values[column.index]


def _categories(column: TextColumn) -> Ints:
    """Per candidate, with 0 for a blank. Sorted, so that the order of the rows does not matter."""
    keys = ["" if _is_blank(text, column) else label_key(text) for text in column.texts]
    numbers = {key: position for position, key in enumerate(sorted({"", *keys}))}
    return np.array([numbers[key] for key in keys], np.min_scalar_type(len(numbers)))[column.index]


def held_equal(column: TextColumn, kind: Kind | None, place: str) -> tuple[Covariate, Bools]:
    """The covariate, and who has none recorded."""
    values, words = as_numbers(column)
    if kind is None:
        known = np.unique(values[~np.isnan(values)])
        coded = column.value_labels.keys() - column.user_missing or len(words) >= len(known)
        kind = "categories" if coded else kind_of(column.name, known)
    if kind == "number":
        numbers = numbers_in(column, place)
        return Covariate(column.name, numbers), np.isnan(numbers)
    categories = _categories(column)
    if categories.max(initial=0) > MOST_CATEGORIES:
        rule = f"{quoted(column.name)} has more categories than the limit of {MOST_CATEGORIES} for adjust_for."
        raise InputError(Problem(rule, "Give a column that groups them more coarsely.", SETTINGS_FILE, place))
    return Covariate(column.name, categories), categories == 0


def possible_causes(cohort: Cohort, named: Mapping[str, TextColumn], settings: Settings) -> Iterator[Covariate]:
    """Every column with few values that is no result of the exam, and the numbers that the contrasts use."""
    kept = np.flatnonzero(cohort.kept)
    compared = [name for one in settings.contrast for name in (*one.column, *one.adjust_for)]
    trends = [one.column[0] for one in settings.contrast if one.continuous]
    for column in _other_columns(cohort, named, settings):
        is_compared = is_among(column.name, compared)
        if len(column.values) > _MOST_SPELLINGS and not is_compared:
            continue
        column = column.take(kept)
        categories, (values, words) = _categories(column), as_numbers(column)
        known = np.unique(values[~np.isnan(values)])
        few = has_few_values(int(np.count_nonzero(np.bincount(categories))), len(kept))
        amounts = len(known) > 1 and not words and kind_of(column.name, known) == "number"
        if (is_among(column.name, trends) and len(known) > 1) or (amounts and (few or is_compared)):
            numbers = values[column.index]
            if not count_wild(numbers):
                yield Covariate(column.name, np.where(np.isnan(numbers), np.nanmean(numbers), numbers))
                continue
        if few or (is_compared and 0 < categories.max() <= MOST_CATEGORIES):
            yield Covariate(column.name, categories)


def _other_columns(cohort: Cohort, named: Mapping[str, TextColumn], settings: Settings) -> Iterator[TextColumn]:
    """Under the settings' spelling of their names, where they have one."""
    yield from (column for name, column in named.items() if name != settings.external_score)
    names = {name_key(one.name): one.name for paper in cohort.papers for one in paper.about_candidates}
    totals = (paper.total.name for paper in cohort.papers if paper.total)
    unwanted = (*named, *_OUTCOMES, *totals, *(settings.columns.total or ()))
    for key, name in names.items():
        if key and not (is_among(name, unwanted) or is_personal(name) or is_total(name)):
            with suppress(InputError):  # files may disagree about a column that no setting names
                yield cohort.attribute(name)
