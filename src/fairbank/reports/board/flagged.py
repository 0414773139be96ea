"""The flagged questions, the surest and largest first, and each finding in plain words. Labels are only ever quoted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairbank.analysis.pooling import likeliest_causes
from fairbank.core.formats import known, number
from fairbank.core.frames import CONTRAST_KEY, GROUPS, ITEM_KEY, Row, floats, grouped, look_up, rows
from fairbank.core.thresholds import BETA, CONFIDENCE, Z_95
from fairbank.reports.board.causes import QUESTION_IN_CONTRAST
from fairbank.reports.board.standing import Standing
from fairbank.reports.charts import ability_axes, curve_series
from fairbank.reports.suppression import SIZES
from fairbank.results import Results
from fairbank.stats.gap_sizes import gap_size

# Past this, more pages would help nobody. The rest are named, and the analyst's edition has them all.
MOST_QUESTIONS = 150


TIERS = ("strong", "lone", "held")
_DISAGREEMENT = 0.025  # per mark: a reader can see so much between the words and the curves


@dataclass(frozen=True)
class Flags:
    """A described question has a test for each contrast that flags it: that of the sitting with the largest gap.

    Questions are in the order of their first tests: by `tier`, and then by `gap`, which is the figure that lists show.
    Flags that another column accounts for are only named, in the first test's `also`. If all are so, one is shown.

    Beside its columns, the test has its `finding`, its `curves` and how far `apart` they lie, the sittings it was
    `flagged_in`, `n_sittings` (the number that tested it) and whether the `whole_groups` were tested on it.
    """

    described: dict[str, list[Row]]
    others: list[str]
    tiers: dict[str, list[str]]  # every flagged question
    n_by_chance: float  # how many of the lone ones are expected to have no real gap


def list_flags(results: Results, standing: Standing, alpha: float) -> Flags:
    flagged = _flagged_tests(results, standing)
    flagged = flagged[(flagged["cause"] == flagged["explained_by"]) | (flagged["cause"] == "")]
    first = flagged.drop_duplicates("item_id").sort_values(["rank", "gap"], ascending=[True, False], kind="stable")
    ids = first["item_id"].tolist()
    shown = flagged[flagged["item_id"].isin(ids[:MOST_QUESTIONS])].drop_duplicates(QUESTION_IN_CONTRAST)
    described = rows(shown.join(look_up(shown, results.items, ITEM_KEY, ["topic", "status"])))
    tests = results.tests[["sitting", "contrast", "item_id", "verdict"]]
    uses = grouped(rows(tests[tests["item_id"].isin(shown["item_id"]) & (tests["verdict"] != "untestable")]), "item_id")
    for test in described:
        alike = [use for use in uses[test["item_id"]] if use["contrast"] == test["contrast"]]
        test["flagged_in"] = [use["sitting"] for use in alike if use["verdict"] == "flagged"]
        test["n_sittings"] = len(alike)
        test["curves"] = curve_series(test, results.curves)
        test["apart"] = curves_apart(test)
        test["finding"] = finding(test) + _cause(test) + _interaction(test, alpha)
    questions = grouped(described, "item_id")
    return Flags(
        described={item: _under_causes(questions[item]) for item in ids[:MOST_QUESTIONS]},
        others=ids[MOST_QUESTIONS:],
        tiers={tier: first.loc[first["tier"] == tier, "item_id"].tolist() for tier in TIERS},
        n_by_chance=float((1 - first.loc[first["tier"] == "lone", "p_real"]).sum()),
    )


def _under_causes(tests: list[Row]) -> list[Row]:
    also = grouped((test for test in tests[1:] if test["cause"]), "cause")
    tests[0]["also"] = {cause: [test["contrast"] for test in its] for cause, its in also.items()}
    return [tests[0], *(test for test in tests[1:] if not test["cause"])]


def _flagged_tests(results: Results, standing: Standing) -> pd.DataFrame:
    """A question's best comes first: on a matching score that can be trusted, with no other cause, and strong."""
    tests = results.tests.reset_index(drop=True)
    flagged = tests[tests["verdict"] == "flagged"]
    about = [*GROUPS, "pervasive", "held_equal", "trend_of", "trend_span"]
    flagged = flagged.join(look_up(flagged, results.contrasts, CONTRAST_KEY, about))
    flagged = flagged.join(
        look_up(flagged, standing.flags, QUESTION_IN_CONTRAST, ["p_real", "strong", "n_ever_flagged"])
    )
    sizes = look_up(flagged, results.contrasts, CONTRAST_KEY, SIZES)
    net, error = (flagged[name].abs() / flagged["marks_available"] for name in ("sibtest_beta", "sibtest_se"))
    sizeable = gap_size(floats(net), floats(flagged["item_sd"] / flagged["marks_available"])) >= BETA.medium
    by_curves = ~((sizeable & (net > Z_95 * error)) | (net >= flagged["unsigned_gap"].fillna(0)))
    rank = np.select([flagged["pervasive"].to_numpy(bool), flagged["strong"].to_numpy(bool)], [2, 0], 1)
    flagged = flagged.assign(
        whole_groups=(flagged[SIZES] == sizes).fillna(False).all(axis=1),
        by_curves=by_curves,
        gap=net.mask(by_curves, flagged["unsigned_gap"]),
        margin=(Z_95 * error).mask(by_curves),
        rank=rank,
        tier=np.take(TIERS, rank),
        cause=likeliest_causes(flagged, [*QUESTION_IN_CONTRAST, "pervasive"]),
        row=flagged.index,
        axis=ability_axes(flagged),
    )
    order = np.lexsort((-flagged["gap"], flagged["rank"], flagged["cause"] != "", flagged["pervasive"]))
    return flagged.iloc[order]


