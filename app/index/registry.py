"""The indexes of one process, and the frames that they stand on."""

import logging
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from filelock import FileLock

from likelens.app.errors import Conflict
from likelens.app.index.follower import Index
from likelens.app.index.view import View
from likelens.app.storage.collections import Collection, find_collection
from likelens.app.storage.database import Database
from likelens.app.storage.images import sample_keys, vectors_of
from likelens.app.storage.tables import collections, frames, lens_versions, lenses
from likelens.core.learning.geometry import Frame, Geometry, fit_frame
from likelens.core.learning.lens import Lens

log = logging.getLogger(__name__)

FRAME_SAMPLE = 10_000
_FORMAT = 1
"""Of the files on disk. Raise it when they, or the rows that a geometry prepares, change."""


class Indexes:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder
        self._indexes: dict[Path, Index] = {}
        self._fitted: dict[int | None, tuple[int, int]] = {}
        self._fitting: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._running: dict[Hashable, threading.Thread] = {}

    def view(self, collection: Collection) -> tuple[Geometry, View]:
        """The collection under its lens, with every change up to `collection.change`."""
        collection = self.framed(collection)
        index = self._index(
            collection, _name(collection.frame_id, collection.lens_id, collection.lens_version)
        )
        assert index.geometry is not None
        return index.geometry, self._current(index, collection)

    def raw_view(self, collection: Collection) -> View:
        """The vectors as they are stored, for the measures and the paper's algorithm."""
        return self._current(self._index(collection, _raw_name(collection.layout.space)), collection)

    def folders(self, collection: Collection) -> tuple[Path, Path]:
        """Where `view` and `raw_view` keep their large segments."""
        own = self._folder / collection.uid
        under_lens = _name(collection.frame_id, collection.lens_id, collection.lens_version)
        return own / under_lens, own / _raw_name(collection.layout.space)

    def geometry(self, collection: Collection) -> Geometry:
        """Of a collection that `framed` gave."""
        with self._database.read() as connection:
            frame = connection.scalar(sa.select(frames.c.model).where(frames.c.id == collection.frame_id))
            version = {"lens_id": collection.lens_id, "version": collection.lens_version}
            lens = connection.scalar(sa.select(lens_versions.c.model).filter_by(**version))
        if frame is None:
            raise Conflict(f"The collection {collection.name!r} changed meanwhile. Send the call again.")
        return Geometry(Frame.from_bytes(frame, collection.layout), Lens.from_bytes(lens) if lens else None)

    def prebuild(self, collection: Collection, geometry: Geometry) -> None:
        """Index the collection under a lens version that is not stored yet."""
        folder = (
            self._folder
            / collection.uid
            / _name(collection.frame_id, collection.lens_id, collection.lens_version)
        )
        self._indexes[folder] = index = Index(self._database, collection, geometry, folder)
        index.view(collection.change)

    def fit(self, collection: Collection) -> Collection:
        """Store a new frame, not yet in use, and give the collection as it would be with it."""
        rng = np.random.default_rng(0)
        with self._database.snapshot() as connection:
            raw = vectors_of(
                connection, collection.layout, sample_keys(connection, collection, FRAME_SAMPLE, rng)
            )
        model = fit_frame(raw, collection.layout, rng).to_bytes()
        values = {"size": collection.size, "turnover": collection.turnover, "model": model}
        with self._database.write() as connection:
            insert = frames.insert().values(collection_id=collection.id, **values).returning(frames.c.id)
            return replace(collection, frame_id=connection.scalar(insert))

    def prune(self) -> None:
        """Free the memory and the disk of indexes that no lens uses any more."""
        held, stored = list(self._indexes), list(self._folder.glob("*/*"))
        with self._database.snapshot() as connection:
            columns = (
                collections.c.uid,
                collections.c.layout,
                collections.c.frame_id,
                lenses.c.id,
                lenses.c.live,
            )
            used = set()
            for uid, layout, frame_id, lens_id, live in connection.execute(sa.select(*columns).join(lenses)):
                names = (_name(frame_id, lens_id, live), _raw_name(layout["space"]))
                used |= {self._folder / uid / name for name in names}
        for folder in set(held) - used:
            self._indexes.pop(folder, None)
        for folder in set(stored) - used:
            # One that is being built, or just was, may be about to go live.
            with suppress(OSError):
                if folder.stat().st_mtime < time.time() - 300:
                    with FileLock(folder / "lock", timeout=0):
                        shutil.rmtree(folder)

    def forget(self, collection: Collection) -> None:
        """Drop all of a collection's indexes. The next search builds what it needs."""
        for folder in list(self._indexes):
            if folder.parent.name == collection.uid:
                self._indexes.pop(folder, None)
        shutil.rmtree(self._folder / collection.uid, ignore_errors=True)

    def settle(self) -> None:
        """Wait for the work in the background."""
        for thread in list(self._running.values()):
            thread.join()

    def _index(self, collection: Collection, name: str) -> Index:
        folder = self._folder / collection.uid / name
        if (index := self._indexes.get(folder)) is None:
            geometry = None if name == _raw_name(collection.layout.space) else self.geometry(collection)
            index = self._indexes.setdefault(folder, Index(self._database, collection, geometry, folder))
        return index

    def _current(self, index: Index, collection: Collection) -> View:
        view = index.view(collection.change)
        if index.outgrown() is not None:
            self._in_background(index, index.compact)
        return view

    def framed(self, collection: Collection) -> Collection:
        """With a frame that fits. Frames are stored, so that all processes rank alike, now and later."""
        size, turnover = self._fitted_at(collection)
        drift = collection.turnover - turnover
        if size >= FRAME_SAMPLE:
            if drift > size:
                self._in_background(collection.id, lambda: self._refit(collection, prebuild=True))
        elif drift > size / 4 or collection.frame_id is None:
            return self._refit(collection, prebuild=False)
        return collection

    def _fitted_at(self, collection: Collection) -> tuple[int, int]:
        if collection.frame_id not in self._fitted:
            with self._database.read() as connection:
                select = sa.select(frames.c.size, frames.c.turnover).where(frames.c.id == collection.frame_id)
                row = connection.execute(select).first()
            if row is None:
                return 0, -1
            self._fitted[collection.frame_id] = (row.size, row.turnover)
        return self._fitted[collection.frame_id]

    def _refit(self, collection: Collection, *, prebuild: bool) -> Collection:
        with self._fitting[collection.id]:
            with self._database.read() as connection:
                now = find_collection(connection, collection.name, collection.lens)
            if now.frame_id == collection.frame_id:
                fitted = self.fit(now)
                if prebuild:
                    self.view(fitted)
                with self._database.write() as connection:
                    unchanged = collections.update().filter_by(id=collection.id, frame_id=collection.frame_id)
                    if connection.execute(unchanged.values(frame_id=fitted.frame_id)).rowcount:
                        # The frame just replaced stays, for the searches under way.
                        old = frames.c.id < (collection.frame_id or 0)
                        connection.execute(
                            frames.delete().where(frames.c.collection_id == collection.id, old)
                        )
                    now = find_collection(connection, collection.name, collection.lens)
                self.prune()
        if (now.id, now.layout) != (collection.id, collection.layout):
            raise Conflict(f"The collection {collection.name!r} changed meanwhile. Send the call again.")
        return now

    def _in_background(self, task: Hashable, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except Exception:
                log.exception("Upkeep of the index failed; searches go on with the index as it is")
            finally:
                del self._running[task]

        thread = threading.Thread(target=run, name="index", daemon=True)
        if self._running.setdefault(task, thread) is thread:
            thread.start()


def _name(frame_id: int | None, lens_id: int, version: int) -> str:
    return f"v{_FORMAT}-frame{frame_id}" + (f"-lens{lens_id}.{version}" if version else "")


def _raw_name(space: str) -> str:
    return f"v{_FORMAT}-raw-{space.encode().hex()[-64:]}"
