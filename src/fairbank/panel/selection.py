"""Which questions a panel sees: the flagged ones that await review, and decoys that look like them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fairbank.bank.ledger import Ledger, reviewed
from fairbank.bank.store import Transaction
from fairbank.bank.store.rows import Flag, PanelChoices, PanelQuestion
from fairbank.bank.view import TOGETHER, Evidence
from fairbank.core.arrays import Floats
from fairbank.core.errors import InputError, Problem
from fairbank.core.formats import listing, plural
from fairbank.settings import PanelSettings

# What a mismatch costs in choosing a decoy. A difference in facility costs its size, so at most 1.
OTHER_PANELS, OTHER_TOPIC, OTHER_LAYOUT, NOT_CLEARED_IN_ALL = 32, 16, 8, 4
_IMPOSSIBLE = 1e6

_Seen = dict[tuple[str, int], frozenset[int]]  # a question's id and number -> the panels that had it


@dataclass(frozen=True)
class Shortlist:
    questions: list[PanelQuestion]  # the flagged ones, and then the decoys
    n_flagged: int
    choices: PanelChoices
    notes: list[str]


def shortlist(store: Transaction, audit: int | None, panel: PanelSettings, *, again: bool) -> Shortlist:
    """From one audit's sittings or, with None, from the whole bank's."""
    questions = {(question.item_id, question.number): question for question in store.questions(audit)}
    raised = [one for one in store.flagged_evidence(audit) if one.is_flagged]
    flags = due = [one for one in raised if not one.is_held]
    if not again:
        settled = reviewed(store.reviews())
        due = [one for one in Ledger(store).awaiting(flags) if (one.item_id, one.version) not in settled]
    crossing = _crossing(store, due)
    direct = {(one.item_id, one.version) for one in due if not one.explained_by}
    for one in (one for one in due if not one.explained_by or (one.item_id, one.version) not in direct):
        question = questions[one.item_id, one.version]
        question.flags.append(_flag(one, crosses=(question.id, one.contrast) in crossing))
    flagged = [questions[version] for version in dict.fromkeys((one.item_id, one.version) for one in due)]
    notes, thirds = [], list[str]()
    if held := sorted({one.name for one in raised} - {one.name for one in flags}):
        count = plural(len(held), "question")
        notes.append(f"Held back, as flagged only where differences are pervasive: {count} ({listing(held)}).")
    if done := sorted({one.name for one in flags if not questions[one.item_id, one.version].flags}):
        notes.append(f"Left out, as already reviewed or decided (`again=True` includes them): {listing(done)}.")
    if flagged and panel.design == "thirds":
        flagged, thirds = _thirds(flagged, {(one.item_id, one.version): one.label for one in due}, notes)
    _insist_on_text(flagged)
    partners = {"decoys": flagged * panel.decoys, "thirds": flagged[::2], "flagged-only": []}[panel.design]
    seen = _seen(store)
    # An earlier panel's decoys return with its flagged questions, even from the sittings of another audit.
    pool = [one for one in store.questions(None) if (one.item_id, one.number) in questions or _panels(seen, one)]
    decoys = _decoys(store, partners, pool, seen) if partners else []
    if partners and (not decoys or (thirds and len(decoys) < len(partners))):
        rule = "Too few questions can serve as decoys, which must have text and be cleared in the same contrast."
        remedy = 'Supply any missing text, audit more sittings, or set design = "flagged-only" in [panel].'
        raise InputError(Problem(rule, remedy))
    if len(decoys) < len(partners):
        notes.append(
            f"Only {plural(len(decoys), 'cleared question')} could serve as decoys, of {len(partners)} wanted."
        )
    if decoys and (alone := _unaccompanied(flagged, decoys, seen)):
        notes.append(
            f"Choose new reviewers: {listing(alone)} would stand out to those of an earlier panel, "
            "since none of its decoys can be shown again."
        )
    groups = {_group_name(contrast, label) for contrast, *labels in store.groups(audit) for label in labels}
    choices = PanelChoices(groups=sorted(groups, key=str.casefold), thirds=thirds)
    return Shortlist(flagged + decoys, len(flagged), choices, notes)


def _group_name(contrast: str, label: str) -> str:
    return f"{contrast.partition(': ')[0]}: {label}"


def _crossing(store: Transaction, flags: list[Evidence]) -> set[tuple[int, str]]:
    """The version's id and the contrast, where the curves crossed in half or more of the sittings that flagged it."""
    flagging = {gap.sitting for one in flags for gap in one.sittings if gap.verdict == "flagged"}
    contrasts, lead = {number: name for number, name, _ in store.contrasts()}, Counter[tuple[int, str]]()
    for sitting in store.sittings():
        for row in store.sitting_results(sitting.id) if sitting.name in flagging else ():
            if row["verdict"] == "flagged" and not row["pervasive"]:
                lead[row["version_id"], contrasts[row["contrast_id"]]] += 1 if row["dif_type"] == "crossing" else -1
    return {key for key, count in lead.items() if count >= 0}


def _flag(evidence: Evidence, *, crosses: bool) -> Flag:
    """The direction is the pooled gap's or, where that spans zero, the flagging sitting's.

    A crossing has none, and nor has a gap whose cause is another column.
    """
    by_curves = not evidence.n_flagged and abs(evidence.beta or 0) < evidence.medium <= (evidence.unsigned_gap or 0)
    if crosses or by_curves or evidence.explained_by:
        return Flag(contrast=evidence.contrast, disadvantaged="", beta=evidence.beta)
    for one in (evidence, *(one for one in evidence.sittings if one.verdict == "flagged")):
        if (one.low or 0) * (one.high or 0) > 0:
            label = evidence.focal if (one.low or 0) > 0 else evidence.reference
            group, sitting = _group_name(evidence.contrast, label), getattr(one, "sitting", TOGETHER)
            sitting = evidence.sittings[0].sitting if len(evidence.sittings) == 1 else sitting
            return Flag(contrast=evidence.contrast, disadvantaged=group, beta=one.beta, sitting=sitting)
    return Flag(contrast=evidence.contrast, disadvantaged="", beta=evidence.beta)


