"""Reading a folder's sittings, and gathering what can be concluded from them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fairbank.core.errors import InputError, Problem, Problems
from fairbank.core.spelling import label_key, name_key
from fairbank.draft.bank_scale import scale_lines
from fairbank.draft.conclusions import Conclusion, merged
from fairbank.draft.items import item_columns, responses_are
from fairbank.draft.roles import name_files, sitting_patterns
from fairbank.ingest.answers import States
from fairbank.ingest.cells import TextColumn
from fairbank.ingest.folders import SittingFiles, find_sittings
from fairbank.ingest.formats import Source, encoding_of, is_text, read_table
from fairbank.ingest.headers import is_personal, names_for
from fairbank.ingest.layouts import LAYOUTS
from fairbank.ingest.reading import Contents, paired, read_sitting, read_tables
from fairbank.settings import Settings

_MOST_LABELS = 200
_MOST_TRIALS = 8  # each reads the first sitting
_FEW_GLOBS = 4
_FORM = re.compile(r"form|booklet|version|variant|block|set$")
_TOTAL = re.compile(r"total|score|mark|point|punkt|sum|percent|%")


@dataclass
class Survey:
    settings: Settings  # all but the contrasts
    conclusions: dict[str, Conclusion] = field(default_factory=dict)  # by setting
    labels: dict[str, Counter[str]] = field(default_factory=dict)  # per candidates' column, over all sittings
    beside_items: dict[str, int] = field(default_factory=dict)  # the responses' other columns -> different values
    n_sittings: int = 0
    scale: list[str] = field(default_factory=list)  # commented lines
    problems: tuple[Problem, ...] = ()  # with which the first sitting is still refused

    def conclude(self, conclusions: Iterable[Conclusion]) -> None:
        for one in merged(conclusions):
            self.conclusions[one.setting] = one
            self.settings = one.applied(self.settings) if one.sure else self.settings

    @property
    def unsettled(self) -> tuple[Problem, ...]:
        return (*(one.as_problem() for one in self.conclusions.values() if not one.sure), *self.problems)


def survey(folder: Path) -> Survey:
    if not folder.is_dir():
        raise InputError(Problem("It is not a folder.", "Give the folder that holds the exam's files.", str(folder)))
    folder = folder.resolve()
    found = Survey(Settings.model_construct(folder=folder, sittings=tuple(sitting_patterns(folder)), contrast=()))
    folders = find_sittings(found.settings)
    many = len(folders) > 1  # then the others may use another of the usual names
    found.conclude(one for one in name_files(folders[0].folder, many) if one.needed or not many)
    first, *later = find_sittings(found.settings)
    found.conclude(_encoding([first, *later]))
    try:
        conclusions = _examine(found, first)
    except InputError:  # the draft is still worth having if it has groups, or a line to fill in
        conclusions = []
        for source in first.candidates[:1]:
            _count(found, read_table(source, names_for("candidate_id", found.settings.columns)).columns)
        if not (first.responses and (found.labels or found.unsettled)):
            raise
    for sitting in later:
        with suppress(InputError):  # `fairbank check` will report it
            conclusions += _examine(found, sitting)
    brief = 0 if later else _FEW_GLOBS  # a needless list of items would only be outdated by the next sitting
    found.conclude(one for one in merged(conclusions) if one.needed or (one.evidence and len(one.value) <= brief))
    _try_settings(found, first)
    return found


def survey_as_declared(settings: Settings, sitting: SittingFiles) -> tuple[Survey, Contents]:
    """The candidates' labels and the tables, with nothing guessed."""
    found = Survey(settings)
    contents = paired(read_tables(settings, sitting, Problems()), sitting, settings, Problems())
    _count(found, [one for paper in contents.tables for one in paper.about_candidates])
    return found, contents


