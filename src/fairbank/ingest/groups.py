"""What the candidates' columns decide: groups, forms and an external score, and labels that match nobody."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from fairbank.core import limits
from fairbank.core.arrays import Bools, Codes, Floats, Ints
from fairbank.core.covariates import Covariate
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, Problems, listed, quoted
from fairbank.core.sitting import FOCAL, OUTSIDE, REFERENCE, Grouping, Sitting, halves, have_same_items
from fairbank.core.spelling import label_key, name_key, number
from fairbank.ingest.answers import BLANKS, natural
from fairbank.ingest.cells import TextColumn
from fairbank.ingest.covariates import as_numbers, held_equal, numbers_in
from fairbank.ingest.headers import is_among
from fairbank.settings import Contrast, Group, Settings, suggestion
from fairbank.settings.contrasts import ALL_OTHERS

ITEM_IDS, ITEM_COLUMNS = "[item ids]", "[items' columns]"  # entries of Sitting.labels beside the candidates' columns
IDLE = "[idle]"  # starts the entry of a setting that does nothing in the sitting

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_BOUNDS = re.compile(r"([<>]=?)([^<>]+)(?:([<>]=?)([^<>]+))?")
_RANGE = re.compile(r"(-?[\d.,]+)(?:-|to)(-?[\d.,]+)")
_UNDECLARED = re.compile(r"prefernot|notstated|notknown|unknown|undisclosed|undeclared|declined|refused|notgiven")
_LABELS_KEPT = 30
_Named = Mapping[str, TextColumn]  # the candidates' columns that the settings name


def groupings(columns: _Named, kept: Bools, settings: Settings, problems: Problems) -> Iterator[Grouping]:
    rows = np.flatnonzero(kept)
    for contrast in settings.contrast:
        names = (*contrast.column, *contrast.adjust_for, *contrast.include)
        if columns.keys() >= set(names):  # a missing column has been reported
            with problems.gathered():
                yield from _compared(contrast, {name: columns[name].take(rows) for name in names}, settings)


def _compared(contrast: Contrast, columns: _Named, settings: Settings) -> Iterator[Grouping]:
    own, place = [columns[name] for name in contrast.column], f"contrast {quoted(contrast.name)}"
    held, barred = _restrictions(contrast, columns, place)
    eligible = ~np.any([np.zeros(len(own[0].index), bool), *barred.values()], axis=0)
    common = Grouping("", contrast.reference_label, "", np.zeros(0, np.uint8), columns=contrast.column, adjust_for=held)
    comparisons = contrast.comparisons()
    if contrast.continuous:
        numbers = numbers_in(_among(own[0], eligible), place)
        left_out = _counted(barred | {f"No {contrast.column[0]} recorded": np.isnan(numbers)})
        name, label, _ = comparisons[0]
        yield replace(common, name=name, focal=label, membership=halves(numbers), left_out=left_out, trend=numbers)
        return

    unrecorded = np.any([column.blank_values()[column.index] for column in own], axis=0)
    others = np.all([_declared(column, settings) for column in own], axis=0) & ~_members(own, contrast.listed)

    def members(group: Group) -> Bools:
        named = _members(own, tuple(one for one in group if one != ALL_OTHERS))
        return named | others if ALL_OTHERS in group else named

    reference, taken = members(contrast.reference), np.zeros_like(others)
    for name, label, group in comparisons:
        focal = members(group)
        if np.any((reference | taken) & focal):
            which = "both the reference and the focal group" if np.any(reference & focal) else "two focal groups"
            rule, remedy = f"Some candidates are in {which}.", "Give labels that do not overlap."
            raise InputError(Problem(rule, remedy, SETTINGS_FILE, f"contrast {quoted(name)}"))
        taken |= focal
        outside = ~(reference | focal)
        yield replace(
            common,
            name=name,
            focal=label,
            membership=_sides(reference & eligible, focal & eligible),
            left_out=_counted({"Group not recorded": outside & unrecorded, "In neither group": outside} | barred),
            omnibus=contrast.name if len(comparisons) > 1 else "",
            factors=_factors(own, contrast.reference, group, eligible, settings),
        )


def _restrictions(contrast: Contrast, columns: _Named, place: str) -> tuple[tuple[Covariate, ...], dict[str, Bools]]:
    """What the contrast holds equal, and who cannot take part in it, by reason."""
    barred = {
        f"Outside the contrast's filter on {name}": ~having(columns[name], labels)
        for name, labels in contrast.include.items()
    }
    kinds, held = {name_key(name): kind for name, kind in contrast.adjust_as.items()}, []
    included = ~np.any(list(barred.values()), axis=0) if barred else None
    for name in contrast.adjust_for:
        column = columns[name] if included is None else _among(columns[name], included)
        covariate, barred[f"No {name} recorded"] = held_equal(column, kinds.get(name_key(name)), place)
        held.append(covariate)
    return tuple(held), barred


def _among(column: TextColumn, chosen: Bools) -> TextColumn:
    """Blank for everyone else, whose cells are then never judged."""
    return column.take(np.where(chosen, np.arange(len(chosen)), -1))


def _counted(reasons: Mapping[str, Bools]) -> dict[str, int]:
    """Each candidate under the first reason that applies."""
    who = np.array(list(reasons.values()))
    counts = np.bincount(who.argmax(0)[who.any(0)], minlength=len(who))
    return {reason: count for reason, count in zip(reasons, counts.tolist(), strict=True) if count}


def _sides(reference: Bools, focal: Bools) -> Codes:
    membership = np.full(len(focal), OUTSIDE, dtype=np.uint8)
    membership[reference], membership[focal] = REFERENCE, FOCAL
    return membership


def is_undeclared(label: str) -> bool:
    return label_key(label) in BLANKS or bool(_UNDECLARED.search(label_key(label)))


def _declared(column: TextColumn, settings: Settings) -> Bools:
    """Those who may be among all the others."""
    silent = column.where(
        lambda cell: cell in column.user_missing or is_undeclared(column.value_labels.get(cell, cell))
    )
    return ~silent & ~having(column, settings.other_labels)


def _factors(
    own: list[TextColumn], reference: Group, focal: Group, eligible: Bools, settings: Settings
) -> Codes | None:
    """Each candidate's side by each of an intersection's columns alone, if two or more of them part the groups."""
    factors = []
    for at, column in enumerate(own if len(own) > 1 else ()):
        low, high = (
            _declared(column, settings) if ALL_OTHERS in group else having(column, [labels[at] for labels in group])
            for group in (reference, focal)
        )
        if np.any(high & ~low):
            factors.append(_sides(low & eligible, high & ~low & eligible))
        elif np.any(low & ~high):
            factors.append(_sides(low & eligible, high & eligible))
        else:
            eligible = eligible & low
    return np.where(eligible, factors, OUTSIDE).astype(np.uint8) if len(factors) > 1 else None


def with_form_held_equal(sitting: Sitting, form: str) -> tuple[Grouping, ...]:
    """Forms with the same items, such as circuits, differ in something else, such as their examiners."""
    if sitting.forms is None or not have_same_items(sitting.responses, sitting.forms):
        return sitting.groupings
    held = Covariate(form, sitting.forms)
    return tuple(
        one
        if is_among(form, (*one.columns, *(other.name for other in one.adjust_for)))
        else replace(one, adjust_for=(*one.adjust_for, held))
        for one in sitting.groupings
    )


def _members(columns: list[TextColumn], group: Group) -> Bools:
    if len(columns) == 1 or not group:
        return having(columns[0], (labels[0] for labels in group))
    each = [[having(column, [label]) for column, label in zip(columns, labels, strict=True)] for labels in group]
    return np.asarray(np.any(np.all(each, axis=1), axis=0))


def form_numbers(column: TextColumn) -> Ints:
    """In the order of the forms' names, so 0 is a blank if there is one: those candidates are a form of their own."""
    if len(column.values) > limits.FORMS:
        rule = f"Its column names more forms than the limit of {limits.FORMS:,}."
        raise InputError(
            Problem(rule, 'If everyone has their own, set blank = "not_presented".', SETTINGS_FILE, "form")
        )
    keys = list(map(label_key, column.texts))
    numbers = {key: position for position, key in enumerate(sorted(set(keys), key=natural))}
    return np.array([numbers[key] for key in keys], dtype=np.int32)[column.index]


