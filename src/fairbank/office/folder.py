"""Finding the exams and reports in and under a folder. The site knows each by a key, so no address holds a path."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path

from filelock import BaseFileLock, FileLock

from fairbank.audit.execution import Fault
from fairbank.audit.finished import AuditCounts
from fairbank.audit.unattended import LOG, ScheduleLog
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem
from fairbank.core.files import WORKSHOP, lies_within, private_folder, sha256
from fairbank.reports.outputs import BOARD_EDITION, DRIFT_FILE, EDITIONS
from fairbank.reports.saved import SAVED
from fairbank.settings import Settings, load_settings
from fairbank.settings.audit_file import parse_toml, read_settings_text

STATE, REPORTS = ".fairbank-site", "reports"
REPORT_FILES = (*EDITIONS, "results.xlsx", "results.csv", DRIFT_FILE)


@dataclass(frozen=True)
class Exam:
    """As one request finds it."""

    key: str
    path: Path  # of its audit.toml

    @property
    def folder(self) -> Path:
        return self.path.parent

    @cached_property
    def settings(self) -> Settings:
        return load_settings(self.path)

    @cached_property
    def title(self) -> str:
        """Even if its other settings are wrong."""
        with suppress(InputError):
            given = parse_toml(read_settings_text(self.path), "").get("title", Settings.model_fields["title"].default)
            return str(given).strip() or self.folder.name
        return self.folder.name


@dataclass(frozen=True)
class Report:
    key: str
    folder: Path
    title: str
    created: datetime
    sittings: tuple[str, ...]
    is_scheduled: bool

    @property
    def counts(self) -> AuditCounts | None:
        """None if its saved results are lost."""
        return _counts(self.folder, self.created)

    def file(self, name: str) -> Path | None:
        """Only an audit's own output, and no link to anything else."""
        path = self.folder / name
        is_own = name in REPORT_FILES and path.is_file() and path.resolve().name == name
        return path if is_own and lies_within(path, self.folder) else None


@dataclass
class Shelf:
    """An exam's reports, newest first, and what was wrong when its schedules last ran."""

    exam: Exam | None  # None for those whose exam is not in the folder
    reports: list[Report] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)


class Office:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(Problem("It is not a folder.", "Give the folder that holds the exams.", str(folder)))
        self.folder = folder.resolve()
        self.state = self.folder / STATE  # made when first needed, so that a read-only folder can be shown
        self._places: dict[str, Path] = {}

    def lock(self, name: str) -> BaseFileLock:
        """It excludes other threads, and another site on the same folder. Its holder may take it again."""
        return FileLock(private_folder(self.state / "locks") / name, mode=0o600, is_singleton=True)

    def exam(self, key: str) -> Exam | None:
        folder = self._place(key)
        return self.exam_in(folder) if folder and self._is_exam(folder) else None

    def exam_in(self, folder: Path) -> Exam:
        return Exam(self._key(folder), folder / SETTINGS_FILE)

    def report(self, key: str) -> Report | None:
        return self._report(folder) if (folder := self._place(key)) else None

    def shelves(self) -> list[Shelf]:
        """One for each exam, by title, and then one for the other reports."""
        found = list(self._walk())
        exams = [self.exam_in(folder) for folder, names in found if SETTINGS_FILE in names and self._is_exam(folder)]
        shelves = {exam: Shelf(exam) for exam in (*sorted(exams, key=lambda one: one.title.casefold()), None)}
        for folder, names in found:
            if BOARD_EDITION in names and (report := self._report(folder)):
                out = folder.parent if report.is_scheduled else folder
                shelves[_owner(out, report.title, exams)].reports.append(report)
            if WORKSHOP in names and "index.html" in names:
                with suppress(Fault, OSError):
                    log = ScheduleLog.load(folder)
                    shelves[_owner(folder, log.title, exams)].troubles += filter(None, [log.trouble])
        for shelf in shelves.values():
            shelf.reports.sort(key=lambda one: (one.created, one.folder), reverse=True)
        return list(shelves.values())

    def _walk(self) -> Iterator[tuple[Path, set[str]]]:
        """Links to folders are not followed."""
        for folder, children, files in os.walk(self.folder):
            if (names := {*children, *files}) & {SETTINGS_FILE, BOARD_EDITION, WORKSHOP}:
                yield Path(folder), names
            children[:] = sorted(one for one in children if one[0] != "." and (one != SAVED or WORKSHOP not in names))

    def _key(self, folder: Path) -> str:
        name = "-".join(re.findall(r"[a-z0-9]+", folder.name.lower()))[:40] if folder != self.folder else ""
        key = f"{name}-{sha256(bytes(folder.relative_to(self.folder)))[:10]}".lstrip("-")
        self._places[key] = folder
        return key

    def _place(self, key: str) -> Path | None:
        if key not in self._places:
            for folder, _ in self._walk():
                self._key(folder)
        return place if (place := self._places.get(key)) and lies_within(place, self.folder) else None

    def _is_exam(self, folder: Path) -> bool:
        return os.path.isfile(folder / SETTINGS_FILE) and lies_within(folder / SETTINGS_FILE, self.folder)  # noqa: PTH113

    def _report(self, folder: Path) -> Report | None:
        with suppress(OSError, ValueError, LookupError, TypeError):  # some other program's manifest
            manifest = folder / "manifest.json"
            facts = _facts(manifest, manifest.stat().st_mtime_ns)
            report = Report(self._key(folder), folder, *facts, is_scheduled=(folder.parent / LOG).exists())
            return report if report.file(BOARD_EDITION) else None
        return None


def _owner(out: Path, title: str, exams: list[Exam]) -> Exam | None:
    """A report does not name its audit.toml, so its place and its title must tell. Where they cannot, nobody's."""
    alike = [exam for exam in exams if exam.title == title.strip()]
    holding = [exam for exam in alike if out.is_relative_to(exam.folder)]
    for claimants in (
        [exam for exam in exams if out.parent == exam.folder / REPORTS and re.match(r"\d{4}-\d\d-\d\d_", out.name)],
        [exam for exam in alike if out.name.removesuffix("-scheduled") == exam.folder.name],
        sorted(holding, key=lambda exam: exam.folder)[-1:],
        alike,
    ):
        if len(claimants) == 1:
            return claimants[0]
    return None


@lru_cache(maxsize=4096)
def _facts(manifest: Path, _changed: int) -> tuple[str, datetime, tuple[str, ...]]:
    read = json.loads(manifest.read_bytes())
    return str(read["title"]), datetime.fromisoformat(read["created"]).astimezone(), tuple(read["inputs"])


@lru_cache(maxsize=4096)
def _counts(folder: Path, _created: datetime) -> AuditCounts | None:
    with suppress(OSError, EOFError, ValueError):
        return AuditCounts.of_saved(folder / SAVED)
    return None
