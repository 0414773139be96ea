"""What an audit and a scheduled run give back. It loads no heavy library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from fairbank.audit.execution import Fault
from fairbank.core.formats import plural
from fairbank_schemas.column import VERDICTS

if TYPE_CHECKING:
    import pandas as pd

    from fairbank.results import Manifest, Results

_COUNTED_TABLES = "tests", "sittings", "contrasts", "items", "drift"
_COUNTED_COLUMNS = "sitting", "contrast", "item_id", "verdict", "pervasive", "doubt"


class AuditCounts(BaseModel, frozen=True):
    """An audit in counts. They may go anywhere: to the terminal, Prefect's records or a notice."""

    sittings: int
    tests: int
    verdicts: dict[str, dict[str, int]]
    """Contrast -> verdict -> tests."""
    flagged_questions: int
    pervasive: bool
    doubtful_questions: int = 0
    drifted_questions: int = 0

    @classmethod
    def of(cls, results: Results) -> Self:
        return cls._of_tables(results.tables())

    @classmethod
    def of_saved(cls, folder: Path) -> Self:
        """From the few columns that it needs, which is quick enough for a page."""
        from fairbank.results import TABLES, load_tables

        tables = {name: tuple(c for c in TABLES[name] if c.name in _COUNTED_COLUMNS) for name in _COUNTED_TABLES}
        return cls._of_tables(load_tables(folder, tables))

    @classmethod
    def _of_tables(cls, tables: Mapping[str, pd.DataFrame]) -> Self:
        tests, sittings, contrasts, items, drift = (tables[name] for name in _COUNTED_TABLES)
        counts = tests.value_counts(["contrast", "verdict"]).to_dict()
        return cls(
            sittings=len(sittings),
            tests=len(tests),
            verdicts={
                contrast: {verdict: counts.get((contrast, verdict), 0) for verdict in VERDICTS}
                for contrast in tests["contrast"].unique()
            },
            flagged_questions=tests.loc[tests["verdict"] == "flagged", "item_id"].nunique(),
            pervasive=bool(contrasts["pervasive"].any()),
            doubtful_questions=items.loc[items["doubt"] != "", "item_id"].nunique(),
            drifted_questions=drift.loc[drift["verdict"] == "drifted", "item_id"].nunique(),
        )

    @property
    def totals(self) -> dict[str, int]:
        return {verdict: sum(counts[verdict] for counts in self.verdicts.values()) for verdict in VERDICTS}

    def __str__(self) -> str:
        """A count of flags alone could pass for an all-clear, so it comes with what was left unsettled."""
        totals, found = self.totals, [f"{plural(self.flagged_questions, 'question')} flagged"]
        found += [f"{plural(totals[name], 'test')} {name}" for name in ("inconclusive", "untestable") if totals[name]]
        text = f"{plural(self.sittings, 'sitting')}, {plural(self.tests, 'test')}: {', '.join(found)}."
        if self.pervasive:
            text += " Differences between groups are pervasive, so some of these results cannot be trusted."
        if self.doubtful_questions:
            text += f" {plural(self.doubtful_questions, 'question')} may be wrongly keyed or marked."
        if self.drifted_questions:
            text += f" {plural(self.drifted_questions, 'reused question has', 'reused questions have')} drifted."
        return text


@dataclass(frozen=True, repr=False)
class Outcome:
    """A finished audit: its tables, what it was made from, and the folder that holds its reports."""

    results: Results
    manifest: Manifest
    out: Path
    alerts: Sequence[str] = ()  # from the bank

    @property
    def counts(self) -> AuditCounts:
        return AuditCounts.of(self.results)

    def __repr__(self) -> str:
        return f"<Outcome of {len(self.results.tests):,} tests, in {self.out}>"


class DatedReport(BaseModel, frozen=True):
    folder: str
    created: datetime
    summary: AuditCounts
    new_flags: int
    missing: dict[str, str]
    unmatched: list[str]


@dataclass(frozen=True)
class ScheduledRun:
    """What one run did. As text it is safe to store or send."""

    out: Path
    report: DatedReport | None = None
    n_analysed: int = 0
    waiting: list[str] = field(default_factory=list)
    missing: dict[str, Fault] = field(default_factory=dict)
    failures: dict[str, Fault] = field(default_factory=dict)  # what else went wrong -> why

    @property
    def faults(self) -> list[Fault]:
        return [*self.missing.values(), *self.failures.values()]

    @property
    def exit_status(self) -> int:
        return 0 if not self.faults else 2 if all(fault.kind == "input" for fault in self.faults) else 1

    @property
    def trouble(self) -> str:
        faults = {f"Sitting {name} is missing": fault for name, fault in self.missing.items()} | self.failures
        return " ".join(f"{what}. {fault}" for what, fault in faults.items())

    def __str__(self) -> str:
        news = "No new report." if self.faults or self.waiting else "Nothing has changed."
        if report := self.report:
            analysed, flags = plural(self.n_analysed, "sitting"), plural(report.new_flags, "new flag")
            news = f"New report {report.folder}, with {analysed} analysed and {flags}. In all, {report.summary}"
        waiting = f"Still being copied: {', '.join(self.waiting)}." if self.waiting else ""
        return " ".join(filter(None, (news, waiting, self.trouble)))
