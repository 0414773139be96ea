"""Rows in and out. The queries are plain SQL that both databases accept, and values are always bound."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, CursorResult, text
from sqlalchemy.exc import DBAPIError

from fairbank.bank.store.rows import Row

if TYPE_CHECKING:
    import pandas as pd

Ids = list[str] | None  # of questions, as the bank spells them. None stands for all


@dataclass(frozen=True)
class Statements:
    _connection: Connection
    location: str

    @property
    def _is_sqlite(self) -> bool:
        return self._connection.dialect.name == "sqlite"

    def _among(self, column: str, name: str) -> str:
        """That the column is in the list of that name. A list is one value, since their number is limited."""
        return f"{column} IN (SELECT value FROM json_each(:{name}))" if self._is_sqlite else f"{column} = ANY(:{name})"

    def _of(self, item_ids: Ids) -> str:
        return "TRUE" if item_ids is None else self._among("item_id", "item_ids")

    def _of_versions(self, item_ids: Ids) -> str:
        return "TRUE" if item_ids is None else f"version_id IN (SELECT id FROM versions WHERE {self._of(item_ids)})"

    def _run(self, statement: str, /, **values: object) -> CursorResult[Any]:
        if self._is_sqlite:
            values = {name: json.dumps(one) if isinstance(one, list) else one for name, one in values.items()}
        return self._connection.execute(text(statement), values)

    def _value(self, query: str, /, **values: object) -> Any:
        return self._run(query, **values).scalar()

    def _fetch(self, query: str, values: Row) -> tuple[list[str], list[Any]]:
        """The columns' names, and the driver's own tuples: the garbage collector would walk Rows again and again."""
        with self._run(query, **values) as found, self._by_the_driver():
            return list(found.keys()), list(found.cursor.fetchall())

    def _rows(self, query: str, /, **values: object) -> list[Row]:
        names, rows = self._fetch(query, values)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _tuples(self, query: str, /, **values: object) -> list[Any]:
        return self._fetch(query, values)[1]

    def _frame(self, query: str, /, **values: object) -> pd.DataFrame:
        import pandas as pd  # which a question's history does without

        names, rows = self._fetch(query, values)
        return pd.DataFrame.from_records(rows, columns=names)

    def _next_id(self, table: str) -> int:
        """Writers take turns, so no sequence is needed, and a bank's rows can be copied between databases."""
        return int(self._value(f"SELECT COALESCE(MAX(id), 0) + 1 FROM {table}"))

    def _add(self, table: str, /, **values: object) -> int:
        number = self._next_id(table)
        self._insert(table, [{"id": number, **values}])
        return number

    def _save(self, table: str, rows: list[Row]) -> None:
        """Adds each row, or overwrites the one that has its id."""
        if rows:
            insert = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES ({', '.join(f':{name}' for name in rows[0])})"
            update = ", ".join(f"{name} = excluded.{name}" for name in rows[0] if name != "id")
            self._connection.execute(text(f"{insert} ON CONFLICT (id) DO UPDATE SET {update}"), rows)

    def _clear_outdated(self, table: str, columns: Sequence[str], rows: list[Any], item_ids: Ids = None) -> list[Any]:
        """Deletes what differs from `rows`, which open with a version's id, and gives those that are then lacking."""
        query = f"SELECT {', '.join(columns)} FROM {table} WHERE {self._of_versions(item_ids)}"
        changed = {row[0] for row in set(rows).symmetric_difference(self._tuples(query, item_ids=item_ids))}
        self._run(f"DELETE FROM {table} WHERE {self._among('version_id', 'changed')}", changed=list(changed))
        return [row for row in rows if row[0] in changed]

    def _insert(self, table: str, rows: list[Row]) -> None:
        if rows:
            self._insert_columns(table, {name: [row[name] for row in rows] for name in rows[0]})

    def _insert_frame(self, table: str, frame: pd.DataFrame) -> None:
        if len(frame):
            self._insert_columns(table, {name: frame[name].tolist() for name in frame.columns})

    def _insert_columns(self, table: str, columns: Mapping[str, list[Any]]) -> None:
        """In bulk, by each driver's quickest way. NaN is stored as NULL."""
        bank, target = self._connection, f"{table} ({', '.join(columns)})"
        cells = ([cell if cell == cell else None for cell in column] for column in columns.values())
        records = list(zip(*cells, strict=True))
        if self._is_sqlite:
            bank.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", records)
            return
        with self._by_the_driver(), bank.connection.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for record in records:
                copy.write_row(record)

    @contextmanager
    def _by_the_driver(self) -> Iterator[None]:
        """Its errors are raised as SQLAlchemy would have raised them."""
        driver_error = self._connection.dialect.loaded_dbapi.Error
        try:
            yield
        except driver_error as error:
            raise DBAPIError.instance(None, None, error, driver_error) from None


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S")


def tested_by(audit: int | None) -> str:
    """Its sittings may also have results in the contrasts of other audits."""
    own = "SELECT contrast_id FROM audit_contrasts WHERE audit_id = :audit"
    return "TRUE" if audit is None else f"contrast_id IN ({own})"


def in_audit(audit: int | None, column: str = "sitting_id") -> str:
    return "TRUE" if audit is None else f"{column} IN (SELECT sitting_id FROM audit_sittings WHERE audit_id = :audit)"
