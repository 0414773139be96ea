"""The tables about the paper as a whole."""

from fairbank_schemas.column import CONTRAST, ITEM_ID, LOWER_END, SITTING, UPPER_END, Column, Table, magnitude

CONSEQUENCES: Table = (
    SITTING,
    CONTRAST,
    Column("n_removed", "count", "Scored items left out here: those flagged in a contrast without pervasive DIF"),
    Column("pass_mark", "number", "The pass mark on the whole paper; blank if not set"),
    Column("pass_mark_without", "number", "The pass mark carried to the shorter paper; if several, their mean"),
    Column("pass_mark_on_scale", "flag", "The pass mark is an ability on the bank's scale, and not a number of marks"),
    Column("n_shorter_papers", "count", "Different numbers of marks that candidates lose; each has its own pass mark"),
    Column("n_bank_values", "count", "Items that have a bank's values; blank if none is declared"),
    Column("n_displaced", "count", "Those that no longer agree with the rest; blank if the values give no scale"),
    Column("displaced_pull", "number", "How much higher the mean ability would be with those held at their values"),
    *(
        Column(f"{figure}_{group}{paper}", "number", f"The {group} group's {meaning} {words}")
        for figure, meaning in (
            ("mean", "mean share of the marks available"),
            ("ability", "mean ability on the bank's scale"),
            ("pass_rate", "pass rate"),
        )
        for group in ("reference", "focal")
        for paper, words in (("", "on the whole paper"), ("_without", "without the flagged items"))
    ),
    *(
        Column(f"n_{change}_{group}", "count", f"Candidates of the {group} group who would {words}")
        for change, words in (("gain", "pass instead of failing"), ("lose", "fail instead of passing"))
        for group in ("reference", "focal")
    ),
    Column(
        "dif_at_pass_mark", "number", "What the flagged items give the reference group at the pass mark, in its units"
    ),
    Column("dif_at_pass_mark_low", "number", LOWER_END),
    Column("dif_at_pass_mark_high", "number", UPPER_END),
    Column("gap_marks", "number", "Reference less focal mean total mark; blank where totals are not comparable"),
    *(
        Column(f"expected_{group}", "number", f"The {group} group's expected total, at both groups' abilities")
        for group in ("reference", "focal")
    ),
    Column("explained_marks", "number", "Their difference: what DIF in the flagged items is worth to a candidate"),
    Column("explained_low", "number", LOWER_END),
    Column("explained_high", "number", UPPER_END),
)

SCALE: Table = (
    SITTING,
    ITEM_ID,
    Column(
        "role",
        "text",
        "Anchors hold the scale, and displaced items do not. An item whose marks do not vary is not calibrated",
        "Role",
        among=("anchor", "displaced", "estimated", "not calibrated"),
    ),
    Column("bank_difficulty", "number", "The bank's difficulty, or the mean of its thresholds", "Bank’s difficulty"),
    Column("difficulty", "number", "This sitting's estimate on that scale; blank if from very few", "Estimate"),
    magnitude("difficulty_se", "Its standard error", "SE"),
    Column("displacement", "number", "The estimate less the bank's value; below 0 is easier now", "Displacement"),
)
