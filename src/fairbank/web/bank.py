"""The question bank: searching it, a question's page, decisions and draft papers."""

import shutil
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, cast

from starlette.responses import Response

from fairbank import api
from fairbank.bank.view import STATUSES, Action
from fairbank.core.errors import InputError, Problem
from fairbank.reports.spreadsheets import csv_bytes
from fairbank.web.gate import action, page
from fairbank.web.site import Done, Visit, download
from fairbank_schemas.column import VERDICTS

PER_PAGE = 50
_MENUS = ("verdict", "contrast", "status", "topic", "sitting")
_TICKS = ("awaiting", "drifted")


def without_bank(visit: Visit, tab: str) -> Response:
    return visit.page("no_bank", tab=tab, is_named=bool(visit.exam.settings.bank))


@page("/exams/{exam}/bank")
def search(visit: Visit) -> Response:
    filters: dict[str, Any] = {name: visit.request.query_params.get(name) or None for name in _MENUS}
    filters |= {name: bool(visit.asked(name)) for name in _TICKS}
    text, asked = visit.asked("text"), visit.asked("page")
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 7 else 1
    if not visit.exam.settings.bank:
        return without_bank(visit, "bank")
    try:
        found = api.find_questions(visit.exam.path, text, **filters, offset=(number - 1) * PER_PAGE, limit=PER_PAGE)
    except api.NoAuditError:
        return without_bank(visit, "bank")
    made = {name for one in visit.exam.settings.contrast for name, _, _ in one.comparisons()}
    menus = {"verdicts": VERDICTS, "statuses": STATUSES, "idle": [one for one in found.contrasts if one not in made]}
    return visit.page("bank", found=found, filters=filters | {"text": text}, number=number, per_page=PER_PAGE, **menus)


@page("/exams/{exam}/bank/export")
def export(visit: Visit) -> Response:
    return download(csv_bytes(api.export_bank(visit.exam.path)), "bank.csv", "text/csv")


@action("/exams/{exam}/bank/forget", search)
def forget(visit: Visit) -> Done:
    api.forget_sitting(visit.exam.path, visit.text("sitting"))
    notes = ["Auditing it again puts it back."]
    return Done(visit.at("bank"), f"The bank no longer counts sitting {visit.text('sitting')}.", notes)


@action("/exams/{exam}/bank/forget-contrast", search)
def forget_contrast(visit: Visit) -> Done:
    api.forget_contrast(visit.exam.path, visit.text("contrast"))
    notes = ["An audit that makes this comparison puts it back."]
    return Done(visit.at("bank"), f"The bank no longer counts this exam's evidence by {visit.text('contrast')}.", notes)


@page("/exams/{exam}/question")
def question(visit: Visit) -> Response:
    history = api.question_history(visit.exam.path, visit.request.query_params.get("id", ""))
    texts = api.question_texts(visit.exam.path, history.item_id)
    return visit.page("question", history=history, ledger=history.ledger, texts=texts)


@action("/exams/{exam}/question", question)
def decide(visit: Visit) -> Done:
    return Done(visit.at("question", id=visit.text("item_id")), record_decision(visit))


def record_decision(visit: Visit) -> str:
    """In the name on the link, whatever the form may say."""
    if not (visit.text("action") and visit.text("reason").strip()):
        raise InputError(Problem("A decision needs a choice and a reason.", "Give both."))
    made = api.decide(
        visit.exam.path,
        visit.text("item_id"),
        cast(Action, visit.text("action")),
        by=visit.by,
        reason=visit.text("reason"),
        version=visit.count("version"),
        after=visit.count("after"),
    )
    return f"Recorded: {made.action} {made.name}."


@page("/exams/{exam}/paper")
def paper(visit: Visit) -> Response:
    return visit.page("paper", found=None)


@action("/exams/{exam}/paper", paper, takes_files=True)
def check_paper(visit: Visit) -> Response:
    """The draft is a secret until it is sat, so it is not kept."""
    files, ids = visit.uploads(), visit.text("ids").splitlines()
    if len(files) + bool("".join(ids).strip()) != 1:
        raise InputError(Problem("Give either one file or a list of ids.", "Choose the file, or paste the ids."))
    name = PurePosixPath(files[0].name).name if files else "the list"
    with TemporaryDirectory() as scratch:
        suffix = PurePosixPath(name).suffix
        draft = Path(scratch, "draft" + (suffix if suffix[1:].isalnum() and len(suffix) < 10 else ".csv"))
        with draft.open("wb") as file:
            if files:
                shutil.copyfileobj(files[0].content, file)
            else:
                quoted = ('"' + one.strip().replace('"', '""') + '"' for one in ids if one.strip())
                file.write("\n".join(["item_id", *quoted]).encode(errors="replace"))
        try:
            found = api.check_paper(visit.exam.path, draft)
        except InputError as error:
            raise InputError(
                replace(one, file=name) if draft.name in one.file else one for one in error.problems
            ) from None
    return visit.page("paper", found=found, name=name)
