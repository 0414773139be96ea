"""Panels, their keys and their reviewers' answers."""

import json
from collections.abc import Mapping

from fairbank.bank.store.questions import Questions, named
from fairbank.bank.store.rows import Answer, Flag, PanelChoices, PanelQuestion
from fairbank.bank.store.statements import Ids, now
from fairbank.bank.view import Findings, PanelRecord, Review


class Panels(Questions):
    def panels(self) -> list[PanelRecord]:
        awaited = self._tuples("SELECT panel_id, reviewer FROM reviewers WHERE collected IS NULL ORDER BY reviewer")
        query = """
            SELECT *, (SELECT COUNT(*) FROM panel_questions WHERE panel_id = id) AS n_questions,
                (SELECT COUNT(*) FROM reviewers WHERE panel_id = id) AS n_reviewers,
                (SELECT COUNT(collected) FROM reviewers WHERE panel_id = id) AS n_returned
            FROM panels ORDER BY id
        """
        rows = self._rows(query)
        findings = self._findings({row["id"]: row["findings"] for row in rows if row["findings"]})
        return [
            PanelRecord(
                **row | {"findings": findings.get(row["id"])},
                awaited=[reviewer for panel, reviewer in awaited if panel == row["id"] and not row["closed"]],
            )
            for row in rows
        ]

    def reviews(self, item_ids: Ids = None) -> list[Review]:
        saw = f"SELECT panel_id FROM panel_questions WHERE {self._of_versions(item_ids)}"
        query = f"SELECT id, findings FROM panels WHERE findings IS NOT NULL AND id IN ({saw}) ORDER BY id"
        found = self._findings(dict(self._tuples(query, item_ids=item_ids))).values()
        return [one for findings in found for one in findings.reviews if item_ids is None or one.item_id in item_ids]

    def _findings(self, stored: Mapping[int, str]) -> dict[int, Findings]:
        """By panel, with the questions named as they are now."""
        found = {panel: Findings.model_validate_json(one) for panel, one in stored.items()}
        several = self.namesakes(list({one.item_id for its in found.values() for one in its.reviews})) if found else {}
        return {panel: its.model_copy(update={"reviews": named(its.reviews, several)}) for panel, its in found.items()}

    def add_panel(
        self, audit: int, design: str, choices: PanelChoices, key: Mapping[str, PanelQuestion], tokens: list[str]
    ) -> int:
        panel = self._add("panels", audit_id=audit, created=now(), design=design, choices=choices.model_dump_json())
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
        self._run(update, now=now() if answers else None, simulated=simulated, **who)

    def is_simulated(self, panel: int) -> bool:
        return bool(self._value("SELECT 1 FROM reviewers WHERE panel_id = :id AND simulated", id=panel))

    def close_panel(self, panel: int, findings: Findings | None) -> None:
        update = "UPDATE panels SET closed = :now, findings = :findings WHERE id = :id"
        self._run(update, now=now(), findings=findings and findings.model_dump_json(), id=panel)
