"""`fairbank.dif`: one comparison, from data frames."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, Literal, ParamSpec

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fairbank.analysis.comparison import Comparison, compare, one_thread, unused_in
from fairbank.analysis.data_checks import doubts_of, no_scale, unused_settings, wild_scores, withhold
from fairbank.analysis.data_frames import aligned, as_pandas, finite, grouping_of, paper_of, refuse_other_columns
from fairbank.analysis.measures import testable
from fairbank.analysis.scale import examine
from fairbank.analysis.suitability import Suitability
from fairbank.core.errors import InputError, Problem
from fairbank.core.sitting import have_same_items
from fairbank.matching.tallies import Plan
from fairbank.settings import Analysis, Correction, CurveModel, LatentTest, Matching, PartialCredit, validated
from fairbank.stats import methods
from fairbank_schemas.dif import POOLABLE

P = ParamSpec("P")


def _suggesting_settings(function: Callable[P, pd.DataFrame]) -> Callable[P, pd.DataFrame]:
    """A misspelt keyword is answered as it would be in audit.toml, with the nearest valid one."""
    known = inspect.signature(function).parameters.keys()

    @wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> pd.DataFrame:
        if unknown := keywords.keys() - known:
            validated(Analysis, dict.fromkeys(unknown))
        return function(*args, **keywords)

    return checked


@_suggesting_settings
@one_thread()
def dif(
    scores: pd.DataFrame,
    group: pd.Series | ArrayLike,
    *,
    reference: Hashable | Iterable[Hashable] = None,
    focal: Hashable | Iterable[Hashable] = None,
    continuous: bool = False,
    adjust_for: pd.DataFrame | pd.Series | ArrayLike | None = None,
    form: pd.Series | ArrayLike | None = None,
    matching_score: pd.Series | ArrayLike | None = None,
    max_score: float | Mapping[Any, float] | pd.Series | None = None,
    policy: Literal["standard", "mrcp", "ets"] = "standard",
    alpha: float | None = None,
    correction: Correction | None = None,
    purify: bool | None = None,
    matching: Matching | None = None,
    model: CurveModel | None = None,
    partial_credit: PartialCredit | None = None,
    latent_tests: LatentTest | Sequence[LatentTest] | None = None,
    sibtest_strata: Literal["pooled", "classic"] | None = None,
    r2_classes: Literal["jodoin-gierl", "zumbo-thomas"] | None = None,
    min_group: int | None = None,
    power_gap: float | None = None,
    anchors: Iterable[Hashable] | None = None,
    external_reliability: float | None = None,
    family: Literal["sitting", "audit"] | None = None,
    match_within: str | None = None,
    bundles: Sequence[str] | None = None,
    allow_weak_scale: bool = False,
) -> pd.DataFrame:
    """Test every item for differential item functioning.

    From `policy` on, the keywords are those of [analysis] in audit.toml. None leaves one to the policy.

    Parameters:
        scores: The marks alone, candidates x items, from pandas or polars.
            A missing value means not given the item, so fill omissions with 0.
        group: Each candidate's label. A Series is aligned on the index.
        reference: The reference group's label, or a list of them.
        focal: The same for the focal group. Candidates in neither are left out.
        continuous: Test for a trend in `group`, which is then a number, and takes no `reference` or `focal`.
        adjust_for: A column or several to hold equal. Candidates with a missing value are left out.
            Whole numbers are judged as in audit.toml; give them the dtype "category" to be sure they are codes.
        form: Each candidate's booklet. Forms with the same items, such as circuits, are held equal.
        matching_score: A score to match on, in place of the total.
        max_score: The marks available, for all items or by item. By default, the range observed.
        policy: The flag rule, and presets for `alpha`, `correction` and `purify`.
        alpha: The significance level.
        correction: For multiplicity.
        purify: Test again without the worst items in the matching score.
        matching: Which evidence decides. By default the "total", unless the paper is short or adaptive; or "latent".
        model: The latent model's curves: "flexible" (the default), "rasch", "2pl" or "3pl".
        partial_credit: Its family for items with several marks: "graded" or "gpcm".
        latent_tests: Any of "likelihood-ratio", "lord" and "raju", which refit the model for each item.
        sibtest_strata: "classic" is as R's mirt and difR compute it.
        r2_classes: Whose limits class the gain in R².
        min_group: An item is untestable if fewer in either group were given it.
        power_gap: The gap per mark that achieved power refers to.
        anchors: The columns to match on. By default, all.
        external_reliability: That of `matching_score`. By default it is estimated.
        family: Either value means the same here, where one call is the whole audit.
        match_within: Only for an audit, which has a table of items.
        bundles: Likewise.
        allow_weak_scale: Test items although they do not form a scale.

    Returns:
        A row per item in the order of `scores`, with the columns of results.csv from `item_id` on.

    Raises:
        InputError: If the data or a setting cannot be used.

    Examples:
        >>> from fairbank import dif, simulate
        >>> exam = simulate.exam(n_items=40, dif=[simulate.Dif("uniform", gap=0.25, n_items=1)], seed=1)
        >>> tests = dif(exam.scores, exam.group, reference="reference", focal="focal")
        >>> tests.query("verdict == 'flagged'").item_id.tolist() == exam.truth.query("planted").item_id.tolist()
        True
    """
    return compare_frames(locals(), stacklevel=5)[0]


def compare_frames(
    arguments: Mapping[str, Any], min_count: int | None = None, *, stacklevel: int
) -> tuple[pd.DataFrame, Comparison]:
    """From `dif`'s arguments by name, its result and the comparison behind that, with curves if given `min_count`."""
    scores, max_score = pd.DataFrame(as_pandas(arguments["scores"]), copy=False), arguments["max_score"]
    plan = plan_of(scores, arguments, arguments["form"], arguments["matching_score"], max_score)
    paper, labels = plan.paper, aligned(arguments["group"], scores, "group")
    sides, contrast = (arguments["reference"], arguments["focal"]), ("continuous", "adjust_for")
    grouping = grouping_of(scores, labels, paper, sides, **{name: arguments[name] for name in contrast})
    for words in wild_scores(paper):
        raise InputError(Problem(*words))
    suitability = Suitability.of(plan)
    comparison = compare(plan, grouping, min_count, suitability)
    refuse_other_columns(scores, labels, comparison, declared=max_score is not None)
    scale = examine(paper, np.zeros_like(paper.scored), comparison.first_blocks)
    if scale.fails and not arguments.get("allow_weak_scale"):
        remedy = "Check the scoring, and reverse any item that needs it. If it is right, pass `allow_weak_scale=True`."
        raise InputError(Problem(no_scale(scale, list(map(str, scores.columns.tolist()))), remedy))
    unused, forms = [*unused_settings(plan, suitability), *unused_in(comparison)], paper.forms
    if forms is not None and forms.any() and len(comparison.forms) < 2 and not have_same_items(paper.responses, forms):
        unused.append("form has no effect, since the forms have the same scored items or a matching score is given.")
    for message in unused:
        warnings.warn(message, stacklevel=stacklevel)
    columns = withhold(comparison.columns, doubts_of(scale))
    untested = ~testable(columns)
    for name in POOLABLE:
        columns[name][untested] = np.nan
    tests = {"item_id": scores.columns} | {column.name: columns[column.name] for column in methods.TESTS[3:]}
    return pd.DataFrame(tests, copy=False), comparison


