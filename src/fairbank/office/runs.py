"""Audits in the background. Each is a process of its own, which notes its progress in a file and holds a lock.

So any page can tell how far it has got, and one that was killed is told from one that is slow.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from fairbank import api
from fairbank.audit.execution import Fault, attempt
from fairbank.core.errors import Problem
from fairbank.core.files import dated_draft, rename_by_date, write_file
from fairbank.office.readings import give_way

_PROBE_SECONDS = 1  # the longest that a page could hold the lock, to see whether it is free
_STOP_SECONDS = 20


class Run(BaseModel):
    by: str
    started: datetime
    direct: bool
    state: Literal["running", "finished", "failed", "interrupted"] = "running"
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    fault: str = ""
    """In words that are safe to store."""
    problems: list[Problem] = []
    """These may quote a cell, so only the site that started the run has them, in memory."""


class Runs:
    """An exam has one at a time."""

    def __init__(self, folder: Path, *, direct: bool) -> None:
        self._folder, self._direct = folder, direct
        self._starting = threading.Lock()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._problems: dict[tuple[str, datetime], list[Problem]] = {}

    def start(self, exam: str, audit_file: Path, out: Path, by: str) -> bool:
        """False if one is running already. The report will be a dated folder in `out`."""
        with self._starting:
            if (last := self.last(exam)) and last.state == "running":
                return False
            note, run = self._note(exam), Run(by=by, direct=self._direct, started=datetime.now().astimezone())
            write_file(note, run.model_dump_json().encode())
            command = [sys.executable, "-P", "-m", __name__, str(audit_file), str(out), str(note)]
            self._children[exam] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
            threading.Thread(target=self._listen, args=(exam, run.started), daemon=True).start()
            return True

    def last(self, exam: str) -> Run | None:
        if not self._note(exam).exists():
            return None
        is_alive = exam in self._children or _is_held(self._note(exam))  # first, for it may end as we read
        try:
            run = Run.model_validate_json(self._note(exam).read_bytes())
        except (OSError, ValueError):
            return None
        if exam in self._children:
            run.state = "running"  # until we have heard its problems
        elif run.state == "running" and not is_alive:
            run.state = "interrupted"
        run.problems = self._problems.get((exam, run.started), [])
        return run

    def stop(self) -> None:
        for child in list(self._children.values()):
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_SECONDS)

    def _note(self, exam: str) -> Path:
        return self._folder / f"{exam}.json"

    def _listen(self, exam: str, started: datetime) -> None:
        said = self._children[exam].communicate()[0]
        with suppress(ValueError):
            self._problems[exam, started] = [Problem(**one) for one in json.loads(said)]
        del self._children[exam]


def _lock_of(note: Path, timeout: float) -> FileLock:
    return FileLock(note.with_suffix(".lock"), timeout=timeout, mode=0o600)


def _is_held(note: Path) -> bool:
    try:
        with _lock_of(note, 0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def _audit(audit_file: Path, out: Path, note: Path) -> None:
    run = Run.model_validate_json(note.read_bytes())

    def progress(stage: str, done: int, total: int) -> None:
        run.stage, run.done, run.total = stage, done, total
        write_file(note, run.model_dump_json().encode())

    def work() -> None:
        outcome = api.run_audit(audit_file, dated_draft(out), direct=run.direct, progress=progress)
        rename_by_date(outcome.out, out, outcome.manifest.created)

    fault = attempt(work)
    run.state, run.fault = ("failed", str(fault)) if isinstance(fault, Fault) else ("finished", "")
    progress("", 0, 0)
    if isinstance(fault, Fault):
        with suppress(OSError):  # the site has gone
            os.write(sys.stdout.fileno(), json.dumps([asdict(one) for one in fault.problems[:200]]).encode())


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the work is cleaned up
    give_way()
    audit_file, out, note = map(Path, sys.argv[1:])
    with suppress(Timeout, KeyboardInterrupt), _lock_of(note, _PROBE_SECONDS):
        _audit(audit_file, out, note)
