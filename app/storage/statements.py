"""Statements that are compiled once and then handed straight to the driver.

Executing through SQLAlchemy costs several times what SQLite needs for a small statement. That matters for
the few that every search runs, and for rows written by the million. Values are not converted: JSON goes in
and comes out as text.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

_ROWS_A_STATEMENT = (200, 20, *range(8, 0, -1))


class Statement:
    def __init__(self, select: sa.ClauseElement) -> None:
        """All values must be named parameters."""
        self._select = select
        self._sql: dict[str, str] = {}

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = (
            driver_of(connection).execute(self._compiled(connection), values).fetchall()
        )
        return rows

    def _compiled(self, connection: sa.Connection) -> str:
        name = connection.dialect.name
        if name not in self._sql:
            dialect = sqlite.dialect(paramstyle="named") if name == "sqlite" else connection.dialect
            self._sql[name] = str(self._select.compile(dialect=dialect))
        return self._sql[name]


class Insert:
    """Inserts many rows a statement, which is several times quicker than one by one."""

    def __init__(self, table: sa.Table, unique: Sequence[str] = ()) -> None:
        """With `unique`, the row that has the same values there is overwritten. Its key stays."""
        self._table = table
        self._unique = unique
        self._sql = lru_cache(64)(self._compile)

    def run(self, connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """The rows have the same columns."""
        if rows:
            self.run_tuples(connection, tuple(rows[0]), list(map(itemgetter(*rows[0]), rows)))

    def run_tuples(
        self, connection: sa.Connection, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
    ) -> None:
        done = 0
        while done < len(rows):
            # Few distinct lengths, since each is compiled, and kept, by the database.
            count = next(count for count in _ROWS_A_STATEMENT if count <= len(rows) - done)
            values = list(chain.from_iterable(rows[done : done + count]))
            driver_of(connection).execute(self._sql(connection.dialect, columns, count), values)
            done += count

    def _compile(self, dialect: sa.Dialect, columns: tuple[str, ...], count: int) -> str:
        def listed(names: Iterable[str], form: str = "{0}") -> str:
            return ", ".join(form.format(dialect.identifier_preparer.quote(name)) for name in names)

        row = ", ".join(["?" if dialect.name == "sqlite" else "%s"] * len(columns))
        sql = f"INSERT INTO {self._table.name} ({listed(columns)}) VALUES {', '.join([f'({row})'] * count)}"
        if not self._unique:
            return sql
        others = [
            each.name for each in self._table.c if each.name not in self._unique and not each.primary_key
        ]
        return (
            f"{sql} ON CONFLICT ({listed(self._unique)}) DO UPDATE SET {listed(others, '{0} = excluded.{0}')}"
        )


def in_list(
    column: sa.Column[Any], values: Iterable[int | str] | sa.BindParameter[str]
) -> sa.ColumnElement[bool]:
    """`IN`, for any number of values. They go as one parameter, a JSON list.

    With a parameter for each, every length would be another statement, which each connection compiles and keeps.
    """
    listed = values if isinstance(values, sa.BindParameter) else sa.literal(as_json(list(values)))
    return _InList(column, listed).as_comparison(1, 2)


class _InList(sa.FunctionElement[bool]):
    inherit_cache = True


@compiles(_InList)
def _compile_in_list(element: _InList, compiler: SQLCompiler, **options: Any) -> str:
    column, listed = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({listed}))"
    kind = next(iter(element.clauses)).type.compile(compiler.dialect)
    return f"{column} = ANY(ARRAY(SELECT value::{kind} FROM json_array_elements_text({listed}::json)))"


def as_json(value: Any) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def driver_of(connection: sa.Connection) -> Any:
    return connection.connection.dbapi_connection
