"""The part of `check` that looks for damage in SQLite's file. Postgres looks after its own pages."""

from collections.abc import Iterator

import orjson
import sqlalchemy as sa

from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.storage.tables import Json, schema


def database_findings(runtime: Runtime, *, quick: bool) -> Iterator[Finding]:
    if runtime.database.is_sqlite:
        with runtime.database.read() as connection:
            try:
                damage = next(_damage(connection, quick), None)
            except sa.exc.DatabaseError as error:
                damage = str(error.orig)
        if damage:
            detail = f"The database file is damaged ({' '.join(damage.split())}). Restore an export."
            yield Fault("database", None, None, detail), None


def _damage(connection: sa.Connection, quick: bool) -> Iterator[str]:
    """SQLite has no checksums. It can compare indexes with their tables, but cannot judge a value."""
    verdict = connection.exec_driver_sql(f"PRAGMA {'quick' if quick else 'integrity'}_check(1)").scalar()
    if verdict != "ok":
        yield str(verdict)
    columns = (each for table in schema.tables.values() for each in table.c if isinstance(each.type, Json))
    for column in () if quick else columns:
        owner = column.table.c.get("id", column.table.c[0])
        for id, value in connection.execute(
            sa.select(owner, sa.cast(column, sa.LargeBinary)).where(column.is_not(None))
        ):
            try:
                orjson.loads(value)
            except orjson.JSONDecodeError:
                yield f"{column} of {id!r} cannot be read"
