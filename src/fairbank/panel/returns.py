"""The files that reviewers send back: reading them, checking them against their panel, and storing them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from fairbank.bank.store import Transaction, open_bank
from fairbank.bank.store.rows import Answer
from fairbank.bank.view import PanelRecord
from fairbank.core.errors import InputError, Problem
from fairbank.core.formats import listing, plural
from fairbank.settings import load_settings

FORMAT = 1
MAX_BYTES = 20 << 20
OTHER, NEITHER = "(other)", "(neither)"  # the choices of group, and of third, that every pack adds
_AGAIN = "Ask the reviewer to open their pack, press “Save my answers” and send that file."


class _Header(BaseModel):
    fairbank_return: int


class Return(_Header):
    token: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]+$")]
    simulated: bool = False
    answers: dict[str, Answer]


@dataclass(frozen=True)
class CollectedReturns:
    """What became of each of the reviewers' files."""

    lines: list[str]
    problems: list[Problem]
    panel: PanelRecord
    unfinished: dict[int, int]
    """Reviewer -> questions answered, for those who have answered only some."""


def unfinished(store: Transaction, panel: PanelRecord) -> dict[int, int]:
    counts = {reviewer: len(answers) for reviewer, answers in store.answers(panel.id).items()}
    return {reviewer: count for reviewer, count in counts.items() if count < panel.n_questions}


def choose_panel(store: Transaction, number: int | None) -> PanelRecord:
    """By default the newest open panel or, with none open, the newest."""
    panels = [panel for panel in store.panels() if number in (None, panel.id)]
    if not panels:
        rule = "The bank has no panel." if number is None else f"The bank has no panel {number}."
        raise InputError(Problem(rule, "fairbank panel create opens one, and fairbank panel status lists them."))
    return max(panels, key=lambda panel: (panel.closed is None, panel.id))


def collect_returns(
    path: str | PathLike[str],
    returns: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    panel: int | None = None,
    partial: bool = False,
    replace: bool = False,
) -> CollectedReturns:
    """Import reviewers' answers. Each file is taken whole or not at all, and a bad one does not hold up the rest.

    Parameters:
        path: The audit.toml.
        returns: Reviewers' files, or folders of them.
        panel: By default, the newest open one.
        partial: Take the finished answers of unfinished files.
        replace: Replace a reviewer's earlier answers.

    Returns:
        `lines` on the files that were taken, `problems` with the others, the `panel`, and whose answers are
        `unfinished`.

    Raises:
        InputError: If there is no such panel, or it is closed.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> _ = api.create_panel(path, reviewers=1, out="packs")
        >>> api.collect_returns(path, "packs").problems[0].rule
        'This folder has no .json file.'
    """
    given = map(Path, [returns] if isinstance(returns, str | PathLike) else returns)
    # A folder without any .json file is passed on, to be refused like a bad file.
    files = [file for one in given for file in sorted(one.glob("[!.]*.[jJ][sS][oO][nN]")) or [one]]
    with open_bank(load_settings(Path(path)), "write") as store:
        return collect(store, choose_panel(store, panel), files, partial=partial, replace=replace)


def collect(
    store: Transaction, panel: PanelRecord, files: list[Path], *, partial: bool, replace: bool
) -> CollectedReturns:
    lines, problems, taken = [], list[Problem](), set[int]()
    if panel.closed:
        raise InputError(Problem(f"Panel {panel.id} is closed.", "Answers given after unblinding cannot count."))
    for file in files:
        try:
            returned = read_return(file)
            reviewer, answers, missing = _checked(store, panel, returned, file)
            stored = store.answers(panel.id).get(reviewer, {})
            if stored | answers == stored:  # an earlier, unfinished save often comes back beside the final one
                lines.append(f"{file.name}: reviewer {reviewer}'s answers are in the bank already.")
                continue
            if missing and not partial:
                raise _unfinished(file, missing, panel.n_questions)
            if answers | stored != answers and (reviewer in taken or not replace):
                remedy = "To use this file instead, collect it alone with `replace=True`."
                raise _refusal(file, f"Reviewer {reviewer} has already returned other answers.", remedy)
            store.replace_answers(panel.id, reviewer, answers, simulated=returned.simulated)
            taken.add(reviewer)
            lines.append(f"{file.name}: reviewer {reviewer}, {len(answers)} of {panel.n_questions} questions.")
        except InputError as error:
            problems += error.problems
    return CollectedReturns(lines, problems, choose_panel(store, panel.id), unfinished(store, panel))


