"""Connections and transactions that behave alike on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa

from likelens.app.errors import Conflict, DatabaseDamaged, DatabaseDown, DiskFull
from likelens.app.storage import postgres, sqlite
from likelens.app.storage.reserve import Reserve
from likelens.app.storage.statements import Rows, in_list
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput, LikelensError, Unavailable

Item = TypeVar("Item")
Connection: TypeAlias = sa.Connection
"""An open connection. Outside this package it is only passed on, to the functions of `queries`."""
Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Select: TypeAlias = sa.Select[*tuple[Any, ...]]

DAMAGED = "The database file is damaged. Restore an export into an empty data folder."
_TIMEOUT_SECONDS = 60
_BEGIN_EXCLUSIVE = f"BEGIN; SELECT pg_advisory_xact_lock({int.from_bytes(b'likelens')})"
_SQLSTATE_READ_ONLY = "25006"
_SQLSTATE_DISK_FULL = "53100"
_POSTGRES_OPTIONS = {
    "client_encoding": "utf8",
    # So that a server that has vanished from the network is given up:
    "connect_timeout": 5,
    "keepalives_idle": 30,
    "tcp_user_timeout": 1000 * _TIMEOUT_SECONDS,
}


class Database:
    """A SQLite file or a Postgres database.

    Writes are serialised, on Postgres too, so a write sees no other write and changes commit in order.
    The driver's errors come out as the service's own.
    """

    def __init__(
        self, url: str | Path, if_damaged: str = DAMAGED, pragmas: Sequence[str] = (), connections: int = 10
    ) -> None:
        """A path stands for a SQLite file, whose connections each run `pragmas`. `connections` limits Postgres's."""
        self._url = sa.URL.create("sqlite", database=str(url)) if isinstance(url, Path) else _parse_url(url)
        self._if_damaged = if_damaged
        self._write_lock = threading.Lock()
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        self.files = sqlite.FileGuard(self._url.database or "")
        self.reserve: Reserve | None = None
        if self.is_sqlite:
            self.engine = self._sqlite_engine(pragmas, pool_size=32, max_overflow=48)
            # A connection caches its statements with their last values, so only one should hold those of writes.
            self._write_engine = self._sqlite_engine(pragmas, pool_size=1, max_overflow=0)
        else:
            self.engine = self._write_engine = self._postgres_engine(connections)

    def read(self) -> AbstractContextManager[Connection]:
        """Open a connection for reads that need not agree with each other."""
        return self._connect(self.engine)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Open a transaction whose reads all see one moment."""
        begin = "BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self.read() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Open a transaction that is on the disk when the block ends. Other writers wait: do slow work before."""
        begin = ["PRAGMA synchronous=FULL", "BEGIN IMMEDIATE"] if self.is_sqlite else [_BEGIN_EXCLUSIVE]
        with self._transaction(self._write_lock, *begin) as connection:
            yield connection
            self.files.require_in_place()
        if self.reserve:
            self.reserve.top_up()

    def write_unsynced(self) -> AbstractContextManager[Connection]:
        """Open a transaction that outlives a killed process, but reaches the disk only with the next `write`.

        It is for rows that nobody else writes, and whose loss in a power cut costs nothing.
        """
        if self.is_sqlite:
            return self._transaction(self._write_lock, "PRAGMA synchronous=NORMAL", "BEGIN IMMEDIATE")
        return self._transaction(nullcontext(), "BEGIN; SET LOCAL synchronous_commit = off")

    def delete_in_batches(self, rows: Rows, size: int, *, synced: bool = True) -> None:
        """Delete rows in the order of their keys, `size` to a transaction, so that no other writer waits long."""
        batch = first = sa.select(rows.key).where(rows.condition).order_by(rows.key).limit(size)
        while True:
            with self.read() as connection:
                if not (keys := connection.scalars(batch).all()):
                    return
            with self.write() if synced else self.write_unsynced() as connection:
                connection.execute(rows.key.table.delete().where(in_list(rows.key, keys), rows.condition))
            batch = first.where(rows.key > keys[-1])

    def keep_reserve(self) -> None:
        """Set disk space aside beside a SQLite file from now on. Call it before the first connection."""
        if self.is_sqlite:
            self.reserve = Reserve(self._url.database or "")
            self.reserve.make_room_to_open()

    @contextmanager
    def saving_space(self) -> Iterator[None]:
        """Keep SQLite's log small during a block: empty it before and after, and do not zero the freed pages."""
        zeroing = self._pragma("secure_delete")
        try:
            self._pragma("secure_delete=FAST")
            self._empty_log()
            yield
        finally:
            self._pragma(f"secure_delete={['OFF', 'ON', 'FAST'][zeroing]}")
            self._empty_log()

    def require_writable(self) -> None:
        """Raise `DatabaseDown` if SQLite's files have been moved, or if Postgres is read-only."""
        if self.is_sqlite:
            self.files.require_in_place()
            return
        with self.read() as connection:
            read_only = connection.scalar(sa.text("SHOW transaction_read_only"))
        if read_only == "on":
            raise self._read_only_error()

    def close(self) -> None:
        """Close all idle connections."""
        self.engine.dispose()
        self._write_engine.dispose()
        self.files.close()

    def _pragma(self, pragma: str) -> int:
        with self._write_lock, self._connect(self._write_engine) as connection:
            return int(connection.exec_driver_sql(f"PRAGMA {pragma}").scalar_one())

    def _empty_log(self) -> None:
        self._pragma("busy_timeout=1000")  # an export may read for hours
        with suppress(Unavailable):
            self._pragma("wal_checkpoint(TRUNCATE)")
        self._pragma(f"busy_timeout={1000 * _TIMEOUT_SECONDS}")

    def _sqlite_engine(self, pragmas: Sequence[str], **pool: int) -> sa.Engine:
        engine = _engine(self._url, {"timeout": _TIMEOUT_SECONDS, "factory": sqlite.Connection}, **pool)
        sa.event.listen(engine, "do_connect", lambda *_: self.files.require_in_place())
        sa.event.listen(engine, "connect", lambda driver, _: driver.configure(pragmas))
        return engine

    def _postgres_engine(self, connections: int) -> sa.Engine:
        pool = {"pool_size": connections, "max_overflow": 0, "pool_recycle": postgres.LIFETIME_SECONDS}
        try:
            engine = _engine(self._url, _POSTGRES_OPTIONS, **pool)
        except ImportError as error:
            raise Unavailable("Postgres needs an extra: install likelens[postgres].") from error
        postgres.manage_connections(engine)
        return engine

    @contextmanager
    def _transaction(self, lock: AbstractContextManager[Any], *begin: str) -> Iterator[Connection]:
        with Stage("write"), lock, self._connect(self._write_engine) as connection:
            for statement in begin:
                connection.exec_driver_sql(statement)
            yield connection
            connection.commit()

    @contextmanager
    def _connect(self, engine: sa.Engine) -> Iterator[Connection]:
        with self._translating_errors(), engine.connect() as connection:
            try:
                yield connection
            finally:
                with suppress(sa.exc.DBAPIError):  # the server has gone since the block's last statement
                    connection.rollback()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            if translated := self._translate(error):
                raise translated from error
            raise

    def _translate(self, error: sa.exc.SQLAlchemyError) -> LikelensError | None:
        """Return the service's error for one of the driver's. None for a fault of the program."""
        cause = getattr(error, "orig", None)
        sqlstate, code = getattr(cause, "sqlstate", None), sqlite.result_code(cause)
        if isinstance(error, sa.exc.IntegrityError):
            return Conflict("What this call refers to was deleted meanwhile. Nothing was stored.")
        if code == sqlite3.SQLITE_FULL or sqlstate == _SQLSTATE_DISK_FULL:
            return DiskFull("The database's disk is full. Nothing was stored.")
        if code == sqlite3.SQLITE_IOERR:  # which is also how SQLite reports a quota
            return DatabaseDown("The database cannot use its disk, which may be full.")
        if sqlite.means_damage(cause):
            return DatabaseDamaged(self._if_damaged)
        if sqlstate == _SQLSTATE_READ_ONLY:
            return self._read_only_error()
        if isinstance(error, sa.exc.TimeoutError) and not self.is_sqlite:
            return DatabaseDown(
                "All connections to the database are in use. Try again, or raise LIKELENS_DATABASE_CONNECTIONS."
            )
        if isinstance(error, sa.exc.OperationalError | sa.exc.TimeoutError):
            return DatabaseDown("The database does not answer. Try again shortly.")
        return None

    def _read_only_error(self) -> DatabaseDown:
        self.engine.dispose()  # its connections would stay with the old setting, or the old primary
        return DatabaseDown("The database is read-only, as a standby is. Nothing was stored.")


def _parse_url(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError) as error:
        raise BadInput("LIKELENS_DATABASE_URL is not a URL like postgresql://user@host/name.") from error
    if parsed.drivername == "postgres":  # as hosting services spell it
        parsed = parsed.set(drivername="postgresql")
    if (backend := parsed.get_backend_name()) not in ("sqlite", "postgresql"):
        raise BadInput(f"LIKELENS_DATABASE_URL names {backend}; use sqlite or postgresql.")
    return parsed


def _engine(url: sa.URL, connect_args: dict[str, Any], **pool: int) -> sa.Engine:
    """Create an engine in autocommit mode: `Database` sends its own BEGIN, as neither driver's fits."""
    return sa.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        connect_args=connect_args,
        pool_use_lifo=True,
        **pool,
    )


def retire(connection: Connection) -> None:
    """Keep a connection that carries a model out of the pool, as Postgres's driver never shrinks its buffers."""
    if connection.dialect.name != "sqlite":
        connection.detach()


def chunks(values: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """Cut a sequence into slices of up to `size` items."""
    return (values[start : start + size] for start in range(0, len(values), size))
