import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import fairbank
from fairbank import simulate
from fairbank.analysis.evidence import table_as_decided
from in_memory import analyse, dif, sitting_of


@pytest.fixture(scope="module")
def exam():
    return simulate.exam(n_items=12, seed=51)


@pytest.mark.parametrize("dtype", ["int64", "float64", "bool", "Int8", "boolean", "object", "int64[pyarrow]"])
def test_any_numeric_type_gives_the_same_result(exam, dtype):
    pd.testing.assert_frame_equal(dif(exam.scores.astype(dtype), exam.group), dif(exam.scores, exam.group))


def test_marks_that_start_at_one_labels_in_lists_and_plain_arrays(exam):
    labels = np.where(exam.group == "reference", " White", np.where(np.arange(980) % 2, "black", "ASIAN"))
    found = fairbank.dif(exam.scores.to_numpy() + 1, labels, reference="white", focal=["Black", "Asian"])
    assert list(found.item_id) == list(range(12))
    assert set(found.favours) == {"white", "Black, Asian"}
    np.testing.assert_allclose(found.sibtest_power, dif(exam.scores, exam.group).sibtest_power)


def test_a_file_audit_and_a_notebook_agree(exam):
    expected = analyse(sitting_of(exam.scores, exam.group)).tests.drop(columns=["sitting", "contrast"])
    pd.testing.assert_frame_equal(dif(exam.scores, exam.group).reset_index(), expected, check_dtype=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, g: (s.assign(name="x"), g), "'name' of scores is not numeric"),
        (lambda s, g: (s.assign(id=range(980)), g), "'id' of scores has infinite marks, or more than"),
        (lambda s, g: (s.assign(odd=np.inf), g), "'odd' of scores has infinite"),
        (lambda s, g: (pd.concat([s, s], axis=1), g), "more than one column called"),
        (lambda s, g: (s.mask(np.eye(980, 12, dtype=bool), 99), g), "holds 99, which looks like a code"),
        (lambda s, g: (s.mask(np.eye(980, 12, dtype=bool), -9), g), "holds -9, which looks like a code"),
        (lambda s, g: (s[:0], g), "scores is empty"),
        (lambda s, g: (s, g.to_numpy()[1:]), "979 values for 980 candidates"),
        (lambda s, g: (s, g[1:]), "index of group does not match"),
    ],
)
def test_bad_input_is_named(exam, change, message):
    with pytest.raises(fairbank.InputError, match=message):
        dif(*change(exam.scores, exam.group))


def test_declared_marks_are_taken_as_marks(exam):
    scores = exam.scores.assign(essay=np.resize([0, 1, 9], 980))
    found = dif(scores, exam.group, max_score=dict.fromkeys(scores, 1) | {"essay": 10})
    assert list(found.marks_available) == [1] * 12 + [10]
    with pytest.raises(fairbank.InputError, match="'essay', or below its highest mark"):
        dif(scores, exam.group, max_score=1)


def test_a_misspelt_setting_suggests_the_right_one(exam):
    with pytest.raises(fairbank.InputError, match="purify"):
        dif(exam.scores, exam.group, purfy=False)


def test_dif_imports_nothing_heavy():
    script = "import sys, fairbank; fairbank.dif; print(*{'prefect', 'statsmodels', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout == "\n"


@settings(max_examples=120)
@example(n=10, n_items=1, top=5, missing=0.6, gap=12, noise=1, strata="classic", seed=86)
@example(n=1, n_items=1, top=1, missing=0.05, gap=0, noise=0, strata="pooled", seed=297)
@example(n=133, n_items=3, top=40, missing=0, gap=12, noise=0, strata="pooled", seed=568)
@example(n=7, n_items=7, top=40, missing=0, gap=1, noise=0, strata="classic", seed=460)
@given(
    n=st.integers(1, 150),
    n_items=st.integers(1, 9),
    top=st.sampled_from([1, 1, 2, 5, 40]),
    missing=st.sampled_from([0, 0, 0.05, 0.6]),
    gap=st.sampled_from([0, 1, 12]),
    noise=st.sampled_from([0, 1]),
    strata=st.sampled_from(["pooled", "classic"]),
    seed=st.integers(0, 999),
)
def test_degenerate_sittings_get_a_verdict_and_no_warning(n, n_items, top, missing, gap, noise, strata, seed):
    rng = np.random.default_rng(seed)
    focal = rng.random(n) < rng.choice([0, 0.1, 0.5, 0.5])
    level = (rng.normal(size=n) - gap * focal)[:, None] + rng.normal(0, 2, n_items) + rng.normal(0, noise, (n, n_items))
    marks = np.where(rng.random((n, n_items)) < missing, np.nan, np.rint(top / (1 + np.exp(-level))))
    scores, group = pd.DataFrame(marks).add_prefix("Q"), pd.Series(np.where(focal, "focal", "reference"))
    forms = rng.integers(2, size=n) if seed % 2 else None
    sitting = sitting_of(scores, group, items={"topic": rng.choice(["a", "b"], n_items), "key": "1"}, forms=forms)
    tests = analyse(
        sitting,
        min_group=2,
        sibtest_strata=strata,
        pass_mark=min(2, sitting.items.max_score.min()),
        allow=["low_pass_mark", "weak_scale"],
    ).tests
    assert tests.verdict.isin(["flagged", "cleared", "inconclusive", "untestable"]).all()
    assert (tests.reason != "").all()
    assert not np.isinf(tests.select_dtypes("float")).any(axis=None)
    assert table_as_decided(tests).query("verdict == 'cleared'")[["sibtest_p", "logistic_p"]].notna().all(axis=None)
    if noise or top < 40:  # dozens of marks that the total predicts without error leave nothing to estimate
        assert not tests.reason.str.contains("failed").any()
