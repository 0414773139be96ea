"""The latent test's columns, and what depends on the level applied. `fairbank.latent` does the estimating."""

import numpy as np
import pandas as pd

from fairbank.core.arrays import Bools, Columns, Floats
from fairbank.core.thresholds import BETA, CLASSES, CONFIDENCE, LATENT_LEVEL_SHARE, WANTED_POWER
from fairbank.settings import Analysis
from fairbank.stats.gap_sizes import reference_gap, size_of
from fairbank.stats.inference import adjust, detectable_effect, grade, level_applied, normal_power
from fairbank_schemas.column import Column, magnitude, proportion
from fairbank_schemas.dif import MethodColumns

REFITS = (
    magnitude("irt_lrt_chi2", "On request: the exact likelihood-ratio statistic for the same terms"),
    proportion("irt_lrt_p", "Its p-value, unadjusted"),
    magnitude("lord_chi2", "On request: Lord's Wald statistic for them"),
    proportion("lord_p", "Its p-value, unadjusted"),
    Column("raju_signed", "number", "On request: Raju's area between the curves, per mark; above 0 as for irt_beta"),
    magnitude("raju_unsigned", "The same area, with none of it cancelling"),
)
COLUMNS = MethodColumns(
    main=(
        magnitude("irt_chi2", "Latent test of the item's shift and slope (2 df); under Rasch, of its shift (1 df)"),
        proportion("irt_p", "Its p-value, unadjusted"),
        Column(
            "irt_beta",
            "number",
            "Mean gap in marks at equal ability; above 0 favours the reference group",
            "Latent gap",
        ),
        magnitude("irt_beta_se", "Its standard error"),
        Column("irt_shift", "number", "The gap in logits (log-odds); above 0 favours the reference group", "Logits"),
    ),
    power=(
        proportion(
            "irt_power", "Chance that the latent test finds the reference gap at the level applied", "Latent power"
        ),
        magnitude("irt_detectable_beta", f"The gap in marks that it finds with {WANTED_POWER:.0%} power"),
    ),
    deciding=(
        proportion("irt_beta_p", "Two-sided p-value of irt_beta, unadjusted"),
        magnitude("irt_unsigned_gap", "Mean distance between the latent curves, per mark available", "Latent distance"),
        Column("irt_class", "text", "negligible, medium or large, on that distance", among=("", *CLASSES)),
        Column("irt_type", "text", "none, uniform, non-uniform or crossing, by the latent test", "Latent type"),
    ),
    adjusted=(
        proportion("irt_p_adjusted", "irt_p after the correction for multiplicity", "Latent curves adj. p"),
        proportion("irt_beta_p_adjusted", "irt_beta_p after the same", "Latent gap adj. p"),
    ),
    level=(proportion("irt_level", "The level that irt_beta_p had to reach, given its family"),),
    detail=(
        Column("irt_model", "text", "The model that was fitted: 3pl stands in where flexible curves do not suit"),
        Column("irt_beta_low", "number", f"Lower end of irt_beta's {CONFIDENCE:.0%} interval"),
        Column("irt_beta_high", "number", f"Upper end of irt_beta's {CONFIDENCE:.0%} interval"),
        magnitude("irt_shift_se", "Standard error of irt_shift"),
        proportion("irt_slope_p", "p-value for a gap in logits that varies with ability (1 df); blank under Rasch"),
        *REFITS,
    ),
)

# The latent test's column in place of the total's, wherever a total did not decide.
LATENT_FOR = {
    "sibtest_beta": "irt_beta",
    "sibtest_se": "irt_beta_se",
    "sibtest_p": "irt_beta_p",
    "sibtest_level": "irt_level",
    "sibtest_power": "irt_power",
    "detectable_beta": "irt_detectable_beta",
    "logistic_p": "irt_p",
    "unsigned_gap": "irt_unsigned_gap",
    "r2_class": "irt_class",
    "dif_type": "irt_type",
}


def by_total(columns: Columns | pd.DataFrame) -> Bools:
    """Results saved with no word of their matching were matched on a total."""
    return np.asarray((columns["matching"] != "latent") & (columns["matching"] != "none"), bool)


def judge(columns: Columns, level: Floats, analysis: Analysis) -> Columns:
    """Both tests are corrected. Power is that of the gap's own, as it is for SIBTEST.

    On a short paper Benjamini-Hochberg alone would flag over 1% of sound items beside a single unsound one.
    """
    share = LATENT_LEVEL_SHARE if analysis.correction == "bh" else 1
    of_curves, of_gap = (adjust(columns[name], analysis.correction) for name in ("irt_p", "irt_beta_p"))
    applied = np.minimum(level_applied(of_gap, analysis.correction, analysis.alpha), share * analysis.alpha)
    level, se = np.where(np.isnan(level), np.nan, applied), columns["irt_beta_se"]
    return {
        "irt_p_adjusted": np.maximum(of_curves, columns["irt_p"] / share).clip(max=1),
        "irt_beta_p_adjusted": np.maximum(of_gap, columns["irt_beta_p"] / share).clip(max=1),
        "irt_level": level,
        "irt_class": grade(np.where(np.isnan(level), np.nan, size_of(columns, columns["irt_unsigned_gap"])), BETA),
        "irt_power": normal_power(reference_gap(columns, analysis.power_gap), se, level),
        "irt_detectable_beta": detectable_effect(se, level),
    }
