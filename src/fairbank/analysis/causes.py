"""Whether a flag has another cause: each is tested again with one more of the candidates' columns held equal."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc, ndtri

from fairbank.analysis.comparison import Comparison
from fairbank.analysis.latent_matching import latent_pass
from fairbank.analysis.populations import population_of
from fairbank.analysis.rules import matters
from fairbank.analysis.verdicts import decide
from fairbank.core.arrays import Bools, Columns, Floats, Ints
from fairbank.core.covariates import Covariate
from fairbank.core.sitting import OUTSIDE, Grouping
from fairbank.core.spelling import name_key
from fairbank.core.thresholds import BETA, ENTANGLED_SHARE, INSEPARABLE_SHARE, LEAST_DROP, RETEST_P, Z_95
from fairbank.matching.blocks import Subtest
from fairbank.matching.samples import Adjustment, samples
from fairbank.stats.adjusted_sibtest import Gaps, item_gaps
from fairbank.stats.counts import per_mark, ratio
from fairbank.stats.gap_sizes import size_of
from fairbank.stats.irt import by_total

_SAME = 0.99  # a correlation


def with_causes(comparison: Comparison, covariates: Sequence[Covariate]) -> Columns:
    """The comparison's columns, with those of `find_causes` filled in for whatever is or may come to be flagged."""
    columns, analysis = dict(comparison.columns), comparison.plan.analysis
    flagged = columns["verdict"] == "flagged"
    if analysis.family == "audit":
        flagged |= decide(columns, analysis.model_copy(update={"correction": "none"}))["verdict"] == "flagged"
    for chosen, gaps_of in ((flagged & by_total(columns), _on_total), (flagged & ~by_total(columns), _on_latent)):
        if chosen.any() and covariates:
            scale = {name: columns[name][chosen] for name in ("marks_available", "item_sd")}
            for name, values in find_causes(partial(gaps_of, comparison, chosen), covariates, scale).items():
                columns[name] = columns[name].copy()
                columns[name][chosen] = values
    return columns


def with_causes_told(columns: Columns) -> Columns:
    """Once the verdicts are final. Only a flag has a cause, and its reason gives it."""
    flagged, reason = columns["verdict"] == "flagged", columns["reason"].astype(object)
    cause, rival = (np.where(flagged, columns[name], "").astype(object) for name in ("explained_by", "entangled_with"))
    for names, words in (
        (cause, " The gap is accounted for by {}."),
        (rival, " The data cannot tell the groups from {}."),
    ):
        reason[names != ""] += np.array(list(map(words.format, names[names != ""])), object)
    remaining = np.where(cause != "", columns["remaining_beta"], np.nan)
    return columns | {"explained_by": cause, "entangled_with": rival, "remaining_beta": remaining, "reason": reason}


def rivals(grouping: Grouping, covariates: Sequence[Covariate]) -> list[Covariate]:
    """The columns that the contrast neither compares nor holds equal, and that vary among its candidates."""
    used = set(map(name_key, (*grouping.columns, *(one.name for one in grouping.adjust_for))))
    compared = grouping.membership != OUTSIDE
    return [
        one
        for one in covariates
        if name_key(one.name) not in used and compared.any() and np.ptp(one.values[compared])
        if grouping.trend is None or not _restates(one.values[compared], grouping.trend[compared], one.is_number)
    ]


def _restates(values: Floats | Ints, trend: Floats, is_number: bool) -> bool:
    """Whether a column is only the trend's number again, as an age band or a year of birth is."""
    if is_number:
        return bool(np.ptp(trend) and abs(np.corrcoef(values, trend)[0, 1]) >= _SAME)
    in_order = values[np.lexsort((values, trend))]
    return bool(np.ptp(trend) and np.count_nonzero(np.diff(in_order)) < len(np.unique(values)))


def _on_total(comparison: Comparison, chosen: Bools, *held: Covariate) -> Gaps:
    figures = np.full((len(fields(Gaps)), len(chosen)), np.nan)
    for sample in samples(comparison.deciding, chosen, Adjustment.of(comparison.grouping).holding(*held)):
        figures[:, sample.items] = list(vars(item_gaps(sample)).values())
    return Gaps(*figures[:, chosen])


