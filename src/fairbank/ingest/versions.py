"""Versions of one paper: marking each by its own key, and whether a column is the same question on all of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from fairbank.core.arrays import Bools, Floats, Ints, evenly_spaced
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, listed, quoted
from fairbank.core.sitting import FIRST_ANSWER, NOT_PRESENTED, OMITTED, Responses
from fairbank.core.spelling import label_key, name_key
from fairbank.ingest.answers import States, alternatives, marked, options_in_use, symbol
from fairbank.ingest.cells import TextColumn, combined, strings
from fairbank.ingest.cohort import Cohort
from fairbank.ingest.headers import is_among, is_circuit
from fairbank.ingest.item_table import check_item_count
from fairbank.ingest.scoring import RIGHT, WRONG, Answered, score_of
from fairbank.settings import Settings

_SAMPLE = 4_000  # candidates
_FEWEST = 15  # on a version, for its difficulties to be compared
_CHANCE = 1e-4
_USUAL_GAP, _ONE_GAP = 0.08, 0.25  # in shares of an item's marks; shuffling options moves them less
_SHARED = 0.75  # of the items. Booklets that share fewer name their questions, not their positions
_LEVELS = 10  # of ability, within which candidates are compared where the versions may be centres or classes
_VERSION = re.compile(
    r"(cov|test|exam|paper|key|quiz)?(vers(ion[e]?|ión|ie|ão)|form[ae]?|booklet|variante?|fassung)(id|no|number|code)?"
)


def versions_in(name: str, cohort: Cohort) -> TextColumn:
    versions = cohort.attribute(name).take(np.flatnonzero(cohort.kept)).labelled()
    return versions.merged(strings(map(label_key, versions.texts)))


def version_columns(cohort: Cohort) -> list[str]:
    names = (column.name for paper in cohort.papers for column in paper.about_candidates)
    return [name for name in dict.fromkeys(names) if _VERSION.fullmatch(name_key(name))]


def source_files(cohort: Cohort) -> TextColumn | None:
    """Where files with the same items are stacked, the one that each candidate is in, without folder or extension."""
    stacked = sorted({paper for papers in cohort.item_homes().values() if len(papers) > 1 for paper in papers})
    if not stacked:
        return None
    files = [cohort.papers[paper].table.file for paper in stacked]
    short = [re.sub(r"^.*[/\\]|\.\w+$", "", file) for file in files]
    names = TextColumn.of("file", short if len(set(short)) == len(short) else files)
    return names.take(np.argmax([cohort.rows[paper][cohort.kept] >= 0 for paper in stacked], axis=0))


def marked_by_row(items: Sequence[tuple[TextColumn, TextColumn]], settings: Settings) -> list[TextColumn]:
    """From each item's answers and each row's key. Codes stay, as does what is no option, to be refused."""
    states = States(settings)
    codes = states.usual.keys() | states.declared.keys()
    seen = {label_key(text) for answers, _ in items for text in answers.texts} - codes
    every_key = {key for _, keys in items for key in keys.texts if key and label_key(key) not in states.usual}
    options = frozenset(map(symbol, settings.options)) or options_in_use(every_key, seen)

    def mark(cell: str, key: str) -> str:
        if label_key(cell) in codes or not key:
            return cell
        right = [marked(one, options) for one in alternatives(key)]
        if None in right:  # a typed answer
            return RIGHT if label_key(cell) in map(label_key, alternatives(key)) else WRONG
        return cell if (chosen := marked(cell, options)) is None else RIGHT if chosen in right else WRONG

    return [combined(answers.name, mark, answers, keys) for answers, keys in items]


def by_version(items: list[Answered], versions: TextColumn | None, settings: Settings) -> list[Answered]:
    """Each version's answers marked by its key or, where the questions differ, made items of their own."""
    keyed = [one for one in items if one.item.keys and settings.responses_are != "scores"]
    if unlike := next(filter(_like_marks, keyed), None):
        rule = "It has keys, but its responses look like marks."
        remedy = 'If they are, set responses_are = "scores". If not, write the keys as the answers are written.'
        raise InputError(unlike.problem(rule, remedy))
    if versions is None:
        if keyed or settings.same_questions is False:
            rule = "The keys or the questions differ by version, and nothing says who sat which."
            raise InputError(Problem(rule, 'Name the candidates\' column, as in form = "version".', SETTINGS_FILE))
        return items
    keys = [_keys(one, versions) for one in keyed]
    states = States(settings)
    if settings.same_questions is False:
        check_item_count(len(items) * len(versions.values), items[0].file)
        return [_on(label, one, versions) for label in sorted(set(versions.texts)) for one in items]
    columns = marked_by_row([(one.column, key) for one, key in zip(keyed, keys, strict=True)], settings)
    done = {
        id(one): replace(one, column=column, states=states.in_column(column))
        for one, column in zip(keyed, columns, strict=True)
    }
    return [done.get(id(one), one) for one in items]


def _like_marks(one: Answered) -> bool:
    scores = set(map(score_of, one.answers))
    return bool(scores) and None not in scores and all(score_of(key) is None for key in one.item.keys.values())


def _keys(one: Answered, versions: TextColumn) -> TextColumn:
    if one.item.key and set(map(label_key, one.item.keys.values())) != {label_key(one.item.key)}:
        raise InputError(one.problem("One file gives it a single key, and another a key by version.", "Remove one."))
    keys = versions.mapped(lambda label: one.item.keys.get(label_key(label), ""))
    answered = np.array([state is None for state in one.states])[one.column.index]
    if "" in keys.texts and len(rows := np.flatnonzero(answered & ~keys.where(bool))):
        rule = f"It has no key for the version {quoted(versions.cell(rows[0]))}, only for {listed(one.item.keys)}."
        place = f"item {quoted(one.item.item_id)}, {one.who(int(rows[0]))}"
        raise InputError(Problem(rule, f"Add the key, or correct {quoted(versions.name)}.", one.file, place))
    return keys


