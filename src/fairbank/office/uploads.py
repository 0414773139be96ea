"""Files that arrive through the site. They are gathered out of sight, and then moved into place all together.

A new folder takes one rename. Files for an existing folder take several, so a plan is written first, and whatever a
kill leaves undone is finished at the next start. What is replaced or removed is set aside, never deleted.
"""

import filecmp
import glob
import os
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

from fairbank import api, ingest
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, Problems, listed, quoted
from fairbank.core.files import check_writable, lies_within, private_folder, workshop, write_file
from fairbank.core.pictures import PICTURE_SUFFIXES
from fairbank.ingest.folders import SittingFiles, visible_files
from fairbank.ingest.formats import SUFFIXES
from fairbank.office.confinement import confine, confine_control_files, setting_in
from fairbank.office.editing import SettingsText, save_settings, write_settings
from fairbank.office.folder import REPORT_FILES, REPORTS, Exam, Office
from fairbank.settings import Settings
from fairbank.settings.audit_file import read_settings_text

SET_ASIDE = "set-aside"
_ASK = "Ask whoever runs this site."
_MOST_LEVELS, _LONGEST_NAME = 4, 150  # in bytes
_UNUSABLE = re.compile(r'[<>:"/\\|?*]|^[.~ ]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)
_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|(~\$|\._|\.~lock).*", re.IGNORECASE)  # systems add these


@dataclass(frozen=True)
class Upload:
    name: str  # with the folders above it, if a folder was chosen
    content: BinaryIO


def add_exam(office: Office, title: str, sitting: str, uploads: Sequence[Upload]) -> Exam:
    """With the audit.toml that is among the files, or else a draft that names a bank."""
    if not (name := "-".join(re.findall(r"[^\W_]+", title.casefold()))[:36].rstrip("-")):
        raise InputError(Problem("The exam has no title.", "Give it the title that its reports should have."))
    named, changes = _named(uploads, settings=True), {"title": " ".join(title.split())}
    if SETTINGS_FILE not in named and not _are_sittings(named):
        named = {f"{_sitting_name(sitting)}/{path}": upload for path, upload in named.items()}
    with _gathered(office, named, _checked_name(name)) as files:
        folder = _home_of_exams(office) / name
        _refuse_taken(folder, "Give another title, or open that exam and add a sitting to it.")
        if SETTINGS_FILE not in named:
            api.init(files)
            changes["bank"] = "bank.sqlite"
        text = SettingsText(read_settings_text(files / SETTINGS_FILE)).changed(changes)
        confine({}, text.values, files, files)
        write_file(files / SETTINGS_FILE, text.text.encode(errors="replace"))
        files.rename(folder)
    return office.exam_in(folder)


def add_sitting(office: Office, exam: Exam, name: str, uploads: Sequence[Upload]) -> str:
    """Where a glob will find it, or else in the exam's folder and under its name in `sittings`."""
    name = _sitting_name(name)
    with _gathered(office, {f"{name}/{path}": one for path, one in _named(uploads).items()}, "new") as files:
        old = SettingsText.of(exam)
        settings = old.settings(exam.path)
        home = _home_of_sitting(settings, name, office.folder)
        remedy = "Give another name or, to correct that sitting, add the files to it."
        _refuse_taken((home or exam.folder) / name, remedy)
        if any(one.name.casefold() == name.casefold() for one in ingest.find_sittings(settings, allow_none=True)):
            raise InputError(Problem(f"There is a sitting named {quoted(name)} already.", remedy))
        if home is None:
            new = old.changed({"sittings": [*settings.sittings, glob.escape(name)]})
            write_settings(office, exam, old, new, files / SETTINGS_FILE)
        _plan(office, files, home or exam.folder)
    return name


def add_files(office: Office, folder: Path, uploads: Sequence[Upload], *, replace: bool) -> list[str]:
    """To a sitting's folder. Returns the names of those that replaced other files."""
    named = _named(uploads)
    with _gathered(office, named, "new") as files:
        check_changeable(office, *((folder / name).parent for name in named))
        taken = [name for name in named if os.path.lexists(folder / name) and not _is_same(files / name, folder / name)]
        if outputs := [name for name in named if _is_output_name(folder / name)]:
            raise InputError(Problem(f"An audit's output has this name: {listed(outputs)}.", "Rename the file."))
        if taken and not replace:
            rule = f"The sitting has other files of these names, so nothing was added: {listed(taken)}."
            raise InputError(Problem(rule, "To replace them, choose the files again and tick the box for that."))
        _plan(office, files, folder)
    return taken


def own_files(sitting: SittingFiles) -> list[Path]:
    """Those in its folder that could have been uploaded."""
    return [path for path in visible_files(sitting.folder) if _is_welcome(path.name) and not _is_output_name(path)]


def remove_sitting(office: Office, exam: Exam, folder: Path) -> None:
    """With the settings that name it alone."""
    with office.lock("files"):
        old = SettingsText.of(exam)
        settings, changes = old.settings(exam.path), dict[str, Any]()
        if exam.path.is_relative_to(folder) or any(folder.rglob(SETTINGS_FILE)):
            raise InputError(Problem("This sitting's folder is an exam's own.", "Take out its files one by one."))
        check_changeable(office, folder.parent)
        names = folder.name, glob.escape(folder.name)
        if 0 < len(kept := [one for one in settings.sittings if one not in names]) < len(settings.sittings):
            changes["sittings"] = kept
        for setting in ("pass_mark", "scale.pass_mark"):
            if isinstance(marks := setting_in(old.values, setting), dict) and folder.name in marks:
                changes[setting] = {name: mark for name, mark in marks.items() if name != folder.name}
        if changes:
            save_settings(office, exam, old.edition, old.changed(changes))
        set_aside(office, folder)


def set_aside(office: Office, path: Path) -> None:
    """Takes a file or a folder out of an exam."""
    with office.lock("files"):
        check_changeable(office, path.parent)
        path.rename(_aside(office, path))


def finish_upload(office: Office) -> None:
    """Whole if it has a plan, and otherwise not at all. If the plan cannot be followed, the rest is set aside."""
    upload = office.state / "upload"
    if not upload.exists():
        return
    with office.lock("files"):
        if (plan := upload / "plan").exists():
            folder = office.folder / plan.read_text("utf-8")
            try:
                _move_in(office, upload / "files" / "new", folder)
            except OSError as error:
                rest = upload.rename(_aside(office, office.folder / "upload")) / "files" / "new"
                rule = f"An upload could not be finished ({error.strerror}), and the rest of its files are in {rest}."
                raise InputError(Problem(rule, "Upload them all again.", str(folder))) from None
            plan.unlink()
        shutil.rmtree(upload, ignore_errors=True)


@contextmanager
def _gathered(office: Office, named: dict[str, Upload], name: str) -> Iterator[Path]:
    check_changeable(office, office.state)
    with office.lock("files"):
        finish_upload(office)
        files = office.state / "upload" / "files" / name
        try:
            for path, upload in named.items():
                write_file(files / path, iter(partial(upload.content.read, 1 << 20), b""))
            confine_control_files([files / path for path in named], files)
            yield files
        except InputError as error:  # the hidden folder means nothing to the reader
            raise InputError(
                replace(one, file=one.file.removeprefix(str(files)).lstrip(os.sep)) for one in error.problems
            ) from None
        finally:
            finish_upload(office)


def _plan(office: Office, files: Path, folder: Path) -> None:
    """After this there is no way back, so all that could stop it is looked for first."""
    for path in files.rglob("*"):
        there = folder / path.relative_to(files)
        if os.path.lexists(there) and there.is_dir() != path.is_dir():
            raise InputError(Problem("A file and a folder would have this one name.", "Rename it.", str(there)))
        check_changeable(office, there.parent)
    if private_folder(folder).stat().st_dev != files.stat().st_dev:  # no rename could get there
        raise InputError(Problem("This is on another drive than the site's folder.", _ASK, str(folder)))
    write_file(files.parent.with_name("plan"), folder.resolve().relative_to(office.folder).as_posix().encode())


def _move_in(office: Office, files: Path, folder: Path) -> None:
    """The settings go last, since they may name the rest."""
    for path in sorted(files.iterdir(), key=lambda one: one.name == SETTINGS_FILE):
        if (there := folder / path.name).is_dir():
            _move_in(office, path, there)
            continue
        if there.exists() and not _is_same(path, there):
            shutil.copy2(there, _aside(office, there))
        path.replace(there)


def _aside(office: Office, path: Path) -> Path:
    place = office.state / SET_ASIDE / f"{datetime.now():%Y-%m-%d_%H%M%S.%f}" / path.relative_to(office.folder)
    private_folder(place.parent)
    return place


def _is_same(new: Path, old: Path) -> bool:
    return old.is_file() and filecmp.cmp(new, old, shallow=False)


def _is_output_name(path: Path) -> bool:
    """The site would serve it."""
    return path.name.casefold() in REPORT_FILES and path.with_name("manifest.json").exists()


def check_changeable(office: Office, *folders: Path) -> None:
    for folder in folders:
        if not lies_within(folder, office.folder):
            raise InputError(Problem("This lies outside the site's folder.", "It can only be changed there."))
        try:
            check_writable(folder)
        except InputError as error:
            raise InputError(replace(one, remedy=_ASK) for one in error.problems) from None


def _refuse_taken(folder: Path, remedy: str) -> None:
    if folder.parent.is_dir() and folder.name.casefold() in (one.name.casefold() for one in folder.parent.iterdir()):
        raise InputError(Problem(f"There is a folder named {quoted(folder.name)} already.", remedy))


def _home_of_exams(office: Office) -> Path:
    """If the site's folder is itself an exam, a new one must not pass for a sitting of it."""
    own = office.exam_in(office.folder)
    if not own.path.exists():
        return office.folder
    for pattern in map(PurePosixPath, SettingsText.of(own).settings(own.path).sittings):
        if pattern.parts and fnmatchcase("exams", pattern.parts[0]) and str(pattern) != "*":
            rule = f"The sittings of {quoted(own.title)} would take in any other exam in this folder."
            raise InputError(Problem(rule, "Start the site on the folder above it."))
    return workshop(office.folder / "exams").parent  # marked as ours, which "*" passes over


def _home_of_sitting(settings: Settings, name: str, top: Path) -> Path | None:
    homes = [
        Path(os.path.normpath(settings.folder / pattern.parent.expanduser()))
        for pattern in map(Path, settings.sittings)
        if fnmatchcase(name, pattern.name) and not glob.has_magic(str(pattern.parent))
    ]
    return next((home for home in reversed(homes) if lies_within(home, top)), None)


def _are_sittings(named: dict[str, Upload]) -> bool:
    """Whether the tables are all in folders of their own."""
    tables = [name for name in named if PurePosixPath(name).suffix.lower() in SUFFIXES]
    return bool(tables) and all("/" in name for name in tables)


def _named(uploads: Sequence[Upload], *, settings: bool = False) -> dict[str, Upload]:
    """By their paths within the folder that was chosen, if one was. A folder of pictures keeps its name."""
    kept = [one for one in uploads if not _LITTER.fullmatch(one.name.rpartition("/")[2])]
    if not kept:
        raise InputError(Problem("No file was chosen.", "Choose the sitting's files."))
    paths, problems = [unicodedata.normalize("NFC", one.name).split("/") for one in kept], Problems()
    for parts in paths:
        with problems.gathered():
            for part in parts:
                _checked_name(part)
    has_tables = any(PurePosixPath(parts[-1]).suffix.lower() not in PICTURE_SUFFIXES for parts in paths)
    if has_tables and all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    names = ["/".join(parts) for parts in paths]
    problems.extend(_unwelcome([name for name in names if not (settings and name == SETTINGS_FILE)], names))
    problems.raise_abridged()
    return dict(zip(names, kept, strict=True))


def _unwelcome(data: list[str], names: list[str]) -> Iterator[Problem]:
    if odd := [name for name in data if not _is_welcome(name)]:
        remedy = "Leave them out, or save any table among them as CSV or Excel."
        yield Problem(f"These are neither tables that fairbank reads nor pictures: {listed(odd)}.", remedy)
    if deep := [name for name in names if name.count("/") >= _MOST_LEVELS]:
        yield Problem(f"These lie too many folders deep: {listed(deep)}.", "Choose a folder further in.")
    above = {str(parent).casefold() for name in names for parent in PurePosixPath(name).parents}
    if twice := [name for name, count in Counter([*map(str.casefold, names), *above]).items() if count > 1]:
        yield Problem(f"Two files have one name: {listed(twice)}.", "Rename one, or leave it out.")


def _is_welcome(name: str) -> bool:
    """No page, program or bank is."""
    return PurePosixPath(name).suffix.lower() in SUFFIXES | PICTURE_SUFFIXES


def _sitting_name(name: str) -> str:
    if not (name := " ".join(unicodedata.normalize("NFC", name).split())):
        raise InputError(Problem("The sitting has no name.", "Give it one, such as 2026-06."))
    if name.casefold() in (REPORTS, SETTINGS_FILE):
        raise InputError(Problem(f"The exam needs the name {quoted(name)} for itself.", "Give another."))
    return _checked_name(name)


def _checked_name(name: str) -> str:
    """One that every system can hold, and that leads nowhere else."""
    if not name or not name.isprintable() or _UNUSABLE.search(name) or len(name.encode()) > _LONGEST_NAME:
        remedy = 'Use a short name without < > : " / \\ | ? * that does not start or end with a dot.'
        raise InputError(Problem(f"{quoted(name)} cannot be the name of a file or folder.", remedy))
    return name
