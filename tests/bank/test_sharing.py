"""Several people at one bank. Whoever would have to wait fails at once here, so that no test depends on timing."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fairbank import InputError, api
from fairbank.bank.deciding import record_decision
from fairbank.bank.store import connections, open_bank, serving

TINY = {"n_items": 6, "n_reference": 200, "n_focal": 200, "dif": ()}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "WAIT_SECONDS", 0.001)


def decide(office, action="withdraw", **given):
    return api.decide(office.toml, "Q001", action, **{"by": "The board", "reason": "Minute 4"} | given)


def journal(file):
    with closing(sqlite3.connect(file)) as bank:
        return bank.execute("PRAGMA journal_mode").fetchone()[0]


def test_a_reader_passes_a_large_unfinished_write_and_sees_none_of_it(impatient, either):
    either.sit("a", **TINY).audit()
    with open_bank(either.settings, "write") as store:
        record_decision(store, "Q001", "withdraw", "The board", "Minute 4", version=None, after=None)
        store._insert("images", [{"digest": "beyond SQLite's cache", "content": bytes(8 << 20)}])
        assert api.find_questions(either.toml, status="withdrawn").total == 0
    assert api.find_questions(either.toml, status="withdrawn").total == 1


def test_while_serving_a_writer_passes_a_reader_whose_view_stays_as_it_was(impatient, either):
    either.sit("a", **TINY).audit()
    with serving():
        api.bank_summary(either.toml)
        with open_bank(either.settings) as store:
            decide(either)
            assert (store.decisions(), either.history("Q001").status) == ([], "withdrawn")


def test_serving_leaves_one_ordinary_file_and_another_database_alone(office, tmp_path):
    office.sit("a", **TINY).audit()
    with closing(sqlite3.connect(other := tmp_path / "other.sqlite")) as foreign:
        foreign.executescript("PRAGMA journal_mode = WAL; CREATE TABLE payroll (id INTEGER)")
    with serving():
        decide(office)
        assert journal(office.folder / "bank.sqlite") == "wal"
        assert [path.name for path in office.folder.glob("bank.*")] == ["bank.sqlite"]
        office.set("bank.sqlite", other.as_posix())
        with pytest.raises(InputError, match="not a fairbank bank"):
            api.bank_summary(office.toml)
    assert (journal(office.folder / "bank.sqlite"), journal(other)) == ("delete", "wal")


def test_a_double_click_records_once_and_a_decider_who_was_overtaken_is_told(either):
    either.sit("a", **TINY).audit()
    api.decide(either.toml, "Q002", "retain", by="The chair", reason="Another question")
    with serving(), ThreadPoolExecutor(4) as threads:
        made = list(threads.map(lambda _: decide(either, after=0), range(4)))
    assert made == either.history("Q001").decisions * 4

    told = rf"on {made[0].decided:%Y-%m-%d at %H:%M} UTC, The board decided to withdraw Q001\. .* decide again"
    for other in ({"action": "retain"}, {"by": "The chair"}, {"reason": "Minute 5"}):
        with pytest.raises(InputError, match=told):
            decide(either, after=0, **other)
    decide(either, "reinstate", after=made[0].id)
    with pytest.raises(InputError, match="decided to reinstate"):
        decide(either, after=0)
    assert [one.action for one in either.history("Q001").decisions] == ["withdraw", "reinstate"]


@pytest.mark.parametrize("given", [{"by": "a\0b"}, {"reason": "a\0"}, {"by": "a" * 501}, {"reason": "a" * 20_001}])
def test_a_name_or_reason_that_cannot_be_kept_is_refused_before_any_database_is_opened(office, given):
    with pytest.raises(InputError, match=r"The (name|reason) has (a NUL|[\d,]+) character"):
        decide(office, **given)
