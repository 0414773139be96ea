"""Printing. Users' text is never taken for markup or control codes, and the API's arguments are shown as flags."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairbank.core.errors import Problem, in_terms
from fairbank.core.formats import printable
from fairbank.core.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console

AuditFile = Annotated[Path, typer.Argument(metavar="AUDIT.toml", help="The audit's settings.")]


def as_flags(text: str) -> str:
    """`out=` becomes --out, `whole_bank=True` --whole-bank, and `panel=3` --panel 3."""
    return in_terms(text, lambda name, value: f"--{name.replace('_', '-')} {value}".rstrip())


def say(*lines: object, error: bool = False) -> None:
    for line in lines:
        shown = (
            replace(line, rule=as_flags(line.rule), remedy=as_flags(line.remedy))
            if isinstance(line, Problem)
            else as_flags(str(line))
        )
        print(printable(shown), file=sys.stderr if error else sys.stdout, flush=True)


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def show_table(title: str, headings: Iterable[str], rows: Iterable[Iterable[object]], *, figures: bool = False) -> None:
    """With `figures`, the columns after the first are aligned to the right. A table without rows is not shown."""
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    columns = (
        Column(heading, overflow="fold", justify="right" if figures and place else "left")
        for place, heading in enumerate(headings)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if table.row_count:
        console().print("", *([Text(printable(title), "bold")] if title else []), table, sep="\n")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, and only if that is a terminal, so that logs and pipes stay clean."""
    from rich import progress as bars
    from rich.console import Console

    errors = Console(stderr=True)
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Starting", total=None, count="")

        def show(doing: str, done: int, total: int) -> None:
            bar.tasks[0].total = total or None  # `update` cannot go back to an unknown length
            bar.tasks[0].finished_time = None
            bar.update(task, description=doing, completed=done, count=f"{done}/{total} sittings" if total else "")

        yield show
