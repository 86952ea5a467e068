"""Connections and transactions that behave alike on SQLite and Postgres."""

import select
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from likelens.app.errors import Conflict, DatabaseDamaged, DatabaseDown, DiskFull
from likelens.app.storage import sqlite
from likelens.app.storage.statements import driver_of
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput, Unavailable

Item = TypeVar("Item")
Connection: TypeAlias = sa.Connection
"""An open connection. Outside this package it is only passed on, to the functions of `queries`."""
Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Select: TypeAlias = sa.Select[*tuple[Any, ...]]

WAIT_SECONDS = 60
_BEGIN_IN_TURN = f"BEGIN; SELECT pg_advisory_xact_lock({int.from_bytes(b'likelens')})"
_KEPT_AT_HAND = 4
_SIGNS_OF_DAMAGE = ("Could not decode", "no such column", "no such table")
_READ_ONLY = "25006"
RESTORE = "The database file is damaged. Restore an export into an empty data folder."
_SQLITE_OPTIONS = {"timeout": WAIT_SECONDS, "factory": sqlite.Connection}
_POSTGRES_OPTIONS = {
    "client_encoding": "utf8",
    # So that a server that has vanished from the network is given up:
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "tcp_user_timeout": 1000 * WAIT_SECONDS,
}


class Database:
    """Writers take turns, on Postgres too, so a write sees no other write and changes commit in order."""

    def __init__(self, url: str | sa.URL, if_damaged: str = RESTORE) -> None:
        self._if_damaged = if_damaged
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError) as error:
            raise BadInput("LIKELENS_DATABASE_URL is not a URL like postgresql://user@host/name.") from error
        if parsed.drivername == "postgres":  # as hosting services spell it
            parsed = parsed.set(drivername="postgresql")
        backend = parsed.get_backend_name()
        if backend not in ("sqlite", "postgresql"):
            raise BadInput(f"LIKELENS_DATABASE_URL names {backend}; use sqlite or postgresql.")
        self.is_sqlite = backend == "sqlite"
        try:
            # Transactions are begun below, because neither driver's own way fits.
            self.engine = sa.create_engine(
                parsed,
                isolation_level="AUTOCOMMIT",
                pool_size=32,
                max_overflow=48 if self.is_sqlite else 8,
                pool_use_lifo=True,
                hide_parameters=True,
                connect_args=_SQLITE_OPTIONS if self.is_sqlite else _POSTGRES_OPTIONS,
            )
        except ImportError as error:
            raise Unavailable("Postgres needs an extra: install likelens[postgres].") from error
        self.files = sqlite.Files(parsed.database or "")
        if self.is_sqlite:
            sa.event.listen(self.engine, "do_connect", lambda *_: self.files.require_in_place())
        else:
            sa.event.listen(self.engine, "connect", _prefer_indexes)
            sa.event.listen(self.engine, "checkout", _require_open)
        self._turn = threading.Lock()
        self._at_hand = deque[sa.Connection]()
        """Taking a connection from the pool costs more than a small read of SQLite."""
        self._writer = deque[sa.Connection]()
        """One is enough, and then only that one holds the statements of writes, each with its last values."""
        self._driver: Any = self.engine.dialect.loaded_dbapi

    def read(self) -> AbstractContextManager[sa.Connection]:
        """For reads that need not agree with each other."""
        return self._lend(self._at_hand)

    @contextmanager
    def _lend(self, kept: deque[sa.Connection]) -> Iterator[sa.Connection]:
        try:
            try:
                connection = kept.pop()
            except IndexError:
                connection = self.engine.connect()
            try:
                yield connection
            except self._driver.OperationalError:  # which SQLAlchemy did not see
                connection.invalidate()
                raise
            finally:
                self._take_back(connection, kept)
        except (sa.exc.IntegrityError, self._driver.IntegrityError) as error:
            raise Conflict("What this call refers to was deleted meanwhile. Nothing was stored.") from error
        except (sa.exc.OperationalError, self._driver.OperationalError, sa.exc.TimeoutError) as error:
            if "disk is full" in str(error) or "No space left" in str(error):
                raise DiskFull("The database's disk is full. Nothing was stored.") from error
            if "disk I/O error" in str(error):  # which is also what SQLite calls a quota
                raise DatabaseDown("The database cannot use its disk, which may be full.") from error
            if self.is_sqlite and any(sign in str(error) for sign in _SIGNS_OF_DAMAGE):
                raise DatabaseDamaged(self._if_damaged) from error
            raise DatabaseDown("The database does not answer. Try again shortly.") from error
        except (sa.exc.DatabaseError, self._driver.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            if getattr(cause, "sqlstate", None) == _READ_ONLY:
                raise self._read_only() from error
            if type(cause) is not sqlite3.DatabaseError:
                raise
            raise DatabaseDamaged(self._if_damaged) from error

    def _take_back(self, connection: sa.Connection, kept: deque[sa.Connection]) -> None:
        try:
            if not connection.invalidated:
                driver_of(connection).rollback()
        except self._driver.Error:  # the server has gone since the block's last statement
            connection.invalidate()
        if self.is_sqlite and len(kept) < _KEPT_AT_HAND and not connection.invalidated:
            kept.append(connection)
        else:
            connection.close()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """For reads that all see one moment."""
        begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self.read() as connection:
            driver_of(connection).execute(begin)
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is on the disk when the block ends. Do slow work before it."""
        begin = ["PRAGMA synchronous=FULL", "BEGIN IMMEDIATE"] if self.is_sqlite else [_BEGIN_IN_TURN]
        with self._transaction(self._turn, *begin) as connection:
            yield connection
            self.files.require_in_place()

    def write_unsynced(self) -> AbstractContextManager[sa.Connection]:
        """A transaction that outlives a killed process, but reaches the disk only with the next `write`.

        For rows that nobody else writes, and whose loss in a power cut costs nothing.
        """
        if self.is_sqlite:
            return self._transaction(self._turn, "PRAGMA synchronous=NORMAL", "BEGIN IMMEDIATE")
        return self._transaction(nullcontext(), "BEGIN; SET LOCAL synchronous_commit = off")

    @contextmanager
    def _transaction(self, turn: AbstractContextManager[Any], *begin: str) -> Iterator[sa.Connection]:
        with Stage("write"), turn, self._lend(self._writer) as connection:
            for statement in begin:
                driver_of(connection).execute(statement)
            yield connection
            driver_of(connection).commit()  # else it is rolled back

    def close(self) -> None:
        for kept in (self._at_hand, self._writer):
            while kept:
                kept.pop().close()
        self.engine.dispose()
        self.files.close()

    def require_writable(self) -> None:
        if self.is_sqlite:
            self.files.require_in_place()
            return
        with self.read() as connection:
            read_only = connection.scalar(sa.text("SHOW transaction_read_only"))
        if read_only == "on":
            raise self._read_only()

    def _read_only(self) -> DatabaseDown:
        self.engine.dispose()  # its connections would stay with the old setting, or the old primary
        return DatabaseDown("The database is read-only, as a standby is. Nothing was stored.")


def _prefer_indexes(connection: Any, _: object) -> None:
    """Postgres keeps a plan that it made for a small table, and would read all of a grown one for each row.

    The first setting inflates the cost of the scans that remain, which would have them compiled.
    """
    connection.execute("SET enable_seqscan = off; SET jit = off")
    connection.commit()


def _require_open(connection: Any, *_: object) -> None:
    """Postgres sends an idle connection only its goodbye. Looking for that is far quicker than a ping."""
    watch = select.poll()
    if not connection.closed:
        watch.register(connection.fileno(), select.POLLIN)
    if connection.closed or watch.poll(0):
        raise sa.exc.InvalidatePoolError


def retire(connection: sa.Connection) -> None:
    """For one that carries a model. Postgres's driver never shrinks a connection's buffers, so it is not used again."""
    if connection.dialect.name != "sqlite":
        connection.detach()


def chunks(values: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (values[start : start + size] for start in range(0, len(values), size))
