"""The bank's questions, held in memory to tell which of them are in a sitting or in a draft paper."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairbank.bank.store.rows import CONTENT, Row, Version, plain
from fairbank.core.spelling import name_key

if TYPE_CHECKING:  # an audit with no bank loads no database library
    from fairbank.bank.store import Transaction


class Catalogue:
    def __init__(self, store: Transaction | None, item_ids: list[str] | None = None) -> None:
        """With no store it starts empty, for an audit that has no bank. With `item_ids`, it is only for looking up."""
        self.by_id = {version.id: version for version in (store.versions(item_ids) if store else ())}
        self.unsaved: dict[int, Version] = {}
        self._by_item: dict[str, list[Version]] = {}
        for version in self.by_id.values():
            self.versions_of(version.item_id).append(version)
        self._last_id = max(self.by_id, default=0)
        self._store = store

    def versions_of(self, item_id: str) -> list[Version]:
        return self._by_item.setdefault(name_key(item_id), [])

    def next_question(self, item_id: str) -> int:
        return 1 + max((version.question for version in self.versions_of(item_id)), default=0)

    def move(self, version: Version, question: int) -> None:
        """Its decisions go with it."""
        version.question, self.unsaved[version.id] = question, version

    def hand_on_decisions(self, version: Version, question: int) -> None:
        """Its question came of a bad file, and proves to be this other one."""
        its = [one for one in self.versions_of(version.item_id) if one.question == version.question]
        decisions = self._store.decisions([version.item_id]) if self._store else []
        if {one.number for one in its} & {one.version for one in decisions}:
            for one in its:
                self.move(one, question)

    def resolve(self, item: Row, likely: Version | None) -> Version:
        """The version of `likely`'s question that the item is, new if need be. Without `likely`, a new question's."""
        versions = self.versions_of(item["item_id"])
        question = likely.question if likely else self.next_question(item["item_id"])
        for found in filter(None, [likely, *reversed(versions)]):
            if found.question == question and not found.differences(item):
                break
        else:
            self._last_id += 1
            item_id = versions[0].item_id if versions else item["item_id"]
            found = Version(self._last_id, item_id, len(versions) + 1, question=question)
            versions.append(found)
            self.unsaved[found.id] = found
        for part in (*CONTENT, "image_path"):
            if (known := getattr(found, part)) == (given := item[part]) or not given:
                continue
            held, offered = plain(part, known), plain(part, given)
            if not held or (part in ("stem", "options") and len(offered) > len(held)):  # with its pictures, or NA
                setattr(found, part, given)
                self.unsaved[found.id] = found
        return found
