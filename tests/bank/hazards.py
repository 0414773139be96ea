"""Run by test_hazards.py in a process of its own, so that it can fork cheaply and safely."""

import gc
import itertools
import os
import pickle
import signal
import sys
import traceback
from pathlib import Path

import alembic.command  # noqa: F401 (once here, not in every child)
from sqlalchemy import Engine, event

from banking import dump
from fairbank.bank import record_audit
from fairbank.bank.store import Transaction


def fork(work):
    gc.freeze()  # or a child's first collection would copy all of this process's memory
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def record_until(audit, fatal_write):
    writes = itertools.count(1)

    def wrote():
        if next(writes) == fatal_write:
            os.kill(os.getpid(), signal.SIGKILL)

    def insert_columns(store, *arguments, insert=Transaction._insert_columns):
        insert(store, *arguments)
        if store._connection.dialect.name == "postgresql":  # COPY raises no event
            wrote()

    @event.listens_for(Engine, "after_cursor_execute")
    def after(connection, cursor, statement, *_):
        if statement.startswith("PRAGMA cache_spill"):  # so that unfinished work is in the file, as during a commit
            cursor.execute("PRAGMA cache_spill = ON").execute("PRAGMA cache_size = 1")
        if statement.split()[0] in ("CREATE", "INSERT", "UPDATE", "DELETE"):
            wrote()

    Transaction._insert_columns = insert_columns
    record_audit(*audit)


def kills(audit, stride):
    """Kills the recording after one write, then after a later one, and so on until it finishes. Prints how often."""
    before = dump(audit[0])
    for count, fatal_write in enumerate(itertools.count(1, stride)):
        status = os.waitstatus_to_exitcode(os.waitpid(fork(lambda at=fatal_write: record_until(audit, at)), 0)[1])
        if status == 0:
            print(count)
            return
        assert status == -signal.SIGKILL
        assert dump(audit[0]) == before, f"a kill after write {fatal_write} left a trace"


def race(audits):
    gate, opener = os.pipe()
    children = [fork(lambda audit=audit: os.read(gate, 1) and record_audit(*audit)) for audit in audits]
    os.write(opener, bytes(len(children)))
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * len(children)


if __name__ == "__main__":
    for name, arguments in pickle.loads(Path(sys.argv[1]).read_bytes()):
        globals()[name](*arguments)
