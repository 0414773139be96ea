"""Panels online. An answer is saved to its reviewer's sheet at once, and the finished ones follow into the bank.

The sheet comes first because the bank has one writer at a time, and an audit can be that writer for many seconds.
"""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from fairbank import api
from fairbank.audit.execution import Fault, attempt
from fairbank.bank.store import Transaction, open_bank
from fairbank.bank.store.rows import Answer
from fairbank.bank.view import PanelRecord
from fairbank.core import limits
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import sha256, write_file
from fairbank.core.formats import plural
from fairbank.office.folder import Exam, Office
from fairbank.office.links import Link, Links, Seat
from fairbank.office.uploads import Upload
from fairbank.panel.findings import Entry, unblind
from fairbank.panel.packs import Pack, packs_of
from fairbank.panel.returns import MAX_BYTES, cancel, choose_panel, collect, is_offered
from fairbank.panel.sheets import Edit, Sheet

PAUSE_SECONDS = 1.0  # between two visits to the bank, so that many keystrokes make one transaction
_RETRY_SECONDS = 10.0
_PANELS_KEPT = 8

_log = logging.getLogger(__name__)


class PanelClosedError(Exception):
    """Or the bank is no longer the one that the link was made for."""


class NotOfferedError(Exception):
    """The pack has no such question or choice, or allows no reason so long."""


@dataclass(frozen=True)
class Standing:
    """How far a reviewer has got. It says nothing of their answers."""

    seat: Seat
    link: Link | None  # their latest
    n_finished: int
    n_conflicts: int
    n_unbanked: int  # questions on which the bank is behind the sheet
    saved: datetime | None


