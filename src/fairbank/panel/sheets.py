"""A reviewer's answers while they are typed: unfinished ones too, and whatever another answer has displaced.

A change is never refused. The one that it displaces is kept and shown, and where two devices disagree the question is
unfinished until the reviewer has chosen. So no way of unblinding can count the wrong one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from fairbank.bank.store.rows import Answer
from fairbank.core.files import digest

FIELDS = tuple(Answer.model_fields)


@dataclass(frozen=True)
class Edit:
    """To one question, from one page on one device."""

    code: str
    device: str
    values: Mapping[str, str]
    seen: Mapping[str, str]  # what the device took those fields to hold
    turn: int  # rises with each of the device's edits, since they may arrive out of order or twice
    dismissed: tuple[str, str] | None = None  # a displaced field and value that the reviewer does not want


class Entry(BaseModel):
    typed: Answer = Answer()
    devices: dict[str, str] = {}
    """By field, the device that changed it last."""
    turns: dict[str, int] = {}
    """By field and device."""
    displaced: list[tuple[str, str]] = []
    """Fields and their earlier values."""
    disputed: list[tuple[str, str]] = []
    """Those of them that another device displaced. A collected file starts no dispute, and ends none."""
    ours: list[str] = []
    """Digests of the answers that the bank may have from this sheet. Any other came in a file."""

    def finished(self, *, thirds: bool) -> Answer | None:
        answer = self.typed
        if answer.cause == "no":
            answer = answer.model_copy(update={"disadvantaged": "", "relevant": ""})
        return answer if answer.is_complete(thirds=thirds) and not self.disputed else None

    def put(self, name: str, value: str, device: str = "", seen: str | None = None) -> None:
        """Without a device, it comes from a file."""
        held = name, getattr(self.typed, name)
        if held[1] not in ("", value, seen) and not (device and self.devices.get(name) == device):
            self.forget(held)
            self.displaced.append(held)
            self.disputed += [held] * bool(device)
        self.forget((name, value))
        self.typed, self.devices[name] = self.typed.model_copy(update={name: value}), device

    def forget(self, displaced: tuple[str, str] | None) -> None:
        self.displaced = [one for one in self.displaced if one != displaced]
        self.disputed = [one for one in self.disputed if one != displaced]


class Sheet(BaseModel):
    fairbank_sheet: Literal[1] = 1
    thirds: bool
    entries: dict[str, Entry] = {}
    """By the question's code."""
    saved: datetime | None = None

    @property
    def finished(self) -> dict[str, Answer]:
        return {code: answer for code, one in self.entries.items() if (answer := one.finished(thirds=self.thirds))}

    @property
    def n_conflicts(self) -> int:
        return sum(bool(one.displaced) for one in self.entries.values())

    def entry(self, code: str) -> Entry:
        return self.entries.setdefault(code, Entry())

    def change(self, edit: Edit) -> None:
        entry = self.entry(edit.code)
        for name, value in edit.values.items():
            if edit.turn > entry.turns.get(key := f"{name} {edit.device}", -1):
                entry.turns[key] = edit.turn
                entry.put(name, value, edit.device, edit.seen.get(name))
        entry.forget(edit.dismissed)
        if (answer := entry.finished(thirds=self.thirds)) and _mark(answer) not in entry.ours:
            entry.ours.append(_mark(answer))

    def follow(self, banked: Mapping[str, Answer]) -> None:
        """Takes on the answers that were collected from a file."""
        for code, answer in banked.items():
            if _mark(answer) not in (entry := self.entry(code)).ours:
                device = f"file {_mark(answer)}" if entry.disputed else ""  # it is no choice between the other two
                for name in FIELDS:
                    entry.put(name, getattr(answer, name), device)
                entry.ours = [_mark(answer)]

    def note_banked(self, banked: Mapping[str, Answer]) -> None:
        """The bank has these, so it can have no earlier answers of ours."""
        finished = self.finished
        for code, entry in self.entries.items():
            current = [_mark(answers[code]) for answers in (banked, finished) if code in answers]
            entry.ours = [mark for mark in entry.ours if mark in current]


def _mark(answer: Answer) -> str:
    return digest(dict(answer))[:16]
