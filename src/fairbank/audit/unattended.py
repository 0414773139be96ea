"""One run of a schedule. It analyses the sittings that are new or changed and keeps them by content, carries on past
a bad one, keeps dated reports, and tells people what changed.
"""

import json
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from fairbank.audit import stages
from fairbank.audit.execution import Engine, Fault, attempt, state_folder
from fairbank.audit.finished import AuditCounts, DatedReport, ScheduledRun
from fairbank.audit.notices import Notice, channels
from fairbank.audit.stages import Analysed
from fairbank.core.files import WORKSHOP, dated_draft, digest, private_folder, publishing, rename_by_date, sha256
from fairbank.core.rendering import render
from fairbank.ingest import SittingFiles
from fairbank.results import Results, versions
from fairbank.settings import Settings

WAITING = "Its files were still being copied. The next run will take it."
UNMATCHED = "It may be misspelt. The report’s first page names it."
MAX_UNSENT = 20
LOG = Path(WORKSHOP, "history.json")
# Everything else counts, so that a new setting is safe by default.
_NO_BEARING = {"folder", "title", "sittings", "bank", "sitting_is", "panel", "notify", "report", "pass_mark"}


def sitting_key(settings: Settings, files: SittingFiles) -> str:
    """Changes with the files' content, the settings that bear on this sitting, and the software."""
    content = sorted((path.name, sha256(path)) for path in files.paths)
    bearing = settings.model_dump(mode="json", exclude=_NO_BEARING)
    return digest(
        versions(), files.name, content, bearing, settings.pass_mark_of(files.name), settings.report.min_count
    )


class Intake:
    def __init__(self, settings: Settings, sittings: Sequence[SittingFiles], out: Path) -> None:
        self.settings, self.sittings = settings, sittings
        self.keys: dict[str, str] = {}  # sitting -> cache key, if its files could be read
        self.analysed: dict[str, Analysed] = {}  # in this run
        self.faults: dict[str, Fault] = {}
        self.waiting: list[str] = []  # still being copied
        self._cache = state_folder("sittings", sha256(bytes(out))[:16])  # not in `out`: small counts are unsuppressed

    def take(self, engine: Engine, refused: Mapping[str, str], settle_seconds: float) -> None:
        before = {files.name: _last_changes(self.settings, files) for files in self.sittings}
        fresh = []
        for files in self.sittings:
            name, fingerprint = files.name, partial(sitting_key, self.settings, files)
            # A time far in the future comes from a wrong clock, and must not hold a sitting back for ever.
            if any(abs(time.time() - change) < settle_seconds for change in before[name]):
                self.waiting.append(name)
            elif isinstance(key := engine.perform("Checking", fingerprint, name), Fault):
                self.faults[name] = key
            else:
                self.keys[name] = key
                if key in refused:
                    self.faults[name] = Fault(refused[key], "input")
                elif not _is_whole(self._cache / key):
                    fresh.append(files)

        analysed, faults = stages.analyse_each(self.settings, fresh, engine)
        for files in fresh:
            name = files.name
            if _last_changes(self.settings, files) != before[name]:
                self.waiting.append(name)
                del self.keys[name]
            elif name in faults:
                self.faults[name] = faults[name]
            else:
                self.analysed[name] = analysed[name]
                _save(analysed[name], self._cache / self.keys[name])

    def usable(self) -> dict[str, Analysed]:
        keys = {name: key for name, key in self.keys.items() if name not in self.faults}
        return {name: self.analysed.get(name) or _load(self._cache / key) for name, key in keys.items()}

    def forget_others(self) -> None:
        for folder in self._cache.iterdir():
            if folder.name not in self.keys.values():
                shutil.rmtree(folder)


def _last_changes(settings: Settings, files: SittingFiles) -> list[float]:
    """When the folder and each file in it last changed. A copy can carry an old mtime, but never an old ctime."""
    times = []
    with suppress(OSError):  # reading the sitting will report it
        # Beside audit.toml lie the bank and perhaps the output, which we change ourselves.
        shared = files.folder == settings.folder or (files.folder / WORKSHOP).exists()
        for path in sorted(files.paths if shared else (files.folder, *files.folder.iterdir())):
            status = path.stat()
            times += [status.st_mtime, status.st_ctime]
    return times


def _save(analysed: Analysed, entry: Path) -> None:
    shutil.rmtree(entry, ignore_errors=True)  # a damaged one
    with publishing(entry) as folder:
        analysed.results.save(folder)
        facts = {"labels": dict(analysed.labels), "sources": dict(analysed.sources)}
        (folder / "facts.json").write_text(json.dumps(facts))
        (folder / "seal").write_text(_checksum(folder))


def _load(entry: Path) -> Analysed:
    facts = json.loads((entry / "facts.json").read_bytes())
    labels = {column: tuple(found) for column, found in facts["labels"].items()}
    return Analysed(Results.load(entry), labels, facts["sources"])


def _is_whole(entry: Path) -> bool:
    return (entry / "seal").exists() and (entry / "seal").read_text() == _checksum(entry)


def _checksum(entry: Path) -> str:
    return digest([sha256(path) for path in sorted(entry.glob("[!.]*.*"))])


