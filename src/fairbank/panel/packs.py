"""What a reviewer is given. The template sees these types alone, and they have no field that could unblind."""

import random
import re
import secrets
from dataclasses import dataclass, replace

from fairbank.bank.store import Transaction
from fairbank.bank.store.rows import Version
from fairbank.bank.view import PanelRecord
from fairbank.core.errors import InputError, Problem
from fairbank.core.pictures import redrawn
from fairbank.core.questions import ShownQuestion
from fairbank.core.rendering import render
from fairbank.settings import Design

_LETTERS = "BCDFGHJKMNPRSTVWXZ"  # no vowels to spell words with, and no digits to be taken for an id


@dataclass(frozen=True)
class BlindQuestion:
    code: str
    shown: ShownQuestion

    @classmethod
    def of(cls, store: Transaction, code: str, version: Version) -> "BlindQuestion":
        picture = redrawn(store.image(version.image)) if version.image else ""
        if picture is None:
            remedy = "Save it as PNG or JPEG, and audit again."
            raise InputError(Problem("This picture cannot be read.", remedy, version.image_path))
        return cls(code, ShownQuestion.of(version.stem, version.option_texts, version.key, picture))


@dataclass(frozen=True)
class Pack:
    panel: int
    reviewer: int
    token: str  # ties a return to this pack
    design: Design
    purpose: str
    groups: list[str]
    thirds: list[str]
    questions: list[BlindQuestion]

    @property
    def name(self) -> str:
        return f"panel-{self.panel}-reviewer-{self.reviewer}"

    def page(self) -> str:
        return render("panel/pack.html", pack=self)


def packs_of(store: Transaction, panel: PanelRecord, purpose: str) -> list[Pack]:
    """From the first reviewer's. The tokens seed the orders, so a pack is the same in a file and online."""
    key, tokens, choices = store.panel_key(panel.id), store.tokens(panel.id), dict(store.panel_choices(panel.id))
    questions = [
        BlindQuestion.of(store, code, replace(one, stem=without_label(one.stem, one.item_id)))
        for code, one in sorted(key.items())
    ]
    return [
        Pack(panel.id, reviewer, token, panel.design, purpose, questions=order, **choices)
        for reviewer, (token, order) in enumerate(zip(tokens, _orders(questions, tokens), strict=True), 1)
    ]


def random_codes(count: int) -> list[str]:
    base = len(_LETTERS)
    numbers = secrets.SystemRandom().sample(range(base**4), count)
    return ["".join(_LETTERS[number // base**place % base] for place in range(4)) for number in numbers]


def _orders(questions: list[BlindQuestion], tokens: list[str]) -> list[list[BlindQuestion]]:
    """No two alike, where there are questions enough to allow it."""
    orders: list[list[BlindQuestion]] = []
    for chance in map(random.Random, tokens):
        tries = [chance.sample(questions, len(questions)) for _ in range(20 if len(questions) < 10 else 1)]
        orders.append(min(tries, key=orders.count))
    return orders


def without_label(stem: str, item_id: str) -> str:
    """Authors often open or close a question with its id: "Q17. A man of 45 ...", or "... the dose? [Q17]"."""
    label = rf"(?:(?:question|item)\s+)?{re.escape(item_id)}"
    start, end = r"^(?:\s|<[^<>]*>)*", r"(?:\s|</\w+>)*$"  # HTML has tags round it
    pattern = rf"{start}(?:[\[(]{label}[\])]|{label}(?:</\w+>)?\s*[.:)](?=\s|&nbsp;|<))\s*"
    if _is_distinctive(item_id):  # "7 - 3" and "f(7)" are part of the question
        pattern += rf"|{start}{label}\s+[-–—]\s+|\s+[\[(]{label}[\])](?={end})"
    return re.sub(pattern, lambda found: "".join(re.findall("<[^<>]*>", found[0])), stem, flags=re.I).strip()


def mentions(text: str, item_id: str) -> bool:
    return _is_distinctive(item_id) and bool(re.search(rf"(?<!\w){re.escape(item_id)}(?!\w)", text, re.I))


def _is_distinctive(item_id: str) -> bool:
    """Ids that are plain words or numbers turn up by chance, and tell a reviewer nothing."""
    return bool(re.search(r"\d", item_id) and re.search(r"[^\W\d]", item_id))
