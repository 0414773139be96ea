"""A panel whose reviewers answer on the site."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from banking import PLANTED, SOUND, UNFAIR, Office, answer, codes_in, dump
from fairbank import InputError, api
from fairbank.bank.store import open_bank
from fairbank.bank.store.rows import Answer
from fairbank.office import reviewing
from fairbank.panel.sheets import Edit, Sheet
from fairbank.settings import load_settings
from serving import Reviewer, eventually


def banked(site):
    rows = dump(load_settings(site.toml))["answers"]
    return {(row["reviewer"], row["code"]): row["recommendation"] for row in rows}


def offline_pack(site, tmp_path, reviewer=1):
    path = tmp_path / f"pack-{reviewer}.html"
    path.write_bytes(site.officer.client.get(f"{site.panel}/packs/{reviewer}").content)
    return path


def upload(site, path, **ticks):
    return site.officer.submit(site.panel, "Upload the answers", {path.name: path.read_bytes()}, **ticks)


def test_answers_online_and_in_files_give_the_findings_that_the_commands_give(panel, tmp_path):
    by_hand = shutil.copytree(panel.toml.parent, tmp_path / "by hand") / "audit.toml"
    key = Office(by_hand.parent).key()
    given = {code: UNFAIR if item in PLANTED else SOUND for code, item in key.items()}
    packs = [offline_pack(panel, tmp_path, reviewer) for reviewer in (1, 2)]
    assert [codes_in(pack) for pack in packs] == [one.codes for one in panel.reviewers]
    returns = [answer(pack, given) for pack in packs]
    for code, fields in given.items():
        for name, value in fields.items():
            panel.reviewers[0].answer(code, **{name: value})
    assert "returns from 1 of its 2 reviewers" in panel.officer.submit(panel.panel, "Unblind the panel").text
    assert "pack-2.json: reviewer 2, 4 of 4" in upload(panel, returns[1]).text
    assert "2 of 2 reviewers have answered all 4" in panel.officer.get(panel.panel).text
    result = panel.officer.submit(panel.panel, "Unblind the panel")
    api.collect_returns(by_hand, returns)
    assert api.panel_status(panel.toml)[0].findings == api.unblind_panel(by_hand, out=tmp_path).panel.findings
    assert panel.reviewers[0].answer(next(iter(key)), cause="no").status_code == 410

    assert "the panel would withdraw 2" in result.text
    decided = panel.officer.send(result.form(f"Decision on {PLANTED[0]}"), action="withdraw", reason="Panel 1")
    assert "Decided: withdraw. First officer" in decided.text
    assert api.question_history(panel.toml, PLANTED[0]).status == "withdrawn"
    assert "1 flagged question in its bank awaits a decision. A panel has reviewed 1" in panel.officer.get("/").text


def test_the_bank_follows_what_is_finished_and_an_officer_sees_no_answer(panel):
    reviewer, code = panel.reviewers[0], panel.reviewers[0].codes[0]
    reviewer.answer(code, **UNFAIR | {"reason": "Words of my own"})
    eventually(lambda: banked(panel) == {(1, code): "withdraw"})
    assert api.panel_status(panel.toml)[0].awaited == [2]
    progress = panel.officer.get(panel.panel).text
    assert "First 1 of 4" in progress
    assert not re.search("Words of my own|withdraw", progress)
    reviewer.answer(code, reason=" ")
    eventually(lambda: not banked(panel))
    assert api.panel_status(panel.toml)[0].awaited == [1, 2]


def test_an_answer_is_saved_and_pages_are_shown_while_the_bank_has_another_writer(panel, monkeypatch):
    reviewer, code = panel.reviewers[0], panel.reviewers[0].codes[0]
    waiting, opening = threading.Event(), reviewing.open_bank
    monkeypatch.setattr(reviewing, "open_bank", lambda *given: (given[1:] and waiting.set()) or opening(*given))
    with ThreadPoolExecutor() as officer, open_bank(load_settings(panel.toml), "write") as store:
        store.add_audit("Meanwhile", "{}", "")
        cancelling = officer.submit(panel.officer.submit, panel.panel, "Cancel panel")
        assert waiting.wait(240)
        assert reviewer.answer(code, **SOUND).status_code == 200
        assert "First 1 of 4" in panel.officer.get(panel.panel).text
        assert not banked(panel)
    assert "1 reviewer has given answers" in cancelling.result().text
    assert eventually(lambda: banked(panel)) == {(1, code): "retain"}


def test_two_devices_that_disagree_are_shown_both_answers_until_one_is_chosen(panel, tmp_path):
    phone, laptop = panel.reviewers[0], Reviewer(panel.handed["First"], "laptop")
    for reviewer in panel.reviewers:
        for code in reviewer.codes:
            reviewer.answer(code, **UNFAIR)
    laptop.answer(code := phone.codes[0], cause="yes", reason="From the laptop")
    assert phone.state()[code]["displaced"] == [["reason", UNFAIR["reason"]]]
    assert phone.state()[code]["answer"]["reason"] == "From the laptop"
    assert "two answers to 1 question" in panel.officer.get(panel.panel).text
    assert "reviewer 1 has answered 3" in panel.officer.submit(panel.panel, "Unblind the panel").text
    eventually(lambda: len(banked(panel)) == 7)
    with pytest.raises(InputError, match="reviewer 1 has answered 3"):
        api.unblind_panel(panel.toml, out=panel.office.folder)
    upload(panel, answer(offline_pack(panel, tmp_path), dict.fromkeys(phone.codes, UNFAIR)))
    assert "reviewer 1 has answered 3" in panel.officer.submit(panel.panel, "Unblind the panel").text
    phone.seen[code, "reason"] = UNFAIR["reason"]
    phone.answer(code, reason="From the laptop")
    assert "From the laptop" in panel.officer.submit(panel.panel, "Unblind the panel").text


def test_a_change_that_saw_the_last_or_arrives_late_or_twice_is_no_conflict_and_undoes_nothing():
    sheet = Sheet(thirds=False)
    edits = ("ab", "", "phone", 2), ("a", "", "phone", 1), ("abc", "ab", "pc", 1), ("ab", "", "phone", 2)
    for text, seen, device, turn in edits:
        sheet.change(Edit("CODE", device, {"reason": text}, {"reason": seen}, turn))
    assert (sheet.entry("CODE").typed, sheet.n_conflicts) == (Answer(reason="abc"), 0)


def test_a_file_that_differs_from_the_online_answers_is_refused_or_shown_beside_them(panel, tmp_path):
    reviewer, (code, *others) = panel.reviewers[0], panel.reviewers[0].codes
    reviewer.answer(code, **SOUND)
    eventually(lambda: banked(panel))
    reviewer.answer(code, **UNFAIR)
    file = answer(offline_pack(panel, tmp_path), dict.fromkeys([code, *others], SOUND))
    assert re.search("pack-1.json Reviewer 1 has already returned other.*Replace earlier", upload(panel, file).text)
    assert banked(panel) == {(1, code): "withdraw"}
    upload(panel, file, replace="true")
    state = reviewer.state()[code]
    assert (state["answer"]["recommendation"], dict(state["displaced"])) == ("retain", UNFAIR)
    reviewer.seen = {(others[0], name): value for name, value in SOUND.items()}
    reviewer.answer(others[0], **UNFAIR)
    eventually(lambda: banked(panel)[1, others[0]] == "withdraw")
    assert banked(panel)[1, code] == "retain"


@pytest.mark.parametrize("sent", [{"cause": "perhaps"}, {"disadvantaged": "nobody"}, {"guess": "x"}, {"code": "AAAA"}])
def test_only_the_packs_own_questions_and_choices_are_saved(panel, sent):
    reviewer = panel.reviewers[0]
    assert reviewer.answer(**{"code": reviewer.codes[0]} | sent).status_code == 400
    assert reviewer.state() == {}


def test_a_reviewers_words_stay_text(panel):
    reviewer, words = panel.reviewers[0], "</script><img src=x>\r\n=1+1 \u05e9\0"
    reviewer.answer(reviewer.codes[0], **UNFAIR | {"reason": words})
    page = Reviewer(panel.handed["First"]).first.html
    opening = json.loads(re.search(r"const OPENING = (.*);", page)[1])
    assert opening[reviewer.codes[0]]["answer"]["reason"] == "</script><img src=x>\n=1+1 \u05e9"
    assert "<img src=x>" not in page + panel.officer.submit(panel.panel, "Unblind the panel", partial="true").html


def test_a_panel_that_a_command_opened_can_be_given_links_and_cancelled(site, tmp_path):
    [pack] = api.create_panel(site.toml, reviewers=1, out=tmp_path / "packs").packs
    address = f"{site.exam}/panels/1"
    reviewer = Reviewer(site.officer.submit(address, "Make a link", name="Late").handed_links["Late"])
    assert reviewer.codes == codes_in(pack)
    reviewer.answer(reviewer.codes[0], **SOUND)
    assert "tick “Discard the answers”" in site.officer.submit(address, "Cancel panel").text
    site.officer.submit(address, "Cancel panel", discard="true")
    assert api.panel_status(site.toml)[0].state == "cancelled"


def test_online_answers_return_to_the_bank_after_a_command_replaced_them_with_fewer(panel, tmp_path):
    reviewer, (first, second, *_) = panel.reviewers[0], panel.reviewers[0].codes
    reviewer.answer(first, **SOUND)
    eventually(lambda: banked(panel))
    api.collect_returns(panel.toml, answer(offline_pack(panel, tmp_path), {second: UNFAIR}), partial=True, replace=True)
    assert "First 2 of 4" in panel.officer.get(panel.panel).text
    eventually(lambda: banked(panel) == {(1, first): "retain", (1, second): "withdraw"})
