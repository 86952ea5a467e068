"""Building blocks for queries: bulk inserts, `IN` with long lists, and selections of rows to delete."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

_ROWS_PER_STATEMENT = (200, 20, 4, 1)
"""Few distinct lengths, since a connection compiles and keeps a statement for each."""


class Rows(NamedTuple):
    """Some rows of a table, for `Database.delete_in_batches`."""

    key: sa.Column[Any]
    """A column that is unique among them."""
    condition: sa.ColumnElement[bool]


class Insert:
    """A bulk insert or upsert with many rows to a statement, which is several times faster than `executemany`.

    Values go to the driver unconverted, so JSON must be passed through `as_json`.
    """

    def __init__(self, table: sa.Table, unique: Sequence[str] = (), kept: Sequence[str] = ()) -> None:
        """With `unique`, a row that has the same values there is overwritten, but for its primary key and `kept`."""
        self._table = table
        self._unique = unique
        self._kept = {*unique, *kept, *table.primary_key.columns.keys()}
        self._sql = lru_cache(64)(self._compile)

    def run(self, connection: sa.Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert rows that all have the same columns."""
        if rows:
            self.run_tuples(connection, tuple(rows[0]), list(map(itemgetter(*rows[0]), rows)))

    def run_tuples(
        self, connection: sa.Connection, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
    ) -> None:
        """Insert rows whose values are in the order of `columns`."""
        done = 0
        for count in _ROWS_PER_STATEMENT:
            while done + count <= len(rows):
                values = tuple(chain.from_iterable(rows[done : done + count]))
                connection.exec_driver_sql(self._sql(connection.dialect, columns, count), values)
                done += count

    def _compile(self, dialect: sa.Dialect, columns: tuple[str, ...], count: int) -> str:
        def listed(names: Iterable[str], form: str = "{0}") -> str:
            return ", ".join(form.format(dialect.identifier_preparer.quote(name)) for name in names)

        row = ", ".join(["?" if dialect.name == "sqlite" else "%s"] * len(columns))
        sql = f"INSERT INTO {self._table.name} ({listed(columns)}) VALUES {', '.join([f'({row})'] * count)}"
        if not self._unique:
            return sql
        others = [each.name for each in self._table.c if each.name not in self._kept]
        return (
            f"{sql} ON CONFLICT ({listed(self._unique)}) DO UPDATE SET {listed(others, '{0} = excluded.{0}')}"
        )


def in_list(
    column: sa.ColumnClause[Any], values: Iterable[int | str] | sa.BindParameter[str]
) -> sa.ColumnElement[bool]:
    """Build an `IN` condition for any number of values. They go as one parameter, a JSON list.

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
    """Serialise a value for a JSON column. None stays SQL's NULL."""
    return None if value is None else orjson.dumps(value).decode()
