"""The tables of recent searches and their pages. All of it expires, and what has marks is also kept in `tables`.

Every search writes here. SQLite has one writer at a time, so there these tables get a file of their own, and no
search waits for an import. They have no migrations: they are brought up to date when they are opened.
"""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from likelens.app.storage.database import Database
from likelens.app.storage.migrate import use_write_ahead_log
from likelens.app.storage.tables import Json, searches

_IF_DAMAGED = (
    "The file of recent searches is damaged. Stop the service, and delete the database's files whose names "
    "have `-searches`. They hold no marks."
)

recent_schema = sa.MetaData()

recent_searches = Table(
    "recent_searches",
    recent_schema,
    Column("id", Text, primary_key=True),
    Column("lens_id", BigInteger, nullable=False),
    *(Column(column.name, column.type, nullable=column.nullable) for column in searches.c[2:]),
    Column("collection_uid", Text, nullable=False),
    Column("lens", Text, nullable=False),
)

pages = Table(  # what each cursor has already shown
    "pages",
    recent_schema,
    Column("search_id", sa.ForeignKey(recent_searches.c.id, ondelete="CASCADE"), primary_key=True),
    Column("id", Text, primary_key=True),
    Column("previous", Text),
    Column("options", Json, nullable=False),  # `null` for those of the previous page, or of the search
    Column("shown", LargeBinary, nullable=False),  # keys, as little-endian int64
    sqlite_with_rowid=False,
)

rate_limits = Table(  # see queries/auth/rate_limits.py
    "rate_limits",
    recent_schema,
    Column("bucket", Text, primary_key=True),
    Column("until", sa.Double, nullable=False),
)


def open_recent_searches(database: Database) -> Database:
    """Open the database of recent searches, and create its tables if need be. On Postgres it is the main one."""
    recent_database = database
    if database.is_sqlite:
        # Without a small cache, each connection would come to hold 2 MB of pages that it never reads again.
        recent_database = Database(
            Path(f"{database.engine.url.database}-searches"), _IF_DAMAGED, ["cache_size=64"]
        )
    with recent_database.read() as connection:
        if _is_current(connection):
            return recent_database
    if recent_database.is_sqlite:
        use_write_ahead_log(recent_database, page_bytes=4_096)
    with recent_database.write() as connection:
        recent_schema.create_all(connection)
        if not _is_current(connection):
            connection.exec_driver_sql("ALTER TABLE recent_searches ADD COLUMN key_id TEXT")
    return recent_database


def _is_current(connection: sa.Connection) -> bool:
    found = sa.inspect(connection)
    columns = (
        found.get_columns(recent_searches.name) if all(map(found.has_table, recent_schema.tables)) else []
    )
    return any(column["name"] == "key_id" for column in columns)


def stored_bytes(connection: sa.Connection) -> int:
    """Read how much disk space these tables take."""
    if connection.dialect.name == "sqlite":
        used = "(page_count - freelist_count) * page_size"
        used += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    else:
        used = " + ".join(f"pg_total_relation_size('{name}')" for name in recent_schema.tables)
    return int(connection.execute(sa.text(f"SELECT {used}")).scalar_one())
