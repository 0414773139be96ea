"""From each sitting's results to one verdict per question and contrast. It knows nothing of the database."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairbank.analysis.measures import too_unlike
from fairbank.analysis.rules import Z_CLEARING, Words, conclude, curves_apart, find_doubts, matters
from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.core.frames import ITEM_KEY, arrays_of, floats, look_up
from fairbank.core.thresholds import Z_95
from fairbank.results import Results
from fairbank.settings import Analysis
from fairbank.stats.counts import form_weights, ratio
from fairbank.stats.gap_sizes import gap_size, yardstick
from fairbank.stats.inference import adjust, level_applied, normal_power, two_sided_p
from fairbank.stats.irt import by_total
from fairbank.stats.meta_analysis import combine_betas, combine_curves, posterior, total

KEY = ["version_id", "contrast_id"]
_OF_BETA = ["sibtest_beta", "sibtest_se", "sibtest_coverage"]
_OF_CURVES = ["logistic_p", "lrt_p", "unsigned_gap", "crossing_beta", "crossing_p"]
ESTIMATES = [*_OF_BETA, *_OF_CURVES]
FIGURES = ["marks_available", "item_sd", *ESTIMATES]
FLAGS = ["in_matching_score", "pervasive", "contested"]
EVIDENCE = [*KEY, "sitting_id", "n_reference", "n_focal", *FIGURES, *FLAGS, "verdict", "explained_by"]
_POSTERIOR = ["shrunk_beta", "p_negligible", "p_medium", "p_large"]
_IN_MARKS = ["pooled_beta", "pooled_se", "pooled_low", "pooled_high", "purified_beta", "tau", "shrunk_beta", "item_sd"]


def is_biased(results: Results) -> Bools:
    """Per test: its estimates mislead, and taking many together would only make that significant."""
    tests = results.tests
    doubted = look_up(tests, results.items, ITEM_KEY, ["doubt"])["doubt"] != ""
    by_time = (tests["verdict_if_reached"] != "") & by_total(tests)
    return np.asarray(too_unlike({"matching_gap": floats(tests["matching_gap"])}) | doubted | by_time, bool)


def pool(results: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """`results` has the EVIDENCE columns, earlier sittings first. Returns KEY and the columns of POOLED."""
    results = results.astype(dict.fromkeys(FIGURES, float) | dict.fromkeys(FLAGS, bool))
    groups = results.groupby(KEY)
    pooled = groups["marks_available"].last().reset_index()
    owner = groups.ngroup().to_numpy()
    pooled = pooled.assign(**_combine(owner, results, analysis.min_group))
    pooled = pd.concat([_test_family(family, analysis) for _, family in pooled.groupby("contrast_id")]).sort_index()
    pooled["purified_beta"] = _purified(owner, results, pooled, analysis.alpha)
    pooled["verdict"], pooled["reason"] = _decide(arrays_of(pooled), analysis.alpha)
    flags = results[results["verdict"] == "flagged"]
    causes = flags[KEY].assign(cause=likeliest_causes(flags, KEY)).drop_duplicates()
    pooled["explained_by"] = look_up(pooled, causes, KEY, ["cause"])["cause"].fillna("")
    pooled[_IN_MARKS] = pooled[_IN_MARKS].mul(pooled["marks_available"], axis=0)
    return pooled


def likeliest_causes(flags: pd.DataFrame, key: list[str]) -> "pd.Series[str]":
    """For each flag, the column that accounts for at least half of the flags with its key, or ""."""
    keys = list(zip(*(flags[name].tolist() for name in key), strict=True))
    sizes, causes = Counter(keys), dict[tuple[object, ...], str]()
    for (own, cause), count in Counter(zip(keys, flags["explained_by"].tolist(), strict=True)).most_common():
        if cause and 2 * count >= sizes[own]:
            causes.setdefault(own, cause)
    return pd.Series([causes.get(own, "") for own in keys], flags.index, str)


def _combine(owner: Ints, results: pd.DataFrame, min_group: int) -> Columns:
    """Per mark available, so that a change of an item's weight changes nothing."""
    marks = results["marks_available"].where(results["marks_available"] > 0).to_numpy()
    beta, se = (results[name].to_numpy() / marks for name in ("sibtest_beta", "sibtest_se"))
    sizes = results[["n_reference", "n_focal"]].to_numpy(float)
    verdict, sound = results["verdict"], ~results["pervasive"].to_numpy()
    tested = (verdict != "untestable").to_numpy()

    def count(chosen: ArrayLike) -> Ints:
        return np.bincount(owner, np.asarray(chosen, float)).astype(int)

    def enough(chosen: Bools) -> Bools:
        return np.minimum(*(total(owner, n * chosen) for n in sizes.T)) >= min_group

    # Weights come from the group sizes. A small group's own variance moves with its beta, and would bias the mean.
    size = form_weights(sizes)
    measured = np.isfinite(beta) & (se > 0) & (size > 0)
    measured &= enough(measured)[owner]
    weight = np.where(measured, size * results["sibtest_coverage"].fillna(1).to_numpy(), 0)
    whole, trusted = combine_betas(owner, beta, se, weight), combine_betas(owner, beta, se, weight * sound)
    sd = results["item_sd"].to_numpy() / marks
    return _combine_curves(owner, results, marks, size * (measured | tested), tested) | {
        "n_sittings": np.bincount(owner),
        "item_sd": ratio(total(owner, size * sd), total(owner, size * np.isfinite(sd)), np.nan),
        "contested": 2 * count(results["contested"]) >= np.maximum(count(tested), 1),
        "n_pooled": count(measured),
        "n_flagged": count(verdict == "flagged"),
        "pooled_beta": whole.beta,
        "pooled_se": whole.se,
        "pooled_low": whole.beta - Z_95 * whole.se,
        "pooled_high": whole.beta + Z_95 * whole.se,
        "pooled_p": two_sided_p(whole.beta / whole.se),
        "heterogeneity_p": whole.heterogeneity_p,
        "i_squared": whole.i_squared,
        "tau": whole.tau,
        "n_tested": count(tested),
        "n_used": count(tested | measured),
        "n_cleared": count((verdict == "cleared") & sound),
        "trusted": (count(tested & sound) > 0) | enough(measured & sound),
        "bound": np.maximum(*(np.abs(part.beta) + Z_CLEARING * part.varying_se for part in (whole, trusted))),
    }


