"""An index that follows the database's log of changes.

New changes become a new segment at the next search. Small segments are joined on the spot. Large ones are
built in the background, by reading their span from the database again, which also refits the sketches to data
that has drifted. Searches read an unchanging `Snapshot`, so they take no lock.
"""

import threading
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import sqlalchemy as sa
from filelock import FileLock, Timeout

from likelens.app.index.building import copy_images, in_memory, written_batches
from likelens.app.index.local import files
from likelens.app.index.local.segment import Segment
from likelens.app.index.local.snapshot import Snapshot
from likelens.app.storage.database import Database
from likelens.app.storage.queries.changes import backlog, is_logged, latest_change, removed_keys, resumable
from likelens.app.storage.queries.collections import Collection
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.prefilter import Prefilter, build_prefilter

EXACT_ROWS = 10_000
"""A segment of up to this many images stays in memory, and all of them are scored."""
_OUTGROWN = 0.25
"""A segment is built again once the changes since it reach this share of its size."""


class Index:
    """One collection under one geometry. With no geometry it holds the raw vectors, for exact scans."""

    def __init__(
        self, database: Database, collection: Collection, space: SearchSpace | None, folder: Path
    ) -> None:
        self.space = space
        self._database = database
        self._collection = collection
        self._folder = folder
        self._view = Snapshot(space.width if space else collection.layout.width)
        self._advancing = threading.Lock()

    @property
    def held(self) -> Snapshot:
        return self._view

    def view(self, change: int) -> Snapshot:
        """A view that includes the given change."""
        if self._view.change < change:
            with self._advancing:
                if self._view.change < change:
                    self._view = self._advanced(self._view, self._view.change, hurried=True).tidied(
                        EXACT_ROWS
                    )
        return self._view

    def outgrown(self) -> int | None:
        """The change after which everything is worth merging into one segment, if there is one."""
        after, later = None, 0
        for part in reversed(self._view.parts):
            stale = later + len(part.segment) - part.size
            if stale > _OUTGROWN * len(part.segment) and len(part.segment) + later > EXACT_ROWS:
                after = part.segment.after
            later += len(part.segment)
        return after

    def rows_to_merge(self) -> int:
        after = self.outgrown()
        return sum(
            part.size for part in self._view.parts if after is not None and part.segment.after >= after
        )

    def compact(self) -> None:
        """Searches go on meanwhile."""
        view, after = self._view, self.outgrown()
        if after is not None:
            merged = self._advanced(view, after, hurried=False)
            with self._advancing:
                self._view = merged.followed_by(self._view)

    def _advanced(self, view: Snapshot, after: int, *, hurried: bool) -> Snapshot:
        """`view` up to `after`, and from there on the database as it is now.

        When `hurried`, it holds more in memory rather than wait for somebody else's building. Otherwise it is
        content with what somebody else has built, even if that ends a little earlier.
        """
        with self._database.snapshot() as connection:
            after = resumable(connection, self._collection, after)
            rows = backlog(connection, self._collection, after)
            if rows <= EXACT_ROWS or (hurried and after and rows <= 10 * EXACT_ROWS and self._is_busy()):
                return self._in_memory(connection, view, after)
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / "lock"), self._database.snapshot() as connection:
            after = resumable(connection, self._collection, after)
            given = view
            while (segment := self._stored(connection, view, after)) is not None:
                view, after = view.extended(segment), segment.until
            if view is not given and not hurried:
                return view
            if backlog(connection, self._collection, after) <= EXACT_ROWS:
                return self._in_memory(connection, view, after)
            until = latest_change(connection, self._collection)

            def copy(rows: BinaryIO, text: BinaryIO) -> dict[str, Indices]:
                batches = written_batches(connection, self._collection, after)
                removed = removed_keys(connection, self._collection, after)
                return copy_images(batches, self.space, rows, text, in_parallel=True) | {"removed": removed}

            segment = files.store(self._folder, after, until, view.width, copy, self._prefilter)
            for span in files.stored_spans(self._folder):
                if span[0] >= after and span != (after, until):
                    files.discard(self._folder, *span)
            return view.extended(segment)

    def _is_busy(self) -> bool:
        try:
            with FileLock(self._folder / "lock", timeout=0):
                return False
        except Timeout:
            return True

    def _in_memory(self, connection: sa.Connection, view: Snapshot, after: int) -> Snapshot:
        until = latest_change(connection, self._collection)
        if until <= after:
            return view
        segment = in_memory(written_batches(connection, self._collection, after), self.space, view.width)
        removed = removed_keys(connection, self._collection, after)
        return view.extended(replace(segment, after=after, until=until, removed=removed))

    def _stored(self, connection: sa.Connection, view: Snapshot, after: int) -> Segment | None:
        """The longest segment on disk that starts here and goes beyond the one that `view` has."""
        held = max((part.segment.until for part in view.parts if part.segment.after == after), default=after)
        for start, until in sorted(files.stored_spans(self._folder), reverse=True):
            usable = start == after and until > held and is_logged(connection, self._collection, until)
            if usable and (segment := files.load(self._folder, after, until)) is not None:
                return segment
        return None

    def _prefilter(self, rows: Matrix) -> Prefilter | None:
        if self.space is None or len(rows) <= EXACT_ROWS:
            return None
        return build_prefilter(rows, self.space, np.random.default_rng(0))
