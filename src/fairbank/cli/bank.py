"""`fairbank bank`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from fairbank import api
from fairbank.cli.panel import show_panels, show_reviews
from fairbank.cli.terminal import AuditFile, say, show_table
from fairbank.core.errors import listed
from fairbank.core.formats import listing, p_value, percent, plural
from fairbank_schemas.column import VERDICTS

app = typer.Typer(name="bank", help="Follow questions over sittings, and record decisions.", no_args_is_help=True)

DO_NOT_SET = 3  # an exit status of its own: 1 is a failure, and 2 is bad input
MOST_ROWS = 50

ItemId = Annotated[str, typer.Argument(metavar="ITEM", help="The question's id.")]


@app.command()
def status(path: AuditFile) -> None:
    """List the bank's sittings, the flags that await a decision, and the decisions that stand."""
    bank = api.bank_status(path)
    sittings = listing(bank.sittings, 30)
    say(f"{plural(bank.n_questions, 'question')} from {plural(bank.n_sittings, 'sitting')}: {sittings}")
    tallies = ((name, *(f"{counts.get(one, 0):,}" for one in VERDICTS)) for name, counts in bank.verdicts.items())
    show_table("Verdicts on the sittings together", ("Contrast", *map(str.capitalize, VERDICTS)), tallies)
    flags = [
        (
            one.name,
            one.contrast + ("" if one.is_current else " (superseded)"),
            f"{one.n_flagged} of {len(one.sittings)}",
            one.interval,
            one.verdict,
        )
        for one in bank.awaiting
    ]
    headings = ("Question", "Contrast", "Flagged in", "Pooled gap (95%)", "Together")
    _show_first("Flags that await a decision", headings, flags)
    lifted = [(one.name, one.contrast, one.interval, f"{one.ended:%Y-%m-%d}") for one in reversed(bank.lifted)]
    title = "Flags lifted without a decision" + (f" (the latest {MOST_ROWS})" if len(lifted) > MOST_ROWS else "")
    show_table(title, ("Question", "Contrast", "Pooled gap then (95%)", "Lifted"), lifted[:MOST_ROWS])
    standing = [(one.name, one.status, *_signature(one)) for one in bank.standing]
    _show_first("Decisions that stand", ("Question", "Status", "Date", "By", "Why"), standing)
    show_panels(bank.panels)
    say(*bank.reuses, *bank.cautions)


@app.command()
def search(
    path: AuditFile,
    text: Annotated[str, typer.Argument(help="Words that must all be in the id, the stem or the options.")] = "",
    verdict: Annotated[str | None, typer.Option(help=f"On the sittings together: {', '.join(VERDICTS)}.")] = None,
    contrast: Annotated[str | None, typer.Option(help="The contrast that the verdict is in.")] = None,
    status: Annotated[str | None, typer.Option(help="active, retained, monitored, revise or withdrawn.")] = None,
    topic: Annotated[str | None, typer.Option(help="Only this topic's questions.")] = None,
    sitting: Annotated[str | None, typer.Option(help="Only the questions that this sitting set.")] = None,
    awaiting: Annotated[bool, typer.Option("--awaiting", help="Only flags that await a decision.")] = False,
    drifted: Annotated[bool, typer.Option("--drifted", help="Only questions that have drifted.")] = False,
    offset: Annotated[int, typer.Option(help="How many to skip.")] = 0,
    limit: Annotated[int, typer.Option(help="The most to show.")] = MOST_ROWS,
) -> None:
    """Find questions by their words, verdict, status, topic or sitting."""
    found = api.find_questions(
        path,
        text,
        verdict=verdict,
        contrast=contrast,
        status=status,
        topic=topic,
        sitting=sitting,
        awaiting=awaiting,
        drifted=drifted,
        offset=offset,
        limit=limit,
    )
    say(f"{plural(found.total, 'question')} found.")
    menus = (
        ("contrast", contrast, found.contrasts),
        ("topic", topic, found.topics),
        ("sitting", sitting, found.sittings),
    )
    for name, chosen, choices in menus:
        if chosen and chosen not in choices:
            say(f"The bank has no such {name}. It has {listed(choices, 30)}.")
    rows = ((one.name, one.excerpt, _verdicts(one), _state(one)) for one in found.questions)
    show_table("", ("Question", "Text", "Together", "Status"), rows)
    if (shown := offset + len(found.questions)) < found.total:
        say(f"And {found.total - shown:,} more: add `offset={shown}`.")


