"""The schema's metadata, and the kinds of column that its tables share."""

from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Index, Integer, Text

from likelens.app.errors import DatabaseDamaged
from likelens.app.storage.statements import as_json


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that both databases give back exactly what they were given."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return as_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        try:
            return None if value is None else orjson.loads(value)
        except orjson.JSONDecodeError as error:
            raise DatabaseDamaged("A value in the database is damaged. `likelens check` names it.") from error


Serial = BigInteger().with_variant(Integer, "sqlite")
schema = sa.MetaData()


def owner(name: str, target: str, **options: Any) -> Column[Any]:
    """Make a foreign key whose row is deleted with its target."""
    return Column(name, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def index_where_set(table: str, column: str) -> Index:
    is_set = sa.text(f"{column} IS NOT NULL")
    return Index(f"ix_{table}_{column}", column, sqlite_where=is_set, postgresql_where=is_set)
