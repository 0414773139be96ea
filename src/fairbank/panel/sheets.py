"""A reviewer's answers while they are typed: unfinished ones too, and whatever another answer has displaced.

A change is never refused. The one that it displaces is kept and shown, until the reviewer has chosen between them.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from fairbank.bank.store.rows import Answer
from fairbank.core.files import digest

FIELDS = tuple(Answer.model_fields)
_A_RETURN = "a file of answers"  # in place of a device


class Entry(BaseModel):
    typed: Answer = Answer()
    devices: dict[str, str] = {}
    """By field, the device that changed it last."""
    displaced: list[tuple[str, str]] = []
    """Fields and their earlier values."""
    ours: list[str] = []
    """Digests of the answers that the bank may have from this sheet. Any other came in a file."""

    def finished(self, *, thirds: bool) -> Answer | None:
        answer = self.typed
        if answer.cause == "no":
            answer = answer.model_copy(update={"disadvantaged": "", "relevant": ""})
        return answer if answer.is_complete(thirds=thirds) else None

    def put(self, field: str, value: str, device: str, seen: str | None) -> None:
        """`seen` is what the device took the field to hold."""
        held = getattr(self.typed, field)
        if held not in ("", value, seen) and self.devices.get(field) != device and (field, held) not in self.displaced:
            self.displaced.append((field, held))
        self.displaced = [one for one in self.displaced if one != (field, value)]
        self.typed, self.devices[field] = self.typed.model_copy(update={field: value}), device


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

    def change(self, code: str, values: Mapping[str, str], seen: Mapping[str, str], device: str) -> None:
        entry = self.entry(code)
        for field, value in values.items():
            entry.put(field, value, device, seen.get(field))
        if (answer := entry.finished(thirds=self.thirds)) and _mark(answer) not in entry.ours:
            entry.ours.append(_mark(answer))

    def follow(self, banked: Mapping[str, Answer]) -> None:
        """Takes on the answers that were collected from a file."""
        for code, answer in banked.items():
            if _mark(answer) not in (entry := self.entry(code)).ours:
                entry.devices.clear()
                for field in FIELDS:
                    entry.put(field, getattr(answer, field), _A_RETURN, seen=None)
                entry.ours = [_mark(answer)]

    def note_banked(self, banked: Mapping[str, Answer]) -> None:
        """The bank has these, so it can have no earlier answers of ours."""
        finished = self.finished
        for code, entry in self.entries.items():
            current = [_mark(answers[code]) for answers in (banked, finished) if code in answers]
            entry.ours = [mark for mark in entry.ours if mark in current]


def _mark(answer: Answer) -> str:
    return digest(dict(answer))[:16]
