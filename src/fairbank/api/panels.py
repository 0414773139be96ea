"""A blinded panel, from its packs to its report."""

from os import PathLike
from pathlib import Path

from fairbank.bank.store import open_bank
from fairbank.panel.creation import CreatedPanel as CreatedPanel
from fairbank.panel.creation import create_panel as create_panel
from fairbank.panel.findings import UnblindedPanel as UnblindedPanel
from fairbank.panel.findings import unblind_panel as unblind_panel
from fairbank.panel.returns import CollectedReturns as CollectedReturns
from fairbank.panel.returns import cancel, choose_panel, unfinished
from fairbank.panel.returns import collect_returns as collect_returns
from fairbank.settings import load_settings


def unfinished_returns(path: str | PathLike[str]) -> dict[int, dict[int, int]]:
    """By panel and then by reviewer, how many questions were answered by those who answered only some."""
    with open_bank(load_settings(Path(path))) as store:
        return {panel.id: unfinished(store, panel) for panel in store.panels()}


def cancel_panel(path: str | PathLike[str], panel: int, *, discard: bool = False) -> None:
    """Close a panel without unblinding it. Its questions await review again.

    Parameters:
        path: The audit.toml.
        panel: An open panel's number.
        discard: Cancel it although it has returns.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=30, dif=[simulate.Dif("uniform", 0.25, 1)])
        >>> path = simulate.write_audit(".", {"May": exam}, options=True, settings='bank = "bank.sqlite"')
        >>> _ = api.run_audit(path, direct=True)
        >>> _ = api.create_panel(path, reviewers=1, out="packs")
        >>> api.cancel_panel(path, 1)
        >>> api.bank_status(path).open_panels
        []
    """
    with open_bank(load_settings(Path(path)), "write") as store:
        cancel(store, choose_panel(store, panel), discard=discard)
