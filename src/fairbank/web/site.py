"""What one running site holds, and what a page is given for one request."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from fairbank.core.errors import InputError, Problem, in_terms
from fairbank.core.formats import DIRECTION_CODES
from fairbank.core.rendering import render
from fairbank.office.folder import Exam, Office
from fairbank.office.inspection import Inspector
from fairbank.office.links import Link, Links
from fairbank.office.reviewing import Reviews
from fairbank.office.runs import Runs
from fairbank.office.uploads import Upload

# Operations' arguments and commands, as the pages call them.
_ARGUMENTS = {
    "again": "“Include questions already reviewed or decided”",
    "discard": "“Discard the answers”",
    "panel": "the page of panel",
    "partial": "“Go on with what is finished”",
    "replace": "“Replace earlier answers”",
    "reviewers": "the list of reviewers",
    "version": "version",
}
_COMMANDS = {
    "Run fairbank audit first": "Run the audit first",
    "“fairbank check” describes": "its settings page describes",
    "`fairbank audit` again": "the audit again",
    "See fairbank bank history": "See its evidence",
    "See fairbank bank status": "See the bank's list of sittings",
    "fairbank bank search finds its questions": "Search the bank for it",
    "with fairbank bank forget": "under “Take a sitting out of the bank”",
    "use fairbank panel cancel": "cancel it",
    "fairbank panel status lists the panels": "See the list of panels",
    "fairbank panel create opens one, and fairbank panel status lists them": "See the list of panels",
    "Import them with fairbank panel collect, or end it with fairbank panel cancel": "Wait for them, or cancel it",
    "Close it with fairbank panel unblind `partial=True`, or add": "Unblind it instead, or tick",
    "Add `anchors=N` for a paper with N other items": "To allow for that, give the number of other questions",
    "`direct=True` gives the same results without it": "Tell whoever runs this site",
}


@dataclass(frozen=True)
class Done:
    """What a form's handler returns: where to go next, and what to say there."""

    location: str
    said: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    links: list[tuple[str, str]] = field(default_factory=list)  # names and addresses, which are kept nowhere else


class Site:
    def __init__(self, office: Office, address: str, *, direct: bool = False) -> None:
        """`address` is where people reach it, such as https://office.example.org."""
        self.office, self.address = office, address
        self.links = Links(office)
        self.runs = Runs(office.state / "runs", direct=direct)
        self.inspector = Inspector(office)
        self.reviews = Reviews(office, self.links)
        self.stand_ins: dict[str, str] = {}  # secrets that work once -> the secrets that they stand for

    def link_to(self, secret: str) -> str:
        return f"{self.address}/enter/{secret}"


@dataclass
class Visit:
    site: Site
    request: Request
    link: Link | None = None
    token: str = ""  # shows that a form came from this site's page in this browser
    form: FormData = field(default_factory=FormData)
    done: Done | None = None  # by the form that led here
    problems: tuple[Problem, ...] = ()  # with the form that was just sent
    terms: Mapping[str, str] = field(default_factory=dict)  # what this page calls further arguments
    _exam: Exam | None = None

    @property
    def by(self) -> str:
        assert self.link
        return self.link.name

    @property
    def exam(self) -> Exam:
        self._exam = self._exam or self.site.office.exam(self.request.path_params["exam"])
        if self._exam is None:
            raise HTTPException(404)
        return self._exam

    def asked(self, name: str) -> str:
        """From the address, after its ?."""
        return self.request.query_params.get(name, "").strip()

    def text(self, name: str, otherwise: str = "") -> str:
        """From the form."""
        value = self.form.get(name, otherwise)
        return value.replace("\r\n", "\n") if isinstance(value, str) else otherwise

    def ticked(self, name: str) -> bool:
        return bool(self.text(name))

    def count(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", given := self.text(name).strip()):
            raise InputError(Problem(f"“{name.capitalize()}” should be a whole number.", "Correct it."))
        return int(given)

    def uploads(self) -> list[Upload]:
        files = (one for one in self.form.getlist("files") if isinstance(one, UploadFile))
        return [Upload(one.filename, one.file) for one in files if one.filename]

    def at(self, *parts: object, **query: object) -> str:
        """An address within this exam's pages."""
        return address("exams", self.exam.key, *parts, **query)

    def words(self, message: str) -> str:
        """An operation's message, in the site's terms and with paths from the site's folder."""
        for command, term in _COMMANDS.items():
            message = message.replace(command, term)
        terms = {**_ARGUMENTS, **self.terms}
        message = in_terms(message, lambda name, value: f"{terms.get(name, name)} {value}".rstrip())
        message = re.sub(r"\badd (?=“(Go on|Discard|Replace))", "tick ", message)
        return message.replace(f"{self.site.office.folder}{os.sep}", "")

    def page(self, template: str, status: int = 200, /, **context: Any) -> Response:
        nonce = secrets.token_urlsafe(16)
        policy = (
            f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'nonce-{nonce}'; "
            "connect-src 'self'; base-uri 'none'; form-action 'self'"
        )
        common = {"visit": self, "address": address, "nonce": nonce, "policy": policy, "exam": self._exam}
        page = re.sub(DIRECTION_CODES, "", render(f"web/{template}.html", **common | context))
        headers = {"Content-Security-Policy": f"{policy}; frame-ancestors 'none'"}
        return HTMLResponse(page.encode(errors="replace"), 400 if self.problems else status, headers)

    def message(self, status: int, heading: str, text: str = "") -> Response:
        return self.page("message", status, heading=heading, text=text)


def address(*parts: object, **query: object) -> str:
    path = "/" + "/".join(quote(str(part), safe="") for part in parts)
    asked = urlencode(
        {name: value for name, value in query.items() if value not in (None, "", False)}, errors="replace"
    )
    return f"{path}?{asked}" if asked else path


def download(content: bytes, name: str, media_type: str) -> Response:
    """`name` is ours, never a user's."""
    return Response(content, headers={"Content-Disposition": f'attachment; filename="{name}"'}, media_type=media_type)
