"""From a notebook's data frames to responses and groups, refusing columns that are no items."""

from collections.abc import Hashable, Iterable
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairbank.analysis.comparison import Comparison
from fairbank.core.arrays import Bools, Codes, Floats
from fairbank.core.covariates import MOST_CATEGORIES, Covariate, count_wild, kind_of
from fairbank.core.errors import InputError, Problem
from fairbank.core.sitting import (
    FIRST_ANSWER,
    FOCAL,
    MAX_ANSWERS,
    NOT_PRESENTED,
    OUTSIDE,
    REFERENCE,
    Grouping,
    Responses,
    halves,
    have_same_items,
    outlying_codes,
)
from fairbank.core.spelling import label_key
from fairbank.matching.paper import Paper

_LABELS_LISTED = 20
_SMALLEST_CODE = 6
_MOST_WHOLE_MARKS = 10
_PIECE = 1 << 16
_ITEMS_ALONE = "Pass the items' columns alone."
_ENOUGH_TO_TELL, _SAMPLE = 10, 2_000  # candidates
_SAME = 0.98  # a correlation with the other items' total that no item has
_UNRELATED = 0.3  # and one that an item worth so many marks would pass
_WIDER = 5  # times the usual item's marks


def refuse_other_columns(scores: pd.DataFrame, group: pd.Series, comparison: Comparison, *, declared: bool) -> None:
    """The group, a total or a covariate would be tested as an item, and would spoil every matching score."""
    tallies, problems = comparison.tallies, []
    answers = tallies.by_code[:, tallies.paper.given] > 0
    is_group = (answers.sum(1) == 1).all(1) & (tallies.n_levels == 2) & (tallies.sizes.min(1) >= _ENOUGH_TO_TELL)
    for name, splits_as_group in zip(scores.columns.tolist(), is_group.tolist(), strict=True):
        if splits_as_group or name == group.name:
            problems.append(Problem(f"Column {name!r} of scores is the group.", _ITEMS_ALONE))
    spans, levels = tallies.paper.available, tallies.n_levels
    wide = (levels > 3) & ((spans >= 2 * np.median(spans)) | (levels > 2 * np.median(levels)))
    if wide.any():
        marks = scores.iloc[:_SAMPLE].astype(float).fillna(0).to_numpy()
        items = marks[:, ~wide & ~is_group]
        total, weights = items.sum(1), np.random.default_rng(0).integers(1, 1 << 20, len(marks))
        ends = np.append(0, (weights @ items).cumsum())  # a run of items sums to a difference of these
        for item in np.flatnonzero(wide).tolist():
            name, own = scores.columns[item], marks[:, item]
            if len(own) < _ENOUGH_TO_TELL or not (np.ptp(total) and np.ptp(own)):
                continue
            agreement = abs(np.corrcoef(total, own)[0, 1])
            if agreement > _SAME or np.isin(ends + weights @ own, ends).any():
                problems.append(Problem(f"Column {name!r} of scores is a total of others.", _ITEMS_ALONE))
            elif not declared and spans[item] > _WIDER * np.median(spans) and agreement < _UNRELATED:
                rule = f"Column {name!r} of scores spans {spans[item]:g} marks, and has little to do with the rest."
                problems.append(Problem(rule, f"{_ITEMS_ALONE} If it is one, give max_score."))
    if problems:
        raise InputError(problems)


