"""Reaching a bank's database. Writers take turns. A reader sees the bank as the last of them left it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from fairbank.core.errors import InputError, Problem

WAIT_SECONDS = 600  # for another run to finish with the bank
CONNECT_SECONDS = 10
_LOCK = int.from_bytes(b"fairbank")  # PostgreSQL's advisory locks are named by a number
_EXAMPLE = 'Give a file, as in bank = "bank.sqlite", or a URL such as postgresql://USER@HOST/DATABASE.'


@dataclass
class _Served:
    engines: set[Engine] = field(default_factory=set)
    banks: set[URL] = field(default_factory=set)


_served: _Served | None = None  # what this process has used while `serving`


class BankUnavailableError(InputError):
    """The database could not be reached or used. Unlike other bad input, this may pass."""

    passing = True


@contextmanager
def serving() -> Iterator[None]:
    """For a process that uses banks from many threads. Enter it once, round all of them, and do not fork within it.

    PostgreSQL connections are kept, and an SQLite bank gets a write-ahead log. Without one, a commit waits for the
    slowest reader, and every new reader waits behind it. The log needs a writable folder and a single machine, so the
    bank gives it up again at the end.
    """
    global _served
    _served = served = _Served()
    try:
        yield
    finally:
        _served = None
        for url in list(served.banks):
            _set_journal(url, "DELETE")
        for engine in list(served.engines):
            engine.dispose()


def share(url: URL) -> None:
    """For a database that has proved to be a bank, between transactions."""
    if served := _served:
        served.banks.add(url)
        _set_journal(url, "WAL")


def _set_journal(url: URL, mode: str) -> None:
    """A bank that is in use or read-only stays as it is, which is correct in either mode."""
    if (file := file_of(url)) and file.exists():
        with suppress(DBAPIError), _engine(url, keep=False).connect() as bank:
            bank.exec_driver_sql("PRAGMA busy_timeout = 0")
            bank.exec_driver_sql(f"PRAGMA journal_mode = {mode}")


@lru_cache(maxsize=64)
def _engine(url: URL, *, keep: bool) -> Engine:
    """Made once, since each learns its database's settings and compiles its queries. It holds no idle file open."""
    # With isolation_level None, sqlite3 leaves transactions to us, and so includes changes of schema in them.
    sqlite = {"timeout": WAIT_SECONDS, "isolation_level": None}
    postgresql = {"connect_timeout": CONNECT_SECONDS, "prepare_threshold": None}  # the best plan depends on the values
    pool = {"pool_pre_ping": True, "max_overflow": -1} if keep and not file_of(url) else {"poolclass": NullPool}
    try:
        return create_engine(url, hide_parameters=True, connect_args=sqlite if file_of(url) else postgresql, **pool)
    except ImportError:
        remedy = "Install it with: pip install 'fairbank[postgresql]'"
        raise InputError(Problem("A PostgreSQL bank needs a driver.", remedy, shown(url))) from None


def _opening(url: URL, *, exclusive: bool) -> list[str]:
    if file_of(url):
        # A writer that spilled its cache to the file would shut readers out from then until its commit.
        writing = ["PRAGMA foreign_keys = ON", "PRAGMA cache_spill = OFF", "BEGIN IMMEDIATE"]
        return writing if exclusive else ["BEGIN"]
    patience = f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'"
    if not exclusive:
        return ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", patience]
    # A writer must see the work of the one that it waited for.
    return ["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", patience, f"SELECT pg_advisory_xact_lock({_LOCK})"]


@contextmanager
def transaction(url: URL, *, exclusive: bool) -> Iterator[Connection]:
    engine = _engine(url, keep=bool(served := _served))
    if served:
        served.engines.add(engine)
    try:
        with engine.begin() as bank:
            for statement in _opening(url, exclusive=exclusive):
                bank.exec_driver_sql(statement)
            yield bank
    except IntegrityError:
        raise  # a fault of the program, not of the bank
    except UnicodeEncodeError as error:
        if error.encoding != "utf-8":  # the terminal's fault, not the text's
            raise
        rule = "A name, path or reason has bytes that are not text in this system's encoding."
        raise InputError(Problem(rule, "Nothing was changed. Type it again, or rename the folder.")) from None
    except DBAPIError as error:
        raise _explain(error, url) from None


def _explain(error: DBAPIError, url: URL) -> InputError:
    cause = str(error.orig).strip().partition("\n")[0]
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        cause = cause.replace(secret, "***")
    if getattr(error.orig, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        remedy = "Restore it from a backup, or set bank to another file."
        return InputError(Problem(f"This file is damaged or is not a bank ({cause}).", remedy, shown(url)))
    check = "the file, its permissions and the free space" if file_of(url) else "the server, the URL and the password"
    remedy = f"Nothing in it was changed. Check {check}."
    return BankUnavailableError(Problem(f"The bank cannot be used ({cause}).", remedy, shown(url)))


def locate(bank: str | None, folder: Path) -> URL:
    """Its errors never quote the text, because a URL that is misread may have its password in any part."""
    if not bank:
        raise InputError(Problem("The settings name no bank.", 'Add bank = "bank.sqlite" at the top, and audit again.'))
    if "://" in bank and not bank.startswith("sqlite") and bank.count("@") > 1:
        raise InputError(Problem("The bank's URL has more than one @.", "Write an @ in a name or password as %40."))
    try:
        url = make_url(bank) if "://" in bank else URL.create("sqlite", database=bank)
    except (ArgumentError, ValueError):
        raise InputError(Problem("The bank's URL cannot be read.", _EXAMPLE)) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(Problem("A bank is an SQLite file or a PostgreSQL database.", _EXAMPLE))
    return URL.create("sqlite", database=str(folder / Path(url.database or "").expanduser()))


def file_of(url: URL) -> Path | None:
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def shown(url: URL) -> str:
    """Without its password."""
    return str(file_of(url) or URL.create(url.get_backend_name(), url.username, None, url.host, url.port, url.database))
