"""The question bank. Pandas, Jinja2 and the statistics load only for the operations that use them."""

from __future__ import annotations

from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fairbank import bank
from fairbank.bank.deciding import check_decision, record_decision
from fairbank.bank.ledger import Ledger, history_of, known_id, view_of
from fairbank.bank.register import check_search, find, summary_of
from fairbank.bank.store import NoAuditError as NoAuditError
from fairbank.bank.store import open_bank, serving
from fairbank.bank.store.search import Filters
from fairbank.bank.view import UNDECIDED, Action
from fairbank.bank.view import BankStatus as BankStatus
from fairbank.bank.view import BankSummary as BankSummary
from fairbank.bank.view import Decision as Decision
from fairbank.bank.view import DraftCheck as DraftCheck
from fairbank.bank.view import FoundQuestions as FoundQuestions
from fairbank.bank.view import PanelRecord as PanelRecord
from fairbank.bank.view import QuestionHistory as QuestionHistory
from fairbank.bank.view import QuestionSummary as QuestionSummary
from fairbank.bank.view import Review as Review
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import write_output
from fairbank.settings import load_settings
from fairbank_schemas.column import conform, validate

if TYPE_CHECKING:
    import pandas as pd

    from fairbank.core.questions import ShownQuestion

_EXPORT_OPENING = b"item_id,contrast,n_sittings,pooled_beta,verdict,status,"


def bank_status(path: str | PathLike[str]) -> BankStatus:
    """Say what the bank holds, and what awaits a decision.

    Parameters:
        path: The audit.toml.

    Returns:
        Its `sittings`, `verdicts`, flags `awaiting` a decision or `lifted` without one, `standing` decisions,
        `panels` and `open_panels`.

    Raises:
        InputError: If there is no bank, or it cannot be used. So does every operation on a bank or a panel.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam()}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.bank_status(path).n_questions
        200
    """
    settings = load_settings(Path(path))
    with open_bank(settings) as store:
        ledger, flagged = Ledger(store), store.flagged_evidence(None)
        return BankStatus(
            **dict(view_of(store, store.latest_audit(settings.title))),
            sittings=store.sitting_names(),
            awaiting=ledger.awaiting(flagged),
            lifted=ledger.lifted(flagged),
            standing=ledger.standing(),
        )


def bank_summary(path: str | PathLike[str]) -> BankSummary:
    """Count what the bank holds and what awaits someone. Unlike `bank_status`, it is quick on any bank.

    Parameters:
        path: The audit.toml.

    Returns:
        `n_questions`, `n_sittings`, the questions awaiting a decision (`n_awaiting`), those of them that a panel has
        reviewed (`n_reviewed`), and the `panels`.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.bank_summary(path).n_awaiting
        1
    """
    with open_bank(load_settings(Path(path))) as store:
        return summary_of(store)


def find_questions(
    path: str | PathLike[str],
    text: str = "",
    *,
    verdict: str | None = None,
    contrast: str | None = None,
    status: str | None = None,
    topic: str | None = None,
    sitting: str | None = None,
    awaiting: bool = False,
    drifted: bool = False,
    offset: int = 0,
    limit: int = 50,
) -> FoundQuestions:
    """Search the questions, each in its current version. A question must pass every filter that is given.

    Parameters:
        path: The audit.toml.
        text: Each word must occur in the id, the stem or the options, in any case. Markup and pictures do not count.
        verdict: The pooled verdict in `contrast` or, without one, in any. "flagged" also takes a single sitting's flag.
        contrast: Only questions that have evidence in it.
        status: "active", "retained", "monitored", "revise" or "withdrawn".
        topic: As the question's latest sitting to give one had it.
        sitting: Only questions that it set, in any version.
        awaiting: Only those with a flag that awaits a decision.
        drifted: Only those that have drifted, and have not been stable since.
        offset: How many to skip.
        limit: The most to give.

    Returns:
        The `total` that match, and a page of `questions`: one whose id is `text` first, and then by id, with Q2 before
        Q10. Also all the `contrasts`, `topics` and `sittings` that there are to choose from. Any other matches nothing.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> found = api.find_questions(path, verdict="flagged")
        >>> found.total, found.questions[0].verdicts
        (1, {'group': 'flagged'})
    """
    filters = Filters(text, verdict, contrast, status, topic, sitting, awaiting, drifted)
    check_search(filters, offset, limit)
    with open_bank(load_settings(Path(path))) as store:
        return find(store, filters, offset, limit)


