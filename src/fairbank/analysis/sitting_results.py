"""Everything that an audit records of one sitting."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from fairbank.analysis.bundles import bundle_columns
from fairbank.analysis.causes import rivals, with_causes, with_causes_told
from fairbank.analysis.classical import Totals, describe, score_gap
from fairbank.analysis.comparison import Comparison, compare, omnibus_tests, one_thread, unused_in
from fairbank.analysis.consequences import about_the_paper
from fairbank.analysis.data_checks import Checked, check_sitting, withhold
from fairbank.analysis.distractors import distractor_columns
from fairbank.analysis.intersections import interaction_tests
from fairbank.analysis.leads import attribute_rows, find_leads
from fairbank.analysis.measurement import Measurement
from fairbank.analysis.measures import testable
from fairbank.analysis.overlap import fingerprint
from fairbank.analysis.suitability import Suitability
from fairbank.analysis.verdicts import decide
from fairbank.core.arrays import Columns
from fairbank.core.formats import listing
from fairbank.core.frames import CONTRAST_KEY, ITEM_KEY, TEST_KEY, arrays_of, look_up
from fairbank.core.sitting import Sitting
from fairbank.matching.blocks import Block, everyones_blocks
from fairbank.matching.paper import Paper
from fairbank.matching.samples import Adjustment, trend_span, within_strata
from fairbank.matching.tallies import Plan, item_attribute
from fairbank.results import TABLES, Results
from fairbank.settings import Analysis, Settings
from fairbank.stats.curves import Curves
from fairbank_schemas.column import conform
from fairbank_schemas.sittings import ITEM_FACTS

Rows = Mapping[str, Any]  # column -> an array, or one value for every row


@one_thread()
def analyse_sitting(sitting: Sitting, settings: Settings) -> Results:
    """Verdicts take each contrast of this sitting as a family; `decide_audit` widens that where the settings ask."""
    plan = Plan.of(Paper.of(sitting), sitting.items, settings.analysis)
    totals = Totals.of(plan.paper, plan.paper.scored)
    blocks = everyones_blocks(plan.paper)
    checked = check_sitting(sitting, settings, plan, blocks)
    tables = defaultdict[str, list[Rows]](list, _about_the_sitting(sitting, plan.paper, totals, blocks, checked))
    min_count, suitability = settings.report.min_count, checked.suitability
    curves, families, flagged = [Curves.blank(0)], defaultdict(list), np.zeros(len(sitting.items), bool)
    without_total, fewest = set(), max(settings.analysis.min_group, min_count)
    pass_mark = settings.pass_mark_of(sitting.name)
    measurement = Measurement(plan.paper, totals, blocks, sitting.papers, pass_mark, suitability.adaptive, fewest)
    tables["measurement"] = [measurement.overall()]
    for grouping in sitting.groupings:
        comparison = compare(plan, grouping, min_count, suitability, sitting.papers)
        columns = with_causes(comparison, rivals(grouping, sitting.covariates)) | _interactions(comparison)
        columns = withhold(columns, checked.doubts)
        final = settings.analysis.family == "sitting"  # otherwise `decide_audit` needs the causes of what it may flag
        comparison = replace(comparison, columns=with_causes_told(columns) if final else columns)
        for name, parts in _about_a_contrast(sitting, comparison, totals, min_count).items():
            tables[name] += [{**rows, "contrast": grouping.name} for rows in parts]
        tables["measurement"] += measurement.by_group(grouping, comparison.first_blocks)
        curves.append(comparison.curves)
        flagged |= (comparison.columns["verdict"] == "flagged") & (not comparison.pervasiveness.pervasive)
        if grouping.omnibus:
            families[grouping.omnibus].append((grouping, comparison.removed))
        if not _total_serves(comparison):
            without_total.add(grouping.omnibus)
    ids = sitting.items["item_id"].to_numpy()
    tables["omnibus"] = [
        {**omnibus_tests(plan, each), "omnibus": name, "item_id": ids}
        for name, each in families.items()
        if name not in without_total
    ]
    tables.update(about_the_paper(sitting, settings, plan, totals, suitability, ids[flagged].tolist()))
    return Results(**{name: _table(name, sitting, tables[name]) for name in TABLES}, curves=Curves.concat(curves))


def _total_serves(comparison: Comparison) -> bool:
    """For the tests that decide no verdict, and have only a total to match on."""
    return not comparison.suitability.adaptive and comparison.timing is None


def _interactions(comparison: Comparison) -> Columns:
    grouping = comparison.grouping
    if grouping.factors is None or not _total_serves(comparison):
        return {}
    return interaction_tests(comparison.plan, grouping.factors, grouping.adjust_for, comparison.removed)


def flags_to_act_on(results: Results) -> pd.DataFrame:
    """The keys of the flagged tests. Those where DIF is pervasive are held, and have no part in the consequences."""
    flagged = results.tests.loc[results.tests["verdict"] == "flagged", TEST_KEY]
    return flagged[~look_up(flagged, results.contrasts, CONTRAST_KEY, ["pervasive"])["pervasive"].astype(bool)]


@one_thread()
def sitting_consequences(sitting: Sitting, settings: Settings, flagged: Collection[str]) -> pd.DataFrame:
    plan = Plan.of(Paper.of(sitting), sitting.items, settings.analysis)
    totals = Totals.of(plan.paper, plan.paper.scored)
    tables = about_the_paper(sitting, settings, plan, totals, Suitability.of(plan), flagged)
    return _table("consequences", sitting, tables["consequences"])


def _about_the_sitting(
    sitting: Sitting, paper: Paper, totals: Totals, blocks: list[Block], checked: Checked
) -> dict[str, list[Rows]]:
    overall, by_item = describe(paper, totals, blocks)
    sizes = {
        "n_entries": len(totals.marks) + sum(sitting.candidates_left_out.values()),
        "n_analysed": len(totals.marks),
        "n_items": len(paper.scored),
        "n_scored": paper.scored.sum(),
    }
    left_out = _candidates_left_out(sitting.candidates_left_out)
    for reason in dict.fromkeys(sitting.items_left_out.values()):
        ids = [item for item, why in sitting.items_left_out.items() if why == reason]
        left_out.append({"unit": "items", "reason": reason, "count": len(ids), "item_ids": ", ".join(ids)})
    return {
        "sittings": [{**sizes, **overall, "fingerprint": fingerprint(sitting.responses).model_dump_json()}],
        "items": [
            {column.name: sitting.items[column.name].to_numpy() for column in ITEM_FACTS}
            | by_item
            | {"doubt": checked.doubts}
        ],
        "attributes": list(attribute_rows(sitting)),
        "left_out": [{**rows, "contrast": ""} for rows in left_out],
        "warnings": [{"contrast": "", **asdict(finding)} for finding in checked.findings],
    }


def _about_a_contrast(
    sitting: Sitting, comparison: Comparison, totals: Totals, min_count: int
) -> dict[str, list[Rows]]:
    plan, suitability = comparison.plan, comparison.suitability
    grouping, columns, ids = comparison.grouping, comparison.columns, sitting.items["item_id"].to_numpy()
    summary = {
        "reference": grouping.reference,
        "focal": grouping.focal,
        "matched_on": suitability.matched_on(plan),
        "matching": suitability.summary,
        "matching_reason": suitability.reason,
        "adaptive": suitability.adaptive,
        "n_forms": len(comparison.forms),
        "n_anchors": columns["in_matching_score"].sum(),
        "n_purified": comparison.removed.sum(),
    } | _causes_considered(sitting, comparison)
    gap = score_gap(totals, grouping)
    if suitability.adaptive:  # the totals say little, so neither they nor what is matched on them is shown
        gap |= dict.fromkeys(("gap", "gap_low", "gap_high"), np.nan) | dict(comparison.ability_gap)
    keyed = (sitting.items["key"] != "").to_numpy() & (not suitability.adaptive)
    alike = within_strata(comparison.tallies, Adjustment.of(grouping))
    item, options = distractor_columns(alike, testable(columns), keyed, min_count)
    return {
        "tests": [columns | {"item_id": ids}],
        "contrasts": [{**summary, **asdict(comparison.pervasiveness), **gap}],
        "left_out": _candidates_left_out(grouping.left_out),
        "distractors": [options | {"item_id": ids[item]}],
        "bundles": [] if suitability.adaptive else _bundles(sitting, plan, comparison),
        "purification": _history(comparison, ids),
        "warnings": [{"message": message, "detail": ""} for message in unused_in(comparison)],
    }


def _causes_considered(sitting: Sitting, comparison: Comparison) -> dict[str, Any]:
    grouping, timing = comparison.grouping, comparison.timing
    reference, focal = timing.shares if timing else (np.nan, np.nan)
    return {
        "held_equal": listing((one.description for one in grouping.adjust_for), most=100),
        "retested_on": ", ".join(one.name for one in rivals(grouping, sitting.covariates)),
        "trend_of": "" if grouping.trend is None else grouping.columns[0],
        "trend_span": float(f"{trend_span(grouping):.3g}"),
        "ran_out": "" if timing is None else "zeros" if timing.by_zeros else "blanks",
        "ran_out_reference": reference,
        "ran_out_focal": focal,
        "n_lifted": comparison.n_lifted,
    }


def _bundles(sitting: Sitting, plan: Plan, comparison: Comparison) -> list[Rows]:
    parts, adjustment = list[Rows](), Adjustment.of(comparison.grouping)
    for attribute in plan.analysis.bundles:
        values = np.where(plan.paper.scored, item_attribute(sitting.items, attribute), "")
        names, sizes = np.unique(values, return_counts=True)
        names = names[(names != "") & (sizes > 1)]
        if len(names):
            tested, columns = bundle_columns(comparison.deciding, names[:, None] == values, plan.analysis, adjustment)
            parts += [{**columns, "attribute": attribute, "bundle": names[tested]}] if len(tested) else []
    return parts


def _history(comparison: Comparison, ids: np.typing.NDArray[Any]) -> list[Rows]:
    """Of the items that purification removed from the total, flagged or unflagged."""
    if comparison.first_pass is None:
        return []
    passes = {"first": comparison.first_pass, "second": comparison.columns}
    changed = comparison.removed | np.not_equal(*(columns["verdict"] == "flagged" for columns in passes.values()))
    rows = (
        {"item_id": ids, "removed": comparison.removed}
        | {f"{which}_verdict": columns["verdict"] for which, columns in passes.items()}
        | {f"{which}_beta": columns["sibtest_beta"] for which, columns in passes.items()}
    )
    return [{name: values[changed] for name, values in rows.items()}]


def _candidates_left_out(reasons: Mapping[str, int]) -> list[Rows]:
    return [{"unit": "candidates", "reason": why, "count": n, "item_ids": ""} for why, n in reasons.items() if n]


def _table(name: str, sitting: Sitting, parts: Sequence[Rows]) -> pd.DataFrame:
    if not parts:
        return conform({}, TABLES[name])
    names = [column.name for column in TABLES[name] if column.name != "sitting"]
    lengths = [max((len(rows[n]) for n in names if isinstance(rows[n], np.ndarray)), default=1) for rows in parts]
    columns = {
        n: np.concatenate([np.broadcast_to(rows[n], length) for rows, length in zip(parts, lengths, strict=True)])
        for n in names
    }
    return conform(columns | {"sitting": [sitting.name] * sum(lengths)}, TABLES[name])


def decide_audit(results: Results, analysis: Analysis) -> Results:
    """Looks for leads. Before that it decides again with every test in one family, if the settings ask."""
    results = _as_one_family(results, analysis) if analysis.family == "audit" else results
    return replace(results, leads=find_leads(results, analysis.alpha), attributes=results.attributes.iloc[:0])


def _as_one_family(results: Results, analysis: Analysis) -> Results:
    pervasive = look_up(results.tests, results.contrasts, CONTRAST_KEY, ["pervasive"])["pervasive"].to_numpy(bool)
    columns = arrays_of(results.tests)
    doubts = look_up(results.tests, results.items, ITEM_KEY, ["doubt"])["doubt"].to_numpy()
    return replace(
        results,
        tests=conform(with_causes_told(withhold(decide(columns, analysis, ~pervasive), doubts)), TABLES["tests"]),
    )
