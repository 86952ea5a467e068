"""Disk space that is set aside beside a SQLite database, because deleting rows takes room for the log."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from likelens.app.limits import MEBIBYTE

_MOST_BYTES = 128 * MEBIBYTE
_OPENING_BYTES = 256 * 1024
"""What SQLite needs for the shared memory of the logs, with room to spare."""


class Reserve:
    """A file that holds as much space as the database takes, up to `_MOST_BYTES`."""

    def __init__(self, database: str) -> None:
        self._covered = Path(database), Path(f"{database}-wal")
        self._path = Path(f"{database}-reserve")
        self._lock = threading.RLock()
        self._is_released = False

    def make_room_to_open(self) -> None:
        """Give up a little if the disk is too full for the database to be opened."""
        with suppress(OSError):
            if self._free() < _OPENING_BYTES:
                os.truncate(self._path, max(0, _size(self._path) - _OPENING_BYTES))

    def top_up(self) -> None:
        """Grow with the database. On a tight disk it does not, as another process may have just released it."""
        wanted = self._wanted()
        with suppress(OSError):
            if _size(self._path) < wanted and not self._is_released and self._free() > 3 * wanted:
                self._grow(wanted)

    def is_needed(self) -> bool:
        """Tell whether the disk has less room than a deletion may take."""
        with suppress(OSError):
            return self._free() < self._wanted()
        return False

    @contextmanager
    def released(self) -> Iterator[None]:
        """Free the space for one thread's block, and then take back as much as there is."""
        with self._lock:
            was_released, self._is_released = self._is_released, True
            try:
                with suppress(OSError):
                    os.truncate(self._path, 0)
                yield
            finally:
                self._is_released = was_released
                if not was_released:
                    with suppress(OSError):
                        self._grow(min(self._wanted(), self._free()))

    def _wanted(self) -> int:
        return min(_MOST_BYTES, (sum(map(_size, self._covered)) // MEBIBYTE + 1) * MEBIBYTE)

    def _free(self) -> int:
        return shutil.disk_usage(self._path.parent).free

    def _grow(self, size: int) -> None:
        with self._path.open("ab", buffering=0) as file:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            while (missing := size - _size(self._path)) > 0:
                file.write(bytes(min(missing, MEBIBYTE)))


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