def _combine_curves(owner: Ints, results: pd.DataFrame, marks: Floats, size: Floats, tested: Bools) -> Columns:
    """Signed betas cancel where curves cross. A small group's regression can cast doubt, but is too rough to flag."""
    p, gap = results["logistic_p"].fillna(results["lrt_p"]).to_numpy(), results["unsigned_gap"].to_numpy()
    crossing_p, crossing = results["crossing_p"].to_numpy(), results["crossing_beta"].to_numpy() / marks
    fitted = size * np.isfinite(p + gap)
    curves_p, unsigned_gap = combine_curves(owner, p, gap, fitted * tested)
    return {
        "curves_p": curves_p,
        "unsigned_gap": unsigned_gap,
        "crossing_gap": combine_curves(owner, crossing_p, crossing, size * np.isfinite(crossing_p + crossing))[1],
        "curves_seen": total(owner, fitted) >= total(owner, size) / 2,
        "curves_gap": combine_curves(owner, p, gap, fitted)[1],
    }


def _test_family(family: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """A family is a contrast's questions in the whole bank. They are always corrected, whatever the policy."""
    correction = "bh" if analysis.correction == "none" else analysis.correction
    beta, se = family["pooled_beta"].to_numpy(), family["pooled_se"].to_numpy()
    scale = yardstick(family["item_sd"].to_numpy())
    adjusted = adjust(family["pooled_p"].to_numpy(), correction)
    beliefs, known = np.full((len(_POSTERIOR), len(family)), np.nan), np.isfinite(beta)
    beliefs[:, known] = posterior((beta / scale)[known], (se / scale)[known])
    beliefs[0] *= scale
    return family.assign(
        pooled_p_adjusted=adjusted,
        curves_p_adjusted=adjust(family["curves_p"].to_numpy(), correction),
        power=normal_power(analysis.power_gap * scale, se, level_applied(adjusted, correction, analysis.alpha)),
        **dict(zip(_POSTERIOR, beliefs, strict=True)),
    )


def _purified(owner: Ints, results: pd.DataFrame, pooled: pd.DataFrame, alpha: float) -> Floats:
    """Gaps that only pooling finds were left in each sitting's matching score. Together they lower every other
    question's beta by about their sum over the number of matching questions, which is added back here.
    """
    beta, matching = pooled["pooled_beta"].to_numpy(), results["in_matching_score"].to_numpy(float)
    sizeable = matters(gap_size(beta, pooled["item_sd"].to_numpy()))
    found = np.where((pooled["pooled_p_adjusted"] <= alpha) & sizeable, beta, 0)[owner] * matching
    paper = results.groupby(["sitting_id", "contrast_id"]).ngroup().to_numpy()
    pull = ratio(total(paper, found)[paper] - found, total(paper, matching)[paper] - matching)
    return np.asarray(beta + total(owner, pull) / np.bincount(owner))


def _decide(pooled: Columns, alpha: float) -> tuple[Words, Words]:
    """A question with one sitting keeps that sitting's verdict."""
    sized = ("unsigned_gap", "crossing_gap", "curves_gap", "bound", "purified_beta")
    pooled = pooled | {name: gap_size(pooled[name], pooled["item_sd"]) for name in sized}
    n_tested, flags = pooled["n_tested"], pooled["n_flagged"]
    alone, significant = (pooled["n_used"] == 1) & (n_tested == 1), pooled["pooled_p_adjusted"] <= alpha
    apart = (pooled["curves_p_adjusted"] <= alpha) & curves_apart(pooled["unsigned_gap"], pooled["crossing_gap"])
    doubts = find_doubts(
        gap=pooled["pooled_beta"],
        bound=pooled["bound"],
        trusted=pooled["trusted"],
        curves_gap=pooled["curves_gap"],
        has_curves=pooled["curves_seen"],
        contested=pooled["contested"],
    )

    def together(reasons: dict[str, Bools]) -> dict[str, Bools]:
        return {words: holds & ~alone for words, holds in reasons.items()}

    flagged = {
        "The pooled gap is significant, and medium or large": significant & matters(pooled["purified_beta"]),
        "The groups' curves differ over the sittings together": apart & (n_tested > 1),
        "Flagged in at least half of its sittings": (flags > 1) & (2 * flags >= n_tested),
    }
    inconclusive = {
        "A sitting flagged it, but the sittings together do not bear that out": flags > 0,
        "None of its sittings gave an estimate that can be pooled": doubts.no_gap,
        "Too many questions differed in its sittings to trust the matching": doubts.untrusted,
        "There are signs that the groups' curves differ or cross": doubts.curves_differ,
        "A large gap is not ruled out": doubts.large_gap_possible,
        "There is a gap, and it may be medium": significant & matters(pooled["bound"]),
        "The mean gap is not large, but crossing curves are not ruled out": doubts.no_curves,
        "In half or more of its sittings, a method found a significant, large effect": doubts.contested,
    }
    verdicts, reasons = conclude(
        untestable={"Too few candidates in a group, or no variation, in all its sittings": pooled["n_used"] == 0},
        flagged={"Flagged in its one sitting": alone & (flags == 1)} | together(flagged),
        inconclusive={"Inconclusive in its one sitting": alone & (pooled["n_cleared"] != 1)} | together(inconclusive),
        cleared="The sittings together rule out a large gap",
    )
    reasons[alone & (verdicts == "cleared")] = "Cleared in its one sitting"
    return verdicts, reasons
