"""The one way that fairbank writes files: whole or not at all, for their owner only, and never over other people's.

`write_file` writes one file. `publishing` puts a set of files into a folder all at once. That folder cannot be swapped
whole, since it may be the user's own. Instead each name briefly becomes a link through one pointer, the pointer moves
from the old files to the new, and the new files replace the links. At every instant all names show one generation, and
at rest they are ordinary files. A swap that is refused is undone, and the next run finishes one that was killed.
"""

import glob
import hashlib
import itertools
import json
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from fairbank.core.errors import FileInUseError, InputError, Problem

WORKSHOP = ".fairbank"
_LEDGER = f"{WORKSHOP}/written.json"  # name -> SHA-256 of what we last wrote there
_SWAP = f"{WORKSHOP}/swap"
_OPENING_BYTES = 1 << 20

_log = logging.getLogger(__name__)


def sha256(content: Path | bytes) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*facts: object) -> str:
    """Of anything that JSON can hold. Banks store these, so the encoding cannot change."""
    return sha256(json.dumps(facts, sort_keys=True, default=str).encode())


def path_from(folder: Path, path: Path) -> str:
    """The way from the folder to the path. Between Windows' drives there is none, so the path is then absolute."""
    try:
        return os.path.relpath(path, folder)
    except ValueError:
        return str(path.absolute())


def lies_within(path: Path, *folders: Path) -> bool:
    """Wherever `..` and links lead."""
    return any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)) for folder in folders)


def private_folder(folder: Path) -> Path:
    """Create the folder, and any that are missing above it, for their owner only."""
    for path in (*reversed(folder.parents), folder):
        if not path.is_dir():
            path.mkdir(mode=0o700, exist_ok=True)
    return folder


def check_writable(folder: Path) -> None:
    """Refuse a hopeless output folder before any work is done, without creating it."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(Problem("This is not a folder.", "Name a folder with `out=`.", str(nearest)))
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(Problem("This folder cannot be written to.", "Name another with `out=`.", str(nearest)))


def write_output(path: Path, content: bytes, *, replaces: Callable[[bytes], bool] | None = None) -> None:
    """Write a file where a user asked for it. See `check_output` for what it may replace."""
    check_output(path, replaces=replaces)
    write_file(path, content)


def check_output(path: Path, *, replaces: Callable[[bytes], object] | None = None) -> None:
    """Refuse a name that is taken, unless `replaces` knows the file by its opening bytes as an earlier such output."""
    check_writable(path.parent)
    if not os.path.lexists(path):
        return
    if replaces and path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if replaces(file.read(_OPENING_BYTES)):
                return
    rule = "This exists already, and is not an earlier output of the same kind." if replaces else "This exists already."
    raise InputError(Problem(rule, "It was left alone. Move it, or give another name.", str(path)))


def write_file(path: Path, content: bytes | Iterable[bytes], *, mode: int = 0o600) -> None:
    """Write a file whose name is ours. Its draft is in plain sight, and the next write clears one left by a kill."""
    private_folder(path.parent)
    _remove_drafts(path)
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        _seal(draft)
        draft.chmod(mode)
        with _explaining_refusal(path):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_file(path: Path) -> None:
    """Remove a file of ours, if it is there, and any draft of it."""
    _remove_drafts(path)
    path.unlink(missing_ok=True)


def _remove_drafts(path: Path) -> None:
    for abandoned in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        abandoned.unlink(missing_ok=True)


def _seal(path: Path) -> None:
    """Make the file private, and make sure that it is on the disk before anything points to it."""
    path.chmod(0o600)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _explaining_refusal(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise FileInUseError(error.errno, error.strerror, str(path)) from error


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files appear together in `out` if the block ends well.

    The block holds the folder's lock: a second run waits, and the block may safely read what `out` holds now.
    """
    out = out.resolve()
    with FileLock(workshop(out) / "publish.lock", mode=0o600):
        _finish_swap(out)
        new = private_folder(out / _SWAP / "new")
        try:
            yield new
            _plan_swap(out, new)
        finally:
            _finish_swap(out)


def workshop(out: Path) -> Path:
    """The hidden folder for our locks, ledger and work in progress."""
    check_writable(out)
    return private_folder(out / WORKSHOP)


def dated_draft(out: Path) -> Path:
    """A hidden name for a folder that will appear in `out` once it is whole. One left by a kill is cleared."""
    draft = workshop(out) / "dated"
    shutil.rmtree(draft, ignore_errors=True)
    return draft


def rename_by_date(draft: Path, out: Path, time: datetime) -> Path:
    stamp = f"{time:%Y-%m-%d_%H%M%S}"
    names = itertools.chain([stamp], (f"{stamp}-{number}" for number in itertools.count(2)))
    return draft.rename(next(out / name for name in names if not (out / name).exists()))


