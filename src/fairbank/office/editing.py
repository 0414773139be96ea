"""Changing an audit.toml through the site. Its comments stay, and what is taken out becomes a comment."""

import copy
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable, Table

from fairbank.core import limits
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem
from fairbank.core.files import digest, write_file
from fairbank.office.confinement import confine, confine_matches
from fairbank.office.folder import Exam, Office
from fairbank.settings import Settings
from fairbank.settings.audit_file import parse_toml, read_settings_text, settings_from
from fairbank.settings.sections import as_list

_HIDDEN = "(hidden address {})"
_ADDRESS = re.compile(  # a setting's, even in a comment or a broken file; or any other with a password
    r"""\b(?:bank|webhook|smtp)["']?\s*=\s*(["'])\1*\s*(\w[\w+.-]*://(?:\\.|(?!\1).)+)"""
    r"""|\b(\w[\w+.-]{0,30}://[^\s"'/:]*:[^\s"'/]+@)"""
)
_STRING_OR_COMMENT = re.compile(r"""(?s:"{3}(?:\\.|.)*?"{3,5}|'{3}.*?'{3,5})|"(?:\\.|[^"\\])*"|'[^']*'|(#.*)""")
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
    def _addresses(self) -> dict[str, str]:
        """Those that may be secrets, each with its stand-in."""
        found = dict.fromkeys(one[2] or one[3] for one in _ADDRESS.finditer(self.text))
        return {address: _HIDDEN.format(number) for number, address in enumerate(found, 1)}

    @property
    def masked(self) -> "SettingsText":
        return SettingsText(_replaced(self.text, self._addresses))

    @property
    def shown_values(self) -> dict[str, Any]:
        """For the form, which has a field for the bank and none for [notify]."""
        values = self.values
        return values | ({"bank": _HIDDEN.format(1)} if "://" in str(values.get("bank")) else {})

    def unmasked(self, original: "SettingsText") -> "SettingsText":
        """A stand-in that had moved to the title, say, would put its address on show."""
        new = SettingsText(_replaced(self.text, {one: address for address, one in original._addresses.items()}))
        were = ""
        with suppress(InputError):
            were = original._on_show
        parse_toml(self.text, SETTINGS_FILE)  # first, so that a fault's place is in the text that was sent
        if any(new._on_show.count(address) > were.count(address) for address in original._addresses):
            raise InputError(Problem("A hidden address has been moved.", "Put it back, or take it out.", SETTINGS_FILE))
        return new

    @property
    def _on_show(self) -> str:
        return "\n".join([self.masked.text, *_shown_texts(self.values)])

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
            if _pruned(result.values) == _pruned(expected):  # tomlkit drops the comments of what it rebuilds
                lost = (found[1] for found in _STRING_OR_COMMENT.finditer(self.text) if found[1])
                return SettingsText(result.text + "".join(f"{one}\n" for one in lost if one not in result.text))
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
        write_settings(office, exam, old, new, exam.path.resolve())
        return True


def write_settings(office: Office, exam: Exam, old: SettingsText, new: SettingsText, to: Path) -> None:
    """If they are fit, and with the permissions, line endings and any byte order mark of the exam's file."""
    _vet(old, new, exam.path, office.folder)
    was = exam.path.read_bytes()
    text = new.text.replace("\n", "\r\n") if b"\r\n" in was else new.text
    content = text.encode("utf-8-sig" if was.startswith(BOM_UTF8) else "utf-8", errors="replace")
    write_file(to, content, mode=exam.path.stat().st_mode & 0o777)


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


def _replaced(text: str, replacements: dict[str, str]) -> str:
    for old in sorted(replacements, key=len, reverse=True):
        text = text.replace(old, replacements[old])
    return text


def _shown_texts(values: dict[str, Any]) -> Iterator[str]:
    """Every setting that a page or a report could show, each with its name."""
    for key, value in values.items():
        if key == "notify" and isinstance(value, dict):
            yield from (f"{name} = {one}" for name, one in value.items() if name not in ("webhook", "smtp"))
        elif key != "bank":
            yield f"{key} = {value}"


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
    if tables is not document.get("contrast") and (contrasts.removed or contrasts.added):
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
