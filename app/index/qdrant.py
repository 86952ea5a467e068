"""Sketches kept in Qdrant, which follow the database's log of changes.

One process at a time writes, under a lock, and notes in the table `remote_indexes` how far it has come. Every
write to Qdrant can be repeated, so a process that dies halfway leaves nothing to undo.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import sqlalchemy as sa
from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import ApiException

from likelens.app.index.building import in_memory, removed_keys, written_batches
from likelens.app.index.frames import sample_vectors
from likelens.app.index.qdrant_filters import PAYLOAD_INDEXES, payload_of
from likelens.app.index.qdrant_view import QdrantView
from likelens.app.settings import Settings
from likelens.app.storage.collections import Collection, latest_change
from likelens.app.storage.database import Database, chunks
from likelens.app.storage.statements import upsert
from likelens.app.storage.tables import collections, remote_indexes
from likelens.core.arrays import pack, unpack
from likelens.core.errors import Unavailable
from likelens.core.learning.geometry import Geometry
from likelens.core.retrieval.prefilter import build_prefilter
from likelens.core.retrieval.shortlist import Sketching

_POINTS_A_CALL = 256
_IN_ORDER: dict[str, Any] = {"wait": True, "ordering": models.WriteOrdering.MEDIUM}


class Qdrant:
    def __init__(
        self, settings: Settings, database: Database, lock: Callable[[str], AbstractContextManager[None]]
    ):
        key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        self.client = QdrantClient(settings.qdrant_url, api_key=key, timeout=30, check_compatibility=False)
        self.settings = settings
        self.database = database
        self.lock = lock

    @contextmanager
    def calling(self) -> Iterator[QdrantClient]:
        try:
            yield self.client
        except ApiException as error:
            status = getattr(error, "status_code", None)
            said = f"answers with status {status}" if status else "does not answer"
            raise Unavailable(f"Qdrant {said}. Try again shortly.") from error

    def follower(self, collection: Collection, geometry: Geometry, place: tuple[str, str]) -> "QdrantIndex":
        return QdrantIndex(self, collection, geometry, "likelens_{}_{}".format(*place))

    def prune(self, is_kept: Callable[[tuple[str, str], float], bool]) -> None:
        """`is_kept` is given an index's place, and the seconds since it was last written."""
        with self.database.read() as connection:
            known = connection.execute(sa.select(remote_indexes.c.name, remote_indexes.c.written)).all()
        for name, written in known:
            _, uid, version = name.split("_")
            if not is_kept((uid, version), time.time() - written):
                with self.calling() as client:
                    client.delete_collection(name)
                with self.database.write() as connection:
                    connection.execute(remote_indexes.delete().filter_by(name=name))


class QdrantIndex:
    def __init__(self, qdrant: Qdrant, collection: Collection, geometry: Geometry, name: str) -> None:
        self.geometry = geometry
        self._qdrant = qdrant
        self._collection = collection
        self._name = name
        self.held = self._caught_up(verify=True)

    def view(self, change: int) -> QdrantView:
        if self.held.change < change or self.held.failed:
            self.held = self._caught_up(verify=self.held.failed)
        return self.held

    def _caught_up(self, *, verify: bool) -> QdrantView:
        """With `verify`, it also makes sure that Qdrant still has all that it was given."""
        qdrant = self._qdrant
        with qdrant.lock(self._name), qdrant.calling() as client:
            with qdrant.database.read() as connection:
                change = connection.scalar(sa.select(remote_indexes.c.change).filter_by(name=self._name))
            if not change or not client.collection_exists(self._name):
                change = self._start_anew(client)
            until, size = self._copy(client, change)
            if verify and change and client.count(self._name, exact=True).count != size:
                until, size = self._copy(client, self._start_anew(client))
        seen = (qdrant.calling, qdrant.database, self._collection, self.geometry)
        return QdrantView(*seen, self._name, self._sketching, until, size)

    @cached_property
    def _sketching(self) -> Sketching:
        """It outlives a rebuilding, so that all processes always sketch alike."""
        database, rng = self._qdrant.database, np.random.default_rng(0)
        with database.read() as connection:
            stored = connection.scalar(sa.select(remote_indexes.c.sketching).filter_by(name=self._name))
        if stored:
            return Sketching.from_arrays(unpack(stored))
        sample = self.geometry.prepare(sample_vectors(database, self._collection, rng))
        return build_prefilter(sample, self.geometry, rng).sketching

    def _start_anew(self, client: QdrantClient) -> int:
        """Leave an empty collection in Qdrant, and give the change that it stands at."""
        settings, sketching = self._qdrant.settings, self._sketching
        row = {
            "name": self._name,
            "change": 0,
            "written": time.time(),
            "sketching": pack(sketching.to_arrays()),
        }
        with self._qdrant.database.write() as connection:
            upsert(remote_indexes, ["name"]).run(connection, row)
        client.delete_collection(self._name)
        client.create_collection(
            self._name,
            {
                "near": models.VectorParams(size=sketching.near.shape[1], distance=models.Distance.MANHATTAN),
                "wide": models.VectorParams(size=sketching.wide.shape[1], distance=models.Distance.DOT),
            },
            shard_number=settings.qdrant_shards,
            replication_factor=settings.qdrant_replicas,
            write_consistency_factor=settings.qdrant_replicas // 2 + 1,
        )
        # Before the points, so that the graph is built for filters.
        for field, kind in PAYLOAD_INDEXES.items():
            client.create_payload_index(self._name, field, kind)
        return 0

    def _copy(self, client: QdrantClient, after: int) -> tuple[int, int]:
        """Gives the change that it reached, and the collection's size there."""
        collection, database = self._collection, self._qdrant.database
        with database.snapshot() as connection:
            until = latest_change(connection, collection)
            size = connection.execute(sa.select(collections.c.size).filter_by(id=collection.id)).scalar_one()
            batches = written_batches(connection, collection, after)
            for images in (part for batch in batches for part in chunks(batch, _POINTS_A_CALL)):
                segment = in_memory([images], self.geometry, self.geometry.width)
                records = zip(segment.records(0, len(segment)), segment.luck.tolist(), strict=True)
                sketches = {
                    name: (segment.rows @ getattr(self._sketching, name)).tolist()
                    for name in ("near", "wide")
                }
                payloads: list[Any] = [payload_of(*each) for each in records]
                batch = models.Batch(ids=segment.keys.tolist(), vectors=sketches, payloads=payloads)
                client.upsert(self._name, batch, **_IN_ORDER)
            for chunk in chunks(removed_keys(connection, collection, after).tolist()):
                client.delete(self._name, models.PointIdsList(points=list(chunk)), **_IN_ORDER)
        if until > after:
            with database.write() as connection:
                done = (
                    remote_indexes.update()
                    .filter_by(name=self._name)
                    .values(change=until, written=time.time())
                )
                connection.execute(done)
        return until, size
