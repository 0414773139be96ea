"""Comparisons that an audit once made, and makes no longer."""

import pytest

from banking import PLANTED, Office
from fairbank import InputError, api

REVERSED = '[[contrast]]\nname = "reversed"\ncolumn = "group"\nreference = ["focal"]\nfocal = ["reference"]'


def test_a_panel_and_a_report_take_only_the_audits_own_comparisons_and_groups(either):
    either.sit("May").add(REVERSED)
    either.audit()
    either.set(REVERSED, "")
    either.set('focal = ["focal"]', 'focal = ["*"]')
    assert {(one.contrast, one.focal) for one in either.audit().evidence} == {("group", "all others")}
    assert {one.contrast for one in api.bank_status(either.toml).awaiting} == {"group", "reversed"}
    page = api.create_panel(either.toml, reviewers=1, out=either.folder / "packs").packs[0].read_text()
    assert ("group: all others" in page, "group: focal" in page, "reversed:" in page) == (True, False, False)


def test_a_forgotten_contrast_stays_in_the_history_and_an_audit_puts_it_back(either):
    either.sit("May").add(REVERSED)
    either.audit()
    before = api.export_bank(either.toml)
    assert either.run("bank", "forget-contrast", "reversed") == 0
    assert api.export_bank(either.toml).equals(before[before.contrast == "group"].reset_index(drop=True))
    assert api.find_questions(either.toml).contrasts == ["group"]
    assert "reversed" in {one.contrast for one in either.history(PLANTED[0]).superseded}
    with pytest.raises(InputError, match="no evidence by"):
        api.forget_contrast(either.toml, "reversed")
    either.audit()
    assert api.export_bank(either.toml).equals(before)


def test_audit_files_that_share_a_bank_each_get_a_panel_on_their_own_comparisons(office):
    def offered(path):
        pack = api.create_panel(path, reviewers=1, out=office.folder / "packs").packs[0].read_text()
        return [name for name in ("group", "reversed") if f'value="{name}: ' in pack]

    office.sit("May").add(REVERSED)
    both = office.toml.read_text()
    office.audit()
    office.set(REVERSED, "")
    office.audit()
    (other := office.folder / "other.toml").write_text(
        both.replace("Simulated exam", "Other").partition("[[")[0] + REVERSED
    )
    api.run_audit(other, office.folder / "out", direct=True)
    assert (offered(office.toml), offered(other)) == (["group"], ["reversed"])


def test_forgetting_a_contrast_leaves_another_exams_evidence(office, tmp_path):
    other = Office(tmp_path / "other", office.folder / "bank.sqlite", "Other").sit("June", seed=2)
    for one in (office.sit("May"), other):
        one.audit()
    api.forget_contrast(office.toml, "group")
    assert [gap.sitting for one in other.history(PLANTED[0]).evidence for gap in one.sittings] == ["June"]
