"""The tables that describe sittings, their groups and their items."""

from dataclasses import replace

from fairbank_schemas.causes import OF_A_CONTRAST
from fairbank_schemas.column import (
    CONTRAST,
    ITEM_ID,
    LOWER_END,
    MATCHING,
    N_FOCAL,
    N_REFERENCE,
    SITTING,
    UPPER_END,
    Column,
    Table,
    proportion,
)

SITTINGS: Table = (
    SITTING,
    Column("n_entries", "count", "Candidates in the files", "Entries"),
    Column("n_analysed", "count", "Candidates left after the filters", "Analysed"),
    Column("n_items", "count", "Items analysed: scored and pretest", "Questions"),
    Column("n_scored", "count", "Items that count towards the total", "Scored questions"),
    Column(
        "max_total",
        "number",
        "Marks available on the scored items; with forms, the candidates' mean",
        "Marks available",
    ),
    Column("mean_total", "number", "Mean total mark"),
    Column("sd_total", "number", "SD of the total mark", "SD of totals"),
    Column(
        "reliability",
        "number",
        "Coefficient alpha of the scored items; with forms, the candidates' mean",
        "Reliability (alpha)",
    ),
    Column("fingerprint", "text", "Aggregates by which the bank knows these responses again. No output keeps them"),
)

CONTRASTS: Table = (
    SITTING,
    CONTRAST,
    Column("reference", "text", "The reference group's label", "Reference group"),
    Column("focal", "text", "The focal group's label", "Focal group"),
    N_REFERENCE,
    N_FOCAL,
    Column("matched_on", "text", "The matching score, in words"),
    MATCHING,
    Column("matching_reason", "text", "Why not the total; or, if the settings insist on it, why it is unfit"),
    Column("adaptive", "flag", "Answers decided who was given which items, so `gap` is in estimated ability"),
    Column("n_forms", "count", "Forms within which candidates were matched", "Forms"),
    Column("n_anchors", "count", "Items in the matching score", "Questions matched on"),
    Column(
        "n_purified", "count", "Items that purification took out of the matching score", "Taken out by purification"
    ),
    Column(
        "dif_spread",
        "number",
        "Root mean square of the matching items' gaps per mark, less sampling error",
        "Spread of DIF",
    ),
    proportion(
        "dif_share", "Share of the matching items that differ significantly and substantially", "Share with DIF"
    ),
    Column("pervasive", "flag", "So many items differ that the matching score cannot be trusted", "Pervasive DIF"),
    Column("mean_reference", "number", "The reference group's mean total mark", "Reference mean total"),
    Column("mean_focal", "number", "The focal group's mean total mark", "Focal mean total"),
    Column(
        "gap",
        "number",
        "Reference less focal mean share of the marks available, in pooled SDs: attainment, not DIF",
        "Attainment gap (SDs)",
    ),
    Column("gap_low", "number", LOWER_END, "Lower limit"),
    Column("gap_high", "number", UPPER_END, "Upper limit"),
    *OF_A_CONTRAST,
)

_ANY_SITTING = replace(SITTING, is_key=False)

LEFT_OUT: Table = (
    _ANY_SITTING,
    Column("contrast", "text", "The contrast that they were left out of; blank for the whole sitting", "Comparison"),
    Column("unit", "text", "candidates or items", "What", among=("candidates", "items")),
    Column("reason", "text", "Why they were left out"),
    Column("count", "count", "How many"),
    Column("item_ids", "text", "Which, for items", "Which questions"),
)

WARNINGS: Table = (
    _ANY_SITTING,
    Column("contrast", "text", "The contrast concerned; blank for the whole sitting", "Comparison"),
    Column("message", "text", "What the checks of the data found", "Finding"),
    Column(
        "detail",
        "text",
        "For items in doubt, the evidence or the remedy. It may name a key, so it is not for the board",
    ),
)

ITEM_FACTS: Table = (
    ITEM_ID,
    Column("status", "text", "scored or pretest", among=("scored", "pretest")),
    Column("key", "text", "The right answer; blank for scored data"),
    Column("max_score", "number", "The most marks that the item can earn, after any weight", "Marks"),
    Column("topic", "text", "The topic"),
    Column("stem", "text", "The question's text"),
    Column("options", "text", "The options' texts, as a JSON object by label; blank if not given"),
    Column("image", "text", "Path of the question's picture, relative to audit.toml"),
)

ITEMS: Table = (
    SITTING,
    *ITEM_FACTS,
    Column("n_given", "count", "Candidates who were given the item and reached it", "Candidates"),
    Column("facility", "number", "Mean mark as a share of max_score"),
    Column(
        "discrimination",
        "number",
        "Correlation of the mark with the total of the other scored items, pooled within any forms",
    ),
    proportion("omit_rate", "Share of n_given who omitted it", "Omitted"),
    proportion("not_reached_rate", "Share of those presented with it who did not reach it", "Not reached"),
    Column("doubt", "text", "Why its marks are in doubt, so that its tests are inconclusive", "Why in doubt"),
)