@app.command()
def history(
    path: AuditFile,
    item_id: ItemId,
    out: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with forest plots.")] = None,
) -> None:
    """Show a question's evidence in each sitting and pooled, its drift, its reviews and its decisions."""
    found = api.question_history(path, item_id, out=out)
    say(f"Question {found.item_id}: {found.status}")
    if found.several:
        say("This id has stood for several questions, which are kept apart. That status is the latest one's.")
    for one in found.evidence:
        which = f" (question {one.question})" if found.several else ""
        title = f"Version {one.version}{which}, {one.contrast}{'' if one.is_current else ' (superseded)'}"
        rows = [(sitting.sitting, sitting.interval, sitting.verdict) for sitting in one.sittings]
        rows.append(("Together", one.interval, one.verdict))
        show_table(f"{title}: above 0 favours {one.reference}", ("Sitting", "Gap per mark (95%)", "Verdict"), rows)
        say(f"{one.reason}.")
        if one.beta is not None:
            chance = one.chance_of_gap
            say(f"Adjusted p {p_value(one.pooled_p_adjusted)}; power {percent(one.power)}; medium or large: {chance}.")
    gone = (
        (one.version, one.contrast, one.source, one.interval, one.verdict, f"{one.ended:%Y-%m-%d}")
        for one in found.superseded
    )
    show_table(
        "Superseded evidence", ("Version", "Contrast", "Sitting", "Gap per mark (95%)", "Verdict", "Until"), gone
    )
    moves = ((one.sitting, one.version, one.interval, one.verdict, one.reason) for one in found.drift)
    headings = ("Sitting", "Version", "Logits (95%)", "Verdict", "Why")
    show_table("Drift against its earlier sittings: below 0 is easier", headings, moves)
    show_reviews(found.reviews)
    made = (
        (d.action, d.version, *_signature(d), "; ".join(f"{e.contrast} {e.verdict}" for e in then.on(d.version)))
        for d, then in found.ledger
    )
    show_table("Decisions", ("Decision", "Version", "Date", "By", "Why", "Evidence then"), made)
    if out:
        say(f"Written to {out}")


@app.command()
def decide(
    path: AuditFile,
    item_id: ItemId,
    action: Annotated[Literal["retain", "revise", "withdraw", "monitor", "reinstate"], typer.Argument()],
    by: Annotated[str, typer.Option(metavar="WHO", help="The person or body that decided.")],
    reason: Annotated[str, typer.Option(metavar="WHY", help="It will appear in the board's reports.")],
    version: Annotated[int | None, typer.Option(help="The question's version.", show_default="its latest")] = None,
) -> None:
    """Record a decision in the ledger, with the evidence as it stands. It can never be edited."""
    made = api.decide(path, item_id, action, by=by, reason=reason, version=version)
    say(f"Decision {made.id} recorded: {made.action} {made.item_id} (version {made.version}).")


@app.command()
def export(
    path: AuditFile,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write.")],
    superseded: Annotated[bool, typer.Option("--superseded", help="Add earlier versions and groupings.")] = False,
) -> None:
    """Write a row per question and contrast, with the pooled evidence and the question's status."""
    table = api.export_bank(path, out=out, superseded=superseded)
    say(f"{plural(len(table), 'row')} written to {out}")


@app.command()
def check(
    path: AuditFile,
    draft: Annotated[Path, typer.Argument(help="An items table: item_id, and any text.")],
    strict: Annotated[
        bool, typer.Option("--strict", help=f"Exit with {DO_NOT_SET} if a question must not be set.")
    ] = False,
) -> None:
    """Check a draft paper for withdrawn, flagged and drifted questions before it is sat."""
    found = api.check_paper(path, draft)
    say(found)
    if found.unknown:
        say(f"Not in the bank, so not checked: {listing(found.unknown)}.")
    rows = ((one.item_id, "do not set" if one.blocks else "note", one.text) for one in found.concerns)
    show_table("Questions to look at", ("Question", "Advice", "Why"), rows)
    if strict and found.blocked:
        raise typer.Exit(DO_NOT_SET)


@app.command()
def forget(
    path: AuditFile,
    sitting: Annotated[str, typer.Argument(help="The sitting's name.")],
    folder: Annotated[str | None, typer.Option(help="Its folder, where several sittings share the name.")] = None,
) -> None:
    """Take out the evidence of a sitting that was recorded by mistake. Auditing it again puts it back."""
    api.forget_sitting(path, sitting, folder=folder)
    say(f"The bank no longer counts sitting {sitting}.")


@app.command()
def forget_contrast(path: AuditFile, contrast: Annotated[str, typer.Argument(help="The contrast's name.")]) -> None:
    """Take out the evidence of a comparison that is no longer wanted. An audit that tests it puts it back."""
    api.forget_contrast(path, contrast)
    say(f"The bank no longer counts this exam's evidence by {contrast}.")


def _show_first(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    show_table(title, headings, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        say(f"And {len(rows) - MOST_ROWS:,} more: fairbank bank export lists them all.")


def _verdicts(question: "api.QuestionSummary") -> str:
    return "; ".join(f"{contrast} {verdict}" for contrast, verdict in question.verdicts.items())


def _state(question: "api.QuestionSummary") -> str:
    notes = {
        "flagged in a sitting": question.is_flagged and "flagged" not in question.verdicts.values(),
        "awaits a decision": question.awaiting,
        "drifted": question.drifted,
    }
    return "; ".join([question.status, *(note for note, applies in notes.items() if applies)])


def _signature(decision: "api.Decision") -> tuple[str, str, str]:
    return f"{decision.decided:%Y-%m-%d}", decision.decided_by, decision.reason
