"""Files that arrive through the site."""

import io
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

import banking
from fairbank import api, simulate
from fairbank.core import limits
from fairbank.office import uploads
from fairbank.office.folder import STATE, Office
from fairbank.settings import load_settings
from serving import files_in, served

CONTRAST = '[[contrast]]\nname = "group"\ncolumn = "group"\nreference = ["reference"]\nfocal = ["focal"]\n'


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    simulate.write_sitting(folder, simulate.exam(n_items=12, n_reference=150, n_focal=150), options=True)
    return files_in(folder)


def add_exam(site, files, title="New exam", sitting="May"):
    return site.officer.submit("/new", "Upload and check", files, title=title, sitting=sitting)


def visible(folder):
    return {name: content for name, content in files_in(folder).items() if not name.startswith(STATE)}


def test_an_upload_is_kept_as_it_came_with_the_settings_that_init_drafts(empty, export, tmp_path):
    page = empty.officer.settled(str(add_exam(empty, export, 'Part 1: "<Théorie>"').response.url))
    folder = empty.office.folder / "part-1-théorie"
    assert files_in(folder / "May") == export
    assert "1 sitting is ready to audit" in page.text
    assert "reference 150 focal 150" in page.text
    shutil.copytree(folder / "May", tmp_path / "by hand" / "May")
    drafted = load_settings(api.init(tmp_path / "by hand").path)
    chosen = {"folder": folder, "title": 'Part 1: "<Théorie>"', "bank": "bank.sqlite"}
    assert load_settings(folder) == drafted.model_copy(update=chosen)
    assert {path.stat().st_mode & 0o077 for path in folder.rglob("*")} == {0}


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("blackboard", "12 scored, worth 24 marks"),
        ("key-row-file", "12 scored, worth 12 marks"),
        ("winsteps-ctr", "240 analysed"),
        ("windows-1252-label", "2 sittings are ready"),
        ("moodle-responses", "Export the quiz's Grades report instead"),
        ("excel-error-cells", "#REF!"),
    ],
)
def test_a_chosen_folder_of_awkward_files_is_read_as_the_commands_read_it(empty, cases, case, said):
    files = files_in(cases / case, f"{case}/")
    del files[f"{case}/expected.txt"]
    assert said in empty.officer.settled(str(add_exam(empty, files).response.url)).text


@pytest.mark.parametrize(
    "name",
    [
        "../responses.csv",
        "/tmp/responses.csv",
        "a/../../responses.csv",
        "..\\responses.csv",
        ".fairbank-site/links/x.csv",
        "NUL.csv",
        "x" * 300 + ".csv",
        "a/b/c/d/e/deep.csv",
        "RESPONSES.csv",
        "responses.csv/inner.csv",
        "report.html",
        "manifest.json",
        "bank.sqlite",
        "sitecustomize.py",
        "items.ods",
        "inner/audit.toml",
    ],
)
def test_one_bad_name_refuses_the_whole_upload(empty, export, tmp_path, name):
    assert add_exam(empty, export | {name: b"x"}).status == 400
    assert visible(tmp_path / "office") == {}
    assert [path.name for path in tmp_path.iterdir()] == ["office"]


@pytest.mark.parametrize("sitting", ["", "..", "../up", "a/b", ".hidden", "reports"])
def test_a_sittings_name_leads_nowhere_else(empty, export, sitting):
    assert add_exam(empty, export, sitting=sitting).status == 400
    assert visible(empty.office.folder) == {}


