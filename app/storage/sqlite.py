"""What SQLite needs beyond its driver: clean connections, error codes, and a guard on its files."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from likelens.app.errors import DatabaseDown
from likelens.core.errors import Unavailable

_PRAGMAS = ("foreign_keys=ON", "fullfsync=ON", "journal_size_limit=67108864")


class Connection(sqlite3.Connection):
    """A connection that closes its cursors on rollback, which is when it returns to the pool."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors = WeakSet[sqlite3.Cursor]()

    def configure(self, pragmas: Sequence[str]) -> None:
        """Run the usual pragmas, and these."""
        for pragma in (*_PRAGMAS, *pragmas):
            self.execute(f"PRAGMA {pragma}")

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self._cursors.add(cursor := super().cursor())
        return cursor

    def rollback(self) -> None:
        """Close all cursors too. A half-read one would hold the connection's next user to an old snapshot."""
        while self._cursors:
            with suppress(KeyError):  # collected meanwhile
                self._cursors.pop().close()
        super().rollback()


def result_code(error: object) -> int | None:
    """Return the primary result code of an error that SQLite itself raised."""
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return None if extended is None else extended & 0xFF


def means_damage(error: object) -> bool:
    """Tell whether an error of the driver shows that the file is corrupt."""
    code = result_code(error)
    if code is None:  # the driver's own OperationalError is for text that is not UTF-8
        return isinstance(error, sqlite3.OperationalError)
    if code == sqlite3.SQLITE_ERROR:  # a missing table or column has no code of its own
        return str(error).startswith(("no such table", "no such column"))
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class FileGuard:
    """A guard against the database's files being moved, deleted or replaced while in use.

    SQLite would go on writing to a file that has lost its name, and a new connection would start another.
    """

    def __init__(self, database: str) -> None:
        self._paths = [Path(database + ending) for ending in ("", "-wal", "-shm")]
        self._aside = Path(f"{database}-wal.aside")
        self._inodes: list[int | None] | None = None
        self._anchor: sqlite3.Connection | None = None

    def require_no_orphaned_log(self) -> None:
        """Refuse to start beside a write-ahead log that has lost its database.

        An empty database would destroy it, and only the operator knows where one that was set aside belongs.
        """
        database, log, _ = self._paths
        if self._aside.exists():
            raise Unavailable(
                f"{database.name} was replaced while in use. If it is still the same database, rename "
                f"{self._aside.name}, which holds its latest writes, to {log.name}. If not, delete that file."
            )
        with suppress(FileNotFoundError):
            if log.stat().st_size and not database.exists():
                raise Unavailable(
                    f"{database.name} is missing, but {log.name} holds its latest writes. Put it back, or delete "
                    "that file too to start anew."
                )

    def watch(self) -> None:
        """Remember which files are the database's now."""
        self._anchor = sqlite3.connect(self._paths[0], check_same_thread=False)
        self._anchor.execute("PRAGMA schema_version").fetchall()  # the log stays while anyone has it open
        self._inodes = list(map(_inode, self._paths))

    def require_in_place(self) -> None:
        """Raise `DatabaseDown` if a file is no longer the one that `watch` saw."""
        for path, inode in zip(self._paths, self._inodes or (), strict=False):
            if _inode(path) != inode:
                raise DatabaseDown(
                    f"{path.name} was moved, deleted or replaced. Put it back, or restart the service with SIGTERM."
                )

    def close(self) -> None:
        """Stop watching. If the database file was replaced, set its write-ahead log aside."""
        if self._anchor and self._inodes:
            self._anchor.close()
            (database, log, _), (own_database, own_log, _) = map(_inode, self._paths), self._inodes
            if database not in (None, own_database) and log == own_log:
                with suppress(FileNotFoundError):  # SQLite would apply it to the file that has the name now
                    self._paths[1].replace(self._aside)
                    self._paths[2].unlink()
        self._inodes = None


def _inode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None