def as_pandas(data: Any) -> Any:
    """polars' and Arrow's frames and series keep their columns' names."""
    data = data.collect() if hasattr(data, "collect_schema") and hasattr(data, "collect") else data
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def finite(score: pd.Series) -> np.typing.NDArray[np.float64]:
    values = pd.to_numeric(score, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        raise InputError(Problem("matching_score must be a number for everyone.", "Drop the candidates without one."))
    return values


def paper_of(scores: pd.DataFrame, max_score: Any = None) -> Paper:
    """Every column is a scored item."""
    responses, at_stake = responses_of(scores, max_score)
    return Paper(responses, np.ones(len(at_stake), bool), at_stake)


def responses_of(scores: pd.DataFrame, max_score: Any = None) -> tuple[Responses, Floats]:
    """The responses, and the marks at stake on each item. Marks count from the item's lowest, such as 1 of 1 to 5."""
    values = _numbers(scores)
    codes, marks = _as_small_whole_numbers(values) or _as_any_numbers(values, scores.columns)
    # Subtracting 1 wraps NOT_PRESENTED round to the top, out of the minimum's way.
    first, last = (codes - np.uint8(1)).min(1) + np.uint8(1), codes.max(1)
    lowest, highest = (np.take_along_axis(marks, code[:, None], axis=1) for code in (first, last))
    if max_score is None:
        _refuse_missing_codes(scores, (lowest <= -_SMALLEST_CODE) | (highest >= _SMALLEST_CODE))
        at_stake: Floats = (highest - lowest)[:, 0]
    else:
        at_stake = _declared(max_score, scores.columns, highest[:, 0]) - np.minimum(lowest[:, 0], 0)
    code = np.arange(marks.shape[1])
    marks = (marks - lowest) * ((code >= first[:, None]) & (code <= last[:, None]))
    ranks = tuple(map(str, range(marks.shape[1] - FIRST_ANSWER)))  # scores have no other names here
    return Responses(codes, (ranks,) * len(codes), marks), at_stake


def aligned(values: Any, scores: pd.DataFrame, name: str) -> pd.Series:
    """A value per row of `scores`: by index where the indexes agree, and by position where `values` has no index."""
    series = as_pandas(values)
    if np.ndim(series) == 2 and np.shape(series)[1] == 1:
        series = pd.DataFrame(series).iloc[:, 0]
    if np.ndim(series) != 1:
        raise InputError(Problem(f"{name} is not one column.", "Give a value for each candidate."))
    series = pd.Series(series, copy=False)
    if isinstance(values, pd.Series | pd.DataFrame) and not series.index.equals(scores.index):
        if series.index.is_unique and scores.index.isin(series.index).all():
            return series.reindex(scores.index)
        unlabelled = pd.RangeIndex(len(scores))
        if not series.index.equals(unlabelled) or scores.index.isin(unlabelled).any():
            rule = f"The index of {name} does not match that of scores."
            raise InputError(Problem(rule, f"Give them the same index, or pass {name}.to_numpy() to go by position."))
    if len(series) != len(scores):
        raise InputError(Problem(f"{name} has {len(series)} values for {len(scores)} candidates.", "Give one each."))
    return series


def grouping_of(
    scores: pd.DataFrame, group: pd.Series, paper: Paper, labels: tuple[Any, Any], *, continuous: bool, adjust_for: Any
) -> Grouping:
    """`labels` are the reference group's and the focal group's."""
    if continuous and any(side is not None for side in labels):
        raise InputError(Problem("A trend takes no reference or focal group.", "Leave them out, or `continuous`."))
    if not continuous and any(side is None for side in labels):
        raise InputError(Problem("The reference and focal groups are not named.", "Give both, or `continuous=True`."))
    held, known = _covariates(adjust_for, scores)
    if paper.forms is not None and have_same_items(paper.responses, paper.forms):
        held += (Covariate("form", paper.forms),)
    if not continuous:
        members, names = membership(group, *labels)
        return Grouping("", *names, members if known.all() else np.where(known, members, OUTSIDE), adjust_for=held)
    name = "group" if group.name is None else str(group.name)
    trend = np.where(known, _amounts(group, "group"), np.nan)
    return Grouping("", f"lower {name}", f"higher {name}", halves(trend), adjust_for=held, trend=trend)


def _covariates(adjust_for: Any, scores: pd.DataFrame) -> tuple[tuple[Covariate, ...], Bools]:
    """The columns to hold equal, and who has a value in all of them."""
    held, known = [], np.ones(len(scores), bool)
    if (table := as_pandas(adjust_for)) is None:
        return (), known
    for column in (its for _, its in pd.DataFrame(table).items()) if np.ndim(table) == 2 else [pd.Series(table)]:
        name = column.name if isinstance(column.name, str) and column.name else "adjust_for"
        indexed = isinstance(adjust_for, pd.Series | pd.DataFrame)
        series = aligned(column if indexed else column.array, scores, "adjust_for")
        known &= series.notna().to_numpy()
        numeric = pd.api.types.is_numeric_dtype(series) and not pd.api.types.is_bool_dtype(series) and known.any()
        if numeric and kind_of(name, series.dropna().unique().astype(float)) == "number":
            held.append(Covariate(name, _amounts(series, name)))
            continue
        number, found = pd.factorize(series)
        if len(found) > MOST_CATEGORIES:
            rule = f"{name} has more categories than the limit of {MOST_CATEGORIES}."
            raise InputError(Problem(rule, "Group them more coarsely."))
        held.append(
            Covariate(
                name,
                np.unique(list(map(_folded, found)), return_inverse=True)[1].take(number) if len(found) else number + 1,
            )
        )
    return tuple(held), known


def _amounts(series: pd.Series, name: str) -> Floats:
    values = pd.to_numeric(series, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values[series.notna().to_numpy()]).all() or pd.api.types.is_datetime64_any_dtype(series):
        raise InputError(Problem(f"{name} must be a number, or missing.", "Correct it, or convert it."))
    if wild := count_wild(values):
        rule = f"In {name}, {wild:,} values lie far from the rest, as a code for a missing one would."
        raise InputError(Problem(rule, "Correct them, or make them NaN."))
    return values


def membership(
    group: pd.Series, reference: Hashable | Iterable[Hashable], focal: Hashable | Iterable[Hashable]
) -> tuple[Codes, tuple[str, str]]:
    """Each candidate's side, and the sides' names. Labels match whatever their case or spacing."""
    number, found = pd.factorize(group)
    folded = np.array([_folded(label) for label in found], object)
    side, names = np.full(len(found) + 1, OUTSIDE, np.uint8), []
    for code, wanted in ((REFERENCE, reference), (FOCAL, focal)):
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        labels: list[Any] = list(cast(Iterable[Hashable], wanted)) if several else [wanted]
        for label in labels or [None]:
            matches = np.flatnonzero(folded == _folded(label))
            if not len(matches):
                listed = ", ".join(repr(each) for each in found[:_LABELS_LISTED].tolist())
                raise InputError(Problem(f"Nobody has the label {label!r}.", f"The labels found are {listed}."))
            if code == FOCAL and (side[matches] == REFERENCE).any():
                raise InputError(Problem(f"{label!r} is both reference and focal.", "Keep it on one side."))
            side[matches] = code
        names.append(", ".join(map(str, labels)))
    return side[number], (names[0], names[1])


def _refuse_missing_codes(scores: pd.DataFrame, suspect: Bools) -> None:
    for name in scores.columns[suspect.ravel()] if suspect.any() else ():
        levels = np.unique(scores[name].dropna().to_numpy(float))
        if codes := outlying_codes(np.unique(np.abs(levels)).tolist()):
            code = next(level for level in levels if abs(level) in codes)
            rule = f"Column {name!r} of scores holds {code:g}, which looks like a code for a missing answer."
            raise InputError(
                Problem(rule, "Make it 0 if omitted or NaN if not given. If it is a mark, give max_score.")
            )


def _declared(max_score: Any, names: pd.Index, highest: Floats) -> Floats:
    declared = pd.Series(max_score, index=names, dtype=float).to_numpy()
    if (wrong := ~(np.isfinite(declared) & (declared >= highest))).any():
        rule = f"max_score is missing for column {names[wrong][0]!r}, or below its highest mark."
        raise InputError(Problem(rule, "Give one number, or one for every column."))
    if (heavy := declared > 1).any() and highest[heavy].max() == 1:
        rule = "Nobody scores above 1 on any column that max_score makes worth more, so 1 may mean right."
        raise InputError(Problem(rule, "If so, multiply those columns by their worth. If not, leave max_score out."))
    return declared


def _folded(label: object) -> str:
    return label_key(str(label))


def _numbers(scores: pd.DataFrame) -> NDArray[Any]:
    """Items x candidates."""
    if scores.empty:
        raise InputError(Problem("scores is empty.", "Give a row per candidate and a column per item."))
    if scores.columns.has_duplicates:
        name = scores.columns[scores.columns.duplicated()][0]
        raise InputError(Problem(f"scores has more than one column called {name!r}.", "Give each item its own name."))
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.isnative for dtype in set(scores.dtypes)):
        return scores.to_numpy().T
    values = np.empty(scores.shape[::-1])
    for row, name in zip(values, scores.columns, strict=True):
        try:
            row[:] = scores[name].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError):
            rule = f"Column {name!r} of scores is not numeric."
            raise InputError(Problem(rule, "Score the answers first, and keep ids and groups out of scores.")) from None
    return values


