"""How a stage is run and retried, and its failure put in words that are safe to store. It loads no heavy library."""

import errno
import os
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from platformdirs import user_state_path

from fairbank.core.errors import FileInUseError, InputError, Problem
from fairbank.core.files import private_folder
from fairbank.core.progress import Progress, silent

T = TypeVar("T")
FaultKind = Literal["input", "passing", "other"]

RETRY_SECONDS = (1.0, 4.0)
_LASTING = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS}


class Confidential:
    """Carries an error to the terminal. It prints as nothing, and arrives empty if stored or sent anywhere."""

    def __init__(self, error: Exception | None = None) -> None:
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return Confidential, ()


class Fault(Exception):
    """A failure in our own words. An error's own message may quote a candidate or a question."""

    def __init__(self, reason: str, kind: FaultKind = "other", error: Exception | None = None) -> None:
        super().__init__(reason)
        self.kind = kind
        self.original = Confidential(error)

    @property
    def problems(self) -> tuple[Problem, ...]:
        """Those of the input, if that was at fault. They may quote a cell, so they are never to be stored."""
        return error.problems if isinstance(error := self.original.error, InputError) else ()


def attempt(work: Callable[[], T]) -> T | Fault:
    """The work's result or its fault. Returning the fault keeps the original out of any later traceback."""
    try:
        return work()
    except Fault as fault:
        return fault
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or each failed sitting's data would stay in memory
        return _describe(error)


def unwrap(result: T | Fault) -> T:
    """Undo `attempt`."""
    if isinstance(result, Fault):
        raise result.original.error or result
    return result


def may_pass(result: object) -> bool:
    return isinstance(result, Fault) and result.kind == "passing"


def _describe(error: Exception) -> Fault:
    if isinstance(error, InputError) and isinstance(error.__cause__, OSError):
        return Fault(str(cause := _describe(error.__cause__)), cause.kind, error)
    if getattr(error, "passing", False):
        return Fault("The bank could not be reached.", "passing", error)
    if isinstance(error, InputError):
        count = len(error.problems)
        problems = "a problem" if count == 1 else f"{count} problems"
        return Fault(f"The input has {problems}, which “fairbank check” describes.", "input", error)
    if isinstance(error, FileInUseError):
        return Fault(str(error), "passing", error)
    if isinstance(error, OSError):
        number = type(error).__module__ == "builtins" and error.errno  # ssl and socket have numbers of their own
        words = os.strerror(number) if number else type(error).__name__
        return Fault(f"The system reported: {words}.", "other" if number in _LASTING else "passing", error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(place.filename).name}:{place.lineno}"
    return Fault(f"An unexpected {type(error).__name__} arose at {where}.", "other", error)


@dataclass
class Engine:
    """Runs the stages in this process. The flows' engines override `perform` and `spread`."""

    progress: Progress = silent

    def perform(self, stage: str, work: Callable[[], T], subject: str = "") -> T | Fault:
        """One piece of a stage, tried again while its fault may pass."""
        for pause in RETRY_SECONDS:
            if not may_pass(result := attempt(work)):
                return result
            time.sleep(pause)
        return attempt(work)

    def spread(self, stage: str, work: Mapping[str, Callable[[], T]]) -> Iterator[tuple[str, T | Fault]]:
        """Each sitting's result, in any order. Here they take turns, so that memory holds a single sitting."""
        return ((name, self.perform(stage, call, name)) for name, call in work.items())

    def run(self, stage: str, work: Callable[[], T]) -> T:
        """A stage that the audit cannot do without."""
        self.progress(stage, 0, 0)
        return unwrap(self.perform(stage, work))

    def each(self, stage: str, work: Mapping[str, Callable[[], T]]) -> tuple[dict[str, T], dict[str, Fault]]:
        """The sittings' results and their faults, both in the order of `work` however they finished."""
        finished: dict[str, Any] = {}
        self.progress(stage, 0, len(work))
        for name, result in self.spread(stage, work):
            finished[name] = result
            self.progress(stage, len(finished), len(work))
        faults = {name: finished[name] for name in work if isinstance(finished[name], Fault)}
        return {name: finished[name] for name in work if name not in faults}, faults


def state_folder(*names: str) -> Path:
    """Where runs keep what is their own business: Prefect's records and a schedule's analysed sittings."""
    folder = user_state_path("fairbank", appauthor=False).joinpath(*names)
    try:
        return private_folder(folder)
    except OSError as error:
        remedy = "Set XDG_STATE_HOME to a folder that can."
        raise Fault(f"{folder} cannot be created ({error.strerror}). {remedy}") from None
