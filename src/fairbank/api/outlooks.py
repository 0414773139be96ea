"""Planning after an audit. It stands apart from planning before one, which loads no pandas."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from fairbank.core.thresholds import WANTED_POWER
from fairbank.planning.outlook import more_data_needed
from fairbank.reports.saved import SavedAudit, saved_folder


@dataclass(frozen=True)
class DataNeeded:
    """What an audit's `contrasts`, a row each, need in order to find a gap of `power_gap` per mark."""

    contrasts: pd.DataFrame
    power_gap: float


def more_data(out: str | PathLike[str], *, power: float = WANTED_POWER) -> DataNeeded:
    """How many more candidates, or sittings, each contrast of a finished audit needs.

    Parameters:
        out: The audit's output folder.
        power: The power wanted.

    Returns:
        A row per contrast, with advice in words.

    Examples:
        >>> from fairbank import api, simulate
        >>> audit = api.run_audit(simulate.write_audit("exam", {"May": simulate.exam(n_items=20)}), "out", direct=True)
        >>> api.more_data("out", power=0.9).contrasts["sittings_needed"].tolist()
        [3]
    """
    audit = SavedAudit.load(saved_folder(Path(out)))
    analysis = audit.manifest.analysis
    return DataNeeded(more_data_needed(audit.reported, analysis, power=power), analysis.power_gap)
