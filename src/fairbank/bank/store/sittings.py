"""Audits, their sittings and their contrasts."""

from collections.abc import Iterable

from fairbank.bank.store.rows import Row, StoredSitting
from fairbank.bank.store.statements import Statements, in_audit, now, tested_by
from fairbank.bank.view import Change
from fairbank.core import __version__


class Sittings(Statements):
    def latest_audit(self, title: str) -> int:
        """Where exams share a bank, the latest under this title."""
        query = "SELECT MAX(id) FROM audits WHERE title = :title AND id IN (SELECT audit_id FROM audit_sittings)"
        return int(self._value(query, title=title) or self._value("SELECT MAX(id) FROM audits"))

    def last_audit(self) -> tuple[int, str, str]:
        """Its id, digest and [analysis] as JSON, under whatever title."""
        found = self._tuples("SELECT id, digest, analysis FROM audits ORDER BY id DESC LIMIT 1")
        return found[0] if found else (0, "", "")

    def add_audit(self, title: str, analysis: str, digest: str) -> int:
        return self._add("audits", created=now(), title=title, analysis=analysis, release=__version__, digest=digest)

    def add_scope(self, audit: int, sittings: Iterable[int], contrasts: Iterable[int]) -> None:
        self._insert("audit_sittings", [{"audit_id": audit, "sitting_id": one} for one in sittings])
        self._insert("audit_contrasts", [{"audit_id": audit, "contrast_id": one} for one in contrasts])

    def changes(self, audit: int) -> list[Change]:
        return [Change(**row) for row in self._rows("SELECT * FROM changes WHERE audit_id = :id ORDER BY id", id=audit)]

    def add_changes(self, audit: int, changes: list[Change]) -> None:
        numbered = enumerate(changes, self._next_id("changes"))
        self._insert("changes", [{"id": at, "audit_id": audit, **dict(change)} for at, change in numbered])

    def sittings(self, audit: int | None = None) -> list[StoredSitting]:
        chosen = in_audit(audit, "id")
        found = self._rows(f"SELECT * FROM sittings WHERE {chosen} ORDER BY position", audit=audit)
        return [StoredSitting(**row) for row in found]

    def sitting_names(self) -> list[str]:
        return [name for (name,) in self._tuples("SELECT name FROM sittings ORDER BY position")]

    def save_sittings(self, sittings: list[StoredSitting]) -> None:
        self._save("sittings", list(map(vars, sittings)))

    def clear_sitting(self, sitting: int) -> None:
        for table in ("results", "drift", "calibrations", "appearances"):
            self._run(f"DELETE FROM {table} WHERE sitting_id = :id", id=sitting)

    def delete_sitting(self, sitting: int) -> None:
        self.clear_sitting(sitting)
        self._run("DELETE FROM audit_sittings WHERE sitting_id = :id", id=sitting)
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

    def delete_results(self, sitting: int, contrasts: list[int]) -> None:
        """Without its digest, the next audit of the sitting records it afresh."""
        chosen = self._among("contrast_id", "contrasts")
        self._run(f"DELETE FROM results WHERE sitting_id = :id AND {chosen}", id=sitting, contrasts=contrasts)
        self._run("UPDATE sittings SET digest = '' WHERE id = :id", id=sitting)

    def groups(self, audit: int | None) -> list[tuple[str, str, str]]:
        """Each contrast's name, reference group and focal group."""
        used = f"SELECT contrast_id FROM results WHERE {in_audit(audit)} AND {tested_by(audit)}"
        return self._tuples(f"SELECT name, reference, focal FROM contrasts WHERE id IN ({used})", audit=audit)
