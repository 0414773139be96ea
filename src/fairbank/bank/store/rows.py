"""What the bank holds and reports must not: questions' text, sittings' files, panels' keys and reviewers' answers."""

import json
import re
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from fairbank.core.spelling import label_key

Row = dict[str, Any]
Opinion = Literal["yes", "no", "unsure", ""]

CONTENT = ("key", "stem", "options", "image")
_HALF_ALIKE, _NEARLY_ALIKE = 0.5, 0.9  # shares of two stems' words


@dataclass(frozen=True)
class StoredSitting:
    id: int
    position: int
    first_audit_id: int
    last_audit_id: int
    name: str
    title: str
    folder: str
    inputs: str  # JSON: each file's SHA-256
    responses: str
    digest: str
    n_analysed: int
    fingerprint: str = "{}"  # JSON


@dataclass
class Version:
    """One wording and key of a question."""

    id: int
    item_id: str
    number: int
    key: str = ""
    stem: str = ""
    options: str = ""  # JSON: label -> text
    image: str | None = None  # a digest
    image_path: str = ""
    question: int = 1  # from 1, among the different questions that have had this id

    @property
    def option_texts(self) -> dict[str, str]:
        return dict(json.loads(self.options or "{}"))

    def differences(self, item: Row) -> list[str]:
        """A part that either side lacks is unknown, not different: text is often supplied late, for a panel."""
        return [
            part
            for part in CONTENT
            if (mine := getattr(self, part)) != (theirs := item[part])
            and (known := _comparable(part, mine, theirs))[0] != known[1]
            and all(known)
        ]

    def is_stranger_to(self, item: Row) -> bool:
        """Whether the text shows another question: a new stem over mostly new options or, failing those, unlike it."""
        if "stem" not in (differences := self.differences(item)):
            return False
        mine, theirs = option_set(self.option_texts), option_set(json.loads(item["options"] or "{}"))
        alike = SequenceMatcher(None, self.stem.split(), item["stem"].split(), autojunk=False).ratio()
        if (fewest := min(len(mine), len(theirs))) <= 2:  # true and false tell nothing
            return alike < _HALF_ALIKE
        return 2 * len(mine & theirs) <= fewest and (alike < _NEARLY_ALIKE or "key" in differences)


def _comparable(part: str, *contents: str | None) -> list[str]:
    """Earlier banks lack any option NA and the pictures within a text. So does a draft that is kept apart from them."""
    if part == "options":
        options = (json.loads(one or "{}").items() for one in contents)
        contents = tuple(json.dumps({label: text for label, text in own if text != "NA"}) for own in options)
    texts = [plain(part, one) for one in contents]
    if any(re.search(r'(?i)<img\b(?! src="data:)', text) for text in texts):
        return [re.sub(r"(?i)<img\b[^>]*>", "<img>", text) for text in texts]
    return texts


def option_set(options: dict[str, str]) -> set[str]:
    return {plain("stem", text) for text in options.values()} - {""}


def plain(part: str, content: str | None) -> str:
    """Without the spacing, a key's case and the order of columns, which programs change unasked."""
    if part == "key":
        return label_key(content or "")
    if part == "options" and content:
        content = " ".join(f"{label}) {text}" for label, text in sorted(json.loads(content).items()) if text)
    return " ".join((content or "").split())


class Flag(BaseModel):
    """Why a question went to a panel."""

    contrast: str
    disadvantaged: str  # the group, as the packs name it; empty where the gap has no clear direction
    beta: float | None
    sitting: str | None = None  # whose gap that is: empty for the sittings together, and None if it was not recorded


@dataclass
class PanelQuestion(Version):
    topic: str = ""
    facility: float = 0
    flags: list[Flag] = field(default_factory=list)  # none for a decoy

    @property
    def can_be_shown(self) -> bool:
        return bool(self.image or (self.stem.strip() and not self.image_path))


class PanelChoices(BaseModel):
    groups: list[str]  # every group of every contrast, so that the list says nothing of any one question
    thirds: list[str]  # the two contrasts of the thirds design


def _storable(given: object) -> object:
    """Pasted text can hold a NUL or half an emoji. No database takes either, and no reviewer could find them."""
    return given.replace("\0", "").encode(errors="replace").decode().strip() if isinstance(given, str) else given


class Answer(BaseModel):
    cause: Opinion = ""
    disadvantaged: str = ""
    relevant: Opinion = ""
    recommendation: Literal["retain", "monitor", "revise", "withdraw", ""] = ""
    guess: str = ""
    reason: Annotated[str, BeforeValidator(_storable)] = ""

    def is_complete(self, *, thirds: bool) -> bool:
        """pack.js has the same rule. Only "no cause, so retain" needs no reason."""
        needed = [self.cause, self.recommendation, self.guess or not thirds]
        if self.cause != "no":
            needed += [self.disadvantaged, self.relevant]
        if (self.cause, self.recommendation) != ("no", "retain"):
            needed.append(self.reason)
        return all(needed)