def _on(label: str, one: Answered, versions: TextColumn) -> Answered:
    column = combined("", lambda cell, own: cell if own == label else "not presented", one.column, versions)
    known = dict(zip(one.column.texts, one.states, strict=True)) | {"not presented": NOT_PRESENTED}
    key = one.item.keys.get(label_key(label), one.item.key)
    item = replace(one.item, item_id=f"{label}-{one.item.item_id}", key=key, keys={})
    return replace(one, item=item, column=column, states=[known[text] for text in column.texts])


def unlike_versions(ids: Sequence[str], responses: Responses, versions: TextColumn, file: str) -> Iterator[Problem]:
    if rule := _unlike(ids, responses, versions, declared=True):
        remedy = (
            "If the versions have other questions, or another order, set same_questions = false. "
            "If not, check that version's keys, and then set same_questions = true."
        )
        yield Problem(f"On the version {rule}", remedy, file)


def undeclared_versions(
    ids: Sequence[str], responses: Responses, cohort: Cohort, files: TextColumn | None, settings: Settings
) -> Iterator[Problem]:
    """Nothing says that keys or questions differ, but a column or the files part the candidates as if they did."""
    file, columns = cohort.papers[0].table.file, version_columns(cohort)
    compared = [name for contrast in settings.contrast for name in (*contrast.column, *contrast.adjust_for)]
    for name in dict.fromkeys(filter(None, (settings.form, *columns))):
        with suppress(InputError):  # tables may disagree about a column that no setting names
            if is_among(name, compared) or is_circuit(name):  # a difference is then looked for, or allowed for
                continue
            if rule := _unlike(ids, responses, versions_in(name, cohort)):
                remedy = (
                    f"Set form = {quoted(name)}. If the keys differ, give each version's, as key_A, key_B and so on. "
                    "If the questions or their order differ, set same_questions = false. "
                    "If neither does, set same_questions = true."
                )
                yield Problem(f"Where {quoted(name)} is {rule}", remedy, file)
                return
    if files and (rule := _unlike(ids, responses, files, fewest_odd=2)):  # one item may well be harder at a centre
        remedy = "If the files are different exams, give each a folder, and list those as sittings. "
        if not (columns or settings.form):
            remedy += (
                "If they are versions of one, set same_questions = false, and give any keys a row per item and "
                f"version, with a version such as {quoted(files.texts[0])}. "
            )
        remedy += "If each column is one question in them all, set same_questions = true."
        yield Problem(f"The files may not hold one paper: in {rule}", remedy, file)


def _unlike(
    ids: Sequence[str], responses: Responses, versions: TextColumn, declared: bool = False, fewest_odd: int = 1
) -> str | None:
    """A version whose questions are in another order shows it: the hard ones are in other places.

    Unless they are `declared` versions, they may differ in ability, and in the items that they were given.
    """
    sample = evenly_spaced(len(versions.index), _SAMPLE)
    own, codes = versions.index[sample], responses.codes[:, sample]
    sizeable = np.flatnonzero(np.bincount(own) >= _FEWEST)
    if len(sizeable) < 2:
        return None
    shares = np.take_along_axis(responses.marks / responses.marks.max(axis=1, keepdims=True).clip(1e-9), codes, axis=1)
    given = codes >= (OMITTED if declared else FIRST_ANSWER)
    shares = (shares - ((shares * given).sum(axis=1) / given.sum(axis=1).clip(1))[:, None]) * given
    ability = shares.sum(axis=0) / given.sum(axis=0).clip(1)
    shares = (shares - ability) * given
    levels = np.digitize(ability, np.quantile(ability, np.linspace(0, 1, 1 if declared else _LEVELS, endpoint=False)))
    count, total, squares = (_by_level(one, levels) for one in (given, shares, shares**2))
    mean = total / count.clip(1)
    spread = (squares - total * mean) / (count - 1).clip(1)
    for version in sizeable:
        n, part = (_by_level(one[:, own == version], levels[own == version]) for one in (given, shares))
        both = np.flatnonzero(np.minimum(n.sum(axis=1), (count - n).sum(axis=1)) >= _FEWEST)
        if not declared and len(both) < _SHARED * len(ids):
            continue
        weights = n * (count - n) / count.clip(1)  # as in the Mantel-Haenszel test
        weight = weights.sum(axis=1)[both].clip(1e-9)
        gaps = (part - n * mean).sum(axis=1)[both] / weight
        variances = (weights * spread).sum(axis=1)[both].clip(1e-9) / weight**2
        chi2, level = gaps**2 / variances, _CHANCE / len(sizeable) / (1 if declared else 10)
        odd = (np.abs(gaps) > _ONE_GAP) & (chdtrc(1, chi2) * len(both) < level)
        rest = np.argsort(-chi2)[fewest_odd - 1 :]
        general = len(rest) and chdtrc(len(rest), chi2[rest].sum()) < level
        general = general and np.mean((gaps**2 - variances)[rest]) > _USUAL_GAP**2
        if general or odd.sum() >= fewest_odd:
            worst = listed(ids[at] for at in both[np.argsort(-chi2)[: max(odd.sum(), 3 * general)]])
            return f"{quoted(versions.texts[version])}, {worst} differ too much in difficulty."
    return None


def _by_level(values: Floats | Bools, levels: Ints) -> Floats:
    """Sums, as items x levels."""
    return np.asarray(values @ np.eye(_LEVELS + 1)[levels])
