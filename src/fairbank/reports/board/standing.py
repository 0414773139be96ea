"""Each question's standing on its pooled evidence, what each comparison can assure, and the watch list."""

from dataclasses import dataclass

import pandas as pd

from fairbank.analysis.standing import missed_among, pooled_tests, with_chances
from fairbank.bank.view import BankView
from fairbank.core.frames import ITEM_KEY, Row, look_up, rows
from fairbank.core.thresholds import STRONG_CHANCE, WATCH_CHANCE, WIDEST_SE_TO_CLEAR, Z_95
from fairbank.reports.board.causes import QUESTION_IN_CONTRAST
from fairbank.reports.suppression import SIZES
from fairbank.results import Results
from fairbank.settings import Analysis
from fairbank_schemas.column import VERDICTS

MOST_WATCHED = 10
_SD_AT_EQUAL_ABILITY = 0.4  # of a typical question's marks, on the scale of the limits


@dataclass(frozen=True)
class Standing:
    verdicts: "pd.Series[str]"  # by question
    flags: pd.DataFrame  # a row per flagged question and contrast, with `p_real` and whether it is `strong`
    contrasts: dict[str, Row]  # its `questions` by verdict, the bound on those `missed`, and whether it is `small`
    watch: list[Row]  # the unflagged questions likeliest to have a large gap, each in its likeliest contrast
    n_watchable: int  # with those that the list has no room for


def find_standing(results: Results, analysis: Analysis, bank: BankView | None) -> Standing:
    """Takes the tests as decided. Only a sitting's flag flags a question here: the bank raises its own."""
    pooled = with_chances(_with_earlier_sittings(pooled_tests(results, analysis), bank))
    flagged, borne_out = pooled["n_flagged"] > 0, pooled["verdict"] == "flagged"
    pooled["strong"] = (pooled["p_real"] >= STRONG_CHANCE) | (borne_out & (pooled["n_ever_flagged"] > 1))
    pooled["verdict"] = pooled["verdict"].mask(borne_out, "inconclusive").mask(flagged, "flagged")
    small = _too_small(pooled, results)
    shows = (pooled["gap"].abs() >= Z_95 * pooled["se"]) | (pooled["slope_z"] >= Z_95)  # or the prior alone would do
    suspect = (pooled["verdict"] == "inconclusive") & (borne_out | (shows & (pooled["p_large"] >= WATCH_CHANCE)))
    verdicts = question_verdicts(pooled)
    counted = question_verdicts(pooled[~pooled["contrast"].isin(small) | flagged | suspect])
    verdicts[counted.index[counted == "cleared"]] = "cleared"

    watchable = pooled[suspect & (pooled["item_id"].map(verdicts) != "flagged")]
    watchable = watchable.sort_values("p_large", ascending=False, kind="stable").drop_duplicates("item_id")
    watch = watchable.head(MOST_WATCHED)
    watch = watch.join(look_up(watch, results.items, ITEM_KEY, ["topic"]))
    flags = (
        pooled[flagged]
        .groupby(QUESTION_IN_CONTRAST, as_index=False)
        .agg({"p_real": "max", "strong": "max", "n_ever_flagged": "sum"})
    )
    contrasts = {
        str(name): {"questions": tally(question_verdicts(its)), "missed": missed_among(its)} | {"small": name in small}
        for name, its in pooled.groupby("contrast", sort=False)
    }
    return Standing(verdicts, flags, contrasts, rows(watch), len(watchable))


def _with_earlier_sittings(pooled: pd.DataFrame, bank: BankView | None) -> pd.DataFrame:
    """The bank's figures stand in where it has sittings that this audit has not."""
    pooled = pooled.assign(n_ever_flagged=pooled["n_flagged"])
    if not (bank and bank.beyond_the_audit):
        return pooled
    columns = [*QUESTION_IN_CONTRAST, "verdict", "gap", "se", "n_pooled", "n_ever_flagged"]
    records = [
        (one.label, one.contrast, one.verdict, one.beta, one.se, one.n_pooled, one.n_flagged)
        for one in bank.beyond_the_audit
    ]
    wider = pd.DataFrame(records, columns=columns).drop_duplicates(QUESTION_IN_CONTRAST, keep=False)
    wider = look_up(pooled, wider, QUESTION_IN_CONTRAST, columns[2:])
    wider[["gap", "se"]] = wider[["gap", "se"]].astype(float).mul(pooled["stretch"], axis=0)
    usable = wider["gap"].notna() & pooled["gap"].notna()
    usable &= ~pooled.duplicated(QUESTION_IN_CONTRAST, keep=False)
    return pooled.assign(**{name: pooled[name].mask(usable, wider[name]) for name in columns[2:]})


def _too_small(pooled: pd.DataFrame, results: Results) -> set[str]:
    """The contrasts whose groups are too small to clear the typical sound question. None, if that is true of all.

    Where no estimate can be trusted, as when the groups are far apart in ability, their sizes stand in for its error.
    """
    sizes = results.tests.groupby(QUESTION_IN_CONTRAST, as_index=False)[SIZES].sum(min_count=1)
    scarcity = (1 / look_up(pooled, sizes, QUESTION_IN_CONTRAST, SIZES).astype(float)).sum(axis=1, skipna=False)
    se = pooled["se"].fillna(_SD_AT_EQUAL_ABILITY * scarcity**0.5)
    untested = (pooled["verdict"] == "untestable").groupby(pooled["contrast"]).mean() > 0.5
    small = untested | (se.groupby(pooled["contrast"]).median() > WIDEST_SE_TO_CLEAR)
    small &= ~results.contrasts.groupby("contrast")["pervasive"].any()
    small = untested if small.all() else small
    return set() if small.all() else set(small.index[small])


def question_verdicts(tests: pd.DataFrame) -> "pd.Series[str]":
    """One flag flags a question. To be cleared it needs evidence in every comparison, and nothing inconclusive."""
    found = tests[QUESTION_IN_CONTRAST].assign(**{verdict: tests["verdict"] == verdict for verdict in VERDICTS})
    in_contrast = found.groupby(QUESTION_IN_CONTRAST, sort=False).any()
    somewhere, everywhere = (in_contrast.groupby("item_id", sort=False).agg(how) for how in ("any", "all"))
    return (
        pd.Series("untestable", somewhere.index)
        .mask(somewhere["cleared"] | somewhere["inconclusive"], "inconclusive")
        .mask(everywhere["cleared"] & ~somewhere["inconclusive"], "cleared")
        .mask(somewhere["flagged"], "flagged")
    )


def tally(verdicts: "pd.Series[str]") -> dict[str, int]:
    counts = verdicts.value_counts()
    return {verdict: int(counts.get(verdict, 0)) for verdict in VERDICTS} | {"all": len(verdicts)}
