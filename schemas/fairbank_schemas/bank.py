"""Evidence pooled over sittings, and the bank's export. Neither holds a count of candidates."""

from dataclasses import replace

from fairbank.core.thresholds import BETA
from fairbank_schemas.column import (
    CONTRAST,
    ITEM_ID,
    LOWER_END,
    MARKS_AVAILABLE,
    UPPER_END,
    Column,
    Table,
    magnitude,
    proportion,
    verdict,
)

POOLED: Table = (
    Column("n_sittings", "count", "Sittings in which this version of the question was set"),
    Column("pooled_beta", "number", "Mean gap in marks at equal ability; above 0 favours the reference group"),
    verdict("verdict", "flagged, cleared, inconclusive or untestable, on the sittings together"),
    Column("reason", "text", "Why, in words"),
    Column("n_pooled", "count", "Sittings that gave a beta"),
    Column("n_flagged", "count", "Sittings that flagged the question on their own"),
    MARKS_AVAILABLE,
    magnitude("pooled_se", "Standard error of the pooled beta"),
    Column("pooled_low", "number", LOWER_END),
    Column("pooled_high", "number", UPPER_END),
    proportion("pooled_p", "Its two-sided p-value, unadjusted"),
    proportion("pooled_p_adjusted", "pooled_p after the correction over the contrast's questions in the bank"),
    Column("purified_beta", "number", "pooled_beta without the pull of other flagged questions on the matching score"),
    magnitude("unsigned_gap", "Distance between the groups' curves per mark, less sampling error"),
    magnitude("crossing_gap", "The same distance by crossing SIBTEST, which assumes no shape for the curves"),
    proportion("curves_p_adjusted", "The regressions' p-values combined by Fisher's method, and corrected"),
    proportion("heterogeneity_p", "p-value of Cochran's Q for a gap that varies between sittings"),
    proportion("i_squared", "Share of the betas' variation that is beyond sampling error"),
    magnitude("tau", "SD of the true gap between sittings, in marks (DerSimonian-Laird)"),
    proportion("power", "Chance that the pooled test finds the reference gap at the level applied"),
    Column("shrunk_beta", "number", "Empirical-Bayes estimate of the gap, given the contrast's other questions"),
    proportion("p_negligible", f"Empirical-Bayes probability that the true gap per mark is under {BETA.medium}"),
    proportion("p_medium", f"Empirical-Bayes probability that it is from {BETA.medium} to {BETA.large}"),
    proportion("p_large", f"Empirical-Bayes probability that it is {BETA.large} or more"),
    magnitude(
        "item_sd", "For partial credit, the SD of the marks, by which the gap and those chances are also classed"
    ),
    Column("explained_by", "text", "The candidates' column that accounts for at least half of its sittings' flags"),
)

EXPORT: Table = (
    replace(ITEM_ID, is_key=False),
    replace(CONTRAST, is_key=False),  # a contrast's earlier groups have rows under the same name
    *POOLED[:3],
    Column("status", "text", "active, retained, monitored, revise or withdrawn: the decision that stands on it"),
    *POOLED[3:],
    Column("version", "count", "The question's version, from 1"),
    Column("is_current", "flag", "Whether this is the version, and these the groups, of its latest sitting"),
    Column("reference", "text", "The reference group's label"),
    Column("focal", "text", "The focal group's label"),
    Column("decided", "text", "When the latest decision was recorded (UTC)"),
    Column("decided_by", "text", "By whom"),
    Column("decision_reason", "text", "Why"),
)
