"""The advice on more data is about the test that decides, in `more-data` and in the board's report alike."""

import re

import pytest
from scipy.stats import norm

from fairbank import api, simulate
from fairbank.planning.outlook import more_data_needed


def audited(folder, settings=""):
    exam = simulate.exam(n_reference=500, n_focal=500, n_items=40, slope=1.2, delivery=simulate.TwoStage(15, 2))
    path = simulate.write_audit(folder / "exam", {"May": exam}, settings=settings)
    return api.run_audit(path, folder / "out", direct=True)


def power_row(out):
    page = (out / "report.html").read_text("utf-8")
    table = page[page.index("What more data would buy</th>") :].partition("</table>")[0]
    return " ".join(re.sub(r"<[^>]+>", " ", table).split())


def test_on_a_routed_test_the_figures_are_the_latent_tests(tmp_path):
    audit = audited(tmp_path)
    tests = audit.results.tests.query("verdict != 'untestable'")
    assert set(tests.matching) == {"latent"}
    assert len(tests) == len(audit.results.tests)
    shift, critical = 0.088 / tests.irt_beta_se, norm.isf(tests.irt_level / 2)
    power = (norm.cdf(shift - critical) + norm.cdf(-shift - critical)).tolist()
    factor = (((critical + norm.ppf(0.8)) / shift) ** 2).median()

    for table in (api.more_data(audit.out).contrasts, more_data_needed(audit.results, audit.manifest.analysis)):
        row = table.iloc[0]
        assert row.method == "latent"
        assert row.power == pytest.approx(sum(sorted(power)[19:21]) / 2)
        assert row.factor == pytest.approx(factor, rel=1e-4)
        assert f"in 100 {row.power:.0%} {row.advice}" in power_row(audit.out)


@pytest.mark.parametrize("policy", ["mrcp", "ets"])
def test_more_data_is_not_advised_where_the_policy_can_give_no_verdict(tmp_path, policy):
    audit = audited(tmp_path, f'[analysis]\npolicy = "{policy}"')
    row = api.more_data(audit.out).contrasts.iloc[0]
    assert row[["power", "factor", "more_candidates"]].isna().all()
    assert row.advice.endswith("so more data would not help.")
    assert row.advice in power_row(audit.out)
