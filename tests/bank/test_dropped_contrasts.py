"""Comparisons that an audit once made, and makes no longer."""

import pytest

from banking import PLANTED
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
