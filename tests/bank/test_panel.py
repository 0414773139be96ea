"""Choosing and blinding the questions, collecting the returns, and what they show."""

import base64
import io
import itertools
import json
import re
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from banking import PLANTED, SOUND, UNFAIR, answer, codes_in, exam
from fairbank import InputError, api
from fairbank.api import create_panel
from fairbank.bank.store.rows import Answer, Flag
from fairbank.core.pictures import redrawn
from fairbank.core.questions import ShownQuestion
from fairbank.panel.findings import Entry, better_than_chance, find, recommend
from fairbank.panel.packs import without_label
from fairbank.panel.returns import read_return


def open_panel(office, reviewers=2, **options):
    return create_panel(office.toml, reviewers=reviewers, out=office.folder / "packs", **options)


def knowing(office, panel=1):
    return {code: UNFAIR if item in PLANTED else SOUND for code, item in office.key(panel).items()}


def test_decoys_are_cleared_and_the_nearest_in_topic_and_difficulty(office):
    items = office.sit("a").analyse()[1].items.set_index("item_id")
    office.audit()
    open_panel(office)

    cleared = items.loc[office.export().query("verdict == 'cleared'").index]
    decoys = set(office.key().values()) - set(PLANTED)
    choices = [
        pair for pair in itertools.permutations(cleared.index, 2) if [*items.topic[[*pair]]] == [*items.topic[PLANTED]]
    ]
    nearest = min(choices, key=lambda pair: np.abs(items.facility[[*pair]].to_numpy() - items.facility[PLANTED]).sum())
    assert decoys == set(nearest)


def test_a_pack_gives_nothing_away(office):
    office.sit("2024-spring").add("[panel]\ndecoys = 3")
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Title", "secret-name")
    Image.new("RGB", (8, 8), "red").save(office.sitting("2024-spring") / "secret-name.png", pnginfo=notes)
    office.edit("2024-spring", PLANTED[0], image="secret-name.png", stem=f"{PLANTED[0]}. Is 1 < 2? </script>")
    office.audit()
    packs = open_panel(office, 6).packs

    assert sorted((office.folder / "packs").iterdir()) == packs
    assert len({tuple(codes_in(pack)) for pack in packs}) == 6
    for pack in packs:
        page = pack.read_text()
        shown = base64.b64decode(re.search(r"data:image/png;base64,([^\"]+)", page)[1])
        assert b"secret" not in shown
        assert Image.open(io.BytesIO(shown)).getpixel((0, 0)) == (255, 0, 0)
        assert not re.search(r"Q0\d\d|secret|spring|decoy|flagged|cleared|beta", re.sub('base64,[^"]+', "", page))
        assert ">Is 1 &lt; 2? &lt;/script&gt;<" in page
        assert stat.S_IMODE(pack.stat().st_mode) == 0o600
        forms = re.findall(r"<fieldset.*?</form>", page, re.DOTALL)
        assert (len(forms), len(set(forms))) == (8, 1)


def test_a_second_panel_has_new_codes_but_the_same_decoys(office):
    office.sit("a").audit()
    open_panel(office)

    assert "Panel 1 is still open" in open_panel(office).notes[0]
    assert office.key(1) != office.key(2)
    assert set(office.key(1).values()) == set(office.key(2).values())


def test_the_flagged_only_design_has_no_decoys(office):
    office.sit("a").add('[panel]\ndesign = "flagged-only"')
    office.audit()
    open_panel(office)
    assert sorted(office.key().values()) == PLANTED


def test_the_thirds_design_is_balanced_and_scores_the_sorting(office):
    office.sit("a").add('[panel]\ndesign = "thirds"')
    office.audit()
    with pytest.raises(InputError, match="exactly two contrasts"):
        open_panel(office)

    candidates, responses = (office.sitting("a") / f"{name}.csv" for name in ("candidates", "responses"))
    evening = np.arange(len(exam().group)) % 2 == 0
    pd.read_csv(candidates).assign(shift=np.where(evening, "evening", "day")).to_csv(candidates, index=False)
    chosen = pd.read_csv(responses)
    chosen.loc[evening & (np.arange(len(evening)) % 3 > 0), "Q001"] = office.items("a").key["Q001"]
    chosen.to_csv(responses, index=False)
    office.add('[[contrast]]\nname = "shift"\ncolumn = "shift"\nreference = ["day"]\nfocal = ["evening"]')
    office.audit()
    created = open_panel(office, 1)
    assert (created.n_flagged, created.n_decoys) == (2, 1)
    assert "keep the thirds equal" in created.notes[0]

    third = {"Q001": "shift"} | dict.fromkeys(PLANTED, "group")
    assert office.run("panel", "collect", answer(created.packs[0], dict.fromkeys(office.key(), SOUND))) == 2
    sorted_out = {code: SOUND | {"guess": third.get(item, "(neither)")} for code, item in office.key().items()}
    assert office.run("panel", "collect", answer(created.packs[0], sorted_out)) == 0
    assert office.run("panel", "unblind", "--out", office.folder) == 0
    findings = api.bank_status(office.toml).panels[0].findings
    assert (findings.sorted_right, findings.sorting_p) == (1, pytest.approx(1 / 6))