def _plan_swap(out: Path, new: Path) -> None:
    """Do all that needs disk space, then write the plan."""
    written = {name: sha256(new / name) for name in _names(new)}
    _refuse_taken_names(out, list(written))
    ledger: dict[str, str] = _read_json(out / _LEDGER) or {}

    def is_ours(name: str) -> bool:
        with _explaining_refusal(out / name):
            return (out / name).is_file() and sha256(out / name) in (ledger.get(name), written.get(name))

    for name in written:
        if (out / name).is_file() and not is_ours(name):
            _keep_aside(out, new, name)
    rewritten = {PurePosixPath(name).parent for name in written} - {PurePosixPath()}
    stale = [name for name in ledger.keys() - written if PurePosixPath(name).parent in rewritten and is_ours(name)]
    private_folder((new / _LEDGER).parent)
    (new / _LEDGER).write_text(json.dumps(ledger | written), encoding="utf-8")

    names = _names(new)
    for name in names:
        _seal(new / name)
        private_folder((out / name).parent)
    for name in names + stale:
        if (out / name).exists():
            _back_up(out / name, out / _SWAP / "old" / name)
    write_file(out / _SWAP / "plan.json", json.dumps({"names": names, "stale": stale}).encode())


def _refuse_taken_names(out: Path, names: list[str]) -> None:
    folders = {out / parent for name in names for parent in PurePosixPath(name).parents}
    taken = [path for path in folders if path.is_symlink() or path.is_file()]
    taken += [out / name for name in names if (out / name).is_dir()]
    if taken:
        rule, remedy = "The output needs this name.", "Rename it, or name another folder with `out=`."
        raise InputError(Problem(rule, remedy, str(path)) for path in sorted(taken))


def _keep_aside(out: Path, new: Path, name: str) -> None:
    """Someone else wrote or edited this file, so it lives on under another name."""
    path = out / name
    choices = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
    kept = next(choice for choice in choices if not os.path.lexists(choice))
    shutil.copy2(path, new / kept.relative_to(out))
    _log.warning("%s is not as fairbank wrote it, so it is kept as %s.", path, kept.name)


def _back_up(path: Path, backup: Path) -> None:
    """A copy, because Windows would not let us delete a hard link to a file that is open."""
    private_folder(backup.parent)
    shutil.copy2(path, backup)


def _finish_swap(out: Path) -> None:
    """Carry out the plan or its undoing, from wherever it was interrupted, and clear away the work in progress."""
    swap = out / _SWAP
    try:
        if plan := _read_json(swap / "plan.json"):
            _swap(out, plan["names"], plan["stale"])
            (swap / "plan.json").unlink()
    except FileInUseError:
        (swap / "plan.json").replace(swap / "undo.json")
        raise
    finally:
        if plan := _read_json(swap / "undo.json"):
            _undo(out, plan["names"] + plan["stale"])
        if swap.exists() and not (swap / "plan.json").exists():
            shutil.rmtree(swap)


def _swap(out: Path, names: list[str], stale: list[str]) -> None:
    new = out / _SWAP / "new"
    with suppress(OSError):  # a file system without links gets the renames alone
        _switch_through_links(out, names + stale)
    for name in _names(new):
        private_folder((out / name).parent)
        with _explaining_refusal(out / name):
            (new / name).replace(out / name)
    for name in stale:
        with _explaining_refusal(out / name):
            (out / name).unlink(missing_ok=True)


def _undo(out: Path, names: list[str]) -> None:
    """The old files stay until the end, so that this can be done again after a kill."""
    swap = out / _SWAP
    for name in names:
        path, old = out / name, swap / "old" / name
        if not old.exists():
            path.unlink(missing_ok=True)
        elif path.is_symlink() or not (path.exists() and sha256(path) == sha256(old)):
            shutil.copy2(old, swap / "restored")
            (swap / "restored").replace(path)
    (swap / "undo.json").unlink()


def _switch_through_links(out: Path, names: list[str]) -> None:
    swap = out / _SWAP
    pointer = swap / "current"
    if pointer.resolve() != swap / "new":
        _link(swap, pointer, swap / "old")
        for name in names:
            _link(swap, out / name, pointer / name)
        _link(swap, pointer, swap / "new")


def _link(swap: Path, path: Path, target: Path) -> None:
    draft = swap / "link"
    draft.unlink(missing_ok=True)
    draft.symlink_to(path_from(path.parent, target), target_is_directory=target.parent == swap)
    draft.replace(path)


def _names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.exists() else None
