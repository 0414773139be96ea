"""Taking a decision: which ones make sense, and what happens when two people decide at once."""

from typing import get_args

from fairbank.bank.ledger import Ledger, history_of
from fairbank.bank.register import update_register
from fairbank.bank.store import Transaction
from fairbank.bank.view import Action, Decision, Grounds, QuestionHistory
from fairbank.core.errors import InputError, Problem, Problems
from fairbank.core.formats import listing
from fairbank.core.limits import REASON_CHARACTERS

NAME_CHARACTERS = 500


def check_decision(action: Action, by: str, reason: str) -> None:
    if action not in get_args(Action):
        raise InputError(Problem("There is no such decision.", f"Choose from {', '.join(get_args(Action))}."))
    if not (by and reason):
        raise InputError(Problem("A decision needs a name and a reason.", "Give them with `by=` and `reason=`."))
    problems = Problems()
    for what, text, most in (("name", by, NAME_CHARACTERS), ("reason", reason, REASON_CHARACTERS)):
        if "\0" in text:
            problems.append(Problem(f"The {what} has a NUL character in it.", "Type it again, rather than paste it."))
        if len(text) > most:
            problems.append(Problem(f"The {what} has {len(text):,} characters.", f"Shorten it to {most:,} or fewer."))
    problems.raise_any()


def record_decision(
    store: Transaction, item_id: str, action: Action, by: str, reason: str, *, version: int | None, after: int | None
) -> Decision:
    known = history_of(store, item_id)
    versions = {one.number: one for one in store.versions([known.item_id])}
    if version is None:
        version = _current_version(known) or max(versions)
    if version not in versions:
        raise InputError(Problem(f"Question {known.item_id} has no version {version}.", "See fairbank bank history."))
    if unseen := [one for one in known.decisions if after is not None and one.id > after]:
        asked = version, action, by, reason
        if others := [one for one in unseen if (one.version, one.action, one.decided_by, one.reason) != asked]:
            raise _overtaken(others[-1])
        return unseen[-1]
    standing = Ledger(store, [known.item_id]).on(known.item_id, version)
    withdrawn = standing is not None and standing.action == "withdraw"
    if withdrawn and action != "reinstate":
        raise InputError(Problem(f"Question {known.item_id} is withdrawn.", "The one decision left is reinstate."))
    if not withdrawn and action == "reinstate":
        raise InputError(Problem(f"Question {known.item_id} is not withdrawn.", "To keep it, decide retain."))
    grounds = Grounds(evidence=known.evidence, reviews=known.reviews)
    made = store.add_decision(versions[version], action, by, reason, grounds)
    update_register(store, [known.item_id])
    return made


def _current_version(known: QuestionHistory) -> int | None:
    if len({one.question for one in known.evidence}) > 1:
        uses = {one.version: listing([gap.sitting for gap in one.sittings]) for one in known.evidence}
        choices = "; ".join(f"`version={number}` in {sittings}" for number, sittings in uses.items())
        raise InputError(Problem(f"The id {known.item_id} stands for several questions.", f"Choose: {choices}."))
    return next((one.version for one in known.evidence if one.is_current), None)


def _overtaken(other: Decision) -> InputError:
    when = f"{other.decided:%Y-%m-%d at %H:%M} UTC"
    rule = f"Meanwhile, on {when}, {other.decided_by} decided to {other.action} {other.name}."
    return InputError(Problem(rule, "Nothing was recorded now. Read that decision, and then decide again."))
