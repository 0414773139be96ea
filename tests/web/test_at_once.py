"""Double clicks, several people and programs at one time, and kills."""

import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from banking import PLANTED, SOUND, UNFAIR, Office, dump
from fairbank import api
from fairbank.bank.store import open_bank
from fairbank.settings import load_settings
from serving import Reviewer, Visitor, command, eventually, files_in, served


def together(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [future.result() for future in [pool.submit(job) for job in jobs]]


def twice(visitor, address, words, files=(), **changes):
    form = visitor.get(address).form(words)
    return together(*[lambda: visitor.send(form, files, **changes)] * 2)


def test_a_double_click_acts_once_and_both_clicks_see_its_outcome(site):
    question, export = f"{site.exam}/question?id={PLANTED[0]}", files_in(site.toml.parent / "sittings/May")
    pairs = [
        twice(site.officer, f"{site.exam}/panels", "Open the panel", reviewers="First"),
        twice(site.officer, question, "Record", action="withdraw", reason="Minute 4"),
        twice(site.officer, "/people", "Make the link", name="Chair", role="board"),
        twice(site.officer, f"{site.exam}/sittings", "Upload", export, sitting="June"),
    ]
    for first, second in pairs:
        assert (first.status, second.status) == (200, 200)
        assert (first.response.url, first.handed_links) == (second.response.url, second.handed_links)
    tables = dump(load_settings(site.toml))
    assert (len(tables["panels"]), len(tables["decisions"]), len(site.links.all())) == (1, 1, 3)


def test_a_seat_has_one_live_link_however_many_are_asked_for_at_once(panel):
    forms = [panel.officer.get(panel.panel).form("New link for First") for _ in range(8)]
    pages = together(*(partial(panel.officer.send, form) for form in forms))
    assert sorted(Visitor(page.handed_links["First"]).first.status for page in pages) == [200] + [401] * 7


def test_the_same_form_with_something_else_entered_is_no_double_click(site):
    form = site.officer.get("/people").form("Make the link")
    for name in ("Chair", "Deputy"):
        assert list(site.officer.send(form, name=name, role="board").handed_links) == [name]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_two_officers_a_command_and_a_schedule_work_at_once(request, tmp_path, database):
    bank = "bank.sqlite" if database == "sqlite" else request.getfixturevalue("new_database")()
    office = Office(tmp_path / "exam", bank).sit("May")
    office.audit()
    office.sit("June", seed=2)

    def run(*arguments):
        return subprocess.run([sys.executable, "-m", "fairbank", *map(str, arguments)], capture_output=True).returncode

    with served(tmp_path) as site, served(tmp_path) as other:
        officers, exam = (site.officer, other.officer), site.officer.exam("Simulated exam")
        forms = [one.get(f"{exam}/panels").form("Open the panel") for one in officers]
        opened = together(
            *(lambda o=o, f=f: o.send(f, reviewers="First") for o, f in zip(officers, forms, strict=True))
        )
        assert sorted(page.status for page in opened) == [200, 400]
        reviewer = Reviewer(next(page.handed_links["First"] for page in opened if page.status == 200))
        forms = [one.get(f"{exam}/question?id={PLANTED[0]}").form("Record") for one in officers]
        *decided, _, _, by_command, by_schedule = together(
            lambda: officers[0].send(forms[0], action="retain", reason="One view"),
            lambda: officers[1].send(forms[1], action="revise", reason="Another"),
            lambda: officers[0].submit(exam, "Run the audit"),
            lambda: [reviewer.answer(code, **SOUND).raise_for_status() for code in reviewer.codes],
            lambda: run("bank", "decide", office.toml, PLANTED[1], "monitor", "--by", "Command", "--reason", "Why"),
            lambda: run("schedule", office.toml, "--once", "--direct", "--settle", 0, "--out", tmp_path / "nightly"),
        )
        assert (sorted(page.status for page in decided), by_command, by_schedule) == ([200, 400], 0, 0)
        page = officers[1].settled(exam)
        assert re.search("Latest report .* 2 sittings, 60 tests.*Earlier reports", page.text)
        assert "opensesame" not in page.html + officers[0].settled(f"{exam}/settings").html
        assert officers[1].submit(f"{exam}/panels/1", "Unblind the panel").status == 200
    tables = office.dump()
    assert [len(tables[name]) for name in ("sittings", "panels", "decisions", "answers")] == [2, 1, 2, 4]


def test_a_kill_during_an_audit_and_a_review_loses_no_saved_answer_and_leaves_nothing_half_written(audited, tmp_path):
    folder = shutil.copytree(audited, tmp_path / "office")
    office = Office(folder / "exam").sit("June", seed=2)
    with command(folder, "--direct") as process:
        officer = Visitor(process.entrance)
        exam = officer.exam("Simulated exam")
        link = officer.submit(f"{exam}/panels", "Open the panel", reviewers="First").handed_links["First"]
        reviewer, before = Reviewer(link), office.dump()
        with open_bank(office.settings, "write"):  # so that the audit and the answers are both caught short of the bank
            officer.submit(exam, "Run the audit")
            eventually(lambda: "Recording" in officer.get(exam).text)
            for code in reviewer.codes[1:]:
                reviewer.answer(code, **UNFAIR).raise_for_status()
            reviewer.answer(reviewer.codes[0], reason="Half a thought").raise_for_status()
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    assert office.dump() == before
    with served(folder) as site:
        assert "was interrupted, and added no report" in site.officer.settled(exam).text
        assert [path.name for path in (folder / "exam/reports").iterdir()] == [".fairbank"]
        eventually(lambda: len(office.dump()["answers"]) == 3)
        again = Reviewer(site.link_to(link.rpartition("/")[2]))
        assert again.state()[reviewer.codes[0]]["answer"]["reason"] == "Half a thought"
        site.officer.submit(exam, "Run the audit")
        assert "2 sittings, 60 tests" in site.officer.settled(exam).text
    assert sorted(api.bank_status(office.toml).sittings) == ["June", "May"]
