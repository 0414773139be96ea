"""Reading an exam's files for a page, in a process of its own. A large or damaged file then holds up nobody else."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

from fairbank.audit.execution import Fault, attempt
from fairbank.core.errors import Problem
from fairbank.core.progress import Progress

T = TypeVar("T")

_TELL = "Tell whoever runs this site."
_AT_ONCE = threading.Semaphore(4)  # each may hold a whole sitting

if sys.platform == "win32":
    _PROCESSES = multiprocessing.get_context("spawn")
else:  # forked from a process that has the libraries loaded, and no threads
    _PROCESSES = multiprocessing.get_context("forkserver")
    _PROCESSES.set_forkserver_preload(
        ["fairbank.office.inspection", "fairbank.api.preparation", "fairbank.bank.recording"]
    )


@dataclass
class Reading(Generic[T]):
    found: T | None = None
    problems: tuple[Problem, ...] = ()
    done: int = 0
    total: int = 0
    ended: threading.Event = field(default_factory=threading.Event)

    @classmethod
    def begin(cls, work: Callable[[Progress], T]) -> "Reading[T]":
        """`work` must be one that can be pickled."""
        reading = cls()
        threading.Thread(target=reading._follow, args=[work], daemon=True).start()
        return reading

    def _follow(self, work: Callable[[Progress], T]) -> None:
        ours, theirs = _PROCESSES.Pipe(duplex=False)
        try:
            with _AT_ONCE, ours:
                with theirs:
                    _start(work, theirs)
                while "problems" not in (news := ours.recv()):
                    vars(self).update(news)
                vars(self).update(news)
        except (EOFError, OSError):
            self.problems = (Problem("Reading the files was cut short, as by a lack of memory.", _TELL),)
        finally:
            self.ended.set()


def _start(work: Callable[[Progress], Any], site: Connection) -> None:
    try:
        _PROCESSES.Process(target=_read, args=(work, site), daemon=True).start()
    except OSError:  # a system that clears old temporary files takes the fork server's socket
        multiprocessing.get_context("spawn").Process(target=_read, args=(work, site), daemon=True).start()


def _read(work: Callable[[Progress], Any], site: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the site ends it
    threading.Thread(target=_end_with_the_site, daemon=True).start()
    give_way()
    result = attempt(partial(work, lambda _, done, total: site.send({"done": done, "total": total})))
    with suppress(OSError):  # the site has gone
        if isinstance(result, Fault):
            site.send({"problems": result.problems or (Problem(str(result), _TELL),)})
        else:
            site.send({"found": result, "problems": ()})


def _end_with_the_site() -> None:
    if site := multiprocessing.parent_process():
        site.join()
        os._exit(0)


def prepare_readings() -> None:
    """From the main thread, before the first. The libraries then load while nobody is waiting for them."""
    os.environ["PYTHONSAFEPATH"] = "1"  # or a file in the working folder could pass for one of them
    if sys.platform != "win32":
        from multiprocessing import forkserver

        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # it inherits this, and ends when we do
        with suppress(OSError):
            forkserver.ensure_running()
        signal.signal(signal.SIGINT, handler)


def give_way() -> None:
    """To the site, whose pages people are waiting for."""
    if sys.platform != "win32":
        os.nice(10)
