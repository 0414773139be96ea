"""From a finished audit: how much more data would give each contrast 80% power.

A standard error falls with the root of the number of candidates, and a noncentrality rises in proportion to it. So
each test has a factor by which its candidates must grow, and a contrast is described by its median test.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from fairbank.core.arrays import Floats
from fairbank.core.frames import CONTRAST_KEY, ITEM_KEY, TEST_KEY, floats, look_up
from fairbank.core.thresholds import WANTED_POWER
from fairbank.planning.arguments import probability
from fairbank.planning.planned_tests import Method, Procedure
from fairbank.results import Results
from fairbank.settings import Analysis
from fairbank.stats.counts import ratio
from fairbank.stats.gap_sizes import reference_gap
from fairbank.stats.irt import LATENT_FOR, by_total
from fairbank_schemas.column import CONTRAST, Column, Table, conform

OUTLOOK: Table = (
    CONTRAST,
    Column(
        "method",
        "text",
        "The test that decided most verdicts: sibtest, latent or, under the mrcp policy, wald",
    ),
    Column("power", "number", "The median test's power to find the reference gap; 0 for an untestable item"),
    Column("share_powered", "number", "The share of the tests that have the power wanted"),
    Column("factor", "number", "How many times the present candidates the median test needs"),
    Column("more_reference", "count", "Further candidates of the reference group in one sitting, rounded up to tens"),
    Column("more_focal", "count", "The same for the focal group"),
    Column("more_candidates", "count", "Their sum"),
    Column("sittings_needed", "count", "Sittings of the present size that an item needs, pooled"),
    Column("more_sittings", "count", "Those, less the sittings that the median item has had in this audit"),
    Column("advice", "text", "The same in words"),
)
_TOO_FEW = "There are too few candidates, or too little variation in marks, to estimate what would be enough."
_NO_TOTAL = "This policy needs a total, which cannot stand for ability on this paper, so more data would not help."


def more_data_needed(results: Results, analysis: Analysis, *, power: float = WANTED_POWER) -> pd.DataFrame:
    """How many more candidates, or sittings, each contrast of an audit needs.

    Parameters:
        results: The audit's tables.
        analysis: The settings that gave them.
        power: The power wanted.

    Returns:
        A row per contrast. Figures are blank where the groups are too small to estimate from.

    Examples:
        >>> from fairbank import planning, run_audit, simulate
        >>> audit = run_audit(simulate.write_audit("exam", {"May": simulate.exam(n_items=20)}), "out", direct=True)
        >>> planning.outlook.more_data_needed(audit.results, audit.manifest.analysis)["sittings_needed"].tolist()
        [3]
    """
    method: Method = "wald" if analysis.policy == "mrcp" else "sibtest"
    tests = results.tests[[*TEST_KEY, "matching"]].assign(**_growth(results, analysis, method, power))
    rows = [
        {"contrast": name} | _outlook(tests[tests["contrast"] == name], sizes, method, power)
        for name, sizes in results.contrasts.groupby("contrast", sort=False)
    ]
    return conform(pd.DataFrame(rows), OUTLOOK)


def _growth(results: Results, analysis: Analysis, method: Method, power: float) -> dict[str, Floats]:
    """Each test's power now, and the factor by which its candidates must grow."""
    tests = results.tests
    smaller = np.minimum(floats(tests["n_reference"]), floats(tests["n_focal"]))
    too_few = ~(smaller >= analysis.min_group) & (tests["verdict"] == "untestable").to_numpy()  # sizes may be blank
    if method == "wald":
        level, achieved = floats(tests["logistic_level"]), floats(tests["wald_power"])
        statistic = np.sqrt(floats(tests["wald_noncentrality"]))
    else:
        level, achieved = _deciding(tests, "sibtest_level"), _deciding(tests, "sibtest_power")
        scale = {name: floats(tests[name]) for name in ("marks_available", "item_sd")}
        statistic = ratio(reference_gap(scale, analysis.power_gap), _deciding(tests, "sibtest_se"), np.nan)
    judged = (tests["matching"] != "none").to_numpy()  # otherwise no number of candidates would bring a verdict
    tested, too_few = np.isfinite(statistic) & (statistic > 0) & (level > 0) & ~too_few & judged, too_few & judged
    statistic = np.where(tested, statistic, np.where(too_few, _rough_statistic(results, analysis), np.nan))

    levels, position = np.unique(np.where(tested, level, _strictest_level(tests, analysis)), return_inverse=True)
    wanted = probability("The power", power)
    levels = np.minimum(levels, 0.99 * wanted)  # a level above the power wanted must not stop an audit's report
    needed = Procedure(method=method, alpha=levels).statistic_for(wanted)[position] if len(tests) else levels
    with np.errstate(divide="ignore", invalid="ignore"):
        factor = np.maximum((needed / statistic) ** 2, np.fmax(analysis.min_group / smaller, 0))
    achieved = np.where(tested, achieved, np.where(too_few, 0, np.nan))
    return {"power": achieved, "factor": np.where(np.isfinite(factor), factor, np.nan), "tested": tested}


