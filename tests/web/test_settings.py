"""Editing audit.toml through the site."""

import re
import tomllib
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairbank import InputError, api
from fairbank.office.editing import ContrastChanges, SettingsText
from fairbank.settings import Settings, load_settings
from fairbank.web.settings_form import FIELDS
from serving import files_in

COMMENTED = """# Agreed by the board
title = "Simulated exam"  # as on the paper
sittings = ["sittings/*"]
pass_mark = { May = 15 }  # by Angoff
not_reached = [
  "NR",  # from the scanner
  "--",
]
omitted = ["?"]  # rare

# The first comparison
[[contrast]]
name = "group"  # for the reports
column = "group"
# in the order of size
reference = ["reference"]
focal = ["focal"]

# The second
[[contrast]]
name = "others"
column = "group"
reference = ["reference"]
focal = ["*"]  # everyone else

# Leave these alone
[analysis]
alpha = 0.01  # strict
"""


def comments(text):
    return set(re.findall(r"# ([^#\n]+)$", text, re.MULTILINE))


def save(site, **changes):
    return site.officer.submit(f"{site.exam}/settings", "Save and check", **changes)


def save_text(site, text):
    return site.officer.submit(f"{site.exam}/settings/text", "Save and check", text=text)


def test_an_untouched_form_leaves_the_file_as_it_is(site):
    site.toml.write_text(COMMENTED)
    assert "Nothing was changed" in save(site).text
    assert site.toml.read_text() == COMMENTED


def test_changes_keep_every_comment_and_the_files_permissions(site):
    site.toml.write_text(COMMENTED)
    site.toml.chmod(0o640)
    changes = {"title": 'The "new" one', "omitted": "", "not_reached": "NR\r\nX", "pass_mark": "15,5"}
    changes |= {"columns.total": "[]", "analysis.policy": "ets", "allow_weak_scale": "true", "contrast1.used": None}
    changes |= {"contrast0.0": "focal", "contrast0.1": "reference", "include": 'group = ["reference", "focal"]'}
    assert "The settings are saved" in save(site, **changes).text
    assert comments(site.toml.read_text()) >= comments(COMMENTED)
    assert site.toml.stat().st_mode & 0o777 == 0o640
    assert tomllib.loads(site.toml.read_text()) == {
        "title": 'The "new" one',
        "sittings": ["sittings/*"],
        "pass_mark": 15.5,
        "not_reached": ["NR", "X"],
        "allow_weak_scale": True,
        "contrast": [{"name": "group", "column": "group", "reference": ["focal"], "focal": ["reference"]}],
        "analysis": {"alpha": 0.01, "policy": "ets"},
        "columns": {"total": []},
        "include": {"group": ["reference", "focal"]},
    }


WORDS = st.text(st.characters(codec="utf-8"), min_size=1)
VALUES = {"title": WORDS, "omitted": st.lists(WORDS), "not_reached": st.lists(WORDS), "analysis.alpha": st.just(0.1)}
VALUES |= {"panel.purpose": WORDS, "pass_mark": st.just(3), "marks": st.dictionaries(WORDS, st.just({"1": 0}))}


@given(
    st.fixed_dictionaries({}, optional={name: st.none() | values for name, values in VALUES.items()}),
    st.lists(st.sampled_from([0, 1]), unique=True),
    st.lists(st.fixed_dictionaries({"name": WORDS, "focal": st.lists(WORDS)}), max_size=2),
)
def test_any_text_stays_a_value_and_no_comment_is_lost(changes, removed, added):
    new = SettingsText(COMMENTED).changed(changes, ContrastChanges({}, removed, added))
    assert comments(new.text) >= comments(COMMENTED)
    assert new.values.get("title") == changes.get("title", "Simulated exam")
    kept = [one for at, one in enumerate(tomllib.loads(COMMENTED)["contrast"]) if at not in removed]
    assert new.values.get("contrast", []) == kept + added


def test_a_draft_without_a_contrast_gets_one_from_the_form(site):
    site.toml.write_text('title = "Simulated exam"\nsittings = ["sittings/*"]\n')
    assert "No groups are compared yet" in site.officer.settled(f"{site.exam}/settings").text
    refused = save(site, title="Typed", **{"column0.used": "true", "column0.0": "reference"})
    assert "needs a reference group and a focal group" in refused.text
    site.officer.send(refused.form("Save and check"), **{"column0.1": "focal"})
    assert (load_settings(site.toml).title, api.check(site.toml).sittings[0].contrasts[0].n_focal) == ("Typed", 1500)


