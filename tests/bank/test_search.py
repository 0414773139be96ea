"""Searching the bank, summing it up, and a question's text."""

import base64
import io

import pytest
from PIL import Image

from banking import SOUND, answer, exam
from fairbank import InputError, api, simulate
from fairbank.bank.store import NoAuditError
from fairbank.bank.store.wordings import excerpt
from searching import assert_searches_agree

SMALL = {"n_items": 12, "n_reference": 900, "n_focal": 700, "dif": (simulate.Dif("uniform", 0.25, 2),)}
FIRST, SECOND = exam(**SMALL).truth.query("planted").item_id
PLAIN = [one for one in exam(**SMALL).truth.item_id if one not in (FIRST, SECOND)]


def png():
    Image.new("RGB", (8, 8), "red").save(file := io.BytesIO(), "png")
    return file.getvalue()


def ids(office, *text, **filters):
    return [one.item_id for one in api.find_questions(office.toml, *text, **filters).questions]


def test_searches_follow_versions_namesakes_decisions_and_forgotten_sittings(either):
    reworded, replaced, withdrawn = PLAIN[:3]
    either.add('[[contrast]]\nname = "Group 2"\ncolumn = "group"\nreference = ["focal"]\nfocal = ["reference"]')
    either.sit("a", **SMALL).audit()
    for item_id, action in {FIRST: "monitor", reworded: "revise", replaced: "withdraw", withdrawn: "withdraw"}.items():
        either.decide(item_id, action)
    assert ids(either, awaiting=True) == [SECOND]

    either.sit("b", 2, **SMALL).audit()
    either.edit("b", [reworded, withdrawn, SECOND], stem="Rewritten", topic="New topic")
    either.edit("b", replaced, stem="Which is a fruit?", **{f"option_{x}": f"Fruit {x}" for x in "ABCDE"})
    either.audit()
    either.decide(SECOND, "retain")
    rows = assert_searches_agree(either)
    assert (rows[FIRST].status, rows[FIRST].awaiting) == ("monitored", True)
    assert (rows[SECOND].status, rows[SECOND].awaiting) == ("retained", True)  # its first version has no decision
    assert [rows[f"{replaced} (as in {name})"].status for name in "ab"] == ["withdrawn", "active"]
    assert (rows[reworded].version, rows[reworded].topic, rows[withdrawn].status) == (2, "New topic", "withdrawn")
    assert ids(either, "rewritten", status="withdrawn", sitting="a") == [withdrawn]

    api.forget_sitting(either.toml, "b")
    rows = assert_searches_agree(either)
    assert (len(rows), rows[reworded].status, rows[FIRST].awaiting) == (12, "revise", False)
    assert ids(either, "rewritten") == []
    api.forget_sitting(either.toml, "a")
    assert dict(api.find_questions(either.toml)) == {"total": 0} | {
        name: [] for name in ("questions", "contrasts", "topics", "sittings")
    }


def test_a_flag_in_one_sitting_is_found_though_the_sittings_together_have_none(office):
    office.sit("a", **SMALL).audit()
    with office.engine().begin() as bank:  # as if one of its sittings had flagged it by chance
        bank.exec_driver_sql("UPDATE results SET verdict = 'flagged' WHERE version_id = 1")
    office.set("sittings/*", "sittings/b")
    office.sit("b", 2, **SMALL).audit()

    row = assert_searches_agree(office)["Q001"]
    assert (row.is_flagged, row.verdicts) == (True, {"group": "inconclusive"})


