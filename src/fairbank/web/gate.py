"""The one way into every page. A route is for officers unless it says otherwise, and a form is acted on once."""

import asyncio
import hashlib
import hmac
import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response

from fairbank.audit.execution import Fault, attempt
from fairbank.core import limits
from fairbank.core.errors import Problem
from fairbank.core.files import digest
from fairbank.office.links import Link, Role, pass_of
from fairbank.web.site import Done, Site, Visit, address

Handler = Callable[[Visit], Response | Done]
H = TypeVar("H", bound=Handler)
Who = Role | Literal["anyone"]

OFFICERS: tuple[Who] = ("officer",)
REMEMBER_SECONDS = 900  # for so long a form is not acted on again, and its outcome can be seen
_MOST_FIELDS = 5_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Handler
    who: Collection[Who]
    back: Handler | None = None  # the page that has the form, to show again with its problems
    takes_files: bool = False


ROUTES: list[Route] = []


def page(path: str, *, who: Collection[Who] = OFFICERS) -> Callable[[H], H]:
    """It changes nothing."""
    return partial(_register, lambda handler: Route("GET", path, handler, who))


def action(
    path: str, back: Handler | None = None, *, who: Collection[Who] = OFFICERS, takes_files: bool = False
) -> Callable[[H], H]:
    return partial(_register, lambda handler: Route("POST", path, handler, who, back, takes_files))


def _register(route: Callable[[Handler], Route], handler: H) -> H:
    ROUTES.append(route(handler))
    return handler


def cookie_name(site: Site, *, reviewer: bool) -> str:
    """Browsers share cookies among a host's ports, so each site names its own."""
    return f"fairbank-{'review-' * reviewer}{digest(site.address)[:8]}"


def home_of(link: Link) -> str:
    """A reviewer's cookie is sent only there, so one browser can hold several packs and an officer's link too."""
    return address("review", link.id[:16]) if link.seat else "/"


def sign_in(site: Site, secret: str) -> Response | None:
    browser_pass = pass_of(site.stand_ins.pop(secret, secret))
    if (link := site.links.holder(browser_pass)) is None:
        return None
    response = RedirectResponse(home_of(link), 303)
    name, is_secure = cookie_name(site, reviewer=bool(link.seat)), site.address.startswith("https:")
    # Lax, or a link that is followed from a mail would arrive without it. It goes when the browser is closed.
    response.set_cookie(name, browser_pass, path=home_of(link), secure=is_secure, httponly=True, samesite="lax")
    return response


