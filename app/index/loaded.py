"""The indexes that a process holds in memory, bounded by idle time and by size."""

import threading
import time

from likelens.app.index.searchable import Follower, IndexId
from likelens.app.limits import MEBIBYTE

IDLE_SECONDS = 900
_ALWAYS_KEPT = 2
"""So many fit whatever their size, or comparing two large lenses would load one for each search."""
_OVERHEAD_BYTES = 2 * MEBIBYTE
"""Roughly what an index holds besides its rows: its lens, projections and cached filters."""


class LoadedIndexes:
    """An LRU cache of indexes. A pinned one stays until it is discarded, and does not count towards the limit."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes = most_bytes
        self._indexes: dict[IndexId, Follower] = {}
        self._used: dict[IndexId, float] = {}
        """When each one that is not pinned was last used, the oldest first."""
        self._pinned: set[IndexId] = set()
        self._lock = threading.Lock()

    def ids(self) -> set[IndexId]:
        """List what is loaded."""
        return set(self._indexes)

    def get(self, id: IndexId) -> Follower | None:
        """Return an index without counting that as a use."""
        return self._indexes.get(id)

    def add(self, id: IndexId, index: Follower, *, replace: bool = False) -> Follower:
        """Add an index, and return the one that is held: without `replace`, an earlier one wins."""
        with self._lock:
            if replace or id not in self._indexes:
                self._indexes[id] = index
            self._touch(id)
            held = self._indexes[id]
        self.evict()
        return held

    def note_use(self, id: IndexId, *, pin: bool) -> None:
        """Make an index the most recently used, or pin it."""
        with self._lock:
            if pin and id in self._indexes:
                self._pinned.add(id)
            self._touch(id)

    def discard(self, id: IndexId) -> None:
        """Let an index go. Searches that are using it finish."""
        with self._lock:
            self._remove(id)

    def evict(self) -> None:
        """Let go of the idle indexes, and of the least recently used beyond the limit."""
        with self._lock:
            total, oldest = 0, time.monotonic() - IDLE_SECONDS
            for rank, (id, used) in enumerate(reversed(list(self._used.items()))):
                total += self._indexes[id].memory_bytes + _OVERHEAD_BYTES
                if used < oldest or (total > self._most_bytes and rank >= _ALWAYS_KEPT):
                    self._remove(id)

    def _touch(self, id: IndexId) -> None:
        self._used.pop(id, None)
        if id in self._indexes and id not in self._pinned:
            self._used[id] = time.monotonic()

    def _remove(self, id: IndexId) -> None:
        self._indexes.pop(id, None)
        self._used.pop(id, None)
        self._pinned.discard(id)
