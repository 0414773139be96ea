"""Results in each sitting and pooled, and those that were superseded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fairbank.bank.store.questions import Questions
from fairbank.bank.store.rows import Row
from fairbank.bank.store.statements import in_audit, now, tested_by
from fairbank.bank.view import TOGETHER, Evidence, PooledGap, SittingGap, Superseded
from fairbank.core.thresholds import BETA, SMD, Z_95

if TYPE_CHECKING:
    import pandas as pd

Verdicts = dict[tuple[str, str, int], str]  # by the item's id, the contrast's name and the question under that id

FLAGGED = "(verdict = 'flagged' OR n_flagged > 0)"  # of a pooled row, as `Evidence.is_flagged`
_NAMES = "JOIN versions v ON v.id = version_id JOIN contrasts c ON c.id = contrast_id"
_POOLED = f"""
    SELECT p.*, v.item_id, v.number AS version, v.question, c.name AS contrast, c.reference, c.focal
    FROM pooled p {_NAMES}
"""
FLAGGED_USES = """
    SELECT version_id FROM results r JOIN pooled p USING (version_id, contrast_id) JOIN sittings s ON s.id = sitting_id
    WHERE (r.verdict = 'flagged' OR p.verdict = 'flagged')
"""


class PooledEvidence(Questions):
    def add_results(self, appearances: list[Row], results: pd.DataFrame, kept: list[Row]) -> None:
        self._insert("appearances", appearances)
        self._insert_frame("results", results)
        self._insert("results", kept)

    def results(self, columns: Sequence[str]) -> pd.DataFrame:
        return self._frame(f"SELECT {', '.join(columns)} FROM results")

    def sitting_results(self, sitting: int) -> list[Row]:
        return self._rows("SELECT * FROM results WHERE sitting_id = :id", id=sitting)

    def verdicts(self, sitting: int | None = None) -> Verdicts:
        """In one sitting or, by default, on the sittings together."""
        table, chosen = ("results", "sitting_id = :id") if sitting else ("pooled", "is_current")
        query = f"SELECT item_id, name, question, verdict FROM {table} {_NAMES} WHERE {chosen} ORDER BY c.last_audit_id"
        return {row[:3]: row[3] for row in self._tuples(query, id=sitting)}

    def verdict_counts(self) -> dict[str, dict[str, int]]:
        query = """
            SELECT name, verdict, COUNT(*) FROM pooled JOIN contrasts c ON c.id = contrast_id
            WHERE is_current GROUP BY name, verdict ORDER BY MIN(c.id), verdict
        """
        counts: dict[str, dict[str, int]] = {}
        for contrast, verdict, count in self._tuples(query):
            counts.setdefault(contrast, {})[verdict] = count
        return counts

    def verdicts_by_version(self) -> list[tuple[int, str, str, bool]]:
        """The version's id, the contrast's name, the verdict, and whether these are current."""
        return self._tuples(f"SELECT version_id, name, verdict, is_current FROM pooled {_NAMES}")

    def pooled(self, *, superseded: bool) -> pd.DataFrame:
        return self._frame(_POOLED if superseded else f"{_POOLED} WHERE is_current")

    def replace_pooled(self, pooled: pd.DataFrame) -> None:
        self._run("DELETE FROM pooled")
        self._insert_frame("pooled", pooled)

    def evidence(self, item_id: str) -> list[Evidence]:
        return self._evidence("SELECT id FROM versions WHERE item_id = :item_id", item_id=item_id)

    def flagged_in(self, item_ids: list[str]) -> list[tuple[str, int, str]]:
        """The id, the version and the contrast of each flag, in a sitting or on the sittings together."""
        query = f"SELECT item_id, number, name FROM pooled {_NAMES} WHERE {FLAGGED} AND {self._of(item_ids)}"
        return self._tuples(f"{query} ORDER BY c.id", item_ids=item_ids)

    def flagged_evidence(self, audit: int | None) -> list[Evidence]:
        """In every contrast, of the versions that these sittings flagged, or used while pooling flags them.

        An audit's evidence leaves out a contrast's earlier groups, and the contrasts that it did not test.
        """
        if audit is None:
            return self._evidence(f"SELECT version_id FROM pooled WHERE {FLAGGED}")
        tested = tested_by(audit)
        found = self._evidence(f"{FLAGGED_USES} AND {in_audit(audit)} AND {tested}", tested, audit=audit)
        current = {(one.item_id, one.version, one.contrast) for one in found if one.is_current}
        return [one for one in found if one.is_current or (one.item_id, one.version, one.contrast) not in current]

    def beyond_the_audit(self, audit: int) -> list[PooledGap]:
        """The pooled gaps of the versions that this audit used, and some other sitting too."""
        used = "version_id IN (SELECT version_id FROM appearances WHERE {})".format
        query = f"{_POOLED} WHERE is_current AND {used(in_audit(audit))} AND {used(f'NOT {in_audit(audit)}')}"
        return self._told_apart(
            [
                PooledGap(**row, beta=_per_mark(row, "pooled_beta"), se=_per_mark(row, "pooled_se"))
                for row in self._rows(f"{query} ORDER BY v.id, c.id", audit=audit)
            ]
        )

    def _evidence(self, versions: str, contrasts: str = "TRUE", **values: object) -> list[Evidence]:
        chosen = f"WHERE version_id IN ({versions}) AND {contrasts}"
        gaps: dict[tuple[int, int], list[SittingGap]] = {}
        query = f"SELECT r.*, s.name FROM results r JOIN sittings s ON s.id = sitting_id {chosen} ORDER BY s.position"
        for row in self._rows(query, **values):
            gaps.setdefault((row["version_id"], row["contrast_id"]), []).append(_gap(row))
        found = [
            Evidence(
                **row, sittings=gaps[row["version_id"], row["contrast_id"]], medium=_medium_gap(row), **_pooled_gap(row)
            )
            for row in self._rows(f"{_POOLED} {chosen} ORDER BY v.item_id, v.number, c.id", **values)
        ]
        return self._told_apart(found)

    def flags(self) -> dict[tuple[int, int], Row]:
        """The pooled rows that are flagged in any sitting or together, by the version's and the contrast's ids."""
        found = self._rows(f"SELECT * FROM pooled WHERE {FLAGGED}")
        return {(row["version_id"], row["contrast_id"]): row for row in found}

    def supersede(self, audit: int, sitting: str, rows: list[Row]) -> None:
        """Keeps a sitting's results, or with TOGETHER pooled flags, as they were shown.

        They are rounded, and lose their counts: beside the new ones, exact figures would describe a late candidate.
        """
        kept, ended = [], now()
        for number, row in enumerate(rows, self._next_id("superseded")):
            gap = _pooled_gap(row) if sitting == TOGETHER else dict(_gap(row | {"name": sitting}))
            kept.append(
                {"id": number, "audit_id": audit, "sitting": sitting, "ended": ended}
                | {name: row[name] for name in ("version_id", "contrast_id", "verdict")}
                | {end: gap[end] and round(gap[end], 2) for end in ("beta", "low", "high")}
            )
        self._insert("superseded", kept)

    def superseded(self, item_id: str | None) -> list[Superseded]:
        """Oldest first. Of the whole bank, only the flags that were lifted."""
        query = f"""
            SELECT s.*, item_id, number AS version, c.name AS contrast FROM superseded s {_NAMES}
            WHERE {"item_id = :item_id" if item_id else "sitting = :together"} ORDER BY s.id
        """
        found = self._rows(query, item_id=item_id, together=TOGETHER)
        return self._told_apart([Superseded(**row) for row in found])


def _per_mark(row: Row, name: str) -> float | None:
    return row[name] / row["marks_available"] if row[name] is not None and row["marks_available"] else None


def _pooled_gap(row: Row) -> Row:
    return {end: _per_mark(row, f"pooled_{end}") for end in ("beta", "low", "high")}


def _medium_gap(row: Row) -> float:
    return min(BETA.medium, SMD.medium * (_per_mark(row, "item_sd") or 1))


def _gap(row: Row) -> SittingGap:
    """A group too small to test is too small to show: its gap would describe a handful of people."""
    beta, se = _per_mark(row, "sibtest_beta"), _per_mark(row, "sibtest_se")
    if row["verdict"] == "untestable" or beta is None or se is None:
        return SittingGap(**row, sitting=row["name"], beta=None, low=None, high=None)
    return SittingGap(**row, sitting=row["name"], beta=beta, low=beta - Z_95 * se, high=beta + Z_95 * se)
