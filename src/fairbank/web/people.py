"""Signing in and out, and people's links."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from fairbank.core.errors import InputError, Problem
from fairbank.office.links import MOST_DAYS, USUAL_DAYS, Role, checked_name
from fairbank.web.gate import action, cookie_name, page, sign_in
from fairbank.web.site import Done, Visit

_STAFF: dict[str, Role] = {"officer": "officer", "board": "board"}


@page("/enter/{secret}", who=["anyone"])
def enter(visit: Visit) -> Response:
    """It works again and again, since mail scanners follow links and people have several devices."""
    why = "It has expired, was revoked, or is cut short. Ask the exam office for a new one."
    return sign_in(visit.site, visit.request.path_params["secret"]) or visit.message(
        401, "This link does not work", why
    )


@action("/leave", who=["officer", "board"])
def leave(visit: Visit) -> Response:
    visit.link = None
    response = visit.message(200, "You are signed out", "Open your link to come back.")
    response.delete_cookie(cookie_name(visit.site, reviewer=False))
    return response


@page("/people")
def people(visit: Visit) -> Response:
    links = visit.site.links.all()[::-1]
    exams = {key: visit.site.office.exam(key) for key in {link.seat.exam for link in links if link.seat}}
    return visit.page("people", links=links, exams=exams, usual_days=USUAL_DAYS, most_days=MOST_DAYS)


@action("/people", people)
def invite(visit: Visit) -> Done:
    if (role := _STAFF.get(visit.text("role"))) is None:
        raise InputError(Problem("No role was chosen.", "Choose officer or board member."))
    name = checked_name(visit.text("name"))
    secret = visit.site.links.issue(name, role, visit.by, visit.count("days"))
    return Done("/people", f"{name} has a link.", links=[(name, visit.site.link_to(secret))])


@action("/people/{link}/revoke", people)
def revoke(visit: Visit) -> Done:
    if visit.link and visit.link.id == visit.request.path_params["link"]:
        raise InputError(
            Problem("This is the link that you are using.", "Make yourself another, open it, and then revoke this.")
        )
    if (link := visit.site.links.revoke(visit.request.path_params["link"])) is None:
        raise HTTPException(404)
    return Done("/people", f"The link of {link.name} no longer works.")
