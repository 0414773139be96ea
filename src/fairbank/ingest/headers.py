"""The names that offices give their columns, and finding the row that holds them."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from fairbank.core.spelling import name_key
from fairbank.settings import Columns

_PEOPLE = ("candidate", "cand", "student", "examinee", "person", "participant", "respondent", "pupil", "user")

# In order of preference.
USUAL_NAMES: dict[str, tuple[str, ...]] = {
    "candidate_id": (
        *(f"{who} {what}" for who in _PEOPLE for what in ("id", "number", "no", "code")),
        *("id number", "id", *_PEOPLE),
    ),
    "item_id": (
        *("item id", "question id", "item", "question number", "question no", "item number", "question"),
        *("co item", "id"),
    ),
    "response": ("resp", "response", "answer", "choice", "score", "mark", "points"),
    "key": (
        "key",
        "answer key",
        "correct answer",
        "correct option",
        "correct response",
        "right answer",
        "correct",
        "answer",
    ),
    "max_score": ("max score", "maximum score", "max marks", "max mark", "max points", "max", "marks", "points"),
    "weight": ("weight", "weighting"),
    "penalty": ("penalty",),
    "status": ("status",),
    "topic": ("topic", "domain"),
    "stem": ("stem", "question text", "item text", "text", "question"),
    "options": ("options", "choices"),
    "image": ("image", "picture"),
}

PERHAPS_TOTALS = ("score", "points", "marks", "mark")  # or a scaled score, or another test's
EMAIL = ("email address", "email")
ANSWER_STRINGS = ("responses", "answers", "response string", "answer string", "response", "resp")
SHORTEST_STRING = 5  # items

_WHOSE = f"({'|'.join(_PEOPLE)})?"
_PERSONAL = re.compile(
    rf"{_WHOSE}((first|last|full|given|family|middle|fore|sur|sortable)?names?|email(address)?|login(id)?"
    r"|(tele)?phone(number)?|mobile|address|postcode|dob|dateofbirth|birthdate|sisid)"
)
_TOTAL = re.compile(r"(total(score|marks?|points|correct)?|rawscore|sum(score)?)([(/]+(outof)?\d+\)?)?")
_CIRCUIT = re.compile(
    r"(cov|osce|exam)?(circuit|carousel|examiner|assessor|rater|marker)s?(id|no|number|code|team|pair|panel)?"
)
_ABOUT_CANDIDATES = re.compile(
    r"(total|raw|final|overall|sum|scaled)(score|marks?|points|correct)?|score|marks?|grade|percent(age)?|%|result|pass(ed)?"
    r"|rank|age(years|group|band)?|sex|gender|ethnicity|race|group|year|cohort|class|school|cent(re|er)|site|region"
    r"|country|language|disability|attempts?|resit|form|booklet|version|weight|date|time|duration|wave|index"
    rf"|{_WHOSE}(id|number)"
)


def names_for(role: str, columns: Columns) -> tuple[str, ...]:
    """A name in the settings replaces the usual ones, except the standard name, which another file may use."""
    given: tuple[str, ...] = getattr(columns, role)
    names = (*given, role) if given else USUAL_NAMES[role]
    return tuple(name for name in names if role != "max_score" or not matches_any(name, columns.weight))


def same_column(header: str, name: str) -> bool:
    """The Item Response Warehouse puts cov_ before the name of each candidates' column."""
    return name_key(header) in (name_key(name), name_key(f"cov_{name}"))


def is_among(header: str, names: Iterable[str]) -> bool:
    return any(same_column(header, name) for name in names)


def is_personal(name: str) -> bool:
    return bool(_PERSONAL.fullmatch(name_key(name)))


def is_about_candidates(name: str) -> bool:
    return name.casefold().startswith("cov_") or is_total(name) or bool(_ABOUT_CANDIDATES.fullmatch(name_key(name)))


def is_circuit(name: str) -> bool:
    """It says whose marking a candidate had."""
    return bool(_CIRCUIT.fullmatch(name_key(name)))


def is_total(name: str) -> bool:
    return bool(_TOTAL.fullmatch(name_key(name)))


def matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(name_key(name) == name_key(one) or fnmatchcase(name.casefold(), one.casefold()) for one in patterns)


def _repeats(row: Sequence[str]) -> bool:
    """As a row of answers does, in which a cell such as "Student" could pass for a header."""
    filled = list(filter(None, row))
    return len(set(filled)) < len(filled)


def find_header(rows: Sequence[Sequence[str]], landmarks: Collection[str]) -> tuple[tuple[bool, int], int]:
    """How convincing the best header among these first rows is, and its position. Titles may lie above it.

    A header names one of the landmark columns if any row does, and is the first such row to be nearly the fullest.
    """
    keys = set(map(name_key, landmarks))
    filled = [len(row) - row.count("") for row in rows]
    fullest = max(filled, default=0)
    wide = [position for position, count in enumerate(filled) if 2 * count > fullest]
    for position in wide:
        under_header = _repeats(rows[position]) and any(
            filled[at] >= filled[position] and not _repeats(rows[at]) for at in range(position)
        )
        if not under_header and not keys.isdisjoint(map(name_key, rows[position])):
            return (True, filled[position]), position
    position = next((position for position in wide if filled[position] >= fullest - 1), 0)
    return (False, filled[position] if rows else 0), position