def _thirds(
    flagged: list[PanelQuestion], labels: dict[tuple[str, int], str], notes: list[str]
) -> tuple[list[PanelQuestion], list[str]]:
    """As many of one contrast's flags as of the other's, the largest gaps first. A question in both fits neither."""
    by_contrast: dict[str, list[PanelQuestion]] = {}
    for question in sorted(flagged, key=lambda one: -abs(one.flags[0].beta or 0)):
        if len(question.flags) == 1:
            by_contrast.setdefault(question.flags[0].contrast, []).append(question)
    if len(by_contrast) != 2:
        found = listing(by_contrast) or "none"
        rule = f"The thirds design needs questions flagged in exactly two contrasts, and these are in: {found}."
        raise InputError(Problem(rule, 'Set design = "decoys" in [panel].'))
    pairs = zip(*by_contrast.values(), strict=False)
    # Every other one is given a decoy, so the two contrasts take turns to go first.
    chosen = [one for turn, pair in enumerate(pairs) for one in (pair[::-1] if turn % 2 else pair)]
    if waiting := [labels[one.item_id, one.number] for one in flagged if one not in chosen]:
        notes.append(f"Left for another panel, to keep the thirds equal: {listing(waiting)}.")
    return chosen, sorted(by_contrast)


def _insist_on_text(questions: list[PanelQuestion]) -> None:
    problems = [
        Problem(
            f"The picture of question {one.item_id} was missing, unreadable or too large at the audit.",
            "Put it there, and audit again.",
            one.image_path,
        )
        for one in questions
        if one.image_path and not one.image
    ]
    if bare := [one.item_id for one in questions if not one.image_path and not one.can_be_shown]:
        rule = f"Reviewers need the questions' text, and the bank has none for {listing(bare, 20)}."
        remedy = "Add a stem column, and any options, to the items table for all questions, and audit again."
        problems.append(Problem(rule, remedy))
    if problems:
        raise InputError(problems)


def _seen(store: Transaction) -> _Seen:
    """Open and cancelled panels count too: their packs may have been read."""
    seen: _Seen = {}
    for panel in store.panels():
        for one in store.panel_key(panel.id).values():
            seen[one.item_id, one.question] = _panels(seen, one) | {panel.id}
    return seen


def _panels(seen: _Seen, question: PanelQuestion) -> frozenset[int]:
    return seen.get((question.item_id, question.question), frozenset())


def _unaccompanied(flagged: list[PanelQuestion], decoys: list[PanelQuestion], seen: _Seen) -> list[str]:
    """The flagged questions that return from a panel without any of its decoys."""
    accompanied = {panel for one in decoys for panel in _panels(seen, one)}
    return [one.item_id for one in flagged if _panels(seen, one) - accompanied]


def _decoys(
    store: Transaction, partners: list[PanelQuestion], questions: list[PanelQuestion], seen: _Seen
) -> list[PanelQuestion]:
    """The closest match overall. It is not random: two panels on the same flags would otherwise differ only in their
    decoys, and so give them away. For the same reason, a decoy has been before the same panels as its partner.
    """
    from scipy.optimize import linear_sum_assignment

    cleared: dict[int, set[str]] = {}
    doubted = set()
    for version, contrast, verdict, is_current in store.verdicts_by_version():
        if verdict == "inconclusive":
            doubted.add(version)
        elif verdict == "cleared" and is_current:
            cleared.setdefault(version, set()).add(contrast)
    barred = Ledger(store).by_item.keys() | {one.item_id for one in store.flagged_evidence(None)}
    spare = [one for one in questions if one.id in cleared and one.item_id not in barred and one.can_be_shown]
    cost = _mismatch(partners, spare)
    cost += [NOT_CLEARED_IN_ALL * (one.id in doubted) for one in spare]
    for row, partner in enumerate(partners):
        contrasts = {flag.contrast for flag in partner.flags}
        cost[row] += [OTHER_PANELS * len(_panels(seen, one) ^ _panels(seen, partner)) for one in spare]
        cost[row] += [_IMPOSSIBLE * contrasts.isdisjoint(cleared[one.id]) for one in spare]
    rows, columns = linear_sum_assignment(cost)
    return [spare[column] for column in columns[cost[rows, columns] < _IMPOSSIBLE]]


def _mismatch(flagged: list[PanelQuestion], spare: list[PanelQuestion]) -> Floats:
    topics = {topic: code for code, topic in enumerate({one.topic for one in flagged + spare})}
    first, second = (
        np.reshape([(topics[q.topic], _has_picture(q), len(q.option_texts), q.facility) for q in side], (-1, 4)).T
        for side in (flagged, spare)
    )
    topic, image, options, facility = (np.abs(a[:, None] - b) for a, b in zip(first, second, strict=True))
    cost: Floats = OTHER_TOPIC * (topic > 0) + OTHER_LAYOUT * (image + options > 0) + facility
    return cost


def _has_picture(question: PanelQuestion) -> bool:
    return bool(question.image) or "<img" in question.stem + question.options
