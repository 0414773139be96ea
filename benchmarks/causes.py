"""Adjusted and continuous regressions against a statsmodels loop, and what the default retests add to the demo."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
from measuring import quickest

import fairbank
from fairbank import ingest, simulate
from fairbank.analysis.comparison import one_thread
from fairbank.analysis.data_frames import grouping_of
from fairbank.analysis.notebook import plan_of
from fairbank.analysis.sitting_results import analyse_sitting
from fairbank.demo.programme import write_inputs
from fairbank.matching.samples import Adjustment, samples
from fairbank.settings import load_settings
from fairbank.stats.adjusted_logistic import measure

N_ITEMS, LOOPED = 200, {1_000: 200, 100_000: 10}  # statsmodels' time is scaled up from so many items


def loop(scores, contrast, covariates, n_items):
    """The same three fits for each item, on arrays. Returns the Wald and likelihood-ratio statistics."""
    total, figures = scores.sum(axis=1).to_numpy(), []
    design = np.column_stack([np.ones(len(total)), total, *covariates, contrast, contrast * total]).astype(float)
    for marks in scores.to_numpy().T[:n_items]:
        base, _, full = (sm.Logit(marks, design[:, : design.shape[1] - fewer]).fit(disp=0) for fewer in (2, 1, 0))
        terms = full.params[-2:]
        figures.append((terms @ np.linalg.solve(full.cov_params()[-2:, -2:], terms), 2 * (full.llf - base.llf)))
    return np.array(figures)


def regression_alone(scores, group, reference=None, focal=None, continuous=False, adjust_for=None):
    """From the same data frames, with its effect sizes and power but without the other methods or the verdicts."""
    plan = plan_of(scores, {}, None, None, None)
    grouping = grouping_of(scores, group, plan.paper, (reference, focal), continuous=continuous, adjust_for=adjust_for)
    tallies = plan.tally(plan.forms(*grouping.compared()))
    return [measure(one, plan.analysis) for one in samples(tallies, tallies.matchable, Adjustment.of(grouping))]


def regressions(n):
    case, rng = simulate.confounded(n_each=n // 2, n_items=N_ITEMS), np.random.default_rng(0)
    people, age = case.candidates, pd.Series(rng.normal(32, 5, n), name="age")
    focal, overseas = (people.group == "focal").to_numpy(), people.qualified_in == "Overseas"
    groups = {"group": people.group, "reference": "reference", "focal": "focal"}
    designs = {
        "a category held equal": (groups | {"adjust_for": people.qualified_in}, focal, [overseas]),
        "a number held equal": (groups | {"adjust_for": age}, focal, [age]),
        "a trend": ({"group": age, "continuous": True}, age.to_numpy(), []),
    }
    for name, (keywords, contrast, covariates) in designs.items():
        ours, tests = quickest(partial(fairbank.dif, case.scores, purify=False, **keywords), 5)
        theirs, figures = quickest(partial(loop, case.scores, contrast, covariates, LOOPED[n]), 2)
        theirs *= N_ITEMS / LOOPED[n]
        alone, _ = quickest(partial(regression_alone, case.scores, **keywords), 5)
        error = np.abs(tests[["wald_chi2", "lrt_chi2"]].to_numpy()[: LOOPED[n]] - figures) / np.maximum(figures, 1)
        print(f"{n:,} x {N_ITEMS}, {name}: statsmodels {theirs:.2f} s, differing by at most {error.max():.0e}")
        print(f"  the regression {alone:.3f} s ({theirs / alone:.0f}x); all of dif {ours:.3f} s ({theirs / ours:.0f}x)")


def retests(folder):
    audit_file = write_inputs(folder / "inputs")
    settings = load_settings(audit_file)
    sittings = [ingest.read_sitting(settings, files) for files in ingest.find_sittings(settings)]
    with_them, without = (
        quickest(lambda each=each: [analyse_sitting(sitting, settings) for sitting in each], 5)[0]
        for each in (sittings, [replace(sitting, covariates=()) for sitting in sittings])
    )
    whole, _ = quickest(lambda: fairbank.run_audit(audit_file, folder / "out", direct=True))
    added = with_them - without
    print(f"The demo's audit takes {whole:.2f} s. The retests add {added:.2f} s, or {added / (whole - added):.0%}.")


with one_thread(), tempfile.TemporaryDirectory() as scratch:
    for size in LOOPED:
        regressions(size)
    retests(Path(scratch))
