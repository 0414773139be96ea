"""Checking an exam and previewing a sitting, in the background. What is found stands until a file changes."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fairbank import api, ingest
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem
from fairbank.core.progress import Progress
from fairbank.draft.preview import Preview, preview
from fairbank.ingest.folders import SittingFiles as SittingFiles
from fairbank.ingest.folders import visible_files
from fairbank.office.confinement import confine_control_files
from fairbank.office.editing import SettingsText
from fairbank.office.folder import Exam, Office
from fairbank.office.readings import Reading
from fairbank.settings import Settings

T = TypeVar("T")

_MOST_KEPT = 32
_NO_CONTRAST = Problem(
    "No groups are compared yet.",
    "Choose them under “Who is compared”. If none is offered, add a table of the candidates' groups to the sitting.",
)


class Inspector:
    def __init__(self, office: Office) -> None:
        self._office, self._lock = office, threading.Lock()
        self._readings = OrderedDict[object, Reading[Any]]()

    def found(self, exam: Exam) -> list[SittingFiles]:
        """By their names alone. The settings may lack a contrast."""
        settings = SettingsText.of(exam).settings(exam.path)
        return ingest.find_sittings(settings, allow_none=True)

    def sittings(self, settings: Settings) -> list[SittingFiles]:
        """Everything that the site reads of an exam goes through here first."""
        found = ingest.find_sittings(settings, allow_none=True)
        confine_control_files([path for one in found for path in _inputs(one)], self._office.folder)
        return found

    def check(
        self, exam: Exam, text: SettingsText, sittings: list[SittingFiles], *, afresh: bool = False
    ) -> Reading[api.FilesCheck]:
        """`sittings` are as the method of that name gave them."""
        work = partial(_check, exam.path, bool(text.values.get("contrast")))
        return self._reading(("check", exam.path, text, _states(sittings)), work, afresh)

    def preview(self, settings: Settings, files: SittingFiles) -> Reading[Preview]:
        pictures = [(one, one.stat().st_mtime_ns) for one in files.folder.glob("[!.]*/")]  # their folders
        key = "preview", settings.model_dump_json(exclude={"contrast"}), _states([files]), tuple(pictures)
        return self._reading(key, partial(_preview, settings, files), afresh=False)

    def _reading(self, key: object, work: Callable[[Progress], T], afresh: bool) -> Reading[T]:
        with self._lock:
            if key not in self._readings or (afresh and self._readings[key].ended.is_set()):
                self._readings[key] = Reading.begin(work)
            self._readings.move_to_end(key)
            if len(self._readings) > _MOST_KEPT:
                self._readings.popitem(last=False)
            return self._readings[key]


def _check(path: Path, has_contrast: bool, progress: Progress) -> api.FilesCheck:
    if not has_contrast:
        raise InputError(_NO_CONTRAST)
    return api.check(path, progress=progress)


def _preview(settings: Settings, files: SittingFiles, _: Progress) -> Preview:
    return preview(settings, files)


def last_saved(exam: Exam, sittings: list[SittingFiles]) -> float:
    tables = (source.path for one in sittings for source in one.tables)
    return max(path.stat().st_mtime for path in (exam.path, *tables))


def _inputs(files: SittingFiles) -> list[Path]:
    """With those that no setting names yet."""
    beside = (path for path in visible_files(files.folder) if path.name != SETTINGS_FILE)
    return list(dict.fromkeys([*files.paths, *beside]))


def _states(sittings: list[SittingFiles]) -> tuple[object, ...]:
    found: list[object] = [one.folder for one in sittings]
    for path in (path for one in sittings for path in _inputs(one)):
        with suppress(OSError):
            found.append((path, (status := path.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns))
    return tuple(found)
