"""Statements that are compiled once and then handed straight to the driver.

Executing through SQLAlchemy costs several times what SQLite needs for a small statement. That matters for
the few that every search runs, and for rows written by the million. Values are not converted: JSON goes in
and comes out as text.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


class Statement:
    def __init__(
        self, build: Callable[[str], sa.ClauseElement], columns: Sequence[str] | None = None
    ) -> None:
        """`build` is given the dialect's name; all values must be named parameters. `columns` are an insert's."""
        self._build = build
        self._columns = columns
        self._sql: dict[str, str] = {}

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        cursor = driver_of(connection).execute(self._compiled(connection), values)
        return cursor.fetchall() if cursor.description else []

    def run_many(self, connection: sa.Connection, rows: Iterable[Mapping[str, Any]]) -> None:
        driver_of(connection).cursor().executemany(self._compiled(connection), rows)

    def _compiled(self, connection: sa.Connection) -> str:
        name = connection.dialect.name
        if name not in self._sql:
            dialect = sqlite.dialect(paramstyle="named") if name == "sqlite" else connection.dialect
            self._sql[name] = str(self._build(name).compile(dialect=dialect, column_keys=self._columns))
        return self._sql[name]


def upsert(table: sa.Table, unique: Sequence[str], columns: Sequence[str] | None = None) -> Statement:
    """Inserts `columns` (default: all), or overwrites the row with the same `unique` ones. Its key stays."""

    def build(dialect: str) -> sa.ClauseElement:
        insert = (sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)).inline()
        others = [column.name for column in table.c if column.name not in unique and not column.primary_key]
        return insert.on_conflict_do_update(
            index_elements=unique, set_={n: insert.excluded[n] for n in others}
        )

    return Statement(build, columns)


def as_json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def driver_of(connection: sa.Connection) -> Any:
    return connection.connection.dbapi_connection
