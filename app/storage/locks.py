"""Named locks that hold for every process on the database, and end with their holder."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from weakref import WeakValueDictionary

import sqlalchemy as sa
from filelock import FileLock, Timeout

from likelens.app.errors import Conflict
from likelens.app.storage.database import Database

_THREAD_LOCKS: WeakValueDictionary[tuple[Database, str], threading.Lock] = WeakValueDictionary()


class Busy(Conflict):
    """Another process holds the lock, and the caller would not wait."""


@contextmanager
def hold(database: Database, data_dir: Path, name: str, *, wait: bool) -> Iterator[None]:
    """Hold a named lock: a file lock with SQLite, an advisory lock with Postgres. Without `wait`, may raise `Busy`."""
    busy = Busy("Another process is at the same work. Try again when it has finished.")
    if database.is_sqlite:
        try:
            held = FileLock(data_dir / "locks" / name).acquire(timeout=-1 if wait else 0)
        except Timeout:
            raise busy from None
        with held:
            yield
        return
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])
    # One thread waits with a connection. If all did, none might be left for the holder's work.
    thread_lock = _THREAD_LOCKS.setdefault((database, name), threading.Lock()) if wait else nullcontext()
    with thread_lock, database.read() as connection:
        if wait:
            connection.execute(sa.select(sa.func.pg_advisory_lock(number)))
        elif not connection.scalar(sa.select(sa.func.pg_try_advisory_lock(number))):
            raise busy
        try:
            yield
        finally:
            connection.execute(sa.select(sa.func.pg_advisory_unlock(number)))