def cancel(store: Transaction, panel: PanelRecord, *, discard: bool) -> None:
    if panel.closed:
        raise InputError(Problem(f"Panel {panel.id} is closed already.", "fairbank panel status lists the panels."))
    if panel.n_returned and not discard:
        returns = f"returns from {plural(panel.n_returned, 'reviewer')}"
        remedy = "Close it with fairbank panel unblind `partial=True`, or add `discard=True`."
        raise InputError(Problem(f"Panel {panel.id} has {returns}, which would never be reported.", remedy))
    store.close_panel(panel.id, None)


def read_return(path: Path) -> Return:
    try:
        if path.is_dir():
            raise _refusal(path, "This folder has no .json file.", "Put the reviewers' files in it.")
        if path.stat().st_size > MAX_BYTES:
            raise _refusal(path, "It is too large to be a reviewer's answers.")
        content = json.loads(path.read_bytes())
        if (found := _Header.model_validate(content).fairbank_return) > FORMAT:
            rule = f"It has format {found}, and this release reads up to format {FORMAT}."
            raise _refusal(path, rule, "Upgrade fairbank.")
        return Return.model_validate(content)
    except InputError:
        raise
    except OSError as error:
        raise _refusal(path, f"It cannot be read: {error.strerror}.", "Check the path.") from None
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise _refusal(path, "It is not as a pack saves it.", place=place) from None
    except (ValueError, RecursionError):
        raise _refusal(path, "It is not a file of answers, or it is cut short.") from None


def _checked(
    store: Transaction, panel: PanelRecord, returned: Return, path: Path
) -> tuple[int, dict[str, Answer], list[str]]:
    """The reviewer's number, their finished answers, and the codes of the other questions."""
    if not (found := store.reviewer(returned.token)):
        raise _refusal(path, "It is from a panel of another bank.", "Collect it with that bank.")
    owner, reviewer = found
    if owner != panel.id:
        remedy = f"Collect it with `panel={owner}`, if that is still open."
        raise _refusal(path, f"It is from panel {owner}, not panel {panel.id}.", remedy)
    codes, choices = store.panel_key(panel.id).keys(), store.panel_choices(panel.id)
    for code, answer in returned.answers.items():
        if code not in codes or not is_offered(answer, choices.groups, choices.thirds):
            raise _refusal(path, "The pack has no such question or choice.", place=f"question {code}")
    thirds = panel.design == "thirds"
    answers = {code: answer for code, answer in returned.answers.items() if answer.is_complete(thirds=thirds)}
    if not answers:
        raise _refusal(path, "No question in it is fully answered.", "Ask the reviewer to finish it.")
    return reviewer, answers, sorted(codes - answers.keys())


def is_offered(answer: Answer, groups: list[str], thirds: list[str]) -> bool:
    return answer.disadvantaged in ("", OTHER, *groups) and answer.guess in ("", NEITHER, *thirds)


def _unfinished(path: Path, missing: list[str], n_questions: int) -> InputError:
    rule = f"{len(missing)} of its {n_questions} questions {'is' if len(missing) == 1 else 'are'} not fully answered"
    remedy = "Ask the reviewer to finish it, or take the finished answers with `partial=True`."
    return _refusal(path, f"{rule}: {listing(missing)}.", remedy)


def _refusal(path: Path, rule: str, remedy: str = _AGAIN, place: str = "") -> InputError:
    return InputError(Problem(rule, remedy, str(path), place))
