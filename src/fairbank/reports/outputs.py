"""Everything that an audit leaves in its output folder."""

import re
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path

from jinja2 import TemplateError

from fairbank.bank.view import BankView
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import private_folder
from fairbank.core.formats import DIRECTION_CODES
from fairbank.core.rendering import environment
from fairbank.reports.analyst import analyst_context
from fairbank.reports.board.conclusion import FirstPage, summarise
from fairbank.reports.board.context import board_context
from fairbank.reports.board.drift import describe_drift
from fairbank.reports.in_full import in_full_context
from fairbank.reports.saved import SAVED, SavedAudit
from fairbank.reports.spreadsheets import csv_bytes
from fairbank.reports.workbook import write_workbook
from fairbank.results import Manifest, Results
from fairbank.stats import methods
from fairbank_schemas.column import conform
from fairbank_schemas.drift import DRIFT

BOARD_EDITION, DRIFT_FILE = "report.html", "drift.csv"
EDITIONS: dict[str, Callable[[SavedAudit, FirstPage], dict[str, object]]] = {
    BOARD_EDITION: board_context,
    "analyst.html": lambda audit, _: analyst_context(audit),
    "flagged.html": in_full_context,
}
CONFIDENTIAL = ("analyst.html", "flagged.html", "results.xlsx", SAVED)  # these hold question text or keys


def write_outputs(
    results: Results, manifest: Manifest, folder: Path, bank: BankView | None = None, inputs: Path | None = None
) -> None:
    """Suppresses small counts, then writes the pages, the CSV, the workbook, the manifest and saved/."""
    write_saved(SavedAudit.of(results, manifest, bank, inputs), folder)


def write_saved(audit: SavedAudit, folder: Path, bank_caution: str = "") -> None:
    audit.validate()
    private_folder(folder)
    write_pages(audit, folder, bank_caution=bank_caution)
    (folder / "results.csv").write_bytes(csv_bytes(audit.results.tests))
    if len(audit.results.drift):
        (folder / DRIFT_FILE).write_bytes(csv_bytes(audit.results.drift))
    write_workbook(audit, folder / "results.xlsx")
    (folder / "manifest.json").write_text(audit.manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
    audit.save(folder / SAVED)


def empty_stale_drift(draft: Path, out: Path) -> None:
    """An earlier audit's rows must not pass for those of one whose sittings share no items."""
    if (out / DRIFT_FILE).is_file() and not (draft / DRIFT_FILE).exists():
        (draft / DRIFT_FILE).write_bytes(csv_bytes(conform({}, DRIFT)))


def write_pages(audit: SavedAudit, folder: Path, editions: Iterable[str] = EDITIONS, bank_caution: str = "") -> None:
    """`bank_caution` joins the bank's own cautions. It is true of this copy alone, so it is never saved."""
    settings, bank = audit.manifest.report, audit.bank
    if bank and bank_caution:
        bank = bank.model_copy(update={"to_check": [bank_caution, *bank.to_check]})
    summary = summarise(audit)
    common = {
        "manifest": audit.manifest,
        "brand": audit.brand,
        "bank": bank,
        "min_count": settings.min_count,
        "methods": methods.METHODS,
        "summary": summary,
        "drift": describe_drift(audit.reported.drift),
    }
    for name in editions:
        page = _render(name, common | EDITIONS[name](audit, summary), settings.templates)
        (folder / name).write_text(re.sub(DIRECTION_CODES, "", page), encoding="utf-8")


def _render(name: str, context: dict[str, object], overrides: Path | None) -> str:
    try:
        return environment(overrides).get_template(name).render(context)
    except (TemplateError, ArithmeticError, RecursionError, TypeError, ValueError) as error:
        if overrides is None:
            raise
        raise InputError(_template_problem(error, overrides)) from error


def _template_problem(error: Exception, overrides: Path) -> Problem:
    """Jinja2 puts templates' own lines in the traceback."""
    theirs = [
        line for line in traceback.extract_tb(error.__traceback__) if Path(line.filename).is_relative_to(overrides)
    ]
    file, place = (theirs[-1].filename, f"line {theirs[-1].lineno}") if theirs else (str(overrides), "")
    rule = f"A template cannot be used: {str(error).rstrip('.')}."
    return Problem(rule, "Correct it, or remove it to use the built-in one.", file, place)
