"""Sharing pgbouncer's 20 server connections among processes, each of which a `Runtime` stands for."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from likelens.app.runtime import Runtime
from likelens.app.settings import Settings
from likelens.app.storage import postgres as pool
from tests.support.postgres import pgbouncer
from tests.support.service import PATIENCE, eventually


@pytest.fixture
def start(postgres, tmp_path):
    with ExitStack() as stack:
        url = stack.enter_context(pgbouncer(postgres))
        yield lambda **more: stack.enter_context(
            Runtime(Settings(data_dir=tmp_path, database_url=url, **more))
        )


def call(runtime, seconds=0.02):
    with runtime.database.read() as connection:
        connection.exec_driver_sql(f"SELECT pg_sleep({seconds})")
        return connection.connection.driver_connection


def burst(runtime):
    """Make 40 calls at once, and return the connections that they used."""
    with ThreadPoolExecutor(40) as threads:
        return set(threads.map(call, [runtime] * 40))


def test_connections_are_limited_and_idle_ones_make_way_for_other_processes(start, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.3)
    runtimes = [start(database_connections=6), start(), start(), start()]
    for runtime in [*runtimes, runtimes[0]]:
        used = burst(runtime)
    eventually(lambda: all(connection.closed for connection in used))
    monkeypatch.setattr(pool, "IDLE_SECONDS", PATIENCE)
    assert len(burst(runtimes[0])) <= 6


def test_a_connection_that_holds_a_lock_is_not_idle(start, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.05)
    runtime = start()
    with runtime.lock("any"):
        used = burst(runtime)
        eventually(lambda: all(connection.closed for connection in used))
        with runtime.database.read() as connection:
            held = "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database"
            held += " WHERE locktype = 'advisory' AND datname = current_database()"
            assert connection.exec_driver_sql(held).scalar() == 1


def test_a_process_that_is_never_idle_also_makes_way(start, monkeypatch):
    def keep_busy():
        while not done.is_set():
            call(busy, 0.1)

    monkeypatch.setattr(pool, "IDLE_SECONDS", 1)
    monkeypatch.setattr(pool, "LIFETIME_SECONDS", 0.5)
    busy, done = start(database_connections=20), threading.Event()
    with ThreadPoolExecutor(40) as threads:
        load = [threads.submit(keep_busy) for _ in range(40)]
        try:
            eventually(lambda: busy.database.engine.pool.checkedout() == 20)
            assert not start().has_collection("c")
        finally:
            done.set()
    assert not any(each.exception() for each in load)
