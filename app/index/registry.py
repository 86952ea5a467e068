"""The indexes of one process: which there are, where they lie, and when their frames are fitted again."""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from filelock import FileLock

from likelens.app.index import transforms
from likelens.app.index.background import BackgroundTasks
from likelens.app.index.local import follower
from likelens.app.index.local.follower import Index
from likelens.app.index.searchable import Follower, Searchable
from likelens.app.storage.database import Database
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.tables import collections, lenses
from likelens.core.errors import Unavailable
from likelens.core.learning.space.search_space import SearchSpace

if TYPE_CHECKING:
    from likelens.app.index.qdrant.follower import Qdrant

_FORMAT = 2
"""Raise it when the index's files, or the rows that a geometry prepares, change."""
_GRACE_SECONDS = 300
"""An unused index this young may be about to go live."""


class Indexes:
    def __init__(self, database: Database, folder: Path, qdrant: "Qdrant | None" = None) -> None:
        self._database = database
        self._folder = folder
        self._qdrant = qdrant
        self._indexes: dict[tuple[str, str], Follower] = {}
        self._fitted: dict[int | None, tuple[int, int]] = {}
        self._fitting: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._background = BackgroundTasks()
        self.build_in_subprocess: Callable[[str, str], int | None] | None = None
        """Has another process `update` a collection's lens, by their names. This one then finds the files ready.

        It gives that process's exit code, or None when the service is stopping.
        """

    def snapshot(self, collection: Collection) -> tuple[SearchSpace, Searchable]:
        """The collection under its lens, with every change up to `collection.change`."""
        collection = self.with_transform(collection)
        index = self._indexes.get(_place(collection))
        if index is None or (isinstance(index, Index) and self._goes_to_qdrant(collection)):
            index = self._add(collection, self.search_space(collection))
        assert index.space is not None
        return index.space, self._current(index, collection, _place(collection))

    def raw_snapshot(self, collection: Collection) -> Searchable:
        """The vectors as they are stored, for the measures and the paper's algorithm."""
        place = collection.uid, _raw_name(collection.layout.space)
        index = Index(self._database, collection, None, self._folder.joinpath(*place))
        return self._current(self._indexes.setdefault(place, index), collection, place)

    def loaded(self, collection: Collection) -> Searchable | None:
        """What this process has of the collection under its lens, without loading or catching up."""
        index = self._indexes.get(_place(collection))
        return index.held if index else None

    def is_fast(self, collection: Collection) -> bool:
        """Whether a plain search would take a millisecond or so, and wait for nothing."""
        held = self.loaded(collection)
        is_current = held is not None and held.change >= collection.change and held.is_quick
        return is_current and self._usable_fit(collection) is not None

    def folders(self, collection: Collection) -> tuple[Path, Path]:
        """Where `view` and `raw_snapshot` keep their large segments."""
        under_lens = self._folder.joinpath(*_place(collection))
        return under_lens, under_lens.with_name(_raw_name(collection.layout.space))

    def search_space(self, collection: Collection) -> SearchSpace:
        """Of a collection that `framed` gave."""
        return transforms.load_space(self._database, collection)

    def fit(self, collection: Collection) -> Collection:
        return transforms.store_transform(self._database, collection)

    def prebuild(self, collection: Collection, space: SearchSpace) -> None:
        """Index the collection under a lens version that is not stored yet."""
        self._add(collection, space).view(collection.change)

    def with_transform(self, collection: Collection) -> Collection:
        """With a frame that fits: refitted at once while that is quick, and in the background when large."""
        if (fitted := self._usable_fit(collection)) is None:
            return self._refit(collection, prebuild=False)
        size, vector_writes = fitted
        if collection.vector_writes - vector_writes > size:
            self._background.start(collection.id, lambda: self._refit_large(collection))
        return collection

    def prune(self) -> None:
        """Free the memory and the disk of indexes that no lens uses any more."""
        held, stored = set(self._indexes), list(self._folder.glob("*/*"))
        columns = (
            collections.c.uid,
            collections.c.layout,
            collections.c.transform_id,
            lenses.c.id,
            lenses.c.live,
        )
        with self._database.read() as connection:
            rows = connection.execute(sa.select(*columns).join(lenses)).all()
        used = {(row.uid, name) for row in rows for name in (_name(*row[2:]), _raw_name(row.layout["space"]))}
        self._fitted.clear()
        for place in held - used:
            self._indexes.pop(place, None)
        for folder in stored:
            with suppress(OSError):  # such as another process building there
                is_old = folder.stat().st_mtime < time.time() - _GRACE_SECONDS
                if is_old and (folder.parent.name, folder.name) not in used:
                    with FileLock(folder / "lock", timeout=0):
                        shutil.rmtree(folder)
        if self._qdrant:
            self._qdrant.prune(lambda place, age: place in used or age < _GRACE_SECONDS)

    def drop(self, collection: Collection) -> None:
        """Drop all of a collection's indexes. The next search builds what it needs."""
        for place in list(self._indexes):
            if place[0] == collection.uid:
                self._indexes.pop(place, None)
        shutil.rmtree(self._folder / collection.uid, ignore_errors=True)
        if self._qdrant:
            self._qdrant.prune(lambda place, age: place[0] != collection.uid)

    def update(self, collection: Collection) -> None:
        """Do now all that searches would set going."""
        self.with_transform(collection)
        self.wait()
        with self._database.read() as connection:
            collection = find_collection(connection, collection.name, collection.lens)
        self.snapshot(collection)
        self.wait()
        self._background.require_success()

    def wait(self) -> None:
        """Wait for the work in the background."""
        self._background.wait()

    def _usable_fit(self, collection: Collection) -> tuple[int, int] | None:
        """As `frames.fitted_at`; None too if the frame must be fitted again before a search."""
        if (fitted := self._fitted.get(collection.transform_id)) is None:
            if (fitted := transforms.fitted_at(self._database, collection.transform_id)) is None:
                return None
            self._fitted[collection.transform_id] = fitted
        size, vector_writes = fitted
        return (
            None
            if size < transforms.SAMPLE and collection.vector_writes - vector_writes > size / 4
            else fitted
        )

    def _goes_to_qdrant(self, collection: Collection) -> bool:
        return self._qdrant is not None and collection.size > follower.EXACT_ROWS

    def _add(self, collection: Collection, space: SearchSpace) -> Follower:
        place = _place(collection)
        if self._qdrant and self._goes_to_qdrant(collection):
            self._indexes[place] = index = self._qdrant.follower(collection, space, place)
            return index
        local = Index(self._database, collection, space, self._folder.joinpath(*place))
        return self._indexes.setdefault(place, local)

    def _current(self, index: Follower, collection: Collection, place: tuple[str, str]) -> Searchable:
        view = index.view(collection.change)
        if isinstance(index, Index) and index.outgrown() is not None:
            self._background.start(place, lambda: self._compact(index, collection))
        return view

    def _compact(self, index: Index, collection: Collection) -> None:
        is_large = index.space and index.rows_to_merge() > follower.EXACT_ROWS
        if not is_large or self._prepared_apart(collection):
            index.compact()

    def _refit_large(self, collection: Collection) -> None:
        if self._prepared_apart(collection):
            # Every process sees the drift at once. One builds, and the others find that done.
            self._folder.mkdir(exist_ok=True)
            with FileLock(self._folder / "refitting"):
                self._refit(collection, prebuild=True)

    def _prepared_apart(self, collection: Collection) -> bool:
        """Whether to go on. What ended the other process, such as a lack of memory, must not end this one."""
        code = self.build_in_subprocess(collection.name, collection.lens) if self.build_in_subprocess else 0
        if code:
            raise Unavailable(
                f"The process that builds the index ended with code {code}. Check its log, and the memory."
            )
        return code == 0

    def _refit(self, collection: Collection, *, prebuild: bool) -> Collection:
        def as_it_is() -> Collection:
            with self._database.read() as connection:
                return find_collection(connection, collection.name, collection.lens)

        with self._fitting[collection.id]:
            if (now := as_it_is()).transform_id == collection.transform_id:
                fitted = self.fit(now)
                try:
                    if prebuild:
                        self.snapshot(fitted)
                except Exception:
                    shutil.rmtree(self.folders(fitted)[0], ignore_errors=True)
                    transforms.drop_transform(self._database, fitted.transform_id)
                    raise
                transforms.adopt_transform(self._database, now, fitted.transform_id)
                now = as_it_is()
                self.prune()
        if (now.id, now.layout) != (collection.id, collection.layout):
            raise transforms.changed_meanwhile(collection)
        return now


def _place(collection: Collection) -> tuple[str, str]:
    return collection.uid, _name(collection.transform_id, collection.lens_id, collection.lens_version)


def _name(transform_id: int | None, lens_id: int, version: int) -> str:
    return f"v{_FORMAT}-frame{transform_id}" + (f"-lens{lens_id}.{version}" if version else "")


def _raw_name(space: str) -> str:
    return f"v{_FORMAT}-raw-{space.encode().hex()[-64:]}"