def question_texts(path: str | PathLike[str], item_id: str) -> dict[int, ShownQuestion]:
    """Give each version of a question as its candidates saw it, with its key.

    Parameters:
        path: The audit.toml.
        item_id: The question.

    Returns:
        By the version's number, its `stem`, `picture` and `options` as HTML that is safe in any page, and its `key`.
        A picture that is lost or cannot be read is marked as missing.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> list(api.question_texts(path, "Q001")[1].options)
        ['A', 'B', 'C', 'D', 'E']
    """
    from fairbank.core.pictures import redrawn
    from fairbank.core.questions import ShownQuestion

    with open_bank(load_settings(Path(path))) as store:
        versions = store.versions([known_id(store, item_id)])
        files = {digest: store.image(digest) for digest in {one.image for one in versions} if digest}
    pictures = {digest: redrawn(content) for digest, content in files.items()}
    return {
        one.number: ShownQuestion.of(
            one.stem, one.option_texts, one.key, pictures[one.image] if one.image else None if one.image_path else ""
        )
        for one in versions
    }


def question_history(
    path: str | PathLike[str], item_id: str, *, out: str | PathLike[str] | None = None
) -> QuestionHistory:
    """Give a question's evidence in each sitting and pooled, its drift, its reviews and its decisions.

    Parameters:
        path: The audit.toml.
        item_id: The question.
        out: An .html file to write, with forest plots. It may replace only an earlier history.

    Returns:
        Its `status`, `evidence`, `superseded` evidence, `drift`, `reviews` and `decisions`.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam()}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.question_history(path, "Q001").evidence[0].sittings[0].sitting
        'May'
    """
    with open_bank(load_settings(Path(path))) as store:
        history = history_of(store, item_id)
    if out:
        from fairbank.core.rendering import is_edition, render

        page = render("bank/history.html", history=history, ledger=history.ledger)
        write_output(_named(out, ".html"), page.encode(), replaces=is_edition("Confidential: not for reviewers"))
    return history


def decide(
    path: str | PathLike[str],
    item_id: str,
    action: Action,
    *,
    by: str,
    reason: str,
    version: int | None = None,
    after: int | None = None,
) -> Decision:
    """Record a decision, with a copy of the evidence. It can never be edited.

    Parameters:
        path: The audit.toml.
        item_id: The question.
        action: "retain", "monitor", "revise" or "withdraw"; for a withdrawn question, only "reinstate".
        by: Who decided.
        reason: Why. Both appear in the board's reports.
        version: By default, that of the question's latest sitting. Needed if the id has stood for several questions.
        after: The `id` of the latest decision on this item id that the decider has seen, or 0 for none. If another
            has been made since, this one is refused, unless it is the very same, which is then not recorded twice.

    Returns:
        The decision as recorded.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam()}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.decide(path, "Q001", "withdraw", by="The board", reason="Minute 4").status
        'withdrawn'
    """
    by, reason = by.strip(), reason.strip()
    check_decision(action, by, reason)
    with open_bank(load_settings(Path(path)), "write") as store:
        return record_decision(store, item_id, action, by, reason, version=version, after=after)


