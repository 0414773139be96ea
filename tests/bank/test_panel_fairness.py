"""What a panel must not be given, and what its report may claim."""

import numpy as np
import pytest

from banking import PLANTED, SOUND, UNFAIR, answer, exam
from fairbank import InputError, api, simulate
from fairbank.bank import record_audit
from fairbank.bank.store.rows import Answer
from fairbank.panel.findings import Entry, find
from reporting import words


def create(office, reviewers=1, **options):
    return api.create_panel(office.toml, reviewers=reviewers, out=office.folder / "packs", **options)


def close(office, created):
    api.collect_returns(office.toml, answer(created.packs[0], dict.fromkeys(office.key(created.panel), SOUND)))
    return api.unblind_panel(office.toml, out=office.folder)


def entries(ratings):
    answers = ({at: Answer(cause="no", recommendation=vote) for at, vote in enumerate(own)} for own in ratings)
    return [Entry("Q", 1, [], None, own) for own in answers]


def test_flags_raised_only_under_pervasive_dif_are_held(office):
    settings, results, manifest = office.sit("a").analyse()
    results.contrasts["pervasive"] = True
    record_audit(settings, results, manifest)
    for again in (False, True):
        created = create(office, again=again)
        held = f"Held back, as flagged only where differences are pervasive: 2 questions ({' and '.join(PLANTED)})."
        assert (created.panel, created.notes) == (None, [held])

    settings, results, manifest = office.sit("b", seed=2).analyse()
    results.contrasts["pervasive"] = results.contrasts["sitting"] == "a"
    record_audit(settings, results, manifest)
    assert create(office).n_flagged == 2


def test_a_repeated_panel_repeats_its_decoys_or_warns(office):
    office.sit("a").audit()
    close(office, create(office))
    again = create(office, again=True)
    assert (set(office.key(2).values()), again.notes) == (set(office.key(1).values()), [])

    close(office, again)
    for decoy in set(office.key(1).values()) - set(PLANTED):
        office.decide(decoy, "revise")
    assert create(office, again=True).notes[0].startswith(f"Choose new reviewers: {' and '.join(PLANTED)} would")


def test_a_crossing_gap_is_against_no_one_group(office):
    crossing = {"dif": (simulate.Dif("crossing", 0.2, 1), simulate.Dif("uniform", 0.25, 1)), "ability_gap": 0.5}
    settings, results, manifest = office.sit("a", **crossing).analyse()
    kinds = exam(1, **crossing).truth.query("planted").item_id
    tests = results.tests.set_index("item_id").loc[kinds]
    crossed = tests.index[tests.dif_type == "crossing"].item()
    results.tests.loc[results.tests.item_id == crossed, "sibtest_beta"] = 0.07  # as when the sides do not cancel
    record_audit(settings, results, manifest)

    created = create(office)
    api.collect_returns(office.toml, answer(created.packs[0], dict.fromkeys(office.key(), UNFAIR)))
    done = api.unblind_panel(office.toml, out=office.folder)
    cards = {words(card).split()[2]: words(card) for card in done.report.read_text().split("<article ")[1:]}
    assert "not against one group" in cards[crossed]
    assert "against “group: focal”" in cards[kinds[kinds != crossed].item()]
    assert done.panel.findings.n_named == 1


def test_an_unfinished_return_is_never_taken_for_a_whole_one(office, capsys):
    office.sit("a").audit()
    first, second = create(office, 2).packs
    suspected = UNFAIR | {"cause": "unsure"}
    code = next(code for code, item in office.key().items() if item == PLANTED[0])
    answer(first, dict.fromkeys(office.key(), SOUND) | {code: suspected})
    answer(second, {code: UNFAIR | {"relevant": "unsure"}})

    for command in (["collect", first.parent, "--partial"], ["status"]):
        assert office.run("panel", *command) == 0
        assert "reviewer 2 (1 of 4 questions)" in capsys.readouterr().out
    with pytest.raises(InputError, match="of its 4 questions reviewer 2 has answered 1"):
        api.unblind_panel(office.toml, out=office.folder)
    said = words(api.unblind_panel(office.toml, out=office.folder, partial=True).report.read_text())
    assert "2 of 2 reviewers answered in whole or in part" in said
    assert "They gave 5 of their 8 answers" in said
    assert "On the 1 question with more than one answer" in said
    assert f"{PLANTED[0]} flagged 1 of 2 (1 not sure) 1 (1 not sure)" in said


def test_kappa_is_fleisss_and_uses_every_question_with_two_answers():
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    votes = np.random.default_rng(0).choice(["retain", "monitor", "revise"], (38, 3))
    whole = find(1, entries(votes.tolist()), [], simulated=True)
    assert whole.recommendation_kappa == pytest.approx(fleiss_kappa(aggregate_raters(votes)[0]))

    # Agreement is 1/3, 1 and 1, and "retain" has a mean share of 5/9.
    ratings = [["retain", "retain", "revise"], ["retain"] * 2, ["revise"] * 2, ["monitor"]]
    chance = (5 / 9) ** 2 + (4 / 9) ** 2
    partial = find(1, entries(ratings), [], simulated=True)
    assert partial.recommendation_kappa == pytest.approx((7 / 9 - chance) / (1 - chance))


def test_a_picture_in_the_text_that_cannot_be_shown_is_reported(office):
    office.sit("a").edit("a", PLANTED[0], stem='<p>See <img src="absent.png"></p>')
    office.audit()
    assert f"in the text of {PLANTED[0]} cannot be shown" in create(office).notes[0]


def test_a_panels_report_says_whose_gap_it_gives(office):
    office.sit("a").audit()
    assert "The gap in a is" in words(close(office, create(office)).report.read_text())
    office.sit("b", seed=2).audit()
    [evidence] = office.history(PLANTED[0]).evidence
    said = f"The gap on its sittings together is {100 * abs(evidence.beta):.1f} points"
    assert said in words(close(office, create(office, again=True)).report.read_text())
