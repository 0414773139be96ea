"""What the home page, an exam's page, the bank's pages and planning say."""

import csv
import io
import os
import re
import shutil
import time

import pytest

import serving
from banking import PLANTED, Office
from fairbank import api
from fairbank.office.readings import Reading
from fairbank.web.site import _COMMANDS


def test_an_audit_adds_a_report_and_earlier_and_scheduled_ones_stay_listed(site):
    folder = site.office.folder
    Office(site.toml.parent).sit("June", seed=2)
    assert "1 sitting is not in the latest report: June" in site.officer.get("/").text
    run = api.run_scheduled_audit(site.toml, folder / "nightly", settle=0, direct=True)
    assert "First officer started this audit" in site.officer.submit(site.exam, "Run the audit").text
    page = site.officer.settled(site.exam)
    [own] = (site.toml.parent / "reports").glob("2*")
    assert (own / "results.csv").read_bytes() == (run.out / run.report.folder / "results.csv").read_bytes()
    assert re.search(rf"Latest report .* {run.report.summary}.*Earlier reports.*scheduled June and May.*May", page.text)
    assert len(set(re.findall(r"/reports/([\w-]+)/report.html", page.html))) == 3
    assert "not in the latest report" not in site.officer.get("/").text

    os.utime(site.toml, (later := time.time() + 60, later))
    assert "saved after the latest report" in site.officer.get("/").text
    api.decide(site.toml, PLANTED[0], "withdraw", by="The board", reason="Minute 44")
    site.officer.submit(site.exam, "Update the report")
    assert "Minute 44" in site.officer.get(page.links["Open the board’s report"]).text


def test_a_failed_audit_shows_its_problems_and_stores_none(site):
    Office(site.toml.parent).responses(
        "May", lambda table: table.assign(candidate_id=["Twice"] * 2 + [*table.candidate_id[2:]])
    )
    site.officer.submit(site.exam, "Run the audit")
    assert re.search('failed, and added no report.*"Twice" has 2 rows', site.officer.settled(site.exam).text)
    assert "The last audit failed" in site.officer.get("/").text
    assert not any(b"Twice" in path.read_bytes() for path in site.office.state.rglob("*.*"))
    api.run_scheduled_audit(site.toml, site.office.folder / "nightly", settle=0, direct=True)
    assert "The last scheduled run needs attention. Sitting May is missing" in site.officer.get("/").text


def test_a_report_is_not_given_to_an_exam_that_only_may_be_its_own(site):
    folder = site.office.folder
    shutil.copytree(folder / "exam", folder / "twin")
    shutil.copytree(folder / "reports/exam", folder / "copied")
    (folder / "foreign").mkdir()
    for name in ("report.html", "manifest.json"):
        (folder / "foreign" / name).write_text("[]")
    shelves = {one.exam and one.exam.folder.name: [r.folder.name for r in one.reports] for one in site.office.shelves()}
    assert shelves == {"exam": ["exam"], "twin": [], None: ["copied"]}
    assert "Other reports in this folder" in site.officer.get("/").text


def test_the_banks_pages_agree_with_its_export(site, monkeypatch):
    def found(query):
        return [name for name in site.officer.get(f"{site.exam}/bank?{query}").links if re.fullmatch(r"Q\d+", name)]

    api.decide(site.toml, PLANTED[0], "withdraw", by="The board", reason="Minute 4")
    rows = list(csv.DictReader(io.StringIO(site.officer.client.get(f"{site.exam}/bank/export").text)))
    for column, value in (("verdict", "flagged"), ("verdict", "cleared"), ("status", "withdrawn")):
        assert found(f"{column}={value}") == [row["item_id"] for row in rows if row[column] == value] != []
    assert (found("awaiting=true"), found("text=q007"), found("text=%25%00")) == (PLANTED[1:], ["Q007"], [])
    monkeypatch.setattr("fairbank.web.bank.PER_PAGE", 20)
    assert found("page=x") + found("page=2") == [row["item_id"] for row in rows]
    stem = Office(site.toml.parent).items("May").stem[PLANTED[0]]
    page = site.officer.get(f"{site.exam}/question?id={PLANTED[0].lower()}")
    assert re.search(f"withdrawn.*{re.escape(stem)}.*Evidence.*Minute 4.*Reinstate", page.text)
    assert 'no question "Q999"' in site.officer.get(f"{site.exam}/question?id=Q999").text


def test_a_draft_paper_is_checked_as_a_file_or_as_ids(site):
    api.decide(site.toml, PLANTED[0], "withdraw", by="The board", reason="Minute 4")
    address, items = f"{site.exam}/paper", site.toml.parent / "sittings/May/items.csv"
    filed = site.officer.submit(address, "Check the draft", {"draft.csv": items.read_bytes()})
    assert str(api.check_paper(site.toml, items)) in filed.text
    pasted = site.officer.submit(address, "Check the draft", ids=f'{PLANTED[0]}\r\n\r\nNew, "one"').text
    assert re.search('2 questions: 1 question must not be set.*not checked: New, "one".*do not set Withdrawn', pasted)
    assert "mine.xlsx" in site.officer.submit(address, "Check the draft", {"mine.xlsx": b"damaged"}).text


def test_an_exam_without_a_bank_or_an_audit_says_what_to_do(site):
    (site.toml.parent / "bank.sqlite").unlink()
    assert all("The bank is empty" in site.officer.get(f"{site.exam}/{one}").text for one in ("bank", "panels"))
    site.toml.write_text(site.toml.read_text().replace("bank =", "# bank ="))
    assert all("has no bank" in site.officer.get(f"{site.exam}/{one}").text for one in ("bank", "panels"))


@pytest.mark.parametrize(
    ("query", "plan", "effect", "given"),
    [
        ("n_reference=900&n_focal=100", api.plan_power, {"beta": 0.088}, {"n_reference": 900, "n_focal": 100}),
        ("find=size&effect=delta&size=-1,5&power=90%25", api.plan_sample_size, {"delta": -1.5}, {"power": 0.9}),
        ("find=effect&anchors=40", api.plan_detectable_effect, {"anchors": 40}, {"n_reference": 640, "n_focal": 340}),
    ],
)
def test_planning_gives_the_apis_figures_and_curves(empty, query, plan, effect, given):
    page = empty.officer.get(f"/planning?{query}")
    for row in plan(api.Proposal(reference_item="1,0,0.2", **effect), **given).rows:
        assert " ".join(row) in page.text
    assert page.html.count('class="chart') == 2


@pytest.mark.parametrize("query", ["n_focal=1,000", "n_focal=0", "size=x", "size=5", "method=x", "reference_item=1"])
def test_a_bad_plan_is_refused_in_the_forms_own_words(empty, query):
    page = empty.officer.get(f"/planning?{query}")
    assert (page.status, bool(page.forms[1:])) == (400, True)
    assert not re.search(r"`|\w=", page.text)


def test_every_command_that_the_site_rewords_is_still_in_a_message(request):
    source = "".join(
        path.read_text("utf-8")
        for path in request.config.rootpath.glob("[sf]*/fairbank*/**/*.py")
        if path.name != "site.py"
    )
    assert [words for words in _COMMANDS if words not in source] == []


def test_a_reading_that_brings_its_process_down_is_reported_and_the_site_goes_on(empty):
    reading = Reading.begin(serving.crash)
    assert reading.ended.wait(240)
    assert "cut short" in reading.problems[0].rule
    assert empty.officer.get("/").status == 200
