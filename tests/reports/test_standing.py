"""What page 1 asks for and assures, the length of the report's body, and the flagged questions in full."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from banking import PLANTED, UNFAIR, Office, answer
from fairbank import InputError, api, run_audit
from fairbank.analysis.standing import pooled_tests, versions
from fairbank.reports.board.conclusion import summarise
from fairbank.reports.board.technical import describe_technical, pass_rate_ratios
from fairbank.reports.outputs import write_pages
from fairbank.reports.saved import SavedAudit
from fairbank.results import Results
from fairbank.simulate import Dif
from reporting import audit, contrast, exam, opened, page, section, table_rows, words

ASSURANCE = "Questions by comparison, and the large gaps that may remain"


def standing(out):
    return summarise(SavedAudit.load(out / "saved"))


def test_page_1_asks_for_a_panel_then_for_decisions_and_then_for_neither(tmp_path):
    office, out = Office(tmp_path / "office").sit("May"), tmp_path / "out"

    def asks():
        copy = api.report_again(out, tmp_path / "board", settings=office.toml, board_only=True)
        return words(section(copy, "conclusion")).partition("is asked to")[2]

    run_audit(office.toml, out, direct=True)
    assert "Send 2 flagged questions to a blinded panel" in asks()
    (pack,) = api.create_panel(office.toml, reviewers=1, out=tmp_path / "packs").packs
    assert "Await panel 1, which has answers from 0 of 1 reviewer. 2 flagged questions have no" in (text := asks())
    assert "Send" not in text
    api.collect_returns(office.toml, answer(pack, dict.fromkeys(office.key(), UNFAIR)))
    api.unblind_panel(office.toml, out=tmp_path)
    assert "Decide on 2 questions that a blinded panel has reviewed. It recommends: withdraw (2)." in (text := asks())
    assert not re.search("Send|Await", text)
    for item in PLANTED:
        office.decide(item, "monitor")
    assert "Note the decisions already taken on 2 flagged questions" in (text := asks())
    assert not re.search("Send|Decide on", text)
    run_audit(office.sit("Nov", seed=2).toml, out, direct=True)  # flagged again, which monitoring watches for
    assert "Decide on 2 questions" in asks()


def test_a_tiny_group_cancels_no_clearance_but_prevents_an_all_clear(tmp_path):
    sitting = exam(n_reference=3000, n_focal=3000, ability_gap=0)
    contrasts = contrast() + contrast("few", "rare", ["no"], ["few"]) + contrast("tiny", "rare", ["no"], ["tiny"])
    rare = ["few"] * 45 + ["tiny"] * 12 + ["no"] * 5943
    out = audit(tmp_path, {"May": sitting}, contrasts=contrasts, columns={"rare": rare}).out
    summary = standing(out)
    assert summary.questions["cleared"] == 24 - len(summary.standing.watch) > 20
    whole, few, tiny = (line[3] for line in table_rows(page(out), ASSURANCE)[1:])
    assert (whole, few.partition("of 24")[2], tiny) == ("None of 24", " · small group", "Not tested")
    assert "not an all-clear" in words(section(out, "conclusion"))


SMALL = {"n_reference": 300, "n_focal": 200}


def test_sittings_together_clear_what_none_could_alone_unless_the_ids_are_other_questions(tmp_path):
    same = audit(tmp_path / "same", {f"S{seed}": exam(seed=seed, item_seed=1, **SMALL) for seed in range(4)})
    alone = (same.results.tests.verdict == "cleared").groupby(same.results.tests.item_id).all().sum()
    assert standing(same.out).questions["cleared"] >= 20 > 2 * alone
    assert len(set(versions(same.results))) == 24
    other = audit(tmp_path / "other", {f"S{seed}": exam(seed=seed, **SMALL) for seed in range(4)})
    assert len(set(versions(other.results))) == 96


def test_a_question_stands_on_the_banks_other_sittings_too(tmp_path):
    office = Office(tmp_path / "office")
    for seed in range(3):
        office.sit(f"S{seed}", seed=seed, n_reference=400, n_focal=300)
    office.audit()
    office.sit("T", seed=9, n_reference=400, n_focal=300).set("sittings/*", "sittings/T")
    outcome = run_audit(office.toml, tmp_path / "out", direct=True)
    summary, pooled = standing(outcome.out), office.export()
    assert summary.questions["cleared"] == (pooled.verdict == "cleared").sum() > summary.tests["cleared"]
    assert summary.standing.flags.set_index("item_id").n_ever_flagged[PLANTED].tolist() == [4, 4]


def test_a_flag_on_sittings_together_names_its_comparison(programme, tmp_path):
    saved = SavedAudit.load(programme.out / "saved")
    flagged = next(one for one in saved.bank.evidence if one.n_flagged)
    together = flagged.model_copy(update={"contrast": "centre", "n_flagged": 0})
    bank = saved.bank.model_copy(update={"evidence": [flagged, together]})
    write_pages(replace(saved, bank=bank), tmp_path)
    assert f"where no one sitting flagged it: {flagged.label} by centre." in words(section(tmp_path, "conclusion"))
    assert f"in none alone: {flagged.label} by centre." in bank.alerts[0]


def test_the_ratio_of_pass_rates(tmp_path):
    sitting = exam()
    out = audit(tmp_path, {"May": sitting}, settings="pass_mark = 12").out
    passes = (sitting.scores.sum(axis=1) >= 12).groupby(sitting.group).agg(["mean", "sum", "size"])
    ratio = passes["mean"]["focal"] / passes["mean"]["reference"]
    low, high = ratio * np.exp(np.array([-1.96, 1.96]) * np.sqrt((1 / passes["sum"] - 1 / passes["size"]).sum()))
    shown = re.findall(r"[\d.]+", table_rows(page(out), "Ratios of pass rates")[1][-1])
    assert list(map(float, shown)) == pytest.approx([ratio, low, high], abs=0.007)


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """The 35 weakest candidates are a group of their own."""
    sitting = exam(n_reference=1500, n_focal=1500, ability_gap=0)
    weakest = sitting.scores.sum(axis=1).to_numpy().argsort(kind="stable")[:35]
    folder, rare = tmp_path_factory.mktemp("lopsided"), np.where(np.isin(np.arange(3000), weakest), "weak", "no")
    contrasts = contrast() + contrast("weak", "rare", ["no"], ["weak"])
    return SavedAudit.load(audit(folder, {"May": sitting}, contrasts=contrasts, columns={"rare": rare}).out / "saved")


def test_a_tiny_group_that_is_too_unlike_to_compare_cancels_no_clearance(lopsided):
    summary = summarise(lopsided)
    whole, weak = summary.contrasts
    assert summary.far_apart == {"weak": weak["tests"]["inconclusive"]}
    assert weak["small"]
    assert summary.questions["cleared"] == whole["questions"]["cleared"] > 20


def test_a_pass_rate_of_100_percent_is_not_taken_as_certain(lopsided):
    rates = {"pass_rate_low": 1.0, "pass_rate_high": 1.0}
    found = pass_rate_ratios(lopsided.results, lopsided.outcomes.assign(**rates))["weak"]
    assert found["low"] == pytest.approx(0.025 ** (1 / 35), abs=0.02)  # the exact limit for 35 of 35
    assert found["high"] > 1


def test_a_hidden_share_who_stopped_short_is_neither_dropped_nor_averaged(lopsided):
    table = lopsided.results.measurement.assign(stopped_short=0.3)
    weak, women = ((table.contrast == name) & (table.side == "focal") for name in ("weak", table.contrast[1]))
    may = table.assign(stopped_short=table.stopped_short.mask(weak))
    june = may.assign(sitting="June", stopped_short=may.stopped_short.mask(women), few_stopped=women)
    results = replace(lopsided.results, measurement=pd.concat([may, june], ignore_index=True))
    *others, last = describe_technical(results, lopsided.outcomes).groups
    assert (last["group"], last["all_but_few"]) == ("weak", True)
    assert {one["stopped_short"] for one in others} == {0.3}


def test_a_sitting_whose_size_is_suppressed_keeps_its_weight(programme):
    results, analysis = programme.results, programme.manifest.analysis
    hidden = results.tests.assign(n_focal=results.tests.n_focal.mask(results.tests.sitting == "Nov"))
    whole, blanked = (pooled_tests(one, analysis) for one in (results, replace(results, tests=hidden)))
    assert blanked.gap.tolist() == pytest.approx(whole.gap.tolist(), abs=0.002, nan_ok=True)
    assert blanked.verdict.tolist() == whole.verdict.tolist()


def test_bundles_marks_on_booklets_are_said_to_be_for_a_form(tmp_path):
    leaning = Dif(gap=0.07, n_items=6, topic=exam(n_topics=4).truth.topic[0])
    sitting = exam(leaning, n_topics=4, n_items=48, n_booklets=4, n_reference=2000, n_focal=2000)
    out = audit(tmp_path, {"May": sitting}, settings='blank = "not_presented"').out
    assert table_rows(page(out), "Sets of questions that lean one way")[0][3] == "Marks per form"


def test_the_flagged_questions_in_full_are_confidential_and_print(browser, printed, programme, tmp_path):
    tests, items = programme.results.tests, programme.results.items.drop_duplicates("item_id").set_index("item_id")
    with opened(browser, programme.out / "flagged.html", viewport={"width": 390, "height": 800}) as tab:
        cards = tab.locator("article").all()
        ids = [card.locator("h3").inner_text().split()[0] for card in cards]
        assert sorted(ids) == sorted(set(tests.item_id[tests.verdict == "flagged"]))
        for item, card in zip(ids, cards, strict=True):
            assert card.locator(".stem").inner_text() == items.stem[item]
            assert card.locator(".key > div").inner_text() == json.loads(items.options[item])[items.key[item]]
            assert card.locator(".chart").first.get_attribute("aria-label").startswith(f"Curves of {item} ")
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert all("Confidential" in sheet for sheet in printed(tab))
    copy = api.report_again(programme.out, tmp_path / "board", board_only=True)
    assert not (copy / "flagged.html").exists()
    (copy / "flagged.html").write_text("Keys")
    with pytest.raises(InputError, match=r"flagged\.html"):
        api.report_again(programme.out, copy, board_only=True)


def test_firefox_shows_the_body_and_the_questions_in_full(firefox, programme):
    for name, part, text in (("report.html", ".asks", "blinded panel"), ("flagged.html", ".key", "Key")):
        with firefox.opened(programme.out / name) as tab:
            assert text in tab.inner_text(part)


def test_no_table_of_the_body_or_of_classes_scrolls_on_a_phone(browser, programme):
    with opened(browser, programme.out / "report.html", viewport={"width": 390, "height": 800}) as tab:
        boxes = tab.locator("main > section .scroll, #technical .scroll, .scroll:has(.classes)")
        assert set(boxes.evaluate_all("boxes => boxes.map(box => box.scrollWidth - box.clientWidth)")) == {0}


def test_the_body_of_a_vast_and_troubled_audit_fits_six_pages_in_a_wide_font(browser, printed, programme, tmp_path):
    """200 sittings and 18 comparisons, with long names, hundreds of flags and warnings of several kinds."""
    saved, long = SavedAudit.load(programme.out / "saved"), " with a name that goes on"

    def renamed(table, number):
        names = {"sitting": f"{long} {number}", "contrast": f"{long} {number % 9}", "item_id": f"-PAPER-{number}"}
        names |= dict.fromkeys(("reference", "focal", "favours", "topic"), long)
        return table.assign(
            **{c: table[c].mask(table[c] != "", table[c] + end) for c, end in names.items() if c in table}
        )

    tables = saved.results.tables().items()
    results = Results.concat([replace(saved.results, **{n: renamed(t, i) for n, t in tables}) for i in range(100)])
    flags = results.tests.verdict == "flagged"
    unsure = results.tests.assign(
        verdict=results.tests.verdict.mask(flags & (results.tests.index > 9000), "inconclusive")
    )
    unsure["reason"] = unsure.reason.mask(unsure.verdict == "inconclusive", "The gap's 90% interval, 0")
    contrasts = results.contrasts.assign(
        pervasive=results.contrasts.index % 36 < 8, ran_out=np.where(results.contrasts.index % 36 > 30, "blanks", "")
    )
    items = results.items.assign(doubt=np.where(results.items.index % 500, "", "Its key may be wrong."))
    warnings = pd.DataFrame(
        {"sitting": "May", "contrast": "", "message": [long * n for n in range(9, 20)], "detail": ""}
    )
    facts = {"title": long * 5, "missing": {f"{long} {n}": long * 12 for n in range(40)}, "unmatched": [long * 6] * 20}
    vast = replace(
        saved,
        results=replace(results, tests=unsure, contrasts=contrasts, items=items, warnings=warnings),
        outcomes=pd.concat([renamed(saved.outcomes, number) for number in range(9)], ignore_index=True),
        manifest=saved.manifest.model_copy(update=facts),
        bank=saved.bank.model_copy(update={"to_check": [f"{long * 10} {n}" for n in range(30)]}),
    )
    write_pages(vast, tmp_path, ["report.html"])
    with opened(browser, tmp_path / "report.html") as tab:
        tab.add_style_tag(content='html { font-family: "DejaVu Sans"; } #annexes > section { display: none; }')
        assert [tab.locator(f"#{name} tbody th[scope=row]").count() for name in ("review", "watch")] == [18, 10]
        pages = printed(tab)
    assert "Signature" in pages[-2]
    assert pages[-1].split()[0] == "Annexes"
    assert len(pages) - 1 <= 6


def test_a_reworded_question_is_flagged_in_as_many_sittings_as_results_csv_says(tmp_path):
    office = Office(tmp_path / "office").sit("a").sit("b", seed=2).sit("c", seed=3)
    item = PLANTED[0]
    office.edit("c", item, stem=f"{office.items('c').stem[item]} Choose one.")
    outcome = run_audit(office.toml, tmp_path / "out", direct=True)
    assert len(outcome.results.tests.query("item_id == @item and verdict == 'flagged'")) == 3
    summary = summarise(SavedAudit.load(outcome.out / "saved"))
    assert summary.standing.flags.set_index("item_id").n_ever_flagged[item] == 3
