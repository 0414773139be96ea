"""Banks that cannot be used, and banks from earlier releases."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, inspect

from banking import Office
from fairbank import InputError, api
from fairbank.bank import check_bank
from fairbank.bank.store import open_bank, opening
from searching import assert_searches_agree

STORED = Path(__file__).parent / "format_1"


@pytest.mark.parametrize(
    ("audited", "statement", "message"),
    [
        (True, "UPDATE fairbank_format SET version_num = '5'", "has format 5, and this release reads up to format 4"),
        (False, "CREATE TABLE payroll (id INTEGER)", "not a fairbank bank"),
    ],
)
def test_a_newer_or_foreign_database_is_left_alone(either, audited, statement, message):
    either.sit("a")
    if audited:
        either.audit()
    with either.engine().begin() as bank:
        bank.exec_driver_sql(statement)
    before = either.dump()

    for use in (either.audit, either.export, lambda: check_bank(either.settings)):
        with pytest.raises(InputError, match=message):
            use()
    assert either.dump() == before


@pytest.mark.parametrize("damage", [lambda data: b"item,key\n" * 200, lambda data: data[: len(data) // 2]])
def test_a_damaged_file_is_left_alone(office, damage):
    office.sit("a").audit()
    file = office.folder / "bank.sqlite"
    file.write_bytes(damaged := damage(file.read_bytes()))

    with pytest.raises(InputError, match="damaged or is not a bank"):
        office.audit()
    assert file.read_bytes() == damaged


def test_looking_creates_no_bank(office, capsys):
    check_bank(office.settings)
    assert office.run("bank", "status") == 2
    assert "Run fairbank audit first" in capsys.readouterr().err
    assert not (office.folder / "bank.sqlite").exists()


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://office:hunter2@/bank?host={folder}", "cannot be used"),
        ("postgres:///bank?host={folder}&password=hunter2", "cannot be used"),
        ("postgresql://office:a@hunter2@/bank?host={folder}", "%40"),
        ("postgresql://office:hunter2/bank?host={folder}", "cannot be read"),
        ("mysql://office:hunter2@/bank", "SQLite file or a PostgreSQL"),
        ("audit.toml/bank.sqlite", "cannot be created"),
        (".", "cannot be used"),
    ],
)
def test_an_unusable_bank_is_explained_without_its_password(tmp_path, url, message):
    with pytest.raises(InputError, match=message) as raised:
        check_bank(Office(tmp_path, url.format(folder=tmp_path)).settings)
    assert "hunter2" not in repr(raised.value)
    assert raised.value.__cause__ is None


def test_a_wrong_password_is_explained_without_it(tmp_path, new_database, capsys):
    assert Office(tmp_path, new_database().replace("opensesame", "hunter2")).run("bank", "status") == 2
    said = capsys.readouterr().err
    assert "password authentication failed" in said
    assert "hunter2" not in said


def test_the_stamp_is_the_newest_migration():
    assert ScriptDirectory(Path(opening.__file__).parent / "migrations").get_heads() == [str(opening.FORMAT)]


def restore(office, stored):
    """The files in format_* are simulated, and never change: users have banks like them."""
    file = opening.file_of(opening.locate(office.settings.bank, office.folder))
    with closing(sqlite3.connect(file or ":memory:")) as dumped:
        dumped.executescript((stored / "bank.sql").read_text())
        if file:
            return
        with office.engine().begin() as bank, patch.object(opening, "FORMAT", int(stored.name[-1])):
            opening._upgrade(bank)
            (tables := MetaData()).reflect(bank)
            for table in tables.sorted_tables:
                rows = dumped.execute(f"SELECT {', '.join(table.columns.keys())} FROM {table.name}").fetchall()
                if rows and table.name != opening.FORMAT_TABLE:
                    bank.execute(table.insert(), [dict(zip(table.columns.keys(), row, strict=True)) for row in rows])


def assert_exports_as_stored(office, stored, out):
    expected = pd.read_csv(stored / "export.csv")
    assert office.run("bank", "export", "--superseded", "--out", out) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out)[expected.columns], expected)


def test_a_stored_format_2_bank_opens_whole_and_knows_its_sittings(either, tmp_path):
    restore(either, STORED.with_name("format_2"))
    assert_exports_as_stored(either, STORED.with_name("format_2"), tmp_path / "export.csv")
    status = api.bank_status(either.toml)
    assert [one.status for one in status.standing] == ["withdrawn"]
    assert status.lifted[0].item_id == "Q001"
    assert {one.question for one in either.history("Q001").evidence} == {1, 2}

    either.sit("b again", 2, n_items=6, dif=())
    for path in either.sitting("b again").iterdir():
        path.write_text(path.read_text().replace("Q0", "P0"))  # so that only its fingerprint can show what it is
    assert either.audit().n_sittings == status.n_sittings


def test_a_stored_format_3_bank_opens_whole_and_links_a_new_sitting(either, tmp_path):
    restore(either, STORED.with_name("format_3"))
    assert_exports_as_stored(either, STORED.with_name("format_3"), tmp_path / "export.csv")
    assert [(one.sitting, one.verdict) for one in either.history("Q003").drift] == [("b", "drifted")]

    either.sit("c", 3, n_items=8, dif=())
    drift = api.run_audit(either.toml, tmp_path / "out", direct=True).results.drift.set_index("item_id")
    assert set(drift.verdict) == {"stable"}
    assert drift.n_earlier[["Q002", "Q003"]].tolist() == [2, 1]


@pytest.mark.parametrize("stored", ["format_1", "format_2", "format_3", "format_4"])
def test_a_stored_bank_can_be_searched(either, stored):
    restore(either, STORED.with_name(stored))
    assert assert_searches_agree(either)
    assert api.find_questions(either.toml, "q001").questions[0].item_id == "Q001"


def test_a_stored_format_4_bank_opens_whole_and_has_what_this_release_would_work_out(office, tmp_path):
    restore(office, STORED.with_name("format_4"))
    assert_exports_as_stored(office, STORED.with_name("format_4"), tmp_path / "export.csv")
    before = office.dump()
    with open_bank(office.settings, "write") as store:
        opening._fill_for_searching(store)
    assert office.dump() == before


def test_sittings_of_an_earlier_format_give_no_drift_until_audited_again(either, tmp_path):
    either.sit("a").sit("b", 2).audit()  # which calibrates nothing
    either.sit("c", 3).set("sittings/*", "sittings/c")
    drift = api.run_audit(either.toml, tmp_path / "out", direct=True).results.drift
    assert set(drift.reason) == {"None of its earlier sittings has a calibration of it"}
    assert set(drift.verdict) == {"inconclusive"}
    assert "auditing the sitting again" in either.history("Q001").drift[0].reason

    either.set("sittings/c", "sittings/*")
    drift = api.run_audit(either.toml, tmp_path / "out", direct=True).results.drift
    assert drift.verdict.tolist() == ["stable"] * 60
    assert api.bank_status(either.toml).changes == []


def test_checking_leaves_an_older_bank_as_it_is(office):
    restore(office, STORED)
    before = office.dump()
    assert api.check(office.sit("new").toml).problems == ()
    assert office.dump() == before


def test_a_stored_format_1_bank_and_return_open_whole(either, tmp_path):
    restore(office := either, STORED)
    assert_exports_as_stored(office, STORED, tmp_path / "export.csv")
    view = api.bank_status(office.toml)
    assert [panel.state for panel in view.panels] == ["closed", "open"]
    assert [reuse.sittings for reuse in view.reuses] == [["c"]]
    with open_bank(office.settings) as store:
        kept = store.grounds(view.decisions[0].id)
    assert [one.sitting for one in kept.evidence[0].sittings] == ["a", "b"]
    assert [one.recommendation for one in kept.reviews] == ["withdraw"]

    assert office.run("panel", "collect", shutil.copy(STORED / "return.json", tmp_path)) == 0
    for panel in (2, 1):
        assert office.run("panel", "unblind", "--panel", panel, "--out", tmp_path) == 0
        page = (tmp_path / f"panel-{panel}-report.html").read_text()
        assert "Simulated answer" in page
    assert "data:image/png" in page


@pytest.mark.parametrize("stored", ["format_1", "format_2", "format_3", "format_4"])
def test_a_stored_bank_ends_with_the_columns_of_a_new_one(office, tmp_path, stored):
    restore(office, STORED.with_name(stored))

    def columns(office):
        with open_bank(office.settings, "create") as store:
            return {table: repr(found) for table, found in inspect(store._connection).get_multi_columns().items()}

    assert columns(office) == columns(Office(tmp_path / "new"))