def external_scores(column: TextColumn, kept: Bools, file: str) -> Floats:
    """NaN where there is none."""
    if words := as_numbers(column.take(np.flatnonzero(kept)))[1]:
        rule = f"The external score must be a number, and it holds {listed(words, 3)}."
        raise InputError(
            Problem(rule, "Correct those cells or leave them blank.", file, f"column {quoted(column.name)}")
        )
    return as_numbers(column)[0][column.index]


def _matches(label: str, cell: str) -> bool:
    """A label such as ">=2", "25-34" or ">=25 <35" also matches numbers."""
    if label_key(label) == label_key(cell):
        return True
    value, bounds = number(cell), _bounds(label)
    return value is not None and bool(bounds) and all(_COMPARISONS[sign](value, limit) for sign, limit in bounds)


@lru_cache(maxsize=1024)
def _bounds(label: str) -> list[tuple[str, float]]:
    """Empty for a label that is no band of numbers."""
    key = label_key(label)
    found = _BOUNDS.fullmatch(f">={ends[1]}<={ends[2]}" if (ends := _RANGE.fullmatch(key)) else key)
    written = [(found[at], found[at + 1]) for at in (1, 3) if found[at]] if found else []
    bounds = [(sign, limit) for sign, text in written if (limit := number(text)) is not None]
    return bounds if len(bounds) == len(written) else []


def having(column: TextColumn, labels: Iterable[str]) -> Bools:
    """Per candidate. Where the file has value labels, either the label or the stored code will do."""
    wanted, names = list(labels), column.value_labels
    return column.where(lambda cell: any(_matches(one, cell) or _matches(one, names.get(cell, cell)) for one in wanted))


