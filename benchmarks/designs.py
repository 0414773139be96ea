"""What each design costs, against plain one-mark items on one form with as many candidates and items.

It times the analysis of a sitting already read: every test, purification and the diagnostics.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import quickest

from fairbank import simulate
from fairbank.analysis.data_frames import responses_of
from fairbank.analysis.sitting_results import analyse_sitting
from fairbank.core.sitting import FIRST_ANSWER, FOCAL, NOT_REACHED, OUTSIDE, REFERENCE, Grouping, Sitting
from fairbank.settings import Settings

TARGET = 5
WRONG = FIRST_ANSWER  # the code of a score of 0


def sitting_of(n, **design):
    """Five items have DIF, so that every design pays for purification."""
    planted = [simulate.Dif("uniform", 0.2, 5)]
    exam = simulate.exam(n_reference=n * 65 // 100, n_focal=n * 35 // 100, dif=planted, **design)
    items = exam.truth[["item_id", "max_score", "topic"]].assign(status="scored", key="", stem="", options="", image="")
    grouping = Grouping("group", "reference", "focal", exam.is_focal.astype(np.uint8))
    forms = exam.booklet if len(exam.presented) > 1 else None
    return Sitting("simulated", items, responses_of(exam.scores)[0], (grouping,), forms)


def with_marks(sitting, change):
    marks = change(sitting.responses.marks)
    items = sitting.items.assign(max_score=marks.max(1))
    return replace(sitting, items=items, responses=replace(sitting.responses, marks=marks))


def with_unreached(sitting):
    """A fifth of the candidates stop somewhere in the last quarter."""
    n_items, n = sitting.responses.codes.shape
    rng = np.random.default_rng(0)
    stop = np.where(rng.random(n) < 0.2, rng.integers(n_items * 3 // 4, n_items, n), n_items)
    codes = np.where(np.arange(n_items)[:, None] >= stop, np.uint8(NOT_REACHED), sitting.responses.codes)
    return replace(sitting, responses=replace(sitting.responses, codes=codes))


def with_three_groups(sitting):
    side = sitting.groupings[0].membership
    half = np.arange(len(side)) % 2
    members = [np.where(side == REFERENCE, REFERENCE, np.where(half == k, FOCAL, OUTSIDE)) for k in (0, 1)]
    groupings = [
        Grouping(str(k), "reference", str(k), m.astype(np.uint8), omnibus="all") for k, m in enumerate(members)
    ]
    return replace(sitting, groupings=tuple(groupings))


def designs(n, plain):
    """Name, sitting and [analysis] settings. Each is built when its turn comes, to spare memory."""
    number, rng = np.arange(len(plain.items)), np.random.default_rng(0)
    yield "Partial credit, 2 to 4 marks", sitting_of(n, max_score=[2, 3, 4]), {}
    yield "One-mark and partial-credit items mixed", sitting_of(n, max_score=[1, 1, 1, 3]), {}
    yield "4 booklets", sitting_of(n, n_booklets=4), {}
    yield "14 booklets", sitting_of(n, n_booklets=14), {}
    yield "Sparse bank, 60 of 600 items", sitting_of(n, n_items=600, n_booklets=20, booklet_length=60), {}
    yield "Partial credit in 14 booklets", sitting_of(n, n_booklets=14, max_score=[1, 2, 3]), {}
    pretest = plain.items.assign(status=np.where(number % 5, "scored", "pretest"))
    yield "A fifth pretest", replace(plain, items=pretest), {}
    yield "Chosen anchors", plain, {"anchors": plain.items.item_id[::2].tolist()}
    external = plain.responses.codes.sum(0) + rng.normal(0, 8, n)
    yield "External matching score", replace(plain, external_score=external), {}
    yield "Matched within 4 subtests", sitting_of(n, n_topics=4), {"match_within": "topic", "bundles": []}
    yield "10 bundles", sitting_of(n, n_topics=10), {}
    yield "Fractional weights", with_marks(plain, lambda marks: marks * np.resize([0.5, 1, 1.25], (len(marks), 1))), {}
    yield "Negative marking", with_marks(plain, lambda marks: marks - 0.25 * (np.arange(marks.shape[1]) == WRONG)), {}
    yield "Items not reached", with_unreached(plain), {}
    yield "Three groups and the omnibus test", with_three_groups(plain), {}
    yield "Classic SIBTEST strata", plain, {"sibtest_strata": "classic"}


def seconds(sitting, analysis):
    """The least processor time of three runs."""
    contrast = {"name": "group", "column": "group", "reference": ["reference"], "focal": ["focal"]}
    settings = Settings(folder=Path.cwd(), contrast=[contrast], analysis=analysis)
    least, results = quickest(lambda: analyse_sitting(sitting, settings))
    assert results.tests.sibtest_p.notna().mean() > 0.5, "most items must be tested for the time to mean anything"
    return least


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("candidates", type=int, nargs="*", default=[1_000, 100_000])
    for n in parser.parse_args().candidates:
        plain = sitting_of(n)
        base = {length: seconds(sitting_of(n, n_items=length), {}) for length in (200, 600)}
        print(f"{n:,} candidates. Plain: {base[200]:.3f} s for 200 items, {base[600]:.3f} s for 600")
        for name, sitting, analysis in designs(n, plain):
            ratio = seconds(sitting, analysis) / base[len(sitting.items)]
            print(f"  {name:<42}{ratio:5.1f}x (target at most {TARGET}x: {'met' if ratio <= TARGET else 'missed'})")