@pytest.mark.parametrize(
    ("text", "image", "message"),
    [
        (False, None, f"the bank has none for {PLANTED[0]} and {PLANTED[1]}"),
        (True, "absent.png", "was missing"),
        (True, "items.csv", "cannot be read"),
    ],
)
def test_missing_text_or_a_bad_picture_opens_no_panel(office, text, image, message):
    office.sit("a", text=text).edit("a", PLANTED[0], image=image)
    office.audit()

    with pytest.raises(InputError, match=message):
        open_panel(office)
    assert office.dump()["panels"] == []
    assert not list(office.folder.rglob("*.html"))


def test_returns_are_checked(either, capsys):
    either.sit("a").audit()
    stray, (first, second) = open_panel(either).packs[0], open_panel(either).packs
    whole = knowing(either, 2)
    code = next(code for code in whole if whole[code] is UNFAIR)

    def collect(pack, answers, *options):
        return either.run("panel", "collect", answer(pack, answers), *options), "".join(capsys.readouterr())

    for pack, answers, options, status, words in [
        (stray, knowing(either, 1), [], 2, "from panel 1, not panel 2"),
        (first, whole | {"AAAA": SOUND}, [], 2, "no such question"),
        (first, whole | {code: UNFAIR | {"disadvantaged": "Martians"}}, [], 2, "no such question or choice"),
        (first, whole | {code: UNFAIR | {"reason": " "}}, [], 2, f"1 of its 4 questions is not fully answered: {code}"),
        (first, whole | {code: {}}, ["--partial"], 0, "3 of 4 questions"),
        (first, whole, [], 0, "4 of 4 questions"),
        (first, whole, [], 0, "in the bank already"),
        (first, whole | {code: {}}, [], 0, "in the bank already"),
        (first, whole | {code: {}}, ["--partial", "--replace"], 0, "in the bank already"),
        (first, whole | {code: SOUND}, [], 2, "already returned other answers"),
        (first, whole | {code: SOUND}, ["--replace"], 0, "returns from 1 of its 2"),
    ]:
        got, said = collect(pack, answers, *options)
        assert (got, words in said) == (status, True), said

    assert len(either.dump()["answers"]) == 4
    assert either.run("panel", "cancel", "2") == 2
    assert either.run("panel", "unblind", "--out", either.folder) == 2
    assert not list(either.folder.glob("*.html"))
    assert either.run("panel", "unblind", "--out", either.folder, "--partial") == 0
    assert "Panel 2 is closed" in collect(second, whole, "--panel", "2")[1]
    assert either.run("panel", "cancel", "1") == 0
    assert api.bank_status(either.toml).open_panels == []
    assert open_panel(either).packs == []
    assert open_panel(either, again=True).n_flagged == 2


def test_a_bad_file_does_not_hold_up_the_good_ones(office, capsys):
    office.sit("a").audit()
    first, second, third = open_panel(office, 3).packs
    good = answer(first, knowing(office))
    good.write_text(good.read_text(), encoding="utf-16")
    (office.folder / "packs" / "cut.json").write_text(answer(second, {}).read_text()[:30])
    answer(second, {}).write_text(json.dumps({"fairbank_return": 2}))
    answer(third, {}).write_text(json.dumps({"fairbank_return": 1, "token": "00", "answers": {}}))

    assert office.run("panel", "collect", office.folder / "packs", first, office.sitting("a")) == 2
    said = capsys.readouterr()
    assert "returns from 1 of its 3" in said.out
    assert all(words in said.err for words in ("cut short", "Upgrade fairbank", "another bank", first.name, "no .json"))
    assert office.run("panel", "cancel", "1", "--discard") == 0


def test_stray_characters_in_a_reason_do_not_cost_a_return(either):
    either.sit("a").audit()
    pack = open_panel(either, 1).packs[0]
    answers = dict.fromkeys(either.key(), UNFAIR | {"reason": "Pasted\0 é \ud83d"})

    assert either.run("panel", "collect", answer(pack, answers)) == 0
    assert {row["reason"] for row in either.dump()["answers"]} == {"Pasted é ?"}