class Reviews:
    def __init__(self, office: Office, links: Links) -> None:
        self._office, self._links = office, links
        self._packs: dict[tuple[str, str], list[Pack]] = {}  # redrawing their pictures is slow
        self._due: set[tuple[str, int]] = set()  # exams and panels whose sheets may be ahead of the bank
        self._wake, self._stopping = threading.Event(), threading.Event()

    # A reviewer's work

    def opened(self, seat: Seat) -> tuple[Pack, Sheet]:
        with self._turn(seat) as found:
            return found

    def save(self, seat: Seat, edit: Edit) -> Sheet:
        with self._turn(seat) as (pack, sheet):
            given = _answer(edit.values, pack)
            if all(one.code != edit.code for one in pack.questions):
                raise NotOfferedError
            sheet.change(replace(edit, values={name: getattr(given, name) for name in edit.values}))
            sheet.saved = datetime.now().astimezone()
            self._write(seat, sheet)
        self._bank_soon(seat)
        return sheet

    def _bank_soon(self, seat: Seat) -> None:
        self._due.add((seat.exam, seat.panel))
        self._wake.set()

    @contextmanager
    def _turn(self, seat: Seat) -> Iterator[tuple[Pack, Sheet]]:
        if (exam := self._office.exam(seat.exam)) is None:
            raise InputError(Problem("This panel's exam has been moved.", "Make new links."))
        with self._office.lock(seat.pack):
            with open_bank(exam.settings) as store:
                if not store.is_open(seat.panel) or seat not in _seats(store, exam, seat.panel):
                    raise PanelClosedError
                pack = self._packs_of(store, exam, seat.panel)[seat.reviewer - 1]
                banked = store.answers(seat.panel, seat.reviewer).get(seat.reviewer, {})
            sheet = self._read(seat, bool(pack.thirds), banked)
            if sheet.finished != banked:  # as after a command has collected a file with fewer answers
                self._bank_soon(seat)
            yield pack, sheet

    # An officer's

    def create(self, exam: Exam, reviewers: int, *, after: int, whole_bank: bool, again: bool) -> api.CreatedPanel:
        """`after` is the newest panel that the officer had seen."""
        with self._office.lock("panels"):
            if any(one.id > after for one in api.panel_status(exam.path)):
                rule = "Someone has opened a panel since this page was shown, so no other was opened."
                raise InputError(Problem(rule, "Look at theirs first."))
            return api.create_panel(exam.path, reviewers=reviewers, out=None, whole_bank=whole_bank, again=again)

    def standings(self, exam: Exam, panel: int) -> tuple[PanelRecord, list[Standing]]:
        with open_bank(exam.settings) as store:
            record, seats, banked = choose_panel(store, panel), _seats(store, exam, panel), store.answers(panel)
        links, found = {link.seat.pack: link for link in self._links.all() if link.seat}, []
        for seat in seats:
            theirs = banked.get(seat.reviewer, {})
            sheet = self._read(seat, record.design == "thirds", theirs)
            finished = sheet.finished
            unbanked = sum(theirs.get(code) != finished.get(code) for code in sheet.entries) if sheet.saved else 0
            if unbanked and not record.closed:
                self._bank_soon(seat)
            found.append(Standing(seat, links.get(seat.pack), len(finished), sheet.n_conflicts, unbanked, sheet.saved))
        return record, found

    def pack(self, exam: Exam, panel: int, reviewer: int) -> Pack | None:
        with open_bank(exam.settings) as store:
            packs = self._packs_of(store, exam, panel) if store.is_open(panel) else []
        return packs[reviewer - 1] if 1 <= reviewer <= len(packs) else None

    def collect(
        self, exam: Exam, panel: int, uploads: Sequence[Upload], *, partial: bool, replace: bool
    ) -> api.CollectedReturns:
        """The online answers go first, so that a file which differs from them is refused as any other would be."""
        if not uploads:
            raise InputError(Problem("No file was chosen.", "Choose the .json files that the reviewers sent back."))
        with TemporaryDirectory() as scratch:
            files = [Path(scratch, f"{number}.json") for number in range(len(uploads))]
            for file, upload in zip(files, uploads, strict=True):
                file.write_bytes(upload.content.read(MAX_BYTES + 1))
            with self._settled(exam, panel) as (store, _):
                done = collect(store, choose_panel(store, panel), files, partial=partial, replace=replace)
        return _under_their_names(done, {file.name: one.name for file, one in zip(files, uploads, strict=True)})

    def unblind(self, exam: Exam, panel: int, *, partial: bool) -> None:
        with self._settled(exam, panel) as (store, _):
            unblind(store, choose_panel(store, panel), partial=partial)

    def cancel(self, exam: Exam, panel: int, *, discard: bool) -> None:
        with self._settled(exam, panel) as (store, sheets):
            if not discard and (begun := sum(bool(sheet.entries) for sheet in sheets.values())):
                rule = (
                    f"{plural(begun, 'reviewer has', 'reviewers have')} given answers, which would never be reported."
                )
                raise InputError(Problem(rule, "Unblind the panel instead, or add `discard=True`."))
            cancel(store, choose_panel(store, panel), discard=discard)

    def result(self, exam: Exam, panel: int) -> tuple[PanelRecord, list[Entry]] | None:
        """None unless it has been unblinded."""
        with open_bank(exam.settings) as store:
            record = choose_panel(store, panel)
            return unblind(store, record) if record.findings else None

    @contextmanager
    def _settled(self, exam: Exam, panel: int) -> Iterator[tuple[Transaction, dict[Seat, Sheet]]]:
        """A transaction that has every saved answer. No other can be saved until it is committed.

        The bank is waited for first, or the reviewers would wait for it too.
        """
        with self._office.lock(_banking(exam.key, panel)), ExitStack() as locks:
            with open_bank(exam.settings, "write") as store:
                for seat in _seats(store, exam, panel):
                    locks.enter_context(self._office.lock(seat.pack))
                sheets = self._sheets(store, exam, panel)
                _deposit(store, panel, sheets)
                yield store, sheets
                _deposit(store, panel, sheets)
            for seat, sheet in sheets.items():
                if sheet.saved:
                    self._write(seat, sheet)

    # From the sheets to the bank

    @contextmanager
    def banking(self) -> Iterator[None]:
        """While the site runs. It begins with whatever the last one was killed before banking."""
        seats = (link.seat for link in self._links.all() if link.seat)
        self._due |= {(seat.exam, seat.panel) for seat in seats if self._file(seat).exists()}
        self._wake.set()
        (clerk := threading.Thread(target=self._keep_banking, daemon=True)).start()
        try:
            yield
        finally:
            self._stopping.set()
            self._wake.set()
            clerk.join(_RETRY_SECONDS)

    def _keep_banking(self) -> None:
        is_last, told = False, set[tuple[str, int]]()
        while not is_last:
            if not self._stopping.is_set():
                self._wake.wait(_RETRY_SECONDS if self._due else None)
            self._wake.clear()
            is_last = self._stopping.is_set()
            for due in list(self._due):
                self._due.discard(due)
                if isinstance(fault := attempt(partial(self._bank, *due)), Fault):
                    if due not in told:
                        _log.warning("Answers to panel %s are saved, but not yet in the bank. %s", due[1], fault)
                    told.add(due)
                    self._due.add(due)
            self._stopping.wait(PAUSE_SECONDS)

    def _bank(self, key: str, panel: int) -> None:
        if (exam := self._office.exam(key)) is None:
            return
        with self._office.lock(_banking(key, panel)):
            with open_bank(exam.settings, "write") as store:
                written = _deposit(store, panel, self._sheets(store, exam, panel))
            for seat, banked in written.items():  # each may have been changed meanwhile
                with self._office.lock(seat.pack):
                    sheet = self._read(seat, banked.thirds, banked.finished)
                    sheet.note_banked(banked.finished)
                    self._write(seat, sheet)

    def _sheets(self, store: Transaction, exam: Exam, panel: int) -> dict[Seat, Sheet]:
        """As they were saved. `_deposit` has them follow the bank."""
        thirds = bool(store.panel_choices(panel).thirds)
        return {seat: self._read(seat, thirds, {}) for seat in _seats(store, exam, panel)}

    def _packs_of(self, store: Transaction, exam: Exam, panel: int) -> list[Pack]:
        key = store.tokens(panel)[0], exam.settings.panel.purpose
        if (packs := self._packs.get(key)) is None:
            packs = packs_of(store, choose_panel(store, panel), key[1])
            self._packs = dict([*self._packs.items(), (key, packs)][-_PANELS_KEPT:])
        return packs

    def _file(self, seat: Seat) -> Path:
        return self._office.state / "answers" / f"{seat.pack}.json"

    def _read(self, seat: Seat, thirds: bool, banked: Mapping[str, Answer]) -> Sheet:
        file = self._file(seat)
        sheet = Sheet.model_validate_json(file.read_bytes()) if file.exists() else Sheet(thirds=thirds)
        sheet.follow(banked)
        return sheet

    def _write(self, seat: Seat, sheet: Sheet) -> None:
        write_file(self._file(seat), sheet.model_dump_json().encode())