def labels_found(column: TextColumn, wanted: Iterable[str]) -> tuple[str, ...]:
    """The commonest labels, and one for each that is wanted: never a whole column of ids."""
    cells = [column.texts[position] for position in np.argsort(column.counts(), kind="stable")[::-1]]
    named = [column.value_labels.get(cell, cell) for cell in cells]
    hits = [next((cell for cell in named + cells if _matches(label, cell)), None) for label in wanted]
    common = filter(None, named[:_LABELS_KEPT])
    return tuple(sorted({label_key(cell): cell for cell in (*common, *hits) if cell is not None}.values()))


def candidate_labels(columns: _Named, settings: Settings) -> dict[str, tuple[str, ...]]:
    wanted: dict[str, list[str]] = {}
    for _, column, label in _wanted_labels(settings):
        wanted.setdefault(column, []).append(label)
    return {name: labels_found(columns[name], own) for name, own in wanted.items() if name in columns}


def _wanted_labels(settings: Settings) -> Iterator[tuple[str, str, str]]:
    """The setting, column and label of each label in the settings."""
    for column, labels in settings.include.items():
        yield from ((f"include.{column}", column, label) for label in labels)
    for contrast in settings.contrast:
        for column, labels in contrast.include.items():
            yield from ((f"contrast {quoted(contrast.name)}", column, label) for label in labels)
        for member in contrast.listed:
            for column, label in zip(contrast.column, member, strict=True):
                yield f"contrast {quoted(contrast.name)}", column, label


def check_labels(settings: Settings, found: Mapping[str, Mapping[str, tuple[str, ...]]]) -> None:
    """`found` is by sitting. A group may be absent from one sitting. Absent from all, it is a misspelling."""
    labels: dict[str, dict[str, None]] = {}
    for sitting in found.values():
        for column, own in sitting.items():
            labels.setdefault(column, {}).update(dict.fromkeys(own))
    problems = Problems()
    for place, column, label in _wanted_labels(settings):
        if column in labels and not any(_matches(label, cell) for cell in labels[column]):
            remedy = f"{suggestion(label, labels[column])}The labels found are {listed(labels[column], _LABELS_KEPT)}."
            remedy += "" if label.isascii() else " If they are garbled, name the encoding under [files]."
            problems.append(Problem(f"Nobody's {quoted(column)} is {quoted(label)}.", remedy, SETTINGS_FILE, place))
    problems.extend([] if problems else _respelt(settings, found))
    problems.extend(_idle_everywhere(list(found.values())))
    analysis = settings.analysis
    for key, names, entry, what in (
        ("anchors", analysis.anchors, ITEM_IDS, "item"),
        ("bundles", analysis.bundles, ITEM_COLUMNS, "items' column"),
    ):
        for name in names:
            if entry in labels and name not in labels[entry]:
                remedy = f"{suggestion(name, labels[entry])}Correct or remove it."
                problems.append(
                    Problem(f"No {what} is named {quoted(name)}.", remedy, SETTINGS_FILE, f"analysis.{key}")
                )
    problems.raise_any()


def _idle_everywhere(sittings: list[Mapping[str, tuple[str, ...]]]) -> Iterator[Problem]:
    """Settings that bear on the marks, and that no sitting uses."""
    for entry in sittings[0] if sittings else ():
        if entry.startswith(IDLE) and all(entry in labels for labels in sittings):
            place, rule, remedy = max(labels[entry] for labels in sittings)
            if remedy:
                yield Problem(rule, remedy, SETTINGS_FILE, place)


def _respelt(settings: Settings, found: Mapping[str, Mapping[str, tuple[str, ...]]]) -> Iterator[Problem]:
    """A listed label that is missing from a sitting where an unlisted one appears, as "F" and "Female".

    A label that some sitting has beside the missing one is a group of its own, unless one starts with the other.
    """
    wanted = list(_wanted_labels(settings))
    for place, column, label in wanted:
        known = [*(other for _, own, other in wanted if own == column), *settings.other_labels, *BLANKS]
        cells = {sitting: labels[column] for sitting, labels in found.items() if column in labels}
        has_it = {sitting for sitting in cells if any(_matches(label, cell) for cell in cells[sitting])}
        beside = {label_key(cell) for sitting in has_it for cell in cells[sitting]}
        own = label_key(label)
        beside -= {key for key in beside if number(key) is None and (key.startswith(own) or own.startswith(key))}
        for sitting in (sitting for sitting in cells if sitting not in has_it):
            unlisted = [cell for cell in cells[sitting] if not any(_matches(one, cell) for one in known)]
            if new := [cell for cell in unlisted if label_key(cell) not in beside]:
                rule = (
                    f"Nobody's {quoted(column)} is {quoted(label)} in {quoted(sitting)}, where another label appears."
                )
                remedy = (
                    f"It has {listed(new)}. If that means the same, correct the file, or the setting so that it lists "
                    f"both. If not, add other_labels = [{listed(new)}]."
                )
                yield Problem(rule, remedy, SETTINGS_FILE, place)
