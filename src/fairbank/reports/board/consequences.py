"""What leaving out the flagged questions would do."""

from dataclasses import dataclass

import pandas as pd

from fairbank.analysis.consequences import pool_consequences
from fairbank.analysis.sitting_results import flags_to_act_on
from fairbank.core.frames import ITEM_KEY, Row, rows
from fairbank.results import Results

_CHANGES = ["gain_low", "gain_high", "lose_low", "lose_high"]


@dataclass(frozen=True)
class Consequences:
    n_removed: int
    includes_held: bool  # only in a folder saved by an earlier release
    has_pass_mark: bool
    without_pass_mark: list[str]  # sittings
    groups: list[Row]  # outcomes over the whole audit
    changes: Row | None  # their total, in the contrast that takes in most of those who change
    gaps: list[Row]  # by contrast, for the average sitting, with their `size` and whether DIF is `pervasive`
    groups_by_sitting: list[Row]  # for sittings that lose a question
    by_sitting: list[Row]
    scales: list[Row]  # a row per sitting that has a bank's values, and whether it is `linked` to them


def describe_consequences(results: Results, outcomes: pd.DataFrame) -> Consequences:
    table = results.consequences
    affected, pooled = table[table["n_removed"] > 0], outcomes[outcomes["sitting"] == ""]
    changes = rows(pooled.dropna(subset=_CHANGES).groupby("contrast", sort=False)[_CHANGES].sum())
    most = max(changes, key=lambda row: row["gain_high"] + row["lose_high"], default=None)
    gaps = pool_consequences(table, results.contrasts).dropna(subset="explained_marks")
    pervasive = results.contrasts.loc[results.contrasts["pervasive"], "contrast"]
    scales = table.dropna(subset="n_bank_values").drop_duplicates("sitting")
    n_removed = int(affected.drop_duplicates("sitting")["n_removed"].sum())
    return Consequences(
        n_removed=n_removed,
        includes_held=n_removed > len(flags_to_act_on(results).drop_duplicates(ITEM_KEY)),
        has_pass_mark=bool(table["pass_mark"].notna().any()),
        without_pass_mark=table.loc[table["pass_mark"].isna(), "sitting"].unique().tolist(),
        groups=rows(pooled),
        changes=most if affected["pass_mark"].notna().any() else None,
        gaps=rows(
            gaps.assign(
                size=gaps["gap_marks"].fillna(gaps["explained_marks"]).abs(), pervasive=gaps["contrast"].isin(pervasive)
            )
        ),
        groups_by_sitting=rows(outcomes[outcomes["sitting"].isin(affected["sitting"])]),
        by_sitting=rows(affected),
        scales=rows(scales.assign(linked=scales["n_displaced"].notna())),
    )