def _on_latent(comparison: Comparison, chosen: Bools, *held: Covariate) -> Gaps:
    """With the same anchors. It has no fit for one item alone, so the total's says which column fits best."""
    plan, columns = comparison.plan, comparison.columns
    plan = replace(plan, analysis=plan.analysis.model_copy(update={"purify": False, "latent_tests": ()}))
    population = population_of(*comparison.grouping.compared(), Adjustment.of(comparison.grouping).holding(*held))
    beta, se = columns["irt_beta"].copy(), columns["irt_beta_se"].copy()
    for subtest in (subtest for subtest in plan.subtests if held and (subtest.items & chosen).any()):
        anchored = Subtest(subtest.items, subtest.anchors & columns["in_matching_score"])
        if latent := latent_pass(plan, population, anchored, chosen):
            own = subtest.items[latent.items]
            beta[latent.items[own]], se[latent.items[own]] = (
                latent.columns[name][own] for name in ("irt_beta", "irt_beta_se")
            )
    fit, flat = _on_total(comparison, chosen, *held), np.zeros(chosen.sum())
    overlap = np.nan_to_num(se[chosen] ** -2)
    return Gaps(beta[chosen], se[chosen], flat, flat + 1, overlap, flat, fit.misfit, flat, flat)


def find_causes(retest: Callable[..., Gaps], covariates: Sequence[Covariate], scale: Columns) -> Columns:
    """For each flag, the column that accounts for it or, failing one, that the data cannot tell from the groups.

    `retest` gives the flagged items' gaps with its arguments held equal, and `scale` has their marks and SDs.
    A column accounts for a gap that falls materially, and is then no longer significant and medium. The fall must be
    significant; or the column must plainly bear on the item, and leave a gap that could well be chance.
    Of several such columns, the one that fits the item's marks best is named.
    """
    before, retests = retest(), [retest(one) for one in covariates]
    crossing = np.abs(before.tilt / before.tilt_se) > np.abs(before.beta / before.se)

    def deciding(gaps: Gaps) -> tuple[Floats, Floats]:
        """In the direction of the flag."""
        sign = np.sign(np.where(crossing, before.tilt, before.beta))
        return sign * np.where(crossing, gaps.tilt, gaps.beta), np.where(crossing, gaps.tilt_se, gaps.se)

    gap, _ = deciding(before)
    left, se = np.array([deciding(gaps) for gaps in retests]).swapaxes(0, 1)
    kept = ratio([gaps.overlap for gaps in retests], before.overlap, np.nan)
    # Hausman's test: where the column has no effect, the fall's variance is what holding it equal adds to the gap's.
    surely = gap - left > -ndtri(RETEST_P) * se * np.sqrt(np.maximum(1 - kept, 0))
    gains = np.array([(gaps.n_terms - before.n_terms, before.deviance - gaps.deviance) for gaps in retests])
    bears, gone = chdtrc(*np.maximum(gains.swapaxes(0, 1), [[[1]], [[0]]])) < RETEST_P / 10, ~(left > Z_95 * se)
    significant = left > -ndtri(RETEST_P / 2) * se
    size = size_of(scale, per_mark(scale, left))
    remains = (significant & matters(size)) | (~gone & (size >= BETA.large))
    results = np.array([gaps.circular for gaps in retests])  # of this exam, which can be the cause of nothing
    confuses = (kept <= ENTANGLED_SHARE) & ~significant & ~results
    explains = (gap - left >= LEAST_DROP * gap) & ~remains & (surely | (bears & gone & (kept > INSEPARABLE_SHARE)))
    explains &= ~results

    names, flags = np.array([*(one.name for one in covariates), ""], object), np.arange(len(gap))
    best = np.where(explains, [gaps.misfit for gaps in retests], np.inf).argmin(0)
    closest, explained = np.where(confuses, kept, np.inf).argmin(0), explains.any(0)
    return {
        "explained_by": names[np.where(explained, best, -1)],
        "entangled_with": names[np.where(confuses.any(0) & ~explained, closest, -1)],
        "remaining_beta": np.where(explained, np.array([gaps.beta for gaps in retests])[best, flags], np.nan),
    }
