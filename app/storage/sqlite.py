"""What SQLite needs beyond its driver: connections that start afresh, and a watch on its files."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from likelens.app.errors import DatabaseDown
from likelens.core.errors import Unavailable


class Connection(sqlite3.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors = WeakSet[sqlite3.Cursor]()
        for pragma in ("foreign_keys=ON", "fullfsync=ON", "journal_size_limit=67108864"):
            self.execute(f"PRAGMA {pragma}")

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self._cursors.add(cursor := super().cursor())
        return cursor

    def rollback(self) -> None:
        """A half-read cursor would outlast it, and hold the connection's next user to an old snapshot."""
        while self._cursors:
            with suppress(KeyError):  # collected meanwhile
                self._cursors.pop().close()
        super().rollback()


class Files:
    """SQLite would go on writing to a file that has lost its name, and a new connection would start another."""

    def __init__(self, database: str) -> None:
        self._paths = [Path(database + ending) for ending in ("", "-wal", "-shm")]
        self._aside = Path(f"{database}-wal.aside")
        self._numbers: list[int | None] | None = None
        self._anchor: sqlite3.Connection | None = None

    def require_no_stray_log(self) -> None:
        """Starting an empty database would destroy it, and only the operator knows where one set aside belongs."""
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
        self._anchor = sqlite3.connect(self._paths[0], check_same_thread=False)
        self._anchor.execute("PRAGMA schema_version").fetchall()  # the log stays while anyone has it open
        self._numbers = list(map(_number, self._paths))

    def require_in_place(self) -> None:
        for path, number in zip(self._paths, self._numbers or (), strict=False):
            if _number(path) != number:
                raise DatabaseDown(
                    f"{path.name} was moved, deleted or replaced. Put it back, or restart the service with SIGTERM."
                )

    def close(self) -> None:
        if self._anchor and self._numbers:
            self._anchor.close()
            (database, log, _), (own_database, own_log, _) = map(_number, self._paths), self._numbers
            if database not in (None, own_database) and log == own_log:
                with suppress(FileNotFoundError):  # SQLite would apply it to the file that has the name now
                    self._paths[1].replace(self._aside)
                    self._paths[2].unlink()
        self._numbers = None


def _number(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None