def plan_of(scores: pd.DataFrame, analysis: Mapping[str, Any], form: Any, matching_score: Any, max_score: Any) -> Plan:
    """Of `analysis`, only the keys of [analysis] that have a value count."""
    given = {name: value for name, value in analysis.items() if name in Analysis.model_fields and value is not None}
    if not isinstance(given.get("anchors", ""), str):
        given["anchors"] = [str(name) for name in given["anchors"]]
    settings, item_ids = validated(Analysis, given), list(map(str, scores.columns.tolist()))
    _check_settings(settings, item_ids)
    paper = paper_of(scores, max_score)
    forms = None if form is None else pd.factorize(aligned(form, scores, "form"), use_na_sentinel=False)[0]
    external = None if matching_score is None else finite(aligned(matching_score, scores, "matching_score"))
    return Plan.of(replace(paper, forms=forms, external_score=external), {"item_id": item_ids}, settings)


def _check_settings(settings: Analysis, item_ids: list[str]) -> None:
    if settings.match_within is not None:
        raise InputError(Problem("match_within needs a table of items.", "Call dif() on each subtest's columns."))
    if "bundles" in settings.model_fields_set and settings.bundles:
        raise InputError(Problem("bundles needs a table of items.", "Leave it out, or test bundles in an audit."))
    if unknown := sorted(set(settings.anchors) - set(item_ids)):
        raise InputError(Problem(f"No column of scores is called {', '.join(unknown)}.", "Correct `anchors`."))
