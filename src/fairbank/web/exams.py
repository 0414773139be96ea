"""The home page, an exam's audits and reports, and its sittings' files."""

from contextlib import suppress
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from fairbank import api
from fairbank.core import limits
from fairbank.core.errors import InputError, Problem
from fairbank.core.formats import listing
from fairbank.core.pictures import PICTURE_SUFFIXES
from fairbank.office import uploads
from fairbank.office.folder import REPORTS, STATE, Exam, Report, Shelf
from fairbank.office.inspection import SittingFiles, last_saved
from fairbank.office.runs import Run
from fairbank.reports.outputs import BOARD_EDITION
from fairbank.web.gate import action, page
from fairbank.web.site import Done, Visit, address

# A report may come from an office's own templates, so its scripts get an origin that has no say on this site.
_REPORT_POLICY = "sandbox allow-scripts allow-downloads allow-modals allow-popups; frame-ancestors 'none'"
_ASIDE = f"{STATE}/{uploads.SET_ASIDE} in the site's folder"
_LIMITS = {"most_bytes": limits.UPLOAD_BYTES, "most_files": limits.UPLOAD_FILES}


@dataclass
class Overview:
    """An exam, and what in it awaits someone."""

    shelf: Shelf
    run: Run | None = None
    sittings: list[str] = field(default_factory=list)
    changed: float = 0  # when its settings or files were last saved
    bank: api.BankSummary | None = None
    problems: tuple[Problem, ...] = ()

    @property
    def latest(self) -> Report | None:
        return self.shelf.reports[0] if self.shelf.reports else None

    @property
    def unaudited(self) -> list[str]:
        audited = set(self.latest.sittings if self.latest else ())
        return [name for name in self.sittings if name not in audited]

    @property
    def setback(self) -> Run | None:
        """The last run here, if it came to nothing and no report has appeared since."""
        is_news = self.run and not (self.latest and self.latest.created >= self.run.started)
        return self.run if self.run and is_news and self.run.state in ("failed", "interrupted") else None


def _overview(visit: Visit, shelf: Shelf, exam: Exam) -> Overview:
    found = Overview(shelf, visit.site.runs.last(exam.key))
    try:
        sittings = visit.site.inspector.found(exam)
        found.sittings, found.changed = [one.name for one in sittings], last_saved(exam, sittings)
        with suppress(api.NoAuditError):
            found.bank = api.bank_summary(exam.path) if exam.settings.bank else None
    except InputError as error:
        found.problems = error.problems
    return found


@page("/", who=["officer", "board"])
def home(visit: Visit) -> Response:
    *shelves, others = visit.site.office.shelves()
    if visit.link and visit.link.role == "board":
        return visit.page("board", shelves=[one for one in (*shelves, others) if one.reports])
    return visit.page("home", overviews=[_overview(visit, one, one.exam) for one in shelves if one.exam], others=others)


@page("/new")
def new_exam(visit: Visit) -> Response:
    return visit.page("new_exam", **_LIMITS)


@action("/new", new_exam, takes_files=True)
def add_exam(visit: Visit) -> Done:
    exam = uploads.add_exam(visit.site.office, visit.text("title"), visit.text("sitting"), visit.uploads())
    name = " ".join(visit.text("sitting").split())
    is_used = not name or name in (one.name for one in exam.folder.iterdir())
    notes = [] if is_used else [f"The folders are kept as they came, so no sitting is named {name}."]
    return Done(address("exams", exam.key, "settings"), "The files are here. See whether they were understood.", notes)


@page("/exams/{exam}")
def exam_page(visit: Visit) -> Response:
    shelf = next((one for one in visit.site.office.shelves() if one.exam == visit.exam), Shelf(visit.exam))
    return visit.page("exam", overview=_overview(visit, shelf, visit.exam))


