"""One contrast in one sitting: every method's figures, a check of the matching score, and a purified second pass."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from scipy.special import chdtrc
from threadpoolctl import ThreadpoolController

from fairbank.analysis.evidence import as_decided
from fairbank.analysis.latent_matching import latent_pass
from fairbank.analysis.measures import analysable, measure, testable, too_unlike
from fairbank.analysis.populations import population_of
from fairbank.analysis.rules import matters
from fairbank.analysis.suitability import Suitability
from fairbank.analysis.timing import RAN_OUT, RanOut, ran_out
from fairbank.analysis.verdicts import decide, favoured, has_large_effect
from fairbank.core.arrays import Bools, Columns, Ints
from fairbank.core.sitting import FOCAL, REFERENCE, Grouping
from fairbank.core.thresholds import BETA, PERVASIVE_FEWEST, PERVASIVE_SHARE
from fairbank.matching.blocks import Block, Form
from fairbank.matching.samples import Adjustment, samples
from fairbank.matching.tallies import Plan, Tallies
from fairbank.stats import adjusted_logistic
from fairbank.stats.counts import per_mark
from fairbank.stats.curves import Curves
from fairbank.stats.gap_sizes import size_of
from fairbank.stats.inference import adjust
from fairbank.stats.irt import by_total
from fairbank.stats.logistic import omnibus
from fairbank.stats.regression import Regression
from fairbank_schemas.dif import POOLABLE

_FALSE_DISCOVERY_RATE = 0.05  # in the check for pervasive DIF
_controller = cache(ThreadpoolController)  # finding the libraries takes longer than a small analysis


@dataclass(frozen=True)
class Pervasiveness:
    dif_spread: float
    dif_share: float
    pervasive: bool


@dataclass(frozen=True)
class Comparison:
    grouping: Grouping
    plan: Plan  # these two are of the evidence that decided
    suitability: Suitability
    forms: list[Form]
    tallies: Tallies  # of the last pass, as are the columns and the curves
    deciding: Tallies  # the same or, where a group ran out of time, of the paper as far as each candidate got
    columns: Columns
    curves: Curves
    first_pass: Columns | None  # on the unpurified total, if the total decided
    first_blocks: Sequence[Block]
    removed: Bools
    pervasiveness: Pervasiveness
    ability_gap: Mapping[str, float] = field(default_factory=dict)  # if a latent model of the whole paper decided
    timing: RanOut | None = None
    n_lifted: int = 0  # flags that running out of time accounts for


def compare(
    plan: Plan,
    grouping: Grouping,
    min_count: int | None = None,
    suitability: Suitability | None = None,
    papers: Sequence[Ints] = (),
) -> Comparison:
    """Curves are drawn only if `min_count`, the smallest count that may be shown, is given.

    The total's methods run on the paper as it was marked whatever the matching, so their columns are always the same.
    """
    suitability, forms = suitability or Suitability.of(plan), plan.forms(*grouping.compared())
    comparison = _on_total(plan, grouping, forms, min_count, suitability)
    if not suitability.adaptive and (timing := ran_out(plan.paper, papers, forms)):
        comparison = _as_far_as_reached(comparison, timing, min_count)
    else:
        pervasive = comparison.pervasiveness.pervasive
        suitability = suitability.for_groups(plan, comparison.first_blocks, comparison.columns, pervasive=pervasive)
        if suitability.summary != "total" or plan.analysis.latent_tests:
            comparison = _with_latent(replace(comparison, suitability=suitability), min_count)
    comparison.columns["favours"] = favoured(comparison.columns, grouping.reference, grouping.focal)
    return comparison


def _on_total(
    plan: Plan, grouping: Grouping, forms: list[Form], min_count: int | None, suitability: Suitability
) -> Comparison:
    tallies, adjustment = plan.tally(forms), Adjustment.of(grouping)
    measured, curves = measure(tallies, plan.analysis, min_count, adjustment)
    spread = pervasiveness(measured, tallies.anchors | (plan.paper.scored & plan.paper.external_is_own_total))
    columns = first_pass = decide(measured, plan.analysis, not spread.pervasive)

    anchors, blocks = tallies.anchors, tallies.blocks
    suspects = anchors & (first_pass["verdict"] == "flagged") & has_large_effect(first_pass)
    if plan.can_purify and suspects.any():
        tallies = plan.tally(forms, suspects)
        measured, curves = measure(tallies, plan.analysis, min_count, adjustment)
        columns = decide(measured, plan.analysis, not spread.pervasive)
    removed = anchors & ~tallies.anchors
    return Comparison(
        grouping, plan, suitability, forms, tallies, tallies, columns, curves, first_pass, blocks, removed, spread
    )


def _as_far_as_reached(marked: Comparison, timing: RanOut, min_count: int | None) -> Comparison:
    """Where it may, the latent test decides, since it needs no total. Otherwise a second total checks the first."""
    plan, suitability, analysis = replace(marked.plan, paper=timing.reached), marked.suitability, marked.plan.analysis
    reached = _on_total(plan, marked.grouping, plan.forms(*marked.grouping.compared()), None, suitability)
    if plan.can_choose_matching:
        suitability = replace(suitability, matching=np.full_like(suitability.matching, "latent"), reason=RAN_OUT)
    columns = marked.columns | {"verdict_if_reached": reached.columns["verdict"]}
    comparison = replace(marked, plan=plan, suitability=suitability, deciding=reached.tallies, columns=columns)
    comparison = replace(comparison, pervasiveness=reached.pervasiveness, timing=timing)
    if suitability.summary != "total" or analysis.latent_tests:
        comparison = _with_latent(comparison, min_count)
    else:
        comparison = replace(comparison, columns=decide(columns, analysis, not reached.pervasiveness.pervasive))
    columns = comparison.columns
    by_latent = (columns["matching"] == "latent") & testable(reached.columns)
    columns["verdict_if_reached"] = np.where(by_latent, columns["verdict"], columns["verdict_if_reached"])
    lifted = (marked.columns["verdict"] == "flagged") & (columns["verdict"] != "flagged")
    return replace(comparison, n_lifted=int(lifted.sum()))


def _with_latent(comparison: Comparison, min_count: int | None) -> Comparison:
    """Each subtest has a calibration of its own."""
    plan, suitability, adjustment = comparison.plan, comparison.suitability, Adjustment.of(comparison.grouping)
    columns = {name: values.copy() for name, values in comparison.columns.items()} | {"matching": suitability.matching}
    curves, total, tested = comparison.curves, by_total(columns), testable(columns)
    tested &= columns["verdict_if_reached"] != "untestable"
    wanted = analysable(comparison.deciding, plan.analysis)
    if adjustment:  # the covariates may leave nobody to compare
        wanted &= tested | ~np.isnan(columns["sibtest_beta"])
    wanted &= (suitability.matching == "latent") | bool(plan.analysis.latent_tests)
    if min_count is not None:
        curves.put(np.flatnonzero(~total), Curves.blank(int((~total).sum())))
    anchors, ability_gap = plan.anchors, {}
    for subtest in (subtest for subtest in plan.subtests if (subtest.items & wanted).any()):
        population = population_of(*comparison.grouping.compared(), adjustment)
        if (latent := latent_pass(plan, population, subtest, subtest.items & tested)) is None:
            continue
        own, decides = subtest.items[latent.items], suitability.matching[latent.items] == "latent"
        for name, values in latent.columns.items():
            kept = own & (wanted if name in (*POOLABLE, "in_matching_score") else tested)[latent.items]
            kept &= decides | (name not in ("matching_gap", "in_matching_score"))
            columns[name][latent.items[kept]] = values[kept]
        if min_count is not None:
            drawn = np.flatnonzero(own & decides & tested[latent.items])
            curves.put(latent.items[drawn], latent.curves(plan.paper, min_count).take(drawn))
        ability_gap = latent.ability_gap() if len(plan.subtests) == 1 else {}
    if total.all():
        return replace(comparison, columns=decide(columns, plan.analysis, not comparison.pervasiveness.pervasive))
    spread = pervasiveness(as_decided(columns), anchors)
    columns = decide(columns, plan.analysis, not spread.pervasive)
    removed = anchors & wanted & ~columns["in_matching_score"]
    return replace(
        comparison,
        columns=columns,
        first_pass=None,
        removed=np.where(total, comparison.removed, removed),
        pervasiveness=spread,
        ability_gap=ability_gap,
    )


def pervasiveness(measured: Columns, anchors: Bools) -> Pervasiveness:
    """The same check under every policy, on the anchors before purification.

    An item differs if it has a significant medium beta, or significantly different curves a large gap apart. The
    curves need the larger gap because, unlike beta, they are not corrected for the unreliability of the total.
    """
    tested = anchors & testable(measured) & ~too_unlike(measured)
    if not tested.any():
        return Pervasiveness(np.nan, np.nan, False)
    gap, se = (measured[name][tested] / measured["marks_available"][tested] for name in ("sibtest_beta", "sibtest_se"))

    def significant(name: str) -> Bools:
        return adjust(measured[name][tested], "bh") <= _FALSE_DISCOVERY_RATE

    differs = significant("sibtest_p") & matters(
        size_of(measured, per_mark(measured, measured["sibtest_beta"]))[tested]
    )
    differs |= significant("logistic_p") & (size_of(measured, measured["unsigned_gap"])[tested] >= BETA.large)
    excess = (gap**2 - se**2)[~np.isnan(gap)]
    spread = float(np.sqrt(max(excess.mean(), 0))) if len(excess) else np.nan
    return Pervasiveness(
        spread, float(differs.mean()), bool(differs.mean() >= PERVASIVE_SHARE and differs.sum() >= PERVASIVE_FEWEST)
    )


def unused_in(comparison: Comparison) -> Iterator[str]:
    """Settings that this comparison cannot follow."""
    if comparison.plan.analysis.sibtest_strata == "classic" and Adjustment.of(comparison.grouping):
        yield 'sibtest_strata = "classic" has no effect on a trend, or where a column is held equal.'


def omnibus_tests(plan: Plan, family: Sequence[tuple[Grouping, Bools]]) -> Columns:
    """Takes groupings with one reference group, each with the items that purification removed. None is matched on."""
    analysis, n_items = plan.analysis, len(plan.paper.scored)
    sides = [family[0][0].membership == REFERENCE, *(grouping.membership == FOCAL for grouping, _ in family)]
    groups = [members for members in sides if members.sum() >= analysis.min_group]
    chi2, n_groups = np.full(n_items, np.nan), np.zeros(n_items, int)
    if len(groups) > 1:
        rows = np.flatnonzero(np.any(groups, axis=0))
        forms = plan.forms(rows, np.argmax([members[rows] for members in groups], axis=0), len(groups))
        tallies = plan.tally(forms, np.any([removed for _, removed in family], axis=0))
        adjustment, small = Adjustment.of(family[0][0]), tallies.sizes < analysis.min_group
        tallies = replace(tallies, dropped=None if adjustment else small)
        n_groups = np.count_nonzero(tallies.sizes, axis=1)
        chosen = tallies.matchable & (tallies.n_levels > 1) & ((~small).sum(1) > 1)
        for sample in samples(tallies, chosen, adjustment) if adjustment else ():
            chi2[sample.items] = adjusted_logistic.omnibus(sample, len(groups))
        for batch in () if adjustment else tallies.batches(chosen):
            chi2[batch.items] = omnibus(Regression.of(batch.by_total))
    df = 2 * np.maximum(n_groups - 1, 0)
    p = chdtrc(df, chi2)
    return {"n_groups": n_groups, "chi2": chi2, "df": df, "p": p, "p_adjusted": adjust(p, analysis.correction)}


@contextmanager
def one_thread() -> Iterator[None]:
    """Our matrix products are too small to gain from more threads, and their last digits depend on the number."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
