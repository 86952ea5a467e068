"""Sketches kept in Qdrant, which follow the database's log of changes.

One process at a time writes, under a lock, and notes in the table `remote_indexes` how far it has come. Every
write to Qdrant can be repeated, so a process that dies halfway leaves nothing to undo.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa
from qdrant_client import QdrantClient, models

from likelens.app.index.building import in_memory, segment_of, written_batches
from likelens.app.index.local.segment import Segment
from likelens.app.index.qdrant.filters import PAYLOAD_INDEXES, payload_of
from likelens.app.index.qdrant.retries import with_retries
from likelens.app.index.qdrant.snapshot import QdrantSnapshot
from likelens.app.index.transforms import sample_vectors
from likelens.app.settings import Settings
from likelens.app.storage.database import Database, chunks
from likelens.app.storage.queries.changes import latest_change, removed_keys, resumable
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.statements import Insert
from likelens.app.storage.tables import collections, remote_indexes
from likelens.core.arrays import pack, unpack
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.prefilter import build_prefilter
from likelens.core.retrieval.shortlist import Projections

_POINTS_A_CALL = 256
_IN_ORDER: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}


def name_of(place: tuple[str, str]) -> str:
    """Of an index's collection in Qdrant."""
    return "likelens_{}_{}".format(*place)


class Qdrant:
    def __init__(
        self, settings: Settings, database: Database, lock: Callable[[str], AbstractContextManager[None]]
    ):
        key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        self.client = with_retries(
            QdrantClient(settings.qdrant_url, api_key=key, timeout=30, check_compatibility=False)
        )
        self.settings = settings
        self.database = database
        self.lock = lock

    def require_answer(self) -> None:
        self.client.collection_exists("likelens")

    def follower(self, collection: Collection, space: SearchSpace, place: tuple[str, str]) -> "QdrantIndex":
        return QdrantIndex(self, collection, space, name_of(place))

    def prune(self, is_kept: Callable[[tuple[str, str], float], bool]) -> None:
        """`is_kept` is given an index's place, and the seconds since it was last written."""
        with self.database.read() as connection:
            known = connection.execute(sa.select(remote_indexes.c.name, remote_indexes.c.written)).all()
        for name, written in known:
            _, uid, version = name.split("_")
            if not is_kept((uid, version), time.time() - written):
                self.client.delete_collection(name)
                with self.database.write() as connection:
                    connection.execute(remote_indexes.delete().filter_by(name=name))


class QdrantIndex:
    def __init__(self, qdrant: Qdrant, collection: Collection, space: SearchSpace, name: str) -> None:
        self.space = space
        self._qdrant = qdrant
        self._collection = collection
        self._name = name
        self.held = self._caught_up(verify=True)

    def view(self, change: int) -> QdrantSnapshot:
        if self.held.change < change or self.held.failed:
            self.held = self._caught_up(verify=self.held.failed)
        return self.held

    def rewrite(self, keys: Sequence[int]) -> None:
        """Make these points what the database says, or delete them."""
        with self._qdrant.lock(self._name):
            for chunk in chunks(keys, _POINTS_A_CALL):
                with self._qdrant.database.read() as connection:
                    segment = segment_of(connection, self._collection, chunk, self.space)
                self._put(segment)
                self._delete(sorted(set(chunk) - set(segment.keys.tolist())))

    def _caught_up(self, *, verify: bool) -> QdrantSnapshot:
        """With `verify`, it also makes sure that Qdrant still has all that it was given."""
        qdrant, client = self._qdrant, self._qdrant.client
        with qdrant.lock(self._name):
            with qdrant.database.read() as connection:
                change = connection.scalar(sa.select(remote_indexes.c.change).filter_by(name=self._name))
            if not change or not client.collection_exists(self._name):
                change = self._start_anew()
            until, size = self._copy(change)
            if verify and change and client.count(self._name, exact=True).count != size:
                until, size = self._copy(self._start_anew())
        seen = (client, qdrant.database, self._collection, self.space)
        return QdrantSnapshot(*seen, self._name, self._projections, until, size)

    @cached_property
    def _projections(self) -> Projections:
        """It outlives a rebuilding, so that all processes always sketch alike."""
        database, rng = self._qdrant.database, np.random.default_rng(0)
        with database.read() as connection:
            stored = connection.scalar(sa.select(remote_indexes.c.projections).filter_by(name=self._name))
        if stored:
            return Projections.from_arrays(unpack(stored))
        sample = self.space.prepare(sample_vectors(database, self._collection, rng))
        return build_prefilter(sample, self.space, rng).projections

    def _start_anew(self) -> int:
        """Leave an empty collection in Qdrant, and give the change that it stands at."""
        client, settings, projections = self._qdrant.client, self._qdrant.settings, self._projections
        row = {
            "name": self._name,
            "change": 0,
            "written": time.time(),
            "projections": pack(projections.to_arrays()),
        }
        with self._qdrant.database.write() as connection:
            Insert(remote_indexes, ["name"]).run(connection, [row])
        client.delete_collection(self._name)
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
            write_consistency_factor=settings.qdrant_replicas // 2 + 1,
        )
        # Before the points, so that the graph is built for filters.
        for field, kind in PAYLOAD_INDEXES.items():
            client.create_payload_index(self._name, field, kind)
        return 0

    def _copy(self, after: int) -> tuple[int, int]:
        """Gives the change that it reached, and the collection's size there."""
        collection, database = self._collection, self._qdrant.database
        with database.snapshot() as connection:
            if after != resumable(connection, collection, after):
                after = self._start_anew()
            until = latest_change(connection, collection)
            size = connection.execute(sa.select(collections.c.size).filter_by(id=collection.id)).scalar_one()
            # Deletes come first, since a key that was removed may have been written again.
            self._delete(removed_keys(connection, collection, after).tolist())
            for batch in written_batches(connection, collection, after):
                for images in chunks(batch, _POINTS_A_CALL):
                    self._put(in_memory([images], self.space, self.space.width))
        if until > after:
            with database.write() as connection:
                done = (
                    remote_indexes.update()
                    .filter_by(name=self._name)
                    .values(change=until, written=time.time())
                )
                connection.execute(done)
        return until, size

    def _put(self, segment: Segment) -> None:
        if not len(segment):
            return
        records = zip(segment.records(0, len(segment)), segment.sample_hash.tolist(), strict=True)
        sketches = {
            name: (segment.rows @ getattr(self._projections, name)).tolist() for name in ("near", "wide")
        }
        payloads: list[Any] = [payload_of(*each) for each in records]
        batch = models.Batch(ids=segment.keys.tolist(), vectors=sketches, payloads=payloads)
        self._qdrant.client.upsert(self._name, batch, **_IN_ORDER)

    def _delete(self, keys: Sequence[int]) -> None:
        for chunk in chunks(keys, 10_000):
            self._qdrant.client.delete(self._name, models.PointIdsList(points=list(chunk)), **_IN_ORDER)
