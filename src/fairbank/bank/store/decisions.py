"""The ledger's rows. What follows from them is in `bank.ledger`."""

from fairbank.bank.store.evidence import FLAGGED_USES
from fairbank.bank.store.questions import Questions
from fairbank.bank.store.rows import Version
from fairbank.bank.store.sittings import Sittings
from fairbank.bank.store.statements import Ids, now
from fairbank.bank.view import Action, Decision, Grounds


class Decisions(Questions, Sittings):
    def decisions(self, item_ids: Ids = None) -> list[Decision]:
        """Oldest first."""
        query = f"""
            SELECT d.id, item_id, number AS version, question, action, decided, decided_by, reason
            FROM decisions d JOIN versions v ON v.id = version_id WHERE {self._of(item_ids)} ORDER BY d.id
        """
        return self._told_apart([Decision(**row) for row in self._rows(query, item_ids=item_ids)])

    def grounds(self, decision: int) -> Grounds:
        return Grounds.model_validate_json(self._value("SELECT evidence FROM decisions WHERE id = :id", id=decision))

    def add_decision(self, version: Version, action: Action, by: str, reason: str, grounds: Grounds) -> Decision:
        row = {"version_id": version.id, "audit_id": self.last_audit()[0], "action": action, "decided": now()}
        self._add("decisions", **row, decided_by=by, reason=reason, evidence=grounds.model_dump_json())
        return self.decisions([version.item_id])[-1]

    def current_versions(self, item_ids: Ids) -> dict[tuple[str, int], int]:
        """The number of the version in its latest sitting, by id and question, for each id that has a decision."""
        decided = f"SELECT item_id FROM decisions JOIN versions w ON w.id = version_id WHERE {self._of(item_ids)}"
        query = "SELECT item_id, question, number FROM versions JOIN pooled ON version_id = id WHERE is_current"
        return {row[:2]: row[2] for row in self._tuples(f"{query} AND item_id IN ({decided})", item_ids=item_ids)}

    def flagged_since(self, item_ids: Ids) -> set[int]:
        """The ids of the decisions whose version was flagged in a sitting that the bank first saw after them."""
        query = f"{FLAGGED_USES} AND r.version_id = d.version_id AND s.first_audit_id > d.audit_id"
        query = f"SELECT id FROM decisions d WHERE {self._of_versions(item_ids)} AND EXISTS ({query})"
        return {number for (number,) in self._tuples(query, item_ids=item_ids)}

    def used_since(self, audit: int) -> list[tuple[int, str, int, str]]:
        """A decision's id, and its question's id, version and sitting, where the bank first saw that sitting later."""
        query = """
            SELECT d.id, used.item_id, used.number, s.name FROM decisions d
            JOIN versions decided ON decided.id = d.version_id JOIN versions used ON used.item_id = decided.item_id
            JOIN appearances a ON a.version_id = used.id JOIN sittings s ON s.id = a.sitting_id
            WHERE s.last_audit_id = :audit AND s.first_audit_id > d.audit_id ORDER BY d.id, s.position
        """
        return self._tuples(query, audit=audit)
