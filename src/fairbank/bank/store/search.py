"""The register, which has a row for each question as it stands, and searching it. `bank.register` keeps it true."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from fairbank.bank.store.evidence import FLAGGED
from fairbank.bank.store.questions import Questions
from fairbank.bank.store.rows import Row
from fairbank.bank.store.statements import Ids
from fairbank.bank.store.wordings import excerpt, place, search_words
from fairbank.bank.view import QuestionSummary

_ORDER = "place, item_id, question"


class Entry(NamedTuple):
    """A row of the register."""

    version_id: int  # the current one
    item_id: str
    question: int
    n_sittings: int
    topic: str
    verdicts: str  # a `verdict_tag` for each that a search should find
    status: str
    awaiting: str  # the numbers of its versions whose flags await a decision, with spaces between
    drifted: bool


@dataclass(frozen=True)
class Filters:
    """One that is empty lets every question through."""

    text: str
    verdict: str | None
    contrast: str | None
    status: str | None
    topic: str | None
    sitting: str | None
    awaiting: bool
    drifted: bool


def verdict_tag(contrast: int, verdict: str) -> str:
    return f" {contrast}:{verdict}"


class Search(Questions):
    # Keeping the register

    def uses(self, item_ids: Ids) -> list[tuple[int, str]]:
        """A version's id and its topic, for each time that it was set, in the sittings' order."""
        query = f"""
            SELECT version_id, topic FROM appearances JOIN sittings s ON s.id = sitting_id
            WHERE {self._of_versions(item_ids)} ORDER BY s.position
        """
        return self._tuples(query, item_ids=item_ids)

    def version_names(self, item_ids: Ids) -> dict[int, tuple[str, int]]:
        """Each one's item id and number, by its own id."""
        query = f"SELECT id, item_id, number FROM versions WHERE {self._of(item_ids)}"
        return {row[0]: row[1:] for row in self._tuples(query, item_ids=item_ids)}

    def pooled_verdicts(self, item_ids: Ids) -> list[tuple[int, int, str, bool, bool]]:
        """The version's and the contrast's ids, the verdict, and whether it is flagged anywhere, and is current."""
        query = f"""
            SELECT version_id, contrast_id, verdict, {FLAGGED}, is_current FROM pooled
            WHERE {self._of_versions(item_ids)} ORDER BY version_id, contrast_id
        """
        return self._tuples(query, item_ids=item_ids)

    def replace_entries(self, entries: list[Entry], item_ids: Ids) -> None:
        lacking = self._clear_outdated("register", Entry._fields, entries, item_ids)
        self._insert("register", [one._asdict() | {"place": place(one.item_id)} for one in lacking])

    def replace_menus(self, **menus: Iterable[str]) -> None:
        self._run("DELETE FROM menus")
        self._insert("menus", [{"menu": menu, "choice": one} for menu, choices in menus.items() for one in choices])

    # Reading it

    def menu(self, name: str) -> list[str]:
        found = self._tuples("SELECT choice FROM menus WHERE menu = :name", name=name)
        return sorted((choice for (choice,) in found), key=lambda choice: (place(choice), choice))

    def n_questions(self) -> int:
        return int(self._value("SELECT COUNT(*) FROM register"))

    def awaiting_versions(self) -> list[set[tuple[str, int]]]:
        """For each question that awaits a decision, the id and number of each version that does."""
        found = self._tuples("SELECT item_id, awaiting FROM register WHERE awaiting <> ''")
        return [{(item_id, int(number)) for number in numbers.split()} for item_id, numbers in found]

    def search(self, filters: Filters, offset: int, limit: int) -> tuple[int, list[QuestionSummary]]:
        """How many questions match, and one page of them."""
        source, values = self._matching(filters)
        exact = self.spelling(filters.text) if filters.text.strip() else None
        order = f"item_id <> :exact, {_ORDER}" if exact else _ORDER
        # The text is read once for both answers. Without text, the indexes give each more quickly by itself.
        found = f"WITH found AS MATERIALIZED (SELECT version_id, {_ORDER} {source})" if filters.text.strip() else ""
        source = "FROM found" if found else source
        page = f"SELECT version_id {source} ORDER BY {order} LIMIT :limit OFFSET :offset"
        query = f"{found} SELECT COUNT(*), NULL {source} UNION ALL SELECT NULL, version_id FROM ({page}) AS page"
        rows = self._tuples(query, **values, exact=exact, limit=limit, offset=offset)
        total = next(count for count, version in rows if version is None)
        return total, self._summaries([version for _, version in rows if version is not None], order, exact)

    def _matching(self, filters: Filters) -> tuple[str, Row]:
        """The FROM and WHERE clauses, and their values."""
        words = {f"word{at}": _containing(word) for at, word in enumerate(search_words(filters.text))}
        tags = {f"tag{at}": _containing(tag) for at, tag in enumerate(self._tags(filters))}
        was_set = """
            SELECT item_id, question FROM versions WHERE id IN (
                SELECT version_id FROM appearances WHERE sitting_id IN (SELECT id FROM sittings WHERE name = :sitting)
            )
        """
        conditions = {
            "status = :status": filters.status,
            "topic = :topic": filters.topic,
            f"(item_id, question) IN ({was_set})": filters.sitting,
            "awaiting <> ''": filters.awaiting,
            "drifted": filters.drifted,
            f"({' OR '.join(f'verdicts LIKE :{name}' for name in tags)})": tags,
            " AND ".join(f"words LIKE :{name} ESCAPE '!'" for name in words): words,
        }
        chosen = " AND ".join(condition for condition, wanted in conditions.items() if wanted) or "TRUE"
        tables = "register JOIN wordings USING (version_id)" if words else "register"
        return f"FROM {tables} WHERE {chosen}", vars(filters) | words | tags

    def _tags(self, filters: Filters) -> list[str]:
        """Any of them will do. A contrast whose groups have changed has several ids."""
        if not filters.contrast:
            return [f":{filters.verdict}"] if filters.verdict else []
        found = self._tuples("SELECT id FROM contrasts WHERE name = :name", name=filters.contrast)
        return [verdict_tag(contrast, filters.verdict or "") for (contrast,) in found]

    def _summaries(self, versions: list[int], order: str, exact: str | None) -> list[QuestionSummary]:
        chosen, verdicts = self._among("version_id", "versions"), dict[int, dict[str, str]]()
        query = f"""
            SELECT version_id, name, verdict FROM pooled JOIN contrasts c ON c.id = contrast_id
            WHERE is_current AND {chosen} ORDER BY c.id
        """
        for version, contrast, verdict in self._tuples(query, versions=versions):
            verdicts.setdefault(version, {})[contrast] = verdict
        query = f"""
            SELECT register.*, number AS version, stem FROM register JOIN versions USING (item_id, question)
            WHERE id = version_id AND {chosen} ORDER BY {order}
        """
        found = [
            QuestionSummary(
                **row | {"verdicts": verdicts.get(row["version_id"], {}), "awaiting": bool(row["awaiting"])},
                is_flagged=":flagged" in row["verdicts"],
                excerpt=excerpt(row["stem"]),
            )
            for row in self._rows(query, versions=versions, exact=exact)
        ]
        return self._told_apart(found)


def _containing(text: str) -> str:
    return f"%{re.sub('[!%_]', lambda special: f'!{special[0]}', text)}%"