def _seats(store: Transaction, exam: Exam, panel: int) -> list[Seat]:
    tokens = enumerate(store.tokens(panel), 1)
    return [Seat(exam=exam.key, panel=panel, reviewer=at, pack=sha256(token.encode())) for at, token in tokens]


def _banking(exam: str, panel: int) -> str:
    return f"{exam}-panel-{panel}"


def _deposit(store: Transaction, panel: int, sheets: dict[Seat, Sheet]) -> dict[Seat, Sheet]:
    """Brings the sheets and an open panel's answers into agreement, and returns those that had to be written."""
    banked, is_open, written = store.answers(panel), store.is_open(panel), {}
    for seat, sheet in sheets.items():
        sheet.follow(theirs := banked.get(seat.reviewer, {}))
        if not is_open:
            continue
        if (finished := sheet.finished) != theirs:
            store.replace_answers(panel, seat.reviewer, finished, simulated=bool(theirs) and store.is_simulated(panel))
            written[seat] = sheet
        sheet.note_banked(finished)
    return written


def _answer(values: Mapping[str, str], pack: Pack) -> Answer:
    try:
        answer = Answer.model_validate(values)
    except ValidationError:
        raise NotOfferedError from None
    if not is_offered(answer, pack.groups, pack.thirds) or len(answer.reason) > limits.REASON_CHARACTERS:
        raise NotOfferedError
    return answer


def _under_their_names(done: api.CollectedReturns, names: dict[str, str]) -> api.CollectedReturns:
    lines = [f"{names[file]}:{rest}" for file, _, rest in (line.partition(":") for line in done.lines)]
    return replace(done, lines=lines, problems=[replace(one, file=names[Path(one.file).name]) for one in done.problems])
