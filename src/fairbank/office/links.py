"""People's links. A link's secret gives the browser a pass, and only the hash of that is kept."""

import secrets
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from fairbank.core.errors import InputError, Problem
from fairbank.core.files import sha256, write_file
from fairbank.core.formats import printable
from fairbank.office.folder import Office

Role = Literal["officer", "board", "reviewer"]

USUAL_DAYS, MOST_DAYS, LONGEST_NAME = 30, 365, 100


class Seat(BaseModel, frozen=True):
    """A reviewer's place on a panel."""

    exam: str
    panel: int
    reviewer: int
    pack: str
    """The hash of its pack's token, since another bank's panels have the same numbers."""


class Link(BaseModel, frozen=True):
    id: str
    """The hash of its pass, which opens nothing."""
    name: str
    role: Role
    made: datetime
    made_by: str
    """Empty for the link that is printed at the start, which ends with the process."""
    expires: datetime
    revoked: bool = False
    seat: Seat | None = None

    @property
    def state(self) -> str:
        return "revoked" if self.revoked else "expired" if self.expires <= datetime.now(UTC) else "live"


def pass_of(secret: str) -> str:
    return _hash(f"pass {secret}")


def checked_name(name: str) -> str:
    if not 0 < len(name := " ".join(printable(name).split())) <= LONGEST_NAME:
        raise InputError(Problem(f"A name has from 1 to {LONGEST_NAME} characters.", "Give the person's name."))
    return name


def checked_days(days: int) -> int:
    if not 1 <= days <= MOST_DAYS:
        raise InputError(Problem(f"A link lasts from 1 to {MOST_DAYS} days.", "Give another number of days."))
    return days


class Links:
    """A file for each, so that none has to wait for another."""

    def __init__(self, office: Office) -> None:
        self._office, self._folder = office, office.state / "links"
        self._unstored: dict[str, Link] = {}

    def issue(self, name: str, role: Role, by: str = "", days: int = USUAL_DAYS, seat: Seat | None = None) -> str:
        """Returns the secret, which can never be read again. A seat's earlier links are revoked."""
        secret, now = secrets.token_urlsafe(32), datetime.now(UTC)
        expires, name = now + timedelta(checked_days(days)), checked_name(name)
        link = Link(id=_hash(pass_of(secret)), name=name, role=role, made=now, made_by=by, expires=expires, seat=seat)
        with self._office.lock("links") if seat else nullcontext():
            for earlier in self.all() if seat else ():
                if seat and earlier.seat and earlier.seat.pack == seat.pack and not earlier.revoked:
                    self.revoke(earlier.id)
            self._keep(link)
        return secret

    def revoke(self, link_id: str) -> Link | None:
        with self._office.lock("links"):
            if found := next((one for one in self.all() if one.id == link_id), None):
                self._keep(found.model_copy(update={"revoked": True}))
        return found

    def holder(self, browser_pass: str) -> Link | None:
        """The live link that gave this pass."""
        link_id = _hash(browser_pass)
        found = self._unstored.get(link_id) or _read(self._folder / f"{link_id}.json")
        return found if found and found.state == "live" else None

    def all(self) -> list[Link]:
        """Oldest first."""
        stored = filter(None, map(_read, self._folder.glob("*.json")))
        return sorted([*self._unstored.values(), *stored], key=lambda one: one.made)

    def _keep(self, link: Link) -> None:
        if link.made_by:
            write_file(self._folder / f"{link.id}.json", link.model_dump_json().encode())
        else:
            self._unstored[link.id] = link


def _read(path: Path) -> Link | None:
    with suppress(OSError, ValueError):
        return Link.model_validate_json(path.read_bytes())
    return None


def _hash(text: str) -> str:
    """The secrets are random and long, so a slow hash would add nothing."""
    return sha256(text.encode(errors="replace"))
