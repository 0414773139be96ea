"""Bad input, described so that its owner can put it right."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fairbank.core.formats import printable


@dataclass(frozen=True)
class Problem:
    """One fault in the input. Its text may quote a cell, so it is for the terminal and never for a stored record.

    A remedy names an operation's argument as `out=`, `partial=True` or `panel=3`, in backticks. Each interface puts
    that in its own terms.
    """

    rule: str
    remedy: str
    file: str = ""
    place: str = ""

    def __str__(self) -> str:
        where = ", ".join(part for part in (self.file, self.place) if part)
        return printable(f"{where + ': ' if where else ''}{self.rule} {self.remedy}")


class InputError(ValueError):
    """Every problem found, raised together. The command line prints them and exits with status 2."""

    def __init__(self, problems: Problem | Iterable[Problem]) -> None:
        self.problems = (problems,) if isinstance(problems, Problem) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


SETTINGS_FILE = "audit.toml"
_SHOWN = 8
_ARGUMENT = re.compile(r'"[^"]*"|`([a-z_]+)=(?:True|([^`\s]*))`')  # what is quoted is the user's own text


def in_terms(text: str, term: Callable[[str, str], str]) -> str:
    """The message with each argument as an interface calls it. `term` is given its name, and any value but True."""
    return _ARGUMENT.sub(lambda found: term(found[1], found[2] or "") if found[1] else found[0], text)


class FileInUseError(PermissionError):
    """The system refused to replace a file, as Windows does while a program has it open. Nothing was replaced."""

    def __str__(self) -> str:
        return (
            f"{self.filename} cannot be replaced ({self.strerror}), so the earlier files are as they were. "
            "It is probably open in another program, such as Excel. Close it and try again."
        )


class Problems(list[Problem]):
    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Notes a step's problems and carries on after the step."""
        try:
            yield
        except InputError as error:
            if isinstance(error.__cause__, OSError):  # it may pass, and callers that retry look for this cause
                raise
            self.extend(error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(dict.fromkeys(self))

    def raise_abridged(self) -> None:
        """For the last word: a fault in every item is said a few times and then counted."""
        Problems(self._abridged()).raise_any()

    def _abridged(self) -> Iterator[Problem]:
        seen: Counter[tuple[str, str]] = Counter()
        for problem in dict.fromkeys(self):
            seen[problem.file, problem.remedy] += 1
            if seen[problem.file, problem.remedy] <= _SHOWN:
                yield problem
        for (file, remedy), count in seen.items():
            if count > _SHOWN:
                yield Problem(f"Likewise in {count - _SHOWN:,} more.", remedy, file)


def quoted(text: str) -> str:
    """A cell, short and with no character that a terminal would act on."""
    shown = "".join(character if character.isprintable() else " " for character in text.strip()[:41])
    return f'"{shown[:40]}…"' if len(shown) > 40 else f'"{shown}"'


def listed(texts: Iterable[str], most: int = _SHOWN) -> str:
    texts = list(texts)
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return (", ".join(map(quoted, texts[:most])) or "none") + more