def export_bank(
    path: str | PathLike[str], *, out: str | PathLike[str] | None = None, superseded: bool = False
) -> pd.DataFrame:
    """Give the pooled evidence, with each question's status.

    Parameters:
        path: The audit.toml.
        out: A .csv file to write. It may replace only an earlier export.
        superseded: Add earlier versions of a question, and earlier groupings of a contrast.

    Returns:
        A row per question and contrast.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam()}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.export_bank(path).loc[0, ["item_id", "contrast", "status"]].tolist()
        ['Q001', 'group', 'active']
    """
    from fairbank.reports.spreadsheets import csv_bytes
    from fairbank_schemas.bank import EXPORT

    def is_export(opening: bytes) -> bool:
        """One to which someone has added a column is theirs now."""
        names = opening.partition(b"\n")[0].split(b",")
        return opening.startswith(_EXPORT_OPENING) and set(names) <= {column.name.encode() for column in EXPORT}

    with open_bank(load_settings(Path(path))) as store:
        table, ledger = store.pooled(superseded=superseded), Ledger(store)
    table = table.sort_values(["item_id", "version", "contrast_id"], ignore_index=True)
    made = list(map(ledger.on, table["item_id"].tolist(), table["version"].tolist()))
    table = table.assign(
        status=[one.status if one else UNDECIDED for one in made],
        decided=[f"{one.decided:%Y-%m-%d %H:%M:%S}" if one else "" for one in made],
        decided_by=[one.decided_by if one else "" for one in made],
        decision_reason=[one.reason if one else "" for one in made],
    )
    table = validate(conform(table, EXPORT), EXPORT, "pooled evidence")
    if out:
        write_output(_named(out, ".csv"), csv_bytes(table), replaces=is_export)
    return table


def check_paper(path: str | PathLike[str], draft: str | PathLike[str]) -> DraftCheck:
    """Check a paper before it is sat. A question is recognised by its id or, under a new id, by its text.

    Parameters:
        path: The audit.toml.
        draft: An items table with at least `item_id`.

    Returns:
        Its `concerns`, the ids that a decision has `blocked`, and those `unknown` to the bank.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.check_paper(path, "May/items.csv").concerns[0].text
        'Flagged in group, with no decision yet.'
    """
    return bank.check_draft(load_settings(Path(path)), Path(draft))


def forget_sitting(path: str | PathLike[str], sitting: str, *, folder: str | PathLike[str] | None = None) -> None:
    """Take a sitting's evidence out, and pool the rest again. It stays in each question's history.

    Parameters:
        path: The audit.toml.
        sitting: The sitting's name.
        folder: Its folder, where several sittings share the name.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam()}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.forget_sitting(path, "May")
        >>> api.bank_status(path).sittings
        []
    """
    with open_bank(load_settings(Path(path)), "write") as store:
        bank.forget(store, sitting, None if folder is None else str(Path(folder).resolve()))


def forget_contrast(path: str | PathLike[str], contrast: str) -> None:
    """Take an unwanted comparison out of the latest audit's sittings. It stays in each question's history.

    Parameters:
        path: The audit.toml.
        contrast: Its name. An audit that tests it puts it back.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam(n_items=30)}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.forget_contrast(path, "group")
        >>> api.bank_status(path).verdicts
        {}
    """
    settings = load_settings(Path(path))
    with open_bank(settings, "write") as store:
        bank.forget_contrast(store, contrast, store.latest_audit(settings.title))


def panel_status(path: str | PathLike[str]) -> list[PanelRecord]:
    """List the panels. Nothing is unblinded.

    Parameters:
        path: The audit.toml.

    Returns:
        A record of each, oldest first.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> _ = api.create_panel(path, reviewers=2, out="packs")
        >>> api.panel_status(path)[0].awaited
        [1, 2]
    """
    with open_bank(load_settings(Path(path))) as store:
        return store.panels()


def serving_banks() -> AbstractContextManager[None]:
    """Let the threads of a server use banks at once, with no reader waiting for a writer.

    Returns:
        A context to enter once, round the server's whole life. Within it, connections to PostgreSQL are kept, and an
        SQLite bank has a write-ahead log, so that only this machine may open it.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit(".", {"May": simulate.exam(n_items=30)}, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> with api.serving_banks():
        ...     api.bank_summary(path).n_questions
        30
    """
    return serving()


def _named(out: str | PathLike[str], suffix: str) -> Path:
    if Path(out).suffix.lower() != suffix:
        raise InputError(Problem(f"This is not the name of a {suffix} file.", "Give another with `out=`.", str(out)))
    return Path(out)
