"""Opening a panel on the flagged questions that await review, and on decoys that look like them.

Its key goes into the bank, and its packs into a folder. The two cannot change at one instant, so a warning goes into
the folder first, then the packs, then the bank commits, and then the warning goes. An open panel therefore has all its
packs, and a pack without a key lies beside the warning. The warning lists the packs' tokens and names the bank, so that
the next run knows which files are its own to clear.
"""

import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from fairbank.bank.store import Transaction, open_bank
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import check_writable, digest, remove_file, write_file
from fairbank.core.formats import listing
from fairbank.core.markup import words
from fairbank.core.questions import ShownQuestion
from fairbank.panel.packs import Pack, mentions, packs_of, random_codes, without_label
from fairbank.panel.returns import choose_panel
from fairbank.panel.selection import Shortlist, shortlist
from fairbank.settings import PanelSettings, load_settings

MAX_REVIEWERS = 200
_WARNING_FILE = "DO-NOT-SEND-panel-{}.txt"
_WARNING = """Do not send these packs: fairbank panel create did not finish, so their answers could be lost.
Run the same command again. It puts this right, and removes this file.

Bank {}
"""


@dataclass(frozen=True)
class CreatedPanel:
    """A new panel and its packs. With nothing to review, there are neither."""

    panel: int | None
    packs: list[Path]
    n_flagged: int
    n_decoys: int
    notes: list[str]


def create_panel(
    path: str | PathLike[str],
    *,
    reviewers: int,
    out: str | PathLike[str] | None,
    whole_bank: bool = False,
    again: bool = False,
) -> CreatedPanel:
    """Open a panel on the latest audit's flags. If it is interrupted, the same call puts that right.

    Parameters:
        path: The audit.toml.
        reviewers: How many packs to write.
        out: Their folder. With None there are no files, and the site hands out the packs.
        whole_bank: Include earlier audits' flags.
        again: Include questions that are already reviewed or decided, among the decoys that they had before.

    Returns:
        The `packs`, and the `panel`, which is None if no question awaits review.

    Raises:
        InputError: If questions lack text or decoys, or a pack's name is taken.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> api.create_panel(path, reviewers=1, out="packs").packs[0].name
        'panel-1-reviewer-1.html'
    """
    settings, folder = load_settings(Path(path)), None if out is None else Path(out)
    if not 1 <= reviewers <= MAX_REVIEWERS:
        raise InputError(Problem(f"A panel has from 1 to {MAX_REVIEWERS} reviewers.", "Change `reviewers=`."))
    try:
        with open_bank(settings, "write") as store:
            unannounced = _clear_keyless(store, folder) if folder else {}
            audit = store.latest_audit(settings.title)
            chosen = shortlist(store, None if whole_bank else audit, settings.panel, again=again)
            panel, packs = None, list[Path]()
            if same := [one for one in unannounced.items() if _is_as_asked(store, *one, chosen, reviewers)]:
                panel, packs = same[0]
            elif chosen.questions:
                made = _add_panel(store, audit, settings.panel, chosen, reviewers)
                panel, packs = made[0].panel, _write_packs(store, made, folder) if folder else []
            notes = chosen.notes + (_cautions(store, panel, chosen) if panel else [])
    except BaseException:
        if folder and any(folder.glob(_WARNING_FILE.format("*"))):  # only the bank knows whether the commit came first
            with suppress(InputError, OSError), open_bank(settings, "write") as store:
                _clear_keyless(store, folder)
        raise
    if folder:
        for number in filter(None, [*unannounced, panel]):
            remove_file(folder / _WARNING_FILE.format(number))
    return CreatedPanel(panel, packs, chosen.n_flagged, len(chosen.questions) - chosen.n_flagged, notes)


def _add_panel(store: Transaction, audit: int, rules: PanelSettings, chosen: Shortlist, reviewers: int) -> list[Pack]:
    key = dict(zip(random_codes(len(chosen.questions)), chosen.questions, strict=True))
    tokens = [secrets.token_hex(16) for _ in range(reviewers)]
    panel = store.add_panel(audit, rules.design, chosen.choices, key, tokens)
    return packs_of(store, choose_panel(store, panel), rules.purpose)


def _write_packs(store: Transaction, made: list[Pack], out: Path) -> list[Path]:
    packs = {out / f"{pack.name}.html": pack for pack in made}
    warning = out / _WARNING_FILE.format(made[0].panel)
    check_writable(out)
    if taken := next(filter(os.path.lexists, [*packs, warning]), None):
        raise InputError(Problem("A pack of this name is there already.", "Name another `out=`.", str(taken)))
    listed = "".join(f"{path.name} {pack.token}\n" for path, pack in packs.items())
    write_file(warning, (_WARNING.format(digest(store.location)) + listed).encode())
    for path, pack in packs.items():
        write_file(path, pack.page().encode())
    return list(packs)


def _clear_keyless(store: Transaction, out: Path) -> dict[int, list[Path]]:
    """Removes what this bank's interrupted runs wrote, but for the panels that they committed, which it returns."""
    committed = {}
    for warning in list(out.glob(_WARNING_FILE.format("*"))):
        text = _text_of(warning)
        listed = re.findall(r"^(panel-\d+-reviewer-\d+\.html) (\w+)$", text, re.MULTILINE)
        if not listed or digest(store.location) not in text:
            continue
        if owner := store.reviewer(listed[0][1]):
            committed[owner[0]] = [out / name for name, _ in listed]
            continue
        for name, token in listed:
            if not (out / name).exists() or token in _text_of(out / name):
                remove_file(out / name)
        remove_file(warning)
    return committed


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace")
    except FileNotFoundError:  # a run that has committed removes its warning without the bank's lock
        return ""


def _is_as_asked(store: Transaction, panel: int, packs: list[Path], chosen: Shortlist, reviewers: int) -> bool:
    """Whether a run that was stopped just after its commit opened the very panel that is wanted now."""
    return (
        any(one.id == panel and one.closed is None for one in store.panels())
        and {one.id for one in store.panel_key(panel).values()} == {one.id for one in chosen.questions}
        and len(packs) == reviewers
        and all(map(Path.exists, packs))
    )


def _cautions(store: Transaction, panel: int, chosen: Shortlist) -> list[str]:
    shown = [
        (one.item_id, ShownQuestion.of(without_label(one.stem, one.item_id), one.option_texts, one.key))
        for one in chosen.questions
    ]
    notes = []
    if named := sorted(item_id for item_id, one in shown if mentions(words(one.content), item_id)):
        notes.append(f"Check before sending: these questions have their own id in their text: {listing(named)}.")
    if lacking := sorted(item_id for item_id, one in shown if one.lacks_a_picture):
        notes.append(
            f"Check before sending: a picture or recording in the text of {listing(lacking)} cannot be shown. "
            "Save pictures as PNG or JPEG, name them by their path from the items table, and audit again."
        )
    for other in store.panels():
        if other.closed is None and other.id != panel:
            notes.append(f"Panel {other.id} is still open. If this one replaces it, use fairbank panel cancel.")
    return notes
