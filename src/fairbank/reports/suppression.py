"""Results without small counts of candidates, or the totals and rates that would give one away.

Test statistics are never touched.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.frames import CONTRAST_KEY, GROUPS, ITEM_KEY, TEST_KEY, Row, floats, grouped, look_up, row_of, rows
from fairbank.results import TABLES, Results
from fairbank.stats.curves import Curves
from fairbank_schemas.column import conform
from fairbank_schemas.dif import POOLABLE

Side = tuple[str, str, str]  # sitting, contrast, and reference or focal

IN_NEITHER_GROUP = "in neither group"
SIZES = [f"n_{group}" for group in GROUPS]
_LARGE = 20  # times min_count: a group of which a small count is under 5%


def is_small(counts: Floats, min_count: int) -> Bools:
    """The half allows for counts worked back from rates."""
    return (counts >= 0.5) & (counts < min_count - 0.5)


def suppress(results: Results, min_count: int) -> Results:
    """All but the consequences, which `outcomes` deals with."""
    results = replace(results, tests=_without_poolable(results.tests), sittings=results.sittings.assign(fingerprint=""))
    results = replace(results, calibrations=results.calibrations[:0])  # only for linking, and they imply facilities
    if min_count == 1:
        return results
    sittings, left_out = suppress_headcounts(results, min_count)
    telling = complements(results.contrasts, min_count) | _narrowed_groups(results.contrasts, min_count)
    return replace(
        results,
        tests=_hide_sizes(results.tests, telling, min_count),
        bundles=_hide_sizes(results.bundles, telling, min_count),
        contrasts=_without_hidden_means(_hide_sizes(_coarse_causes(results.contrasts, min_count), telling, min_count)),
        sittings=sittings,
        left_out=left_out,
        items=_items(results, sittings, min_count),
        distractors=_distractors(results, min_count),
        measurement=_measurement(results, min_count),
        curves=blur_points(results.curves),
    )


def _without_poolable(tests: pd.DataFrame) -> pd.DataFrame:
    """An untestable row's figures are kept only for the bank to pool, and describe too few people to show."""
    return tests.assign(**{name: tests[name].mask(tests["verdict"] == "untestable") for name in POOLABLE})


def _hide_sizes(table: pd.DataFrame, telling: set[Side], min_count: int) -> pd.DataFrame:
    table = table.copy()
    for side, size in zip(GROUPS, SIZES, strict=True):
        hidden = is_small(floats(table[size]), min_count)
        if telling:
            hidden |= pd.MultiIndex.from_frame(table[CONTRAST_KEY].assign(side=side)).isin(telling)
        table[size] = table[size].mask(hidden)
    return table


