from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from likelens.app.runtime import Runtime
from likelens.app.storage.jottings import jotted
from likelens.app.storage.migrate import REVISION
from likelens.app.storage.tables import collections, schema
from likelens.core.errors import Unavailable


def test_the_migrations_give_the_tables_of_the_code(service):
    assert ScriptDirectory(str(files("likelens.migrations"))).get_current_head() == REVISION
    with service.runtime.database.read() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), schema)
    assert [
        each for each in differences if each[0] != "remove_table" or each[1].name not in jotted.tables
    ] == []


def test_writers_in_two_processes_lose_no_update(service):
    service.create()

    def increment(database):
        for _ in range(25):
            with database.write() as connection:
                size = connection.scalar(sa.select(collections.c.size))
                connection.execute(collections.update().values(size=size + 1))

    with Runtime(service.settings) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [service.runtime.database, other.database] * 2))
    assert service.count() == 100


def test_a_failed_write_is_undone_and_a_snapshot_stands_still(service):
    service.create()
    database, size = service.runtime.database, sa.select(collections.c.size)
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        connection.execute(collections.update().values(size=5))
        raise ZeroDivisionError
    with database.snapshot() as reader:
        assert reader.scalar(size) == 0
        with database.write() as connection:
            connection.execute(collections.update().values(size=7))
        assert reader.scalar(size) == 0
    assert service.count() == 7


def test_a_database_from_a_newer_release_is_left_alone(service):
    with service.runtime.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match="newer likelens"):
        Runtime(service.settings)
