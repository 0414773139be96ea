"""Which reused questions have become easier or harder, and which could not be judged."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairbank.core.frames import Row, rows
from fairbank_schemas.drift import DRIFT_VERDICTS


@dataclass(frozen=True)
class DriftSummary:
    n_reuses: int
    drifted: list[Row]  # per question, largest first: its latest drift, the `sittings` with one, and its `latest` use
    sittings: list[Row]  # each one's reused questions, by verdict
    unsettled: dict[str, int]  # why inconclusive -> reuses


def describe_drift(drift: pd.DataFrame) -> DriftSummary:
    moved = drift[drift["verdict"] == "drifted"]
    latest = moved.drop_duplicates("item_id", keep="last")
    measured = drift.dropna(subset="shift").drop_duplicates("item_id", keep="last").set_index("item_id")
    latest = latest.assign(
        sittings=latest["item_id"].map(moved.groupby("item_id")["sitting"].agg(list)),
        latest=latest["item_id"].map(dict(zip(measured.index, rows(measured[["sitting", "verdict"]]), strict=True))),
        chance=1 / (1 + np.exp(latest["shift"])),
    )
    counts = drift[["sitting"]].assign(**{verdict: drift["verdict"] == verdict for verdict in DRIFT_VERDICTS})
    reasons = drift.loc[drift["verdict"] == "inconclusive", "reason"].value_counts()
    return DriftSummary(
        n_reuses=len(drift),
        drifted=rows(latest.sort_values("shift", key=lambda shift: -shift.abs(), kind="stable")),
        sittings=rows(counts.groupby("sitting", sort=False, as_index=False).sum()),
        unsettled={str(reason): int(count) for reason, count in reasons.items()},
    )
