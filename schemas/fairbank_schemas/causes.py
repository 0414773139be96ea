"""The columns and tables that look for the cause of a gap."""

from fairbank_schemas.column import (
    CONTRAST,
    ITEM_ID,
    LOWER_END,
    SITTING,
    UPPER_END,
    VERDICTS,
    Column,
    Table,
    magnitude,
    proportion,
)

POSITION, STEM_LENGTH, PICTURE = "position in the paper", "words in the stem", "has a picture"

EXPLAINED_BY = Column("explained_by", "text", "The candidates' column that accounts for a flag", "Explained by")
CAUSE_DETAIL: Table = (
    Column(
        "verdict_if_reached",
        "text",
        "Where one group ran out of time more, the verdict among those who reached the item",
        among=("", *VERDICTS),
    ),
    Column("remaining_beta", "number", "The gap in marks with the column of explained_by held equal"),
    Column(
        "entangled_with", "text", "A column so tied to the groups that the data cannot say which is the flag's cause"
    ),
    Column("interaction_log_odds", "number", "An intersection's own shift, beyond the sum of its columns' shifts"),
    proportion("interaction_p", "Its likelihood-ratio p-value (1 df), unadjusted"),
    proportion("interaction_p_adjusted", "interaction_p after the correction over the sitting's items"),
)

OF_A_CONTRAST: Table = (
    Column("held_equal", "text", "The candidates' columns that the comparison adjusts for"),
    Column("retested_on", "text", "Those on which its flags were retested"),
    Column("trend_of", "text", "For a trend, the number. Its groups are then those below and above the mean"),
    magnitude("trend_span", "The rise in that number to which a trend's gaps refer: two SDs"),
    Column(
        "ran_out",
        "text",
        "Set where one group ran out of time more: whether blanks or zeros at the end show it",
        among=("", "blanks", "zeros"),
    ),
    proportion("ran_out_reference", "The share of the reference group who then stopped short of the end"),
    proportion("ran_out_focal", "The same of the focal group"),
    Column("n_lifted", "count", "Items that would be flagged but for that", "Flags put down to time"),
)

ATTRIBUTES: Table = (
    SITTING,
    ITEM_ID,
    Column("attribute", "text", "A column of the items table, or something measured of the question", is_key=True),
    Column("value", "text", "Its category, if it has categories"),
    Column("number", "number", "Its number, if it is one"),
)

LEADS: Table = (
    CONTRAST,
    Column("attribute", "text", "The attribute that the gaps follow", is_key=True),
    Column("value", "text", "The category that differs from the rest; blank for a number", is_key=True),
    magnitude("span", "For a number, the rise in it that the gap refers to: two SDs"),
    Column("n_questions", "count", "Questions in the category, or with the number"),
    Column("gap", "number", "How much more such questions favour the reference group, per mark"),
    Column("low", "number", LOWER_END),
    Column("high", "number", UPPER_END),
    proportion("p", "Its p-value, unadjusted"),
    proportion("p_adjusted", "p after Bonferroni's correction"),
    Column("n_regressions", "count", "The regressions that the correction covers"),
)