class ScheduleLog(BaseModel):
    """What a schedule remembers between runs."""

    title: str = "Fairness audit"
    reports: list[DatedReport] = []
    settings: str = ""
    """A digest of the latest report's settings."""
    sittings: dict[str, str] = {}
    """In the latest report: sitting -> its cache key, or why it is missing."""
    refused: dict[str, str] = {}
    """Cache key of bad input, which is not read again -> why."""
    flagged: dict[str, list[tuple[str, str]]] = {}
    """Sitting -> its flagged contrasts and items when it was last reported."""
    trouble: str = ""
    """What was wrong at the last run."""
    unsent: dict[str, list[Notice]] = {}
    """Channel -> the notices that it has yet to take."""

    @classmethod
    def load(cls, out: Path) -> Self:
        try:
            return cls.model_validate_json((out / LOG).read_bytes()) if (out / LOG).exists() else cls()
        except ValidationError:
            raise Fault(f"{out / LOG} is damaged. Delete it to start a new index; the dated reports stay.") from None

    def save(self, out: Path) -> None:
        """Together with the index page, so that the two always agree."""
        if self == self.load(out) and (out / "index.html").exists():
            return
        kept = [report for report in reversed(self.reports) if (out / report.folder).is_dir()]
        page = render("schedule/index.html", title=self.title, reports=kept, trouble=self.trouble)
        with publishing(out) as folder:
            (folder / "index.html").write_text(page, encoding="utf-8")
            private_folder((folder / LOG).parent)
            (folder / LOG).write_text(self.model_dump_json(), encoding="utf-8")


def run_unattended(audit_file: Path, out: Path, engine: Engine, settle_seconds: float) -> ScheduledRun:
    run = ScheduledRun(out)

    def update() -> None:
        nonlocal run
        settings, sittings = stages.find(audit_file, engine, allow_none=not log.reports)
        log.title, intake = settings.title, Intake(settings, sittings, out)
        intake.take(engine, log.refused, settle_seconds)
        missing = {files.name: intake.faults[files.name] for files in sittings if files.name in intake.faults}
        bad = [name for name, fault in missing.items() if fault.kind == "input" and name in intake.keys]
        log.refused = {intake.keys[name]: str(missing[name]) for name in bad}
        run = ScheduledRun(out, None, len(intake.analysed), intake.waiting, missing)  # it stands if the report fails
        run = replace(run, report=_report_changes(intake, log, out, engine))
        if log.reports and log.reports[-1].unmatched:
            run.failures["A name in the settings matches nothing in the sittings analysed"] = Fault(UNMATCHED, "input")
        if not intake.waiting:
            intake.forget_others()

    with stages.run_lock(out):
        log = ScheduleLog.load(out)
        if fault := attempt(update):
            run.failures["The audit stopped"] = fault
        _tell(run, log, audit_file, engine)
    return run


def _tell(run: ScheduledRun, log: ScheduleLog, audit_file: Path, engine: Engine) -> None:
    """Update the index and send the notices. What goes wrong with either joins the run's failures."""
    ways, told, unsent = channels(audit_file), log.trouble, log.unsent

    def queue_notice() -> None:
        log.trouble = run.trouble
        if run.report or run.trouble not in ("", told):  # the same trouble is told once
            notice = Notice(
                title=log.title,
                text=str(run),
                status="failed" if run.faults else "completed",
                new_flags=run.report.new_flags if run.report else 0,
                missing=list(run.missing),
            )
            log.unsent = unsent | {way: [*unsent.get(way, []), notice][-MAX_UNSENT:] for way in ways}

    def save() -> bool:
        if fault := engine.perform("Indexing", partial(log.save, run.out)):
            run.failures["The index was not updated"] = fault
        return not fault

    queue_notice()
    if not save():  # it comes before the slow part, but if the disk is full the notices must still go
        queue_notice()
    pending = {way: notices for way in ways if (notices := log.unsent.get(way))}
    for way, notices in pending.items():
        while notices and not (fault := engine.perform("Notifying", partial(ways[way], notices[0]), way)):
            del notices[0]
        if fault:
            run.failures[f"The {way} notice was not sent"] = fault
    if pending:
        save()


def _report_changes(intake: Intake, log: ScheduleLog, out: Path, engine: Engine) -> DatedReport | None:
    settings, reasons = intake.settings, {name: str(fault) for name, fault in intake.faults.items()}
    state = intake.keys | reasons
    settings_key = digest(versions(), settings.model_dump(mode="json", exclude={"notify"}))
    # A sitting that is being copied is no reason for a new report, until it has arrived.
    reported = {name: key for name, key in log.sittings.items() if name not in intake.waiting}
    unchanged = (state, settings_key) == (reported, log.settings) and (out / log.reports[-1].folder).is_dir()
    if unchanged or not (analysed := intake.usable()):
        return None
    missing = reasons | dict.fromkeys(intake.waiting, WAITING)
    results, manifest = stages.decide(settings, intake.sittings, analysed, missing, engine)
    results, view = stages.record(settings, results, manifest, engine)

    def publish_dated() -> str:
        draft = dated_draft(out)
        stages.publish(settings, results, manifest, view, draft)
        return rename_by_date(draft, out, manifest.created).name

    report = DatedReport(
        folder=engine.run("Publishing", publish_dated),
        created=manifest.created,
        summary=AuditCounts.of(results),
        new_flags=_note_flags(results, log),
        missing=missing,
        unmatched=manifest.unmatched,
    )
    log.reports.append(report)
    log.sittings, log.settings = state, settings_key
    return report


def _note_flags(results: Results, log: ScheduleLog) -> int:
    """Remember the flags, and count those that the last report of their sitting did not have."""
    flagged: dict[str, list[tuple[str, str]]] = {name: [] for name in results.sittings["sitting"]}
    rows = results.tests.loc[results.tests["verdict"] == "flagged", ["sitting", "contrast", "item_id"]]
    for sitting, contrast, item in rows.itertuples(index=False):
        flagged[sitting].append((contrast, item))
    new = sum(len(set(flags) - set(log.flagged.get(name, ()))) for name, flags in flagged.items())
    log.flagged |= flagged
    return new
