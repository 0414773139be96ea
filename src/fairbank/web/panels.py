"""An officer's side of a panel: opening it, its links and progress, unblinding it, and deciding from the result."""

import re

from starlette.exceptions import HTTPException
from starlette.responses import Response

from fairbank import api
from fairbank.core.errors import InputError, Problem
from fairbank.core.formats import plural
from fairbank.office.links import MOST_DAYS, USUAL_DAYS, Seat, checked_days, checked_name
from fairbank.web.bank import record_decision, without_bank
from fairbank.web.gate import action, page
from fairbank.web.site import Done, Visit, download

_PANEL = "/exams/{exam}/panels/{panel}"


@page("/exams/{exam}/panels")
def panels(visit: Visit) -> Response:
    if not visit.exam.settings.bank:
        return without_bank(visit, "panels")
    try:
        summary = api.bank_summary(visit.exam.path)
    except api.NoAuditError:
        return without_bank(visit, "panels")
    design = visit.exam.settings.panel.design
    return visit.page("panels", summary=summary, design=design, usual_days=USUAL_DAYS, most_days=MOST_DAYS)


@action("/exams/{exam}/panels", panels)
def create(visit: Visit) -> Done:
    names = [checked_name(line) for line in visit.text("reviewers").splitlines() if line.strip()]
    days, reviews = checked_days(visit.count("days")), visit.site.reviews
    if len(set(map(str.casefold, names))) < len(names):
        raise InputError(Problem("Two reviewers have one name.", "Tell them apart, so that each gets their own link."))
    options = {name: visit.ticked(name) for name in ("whole_bank", "again")}
    created = reviews.create(visit.exam, len(names), after=visit.count("after"), **options)
    if created.panel is None:
        return Done(visit.at("panels"), "No flagged question awaits review, so no panel was opened.", created.notes)
    seats = [one.seat for one in reviews.standings(visit.exam, created.panel)[1]]
    links = [_invite(visit, name, days, seat) for name, seat in zip(names, seats, strict=True)]
    questions = f"{plural(created.n_flagged, 'flagged question')} and {plural(created.n_decoys, 'decoy')}"
    notes = [
        *created.notes,
        "Send each reviewer their own link and nothing else: the audit's reports would unblind them.",
    ]
    return Done(
        visit.at("panels", created.panel), f"Panel {created.panel} is open, with {questions}.", notes, links=links
    )


def _invite(visit: Visit, name: str, days: int, seat: Seat) -> tuple[str, str]:
    return name, visit.site.link_to(visit.site.links.issue(name, "reviewer", visit.by, days, seat))


def _in_address(visit: Visit, name: str) -> int:
    """0 for anything but a number."""
    return int(given) if re.fullmatch(r"[0-9]{1,9}", given := visit.request.path_params[name]) else 0


def _number(visit: Visit) -> int:
    if (number := _in_address(visit, "panel")) not in (one.id for one in api.panel_status(visit.exam.path)):
        raise HTTPException(404)
    return number


@page(_PANEL)
def panel(visit: Visit) -> Response:
    record, standings = visit.site.reviews.standings(visit.exam, _number(visit))
    if (result := visit.site.reviews.result(visit.exam, record.id)) is None:
        return visit.page("panel", panel=record, standings=standings)
    histories = {one.item_id: api.question_history(visit.exam.path, one.item_id) for one in result[1] if one.flags}
    return visit.page("panel_result", panel=result[0], entries=result[1], histories=histories, standings=standings)


@action(f"{_PANEL}/link", panel)
def link(visit: Visit) -> Done:
    record, standings = visit.site.reviews.standings(visit.exam, _number(visit))
    found = next((one for one in standings if one.seat.reviewer == visit.count("reviewer")), None)
    if found is None or record.closed:
        raise HTTPException(404)
    name = found.link.name if found.link else checked_name(visit.text("name"))
    notes = ["Their earlier link no longer works. Their answers are kept."] if found.link else []
    links = [_invite(visit, name, USUAL_DAYS, found.seat)]
    return Done(visit.at("panels", record.id), f"{name} has a new link.", notes, links=links)


@page(f"{_PANEL}/packs/{{reviewer}}")
def offline_pack(visit: Visit) -> Response:
    if (pack := visit.site.reviews.pack(visit.exam, _number(visit), _in_address(visit, "reviewer"))) is None:
        raise HTTPException(404)
    return download(pack.page().encode(), f"{pack.name}.html", "text/html")


@action(f"{_PANEL}/returns", panel, takes_files=True)
def collect(visit: Visit) -> Done:
    options = {name: visit.ticked(name) for name in ("partial", "replace")}
    done = visit.site.reviews.collect(visit.exam, _number(visit), visit.uploads(), **options)
    said = f"{plural(len(done.lines), 'file was', 'files were')} taken." if done.lines else ""
    return Done(visit.at("panels", done.panel.id), said, done.lines, done.problems)


@action(f"{_PANEL}/unblind", panel)
def unblind(visit: Visit) -> Done:
    visit.site.reviews.unblind(visit.exam, number := _number(visit), partial=visit.ticked("partial"))
    return Done(visit.at("panels", number), f"Panel {number} is closed. Nothing changes until a decision is recorded.")


@action(f"{_PANEL}/cancel", panel)
def cancel(visit: Visit) -> Done:
    visit.site.reviews.cancel(visit.exam, number := _number(visit), discard=visit.ticked("discard"))
    return Done(visit.at("panels"), f"Panel {number} is cancelled. Its questions await review again.")


@action(f"{_PANEL}/decide", panel)
def decide(visit: Visit) -> Done:
    return Done(visit.at("panels", _number(visit)), record_decision(visit))
