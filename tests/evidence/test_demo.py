import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from fairbank import InputError, api, run_audit
from fairbank.cli import app
from fairbank.demo.programme import Detection, prepare
from fairbank.results import Results


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("evidence") / "demo"  # the folder that the docstring's example names
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    result = CliRunner().invoke(app, ["demo", "--direct", "--out", str(out)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return out, result.output


def test_it_has_the_shape_of_the_mrcp_study(demo):
    results = Results.load(demo[0] / "saved")
    assert len(results.sittings) == 14
    assert (results.sittings.n_entries.sum(), results.sittings.n_analysed.sum()) == (47_048, 13_694)
    assert results.tests.contrast.value_counts().to_dict() == {"sex": 2_773, "ethnicity": 2_773}
    gaps = results.contrasts.groupby("contrast").gap.mean()
    assert gaps.to_dict() == pytest.approx({"ethnicity": 0.42, "sex": 0}, abs=0.05)
    papers = list(demo[0].glob("inputs/sittings/*/responses*"))
    assert [pd.read_csv(paper, nrows=0).shape[1] for paper in papers] == [1 + 100] * 28


def test_a_reused_question_keeps_its_text_and_key(demo):
    items = pd.concat(map(pd.read_csv, demo[0].glob("inputs/sittings/*/items.csv")))
    assert (items.status == "discounted").sum() == 27
    assert items.item_id.duplicated().sum() > 100
    assert items.drop_duplicates().item_id.is_unique


def test_it_finds_planted_items_of_every_type_and_says_so(demo):
    out, printed = demo
    tests, planted = pd.read_csv(out / "results.csv"), pd.read_csv(out / "inputs/planted.csv")
    tally = Detection.of(tests, planted)
    assert planted.dif_type.value_counts().to_dict() == {"uniform": 6, "non-uniform": 4, "crossing": 4}
    assert tally.found >= 10
    assert tally.cleared == 0
    assert tally.sound_flagged <= 0.004 * tally.sound
    assert tally.explained >= 0.8 * tally.confounded_flags > 0
    assert str(tally) in printed


def test_a_flag_on_the_wrong_contrast_is_not_a_find():
    rows = [("A", "sex", "flagged"), ("A", "sex", "flagged"), ("B", "age", "flagged"), ("B", "sex", "cleared")]
    rows += [("C", "sex", "flagged"), ("D", "sex", "inconclusive")]
    tests = pd.DataFrame(rows, columns=["item_id", "contrast", "verdict"]).assign(explained_by="")
    assert Detection.of(tests, pd.DataFrame({"item_id": ["A", "B"], "contrast": "sex"})) == Detection(2, 1, 1, 2, 1)


def test_the_reports_warn_of_the_panel_that_is_open(demo):
    out, printed = demo
    assert api.bank_status(out / "inputs").open_panels == [1]
    assert all("Panel 1 is open" in (out / page).read_text() for page in ("report.html", "analyst.html"))
    assert "A panel is open" in printed


def test_it_does_not_offer_packs_whose_key_is_lost(demo, tmp_path):
    out = shutil.copytree(demo[0], tmp_path / "copy", ignore=shutil.ignore_patterns("bank", "sittings"))
    with pytest.raises(InputError, match="key to these packs"):
        prepare(out)


def test_a_second_run_gives_the_same_results_and_keeps_the_packs(demo, run_example):
    out, _ = demo
    packs, results = contents(out / "packs"), (out / "results.csv").read_bytes()
    assert sum(path.suffix == ".html" for path in packs) == 3
    run_example(api.run_demo, out.parent)
    assert [path.name for path in out.parent.iterdir()] == ["demo"]
    assert (contents(out / "packs"), (out / "results.csv").read_bytes()) == (packs, results)
    assert (out / "notes.txt").read_text() == "mine"
    assert not list(out.rglob("*.kept-*"))


@pytest.mark.parametrize(
    "name", ["report.html", "inputs/audit.toml", "inputs/a.csv", "bank/bank.sqlite", "packs/a.html"]
)
def test_it_refuses_to_replace_what_it_did_not_write(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        prepare(tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert not (tmp_path / "inputs/sittings").exists()


@pytest.mark.parametrize("name", ["manifest.json", "inputs/sittings/2011-1/items.csv"])
def test_it_refuses_its_own_folder_once_other_work_is_in_it(demo, tmp_path, name):
    out = shutil.copytree(demo[0], tmp_path / "copy")
    (out / name).write_text(json.dumps({"title": "A real audit"}))
    before = contents(out)
    with pytest.raises(InputError, match=Path(name).name):
        prepare(out)
    assert contents(out) == before


def test_the_example_audit_flags_its_planted_items(tmp_path):
    example = Path(__file__).parents[2] / "data" / "example"
    tests = run_audit(example / "audit.toml", tmp_path, direct=True).results.tests
    assert set(tests.item_id[tests.verdict == "flagged"]) >= set(pd.read_csv(example / "planted.csv").item_id)