def _encoding(sittings: list[SittingFiles]) -> Iterator[Conclusion]:
    """Unicode shows itself. One accent does not show its code page, and the setting is for every file."""
    sources = [Source(path, path.name, "") for one in sittings for path in one.paths if is_text(path)]
    with suppress(OSError):
        others = [source.path for source in sources if encoding_of(source).lower() not in ("cp1252", "windows-1252")]
        if len(others) < len(sources) and all(path.read_bytes().isascii() for path in others):
            yield Conclusion(
                "files.encoding", "cp1252", "the text is not Unicode: check the accents in the labels below"
            )


def _examine(found: Survey, sitting: SittingFiles) -> list[Conclusion]:
    settings, states = found.settings, States(found.settings)
    tables = read_tables(settings, sitting, Problems())
    conclusions = merged(item_columns(tables, states))
    for one in conclusions:  # even if in doubt, since the groups are among the columns that are left
        settings = one.applied(settings) if one.needed else settings
    contents = paired(tables, sitting, settings, Problems())
    needs = {layout.setting: layout.needs for layout in LAYOUTS}
    conclusions += [
        Conclusion("layout", one.layout, f"the responses have {needs[one.layout]}") for one in tables.papers
    ]
    found.n_sittings += 1
    found.scale = found.scale or list(scale_lines(contents.items))
    _count(found, [one for paper in contents.tables for one in paper.about_candidates])
    found.beside_items |= {one.name: len(one.values) for paper in contents.papers for one in paper.about_candidates}
    keys = {label_key(item.key) for item in contents.items}
    cells = (text for paper in contents.papers for column in paper.table.columns for text in column.texts)
    if "nr" not in keys and "nr" in map(label_key, cells):
        conclusions.append(Conclusion("not_reached", ("NR",), "a guess at what this code means"))
    return [*conclusions, *responses_are(contents, states)]


def _count(found: Survey, columns: list[TextColumn]) -> None:
    for key, column in {
        name_key(one.name): one.labelled() for one in columns if len(one.values) <= _MOST_LABELS
    }.items():
        if not key or is_personal(key):
            continue
        counts = found.labels.setdefault(
            next((one for one in found.labels if name_key(one) == key), column.name), Counter()
        )
        spellings = {label_key(label): label for label in counts}
        for count, text in sorted(zip(column.counts().tolist(), column.texts, strict=True), reverse=True):
            if text:
                counts[spellings.setdefault(label_key(text), text)] += count


def _try_settings(found: Survey, sitting: SittingFiles) -> None:
    """A weight or a form is proposed only if the sitting is refused without it and accepted with it."""
    found.problems = _problems(found.settings, sitting)
    for trial in _remedies(found, sitting) if found.problems else ():
        if not _problems(trial.applied(found.settings), sitting):
            found.conclude([trial])
            found.problems = ()
            break
    if found.problems or found.settings.columns.total or found.settings.layout not in ("wide", "long"):
        return
    totals = [name for name, levels in found.beside_items.items() if levels > 3 and _TOTAL.search(name_key(name))]
    for name in totals[:2]:  # beside options, which add up only once they are marked
        trial = Conclusion("columns.total", (name,), "the items' marks add up to it, which every audit checks")
        if not _problems(trial.applied(found.settings), sitting):
            found.conclude([trial])
            return


def _remedies(found: Survey, sitting: SittingFiles) -> Iterator[Conclusion]:
    with suppress(InputError):
        for source in sitting.items[:1]:
            table = read_table(source, names_for("item_id", found.settings.columns))
            if worth := table.find(names_for("max_score", found.settings.columns)):
                yield Conclusion("columns.weight", (worth.name,), "no score is above 1, so 1 is right and earns this")
    if not any("form" in problem.remedy for problem in found.problems):  # it could hide another fault
        return
    columns = [name for name, labels in found.labels.items() if len(labels) > 1]
    columns.sort(key=lambda name: (not _FORM.search(name_key(name)), len(found.labels[name])))
    yield from (
        Conclusion("form", name, "the blanks or the keys follow this column") for name in columns[:_MOST_TRIALS]
    )


def _problems(settings: Settings, sitting: SittingFiles) -> tuple[Problem, ...]:
    try:
        read_sitting(settings, sitting)
    except InputError as error:
        return error.problems
    return ()
