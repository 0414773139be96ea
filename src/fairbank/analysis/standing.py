"""Where each question stands in each comparison, on all of an audit's sittings, by the bank's own rules and model."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from fairbank.analysis.assurance import yardstick_marks
from fairbank.analysis.drift.series import OTHER_QUESTION
from fairbank.analysis.pooling import ESTIMATES, FIGURES, KEY, is_biased, pool
from fairbank.analysis.verdicts import rests_on_its_gap
from fairbank.core.arrays import Floats, Ints
from fairbank.core.frames import CONTRAST_KEY, ITEM_KEY, floats, look_up, row_of
from fairbank.core.thresholds import BETA, REAL_GAP
from fairbank.results import Results
from fairbank.settings import Analysis
from fairbank.stats.irt import by_total
from fairbank.stats.meta_analysis import Beliefs, combine_curves
from fairbank.stats.missed import most_missed

_MEAN_DISTANCE = 0.8  # of an ability from the mean, in SDs. A gap that is in proportion to it has this mean size
_OF_TESTS = [
    "item_id",
    "contrast",
    "verdict",
    "explained_by",
    "in_matching_score",
    "contested",
    "sibtest_level",
    *FIGURES,
]


def versions(results: Results) -> Ints:
    """Per row of the items, a number that is shared only where sittings are known to have set the same question.

    The table of drift has a row for each reuse, unless the sitting is a copy of another, and says where an id has come
    to stand for something else. Every use of such an id stands alone.
    """
    items = results.items
    reason, reused = look_up(items, results.drift, ITEM_KEY, ["reason"])["reason"], items["item_id"].duplicated()
    changed = (reused & reason.isin(OTHER_QUESTION)).groupby(items["item_id"]).transform("any")
    alone = np.where(changed | (reused & reason.isna()), np.arange(len(items)), -1)
    return np.asarray(items.assign(alone=alone).groupby(["item_id", "key", "stem", "alone"], sort=False).ngroup())


def pooled_tests(results: Results, analysis: Analysis) -> pd.DataFrame:
    """Takes the tests as decided. A row per version of a question and contrast.

    It has the pooled `verdict`; `n_flagged`; the `gap` and its `se` on the scale of the limits, which is `stretch`
    times that per mark available; `slope_z` and `slope_se` for a gap that changes with ability; and the last `sitting`
    with its `sibtest_level`.
    """
    tests = results.tests
    pervasive = look_up(tests, results.contrasts, CONTRAST_KEY, ["pervasive"])["pervasive"].astype(bool)
    evidence = tests[_OF_TESTS].assign(
        version_id=versions(results)[row_of(tests, results.items, ITEM_KEY)],
        contrast_id=pd.factorize(tests["contrast"])[0],
        sitting_id=tests["sitting"],
        pervasive=pervasive,
        slope_p=np.where(by_total(tests), tests["nonuniform_lrt_p"], tests["irt_slope_p"]),
        **{size: _weighing_size(tests, size, analysis.min_group) for size in ("n_reference", "n_focal")},
    )
    evidence.loc[pervasive | is_biased(results) | ~rests_on_its_gap(tests), [*ESTIMATES, "slope_p"]] = np.nan
    pooled, groups = pool(evidence, analysis), evidence.groupby(KEY)
    slope_p, counted = floats(evidence["slope_p"]), floats(evidence["slope_p"].notna())
    slope_p = combine_curves(groups.ngroup().to_numpy(), slope_p, counted, counted)[0]
    facts = groups[["item_id", "contrast", "sitting_id", "sibtest_level"]].last().reset_index(drop=True)
    marks = yardstick_marks(pooled)
    return facts.rename(columns={"sitting_id": "sitting"}).assign(
        **pooled[["verdict", "n_flagged", "n_pooled"]],
        gap=pooled["pooled_beta"] / marks,
        se=pooled["pooled_se"] / marks,
        slope_se=pooled["pooled_se"] / marks,
        stretch=pooled["marks_available"] / marks,
        slope_z=np.sqrt(chdtri(1, np.nan_to_num(slope_p, nan=1).clip(1e-300))),
    )


def _weighing_size(tests: pd.DataFrame, size: str, least: int) -> "pd.Series[float]":
    """Sizes only weigh the sittings. One that is suppressed, though enough to test, is taken to be like the others."""
    shown, tested = tests[size].astype(float), tests["verdict"] != "untestable"
    if not (tested & shown.isna()).any():
        return shown.fillna(least)
    usual = shown.where(tested).groupby([tests["item_id"], tests["contrast"]]).transform("median")
    return shown.fillna(usual.where(tested)).fillna(least)


def with_chances(pooled: pd.DataFrame) -> pd.DataFrame:
    """Adds `p_real` and `p_large`. Each contrast's questions give the prior for each other."""
    chances = np.full((2, len(pooled)), np.nan)
    figures = np.array([floats(pooled[name]) for name in ("gap", "se", "slope_z", "slope_se")])
    for places in pooled.groupby("contrast").indices.values():
        known = np.asarray(places)[np.isfinite(figures[0, places])]
        chances[:, known] = chances_of_gaps(*figures[:, known])
    return pooled.assign(p_real=chances[0], p_large=chances[1])


def chances_of_gaps(gap: Floats, se: Floats, slope_z: Floats, slope_se: Floats | None = None) -> Floats:
    """Rows: of a real gap, and of a large one. It may be a net gap, or one that reverses and so cancels in that.

    On the same candidates, the gap's slope per SD of ability has about the net gap's standard error.
    """
    crossing_se = _MEAN_DISTANCE * (se if slope_se is None else slope_se)
    net, crossing = Beliefs.of(gap, se), Beliefs.of(crossing_se * slope_z, crossing_se)
    return np.array([1 - (1 - net.beyond(limit)) * (1 - crossing.beyond(limit)) for limit in (REAL_GAP, BETA.large)])


def missed_among(pooled: pd.DataFrame) -> int:
    """`most_missed` for one contrast's rows."""
    gap, se, level = (floats(pooled[name]) for name in ("gap", "se", "sibtest_level"))
    return most_missed(gap, se, (pooled["n_flagged"] > 0).to_numpy(), level)