def test_too_few_decoys_are_reported_and_none_is_refused(office):
    office.sit("a").edit("a", office.items("a").index.drop(PLANTED), stem="")
    office.audit()
    with pytest.raises(InputError, match="serve as decoys"):
        open_panel(office)

    office.edit("a", office.export().query("verdict == 'cleared'").index[0], stem="Text that came late")
    office.audit()
    assert "Only 1 cleared question" in open_panel(office).notes[0]


JSON = st.recursive(
    st.none() | st.integers() | st.text(), lambda inner: st.dictionaries(st.text(), inner), max_leaves=4
)


@given(st.fixed_dictionaries({"fairbank_return": st.just(1) | JSON, "token": st.just("ab"), "answers": JSON}))
def test_any_json_is_read_or_refused_clearly(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_text(json.dumps(content))
    try:
        assert read_return(path).answers.keys() == content["answers"].keys()
    except InputError as error:
        assert error.problems[0].file == str(path)  # noqa: PT017


@pytest.mark.parametrize(
    ("votes", "advice"),
    [
        ("retain retain withdraw", "retain"),
        ("retain revise withdraw", "revise"),
        ("retain withdraw", "monitor"),
        ("revise withdraw", "revise"),
        ("", ""),
    ],
)
def test_recommendations(votes, advice):
    assert recommend(votes.split()) == advice


def test_findings_on_a_panel_worked_by_hand():
    against_focal, against_reference = (
        Flag(contrast="group", disadvantaged=f"group: {g}", beta=0) for g in ("focal", "x")
    )
    rows = [
        ([against_focal], UNFAIR, UNFAIR),
        ([against_reference], UNFAIR, SOUND),
        ([], SOUND, SOUND),
        ([], SOUND, SOUND),
    ]
    entries = [Entry("Q", 1, flags, None, {1: Answer(**one), 2: Answer(**other)}) for flags, one, other in rows]
    found = find(1, entries, [], simulated=True)

    assert (found.cause_flagged, found.cause_decoy, found.detection_p) == (0.75, 0, pytest.approx(1 / 6))
    assert (found.n_named, found.n_named_right, found.recommendation_agreement) == (3, 2, 0.75)
    chance = (3 / 8) ** 2 + (5 / 8) ** 2
    assert found.cause_kappa == pytest.approx((0.75 - chance) / (1 - chance))
    unanimous = find(1, entries[2:], [], simulated=True)
    assert (unanimous.cause_kappa, unanimous.detection_p) == (None, None)


def test_telling_flagged_from_decoy_is_fishers_exact_test_for_one_reviewer():
    from scipy.stats import fisher_exact

    seen = np.array([1] * 7 + [0] * 3 + [1] * 2 + [0] * 8)
    p = better_than_chance(np.column_stack([0 * seen, seen]), [1] * 10 + [0] * 10)
    assert p == pytest.approx(fisher_exact([[7, 3], [2, 8]], alternative="greater").pvalue, abs=0.004)


@pytest.mark.parametrize(
    ("stem", "item_id", "shown"),
    [
        ("[q7] A man", "Q7", "A man"),
        ("Question 7: A man", "7", "A man"),
        ("7.5 mg is", "7", "7.5 mg is"),
        ("Q7 - The dose? (Item Q7)", "Q7", "The dose?"),
        ("<p><b>Q7.</b> A man [Q7]</p>", "Q7", "<p><b></b> A man</p>"),
        ("7 - 3 is f (7)", "7", "7 - 3 is f (7)"),
    ],
)
def test_a_leading_id_is_taken_off_the_stem(stem, item_id, shown):
    assert without_label(stem, item_id) == shown


@pytest.mark.parametrize(("key", "labels", "right"), [("BD", "ABCD", "BD"), ("B|D", "ABCD", "BD"), ("1", "12", "1")])
def test_the_key_is_marked_on_its_options(key, labels, right):
    question = ShownQuestion.of("", dict.fromkeys(labels, "text"), key)
    assert "".join(filter(question.is_right, labels)) == right


def test_a_sixteen_bit_scan_keeps_its_greys():
    saved = io.BytesIO()
    Image.fromarray(np.array([[0, 1000, 4000]], np.uint16)).save(saved, "png")
    shown = Image.open(io.BytesIO(base64.b64decode(redrawn(saved.getvalue()).partition(",")[2])))
    assert np.asarray(shown)[0, :, 0].tolist() == pytest.approx([0, 64, 255], abs=1)
