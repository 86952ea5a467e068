"""New databases as copies of one that was migrated, since migrating would take longer than most tests."""

import secrets
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from likelens.app.storage.database import Database
from likelens.app.storage.migrate import migrate
from likelens.app.storage.tables import schema


def prepare_folder(data_dir):
    """Put a migrated SQLite database into a data folder that has none, and return the folder."""
    if not any(data_dir.glob("likelens.db*")):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / "likelens.db").write_bytes(_sqlite_template())
        _give_own_id(data_dir / "likelens.db")
    return data_dir


def migrated_database(postgres):
    """Make a migrated database on a Postgres server, and return its URL."""
    url = postgres.new_database(_postgres_template(postgres))
    _give_own_id(url)
    return url


@cache
def _sqlite_template():
    with tempfile.TemporaryDirectory() as folder:
        return _migrated(Path(folder, "likelens.db")).read_bytes()


@cache
def _postgres_template(postgres):
    return _migrated(postgres.new_database())


def _migrated(target):
    with closing(Database(target)) as database:
        migrate(database)
    return target


def _give_own_id(target):
    with closing(Database(target)) as database, database.write() as connection:
        connection.execute(schema.tables["installation"].update().values(id=secrets.token_hex(16)))
