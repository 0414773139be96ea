"""Each item's curve in a sitting, and its drift since earlier ones. Neither holds a count of candidates."""

from fairbank_schemas.column import ITEM_ID, LOWER_END, SITTING, UPPER_END, Column, Table, magnitude, proportion

DRIFT_VERDICTS = ("drifted", "stable", "inconclusive")

# Banks store these, so their meaning cannot change. Ability is in SDs of the sitting's own candidates.
CURVE: Table = (
    Column("intercept", "number", "Of the log-odds of the expected share of the marks, as a curve in ability"),
    Column("slope", "number", "That curve's slope"),
    Column("weaker", "number", "Its change of slope among weaker candidates"),
    Column("stronger", "number", "Its change of slope among stronger candidates"),
    Column("centre", "number", "The ability at which the curve is best known"),
    magnitude("spread", "The SD, around that ability, of what is known of the curve"),
    magnitude("error", "Standard error of the curve's height"),
    magnitude("sensitivity", "The curve's rise when the log-odds of every mark, above any guessing, rise by 1"),
)

CALIBRATION: Table = (
    *CURVE,
    Column("marking", "text", "The range of marks, where there is partial credit"),
    Column("obstacle", "text", "Why the item has no curve; blank if it has one"),
)

CALIBRATIONS: Table = (SITTING, ITEM_ID, *CALIBRATION)

SHIFT: Table = (
    Column("shift", "number", "Logits against its earlier sittings, at equal ability; below 0 is easier", "Shift"),
    Column("verdict", "text", "drifted, stable or inconclusive", "Drift", among=DRIFT_VERDICTS),
    magnitude("shift_se", "Standard error of the shift, with that of the link between the sittings"),
    Column("shift_low", "number", LOWER_END, "Lower limit"),
    Column("shift_high", "number", UPPER_END, "Upper limit"),
    proportion("shift_p", "Its two-sided p-value, unadjusted", "p"),
    Column("since", "text", "The first of the sittings that it is compared with"),
    Column("n_earlier", "count", "How many sittings it is compared with", "Earlier sittings"),
    Column("n_anchors", "count", "Reused items that agree, and so link the sittings", "Linking questions"),
    Column("reason", "text", "Why, in words"),
)

DRIFT: Table = (SITTING, ITEM_ID, *SHIFT)