class Gate:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._acted: dict[str, tuple[float, asyncio.Future[Response | Done]]] = {}  # by `_submission`

    async def admit(self, route: Route, request: Request) -> Response:
        visit = self.identify(request, reviewer="reviewer" in route.who)
        if "anyone" not in route.who:
            if visit.link is None:
                return visit.message(401, "Open your link", "This page needs the private link that you were sent.")
            if visit.link.role not in route.who or not request.url.path.startswith(home_of(visit.link)):
                return visit.message(403, "This page is not for your link")
        if route.method == "GET":
            visit.done = self._outcome(visit)
            return _as_response(await run_in_threadpool(_carry_out, route, visit))
        try:
            return await self._read_form(route, visit) or await self._act_once(route, visit)
        finally:
            await visit.form.close()

    def identify(self, request: Request, *, reviewer: bool = False) -> Visit:
        browser_pass = request.cookies.get(cookie_name(self._site, reviewer=reviewer), "")
        link = self._site.links.holder(browser_pass) if browser_pass else None
        return Visit(self._site, request, link, digest("form", browser_pass) if link else "")

    async def _read_form(self, route: Route, visit: Visit) -> Response | None:
        """Or refuse it. Under no-referrer a browser gives its own origin as "null", so the token is what counts."""
        headers, most = visit.request.headers, limits.UPLOAD_BYTES if route.takes_files else limits.FORM_BYTES
        own = "null", self._site.address, f"{self._site.address.partition(':')[0]}://{headers['host']}"
        forged = partial(
            visit.message, 403, "This form did not come from the site", "Open its page again, and resend it."
        )
        if (
            headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
            or headers.get("origin", "null") not in own
        ):
            return forged()
        if "transfer-encoding" in headers:  # its size could not be known beforehand
            return visit.message(411, "This request does not give its length")
        if int(headers.get("content-length", 0)) > most:
            return visit.message(413, "This is too large", f"The limit is {most >> 20:,} MiB. Nothing was kept.")
        most_files = limits.UPLOAD_FILES if route.takes_files else 0
        try:
            visit.form = await visit.request.form(
                max_files=most_files, max_fields=_MOST_FIELDS, max_part_size=limits.FORM_BYTES
            )
        except HTTPException as error:
            return visit.message(400, "This form cannot be read", f"{error.detail} Nothing was kept.")
        except ClientDisconnect:
            return Response(status_code=400)
        return (
            None
            if hmac.compare_digest(visit.text("token").encode(errors="replace"), visit.token.encode())
            else forged()
        )

    async def _act_once(self, route: Route, visit: Visit) -> Response:
        """The second of two clicks waits for the first, and goes where it would have gone."""
        key, now = await run_in_threadpool(_submission, visit), time.monotonic()
        self._acted = {k: v for k, v in self._acted.items() if not v[1].done() or now - v[0] < REMEMBER_SECONDS}
        if key not in self._acted:
            self._acted[key] = now, asyncio.ensure_future(run_in_threadpool(_carry_out, route, visit))
        outcome = await asyncio.shield(self._acted[key][1])
        if not isinstance(outcome, Done):
            self._acted.pop(key, None)  # nothing was changed, or it does no harm to do it again
            return outcome
        self._acted[key] = time.monotonic(), self._acted[key][1]
        return RedirectResponse(f"{outcome.location}{'&' if '?' in outcome.location else '?'}done={key[16:]}", 303)

    def _outcome(self, visit: Visit) -> Done | None:
        """Only for whoever sent the form."""
        when, acted = self._acted.get(f"{visit.token[:16]}{visit.asked('done')}", (0, None))
        outcome = acted.result() if acted and acted.done() and time.monotonic() - when < REMEMBER_SECONDS else None
        return outcome if isinstance(outcome, Done) else None


def _submission(visit: Visit) -> str:
    """The same only for the same person, the same showing of a form, and the same things entered in it."""
    fields = [(name, value) for name, value in visit.form.multi_items() if isinstance(value, str)]
    for upload in visit.uploads():
        fields.append((upload.name, hashlib.file_digest(upload.content, "sha256").hexdigest()))  # type: ignore[call-overload]
        upload.content.seek(0)
    return visit.token[:16] + digest(visit.request.url.path, fields)[:16]


def _as_response(outcome: Response | Done) -> Response:
    return RedirectResponse(outcome.location, 303) if isinstance(outcome, Done) else outcome


def _carry_out(route: Route, visit: Visit) -> Response | Done:
    outcome = attempt(partial(route.handler, visit))
    if isinstance(outcome, Fault) and route.back and (problems := _problems(outcome)):
        visit.problems = problems
        outcome = attempt(partial(route.back, visit))
    if not isinstance(outcome, Fault):
        return outcome
    if isinstance(error := outcome.original.error, HTTPException):
        return visit.message(error.status_code, "There is no such page")
    if not (visit.link and visit.link.role == "officer"):  # a problem may name a file, a server or a question
        _log.error("%s %s: %s", route.method, route.path, outcome)
        return visit.message(503, "This is not available just now", "Try again later, or tell the exam office.")
    if problems := _problems(outcome):
        visit.problems = tuple(dict.fromkeys((*visit.problems, *problems)))
        return visit.message(400, "This cannot be shown" if route.method == "GET" else "This was not done")
    _log.error("%s %s: %s", route.method, route.path, outcome)  # no address or message, which could hold a secret
    return visit.message(500, "Something went wrong", f"{outcome} Tell whoever runs this site.")


def _problems(fault: Fault) -> tuple[Problem, ...]:
    if isinstance(fault.original.error, OSError):  # such as a full disk, which is no bug
        return (Problem(str(fault), "Try again, or tell whoever runs this site."),)
    return fault.problems
