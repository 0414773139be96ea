"""audit.toml, and finding the sittings that it names."""

import pickle
import re
import tomllib
from pathlib import Path

import pytest

from exam_files import CONTRAST, audit_file, read, refusal
from fairbank.core.errors import InputError
from fairbank.ingest import find_sittings
from fairbank.settings import Columns, Contrast, Files, Settings, load_settings

RESPONSES = "id,sex,Q1\n1,m,1\n2,f,0\n"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("settings", "contrast", "said"),
    [
        ("titel = 'x'", CONTRAST, 'titel: There is no such setting. Did you mean "title"?'),
        ("[analysis]\nalhpa = 0.1", CONTRAST, 'Did you mean "alpha"?'),
        ("alpha = 0.1", CONTRAST, "Move it under [analysis]"),
        ("", CONTRAST + "form = 'x'", "above the first [section]"),
        ("", CONTRAST.replace("focal", "focus"), 'Did you mean "focal"?'),
        ("", CONTRAST.replace("contrast", "contrasts"), 'Did you mean "contrast"?'),
        ("folder = '/'", CONTRAST, "no such setting"),
        ("", "", "contrast: This setting is required"),
        ("", CONTRAST * 2, 'Two contrasts are named "sex"'),
        ("", CONTRAST.replace('["f"]', '["f", "M"]'), '"M" is in both'),
        ("", CONTRAST.replace('["f"]', "[]"), "both a reference and a focal group"),
        ("", CONTRAST.replace('["f"]', '[["f", "x"]]'), "one label per column"),
        ("", "".join(CONTRAST.replace('name = "sex"', f'name = "{n}"') for n in range(101)), "the limit is 100"),
        ("blank = 'missing'", CONTRAST, "'omitted' or 'not_presented'"),
        ("omitted = [9]\nnot_reached = ['9.0']", CONTRAST, "two meanings"),
        ("pass_mark = 'half'", CONTRAST, "pass_mark: It should be a number, or a table of them"),
        ("[pass_mark]\nnowhere = 3", CONTRAST, 'No sitting is named "nowhere"'),
        ("[files]\nencoding = 'klingon'", CONTRAST, "name an encoding"),
        ("[files]\ncandidates = 'roll'", CONTRAST, 'No file matches "roll"'),
        ("title = “x”", CONTRAST, "line 1"),
        ("sittings = ['nowhere/*']", CONTRAST, 'No folder matches "nowhere/*"'),
    ],
)
def test_bad_settings(tmp_path, settings, contrast, said):
    assert said in refusal(tmp_path, settings, contrast, responses=RESPONSES)


def test_all_bad_settings_are_reported_together(tmp_path):
    assert len(refusal(tmp_path, "titel = 1\npenalty = -1\n[analysis]\nalpha = 2").splitlines()) == 3


def test_a_byte_order_mark_is_accepted(tmp_path):
    assert load_settings(audit_file(tmp_path, "\ufefftitle = 'é'")).title == "é"


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="fairbank init"):
        load_settings(tmp_path / "nothing.toml")


def test_sittings_come_in_natural_order_without_output_folders(tmp_path):
    for name in ("s10", "s9", "S2", ".hidden"):
        audit_file(tmp_path / name, responses=RESPONSES)
    (tmp_path / "out" / ".fairbank").mkdir(parents=True)
    settings = load_settings(audit_file(tmp_path, "sittings = ['*', 's9']"))
    sittings = find_sittings(settings)
    assert [one.name for one in sittings] == ["S2", "s9", "s10"]
    assert pickle.loads(pickle.dumps((settings, sittings))) == (settings, sittings)


def test_two_sittings_may_not_share_a_name(tmp_path):
    for year in ("2023", "2024"):
        audit_file(tmp_path / year / "june", responses=RESPONSES)
    assert 'Two sittings would be named "june"' in refusal(tmp_path, "sittings = ['*/june']")


def test_other_files_in_the_folder_are_ignored(tmp_path):
    folder = tmp_path / "june [2024]"
    audit_file(folder, expected="junk", results="junk")
    for name in ("~$responses.xlsx", "._responses.csv", "responses.csv.bak", "responses.pdf", "LICENSE"):
        (folder / name).write_bytes(b"\0")
    sitting = read(folder, responses=RESPONSES)
    assert (sitting.name, list(sitting.sources)) == ("june [2024]", ["responses.csv"])


def test_an_items_table_in_an_unsupported_format_is_not_passed_over(tmp_path):
    (tmp_path / "Items.ods").write_bytes(b"PK")
    assert "Items.ods: Its format is not supported" in refusal(tmp_path, responses=RESPONSES)


def test_the_reference_page_lists_every_setting():
    page = (DOCS / "settings.md").read_text(encoding="utf-8")
    keys = {key for model in (Settings, Contrast, Files, Columns) for key in model.model_fields} - {"folder"}
    assert {key for key in keys if not re.search(rf"`\[*{key}\]*`", page)} == set()


@pytest.mark.parametrize("page", ["settings.md", "files.md"])
def test_the_examples_in_the_docs_are_valid(tmp_path, page):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        load_settings(audit_file(tmp_path, example, "" if "contrast" in tomllib.loads(example) else CONTRAST))
