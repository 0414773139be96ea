"""Each question's calibration in each sitting, and its drift."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fairbank.bank.store.statements import Ids, Statements, in_audit
from fairbank.bank.view import Drift

if TYPE_CHECKING:
    import pandas as pd

_DRIFT = """
    SELECT d.*, item_id, number AS version, s.name AS sitting
    FROM drift d JOIN versions v ON v.id = version_id JOIN sittings s ON s.id = sitting_id
"""


class Calibrations(Statements):
    def replace_calibrations(self, calibrations: pd.DataFrame) -> None:
        """Of the sittings that have rows here."""
        for sitting in calibrations["sitting_id"].unique().tolist():
            self._run("DELETE FROM calibrations WHERE sitting_id = :id", id=sitting)
        self._insert_frame("calibrations", calibrations)

    def calibrations(self, columns: Sequence[str], *, reused: bool) -> pd.DataFrame:
        """Every use of an id, or of a `reused` one, in the sittings' order. Earlier formats left the columns blank."""
        often = "SELECT item_id FROM appearances JOIN versions w ON w.id = version_id GROUP BY 1 HAVING COUNT(*) > 1"
        return self._frame(f"""
            SELECT sitting_id, version_id, item_id, question, stem <> '' AS has_text,
                s.name AS sitting, s.position, {", ".join(columns)}
            FROM appearances LEFT JOIN calibrations USING (version_id, sitting_id)
            JOIN versions v ON v.id = version_id JOIN sittings s ON s.id = sitting_id
            WHERE {f"item_id IN ({often})" if reused else "TRUE"} ORDER BY s.position, version_id
        """)

    def replace_drift(self, drift: pd.DataFrame) -> None:
        """A new sitting leaves the drift of most questions as it was, so only the rest is written."""
        names = ["version_id", *drift.columns.drop("version_id")]
        rows = list(zip(*(drift[name].tolist() for name in names), strict=True))
        if lacking := self._clear_outdated("drift", names, rows):
            self._insert_columns("drift", dict(zip(names, map(list, zip(*lacking, strict=True)), strict=True)))

    def drift_of_audit(self, audit: int) -> pd.DataFrame:
        return self._frame(f"{_DRIFT} WHERE {in_audit(audit)}", audit=audit)

    def drift(self, item_id: str) -> list[Drift]:
        query = f"{_DRIFT} WHERE item_id = :item_id ORDER BY s.position"
        return [Drift(**row) for row in self._rows(query, item_id=item_id)]

    def standing_drift(self, item_ids: Ids) -> dict[tuple[str, int], Drift]:
        """By id and version, the latest drift, unless a later sitting showed the question to be stable."""
        ever = f"SELECT version_id FROM drift WHERE verdict = 'drifted' AND {self._of_versions(item_ids)}"
        query = f"{_DRIFT} WHERE verdict <> 'inconclusive' AND version_id IN ({ever}) ORDER BY s.position"
        latest = {(row["item_id"], row["version"]): row for row in self._rows(query, item_ids=item_ids)}
        return {key: Drift(**row) for key, row in latest.items() if row["verdict"] == "drifted"}
