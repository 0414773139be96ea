"""A reviewer's pack, online. Its template is given the pack and that reviewer's own sheet, and nothing else."""

import re
import secrets
from typing import Any

from starlette.responses import JSONResponse, Response

from fairbank.core.limits import REASON_CHARACTERS
from fairbank.office.links import Seat
from fairbank.office.reviewing import NotOfferedError, PanelClosedError
from fairbank.panel.sheets import FIELDS, Edit, Sheet
from fairbank.web.gate import action, home_of, page
from fairbank.web.site import Visit

_CLOSED = 410


def _seat(visit: Visit) -> Seat:
    assert visit.link
    assert visit.link.seat
    return visit.link.seat


def _state(sheet: Sheet, *codes: str) -> dict[str, Any]:
    entries = {code: sheet.entry(code) for code in codes or list(sheet.entries)}
    return {code: {"answer": dict(one.typed), "displaced": one.displaced} for code, one in entries.items()}


@page("/review/{link}", who=["reviewer"])
def pack(visit: Visit) -> Response:
    try:
        own, sheet = visit.site.reviews.opened(_seat(visit))
    except PanelClosedError:
        return visit.message(_CLOSED, "This panel has closed", "No more answers can be given. Thank you for your help.")
    state = _state(sheet, *(one.code for one in own.questions))
    home, device = visit.link and home_of(visit.link), secrets.token_hex(8)
    return visit.page("review", pack=own, state=state, home=home, device=device, longest=REASON_CHARACTERS)


@page("/review/{link}/answers", who=["reviewer"])
def answers(visit: Visit) -> Response:
    try:
        return JSONResponse(_state(visit.site.reviews.opened(_seat(visit))[1]))
    except PanelClosedError:
        return Response(status_code=_CLOSED)


@action("/review/{link}/answers", who=["reviewer"])
def save(visit: Visit) -> Response:
    """One question's changed fields, each with the value that this device had seen."""
    values, turn = {name: visit.text(name) for name in FIELDS if name in visit.form}, visit.text("turn")
    edit = Edit(
        code=visit.text("code"),
        device=f"device {visit.text('device')[:32]}",
        values=values,
        seen={name: visit.text(f"seen.{name}") for name in values},
        turn=int(turn) if re.fullmatch(r"[0-9]{1,15}", turn) else 0,
        dismissed=(visit.text("dismiss"), visit.text("dismissed")),
    )
    try:
        return JSONResponse(_state(visit.site.reviews.save(_seat(visit), edit), edit.code))
    except PanelClosedError:
        return Response(status_code=_CLOSED)
    except NotOfferedError:
        return Response(status_code=400)