def _coarse_causes(contrasts: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """The shares who ran out of time, and the spread of a trend's number among a few people."""
    contrasts, sizes = contrasts.copy(), [floats(contrasts[size]) for size in SIZES]
    for group, n in zip(GROUPS, sizes, strict=True):
        shares = floats(contrasts[f"ran_out_{group}"])
        contrasts[f"ran_out_{group}"] = np.where(_reveals(shares, n, min_count), np.nan, coarse(shares, n, min_count))
    return contrasts.assign(trend_span=contrasts["trend_span"].mask(sizes[0] + sizes[1] < min_count))


def _narrowed_groups(contrasts: pd.DataFrame, min_count: int) -> set[Side]:
    """Groups that are another contrast's but for a few, whom a filter or a blank covariate leaves out."""
    return {
        (sitting, row["contrast"], side)
        for sitting, its in grouped(rows(contrasts), "sitting").items()
        for side in GROUPS
        for alike in grouped(its, side).values()
        for row in alike
        if any(0 < other[f"n_{side}"] - row[f"n_{side}"] < min_count for other in alike)
    }


def _without_hidden_means(contrasts: pd.DataFrame) -> pd.DataFrame:
    """A small group's mean describes a few people, and the width of the gap's interval says how few."""
    for group in GROUPS:
        contrasts.loc[contrasts[f"n_{group}"].isna(), [f"mean_{group}", "gap", "gap_low", "gap_high"]] = np.nan
    return contrasts


def coarse(shares: Floats, n: Floats, min_count: int) -> Floats:
    """Rounded to a step of 1, 2 or 5 that spans half of min_count, so that no exact count or total follows."""
    least = np.minimum(min_count / 2 / np.maximum(n, 1), 1)
    power = 10.0 ** np.floor(np.log10(least))
    step = power * np.select([least <= power, least <= 2 * power, least <= 5 * power], [1, 2, 5], 10)
    return np.asarray(np.round(shares / step) * step).round(10)


def _reveals(shares: Floats, n: Floats, min_count: int) -> Bools:
    return (n < min_count) | is_small(shares * n, min_count) | is_small((1 - shares) * n, min_count)


def _items(results: Results, sittings: pd.DataFrame, min_count: int) -> pd.DataFrame:
    items = results.items.copy()
    given, missed = floats(items["n_given"]), floats(items["not_reached_rate"])
    presented = given / np.where(missed < 1, 1 - missed, np.nan)
    for rate, n in (("facility", given), ("omit_rate", given), ("not_reached_rate", presented)):
        shares = floats(items[rate])
        items[rate] = np.where(_reveals(shares, n, min_count), np.nan, coarse(shares, n, min_count))
    total = floats(look_up(items, sittings, ["sitting"], ["n_analysed"])["n_analysed"])
    hidden = np.isnan(total) | is_small(np.array([given, total - given, presented - given]), min_count).any(axis=0)
    return items.assign(n_given=items["n_given"].mask(hidden | _has_a_small_part(results, min_count)))


def _measurement(results: Results, min_count: int) -> pd.DataFrame:
    """An exact variance is a fraction whose denominator is the group's size, so those figures are rounded too."""
    table = results.measurement
    sizes = look_up(table, results.contrasts, CONTRAST_KEY, SIZES).join(
        look_up(table, results.sittings, ["sitting"], ["n_analysed"])
    )
    reference, focal, everyone = (floats(sizes[name]) for name in sizes)
    n = np.select([table["side"] == side for side in GROUPS], [reference, focal], everyone)
    shares = floats(table["stopped_short"])
    return table.round(4).assign(
        stopped_short=np.where(_reveals(shares, n, min_count), np.nan, coarse(shares, n, min_count)),
        few_stopped=is_small(shares * n, min_count),
    )


def _has_a_small_part(results: Results, min_count: int) -> Bools:
    """By item: whether some contrast finds few of its candidates in one group, or in neither."""
    item = row_of(results.tests, results.items, ITEM_KEY)
    reference, focal = (floats(results.tests[size]) for size in SIZES)
    outside = floats(results.items["n_given"])[item] - reference - focal
    small = is_small(np.array([reference, focal, outside]), min_count).any(axis=0)
    return np.isin(np.arange(len(results.items)), item[small])


def _distractors(results: Results, min_count: int) -> pd.DataFrame:
    options = results.distractors.copy()
    sizes = look_up(options, results.tests, TEST_KEY, SIZES)
    test = options.groupby(TEST_KEY, sort=False).ngroup().to_numpy()
    rare = np.ones(len(options), bool)
    for group in GROUPS:
        shares, n = floats(options[f"share_{group}"]), floats(sizes[f"n_{group}"])
        options[f"share_{group}"] = _shown_shares(shares, n, test, min_count)
        rare &= shares * n < min_count - 0.5
    options.loc[rare, ["difference", "difference_se", "p"]] = np.nan
    return options


def _shown_shares(shares: Floats, n: Floats, test: Ints, min_count: int) -> Floats:
    """A test's shares add up to 1, so a small count among the hidden ones would follow from the rest.

    In a large group the rest become shares of each other, which hardly changes them. In a small one, the next
    smallest is hidden too.
    """
    counts, hidden = shares * n, _reveals(shares, n, min_count)
    remainder = np.bincount(test, np.where(hidden, counts, 0)).astype(float)[test]
    exposed, large = is_small(remainder, min_count), n >= _LARGE * min_count
    candidates = pd.Series(counts)[exposed & ~large & ~hidden & (counts > 0)]
    hidden[candidates.groupby(test[candidates.index]).idxmin().to_numpy(int)] = True
    return np.where(hidden, np.nan, coarse(counts / np.maximum(n - remainder * (exposed & large), 1), n, min_count))


def blur_points(curves: Curves) -> Curves:
    """An exact height is a fraction of the candidates in its band."""
    return replace(curves, point_score=curves.point_score.round(1), point_height=curves.point_height.round(2))


def complements(contrasts: pd.DataFrame, min_count: int) -> set[Side]:
    """Large groups whose size would give away a small group's.

    Contrasts divide the same candidates in different ways. With 154 men, 154 women and 301 in a reference group, its
    focal group plainly has 7. So where such a subtraction gives a small group's size, one of its terms is hidden too.
    """
    sittings = grouped(rows(contrasts), "sitting").values()
    return {group for its in sittings for group in _in_sitting(its, min_count)}


def _in_sitting(contrasts: list[Row], min_count: int) -> Iterator[Side]:
    sizes = [sorted(row[f"n_{side}"] for side in GROUPS) for row in contrasts]
    wholes = {smaller + larger for smaller, larger in sizes if smaller >= min_count}
    for row, (smaller, larger) in zip(contrasts, sizes, strict=True):
        if not 0 < smaller < min_count <= larger:
            continue
        family = [other for other in contrasts if all(other[key] == row[key] for key in ("reference", "n_reference"))]
        if row["n_focal"] == larger:
            family = [row]
        sums = _sums_of_focal_groups([other for other in family if other is not row], min_count)
        all_small = sum(other["n_focal"] for other in family if other["n_focal"] < min_count) or smaller
        for rest in {whole - larger - small for whole in wholes for small in (smaller, all_small)}:
            if rest == 0:
                side = "focal" if row["n_focal"] == larger else "reference"
                yield from ((row["sitting"], other["contrast"], side) for other in family)
            elif rest in sums:
                yield row["sitting"], sums[rest], "focal"


def _sums_of_focal_groups(family: list[Row], min_count: int) -> dict[int, str]:
    """What any of the large ones add up to -> the contrast with the smallest of them."""
    sums = {0: ""}
    for row in sorted(family, key=lambda row: -row["n_focal"]):
        if row["n_focal"] >= min_count:
            sums |= {total + row["n_focal"]: row["contrast"] for total in sums}
    return sums


def suppress_headcounts(results: Results, min_count: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The sittings and the left-out table, where

        entries = analysed + left out of the sitting
        analysed = reference + focal + left out of the contrast

    Small reasons for leaving candidates out are merged with others. Where a small count remains, the totals that would
    give it away are blanked. They are never rounded, because a rounded total can still pin it down.
    """
    contrasts = grouped(rows(results.contrasts), "sitting")
    left_out = grouped(rows(results.left_out), "sitting")
    sittings, reasons = rows(results.sittings), []
    for sitting in sittings:
        name = sitting["sitting"]
        reasons += _suppress_sitting(sitting, contrasts.get(name, []), left_out.get(name, []), min_count)
    return conform(pd.DataFrame(sittings), TABLES["sittings"]), conform(pd.DataFrame(reasons), TABLES["left_out"])


def _suppress_sitting(sitting: Row, contrasts: list[Row], left_out: list[Row], min_count: int) -> list[Row]:
    """Blanks figures in `sitting`, and returns its left-out rows."""
    people = grouped((row for row in left_out if row["unit"] == "candidates" and row["count"]), "contrast")
    people = {contrast: _merge_small(reasons, min_count) for contrast, reasons in people.items()}
    filtered = people.pop("", [])
    if _total_reveals(sitting["n_analysed"], contrasts, people, min_count):
        _hide_total(sitting, min_count)
        # Every contrast gets the same row, or one that is seen to leave nobody out would state the total.
        row = {"sitting": sitting["sitting"], "unit": "candidates", "reason": IN_NEITHER_GROUP, "item_ids": ""}
        outside = [row | {"contrast": contrast["contrast"], "count": None} for contrast in contrasts]
    else:
        outside = [row for reasons in people.values() for row in reasons]
    if filtered and filtered[0]["count"] < min_count:
        filtered[0]["count"] = sitting["n_entries"] = None
    return [*filtered, *outside, *(row for row in left_out if row["unit"] != "candidates")]


def _merge_small(reasons: list[Row], min_count: int) -> list[Row]:
    """Joins the smallest reasons until none is small, or only one is left."""
    rest, merged = sorted(reasons, key=lambda row: row["count"]), list[Row]()
    while rest and min(rest[0]["count"], sum(row["count"] for row in merged) or min_count) < min_count:
        merged.append(rest.pop(0))
    if not merged:
        return reasons
    reason = ", or ".join(sorted(row["reason"] for row in merged))
    return [*rest, merged[0] | {"reason": reason, "count": sum(row["count"] for row in merged)}]


def _total_reveals(total: int, contrasts: list[Row], people: dict[str, list[Row]], min_count: int) -> bool:
    """Whether a group is small, or what one contrast leaves out, or what all with the same reference leave out."""
    counts = [total]
    in_focal_groups: dict[tuple[str, int], int] = defaultdict(int)
    for contrast in contrasts:
        in_focal_groups[contrast["reference"], contrast["n_reference"]] += contrast["n_focal"]
    for contrast in contrasts:
        sizes = [contrast[f"n_{group}"] for group in GROUPS]
        remainders = [total - sum(sizes), *(row["count"] for row in people.get(contrast["contrast"], []))]
        in_siblings = in_focal_groups[contrast["reference"], contrast["n_reference"]] - contrast["n_focal"]
        counts += [*sizes, *remainders, *(remainder - in_siblings for remainder in remainders)]
    return any(0 < count < min_count for count in counts)


def _hide_total(sitting: Row, min_count: int) -> None:
    """An exact mean is a fraction whose denominator is the total, so the means are rounded too."""
    for column, digits in (("max_total", 1), ("mean_total", 1), ("sd_total", 1), ("reliability", 2)):
        sitting[column] = round(sitting[column], digits)
    if sitting["n_analysed"] < min_count:
        sitting["mean_total"] = sitting["sd_total"] = math.nan
    sitting["n_analysed"] = sitting["n_entries"] = None
