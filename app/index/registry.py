"""The indexes of one process: opening and pruning them, and refitting their feature transforms."""

import math
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from likelens.app.index import transforms
from likelens.app.index.background import BackgroundTasks
from likelens.app.index.details.follower import DetailIndex
from likelens.app.index.details.snapshot import DetailSnapshot
from likelens.app.index.ids import details_id, index_id, raw_index_id
from likelens.app.index.loaded import LoadedIndexes
from likelens.app.index.local import follower
from likelens.app.index.local.follower import LocalIndex
from likelens.app.index.searchable import Follower, IndexId, Searchable
from likelens.app.storage.database import Database
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection, with_each_lens
from likelens.app.storage.queries.indexes import (
    FittedAt,
    activate_transform,
    delete_transform,
    transform_fitted_at,
)
from likelens.core.errors import Unavailable
from likelens.core.learning.space.search_space import SearchSpace

if TYPE_CHECKING:
    from likelens.app.index.qdrant.follower import Qdrant

REFIT_AT_ONCE = 10_000
"""A transform of fewer images is refitted by the search that finds it outdated."""
_DRIFT = 0.25
"""A transform is outdated once this share of the vectors has been written or removed."""
_QUIET_SECONDS = 120
_GRACE_SECONDS = 300
"""An unused index this young is not pruned, as it may be about to go live."""


