"""Each question as it stands, worked out whenever evidence or decisions change, so that a search only has to read."""

from collections import Counter

from fairbank.bank.ledger import Ledger, reviewed
from fairbank.bank.store import Transaction
from fairbank.bank.store.search import Entry, Filters, verdict_tag
from fairbank.bank.store.statements import Ids
from fairbank.bank.store.wordings import search_words
from fairbank.bank.view import STATUSES, UNDECIDED, BankSummary, FoundQuestions
from fairbank.core.errors import InputError, Problem
from fairbank_schemas.column import VERDICTS

SEARCH_CHARACTERS = 1_000
_MOST_ROWS = 2**31 - 1  # beyond any bank, and within what both databases can count

_Question = tuple[str, int]  # an id, and which of the questions that have had it


def update_register(store: Transaction, item_ids: Ids = None) -> None:
    """A question whose sittings are all forgotten has no entry."""
    ledger, names, uses = Ledger(store, item_ids), store.version_names(item_ids), store.uses(item_ids)
    questions = {version: (name[0], ledger.question(*name)) for version, name in names.items()}
    n_sittings, topics = Counter(version for version, _ in uses), {questions[at]: topic for at, topic in uses if topic}
    current = {questions[version]: version for version, _ in uses}  # stands for a question that was never tested
    settled, drifts = ledger.settled(), store.standing_drift(item_ids)
    tags, awaiting, contrasts = dict[int, str](), dict[_Question, set[int]](), set[int]()
    for version, contrast, verdict, is_flagged, is_current in store.pooled_verdicts(item_ids):
        if is_flagged and names[version] not in settled:
            awaiting.setdefault(questions[version], set()).add(names[version][1])
        if is_current:
            current[questions[version]] = version
            contrasts.add(contrast)
            tags[version] = tags.get(version, "") + verdict_tag(contrast, verdict)
            if is_flagged and verdict != "flagged":
                tags[version] += verdict_tag(contrast, "flagged")

    def entry(question: _Question, version: int) -> Entry:
        decision = ledger.on(*names[version])
        return Entry(
            version,
            *question,
            n_sittings=n_sittings[version],
            topic=topics.get(question, ""),
            verdicts=tags.get(version, ""),
            status=decision.status if decision else UNDECIDED,
            awaiting=" ".join(map(str, sorted(awaiting.get(question, ())))),
            drifted=names[version] in drifts,
        )

    store.replace_entries(sorted(entry(*one) for one in current.items()), item_ids)
    if item_ids is None:
        tested = {name for number, name, _ in store.contrasts() if number in contrasts}
        store.replace_menus(contrasts=tested, topics=set(topics.values()))


def check_search(filters: Filters, offset: int, limit: int) -> None:
    for name, chosen, choices in (("verdict", filters.verdict, VERDICTS), ("status", filters.status, STATUSES)):
        if chosen and chosen not in choices:
            raise InputError(Problem(f"There is no such {name}.", f"Choose from {', '.join(choices)}."))
    if max(len(filters.text), len(" ".join(search_words(filters.text)))) > SEARCH_CHARACTERS:
        raise InputError(Problem(f"The search has over {SEARCH_CHARACTERS:,} characters.", "Give a few words."))
    if min(offset, limit) < 0:
        raise InputError(Problem("A number of questions cannot be negative.", "Give `offset=` and `limit=` from 0."))


def find(store: Transaction, filters: Filters, offset: int, limit: int) -> FoundQuestions:
    contrasts, topics = store.menu("contrasts"), store.menu("topics")
    sittings = list(dict.fromkeys(store.sitting_names()))
    choices = [(filters.contrast, contrasts), (filters.topic, topics), (filters.sitting, sittings)]
    possible = all(not chosen or chosen in menu for chosen, menu in choices)
    total, questions = store.search(filters, min(offset, _MOST_ROWS), min(limit, _MOST_ROWS)) if possible else (0, [])
    return FoundQuestions(total=total, questions=questions, contrasts=contrasts, topics=topics, sittings=sittings)


def summary_of(store: Transaction) -> BankSummary:
    panels, awaiting = store.panels(), store.awaiting_versions()
    answered = reviewed(review for panel in panels if panel.findings for review in panel.findings.reviews)
    return BankSummary(
        n_questions=store.n_questions(),
        n_sittings=len(store.sitting_names()),
        n_awaiting=len(awaiting),
        n_reviewed=sum(not versions.isdisjoint(answered) for versions in awaiting),
        panels=panels,
    )
