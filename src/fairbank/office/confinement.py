"""What comes through the site may name nothing outside its folder. Whoever can edit audit.toml itself still may."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from fairbank import ingest
from fairbank.core.errors import SETTINGS_FILE, InputError, Problem, Problems, quoted
from fairbank.core.files import lies_within
from fairbank.ingest.folders import BANK_SUFFIXES
from fairbank.ingest.layouts.winsteps import anchor_files, data_files
from fairbank.settings import Settings
from fairbank.settings.sections import as_list

_FROM_A_SITTING = ("files.responses", "files.candidates", "files.items", "files.keys", "scale.iafile")
_FORBIDDEN = {
    "report.templates": "Templates are programs, so they cannot be named through the site.",
    **dict.fromkeys(
        ("notify.webhook", "notify.email", "notify.smtp", "notify.sender"),
        "Notices leave the machine, so their addresses cannot be given through the site.",
    ),
}
_ELSEWHERE = re.compile(r"^[/~]|[\\:\0]")  # the root, a home, a drive, a share or an address
_BY_HAND = "Take it out, or ask whoever runs this site to put it in audit.toml itself."


def setting_in(given: dict[str, Any], setting: str) -> Any:
    """The value of one such as "files.items", or None."""
    section, _, key = setting.rpartition(".")
    table = given.get(section) if section else given
    return table.get(key) if isinstance(table, dict) else None


def confine(old: dict[str, Any], new: dict[str, Any], exam: Path, top: Path) -> None:
    """Refuses what `old` did not have. It precedes validation, whose messages would tell which files exist."""
    known = set(_breaches(old, exam, top))
    Problems(problem for breach, problem in _breaches(new, exam, top).items() if breach not in known).raise_any()


def _breaches(given: dict[str, Any], exam: Path, top: Path) -> dict[tuple[str, str], Problem]:
    """By setting and value. Where a file's name leads depends on `sittings` too."""

    def values(setting: str) -> list[str]:
        return [str(value) for value in as_list(setting_in(given, setting)) if value is not None]

    outside = f"It names an address, a hidden file, or a place outside the folder {quoted(top.name)}."
    found = {(key, value): (rule, _BY_HAND) for key, rule in _FORBIDDEN.items() for value in values(key)}
    sittings = [exam / pattern.replace("**", ".") for pattern in values("sittings") or ["."]]
    starts = {key: [exam] for key in ("sittings", "bank", "report.logo")} | dict.fromkeys(_FROM_A_SITTING, sittings)
    for setting, folders in starts.items():
        for name in values(setting):
            if not _stays_within(name, folders, top):
                found[setting, name] = outside, _BY_HAND
            elif setting == "bank" and not name.lower().endswith(BANK_SUFFIXES):
                found[setting, name] = "A bank's name ends in .sqlite.", "Rename it."
    return {breach: Problem(*words, SETTINGS_FILE, breach[0]) for breach, words in found.items()}


def _stays_within(name: str, folders: list[Path], top: Path) -> bool:
    parts = PurePosixPath(name).parts
    climbs = next((at for at, part in enumerate(parts) if part != ".."), len(parts))
    if _ELSEWHERE.search(name) or any(part.startswith(".") for part in parts[climbs:]):
        return False
    is_plain = len(parts) == 1 and not climbs
    # From a sitting that audit.toml itself puts elsewhere, a plain name stays in that sitting.
    return all(lies_within(one / name, top) or (is_plain and not lies_within(one, top)) for one in folders)


def confine_matches(old: Settings | None, new: Settings, top: Path) -> None:
    """A glob that stays within the folder may still match a link that leads out of it."""

    def outside(settings: Settings | None) -> set[Path]:
        with suppress(InputError):
            found = ingest.find_sittings(settings, allow_none=True) if settings else []
            return {path for one in found for path in (one.folder, *one.paths) if not lies_within(path, top)}
        return set()

    known = outside(old)
    if any(path not in known and path.parent not in known for path in outside(new)):
        raise InputError(Problem(f"It leads outside the folder {quoted(top.name)}.", _BY_HAND, SETTINGS_FILE))


def confine_control_files(paths: Iterable[Path], top: Path) -> None:
    """A Winsteps control file names other files, and one within the folder may have been uploaded."""
    Problems(_straying([path for path in paths if lies_within(path, top)], top)).raise_any()


def _straying(paths: list[Path], top: Path) -> Iterator[Problem]:
    for path in paths:
        for named in (*data_files(path), *anchor_files(path)):
            if not lies_within(named, top):
                rule = f"It names {quoted(named.name)} in a place outside the exam's folder."
                yield Problem(rule, "Upload that file with it.", path.name)
