"""Decisions and what follows from them: which one stands, which flags still await one, and what reports must say.

The database refuses to change or delete a decision: a mistake is put right by a further one. None of this needs pandas.
"""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from fairbank.bank.store import Transaction
from fairbank.bank.store.statements import Ids
from fairbank.bank.view import UNDECIDED, BankView, Decision, Evidence, QuestionHistory, Reuse, Review, Superseded
from fairbank.core.errors import InputError, Problem, quoted
from fairbank.core.formats import listing
from fairbank.core.spelling import name_key


class Ledger:
    """The decisions on some questions, or on all."""

    def __init__(self, store: Transaction, item_ids: Ids = None) -> None:
        self._store, self._item_ids = store, item_ids
        self.decisions = store.decisions(item_ids)
        self._questions = {(item, number): question for _, item, number, question in store.later_questions(item_ids)}
        self.by_item: dict[str, list[Decision]] = {}
        for decision in self.decisions:
            self.by_item.setdefault(decision.item_id, []).append(decision)

    def question(self, item_id: str, version: int) -> int:
        return self._questions.get((item_id, version), 1)

    def on(self, item_id: str, version: int) -> Decision | None:
        return self.on_question(item_id, self.question(item_id, version), version) if item_id in self.by_item else None

    def on_question(self, item_id: str, question: int, *versions: int) -> Decision | None:
        """The latest to bear on these versions. Withdrawal follows the question; the rest judge one wording and key."""
        made = (one for one in reversed(self.by_item.get(item_id, ())) if one.question == question)
        return next((one for one in made if one.version in versions or one.action in ("withdraw", "reinstate")), None)

    def standing(self) -> list[Decision]:
        """The decision on each question, in the version of its latest sitting."""
        current = self._store.current_versions(self._item_ids)
        decided = {(one.item_id, one.question): one.version for one in self.decisions}
        return list(filter(None, (self.on_question(*key, current.get(key, last)) for key, last in decided.items())))

    def to_check(self) -> Iterator[str]:
        """Only the board knows which question it meant, so each is named until the id has a further decision."""
        for *_, last in self.by_item.values():
            if not last.which:
                continue
            then = {gap.sitting for one in self._store.grounds(last.id).on(last.version) for gap in one.sittings}
            now = [(gap.sitting, one) for one in self._store.evidence(last.item_id) for gap in one.sittings]
            then -= {sitting for sitting, one in now if one.question == last.question}
            if others := {f"version {one.version} in {sitting}": 0 for sitting, one in now if sitting in then}:
                yield (
                    f"Check the decision of {last.decided:%Y-%m-%d} to {last.action} {last.item_id}, taken when the "
                    f"bank held that id for one question. It applies to {last.label}, version {last.version}, and not "
                    f"to {listing(others)}. Record a decision on the one that was meant."
                )

    def lifted(self, evidence: list[Evidence]) -> list[Superseded]:
        """The flags that went without a decision, and have not been raised again."""
        flagged = {(one.item_id, one.version, one.contrast) for one in evidence if one.is_flagged}
        latest = {(one.item_id, one.version, one.contrast): one for one in self._store.superseded(None)}
        return [one for key, one in latest.items() if key not in flagged and not self.on(*key[:2])]

    def settled(self) -> set[tuple[str, int]]:
        """The versions whose flags await no decision. A flag in a later sitting is what monitoring watches for."""
        again = self._store.flagged_since(self._item_ids)
        return {(d.item_id, d.version) for d in self.decisions if d.action != "monitor" or d.id not in again}

    def awaiting(self, evidence: list[Evidence]) -> list[Evidence]:
        """The flags that await a decision."""
        settled = self.settled()
        return [one for one in evidence if one.is_flagged and (one.item_id, one.version) not in settled]

    def reuses(self, audit: int) -> list[Reuse]:
        """Only sittings that the bank first saw after the decision count, so auditing old ones again raises nothing."""
        found: dict[tuple[int, bool], Reuse] = {}
        for decision_id, item_id, version, sitting in self._store.used_since(audit):
            if (decision := self.on(item_id, version)) and decision.id == decision_id and decision.bars_use:
                reuse = Reuse(decision=decision, sittings=[], changed=version != decision.version)
                found.setdefault((decision_id, reuse.changed), reuse).sittings.append(sitting)
        return list(found.values())


def reviewed(reviews: Iterable[Review]) -> set[tuple[str, int]]:
    """The versions whose flags a panel has answered on. To have served as a decoy is no review of a later flag."""
    return {(one.item_id, one.version) for one in reviews if one.n_answers and one.role == "flagged"}


def history_of(store: Transaction, item_id: str) -> QuestionHistory:
    item_id = known_id(store, item_id)
    ledger = Ledger(store, [item_id])
    evidence = store.evidence(item_id)
    latest = max((one.question for one in evidence or ledger.decisions), default=1)
    standing = {one.number: ledger.on(item_id, one.number) for one in store.versions([item_id])}
    return QuestionHistory(
        statuses={number: decision.status if decision else UNDECIDED for number, decision in standing.items()},
        item_id=item_id,
        status=next((decision.status for decision in ledger.standing() if decision.question == latest), UNDECIDED),
        superseded=store.superseded(item_id),
        evidence=evidence,
        drift=store.drift(item_id),
        reviews=store.reviews([item_id]),
        decisions=ledger.decisions,
        ledger=[(decision, store.grounds(decision.id)) for decision in ledger.decisions],
    )


def known_id(store: Transaction, item_id: str) -> str:
    """The bank's own spelling of the id."""
    if spelling := store.spelling(item_id):
        return spelling
    known = store.ids_around(item_id)
    near = [known[key] for key in get_close_matches(name_key(item_id), known, n=1)]
    remedy = f'Did you mean "{near[0]}"?' if near else "fairbank bank search finds its questions."
    raise InputError(Problem(f"The bank has no question {quoted(item_id)}.", remedy))


def view_of(store: Transaction, audit: int) -> BankView:
    ledger, changes, labels = Ledger(store), store.changes(audit), dict[str, dict[str, str]]()
    for item_id, _, sitting, label in store.names(audit):
        labels.setdefault(sitting, {})[name_key(item_id)] = label
    copies = {one.sitting: labels[one.before] for one in changes if one.kind == "copy" and one.before in labels}
    evidence = store.flagged_evidence(audit)
    return BankView(
        audit=audit,
        n_sittings=len(store.sitting_names()),
        n_questions=store.n_questions(),
        verdicts=store.verdict_counts(),
        statuses={one.label: one.status for one in ledger.standing()},
        evidence=evidence,
        undecided=sorted({one.label for one in ledger.awaiting(evidence)}),
        beyond_the_audit=store.beyond_the_audit(audit),
        changes=changes,
        labels=copies | labels,
        to_check=list(ledger.to_check()),
        reuses=ledger.reuses(audit),
        panels=store.panels(),
        decisions=ledger.decisions,
    )
