"""An index of projected vectors in Qdrant, which follows the change log.

One process at a time writes, under a lock, and records its progress in the table `remote_indexes`. Every
write to Qdrant is idempotent, so a process that dies halfway leaves nothing to undo.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import orjson
from qdrant_client import QdrantClient, models

from likelens.app.index.building import in_memory, segment_of
from likelens.app.index.qdrant.calls import by_size, with_retries
from likelens.app.index.qdrant.filters import PAYLOAD_INDEXES, payload_of
from likelens.app.index.qdrant.range_indexes import RangeIndexes
from likelens.app.index.qdrant.snapshot import QdrantSnapshot
from likelens.app.index.qdrant.substrings import Substrings
from likelens.app.index.searchable import IndexId
from likelens.app.index.segment import Segment
from likelens.app.index.transforms import sample_vectors
from likelens.app.settings import Settings
from likelens.app.storage.database import Database, chunks
from likelens.app.storage.queries import indexes
from likelens.app.storage.queries.collections import Collection, collection_size
from likelens.app.storage.queries.content.changes import latest_change, removed_keys, resumable
from likelens.core.arrays import pack, unpack
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.prefilter import build_prefilter
from likelens.core.retrieval.shortlist import Projections

_POINTS_PER_CALL = 256
_IN_ORDER: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}


def name_of(id: IndexId) -> str:
    """Return the name of an index's collection in Qdrant."""
    return "likelens_{}_{}".format(*id)