def curves_apart(test: Row) -> str:
    """What the picture shows. An even shift in the odds is a wide gap at middling chances, and none at the extremes."""
    if not test["curves"]:
        return ""
    gaps = np.subtract(*(curve["y"] for curve in test["curves"]))
    least, most = 0 if gaps.min() < 0 < gaps.max() else np.abs(gaps).min(), np.abs(gaps).max()
    low, high = (_figure(gap * test["marks_available"], test) for gap in (least, most))
    amount = _amount(most * test["marks_available"], test)
    if low == high:
        return f"{amount} apart throughout"
    where = ("weaker", "middling", "stronger")[3 * int(np.abs(gaps).argmax()) // len(gaps)]
    return f"From {low} to {amount} apart" + f", most among {where} candidates" * bool(most - least >= _DISAGREEMENT)


def finding(test: Row) -> str:
    """`test` is a row of the tests, with its contrast's `reference` and `focal` labels and its `curves`."""
    if test["dif_type"] == "crossing" and test["curves"]:
        return _crossing(test)
    if not known(test["sibtest_beta"]) or not known(test["sibtest_se"]):
        favoured = f", in favour of {_group(test['favours'])}" if test["favours"] else ""
        return f"{_among(test)}, the two groups differed by {_distance(test)}{favoured}."
    words = f"{_among(test)}, {_net_gap(test)}."
    if test["dif_type"] == "non-uniform":
        words += " The gap varies with ability."
    return words + _about_the_curves(test)


def _about_the_curves(test: Row) -> str:
    """Where they are why a small net gap counts, or show another gap than the words give."""
    gaps = np.array([test["sibtest_beta"] / test["marks_available"], test["unsigned_gap"]])
    net, unsigned = gap_size(gaps, np.array(test["item_sd"] / test["marks_available"]))
    if net < BETA.medium <= unsigned or gaps[1] - abs(gaps[0]) >= _DISAGREEMENT:
        return f" The fitted curves lie {_distance(test)} apart on average."
    if abs(gaps[0]) - gaps[1] >= _DISAGREEMENT:
        return f" The fitted curves, which come from another method, lie only {_distance(test)} apart on average."
    return ""


def _among(test: Row) -> str:
    reached = " who reached it" * (test["verdict_if_reached"] != "" and test["matching"] == "latent")
    held = f", with {test['held_equal']} held equal" if test["held_equal"] else ""
    return f"Among equally able candidates{reached}{held}"


def _cause(test: Row) -> str:
    if test["cause"]:
        left = test["remaining_beta"] * (1 if test["sibtest_beta"] > 0 else -1)
        change = f"the gap falls to {_amount(left, test)}" if left > 0 else "the gap disappears"
        change = "the groups’ curves draw together" if test["dif_type"] == "crossing" else change
        return f" The likelier cause is “{test['cause']}”: with that held equal, {change}."
    rival = test["entangled_with"]
    return f" The data cannot tell whether the cause is this or “{rival}”." if rival else ""


def _interaction(test: Row, alpha: float) -> str:
    if test["cause"] or not known(test["interaction_p"]):
        return ""
    if test["interaction_p_adjusted"] <= alpha:
        return " The combination itself matters: the gap is not just those of its characteristics added together."
    return " The gap may be no more than those of its characteristics added together."


def _group(label: str) -> str:
    return f"the “{label}” group"


def _net_gap(test: Row) -> str:
    worse, better = (
        (test["focal"], test["reference"]) if test["sibtest_beta"] > 0 else (test["reference"], test["focal"])
    )
    gap, margin = abs(test["sibtest_beta"]), Z_95 * test["sibtest_se"]
    how = "scored {} less" if _partial_credit(test) else "answered correctly {} less often"
    interval = f"{CONFIDENCE:.0%} interval {_figure(gap - margin, test)} to {_figure(gap + margin, test)}"
    if test["trend_of"]:
        way = "higher" if test["sibtest_beta"] > 0 else "lower"
        who = f"those whose {test['trend_of']} was {way} by {test['trend_span']:,g}"
        return f"{who} {how.format(_amount(gap, test))} ({interval})"
    return f"{_group(worse)} {how.format(_amount(gap, test))} than {_group(better)} ({interval})"


def _crossing(test: Row) -> str:
    """Where the gaps on the two sides do not cancel, the net gap comes first, and a reversal needs clear evidence."""
    behind, ahead = sorted(test["curves"], key=lambda curve: curve["y"][0])
    reversal = (
        f"The gap reverses with ability: it favours {_group(ahead['label'])} among weaker candidates, "
        f"and {_group(behind['label'])} among stronger ones."
    )
    if not abs(test["sibtest_beta"]) > Z_95 * test["sibtest_se"]:
        return f"{reversal} Either way, it averages {_distance(test)}."
    weaker, stronger = _ever_above(ahead, behind), _ever_above(behind, ahead)
    if weaker != stronger:
        reversal = f"The gap lies among {'weaker' if weaker else 'stronger'} candidates, and may reverse for others."
    shape = reversal if weaker or stronger else "The gap may reverse with ability."
    return f"{_among(test)}, {_net_gap(test)}. {shape}{_about_the_curves(test)}"


def _ever_above(one: Row, other: Row) -> bool:
    return any(low > high for low, high in zip(one["low"], other["high"], strict=True))


def _partial_credit(test: Row) -> bool:
    return bool(test["n_levels"] > 2)


def _distance(test: Row) -> str:
    return _amount(test["unsigned_gap"] * test["marks_available"], test)


def _figure(marks: float, test: Row) -> str:
    return number(marks, 2) if _partial_credit(test) else number(100 * marks / test["marks_available"])


def _amount(marks: float, test: Row) -> str:
    figure = _figure(marks, test)
    if _partial_credit(test):
        return f"{figure} marks (of {test['marks_available']:g})"
    return f"{figure} point{'' if figure == '1' else 's'} in 100"
