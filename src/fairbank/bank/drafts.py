"""What the bank has against the questions of a draft paper."""

import json
from pathlib import Path

from fairbank.bank.catalogue import Catalogue
from fairbank.bank.ledger import Ledger
from fairbank.bank.store import open_bank
from fairbank.bank.store.rows import Version, option_set, plain
from fairbank.bank.view import Concern, Decision, DraftCheck
from fairbank.core.formats import listing
from fairbank.core.spelling import name_key
from fairbank.ingest import read_item_table
from fairbank.settings import Settings

_ANOTHER = "A question with this id has had a decision, but this text is another question's."
_SEVERAL = "This id has stood for several questions. Of one of them: "


def check_draft(settings: Settings, draft: Path) -> DraftCheck:
    items = read_item_table(draft, settings)
    flags: dict[tuple[str, int], list[str]] = {}
    with open_bank(settings) as store:
        ids = store.ids_like((item.item_id for item in items), {item.stem for item in items if item.stem})
        catalogue, ledger, several = Catalogue(store, ids), Ledger(store, ids), store.namesakes(ids)
        drifts = store.standing_drift(ids)
        for item_id, number, contrast in store.flagged_in(ids):
            flags.setdefault((item_id, number), []).append(contrast)
    by_text: dict[str, list[Version]] = {}
    for version in catalogue.by_id.values():
        by_text.setdefault(plain("stem", version.stem), []).append(version)

    unknown, concerns = [], []
    for item in items:
        content = {"key": item.key, "stem": item.stem, "options": json.dumps(item.shown_options), "image": None}
        twins = by_text.get(plain("stem", item.stem), []) if item.stem else []
        namesakes = [one for one in catalogue.versions_of(item.item_id) if not one.is_stranger_to(content)]
        versions = namesakes + [one for one in twins if _same_options(one, item.shown_options)]
        if not versions:
            unknown.append(item.item_id)
            if any(one.item_id in ledger.by_item for one in catalogue.versions_of(item.item_id)):
                concerns.append(Concern(item.item_id, False, _ANOTHER))
        questions = dict.fromkeys((version.item_id, version.question) for version in versions)
        for item_id, question in questions:
            own = name_key(item_id) == name_key(item.item_id)
            its = [one for one in versions if (one.item_id, one.question) == (item_id, question)]
            same = [one.number for one in its if not (own and one.differences(content))]
            contrasts = list(dict.fromkeys(name for number in same for name in flags.get((item_id, number), ())))
            decision = ledger.on_question(item_id, question, *same)
            moved = [str(drifts[item_id, number]) for number in same if (item_id, number) in drifts]
            if text := " ".join(filter(None, [*moved[-1:], _advice(decision, same, contrasts)])):
                # Where an id has stood for several questions, only the text says which this is.
                sure = (item_id, its[0].number) not in several or any(one in twins for one in its)
                opening = f"Has the text of {item_id}. " if not own else "" if sure else _SEVERAL
                concerns.append(Concern(item.item_id, bool(sure and decision and decision.bars_use), opening + text))
    return DraftCheck(len(items), unknown, sorted(concerns, key=lambda concern: not concern.blocks))


def _same_options(version: Version, options: dict[str, str]) -> bool:
    """In any order. Options that either side lacks are unknown, not different."""
    mine, theirs = option_set(version.option_texts), option_set(options)
    return mine == theirs or not (mine and theirs)


def _advice(decision: Decision | None, same: list[int], flagged_in: list[str]) -> str:
    """`same` holds the versions that the draft's question may be."""
    applies = decision is not None and decision.version in same
    openings = {
        "withdraw": "Withdrawn" if applies else "Withdrawn, in another version,",
        "revise": "The draft shows no change since it was sent for revision",
        "monitor": "Put under watch",
    }
    if decision and decision.action in openings:
        return f"{openings[decision.action]} on {decision.decided:%Y-%m-%d} by {decision.decided_by}: {decision.reason}"
    return f"Flagged in {listing(flagged_in)}, with no decision yet." if flagged_in and not applies else ""
