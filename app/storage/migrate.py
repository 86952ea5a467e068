"""Migrating a database to this release's schema."""

from importlib.resources import files

import sqlalchemy as sa
from filelock import FileLock

from likelens.app.errors import DatabaseDamaged, DatabaseDown
from likelens.app.storage.database import DAMAGED, Connection, Database
from likelens.core.errors import BadInput, Unavailable

REVISION = "0013"
"""The newest migration. Knowing it spares most starts the import of Alembic."""


def migrate(database: Database) -> None:
    """Apply the missing migrations, all or none. Several processes may call this at once."""
    try:
        if database.is_sqlite:
            database.files.require_no_orphaned_log()
        _migrate(database)
        if database.is_sqlite:
            database.files.watch()
    except UnicodeDecodeError as error:  # SQLite's own message quoted a corrupt schema
        raise DatabaseDamaged(DAMAGED) from error
    except (DatabaseDown, sa.exc.DBAPIError) as error:
        # This is a process's first use of the database, so the operator needs the driver's own words.
        cause = getattr(error, "orig", None) or getattr(error.__cause__, "orig", error.__cause__) or error
        reason = str(cause).strip().partition("\n")[0].rstrip(".")
        what = "that it is up, and LIKELENS_DATABASE_URL"
        if database.is_sqlite:
            what = "its folder, and the room on its disk"
        raise DatabaseDown(f"The database cannot be used: {reason}. Check {what}.") from error


def _migrate(database: Database) -> None:
    with database.read() as connection:
        if (found := _revision(connection)) == REVISION:
            return
        if not (found or database.is_sqlite) and connection.scalar(sa.text("SHOW server_encoding")) != "UTF8":
            raise BadInput(
                "The database's encoding is not UTF8. Make one with CREATE DATABASE ... ENCODING 'UTF8'."
            )

    from alembic import command
    from alembic.config import Config

    if database.is_sqlite:
        use_write_ahead_log(database, page_bytes=16_384)  # several vectors a page
    with database.write() as connection:
        _revision(connection)  # a later release may have come first
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(files("likelens.migrations")).replace("%", "%%"))
        command.upgrade(config, "head")


def use_write_ahead_log(database: Database, page_bytes: int) -> None:
    """Set a new SQLite file's page size and journal mode, under a lock: SQLite would fail instead of waiting."""
    with FileLock(f"{database.engine.url.database}-lock"), database.read() as connection:
        connection.exec_driver_sql(f"PRAGMA page_size={page_bytes}")
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def require_current(database: Database) -> None:
    """Raise `Unavailable` if the database was upgraded, emptied or swapped under this running process."""
    with database.read() as connection:
        if _revision(connection) != REVISION:
            raise Unavailable("The database is not the one that this process started with. Restart it.")


def _revision(connection: Connection) -> str | None:
    """Read the schema's revision. Raises `Unavailable` for one from a later release."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    found: str | None = connection.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()
    if found is not None and found > REVISION:
        raise Unavailable(
            f"The database was written by a newer likelens (format {found}; this one reads up to "
            f"{REVISION}). Upgrade likelens. Nothing was changed."
        )
    return found
