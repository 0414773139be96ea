"""Every query, in plain SQL that both databases accept. Values are always bound."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, CursorResult, text
from sqlalchemy.exc import DBAPIError

from fairbank.bank.store.rows import Answer, Flag, PanelChoices, PanelQuestion, Row, StoredSitting, Version
from fairbank.bank.view import (
    TOGETHER,
    Action,
    Change,
    Decision,
    Drift,
    Evidence,
    Findings,
    Grounds,
    OfVersion,
    PanelRecord,
    PooledGap,
    Review,
    SittingGap,
    Superseded,
)
from fairbank.core import __version__
from fairbank.core.thresholds import BETA, SMD, Z_95

if TYPE_CHECKING:
    import pandas as pd

Verdicts = dict[tuple[str, str, int], str]  # by the item's id, the contrast's name and the question under that id
_Record = TypeVar("_Record", bound=OfVersion)

_NAMES = "JOIN versions v ON v.id = version_id JOIN contrasts c ON c.id = contrast_id"
_POOLED = f"""
    SELECT p.*, v.item_id, v.number AS version, v.question, c.name AS contrast, c.reference, c.focal
    FROM pooled p {_NAMES}
"""
_DRIFT = """
    SELECT d.*, item_id, number AS version, s.name AS sitting
    FROM drift d JOIN versions v ON v.id = version_id JOIN sittings s ON s.id = sitting_id
"""
_FLAGGED_USES = """
    SELECT version_id FROM results r JOIN pooled p USING (version_id, contrast_id) JOIN sittings s ON s.id = sitting_id
    WHERE (r.verdict = 'flagged' OR p.verdict = 'flagged')