class Indexes:
    """The registry of a process's indexes: one for each collection, feature transform and lens version.

    The index of a collection's default lens stays loaded. The others share `most_bytes`, and go when idle.
    """

    def __init__(
        self, database: Database, folder: Path, qdrant: "Qdrant | None" = None, most_bytes: float = math.inf
    ) -> None:
        self._database = database
        self._folder = folder
        self._qdrant = qdrant
        self._indexes = LoadedIndexes(most_bytes)
        self._details: dict[IndexId, DetailIndex] = {}
        self._search_spaces = transforms.SearchSpaces(database)
        self._fitted_at: dict[int | None, FittedAt] = {}
        self._fitting: dict[int, threading.Lock] = defaultdict(threading.Lock)
        self._background = BackgroundTasks()
        self.build_in_subprocess: Callable[[str, str], int | None] | None = None
        """Runs `update` in another process, for a collection's and a lens's name, so that the files are ready.

        It returns that process's exit code, or None when the service is stopping.
        """

    def snapshot(self, collection: Collection) -> tuple[SearchSpace, Searchable]:
        """Return the collection's index under its lens, with every change up to `collection.change`."""
        collection = self.with_transform(collection)
        index = self._indexes.get(index_id(collection))
        if index is None or (isinstance(index, LocalIndex) and self._belongs_in_qdrant(collection)):
            index = self._open(collection, self.search_space(collection))
        assert index.search_space is not None
        return index.search_space, self._catch_up(index, collection, index_id(collection))

    def raw_snapshot(self, collection: Collection) -> Searchable:
        """Return an index of the untransformed vectors, for the fixed measures and the paper's algorithm."""
        id = raw_index_id(collection)
        new = LocalIndex(self._database, collection, None, self._folder.joinpath(*id))
        return self._catch_up(self._indexes.get(id) or self._indexes.add(id, new), collection, id)

    def details(self, collection: Collection) -> DetailSnapshot:
        """Return the index of a collection's details, with every change up to `collection.change`."""
        new = DetailIndex(self._database, self.details_folder(collection))
        return self._details.setdefault(details_id(collection), new).snapshot(collection)

    def details_folder(self, collection: Collection) -> Path:
        """Return the folder in which `details` keeps its large blocks."""
        return self._folder.joinpath(*details_id(collection))

    def loaded(self, collection: Collection) -> Searchable | None:
        """Return the snapshot that this process has, if any, without loading or catching up."""
        index = self._indexes.get(index_id(collection))
        return index.loaded if index else None

    def is_fast(self, collection: Collection) -> bool:
        """Tell whether a plain search would take a millisecond or so, and wait for nothing."""
        loaded = self.loaded(collection)
        is_current = loaded is not None and loaded.change >= collection.change and loaded.is_fast
        return is_current and self._usable_fit(collection) is not None

    def folders(self, collection: Collection) -> tuple[Path, Path]:
        """Return the folders in which `snapshot` and `raw_snapshot` keep their large segments."""
        return self._folder.joinpath(*index_id(collection)), self._folder.joinpath(*raw_index_id(collection))

    def search_space(self, collection: Collection) -> SearchSpace:
        """Load the search space of a collection that `with_transform` returned."""
        return self._search_spaces.load(collection)

    def fit(self, collection: Collection) -> Collection:
        """Fit a new transform without activating it, and return the collection as it would be with it."""
        return transforms.store_transform(self._database, collection)

    def prebuild(self, collection: Collection, search_space: SearchSpace) -> None:
        """Index the collection under a lens version or a transform that is not live yet."""
        self._open(collection, search_space).snapshot(collection.change)
        self._indexes.evict()

    def with_transform(self, collection: Collection) -> Collection:
        """Return the collection with a usable feature transform.

        An outdated one is refitted at once while the collection is small, and otherwise in the background.
        So is one that a finished import has left a little behind, as new subjects are not in its graph yet.
        """
        if (fitted := self._usable_fit(collection)) is None:
            return self._refit(collection, prebuild=False)
        is_quiet = time.time() - collection.change / 1e6 > _QUIET_SECONDS  # change numbers are microseconds
        if _has_drifted(collection, fitted, 0.02 if is_quiet else _DRIFT):
            self._background.start(collection.id, lambda: self._refit_large(collection))
        return collection

    def prune(self) -> None:
        """Free the memory and the disk of indexes that no lens uses any more, and unload idle ones."""
        self._indexes.evict()
        loaded, stored = self._indexes.ids(), list(self._folder.glob("*/*"))
        with self._database.read() as connection:
            live = with_each_lens(connection)
        used = {*map(index_id, live), *map(raw_index_id, live), *map(details_id, live)}
        self._details = {id: index for id, index in self._details.copy().items() if id in used}
        self._fitted_at.clear()
        for id in loaded - used:
            self._indexes.discard(id)
        for folder in stored:
            with suppress(OSError):  # such as another process building there
                is_old = folder.stat().st_mtime < time.time() - _GRACE_SECONDS
                if is_old and (folder.parent.name, folder.name) not in used:
                    with FileLock(folder / "lock", timeout=0):
                        shutil.rmtree(folder)
        if self._qdrant:
            self._qdrant.prune(lambda id, age: id in used or age < _GRACE_SECONDS)

    def drop(self, collection: Collection) -> None:
        """Drop all of a collection's indexes. The next search builds what it needs."""
        for id in self._indexes.ids():
            if id[0] == collection.uid:
                self._indexes.discard(id)
        self._details.pop(details_id(collection), None)
        shutil.rmtree(self._folder / collection.uid, ignore_errors=True)
        if self._qdrant:
            self._qdrant.prune(lambda id, age: id[0] != collection.uid)

    def update(self, collection: Collection) -> None:
        """Refit, catch up and compact now, as searches would in the background, and wait for it."""
        self.with_transform(collection)
        self.wait()
        self.snapshot(now := self._reread(collection))
        if now.region_space:
            self.details(now)
        self.wait()
        self._background.require_success()

    def wait(self) -> None:
        """Wait for the background tasks."""
        self._background.wait()

    def _reread(self, collection: Collection) -> Collection:
        with self._database.read() as connection:
            return find_collection(connection, collection.name, collection.lens)

    def _usable_fit(self, collection: Collection) -> FittedAt | None:
        """Return when the transform was fitted, or None if it must be fitted again before a search."""
        if (fitted := self._fitted_at.get(collection.transform_id)) is None:
            with self._database.read() as connection:
                if (fitted := transform_fitted_at(connection, collection.transform_id)) is None:
                    return None
            self._fitted_at[collection.transform_id] = fitted
        return None if fitted.size < REFIT_AT_ONCE and _has_drifted(collection, fitted) else fitted

    def _belongs_in_qdrant(self, collection: Collection) -> bool:
        return self._qdrant is not None and collection.size > follower.EXACT_ROWS

    def _open(self, collection: Collection, search_space: SearchSpace) -> Follower:
        id = index_id(collection)
        if self._qdrant and self._belongs_in_qdrant(collection):
            return self._indexes.add(id, self._qdrant.follower(collection, search_space, id), replace=True)
        local = LocalIndex(self._database, collection, search_space, self._folder.joinpath(*id))
        return self._indexes.add(id, local)

    def _catch_up(self, index: Follower, collection: Collection, id: IndexId) -> Searchable:
        before = index.loaded
        self._indexes.note_use(id, pin=index.search_space is not None and collection.lens == DEFAULT_LENS)
        snapshot = index.snapshot(collection.change)
        if snapshot is not before:
            self._indexes.evict()
        if isinstance(index, LocalIndex) and index.compaction_start() is not None:
            self._background.start(id, lambda: self._compact(index, collection))
        return snapshot

    def _compact(self, index: LocalIndex, collection: Collection) -> None:
        is_large = index.search_space and index.rows_to_compact() > follower.EXACT_ROWS
        if not is_large or self._delegate_build(collection):
            index.compact()

    def _refit_large(self, collection: Collection) -> None:
        if self._delegate_build(collection):
            # Every process sees the drift at once. One builds, and the others find that done.
            self._folder.mkdir(exist_ok=True)
            with FileLock(self._folder / "refitting"):
                self._refit(collection, prebuild=True)

    def _delegate_build(self, collection: Collection) -> bool:
        """Run `build_in_subprocess`, if it is set, and tell whether to go on in this process.

        What killed the other process, such as a lack of memory, must not kill this one.
        """
        code = self.build_in_subprocess(collection.name, collection.lens) if self.build_in_subprocess else 0
        if code:
            raise Unavailable(
                f"The process that builds the index ended with code {code}. Check its log, and the memory."
            )
        return code == 0

    def _lenses_in_use(self, collection: Collection) -> list[Collection]:
        """List the collection under its lens, and under each other lens that has a large index on disk."""
        with self._database.read() as connection:
            others = [each for each in with_each_lens(connection) if each.id == collection.id]
        stored = [each for each in others if self.folders(each)[0].exists()]
        return list({index_id(each): each for each in [*stored, collection]}.values())

    def _refit(self, collection: Collection, *, prebuild: bool) -> Collection:
        with self._fitting[collection.id]:
            if (now := self._reread(collection)).transform_id == collection.transform_id:
                fitted = self.fit(now)
                in_use = self._lenses_in_use(now) if prebuild else []
                ahead = [replace(lens, transform_id=fitted.transform_id) for lens in in_use]
                try:
                    for lens in ahead:
                        self.prebuild(lens, self.search_space(lens))
                except Exception:
                    for lens in ahead:
                        shutil.rmtree(self.folders(lens)[0], ignore_errors=True)
                    with self._database.write() as connection:
                        delete_transform(connection, fitted.transform_id)
                    raise
                with self._database.write() as connection:
                    activate_transform(connection, now, fitted.transform_id)
                now = self._reread(collection)
                self.prune()
        if (now.id, now.layout) != (collection.id, collection.layout):
            raise transforms.changed_meanwhile(collection)
        return now


def _has_drifted(collection: Collection, fitted: FittedAt, share: float = _DRIFT) -> bool:
    return collection.vector_writes - fitted.vector_writes > share * fitted.size