def test_an_upload_past_a_limit_is_refused_before_it_is_sent(empty):
    cookie = "; ".join(f"{name}={value}" for name, value in empty.officer.client.cookies.items())
    head = f"POST /new HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {cookie}\r\nContent-Length: {limits.UPLOAD_BYTES + 1}\r\n"
    with socket.create_connection(("127.0.0.1", int(empty.address.rpartition(":")[2]))) as connection:
        connection.sendall(f"{head}\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"
    many = add_exam(empty, {f"{number}.csv": b"" for number in range(limits.UPLOAD_FILES + 1)})
    assert (many.status, visible(empty.office.folder)) == (400, {})
    assert "2,000 files and 2 GiB" in empty.officer.get("/new").text


def test_nothing_is_overwritten_unasked_and_what_is_replaced_is_kept(site, export):
    before, page = visible(site.office.folder), f"{site.exam}/sitting?name=May"
    refusals = (
        add_exam(site, export, "Exam"),
        site.officer.submit(f"{site.exam}/sittings", "Upload and check", export, sitting="may"),
        site.officer.submit(page, "Upload and check", export | {"new.csv": b"new"}),
    )
    assert [(one.status, "already" in one.text or "other files" in one.text) for one in refusals] == [(400, True)] * 3
    assert visible(site.office.folder) == before
    done = site.officer.submit(page, "Upload and check", {"items.csv": export["items.csv"]}, replace="true")
    assert "The earlier items.csv can be recovered" in done.text
    assert visible(site.office.folder) == before | {"exam/sittings/May/items.csv": export["items.csv"]}
    assert list(files_in(site.office.state / "set-aside").values()) == [before["exam/sittings/May/items.csv"]]


@pytest.mark.parametrize(
    ("patterns", "first", "place", "after"),
    [
        ('["sittings/*"]', "sittings/May", "sittings/June [2]", ("sittings/*",)),
        ('["."]', ".", "June [2]", (".", "June [[]2]")),
        ('["20*"]', "2025", "June [2]", ("20*", "June [[]2]")),
    ],
)
def test_a_new_sitting_is_found_and_can_be_taken_out_again(empty, export, patterns, first, place, after):
    folder = empty.office.folder / "exam"
    simulate.write_sitting(folder / first, simulate.exam(n_items=12, seed=2))
    (folder / "audit.toml").write_text(text := f'title = "Exam"\nsittings = {patterns}  # ours\n{CONTRAST}')
    exam = empty.officer.exam("Exam")
    empty.officer.submit(f"{exam}/sittings", "Upload and check", export, sitting="June [2]")
    assert (files_in(folder / place), load_settings(folder).sittings) == (export, after)
    assert "June [2]" in [one.name for one in api.check(folder).sittings]
    empty.officer.submit(f"{exam}/sitting?name=June%20%5B2%5D", "Take out June")
    assert (len(api.check(folder).sittings), (folder / "audit.toml").read_text()) == (1, text)
    assert set(export.values()) <= set(files_in(empty.office.state / "set-aside").values())


def test_a_new_exam_is_no_sitting_of_the_exam_whose_folder_is_served(empty, export):
    simulate.write_sitting(empty.office.folder / "May", simulate.exam(n_items=12))
    (empty.office.folder / "audit.toml").write_text(f'sittings = ["*"]\n{CONTRAST}')
    assert add_exam(empty, export | {"audit.toml": CONTRAST.encode()}).status == 200
    checked = api.check(empty.office.folder)
    assert ([one.name for one in checked.sittings], checked.problems) == (["May"], ())


def test_a_control_file_cannot_have_another_file_read(empty, tmp_path):
    (tmp_path / "secret.txt").write_text("Confidential words\n" * 50)
    control = f"NI=5\nITEM1=1\nNAME1=6\nDATA={tmp_path / 'secret.txt'}\n&END\n".encode()
    assert "outside the exam's folder" in add_exam(empty, {"responses.txt": control}).text
    files = {"responses.txt": control, "secret.txt": b"01010 a\n", "audit.toml": CONTRAST.encode()}
    add_exam(empty, files)
    exam = empty.officer.exam("New exam")
    empty.officer.submit(f"{exam}/sitting?name=new-exam", "Take out secret.txt")
    for page in (empty.officer.settled(f"{exam}/settings"), empty.officer.submit(exam, "Run the audit")):
        assert "outside the exam's folder" in page.text
        assert "Confidential words" not in page.text


@pytest.mark.parametrize("kind", ["exam", "sitting", "files"])
def test_a_kill_at_any_step_leaves_all_of_an_upload_or_none(export, tmp_path, monkeypatch, kind):
    """The folder is copied as it stands before each rename, which is what a kill there would leave."""
    folder, copies, rename = tmp_path / "office", [], os.rename
    simulate.write_sitting(folder / "exam/May", simulate.exam(n_items=12, seed=2), options=True)
    (folder / "exam/audit.toml").write_text(f'sittings = ["May"]\n{CONTRAST}')
    office, before = Office(folder), visible(folder)

    def renaming(source, target):
        copies.append(Path(shutil.copytree(folder, tmp_path / str(len(copies)))))
        rename(source, target)

    files = [uploads.Upload(name, io.BytesIO(content)) for name, content in export.items()]
    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", renaming)
        patch.setattr(os, "replace", renaming)
        {
            "exam": lambda: uploads.add_exam(office, "Other", "June", files),
            "sitting": lambda: uploads.add_sitting(office, office.exam_in(folder / "exam"), "June", files),
            "files": lambda: uploads.add_files(office, folder / "exam/May", files, replace=True),
        }[kind]()
    states = []
    for copy in copies:
        uploads.finish_upload(Office(copy))
        states.append([before, visible(folder)].index(visible(copy)))
        assert not (copy / STATE / "upload").exists()
    assert states == sorted(states)
    assert set(states) == ({0} if kind == "exam" else {0, 1})


def test_a_new_sitting_cannot_make_a_setting_lead_outside(empty, export):
    toml = f'sittings = ["a/b/20*"]\nfiles.candidates = "../../../people.csv"\n{CONTRAST}'
    add_exam(empty, {"audit.toml": toml.encode()})
    refused = empty.officer.submit(f"{empty.officer.exam('New exam')}/sittings", "Upload", export, sitting="June")
    assert "outside the folder" in refused.text
    assert list(visible(empty.office.folder)) == ["new-exam/audit.toml"]


def test_the_reader_opens_no_file_that_the_guard_did_not_see_named(empty, tmp_path):
    (tmp_path / "secret.txt").write_text("Confidential words\n")
    rows = "".join(f"{number % 32:05b} P{number:03} {number % 2}\n" for number in range(200))
    named = f"; \f&END\nIAFILE={tmp_path / 'secret.txt'}"
    control = f"NI=5\nITEM1=1\nNAME1=7\n@GROUP=$S6W1\n{named}\n&END\nEND NAMES\n{rows}"
    page = add_exam(
        empty, {"responses.txt": control.encode(), "audit.toml": f"scale.pass_mark = 0\n{CONTRAST}".encode()}
    )
    text = empty.officer.settled(str(page.response.url)).text
    assert ('no file "secret.txt"' in text, "Confidential words" in text) == (True, False)


def test_an_upload_that_can_no_longer_be_finished_is_set_aside_and_the_site_starts(tmp_path, caplog):
    (tmp_path / STATE / "upload/files/new").mkdir(parents=True)
    (tmp_path / STATE / "upload/files/new/items.csv").write_text("kept")
    (tmp_path / STATE / "upload/plan").write_text("renamed/May")
    with served(tmp_path) as site:
        assert site.officer.first.status == 200
    assert "An upload could not be finished" in caplog.text
    assert b"kept" in files_in(tmp_path / STATE / "set-aside").values()


def test_a_sitting_is_taken_out_with_its_pass_mark(site, export):
    site.officer.submit(f"{site.exam}/sittings", "Upload and check", export, sitting="June")
    site.toml.write_text(f"{site.toml.read_text()}\n[pass_mark]\nJune = 6\nMay = 15\n")
    site.officer.submit(f"{site.exam}/sitting?name=June", "Take out June")
    assert (load_settings(site.toml).pass_mark, api.check(site.toml).problems) == ({"May": 15}, ())


def test_a_later_sitting_may_name_its_files_otherwise(empty, export):
    def named(month):
        return {f"{month} {name}": export[name] for name in ("responses.csv", "candidates.csv", "items.csv")}

    add_exam(empty, named("May"))
    exam = empty.officer.exam("New exam")
    other = empty.office.folder / "other"
    simulate.write_sitting(other, simulate.exam(n_items=12, n_reference=150, n_focal=150, seed=2), options=True)
    files = {f"Nov {name}": content for name, content in files_in(other).items() if f"May {name}" in named("May")}
    address = str(empty.officer.submit(f"{exam}/sittings", "Upload", files, sitting="Nov").response.url)
    page = empty.officer.settled(address)
    assert "nothing is read from Nov candidates.csv, Nov items.csv and Nov responses.csv" in page.text
    follow = re.search('name="follow" value="([^"]+)">Use these names', page.html)[1]
    empty.officer.send(page.form("Save and check"), follow=follow)
    assert "2 sittings are ready to audit" in empty.officer.settled(address).text
    assert [one.files[1] for one in api.check(empty.office.folder / "new-exam").sittings] == [
        f"{month} candidates.csv" for month in ("May", "Nov")
    ]


def test_a_missing_picture_is_named_until_its_folder_is_chosen(site, cases):
    banking.Office(site.toml.parent).edit("May", "Q003", stem='<p>Look: <img src="img/ecg.png"></p>')
    assert "A picture is missing from Q003" in site.officer.settled(f"{site.exam}/settings").text
    site.officer.submit(f"{site.exam}/sitting?name=May", "Upload", files_in(cases / "rich-questions/img", "img/"))
    assert "A picture is missing" not in site.officer.settled(f"{site.exam}/settings").text


def test_the_groups_can_be_added_to_a_draft_that_has_no_contrast_yet(site, export):
    site.toml.write_text('title = "Simulated exam"\nsittings = ["sittings/*"]\n')
    page = site.officer.get(f"{site.exam}/sitting?name=May")
    assert page.status == 200
    site.officer.send(page.form("Upload and check"), {"groups.csv": export["candidates.csv"]})
    assert (site.toml.parent / "sittings/May/groups.csv").read_bytes() == export["candidates.csv"]