def test_words_are_literal_in_any_case_and_never_markup(either):
    picture = base64.b64encode(png()).decode()
    image = f'<img src="data:image/png;base64,{picture}">'
    stems = {
        "Q001": f'<p class="stem">Die <b>GRÖ</b>ßE &amp; H<sub>2</sub>O</p><p>λόγος{image}',
        "Q002": 'Is 50% of a_b "O’Neil!" c\\d if x<y? See Q010',
        "Q003": "İzmir " + "long " * 60,
    }
    either.sit("a", **SMALL)
    for item_id, stem in stems.items():
        either.edit("a", item_id, stem=stem)
    either.edit("a", "Q004", option_B="Zebrafish")
    either.audit()

    wanted = {"ΛΌΓΟΣ grösse h2o &": "Q001", "izmir": "Q003", " q004  EBRA ": "Q004"}
    wanted |= dict.fromkeys(["0%", "_", '"o\'neil!"', "\\", "x<y", "!"], "Q002")
    assert {text: ids(either, text) for text in wanted} == {text: [one] for text, one in wanted.items()}
    absent = ["class", "<p>", "amp", "img", "base64", picture[:9], "picture", "5%f", "z_bra", "izmir zebra", "h2oλ"]
    assert [text for text in (*absent, "\0", "Q001\0", "\udce9", "' OR 1=1 --", ":word0") if ids(either, text)] == []
    assert ids(either, "q010") == ["Q010", "Q002"]
    assert ids(either, topic="\0") == ids(either, sitting="none") == ids(either, contrast="GROUP") == []
    first, _, third = (one.excerpt for one in api.find_questions(either.toml, limit=3).questions)
    assert (first, third) == ("Die GRÖßE & H2O λόγος", "İzmir" + " long" * 26 + "…")
    with pytest.raises(InputError, match="has no question"):
        either.history("Q001\0")


def test_pages_come_in_the_natural_order_of_ids(either, capsys):
    either.sit("a", **SMALL)
    for path in either.sitting("a").iterdir():
        path.write_text(path.read_text().replace("Q00", "Q").replace("Q0", "q"))
    either.audit()

    for text in ("", "simulated"):
        pages = [api.find_questions(either.toml, text, offset=at, limit=5) for at in (0, 5, 10, 10**30)]
        assert [int(one.item_id[1:]) for page in pages for one in page.questions] == list(range(1, 13))
        assert {page.total for page in pages} == {12}
    assert either.run("bank", "search", "q1", "--limit", 1, "--status", "active") == 0
    assert "4 questions found" in (said := capsys.readouterr().out)
    assert "And 3 more: add --offset 1." in said


@pytest.mark.parametrize("given", [{"verdict": "bad"}, {"status": "withdraw"}, {"offset": -1}, {"text": "a " * 501}])
def test_a_search_that_makes_no_sense_is_refused(office, given):
    with pytest.raises(InputError, match=r"no such|negative|characters"):
        api.find_questions(office.toml, **given)


def test_a_bank_with_no_audit_says_so_by_its_own_error(either):
    for operation in (api.bank_summary, api.find_questions):
        with pytest.raises(NoAuditError):
            operation(either.toml)


def test_a_flag_counts_as_reviewed_from_its_panels_close_until_its_decision(office, tmp_path):
    def counts():
        return (summary := api.bank_summary(office.toml)).n_awaiting, summary.n_reviewed

    office.sit("a", **SMALL).audit()
    office.add('[panel]\ndesign = "flagged-only"')
    pack = api.create_panel(office.toml, reviewers=1, out=tmp_path / "packs").packs[0]
    answers = {code: SOUND for code, item_id in office.key().items() if item_id == FIRST}
    api.collect_returns(office.toml, answer(pack, answers), partial=True)
    assert counts() == (2, 0)
    api.unblind_panel(office.toml, out=tmp_path, partial=True)
    assert counts() == (2, 1)
    office.decide(FIRST, "retain")
    assert counts() == (1, 0)


def test_each_version_is_shown_and_a_bad_picture_is_marked(office):
    for seed, (name, content) in enumerate({"a": png(), "b": b"no picture"}.items(), 1):
        office.sit(name, seed, **SMALL).edit(name, "Q001", image="figure.png", stem="Is 1 < 2?")
        (office.sitting(name) / "figure.png").write_bytes(content)
    office.edit("b", "Q002", image="lost.png")
    office.audit()

    texts = api.question_texts(office.toml, "q001")
    assert {number: one.lacks_a_picture for number, one in texts.items()} == {1: False, 2: True}
    assert "data:image/png" in texts[1].picture
    assert "Is 1 &lt; 2?" in texts[2].stem
    assert texts[1].keyed == {office.items("a").key["Q001"]}
    assert [api.question_texts(office.toml, one)[1].lacks_a_picture for one in ("Q002", "Q003")] == [True, False]


def test_an_excerpt_keeps_a_power_apart_from_its_base():
    assert excerpt("<p>Platelets 150 × 10<sup>9</sup>/L</p>") == "Platelets 150 × 10^9/L"