@action("/exams/{exam}/audit", exam_page)
def run_audit(visit: Visit) -> Done:
    exam, out = visit.exam, visit.exam.folder / REPORTS
    visit.site.inspector.sittings(exam.settings)
    uploads.check_changeable(visit.site.office, out)
    started = visit.site.runs.start(exam.key, exam.path, out, visit.by)
    return Done(visit.at(), "" if started else "An audit of this exam was running already.")


@action("/exams/{exam}/reports/{report}/update", exam_page)
def update_report(visit: Visit) -> Done:
    uploads.check_changeable(visit.site.office, folder := _report(visit).folder)
    api.report_again(folder, settings=visit.exam.path)
    return Done(visit.at(), "The latest report has been written again.")


@page(f"/reports/{{report}}/{BOARD_EDITION}", who=["officer", "board"])
def board_report(visit: Visit) -> Response:
    return _report_file(_report(visit), BOARD_EDITION)


@page("/reports/{report}/{name}")
def confidential_file(visit: Visit) -> Response:
    return _report_file(_report(visit), visit.request.path_params["name"])


def _report(visit: Visit) -> Report:
    if (report := visit.site.office.report(visit.request.path_params["report"])) is None:
        raise HTTPException(404)
    return report


def _report_file(report: Report, name: str) -> Response:
    if (path := report.file(name)) is None:
        raise HTTPException(404)
    saved_as = None if path.suffix == ".html" else name
    return FileResponse(path, headers={"Content-Security-Policy": _REPORT_POLICY}, filename=saved_as)


@page("/exams/{exam}/sittings")
def sittings(visit: Visit) -> Response:
    found = visit.site.inspector.found(visit.exam)
    return visit.page("sittings", sittings=found, **_LIMITS)


@action("/exams/{exam}/sittings", sittings, takes_files=True)
def add_sitting(visit: Visit) -> Done:
    name = uploads.add_sitting(visit.site.office, visit.exam, visit.text("sitting"), visit.uploads())
    return Done(visit.at("settings", sitting=name), f"Sitting {name} is added. See whether its files were understood.")


@page("/exams/{exam}/sitting")
def sitting(visit: Visit) -> Response:
    files = _sitting(visit)
    roles = {source.path: source.role for source in files.tables}
    listed = [
        (
            path.name,
            path.stat(),
            roles.get(path, "data" if path in files.paths else "a picture" * (path.suffix.lower() in PICTURE_SUFFIXES)),
        )
        for path in uploads.own_files(files)
    ]
    removable = files.folder != visit.exam.folder
    return visit.page("sitting", sitting=files.name, files=listed, removable=removable, **_LIMITS)


@action("/exams/{exam}/sitting", sitting, takes_files=True)
def add_files(visit: Visit) -> Done:
    files = _sitting(visit)
    replaced = uploads.add_files(visit.site.office, files.folder, visit.uploads(), replace=visit.ticked("replace"))
    notes = [f"The earlier {listing(replaced)} can be recovered from {_ASIDE}."] if replaced else []
    return Done(visit.at("settings", sitting=files.name), f"The files are added to {files.name}.", notes)


@action("/exams/{exam}/sitting/remove", sitting)
def remove(visit: Visit) -> Done:
    files, name = _sitting(visit), visit.text("file")
    notes = [f"It can be recovered from {_ASIDE}."]
    if name:
        path = next((one for one in uploads.own_files(files) if one.name == name), None)
        if path is None:
            raise HTTPException(404)
        uploads.set_aside(visit.site.office, path)
        return Done(visit.at("sitting", name=files.name), f"{name} is taken out.", notes)
    uploads.remove_sitting(visit.site.office, visit.exam, files.folder)
    notes += ["If it was audited, its evidence counts until it is taken out of the bank too."]
    return Done(visit.at("sittings"), f"Sitting {files.name} is taken out.", notes)


def _sitting(visit: Visit) -> SittingFiles:
    found = (
        one for one in visit.site.inspector.found(visit.exam) if one.name == visit.request.query_params.get("name")
    )
    if (files := next(found, None)) is None:
        raise HTTPException(404)
    return files
