"""The first page: verdicts by question and by test, and what qualifies them."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from fairbank.analysis.measures import too_unlike
from fairbank.analysis.sitting_results import flags_to_act_on
from fairbank.analysis.timing import RAN_OUT
from fairbank.core.frames import GROUPS, Row, floats, grouped, rows
from fairbank.reports.board.causes import Causes, describe_causes
from fairbank.reports.board.flagged import Flags, list_flags
from fairbank.reports.board.standing import Standing, find_standing, tally
from fairbank.reports.board.steps import Steps, next_steps
from fairbank.reports.saved import SavedAudit
from fairbank.stats.irt import by_total


@dataclass(frozen=True)
class FirstPage:
    sittings: list[str]
    questions: dict[str, int]  # by verdict, and "all"
    tests: dict[str, int]
    to_review: list[str]  # the flagged questions, but for those flagged only where DIF is pervasive
    steps: Steps
    standing: Standing
    flags: Flags
    contrasts: list[Row]  # its groups, its standing, its `tests` by verdict, and whether it is wholly `untested`
    pervasive: list[Row]  # contrast, reference, focal, and the sittings concerned
    causes: Causes
    far_apart: dict[str, int]  # contrast -> tests whose groups are too unlike in ability to match
    not_by_total: list[Row]  # matching, matching_reason, and the sittings and contrasts concerned
    adaptive: bool  # some sitting was
    doubtful: list[str]  # questions that may be wrongly keyed or marked
    doubts: dict[str, list[Row]]  # why -> which
    findings: dict[str, list[Row]]  # what else the checks of the data found -> where


def summarise(audit: SavedAudit) -> FirstPage:
    results, questions = audit.results, audit.reported
    tests, standing = questions.tests, find_standing(questions, audit.manifest.analysis, audit.bank)
    by_contrast = tests.groupby("contrast")["verdict"]
    tallies = {name: tally(verdicts) for name, verdicts in by_contrast}
    contrasts = rows(
        results.contrasts.drop_duplicates("contrast")[["contrast", *GROUPS, "held_equal", "trend_of", "retested_on"]]
    )
    for contrast in contrasts:
        counts = tallies[contrast["contrast"]]
        contrast.update(standing.contrasts[contrast["contrast"]], tests=counts)
        contrast["untested"] = counts["untestable"] == counts["all"]
    pervasive = (
        results.contrasts[results.contrasts["pervasive"]]
        .groupby(["contrast", "reference", "focal"], sort=False, as_index=False)
        .agg(sittings=("sitting", list))
    )
    not_by_total = (
        results.contrasts[~by_total(results.contrasts) & (results.contrasts["matching_reason"] != RAN_OUT)]
        .groupby(["matching", "matching_reason"], sort=False, as_index=False)
        .agg(sittings=("sitting", _distinct), contrasts=("contrast", _distinct))
    )
    to_review = flags_to_act_on(questions)["item_id"].unique().tolist()
    doubtful = results.items.loc[results.items["doubt"] != "", ["sitting", "item_id", "doubt"]]
    unmatched = too_unlike({"matching_gap": floats(tests["matching_gap"])})
    return FirstPage(
        sittings=results.sittings["sitting"].tolist(),
        questions=tally(standing.verdicts),
        tests=tally(tests["verdict"]),
        to_review=to_review,
        steps=next_steps(to_review, audit.bank),
        standing=standing,
        flags=list_flags(questions, standing, audit.manifest.analysis.alpha),
        contrasts=contrasts,
        pervasive=rows(pervasive),
        causes=describe_causes(questions),
        far_apart=Counter(tests.loc[unmatched & (tests["verdict"] == "inconclusive"), "contrast"]),
        not_by_total=rows(not_by_total),
        adaptive=bool(results.contrasts["adaptive"].any()),
        doubtful=questions.items.loc[questions.items["doubt"] != "", "item_id"].unique().tolist(),
        doubts=grouped(rows(doubtful), "doubt"),
        findings=grouped(
            rows(results.warnings.loc[results.warnings["detail"] == "", ["sitting", "message"]]), "message"
        ),
    )


def _distinct(names: "pd.Series[str]") -> list[str]:
    return list(dict.fromkeys(names))
