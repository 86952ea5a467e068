"""An index that follows the database's log of changes.

New changes become a new segment at the next search. Small segments are joined on the spot. Large ones are
built in the background, by reading their span from the database again, which also refits the prefilter to data
that has drifted. Searches read an immutable `Snapshot`, so they take no lock.
"""

import threading
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from likelens.app.index.building import copy_images, in_memory
from likelens.app.index.local import files
from likelens.app.index.segment import Segment
from likelens.app.index.snapshot import Snapshot
from likelens.app.storage.database import Connection, Database
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.changes import (
    backlog,
    is_logged,
    latest_change,
    removed_keys,
    resumable,
)
from likelens.app.storage.queries.indexes import written_batches
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval import prefilter
from likelens.core.retrieval.prefilter import Prefilter, build_prefilter

EXACT_ROWS = prefilter.EXACT_ROWS
"""A segment of up to this many images stays in memory, and all of them are scored."""
_STALE_SHARE = 0.25
"""A segment is built again once the changes since it reach this share of its size."""


class LocalIndex:
    """The index of one collection in one search space. Without one it holds the raw vectors, for exact scans."""

    def __init__(
        self, database: Database, collection: Collection, search_space: SearchSpace | None, folder: Path
    ) -> None:
        self.search_space = search_space
        self._database = database
        self._collection = collection
        self._folder = folder
        self.loaded = Snapshot(search_space.width if search_space else collection.layout.width)
        self._advancing = threading.Lock()

    @property
    def memory_bytes(self) -> int:
        """What its rows take, apart from files that are mapped into memory."""
        return sum(part.segment.memory_bytes for part in self.loaded.parts)

    def snapshot(self, change: int) -> Snapshot:
        """Catch up to at least the given change, and return a snapshot."""
        if self.loaded.change < change:
            with self._advancing:
                if self.loaded.change < change:
                    advanced = self._advanced(self.loaded, self.loaded.change, urgent=True)
                    self.loaded = advanced.with_tail_joined(EXACT_ROWS)
        return self.loaded

    def compaction_start(self) -> int | None:
        """Return the change after which everything is worth merging into one segment, if there is one."""
        after, later = None, 0
        for part in reversed(self.loaded.parts):
            stale = later + len(part.segment) - part.size
            if stale > _STALE_SHARE * len(part.segment) and len(part.segment) + later > EXACT_ROWS:
                after = part.segment.after
            later += len(part.segment)
        return after

    def rows_to_compact(self) -> int:
        """Count the rows that `compact` would merge."""
        after = self.compaction_start()
        return sum(
            part.size for part in self.loaded.parts if after is not None and part.segment.after >= after
        )

    def compact(self) -> None:
        """Merge the segments after `compaction_start` into one. Searches go on meanwhile."""
        snapshot, after = self.loaded, self.compaction_start()
        if after is not None:
            merged = self._advanced(snapshot, after, urgent=False)
            with self._advancing:
                self.loaded = merged.followed_by(self.loaded)

    def _advanced(self, snapshot: Snapshot, after: int, *, urgent: bool) -> Snapshot:
        """Return `snapshot` up to `after`, followed by the database as it is now.

        When `urgent`, it holds more in memory rather than wait for another process's build. Otherwise it
        accepts what another process has built, even if that ends a little earlier.
        """
        with self._database.snapshot() as connection:
            after = resumable(connection, self._collection, after)
            rows = backlog(connection, self._collection, after)
            may_skip_wait = urgent and after and rows <= 10 * EXACT_ROWS
            if rows <= EXACT_ROWS or (may_skip_wait and self._is_being_built()):
                return self._in_memory(connection, snapshot, after)
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"), self._database.snapshot() as connection:
            after = resumable(connection, self._collection, after)
            given = snapshot
            while (segment := self._stored(connection, snapshot, after)) is not None:
                snapshot, after = snapshot.extended(segment), segment.until
            if snapshot is not given and not urgent:
                return snapshot
            if backlog(connection, self._collection, after) <= EXACT_ROWS:
                return self._in_memory(connection, snapshot, after)
            until = latest_change(connection, self._collection)

            def copy(rows: BinaryIO, text: BinaryIO) -> dict[str, Indices]:
                batches = written_batches(connection, self._collection, after)
                removed = removed_keys(connection, self._collection, after)
                arrays = copy_images(batches, self.search_space, rows, text, in_parallel=True)
                return arrays | {"removed": removed}

            segment = files.store(self._folder, after, until, snapshot.width, copy, self._prefilter)
            for span in files.stored_spans(self._folder):
                if span[0] >= after and span != (after, until):
                    files.discard(self._folder, *span)
            return snapshot.extended(segment)

    def _is_being_built(self) -> bool:
        try:
            with FileLock(self._folder / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def _in_memory(self, connection: Connection, snapshot: Snapshot, after: int) -> Snapshot:
        until = latest_change(connection, self._collection)
        if until <= after:
            return snapshot
        batches = written_batches(connection, self._collection, after)
        segment = in_memory(batches, self.search_space, snapshot.width)
        removed = removed_keys(connection, self._collection, after)
        return snapshot.extended(replace(segment, after=after, until=until, removed=removed))

    def _stored(self, connection: Connection, snapshot: Snapshot, after: int) -> Segment | None:
        """Load the longest segment on disk that starts here and goes beyond the one that `snapshot` has."""
        reached = max(
            (part.segment.until for part in snapshot.parts if part.segment.after == after), default=after
        )
        for start, until in sorted(files.stored_spans(self._folder), reverse=True):
            usable = start == after and until > reached and is_logged(connection, self._collection, until)
            if usable and (segment := files.load(self._folder, after, until)) is not None:
                return segment
        return None

    def _prefilter(self, rows: Matrix) -> Prefilter | None:
        if self.search_space is None or len(rows) <= EXACT_ROWS:
            return None
        return build_prefilter(rows, self.search_space, np.random.default_rng(0))