def _deciding(tests: pd.DataFrame, column: str) -> Floats:
    return np.where(by_total(tests), floats(tests[column]), floats(tests[LATENT_FOR[column]]))


def _rough_statistic(results: Results, analysis: Analysis) -> Floats:
    """For a group too small to test: the paper's formula, with the item's whole variance for that at equal ability."""
    facility = floats(look_up(results.tests, results.items, ITEM_KEY, ["facility"])["facility"])
    variance = np.where((facility > 0) & (facility < 1), facility * (1 - facility), 0.25)
    with np.errstate(divide="ignore"):
        scarcity = 1 / floats(results.tests["n_reference"]) + 1 / floats(results.tests["n_focal"])
    return analysis.power_gap / np.sqrt(variance * scarcity)


def _strictest_level(tests: pd.DataFrame, analysis: Analysis) -> Floats:
    """The level that a lone biased item would have to reach, were every item tested."""
    if analysis.correction == "none":
        return np.full(len(tests), analysis.alpha)
    if analysis.family == "audit":
        return np.full(len(tests), analysis.alpha / max(len(tests), 1))
    return analysis.alpha / floats(tests.groupby(CONTRAST_KEY)["item_id"].transform("size"))


def _outlook(tests: pd.DataFrame, sizes: pd.DataFrame, method: Method, wanted: float) -> dict[str, Any]:
    named = {"method": "latent" if (tests["matching"] == "latent").mean() > 0.5 else method}
    known = tests.dropna(subset="factor")
    groups = sizes.loc[sizes["sitting"].isin(known["sitting"]), ["n_reference", "n_focal"]].astype(float).median()
    if known.empty:
        advice = _NO_TOTAL if (tests["matching"] == "none").all() else _TOO_FEW
        return named | {column.name: None for column in OUTLOOK[2:]} | {"advice": advice}
    factor = float(known["factor"].median())
    more_reference, more_focal = 10 * np.ceil(max(factor - 1, 0) * groups.to_numpy() / 10)
    sittings_needed = math.ceil(factor)
    row = {
        "power": tests["power"].median(),
        "share_powered": (tests["power"].dropna() >= wanted).mean(),
        "factor": factor,
        "more_reference": more_reference,
        "more_focal": more_focal,
        "more_candidates": more_reference + more_focal,
        "sittings_needed": sittings_needed,
        "more_sittings": max(sittings_needed - int(known["item_id"].value_counts().median()), 0),
    }
    return named | row | {"advice": _advice(row, wanted, rough=known["tested"].mean() < 0.5)}


def _advice(row: dict[str, Any], wanted: float, *, rough: bool) -> str:
    if row["factor"] <= 1:
        return f"One sitting of this size already gives the typical question {wanted:.0%} power."
    pooled = f"{row['more_sittings']:,} more than it has had" if row["more_sittings"] else "which it has had"
    more = f"{row['more_candidates']:,.0f} more candidates in one sitting"
    more += f" ({row['more_focal']:,.0f} of them in the focal group)"
    if math.isnan(row["more_candidates"]):  # a group's size is suppressed
        more = f"{row['factor']:,.1f} times the candidates in one sitting"
    return (
        f"For {wanted:.0%} power, the typical question needs {'roughly' if rough else 'about'} {more}, "
        f"or its results pooled over {row['sittings_needed']:,} sittings of this size, {pooled}."
    )
