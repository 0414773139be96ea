"""Finding and opening a bank. Every use is one transaction, and writers take turns, so a kill leaves it whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from sqlalchemy import URL, Connection, inspect

from fairbank.bank.store.connections import file_of, locate, share, shown, transaction
from fairbank.bank.store.transaction import Transaction
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import private_folder
from fairbank.settings import Settings

FORMAT = 4  # the newest migration's revision
FORMAT_TABLE = "fairbank_format"


class NoAuditError(InputError):
    """The settings name a bank, but no audit has been recorded in it yet."""


@contextmanager
def open_bank(settings: Settings, access: Literal["read", "write", "create"] = "read") -> Iterator[Transaction]:
    """A transaction on a bank in the current format, committed if the block ends normally."""
    url = locate(settings.bank, settings.folder)
    if file := file_of(url):
        if access == "create":
            _create_private(file)
        elif not file.exists():
            raise _no_audit(url)
    with transaction(url, exclusive=access != "read") as bank:
        found = _stored_format(bank, url)
        if found == 0 and access != "create":
            raise _no_audit(url)
        if usable := found == FORMAT or access != "read":
            store = Transaction(bank, shown(url))
            if found < FORMAT:
                _upgrade(bank)
                _fill_for_searching(store)
            yield store
    if usable:
        share(url)
        return
    if file and not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        rule = f"This bank has format {found}, and cannot be upgraded to format {FORMAT} while it is read-only."
        raise InputError(Problem(rule, "Make it and its folder writable, or use a copy.", shown(url)))
    with open_bank(settings, "write") as store:  # a reader found an older format, and upgrading needs the writer's lock
        yield store


def check_bank(settings: Settings) -> None:
    """Raises what recording an audit would raise of the bank itself, and changes nothing."""
    with bank_as_it_is(settings):
        pass


@contextmanager
def bank_as_it_is(settings: Settings) -> Iterator[Transaction | None]:
    """For reading, in whatever format it has. None if it is yet to be made."""
    url = locate(settings.bank, settings.folder)
    if (file := file_of(url)) and not file.exists():
        nearest = next(folder for folder in file.parents if folder.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise _cannot_create(file, "its folder cannot be written to")
        yield None
        return
    with transaction(url, exclusive=False) as bank:
        yield Transaction(bank, shown(url)) if _stored_format(bank, url) else None


def _no_audit(url: URL) -> NoAuditError:
    return NoAuditError(Problem("No audit has been recorded here.", "Run fairbank audit first.", shown(url)))


def _cannot_create(file: Path, cause: str | None) -> InputError:
    return InputError(Problem(f"The bank cannot be created: {cause}.", "Set bank to another place.", str(file)))


def _create_private(file: Path) -> None:
    """SQLite would make it readable by all. Its journal takes the same permissions."""
    try:
        private_folder(file.parent)
        if not file.exists():
            file.touch(mode=0o600)
    except OSError as error:
        raise _cannot_create(file, error.strerror) from None


def _stored_format(bank: Connection, url: URL) -> int:
    """0 for an empty database."""
    tables = inspect(bank).get_table_names()
    if not tables:
        return 0
    stamp = bank.exec_driver_sql(f"SELECT version_num FROM {FORMAT_TABLE}").scalar() if FORMAT_TABLE in tables else ""
    if not str(stamp).isdecimal():
        remedy = "It was left alone. Set bank to a new file or an empty database."
        raise InputError(Problem("This database is not a fairbank bank.", remedy, shown(url)))
    if (found := int(str(stamp))) > FORMAT:
        rule = f"This bank has format {found}, and this release reads up to format {FORMAT}."
        raise InputError(Problem(rule, "It was left alone. Upgrade fairbank.", shown(url)))
    return found


def _upgrade(bank: Connection) -> None:
    from alembic import command, config  # slow to import, and seldom needed

    setup = config.Config(attributes={"connection": bank})
    setup.set_main_option("script_location", "fairbank.bank.store:migrations")
    command.upgrade(setup, str(FORMAT))


def _fill_for_searching(store: Transaction) -> None:
    """By this release's rules, which a migration must not depend on."""
    from fairbank.bank.register import update_register  # which itself needs the store

    store.save_wordings(store.versions())
    update_register(store)