def test_a_finding_leads_to_the_fields_that_put_it_right(empty, cases):
    files = {"responses.csv": (cases / "timss-codes/responses.csv").read_bytes()}
    address = str(empty.officer.submit("/new", "Upload", files, title="Codes", sitting="May").response.url)
    links = empty.officer.settled(address).links
    assert (links["The mark for each code"], links["Codes for omitted"]) == ("#marks", "#omitted")
    empty.officer.submit(address, "Save and check", omitted="9\r\n99", marks='"*" = { 10 = 1, 11 = 1, 70 = 0, 79 = 0 }')
    assert re.search("ready to audit.*12 scored, worth 12 marks", empty.officer.settled(address).text)


def test_the_previews_figures_are_those_of_the_files(site):
    folder = site.toml.parent / "sittings/May"
    answers = [line.split(",")[1:] for line in (folder / "responses.csv").read_text().splitlines()]
    shown = re.findall(r"(Q\d+) ([A-E]) 1 (\d+)%", site.officer.settled(f"{site.exam}/settings").text)
    assert [item for item, _, _ in shown] == answers[0]
    for (_, key, share), (_, *given_) in zip(shown, zip(*answers, strict=True), strict=True):
        assert abs(100 * given_.count(key) / len(given_) - int(share)) <= 0.5


def test_a_form_cannot_undo_a_change_that_it_never_showed(site):
    forms = [site.officer.settled(f"{site.exam}/settings{page}").form("Save and check") for page in ("", "/text")]
    site.toml.write_text(theirs := f"pass_mark = 15\n{site.toml.read_text()}")
    for refused in (
        site.officer.send(forms[0], title="Mine"),
        site.officer.send(forms[1], text=f"# Mine\n{COMMENTED}"),
    ):
        assert "Someone else has changed the settings" in refused.text
    assert "# Mine" in refused.text
    assert site.toml.read_text() == theirs


FORBIDDEN = [
    'report.templates = "."',
    'report = { templates = "" }',
    'report.logo = "/etc/logo.png"',
    'notify.webhook = "https://elsewhere.example/hook"',
    'notify = { email = ["a@elsewhere.example"], smtp = "smtp://elsewhere.example" }',
    'bank = "postgresql://elsewhere.example/bank"',
    'bank = "sqlite:////tmp/bank.sqlite"',
    'bank = "../../bank.sqlite"',
    'bank = "~/bank.sqlite"',
    'bank = "../.fairbank-site/bank.sqlite"',
    'bank = "report.html"',
    'sittings = ["/"]',
    'sittings = ["../../*"]',
    'sittings = ["**/../../.."]',
    'sittings = ["C:/exams"]',
    'sittings = ["../linked"]',
    'files.items = "../../../../items.csv"',
    'files.responses = ["responses*", "/etc/passwd"]',
    'files.candidates = "..\\\\..\\\\x.csv"',
    'scale.iafile = "~/anchors.txt"',
]


def test_no_edit_or_upload_can_name_templates_addresses_or_outside_paths(site, tmp_path):
    (tmp_path / "outside").mkdir()
    (site.office.folder / "linked").symlink_to(tmp_path / "outside")
    rest, before = site.toml.read_text().partition("\n\n")[2], files_in(site.toml.parent)
    for line in FORBIDDEN:
        files = {"audit.toml": f"{line}\n{rest}".encode(), "responses.csv": b""}
        uploaded = site.officer.submit("/new", "Upload", files, title="Uploaded")
        for refused in (save_text(site, f"{line}\n{rest}"), uploaded):
            assert re.search("ask whoever runs this site|name ends in .sqlite", refused.text), line
    assert "leads outside the folder" in save_text(site, f'sittings = ["../*"]\n{rest}').text
    assert "ask whoever" in save(site, bank="postgresql://elsewhere.example/bank").text
    assert files_in(site.toml.parent) == before
    assert not (site.office.folder / "uploaded").exists()
    assert save_text(site, f'bank = "../shared.sqlite"\nfiles.items = "../items"\n{rest}').status == 200


def test_what_the_file_itself_names_stays_and_its_addresses_are_not_shown(site, tmp_path):
    own = f'\n[report]\ntemplates = "{tmp_path}"\n\n[notify]\nwebhook = "https://elsewhere.example/hush"  # ours\n'
    site.toml.write_text(site.toml.read_text() + own)
    page = site.officer.get(f"{site.exam}/settings/text")
    assert "hush" not in page.html
    form = page.form("Save and check")
    site.officer.send(form, text=f"pass_mark = 15\r\n{form.fields['text']}")
    assert site.toml.read_text().startswith("pass_mark = 15\n")
    assert site.toml.read_text().endswith(own)


