"""Finding the sittings and their files. No table is read here."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from fairbank.core.errors import SETTINGS_FILE, Problem, Problems, listed, quoted
from fairbank.core.files import path_from
from fairbank.ingest.formats import SUFFIXES, Source
from fairbank.ingest.layouts.winsteps import anchor_files, data_files, is_control_file
from fairbank.settings import Files, Settings, suggestion
from fairbank.settings.sections import as_list

BANK_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_NO_INPUT = re.compile(rf"^[.~]|({'|'.join(map(re.escape, BANK_SUFFIXES))}|-wal|-shm|-journal)$", re.IGNORECASE)


@dataclass(frozen=True)
class SittingFiles:
    """What a folder holds. Whether that is enough is for `read_sitting` to say, so one sitting cannot stop the rest."""

    name: str
    folder: Path
    responses: tuple[Source, ...]
    candidates: tuple[Source, ...]
    items: tuple[Source, ...]
    only: bool = False  # the audit has no other sitting, so a label that this one lacks is a fault of its own
    keys: tuple[Source, ...] = ()
    anchors: tuple[Source, ...] = ()  # as [scale] names them

    @property
    def tables(self) -> tuple[Source, ...]:
        return self.responses + self.candidates + self.items + self.keys

    @property
    def paths(self) -> tuple[Path, ...]:
        """Every file that the sitting is read from."""
        named = [source.path for source in self.tables]
        data = [path for source in self.responses for path in data_files(source.path)]
        return tuple(dict.fromkeys(named + data + self.anchor_paths))

    @property
    def anchor_paths(self) -> list[Path]:
        """Those that the settings or a control file name."""
        return [one.path for one in self.anchors] + [path for one in self.responses for path in anchor_files(one.path)]


def find_sittings(settings: Settings, *, allow_none: bool = False) -> list[SittingFiles]:
    """In the order of the patterns, and in natural order within each. `allow_none`: sittings are yet to come."""
    problems = Problems()
    found: dict[Path, SittingFiles] = {}
    for pattern in settings.sittings:
        sittings = _matching_sittings(settings, pattern)
        if not sittings and not allow_none:
            remedy = f"Name folders, relative to {settings.folder}."
            problems.append(Problem(f"No folder matches {quoted(pattern)}.", remedy, SETTINGS_FILE, "sittings"))
        for sitting in sittings:
            found.setdefault(sitting.folder.resolve(), sitting)
    problems.extend(_repeated_names(found.values()))
    if not allow_none and not problems:
        problems.extend(_unknown_pass_marks(settings, [sitting.name for sitting in found.values()]))
    problems.raise_any()
    return [replace(sitting, only=len(found) == 1 and not allow_none) for sitting in found.values()]


def sitting_files(folder: Path, files: Files, iafile: str | None = None) -> SittingFiles:
    def sources(patterns: str | tuple[str, ...] | None, role: str) -> tuple[Source, ...]:
        found = (_sources(folder, one, role, files.encoding) for one in as_list(patterns or ()))
        return tuple(dict.fromkeys(source for own in found for source in own))

    matches, candidates = sources(files.responses, "responses"), sources(files.candidates, "candidates")
    items, keys, anchors = sources(files.items, "items"), sources(files.keys, "keys"), sources(iafile, "anchors")
    taken = {one.path for one in anchors} | {path for source in matches for path in anchor_files(source.path)}
    items = tuple(source for source in items if source.path not in taken)  # an IFILE is often called items.txt
    taken |= {path for source in matches for path in data_files(source.path)}
    # A glob such as *.csv catches the other tables too, but one workbook may be named for all three.
    taken |= {one.path for one in candidates + items + keys if not one.sheet and one.path.name not in files.responses}
    responses = tuple(source for source in matches if source.sheet or source.path not in taken)
    return SittingFiles(folder.name, folder, responses, candidates, items, keys=keys, anchors=anchors)


def natural_order(paths: Iterable[Path]) -> list[Path]:
    def key(path: Path) -> tuple[list[int | str], Path]:
        parts = re.split(r"([0-9]+)", str(path).casefold())
        return [int(part) if position % 2 else part for position, part in enumerate(parts)], path

    return sorted(paths, key=key)


def visible_files(folder: Path) -> list[Path]:
    """Without hidden files, office programs' locks, or banks: to open one would drop this process's locks on it."""
    try:
        return natural_order(path for path in folder.iterdir() if not _NO_INPUT.search(path.name) and path.is_file())
    except OSError:
        return []


def is_output(folder: Path) -> bool:
    return any(any(folder.glob(mark)) for mark in (".fairbank", "manifest.json", "*/.fairbank"))


def _matching_sittings(settings: Settings, pattern: str) -> list[SittingFiles]:
    exact = Path(os.path.normpath(settings.folder / Path(pattern).expanduser()))
    if os.path.isdir(exact):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return [sitting_files(exact, settings.files, settings.scale.iafile)]
    matches = glob.glob(str(Path(pattern).expanduser()), root_dir=settings.folder, recursive=True)  # noqa: PTH207
    folders = natural_order(Path(os.path.normpath(settings.folder / match)) for match in matches)
    sittings = [sitting_files(folder, settings.files, settings.scale.iafile) for folder in folders if folder.is_dir()]
    parents = {folder.parent for folder in folders if folder.is_dir()}
    return [one for one in sittings if one.responses or not (one.folder in parents or is_output(one.folder))]


def _sources(folder: Path, pattern: str, role: str, encoding: str | None) -> tuple[Source, ...]:
    workbook = re.fullmatch(r"(.*\.xls[xm]?)#(.+)", pattern, re.IGNORECASE)
    location, sheet = (Path(workbook[1]), workbook[2]) if workbook else (Path(pattern), "")
    wanted = location.name.casefold()

    def matches(path: Path) -> bool:
        name, stem = path.name.casefold(), path.stem.casefold()
        fits = any(fnmatchcase(one, wanted) for one in (name, stem))
        return name == wanted or (fits and (path.suffix.lower() in SUFFIXES or is_control_file(path)))

    paths = filter(matches, visible_files(Path(os.path.normpath(folder / location.parent))))
    return tuple(Source(path, path_from(folder.parent, path), role, sheet, encoding) for path in paths)


def _repeated_names(sittings: Iterable[SittingFiles]) -> Iterable[Problem]:
    folders: dict[str, Path] = {}
    for sitting in sittings:
        if (first := folders.setdefault(sitting.name, sitting.folder)) != sitting.folder:
            rule = f"Two sittings would be named {quoted(sitting.name)}: {first} and {sitting.folder}."
            yield Problem(rule, "Rename one folder, or link to it under another name.", SETTINGS_FILE, "sittings")


def _unknown_pass_marks(settings: Settings, folders: list[str]) -> Iterable[Problem]:
    for place, marks in (("pass_mark", settings.pass_mark), ("scale.pass_mark", settings.scale.pass_mark)):
        for name in marks if isinstance(marks, dict) else ():
            if name not in folders:
                remedy = f"{suggestion(name, folders)}The sittings are {listed(folders)}."
                yield Problem(f"No sitting is named {quoted(name)}.", remedy, SETTINGS_FILE, place)