@np.errstate(invalid="ignore")  # NaN is cast, and then found
def _as_small_whole_numbers(values: NDArray[Any]) -> tuple[Codes, Floats] | None:
    """The usual case, in which a mark can be its own code."""
    codes = np.empty(values.shape, np.uint8)
    # Work along whichever axis is contiguous, a cache-sized piece at a time.
    source, target = (values, codes) if values.flags.c_contiguous else (values.T, codes.T)
    height = max(_PIECE // source.shape[1], 1)
    for top in range(0, len(source), height):
        piece = source[top : top + height]
        whole = piece.astype(np.uint8)
        if piece.dtype.kind != "f":
            largest = piece.view(f"u{piece.itemsize}").max()  # as which a negative number is huge
        elif np.array_equal(missing := whole != piece, np.isnan(piece)):
            largest = np.multiply(whole, ~missing, out=whole).max()
        else:
            return None
        if largest > _MOST_WHOLE_MARKS:
            return None
        whole += np.uint8(FIRST_ANSWER)
        target[top : top + height] = whole * ~missing if piece.dtype.kind == "f" else whole
    marks = np.maximum(np.arange(max(int(codes.max()), FIRST_ANSWER) + 1.0) - FIRST_ANSWER, 0)
    return codes, np.tile(marks, (len(codes), 1))


def _as_any_numbers(values: NDArray[Any], names: pd.Index) -> tuple[Codes, Floats]:
    codes, marks = np.empty(values.shape, np.uint8), np.zeros((len(values), FIRST_ANSWER + MAX_ANSWERS))
    for item, row in enumerate(values):
        number, distinct = pd.factorize(row, sort=True)
        if len(distinct) > MAX_ANSWERS or np.isinf(distinct).any():
            rule = f"Column {names[item]!r} of scores has infinite marks, or more than {MAX_ANSWERS} different ones."
            raise InputError(Problem(rule, "Round its marks, or drop it if it is not an item."))
        codes[item] = np.where(number < 0, NOT_PRESENTED, number + FIRST_ANSWER)
        marks[item, FIRST_ANSWER : FIRST_ANSWER + len(distinct)] = distinct
    return codes, marks[:, : max(int(codes.max()), FIRST_ANSWER) + 1]