def test_a_file_that_is_broken_can_be_mended_as_text(site):
    site.toml.write_text(f"titel = 1\n{(sound := site.toml.read_text())}")
    assert "Its settings or its bank need attention" in site.officer.get("/").text
    page = site.officer.get(f"{site.exam}/settings")
    assert 'Did you mean "title"' in page.text
    site.officer.send(page.form("Save and check"), text=sound)
    assert site.toml.read_text() == sound


@pytest.mark.parametrize("field", FIELDS.values(), ids=FIELDS)
def test_a_field_is_a_setting_and_offers_all_its_choices(field):
    model = Settings
    for name in field.setting.split("."):
        info = model.model_fields[name]
        model = info.annotation
    if field.kind == "choice":
        values = {str(one).lower() for part in get_args(model) for one in get_args(part) or [part]}
        values = {"true", "false"} if bool in get_args(model) else values - {str(type(None)).lower()}
        assert field.choices.keys() - {""} == values - {info.default}


@pytest.mark.parametrize(
    ("remedy", "settings"),
    [
        ("Add it, or add a candidates table and name it under [files] as candidates.", {"files.candidates"}),
        ("Give its key in the items table (items, under [files]), or its max_score.", {"files.items", "max_score"}),
        ("If it is not the total of these items, set total = [] under [columns].", {"columns.total"}),
        (
            'Say which are, under [columns], as in items = ["Q*"], or the rest as not_items.',
            {"columns.items", "columns.not_items"},
        ),
        (
            'Check the ids. If it was not for everyone, set form, or blank = "not_presented".',
            {"form", "blank", "not_presented"},
        ),
        ("Correct the form, or the title, of the items in the bank.", set()),
    ],
)
def test_a_remedy_leads_to_the_fields_that_it_names(remedy, settings):
    assert {one.setting for one in FIELDS.values() if one.is_named_in(remedy)} == settings


@pytest.mark.parametrize("edit", [{"edited": {0: {"name": "new"}}}, {"removed": [0]}, {"added": [{"name": "more"}]}])
@pytest.mark.parametrize(
    "contrast",
    [
        '[contrast]  # header\nname = "a # b"  # inner\n# trailing',
        'contrast = [{ name = "a" }]  # inline',
        'contrast.name = "a"  # dotted',
    ],
)
def test_no_comment_is_lost_in_other_styles_of_toml(contrast, edit):
    text = f'report.organisation = "X"  # ours\nreport.min_count = 5  # few\n{contrast}\n'
    new = SettingsText(text).changed({"report.organisation": None}, ContrastChanges(**edit))
    assert comments(new.text) >= comments(text) - {'b"  # inner'}
    assert new.values["report"] == {"min_count": 5}


def test_a_file_from_windows_keeps_its_line_endings_and_its_mark(site):
    site.toml.write_bytes(before := COMMENTED.replace("\n", "\r\n").encode("utf-8-sig"))
    save(site, title="Another")
    assert site.toml.read_bytes() == before.replace(b"Simulated exam", b"Another")


def test_a_password_stays_hidden_in_a_comment_in_a_broken_file_and_when_it_is_moved(site):
    rest, line = site.toml.read_text().partition("\n\n")[2], 'bank = "postgresql://office:open sesame@/bank?host=/none"'
    for text in (f"# {line}\n{rest}", f"{line}\n= broken\n{rest}", f"{line}\n{rest}"):
        site.toml.write_text(text)
        page = site.officer.get(f"{site.exam}/settings/text")
        assert "sesame" not in page.html + site.officer.settled(f"{site.exam}/settings").html
    form = page.form("Save and check")
    moved = site.officer.send(form, text=form.fields["text"].replace("bank =", "title ="))
    assert ("has been moved" in moved.text, site.toml.read_text()) == (True, text)


def test_an_ordinary_web_address_is_shown_and_saved_as_it_is(site):
    for purpose in ("Law, as at https://example.org/syllabus?year=2026", "See https://example.org/s?y=1 too"):
        assert save(site, **{"panel.purpose": purpose}).status == 200
        assert site.officer.submit(f"{site.exam}/settings/text", "Save and check").status == 200
        assert load_settings(site.toml).panel.purpose == purpose


@pytest.mark.parametrize("line", ['# was = "{}"', 'title = "{}"', """title = 'webhook = "{}"'""", '"{}" = 1'])
def test_no_edit_brings_a_hidden_address_into_view(line):
    old = SettingsText('notify.webhook = "https://elsewhere.example/hush"\n')
    with pytest.raises(InputError, match="has been moved"):
        SettingsText(line.format("(hidden address 1)")).unmasked(old)
    assert SettingsText(f"# {old.masked.text}").unmasked(old).text == f"# {old.text}"
