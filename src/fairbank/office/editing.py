"""Changing an audit.toml through the site. Its comments stay, and what is taken out becomes a comment."""

import copy
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable, Table

from fairbank.core import limits
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem
from fairbank.core.files import digest, write_file
from fairbank.office.confinement import confine, confine_matches, setting_in
from fairbank.office.folder import Exam, Office
from fairbank.settings import Settings
from fairbank.settings.audit_file import parse_toml, read_settings_text, settings_from
from fairbank.settings.sections import as_list

HIDDEN = "(an address, which the site does not show)"
_ADDRESSES = ("bank", "notify.webhook", "notify.smtp")  # they may hold a password
_FROM, _TO = "\0", "\1"  # round what becomes a comment. TOML allows neither
_STAND_IN = {"name": "-", "column": "-", "continuous": True}

Changes = Mapping[str, Any]
"""By setting, such as "columns.items", its new value. None takes it out."""


@dataclass(frozen=True)
class SettingsText:
    text: str

    @classmethod
    def of(cls, exam: Exam) -> "SettingsText":
        return cls(read_settings_text(exam.path))

    @property
    def edition(self) -> str:
        """A form carries this, so that it cannot undo a change that it never showed."""
        return digest(self.text)

    @property
    def values(self) -> dict[str, Any]:
        return parse_toml(self.text, SETTINGS_FILE)

    @property
    def addresses(self) -> dict[str, str]:
        with suppress(InputError):
            values = {setting: str(setting_in(self.values, setting)) for setting in _ADDRESSES}
            return {setting: value for setting, value in values.items() if "://" in value}
        return {}

    @property
    def masked(self) -> "SettingsText":
        return self.changed(dict.fromkeys(self.addresses, HIDDEN)) if self.addresses else self

    def unmasked(self, original: "SettingsText") -> "SettingsText":
        values = self.values
        return self.changed({key: was for key, was in original.addresses.items() if setting_in(values, key) == HIDDEN})

    def settings(self, path: Path) -> Settings:
        """A draft may have no contrast yet."""
        if (values := self.values).get("contrast"):
            return settings_from(values, path)
        return settings_from(values | {"contrast": _STAND_IN}, path).model_copy(update={"contrast": ()})

    def changed(self, changes: Changes, contrasts: "ContrastChanges | None" = None) -> "SettingsText":
        contrasts, expected = contrasts or ContrastChanges(), copy.deepcopy(self.values)
        _apply(expected, changes, contrasts)
        with suppress(InputError, ValueError, LookupError, TypeError, AttributeError):
            document = tomlkit.parse(self.text if self.text.endswith("\n") else f"{self.text}\n")
            _apply(document, changes, contrasts)
            result = SettingsText(re.sub(f"{_FROM}(.*?){_TO}", _as_comment, document.as_string(), flags=re.DOTALL))
            if _pruned(result.values) == _pruned(expected):
                return result
        rule = "The form cannot make this change to the file as it is written."
        raise InputError(Problem(rule, "Edit it as text.", SETTINGS_FILE))


@dataclass
class ContrastChanges:
    """The contrasts are numbered from 0, as the file has them."""

    edited: dict[int, Changes] = field(default_factory=dict)
    removed: list[int] = field(default_factory=list)
    added: list[Changes] = field(default_factory=list)


def save_settings(office: Office, exam: Exam, edition: str, new: SettingsText) -> bool:
    """False if the file says that already."""
    with office.lock("files"):
        old = SettingsText.of(exam)
        if new.text == old.text:
            return False
        if old.edition != edition:
            raise stale()
        _vet(old, new, exam.path, office.folder)
        path = exam.path.resolve()
        write_file(path, new.text.encode(errors="replace"), mode=path.stat().st_mode & 0o777)
        return True


def stale() -> InputError:
    rule = "Someone else has changed the settings since this page was opened, so yours were not saved."
    return InputError(Problem(rule, "The page now shows theirs. Make your change again.", SETTINGS_FILE))


def _vet(old: SettingsText, new: SettingsText, path: Path, top: Path) -> None:
    if len(new.text.encode(errors="replace")) > limits.SETTINGS_BYTES:
        raise InputError(Problem(f"It is over {limits.SETTINGS_BYTES >> 20} MiB.", "Shorten it.", SETTINGS_FILE))
    values, settings = {}, None
    with suppress(InputError):  # the change may be what mends it
        values = old.values
        settings = old.settings(path)
    confine(values, new.values, path.parent, top)
    confine_matches(settings, new.settings(path), top)


def _apply(document: Any, changes: Changes, contrasts: ContrastChanges) -> None:
    """To plain values and to tomlkit's document alike, so that the one can vouch for the other."""
    for setting, value in changes.items():
        section, _, key = setting.rpartition(".")
        if section and section not in document and value is not None:
            document[section] = {}
        _set(document.get(section, {}) if section else document, key, value)
    if not (contrasts.edited or contrasts.removed or contrasts.added):
        return
    tables = as_list(document.get("contrast", []))
    for number, own in contrasts.edited.items():
        for key, value in own.items():
            _set(tables[number], key, value)
    for number in sorted(contrasts.removed, reverse=True):
        _take_out(tables, number)
    for new in contrasts.added:
        tables.append({key: value for key, value in new.items() if value is not None})
    if tables is not document.get("contrast"):
        document["contrast"] = tables


def _set(table: Any, key: str, value: Any) -> None:
    if value is None:
        if key in table:
            _take_out(table, key)
    elif isinstance(value, dict) and isinstance(old := table.get(key), dict):
        for name in [*old, *(name for name in value if name not in old)]:
            if old.get(name) != value.get(name):
                _set(old, name, value.get(name))
    else:
        inner = table[key].as_string() if hasattr(table.get(key), "as_string") else ""
        table[key] = _inline(value) if isinstance(value, dict) and isinstance(table, Table) else value
        if "\n" in inner and "#" in inner:  # a list with comments among its lines
            table[key].trivia.indent += f"{_FROM}{key} = {inner}\n{_TO}"


def _inline(values: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _take_out(holder: Any, key: Any) -> None:
    if isinstance(holder, AoT):
        _comment_out(holder[key])
    elif isinstance(holder, Table | tomlkit.TOMLDocument):
        _comment_out(holder.item(key))
    else:
        del holder[key]


def _comment_out(item: Any) -> None:
    item.trivia.indent += _FROM
    item.trivia.trail += _TO
    for _, inner in item.value.body if isinstance(item, Table) else ():
        if not isinstance(inner, tomlkit.items.Whitespace | tomlkit.items.Comment | tomlkit.items.Null):
            _comment_out(inner)


def _as_comment(found: re.Match[str]) -> str:
    return "".join(f"# {line}" if line.strip() else line for line in found[1].splitlines(keepends=True))


def _pruned(values: dict[str, Any]) -> dict[str, Any]:
    """Without the sections that have nothing left in them, and with a lone contrast as a list of one."""
    contrasts: Sequence[Any] = as_list(values.get("contrast", []))
    return {key: value for key, value in values.items() if value != {}} | {"contrast": contrasts}