class Qdrant:
    """The connection to a Qdrant server, and the indexes that likelens keeps there."""

    def __init__(
        self, settings: Settings, database: Database, lock: Callable[[str], AbstractContextManager[None]]
    ):
        api_key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        port = 443 if str(settings.qdrant_url).lower().startswith("https://") else 6333  # if the URL has none
        self.client = with_retries(
            QdrantClient(
                settings.qdrant_url, port=port, api_key=api_key, timeout=30, check_compatibility=False
            )
        )
        self.settings = settings
        self.database = database
        self._lock = lock
        self._queues: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._writers = threading.Semaphore(settings.database_connections // 3)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Lock an index against other writers. A holder needs up to three connections, so only a few go at once."""
        with self._queues[name], self._writers, self._lock(name):
            yield

    def require_answer(self) -> None:
        """Raise `Unavailable` unless Qdrant answers."""
        self.client.collection_exists("likelens")

    def follower(self, collection: Collection, search_space: SearchSpace, id: IndexId) -> "QdrantIndex":
        """Open an index, and build it or catch it up."""
        return QdrantIndex(self, collection, search_space, name_of(id))

    def prune(self, is_kept: Callable[[IndexId, float], bool]) -> None:
        """Delete the indexes that `is_kept` rejects. It gets an index's id and the seconds since its last write."""
        with self.database.read() as connection:
            known = indexes.remote_write_times(connection)
        for name, written in known.items():
            _, uid, version = name.split("_")
            if not is_kept((uid, version), time.time() - written):
                self.client.delete_collection(name)
                with self.database.write() as connection:
                    indexes.delete_remote(connection, name)


class QdrantIndex:
    """The index of one collection in one search space."""

    memory_bytes = 0

    def __init__(self, qdrant: Qdrant, collection: Collection, search_space: SearchSpace, name: str) -> None:
        self.search_space = search_space
        self._qdrant = qdrant
        self._collection = collection
        self._name = name
        self._range_indexes = RangeIndexes(qdrant.client, name)
        self._substrings = Substrings(qdrant.database, collection)
        self.loaded = self._caught_up(verify=True)

    def snapshot(self, change: int) -> QdrantSnapshot:
        """Catch up to at least the given change, and return a snapshot."""
        if self.loaded.change < change or self.loaded.failed:
            self.loaded = self._caught_up(verify=self.loaded.failed)
        return self.loaded

    def rewrite(self, keys: Sequence[int]) -> None:
        """Make these points what the database says, or delete them."""
        with self._qdrant.lock(self._name):
            for chunk in chunks(keys, _POINTS_PER_CALL):
                with self._qdrant.database.read() as connection:
                    segment = segment_of(connection, self._collection, chunk, self.search_space)
                self._put(segment)
                self._delete(sorted(set(chunk) - set(segment.keys.tolist())))

    def _caught_up(self, *, verify: bool) -> QdrantSnapshot:
        """Copy the new changes. With `verify`, also make sure that Qdrant still has all that it was given."""
        qdrant, client = self._qdrant, self._qdrant.client
        if verify:  # another process may have rebuilt it
            self._range_indexes.forget()
        with qdrant.lock(self._name):
            with qdrant.database.read() as connection:
                change = indexes.remote_change(connection, self._name)
            if not change or not client.collection_exists(self._name):
                change = self._recreate()
            until, size = self._copy(change)
            if verify and change and client.count(self._name, exact=True).count != size:
                until, size = self._copy(self._recreate())
        seen = (client, qdrant.database, self._collection, self.search_space)
        return QdrantSnapshot(
            *seen, self._name, self._projections, self._range_indexes, self._substrings, until, size
        )

    @cached_property
    def _projections(self) -> Projections:
        """The projections. They outlive a rebuild, so that all processes always project alike."""
        database, rng = self._qdrant.database, np.random.default_rng(0)
        with database.read() as connection:
            stored = indexes.remote_projections(connection, self._name)
        if stored:
            return Projections.from_arrays(unpack(stored))
        sample = self.search_space.prepare(sample_vectors(database, self._collection, rng))
        return build_prefilter(sample, self.search_space, rng).projections

    def _recreate(self) -> int:
        """Recreate the collection in Qdrant empty, and return the change that it stands at: 0."""
        client, settings, projections = self._qdrant.client, self._qdrant.settings, self._projections
        with self._qdrant.database.write() as connection:
            indexes.reset_remote(connection, self._name, pack(projections.to_arrays()))
        client.delete_collection(self._name)
        self._range_indexes.forget()
        client.create_collection(
            self._name,
            {
                "near": models.VectorParams(
                    size=projections.near.shape[1], distance=models.Distance.MANHATTAN
                ),
                "wide": models.VectorParams(size=projections.wide.shape[1], distance=models.Distance.DOT),
            },
            shard_number=settings.qdrant_shards,
            replication_factor=settings.qdrant_replicas,
            write_consistency_factor=(settings.qdrant_replicas + 1) // 2,  # of two, one may be lost
        )
        # Before the points, so that the graph is built for filters.
        for field, kind in PAYLOAD_INDEXES.items():
            client.create_payload_index(self._name, field, kind)
        return 0

    def _copy(self, after: int) -> tuple[int, int]:
        """Copy the changes since `after`, and return the last one and the collection's size there."""
        collection, database = self._collection, self._qdrant.database
        with database.snapshot() as connection:
            if after != resumable(connection, collection, after):
                after = self._recreate()
            until = latest_change(connection, collection)
            size = collection_size(connection, collection)
            # Deletes come first, since a key that was removed may have been written again.
            self._delete(removed_keys(connection, collection, after).tolist())
            for batch in indexes.written_batches(connection, collection, after):
                for images in chunks(batch, _POINTS_PER_CALL):
                    self._put(in_memory([images], self.search_space, self.search_space.width))
        if until > after:
            with database.write() as connection:
                indexes.advance_remote(connection, self._name, until)
        return until, size

    def _put(self, segment: Segment) -> None:
        if not len(segment):
            return
        records = zip(segment.records(0, len(segment)), segment.sample_hash.tolist(), strict=True)
        near, wide = (
            (segment.rows @ each).tolist() for each in (self._projections.near, self._projections.wide)
        )
        points = (
            {"id": key, "vector": {"near": one, "wide": other}, "payload": payload_of(*record)}
            for key, one, other, record in zip(segment.keys.tolist(), near, wide, records, strict=True)
        )
        for batch in by_size(points, lambda point: len(orjson.dumps(point))):
            structs = list(map(models.PointStruct.model_validate, batch))
            self._qdrant.client.upsert(self._name, structs, **_IN_ORDER)

    def _delete(self, keys: Sequence[int]) -> None:
        for chunk in chunks(keys, 10_000):
            self._qdrant.client.delete(self._name, models.PointIdsList(points=list(chunk)), **_IN_ORDER)
