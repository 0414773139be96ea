import json
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from typer.testing import CliRunner

import fairbank
from fairbank.cli import app
from fairbank.validation import power_paper, study
from fairbank.validation.error_rates import POLICY_PROMISES, PROMISES, SHARP_PROMISE
from fairbank.validation.monte_carlo import Estimate, Target, false_positives, found, mean_over

QUICK = 20
ABOUT_VERDICTS = [*POLICY_PROMISES.values(), SHARP_PROMISE]


def missed(targets):
    assert targets
    return [target for target in targets if target.outcome == "missed"]


def quick_run(promise):
    return promise.scenario.run(0, range(promise.scenario.full_size // QUICK))


@pytest.mark.parametrize(
    "promise", [each for each in PROMISES if each not in ABOUT_VERDICTS], ids=lambda each: each.scenario.name
)
def test_no_level_or_power_target_is_missed_by_more_than_chance(promise):
    assert not missed(promise.targets(quick_run(promise)))


def test_the_default_policy_spares_and_clears_a_sound_paper():
    assert not missed(POLICY_PROMISES[0].targets(quick_run(POLICY_PROMISES[0])))


def test_the_default_policy_finds_planted_items_and_few_of_its_flags_are_wrong():
    run = quick_run(POLICY_PROMISES[10])
    # Benjamini-Hochberg holds the share of flags that are wrong, so their number rises with the true ones.
    assert not missed([each for each in POLICY_PROMISES[10].targets(run) if each.measure != "Sound items flagged"])
    assert (run.planted[run.verdict == "flagged"] == "none").mean() < 0.1


def test_the_regressions_misfit_on_sharp_items_seldom_becomes_a_flag():
    run = quick_run(SHARP_PROMISE)
    assert false_positives(run, "logistic_p").value > 0.1
    assert (run.verdict == "flagged").mean() < 0.02


def test_the_papers_study_is_no_worse_than_the_papers():
    runs = {trial: trial.run(0, range(300)) for trial in power_paper.TRIALS}
    results = [power_paper.TrialResult.of(*each) for each in runs.items()]
    assert not missed(list(power_paper.study_targets(results)))
    assert max(abs(each.beta - each.theory.beta) for each in results) < 0.02


@pytest.mark.parametrize("trial", [power_paper.Trial(5, 20), power_paper.Trial(28, 40)], ids=str)
def test_batched_replications_are_the_products_own_sibtest(trial):
    scores = trial.draw(0, range(3))
    batch = power_paper.studied_item_sibtest(scores)
    for number, replication in enumerate(scores):
        frame = pd.DataFrame(replication.reshape(-1, trial.length))
        alone = fairbank.dif(frame, np.repeat([0, 1], 500), reference=0, focal=1, purify=False).iloc[0]
        expected = [alone.sibtest_beta, alone.sibtest_se, alone.sibtest_p, alone.crossing_p]
        assert [x[number] for x in (batch.beta, batch.se, batch.p, batch.crossing_p)] == pytest.approx(expected)


def test_the_monte_carlo_error_is_the_cluster_robust_one():
    rng = np.random.default_rng(0)
    sitting = rng.integers(30, size=900)
    values = pd.Series(rng.random(900) < rng.random(30)[sitting], sitting)
    fit = sm.OLS(values.to_numpy(float), np.ones(900)).fit(cov_type="cluster", cov_kwds={"groups": sitting})
    estimate = mean_over(values)
    assert (estimate.value, estimate.error) == pytest.approx((fit.params[0], fit.bse[0]))


@pytest.mark.parametrize(
    ("value", "outcome"),
    [
        (0.006, "met"),
        (0.015, "met"),
        (0.016, "too close to call"),
        (0.019, "missed"),
        (0.002, "missed"),
        (math.nan, "missed"),
    ],
)
def test_only_a_figure_inside_its_limits_meets_a_target(value, outcome):
    assert Target("", "", Estimate(value, 0.001), 0.006, 0.015).outcome == outcome


def test_a_test_that_gives_no_result_is_not_flattered():
    run = pd.DataFrame({"planted": ["none"] * 3 + ["uniform"] * 3, "p": [0.001, 0.5, np.nan] * 2})
    assert false_positives(run, "p").value == 1 / 2
    assert found(run, "p", "uniform").value == 1 / 3


def test_validate_writes_a_page_that_shows_every_target(tmp_path, monkeypatch, browser, run_example):
    monkeypatch.setattr(study, "QUICK_DIVISOR", 1000)
    monkeypatch.setattr(power_paper.Trial, "batch_size", 6)  # so that there are still batches to join
    run_study, studies = study._run_study, {}

    def run_once(full, seed, progress):
        """The command and the docstring's example ask for the same study."""
        if (full, seed) not in studies:
            studies[full, seed] = run_study(full, seed, progress)
        return studies[full, seed]

    monkeypatch.setattr(study, "_run_study", run_once)
    result = CliRunner().invoke(app, ["validate", "--out", str(tmp_path)], catch_exceptions=False)
    saved = json.loads((tmp_path / "validation.json").read_text())
    assert f"of {len(saved['targets'])} targets met" in result.output
    assert [len(saved[part]) for part in ("table_2", "table_3", "trials", "rates")] == [44, 36, 72, 36]

    page = browser.new_page(viewport={"width": 380, "height": 800})
    page.goto((tmp_path / "validation.html").as_uri())
    assert page.locator("#targets .badge").count() == len(saved["targets"])
    assert page.locator("#tables .badge").all_inner_texts() == ["agrees"] * 80
    assert page.locator("svg.chart").count() == 5
    assert page.evaluate("document.documentElement.scrollWidth") == 380

    run_example(study.run_validation, tmp_path)