"""


@dataclass(frozen=True)
class Transaction:
    """An `audit` of None stands for all the bank's sittings, and an `item_id` of None for all its questions."""

    _connection: Connection
    location: str

    # Audits and sittings

    def latest_audit(self, title: str) -> int:
        """Where exams share a bank, the latest under this title."""
        query = "SELECT MAX(last_audit_id) FROM sittings WHERE title = :title"
        return int(self._value(query, title=title) or self._value("SELECT MAX(id) FROM audits"))

    def last_audit(self) -> tuple[int, str, str]:
        """Its id, digest and [analysis] as JSON, under whatever title."""
        found = self._tuples("SELECT id, digest, analysis FROM audits ORDER BY id DESC LIMIT 1")
        return found[0] if found else (0, "", "")

    def add_audit(self, title: str, analysis: str, digest: str) -> int:
        return self._add("audits", created=_now(), title=title, analysis=analysis, release=__version__, digest=digest)

    def changes(self, audit: int) -> list[Change]:
        return [Change(**row) for row in self._rows("SELECT * FROM changes WHERE audit_id = :id ORDER BY id", id=audit)]

    def add_changes(self, audit: int, changes: list[Change]) -> None:
        numbered = enumerate(changes, self._next_id("changes"))
        self._insert("changes", [{"id": at, "audit_id": audit, **dict(change)} for at, change in numbered])

    def sittings(self) -> list[StoredSitting]:
        return [StoredSitting(**row) for row in self._rows("SELECT * FROM sittings ORDER BY position")]

    def save_sittings(self, sittings: list[StoredSitting]) -> None:
        self._save("sittings", list(map(vars, sittings)))

    def clear_sitting(self, sitting: int) -> None:
        for table in ("results", "drift", "calibrations", "appearances"):
            self._run(f"DELETE FROM {table} WHERE sitting_id = :id", id=sitting)

    def delete_sitting(self, sitting: int) -> None:
        self.clear_sitting(sitting)
        self._run("DELETE FROM sittings WHERE id = :id", id=sitting)

    def remember_questions(self, sitting: int) -> None:
        """Their difficulties, rounded, so that they are known again once the sitting is forgotten."""
        number = self._value("SELECT COALESCE(MAX(sitting), 0) + 1 FROM forgotten")
        query = "SELECT version_id, n_given, facility FROM appearances WHERE sitting_id = :id"
        rows = [
            {"sitting": number, "version_id": version, "n_given": round(n, -1), "facility": share and round(share, 2)}
            for version, n, share in self._tuples(query, id=sitting)
        ]
        self._insert("forgotten", rows)

    def forgotten(self) -> list[tuple[int, int, int, float | None]]:
        """As `appearances`, with the sittings numbered as they were forgotten."""
        return self._tuples("SELECT sitting, version_id, n_given, facility FROM forgotten")

    def contrasts(self) -> list[tuple[int, str, int]]:
        """Each one's id and name, and the audit that last tested it."""
        return self._tuples("SELECT id, name, last_audit_id FROM contrasts")

    def save_contrast(self, contrast: Row) -> int:
        known = self._value("SELECT id FROM contrasts WHERE name = :name AND definition = :definition", **contrast)
        number: int = known or self._next_id("contrasts")
        self._save("contrasts", [contrast | {"id": number}])
        return number

    def groups(self, audit: int | None) -> list[tuple[str, str, str]]:
        """Each contrast's name, reference group and focal group."""
        used = f"SELECT contrast_id FROM results WHERE {_in_audit(audit)}"
        return self._tuples(f"SELECT name, reference, focal FROM contrasts WHERE id IN ({used})", audit=audit)

    # Questions

    def item_ids(self) -> dict[int, str]:
        """By the version's id."""
        return dict(self._tuples("SELECT id, item_id FROM versions"))

    def later_questions(self, item_id: str | None = None) -> list[tuple[int, str, int, int]]:
        """The versions of any question but the first to have its id: id, item id, number and question."""
        query = f"SELECT id, item_id, number, question FROM versions WHERE question > 1 AND {_of_item(item_id)}"
        return self._tuples(query, item_id=item_id)

    def namesakes(self, item_id: str | None = None) -> dict[tuple[str, int], str]:
        """By id and version, what tells its question from the others that have this id and a sitting or a decision."""
        query = f"""
            SELECT item_id, number, question, s.name, v.id IN (SELECT version_id FROM decisions) FROM versions v
            LEFT JOIN appearances ON version_id = v.id LEFT JOIN sittings s ON s.id = sitting_id
            WHERE item_id IN (SELECT item_id FROM versions WHERE question > 1 AND {_of_item(item_id)})
            ORDER BY s.id IS NULL, s.position
        """
        rows, first = self._tuples(query, item_id=item_id), dict[str, dict[int, str | None]]()
        for item, _, question, sitting, decided in rows:
            if sitting or decided:
                first.setdefault(item, {}).setdefault(question, sitting)
        found = {}
        for item, number, question, *_ in rows:
            if len(its := first.get(item, {})) > 1:
                telling = its.get(question) and list(its.values()).count(its[question]) == 1
                found[item, number] = f"as in {its[question]}" if telling else f"question {question}"
        return found

    def names(self, audit: int | None) -> list[tuple[str, int, str, str]]:
        """The id, question, sitting and name, wherever these sittings use an id that stands for several questions."""
        query = f"""
            SELECT item_id, number, question, s.name FROM versions v JOIN appearances ON version_id = v.id
            JOIN sittings s ON s.id = sitting_id WHERE {_in_audit(audit)}
        """
        several = self.namesakes()
        return [
            (item, question, sitting, OfVersion(item_id=item, version=number, which=several[item, number]).label)
            for item, number, question, sitting in (self._tuples(query, audit=audit) if several else ())
            if (item, number) in several
        ]

    def _told_apart(self, records: list[_Record], item_id: str | None = None) -> list[_Record]:
        several = self.namesakes(item_id) if records else {}
        return [one.model_copy(update={"which": several.get((one.item_id, one.version), "")}) for one in records]

    def n_questions(self) -> int:
        query = "SELECT DISTINCT item_id, question FROM versions WHERE id IN (SELECT version_id FROM appearances)"
        return int(self._value(f"SELECT COUNT(*) FROM ({query}) AS questions"))

    def versions(self, item_id: str | None = None) -> list[Version]:
        found = self._rows(f"SELECT * FROM versions WHERE {_of_item(item_id)} ORDER BY id", item_id=item_id)
        return [Version(**row) for row in found]

    def save_versions(self, versions: list[Version], images: Mapping[str, Path]) -> None:
        for digest in {version.image for version in versions if version.image}:
            if not self._value("SELECT 1 FROM images WHERE digest = :digest", digest=digest):
                self._insert("images", [{"digest": digest, "content": images[digest].read_bytes()}])
        self._save("versions", list(map(vars, versions)))

    def image(self, digest: str) -> bytes:
        return bytes(self._value("SELECT content FROM images WHERE digest = :digest", digest=digest))

    def appearances(self) -> list[tuple[int, int, int, float | None]]:
        """The sitting's and the version's ids, the candidates given it, and its facility."""
        return self._tuples("SELECT sitting_id, version_id, n_given, facility FROM appearances")

    def questions(self, audit: int | None) -> list[PanelQuestion]:
        query = f"""
            SELECT v.*, MAX(topic) AS topic, COALESCE(AVG(facility), 0) AS facility
            FROM versions v JOIN appearances ON version_id = v.id WHERE {_in_audit(audit)} GROUP BY v.id ORDER BY v.id
        """
        return [PanelQuestion(**row) for row in self._rows(query, audit=audit)]

    # Evidence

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

    def flagged_evidence(self, audit: int | None) -> list[Evidence]:
        """In every contrast, of the versions that these sittings flagged, or used while pooling flags them.

        An audit's evidence leaves out a contrast's earlier groups.
        """
        if audit is None:
            return self._evidence("SELECT version_id FROM pooled WHERE verdict = 'flagged' OR n_flagged > 0")
        found = self._evidence(f"{_FLAGGED_USES} AND {_in_audit(audit)}", audit=audit)
        current = {(one.item_id, one.version, one.contrast) for one in found if one.is_current}
        return [one for one in found if one.is_current or (one.item_id, one.version, one.contrast) not in current]

    def beyond_the_audit(self, audit: int) -> list[PooledGap]:
        """The pooled gaps of the versions that this audit used, and some other sitting too."""
        used = "version_id IN (SELECT version_id FROM appearances WHERE {})".format
        query = f"{_POOLED} WHERE is_current AND {used(_in_audit(audit))} AND {used(f'NOT {_in_audit(audit)}')}"
        return self._told_apart(
            [
                PooledGap(**row, beta=_per_mark(row, "pooled_beta"), se=_per_mark(row, "pooled_se"))
                for row in self._rows(f"{query} ORDER BY v.id, c.id", audit=audit)
            ]
        )

    def _evidence(self, versions: str, **values: object) -> list[Evidence]:
        chosen = f"WHERE version_id IN ({versions})"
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
        return self._told_apart(found, found[0].item_id if "item_id" in values and found else None)

    # Drift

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
        self._run("DELETE FROM drift")
        self._insert_frame("drift", drift)

    def drift_of_audit(self, audit: int) -> pd.DataFrame:
        return self._frame(f"{_DRIFT} WHERE {_in_audit(audit)}", audit=audit)

    def drift(self, item_id: str) -> list[Drift]:
        query = f"{_DRIFT} WHERE item_id = :item_id ORDER BY s.position"
        return [Drift(**row) for row in self._rows(query, item_id=item_id)]

    def standing_drift(self) -> dict[tuple[str, int], Drift]:
        """By id and version, the latest drift, unless a later sitting showed the question to be stable."""
        ever = "SELECT version_id FROM drift WHERE verdict = 'drifted'"
        query = f"{_DRIFT} WHERE verdict <> 'inconclusive' AND version_id IN ({ever}) ORDER BY s.position"
        latest = {(row["item_id"], row["version"]): row for row in self._rows(query)}
        return {key: Drift(**row) for key, row in latest.items() if row["verdict"] == "drifted"}

    # Superseded evidence

    def flags(self) -> dict[tuple[int, int], Row]:
        """The pooled rows that are flagged in any sitting or together, by the version's and the contrast's ids."""
        found = self._rows("SELECT * FROM pooled WHERE verdict = 'flagged' OR n_flagged > 0")
        return {(row["version_id"], row["contrast_id"]): row for row in found}

    def supersede(self, audit: int, sitting: str, rows: list[Row]) -> None:
        """Keeps a sitting's results, or with TOGETHER pooled flags, as they were shown.

        They are rounded, and lose their counts: beside the new ones, exact figures would describe a late candidate.
        """
        kept, now = [], _now()
        for number, row in enumerate(rows, self._next_id("superseded")):
            gap = _pooled_gap(row) if sitting == TOGETHER else dict(_gap(row | {"name": sitting}))
            kept.append(
                {"id": number, "audit_id": audit, "sitting": sitting, "ended": now}
                | {name: row[name] for name in ("version_id", "contrast_id", "verdict")}
                | {end: gap[end] and round(gap[end], 2) for end in ("beta", "low", "high")}
            )
        self._insert("superseded", kept)

    def superseded(self, item_id: str | None) -> list[Superseded]:
        """Oldest first. Of the whole bank, only the flags that were lifted."""
        query = f"""
            SELECT s.*, item_id, number AS version, c.name AS contrast FROM superseded s {_NAMES}
            WHERE {_of_item(item_id) if item_id else "sitting = :together"} ORDER BY s.id
        """
        found = self._rows(query, item_id=item_id, together=TOGETHER)
        return self._told_apart([Superseded(**row) for row in found], item_id)

    # Decisions

    def decisions(self, item_id: str | None = None) -> list[Decision]:
        """Oldest first."""
        query = f"""
            SELECT d.id, item_id, number AS version, question, action, decided, decided_by, reason
            FROM decisions d JOIN versions v ON v.id = version_id WHERE {_of_item(item_id)} ORDER BY d.id
        """
        return self._told_apart([Decision(**row) for row in self._rows(query, item_id=item_id)], item_id)

    def grounds(self, decision: int) -> Grounds:
        return Grounds.model_validate_json(self._value("SELECT evidence FROM decisions WHERE id = :id", id=decision))

    def add_decision(self, version: Version, action: Action, by: str, reason: str, grounds: Grounds) -> Decision:
        row = {"version_id": version.id, "audit_id": self.last_audit()[0], "action": action, "decided": _now()}
        self._add("decisions", **row, decided_by=by, reason=reason, evidence=grounds.model_dump_json())
        return self.decisions(version.item_id)[-1]

    def current_versions(self, item_id: str | None) -> dict[tuple[str, int], int]:
        """The number of the version in its latest sitting, by id and question, for each id that has a decision."""
        decided = f"SELECT item_id FROM decisions JOIN versions w ON w.id = version_id WHERE {_of_item(item_id)}"
        query = "SELECT item_id, question, number FROM versions JOIN pooled ON version_id = id WHERE is_current"
        return {row[:2]: row[2] for row in self._tuples(f"{query} AND item_id IN ({decided})", item_id=item_id)}

    def flagged_since(self) -> set[int]:
        """The ids of the decisions whose version was flagged in a sitting that the bank first saw after them."""
        query = f"{_FLAGGED_USES} AND r.version_id = d.version_id AND s.first_audit_id > d.audit_id"
        return {number for (number,) in self._tuples(f"SELECT id FROM decisions d WHERE EXISTS ({query})")}

    def used_since(self, audit: int) -> list[tuple[int, str, int, str]]:
        """A decision's id, and its question's id, version and sitting, where the bank first saw that sitting later."""
        query = """
            SELECT d.id, used.item_id, used.number, s.name FROM decisions d
            JOIN versions decided ON decided.id = d.version_id JOIN versions used ON used.item_id = decided.item_id
            JOIN appearances a ON a.version_id = used.id JOIN sittings s ON s.id = a.sitting_id
            WHERE s.last_audit_id = :audit AND s.first_audit_id > d.audit_id ORDER BY d.id, s.position
        """
        return self._tuples(query, audit=audit)

    # Panels

    def panels(self) -> list[PanelRecord]:
        awaited = self._tuples("SELECT panel_id, reviewer FROM reviewers WHERE collected IS NULL ORDER BY reviewer")
        query = """
            SELECT *, (SELECT COUNT(*) FROM panel_questions WHERE panel_id = id) AS n_questions,
                (SELECT COUNT(*) FROM reviewers WHERE panel_id = id) AS n_reviewers,
                (SELECT COUNT(collected) FROM reviewers WHERE panel_id = id) AS n_returned
            FROM panels ORDER BY id
        """
        return [
            PanelRecord(
                **row | {"findings": row["findings"] and self._findings(row["findings"])},
                awaited=[reviewer for panel, reviewer in awaited if panel == row["id"] and not row["closed"]],
            )
            for row in self._rows(query)
        ]

    def reviews(self, item_id: str | None = None) -> list[Review]:
        saw = f"SELECT panel_id FROM panel_questions JOIN versions v ON v.id = version_id WHERE {_of_item(item_id)}"
        query = f"SELECT findings FROM panels WHERE findings IS NOT NULL AND id IN ({saw}) ORDER BY id"
        found = (self._findings(stored, item_id) for (stored,) in self._tuples(query, item_id=item_id))
        return [review for findings in found for review in findings.reviews if item_id in (None, review.item_id)]

    def _findings(self, stored: str, item_id: str | None = None) -> Findings:
        findings = Findings.model_validate_json(stored)
        return findings.model_copy(update={"reviews": self._told_apart(findings.reviews, item_id)})

    def add_panel(
        self, audit: int, design: str, choices: PanelChoices, key: Mapping[str, PanelQuestion], tokens: list[str]
    ) -> int:
        panel = self._add("panels", audit_id=audit, created=_now(), design=design, choices=choices.model_dump_json())
        questions = [
            {"panel_id": panel, "code": code, "version_id": one.id, "role": "flagged" if one.flags else "decoy"}
            | {"flags": json.dumps(list(map(dict, one.flags)))}
            for code, one in key.items()
        ]
        self._insert("panel_questions", questions)
        alike = {"panel_id": panel, "simulated": False}
        self._insert("reviewers", [alike | {"reviewer": at, "token": token} for at, token in enumerate(tokens, 1)])
        return panel

    def panel_key(self, panel: int) -> dict[str, PanelQuestion]:
        """By code. Flagged questions come first, and each kind is in the order of the ids."""
        query = """
            SELECT code, flags, v.* FROM panel_questions JOIN versions v ON v.id = version_id
            WHERE panel_id = :id ORDER BY role DESC, item_id, number
        """
        return {
            row.pop("code"): PanelQuestion(flags=[Flag(**flag) for flag in json.loads(row.pop("flags"))], **row)
            for row in self._rows(query, id=panel)
        }

    def panel_choices(self, panel: int) -> PanelChoices:
        return PanelChoices.model_validate_json(self._value("SELECT choices FROM panels WHERE id = :id", id=panel))

    def reviewer(self, token: str) -> tuple[int, int] | None:
        """The numbers of the panel and the reviewer whose pack has this token."""
        found = self._tuples("SELECT panel_id, reviewer FROM reviewers WHERE token = :token", token=token)
        return found[0] if found else None

    def tokens(self, panel: int) -> list[str]:
        """Of its packs, from the first reviewer's."""
        query = "SELECT token FROM reviewers WHERE panel_id = :id ORDER BY reviewer"
        return [token for (token,) in self._tuples(query, id=panel)]

    def is_open(self, panel: int) -> bool:
        return bool(self._value("SELECT 1 FROM panels WHERE id = :id AND closed IS NULL", id=panel))

    def answers(self, panel: int, reviewer: int | None = None) -> dict[int, dict[str, Answer]]:
        """By reviewer, and then by code."""
        answers: dict[int, dict[str, Answer]] = {}
        whose = "TRUE" if reviewer is None else "reviewer = :reviewer"
        query = f"SELECT * FROM answers WHERE panel_id = :id AND {whose} ORDER BY reviewer, code"
        for row in self._rows(query, id=panel, reviewer=reviewer):
            answers.setdefault(row["reviewer"], {})[row["code"]] = Answer(**row)
        return answers

    def replace_answers(self, panel: int, reviewer: int, answers: Mapping[str, Answer], *, simulated: bool) -> None:
        who, theirs = {"panel_id": panel, "reviewer": reviewer}, "panel_id = :panel_id AND reviewer = :reviewer"
        self._run(f"DELETE FROM answers WHERE {theirs}", **who)
        self._insert("answers", [who | {"code": code} | dict(answer) for code, answer in answers.items()])
        update = f"UPDATE reviewers SET collected = :now, simulated = :simulated WHERE {theirs}"
        self._run(update, now=_now() if answers else None, simulated=simulated, **who)

    def is_simulated(self, panel: int) -> bool:
        return bool(self._value("SELECT 1 FROM reviewers WHERE panel_id = :id AND simulated", id=panel))

    def close_panel(self, panel: int, findings: Findings | None) -> None:
        update = "UPDATE panels SET closed = :now, findings = :findings WHERE id = :id"
        self._run(update, now=_now(), findings=findings and findings.model_dump_json(), id=panel)

    # Rows in and out

    def _run(self, statement: str, /, **values: object) -> CursorResult[Any]:
        return self._connection.execute(text(statement), values)

    def _value(self, query: str, /, **values: object) -> Any:
        return self._run(query, **values).scalar()

    def _rows(self, query: str, /, **values: object) -> list[Row]:
        found = self._run(query, **values)
        names = list(found.keys())
        return [dict(zip(names, row, strict=True)) for row in found]

    def _tuples(self, query: str, /, **values: object) -> list[Any]:
        return _plain_tuples(self._run(query, **values))

    def _frame(self, query: str, /, **values: object) -> pd.DataFrame:
        import pandas as pd  # which a question's history does without

        found = self._run(query, **values)
        return pd.DataFrame.from_records(_plain_tuples(found), columns=list(found.keys()))

    def _next_id(self, table: str) -> int:
        """Writers take turns, so no sequence is needed, and a bank's rows can be copied between databases."""
        return int(self._value(f"SELECT COALESCE(MAX(id), 0) + 1 FROM {table}"))

    def _add(self, table: str, /, **values: object) -> int:
        number = self._next_id(table)
        self._insert(table, [{"id": number, **values}])
        return number

    def _save(self, table: str, rows: list[Row]) -> None:
        """Adds each row, or overwrites the one that has its id."""
        if rows:
            insert = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join(f':{name}' for name in rows[0])})"
            update = ", ".join(f"{name} = excluded.{name}" for name in rows[0] if name != "id")
            self._connection.execute(text(f"{insert} ON CONFLICT (id) DO UPDATE SET {update}"), rows)

    def _insert(self, table: str, rows: list[Row]) -> None:
        if rows:
            self._insert_columns(table, {name: [row[name] for row in rows] for name in rows[0]})

    def _insert_frame(self, table: str, frame: pd.DataFrame) -> None:
        if len(frame):
            self._insert_columns(table, {name: frame[name].tolist() for name in frame.columns})

    def _insert_columns(self, table: str, columns: Mapping[str, list[Any]]) -> None:
        """In bulk, by each driver's quickest way. NaN is stored as NULL."""
        bank, target = self._connection, f"{table} ({', '.join(columns)})"
        cells = ([cell if cell == cell else None for cell in column] for column in columns.values())
        records = list(zip(*cells, strict=True))
        if bank.dialect.name == "sqlite":
            bank.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", records)
            return
        driver_error = bank.dialect.loaded_dbapi.Error
        try:
            with bank.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
                for record in records:
                    copy.write_row(record)
        except driver_error as error:  # raised as SQLAlchemy would have raised it
            raise DBAPIError.instance(None, None, error, driver_error) from None


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")


def _in_audit(audit: int | None) -> str:
    return "TRUE" if audit is None else "sitting_id IN (SELECT id FROM sittings WHERE last_audit_id = :audit)"


def _of_item(item_id: str | None) -> str:
    return "TRUE" if item_id is None else "item_id = :item_id"


def _plain_tuples(found: CursorResult[Any]) -> list[Any]:
    """In batches: the garbage collector ignores plain tuples, but would walk half a million Rows again and again."""
    return [tuple(row) for batch in found.partitions(500) for row in batch]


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
