"""Questions: their versions, their text, and what tells apart those that share an id."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from fairbank.bank.store.rows import PanelQuestion, Version
from fairbank.bank.store.statements import Ids, Statements, in_audit
from fairbank.bank.store.wordings import id_key, stem_key, wording
from fairbank.bank.view import OfVersion

_Record = TypeVar("_Record", bound=OfVersion)


class Questions(Statements):
    def item_ids(self) -> dict[int, str]:
        """By the version's id."""
        return dict(self._tuples("SELECT id, item_id FROM versions"))

    def later_questions(self, item_ids: Ids = None) -> list[tuple[int, str, int, int]]:
        """The versions of any question but the first to have its id: id, item id, number and question."""
        query = f"SELECT id, item_id, number, question FROM versions WHERE question > 1 AND {self._of(item_ids)}"
        return self._tuples(query, item_ids=item_ids)

    def namesakes(self, item_ids: Ids = None) -> dict[tuple[str, int], str]:
        """By id and version, what tells its question from the others that have this id and a sitting or a decision."""
        query = f"""
            SELECT item_id, number, question, s.name, v.id IN (SELECT version_id FROM decisions) FROM versions v
            LEFT JOIN appearances ON version_id = v.id LEFT JOIN sittings s ON s.id = sitting_id
            WHERE item_id IN (SELECT item_id FROM versions WHERE question > 1 AND {self._of(item_ids)})
            ORDER BY s.id IS NULL, s.position
        """
        rows, first = self._tuples(query, item_ids=item_ids), dict[str, dict[int, str | None]]()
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
            JOIN sittings s ON s.id = sitting_id WHERE {in_audit(audit)}
        """
        several = self.namesakes()
        return [
            (item, question, sitting, OfVersion(item_id=item, version=number, which=several[item, number]).label)
            for item, number, question, sitting in (self._tuples(query, audit=audit) if several else ())
            if (item, number) in several
        ]

    def _told_apart(self, records: list[_Record]) -> list[_Record]:
        return named(records, self.namesakes(list({one.item_id for one in records})) if records else {})

    def spelling(self, item_id: str) -> str | None:
        """The bank's own, if it has this id."""
        query = "SELECT item_id FROM wordings JOIN versions ON id = version_id WHERE id_key = :key ORDER BY id"
        spellings: list[str] = [one for (one,) in self._tuples(query, key=id_key(item_id))]
        return item_id if item_id in spellings else next(iter(spellings), None)

    def ids_around(self, item_id: str) -> dict[str, str]:
        """By their keys, those that would be its neighbours in a sorted list."""
        side = "SELECT id_key, item_id FROM wordings JOIN versions ON id = version_id WHERE id_key {} LIMIT 200".format
        sides = side("< :key ORDER BY id_key DESC"), side("> :key ORDER BY id_key")
        return dict(row for query in sides for row in self._tuples(query, key=id_key(item_id)))

    def ids_like(self, item_ids: Iterable[str], stems: Iterable[str]) -> list[str]:
        """Of the questions that have one of these ids, however it is spelt, or one of these stems."""
        query = f"""
            SELECT DISTINCT item_id FROM wordings JOIN versions ON id = version_id
            WHERE {self._among("id_key", "ids")} OR {self._among("stem_key", "stems")}
        """
        found = self._tuples(query, ids=list(map(id_key, item_ids)), stems=list(map(stem_key, stems)))
        return [item_id for (item_id,) in found]

    def versions(self, item_ids: Ids = None) -> list[Version]:
        found = self._rows(f"SELECT * FROM versions WHERE {self._of(item_ids)} ORDER BY id", item_ids=item_ids)
        return [Version(**row) for row in found]

    def save_versions(self, versions: list[Version], images: Mapping[str, Path]) -> None:
        for digest in {version.image for version in versions if version.image}:
            if not self._value("SELECT 1 FROM images WHERE digest = :digest", digest=digest):
                self._insert("images", [{"digest": digest, "content": images[digest].read_bytes()}])
        self._save("versions", list(map(vars, versions)))
        self.save_wordings(versions)

    def save_wordings(self, versions: list[Version]) -> None:
        self._run(f"DELETE FROM wordings WHERE {self._among('version_id', 'ids')}", ids=[one.id for one in versions])
        self._insert("wordings", list(map(wording, versions)))

    def image(self, digest: str) -> bytes:
        return bytes(self._value("SELECT content FROM images WHERE digest = :digest", digest=digest))

    def appearances(self) -> list[tuple[int, int, int, float | None]]:
        """The sitting's and the version's ids, the candidates given it, and its facility."""
        return self._tuples("SELECT sitting_id, version_id, n_given, facility FROM appearances")

    def questions(self, audit: int | None) -> list[PanelQuestion]:
        query = f"""
            SELECT v.*, MAX(topic) AS topic, COALESCE(AVG(facility), 0) AS facility
            FROM versions v JOIN appearances ON version_id = v.id WHERE {in_audit(audit)} GROUP BY v.id ORDER BY v.id
        """
        return [PanelQuestion(**row) for row in self._rows(query, audit=audit)]


def named(records: list[_Record], namesakes: Mapping[tuple[str, int], str]) -> list[_Record]:
    return [
        one
        if (which := namesakes.get((one.item_id, one.version), "")) == one.which
        else one.model_copy(update={"which": which})
        for one in records
    ]
