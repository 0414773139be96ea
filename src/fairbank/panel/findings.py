"""Unblinding a panel: what its answers show, and its report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from os import PathLike
from pathlib import Path

import numpy as np

from fairbank.bank.store import Transaction, open_bank
from fairbank.bank.store.rows import Answer, Flag
from fairbank.bank.view import Findings, PanelRecord, Review
from fairbank.core.arrays import Floats
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import check_output, write_output
from fairbank.core.formats import listing
from fairbank.core.rendering import is_edition, render
from fairbank.panel.packs import BlindQuestion
from fairbank.panel.returns import NEITHER, OTHER, choose_panel, unfinished
from fairbank.settings import load_settings

ACTIONS = ("retain", "monitor", "revise", "withdraw")  # from the mildest
RESAMPLES = 19_999


@dataclass(frozen=True)
class Entry:
    """A question, unblinded."""

    item_id: str
    version: int
    flags: list[Flag]  # none for a decoy
    question: BlindQuestion
    answers: dict[int, Answer]  # by reviewer
    which: str = ""  # where the id stands for several questions

    def share(self, field: str, value: str) -> float:
        return sum(getattr(answer, field) == value for answer in self.answers.values()) / len(self.answers)


@dataclass(frozen=True)
class UnblindedPanel:
    """A closed panel, and where its report is."""

    panel: PanelRecord
    report: Path


def unblind_panel(
    path: str | PathLike[str], *, out: str | PathLike[str] = "reports", panel: int | None = None, partial: bool = False
) -> UnblindedPanel:
    """Close a panel for good, and write its report. For a closed panel, write the report again.

    Parameters:
        path: The audit.toml.
        out: The report's folder. It may replace only an earlier report.
        panel: By default, the newest open one.
        partial: Close it although returns are missing or unfinished.

    Returns:
        The `panel`, with its findings, and the path of its `report`.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> pack = api.create_panel(path, reviewers=1, out="packs").packs[0]
        >>> import json, re  # to stand in for the reviewer's browser
        >>> token, *codes = re.findall('data-(?:token|code)="([^"]+)"', pack.read_text("utf-8"))
        >>> answers = dict.fromkeys(codes, {"cause": "no", "recommendation": "retain"})
        >>> returned = {"fairbank_return": 1, "token": token, "answers": answers}
        >>> _ = pack.with_suffix(".json").write_text(json.dumps(returned))
        >>> _ = api.collect_returns(path, "packs")
        >>> api.unblind_panel(path).panel.findings.reviews[0].recommendation
        'retain'
    """
    settings, is_report = load_settings(Path(path)), is_edition("Confidential: holds questions and keys")
    with open_bank(settings, "write") as store:
        found = choose_panel(store, panel)
        report = Path(out, f"panel-{found.id}-report.html")
        check_output(report, replaces=is_report)
        found, entries = unblind(store, found, partial=partial)
        page = render("panel/report.html", title=settings.title, panel=found, entries=entries)
    try:  # only now that the bank has committed: nobody is unblinded while answers can change
        write_output(report, page.encode(), replaces=is_report)
    except OSError as error:
        rule = f"Panel {found.id} is closed, but its report cannot be written: {error.strerror}."
        raise InputError(Problem(rule, f"Unblind it again with `panel={found.id}`.", str(report))) from error
    return UnblindedPanel(found, report)


def unblind(store: Transaction, panel: PanelRecord, *, partial: bool = False) -> tuple[PanelRecord, list[Entry]]:
    """Closes it, unless it has its findings already."""
    entries = _entries(store, panel.id)
    if panel.findings is not None:
        return panel, entries
    _insist_on_returns(panel, unfinished(store, panel), partial=partial)
    thirds, simulated = store.panel_choices(panel.id).thirds, store.is_simulated(panel.id)
    store.close_panel(panel.id, find(panel.id, entries, thirds, simulated=simulated))
    return choose_panel(store, panel.id), entries


def _insist_on_returns(panel: PanelRecord, begun: dict[int, int], *, partial: bool) -> None:
    if panel.closed:
        raise InputError(Problem(f"Panel {panel.id} was cancelled.", "It has no report."))
    if not panel.n_returned:
        remedy = "Import them with fairbank panel collect, or end it with fairbank panel cancel."
        raise InputError(Problem(f"Panel {panel.id} has no returns.", remedy))
    if (panel.awaited or begun) and not partial:
        rule = f"Panel {panel.id} has returns from {panel.n_returned} of its {panel.n_reviewers} reviewers"
        short = listing(f"reviewer {reviewer} has answered {count}" for reviewer, count in begun.items())
        rule += f", and of its {panel.n_questions} questions {short}." if begun else "."
        raise InputError(Problem(rule, "Unblinding closes it for good. To go on without the rest, add `partial=True`."))


def _entries(store: Transaction, panel: int) -> list[Entry]:
    answers, several, entries = store.answers(panel), store.namesakes(), []
    for code, one in store.panel_key(panel).items():
        given = {reviewer: theirs[code] for reviewer, theirs in answers.items() if code in theirs}
        which = several.get((one.item_id, one.number), "")
        entries.append(Entry(one.item_id, one.number, one.flags, BlindQuestion.of(store, code, one), given, which))
    return entries


def find(panel: int, entries: list[Entry], thirds: list[str], *, simulated: bool) -> Findings:
    answered = [entry for entry in entries if entry.answers]
    cause = np.array([entry.share("cause", "yes") for entry in answered])
    flagged = np.array([bool(entry.flags) for entry in answered])
    named = [
        answer.disadvantaged in directions
        for entry in answered
        if (directions := {flag.disadvantaged for flag in entry.flags} - {""})
        for answer in entry.answers.values()
        if answer.disadvantaged not in ("", OTHER)
    ]
    sorted_right, sorting_p = _sorting(answered, thirds) if thirds else (None, None)
    pairs = [a.recommendation == b.recommendation for e in answered for a, b in combinations(e.answers.values(), 2)]
    return Findings(
        reviews=[_review(panel, entry) for entry in entries],
        simulated=simulated,
        cause_flagged=_mean(cause[flagged].tolist()),
        cause_decoy=_mean(cause[~flagged].tolist()),
        detection_p=better_than_chance(np.column_stack([0 * cause, cause]), flagged.astype(int).tolist()),
        n_named=len(named),
        n_named_right=sum(named),
        sorted_right=sorted_right,
        sorting_p=sorting_p,
        cause_kappa=_kappa(answered, "cause"),
        recommendation_kappa=_kappa(answered, "recommendation"),
        recommendation_agreement=_mean(pairs),
    )


def recommend(votes: Sequence[str]) -> str:
    """The strongest action that more than half of the votes reach. A panel split down the middle asks to monitor."""
    if not votes:
        return ""
    ranks = sorted(map(ACTIONS.index, votes))
    lower, upper = ranks[(len(ranks) - 1) // 2], ranks[len(ranks) // 2]
    return ACTIONS[max(lower, min(upper, 1))]


def better_than_chance(credit: Floats, truth: list[int]) -> float | None:
    """A one-sided permutation test. `credit[q, k]` is what the panel earns if question q is of kind k.

    Questions are shuffled, not answers: reviewers who all see the same thing in a question are one piece of evidence.
    """
    from scipy.stats import permutation_test  # slow to import, and the other panel commands do without

    if len(set(truth)) < 2:
        return None

    def earned(kinds: np.ndarray, axis: int) -> Floats:
        return np.asarray(credit[np.arange(len(truth)), kinds.astype(int)].sum(axis=axis))

    test = permutation_test(
        (np.array(truth, float),),
        earned,
        permutation_type="pairings",
        alternative="greater",
        n_resamples=RESAMPLES,
        batch=1000,
        rng=np.random.default_rng(0),
    )
    return float(test.pvalue)


def _sorting(entries: list[Entry], thirds: list[str]) -> tuple[float, float | None]:
    kinds = [NEITHER, *thirds]
    credit = np.array([[entry.share("guess", kind) for kind in kinds] for entry in entries])
    truth = [kinds.index(entry.flags[0].contrast) if entry.flags else 0 for entry in entries]
    return float(credit[np.arange(len(truth)), truth].mean()), better_than_chance(credit, truth)


def _kappa(entries: list[Entry], field: str) -> float | None:
    """Fleiss' kappa, on every question with two answers or more, each counting alike however many it has.

    It does not exist where nobody ever disagreed.
    """
    ratings = [[getattr(one, field) for one in entry.answers.values()] for entry in entries if len(entry.answers) > 1]
    categories = sorted({rating for own in ratings for rating in own})
    if len(ratings) < 2 or len(categories) < 2:
        return None
    counts = np.array([[own.count(category) for category in categories] for own in ratings])
    n = counts.sum(axis=1, keepdims=True)
    agreement = (counts * (counts - 1) / (n * (n - 1))).sum(axis=1).mean()
    chance = ((counts / n).mean(axis=0) ** 2).sum()
    return float((agreement - chance) / (1 - chance))


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def _review(panel: int, entry: Entry) -> Review:
    answers = list(entry.answers.values())
    votes = Counter[str](answer.recommendation for answer in answers)
    return Review(
        panel=panel,
        item_id=entry.item_id,
        version=entry.version,
        which=entry.which,
        role="flagged" if entry.flags else "decoy",
        n_answers=len(answers),
        n_cause=sum(answer.cause == "yes" for answer in answers),
        n_irrelevant=sum(answer.cause != "no" and answer.relevant == "no" for answer in answers),
        votes={action: votes[action] for action in ACTIONS},
        recommendation=recommend(list(votes.elements())),
    )
