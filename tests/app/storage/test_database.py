import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.resources import files

import psycopg
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from likelens.app.errors import DatabaseDamaged, DiskFull
from likelens.app.runtime import Runtime
from likelens.app.settings import Settings
from likelens.app.storage.database import Database
from likelens.app.storage.migrate import REVISION
from likelens.app.storage.recent_searches import recent_schema
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import collections, images, schema
from likelens.core.errors import LikelensError, Unavailable
from tests.support.library import sql
from tests.support.pictures import jpeg
from tests.support.service import C, Service, ids, ok
from tests.support.stored import RELEASES, require_as_it_was


def test_the_migrations_give_the_tables_of_the_code(service):
    assert ScriptDirectory(str(files("likelens.migrations"))).get_current_head() == REVISION
    with service.runtime.database.read() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), schema)
    assert [
        each
        for each in differences
        if not each[0].startswith("remove_")
        or not (each[1].name in recent_schema.tables or "image_terms" in each[1].name)
    ] == []


def test_the_first_format_is_migrated_with_its_data(bare_place, tmp_path):
    release, released = RELEASES / "0.1.0", tmp_path / "released.db"
    with tarfile.open(release / "data.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    file = bare_place["data_dir"] / "likelens.db"
    file.rename(released)
    source, target, old = Database(released), Database(bare_place["database_url"] or file), sa.MetaData()
    with source.read() as rows, target.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(files("likelens.migrations")))
        command.upgrade(config, "0001")
        old.reflect(rows, only=lambda name, _: name != "alembic_version")
        for table in old.sorted_tables:
            if values := rows.execute(table.select()).mappings().all():
                connection.execute(table.insert(), values)
            if not target.is_sqlite and (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
    source.close()
    target.close()
    service = Service(**bare_place)
    require_as_it_was(service, release)
    service.stop()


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


def test_a_failed_write_is_undone_and_a_snapshot_sees_no_later_write(service):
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


@pytest.mark.parametrize("others", [0, 8])
def test_a_half_read_result_does_not_hold_later_reads_to_its_moment(service, others):
    service.create("vectors", dimensions=2)
    service.put({str(n): (1, n) for n in range(50)})
    database = service.runtime.database
    with ExitStack() as reading:
        connections = [reading.enter_context(database.snapshot()) for _ in range(1 + others)]
        results = [each.execute(sa.select(images).execution_options(yield_per=2)) for each in connections]
        assert all(next(result).id == "0" for result in results)
    service.put({"new": (1, 1)})
    with ExitStack() as reading:
        connections = [reading.enter_context(database.read()) for _ in range(2 + others)]
        assert {each.scalar(sa.select(collections.c.size)) for each in connections} == {51}


def test_a_connection_that_dies_as_its_block_ends_is_no_error(postgres, tmp_path, caplog):
    with Runtime(Settings(data_dir=tmp_path, database_url=postgres.new_database())) as runtime:
        with runtime.database.snapshot() as dying, runtime.database.read() as other:
            process = dying.scalar(sa.text("SELECT pg_backend_pid()"))
            assert other.scalar(sa.text(f"SELECT pg_terminate_backend({process}, 60000)"))
        assert not runtime.has_collection("c")
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_a_list_may_have_any_length_and_any_text(service):
    service.create("vectors", dimensions=2)
    odd = ['"', "\\", "'); --", "%(ids)s", ":ids", "{a,b}", "null", "1", "1.0", "é", "😀"]
    service.put(dict.fromkeys(odd, (1, 0)))
    with service.runtime.database.read() as connection:
        keys = dict(map(tuple, connection.execute(sa.select(images.c.id, images.c.key))))

        def found(column, values):
            return sorted(connection.scalars(sa.select(images.c.id).where(in_list(column, values))))

        for id in odd:
            assert found(images.c.id, [id, "other"]) == found(images.c.key, [keys[id], 2**62]) == [id]
        assert found(images.c.id, []) == found(images.c.key, []) == []
        assert found(images.c.key, range(100_000)) == sorted(odd)


def test_a_full_disk_is_told_by_its_error_code(service):
    database = service.runtime.database
    with pytest.raises(DiskFull), database.write() as connection:
        if database.is_sqlite:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
            connection.exec_driver_sql("INSERT INTO installation VALUES (hex(zeroblob(100000)))")
        else:
            connection.exec_driver_sql("DO $$ BEGIN RAISE 'kein Platz' USING ERRCODE = 'disk_full'; END $$")


def test_text_that_is_not_utf8_counts_as_damage(sqlite_service):
    sqlite_service.create()
    sql(sqlite_service, "UPDATE collections SET uid = CAST(x'ff' AS TEXT)")
    with pytest.raises(DatabaseDamaged, match="Restore an export"):
        sqlite_service.runtime.collection("c")


def test_larger_calls_need_no_further_statements(sqlite_service, request):
    """Each connection keeps its statements, so new ones would make memory grow for as long as calls differ."""
    service, statements = sqlite_service, set()
    listener = sa.Engine, "before_cursor_execute", lambda *given: statements.add(given[2])
    sa.event.listen(*listener)
    request.addfinalizer(lambda: sa.event.remove(*listener))
    service.create()

    def work(count):
        names = [f"{count}-{n}" for n in range(count)]
        for seed, name in enumerate(names * 2):
            ok(service.upload(jpeg(seed), name), 201 if seed < count else 200)
        page = service.search(like=names[:1], collapse_copies=True)
        service.feedback(page, relevant=ids(page))
        service.feedback(page, unmark=ids(page))
        ok(service.http.get(f"{C}/duplicates"))
        ok(service.http.post(f"{C}/images/delete", json={"ids": names[1:]}))

    work(3)
    work(4)
    known = set(statements)
    work(9)
    assert statements == known


def test_a_database_from_a_newer_release_is_left_alone(service):
    with service.runtime.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Unavailable, match="newer likelens"):
        Runtime(service.settings)


def test_a_database_that_cannot_be_used_says_why_at_the_start(postgres, tmp_path):
    url = postgres.new_database()
    name = sa.make_url(url).database
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE USER {name}")
        admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        for encoding in ("LATIN1", "SQL_ASCII"):
            admin.execute(f"CREATE DATABASE {name}_{encoding} ENCODING '{encoding}' TEMPLATE template0")
    for wrong, cause in {
        url.replace(name, "typo"): '"typo" does not exist',
        url.replace("test@", f"{name}:secret@"): "permission denied for schema",
        f"{url}&ssl=true": 'option "ssl"',
        url.replace(name, f"{name}_latin1"): "not UTF8",
        url.replace(name, f"{name}_sql_ascii"): "not UTF8",
        f"sqlite:///{tmp_path}/nowhere/likelens.db": "unable to open",
    }.items():
        with pytest.raises(LikelensError, match=cause) as raised:
            Runtime(Settings(data_dir=tmp_path, database_url=wrong))
        assert "secret" not in str(raised.value)
