"""Searching with the shortlist from Qdrant, and the shortlisted images' features from the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from qdrant_client import QdrantClient, models

from likelens.app.index.building import segment_of
from likelens.app.index.filters.clauses import Filter
from likelens.app.index.qdrant.calls import by_size
from likelens.app.index.qdrant.filters import translate
from likelens.app.index.qdrant.range_indexes import RangeIndexes
from likelens.app.index.qdrant.substrings import Substrings
from likelens.app.index.searchable import Hit
from likelens.app.index.segment import Record, passing_keys
from likelens.app.index.snapshot import Part, Snapshot
from likelens.app.storage.database import Database
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import image_rows
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Ranker
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.scan import Scorer, top_indices
from likelens.core.retrieval.shortlist import Projections

_GROWTH = 2
"""The shortlist's depth was measured on a sample; the whole collection is denser."""
_KEYS_PER_CALL = 2_000


@dataclass(eq=False)
class QdrantSnapshot:
    """A `Searchable` over one collection in Qdrant."""

    qdrant: QdrantClient
    database: Database
    collection: Collection
    search_space: SearchSpace
    name: str
    projections: Projections
    range_indexes: RangeIndexes
    substrings: Substrings
    change: int
    size: int
    is_fast = False
    can_filter_groups = False
    failed: bool = False
    """A call went wrong, so the next one first checks that the index is still there."""

    @cached_property
    def background(self) -> Matrix:
        with self.client() as client:
            points, _ = client.scroll(
                self.name, limit=BACKGROUND_ROWS, order_by="sample_hash", with_payload=False
            )
        return self.rows(np.array([point.id for point in points], np.int64))[1]

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        return self._fetched(keys).rows(keys)

    def records(self, keys: Indices) -> dict[int, Record]:
        with self.database.read() as connection:
            rows = image_rows(connection, keys.tolist())
        return {key: Record.of(rows[key]) for key in keys.tolist() if key in rows}

    def hits(self, keys: Indices) -> list[Hit]:
        return self._fetched(keys).hits(keys)

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        translated, is_exact = self._filter(conditions)
        passing = partial(self._passing, translated, () if is_exact else conditions)
        keys = np.fromiter(islice(passing(after), count), np.int64)
        if not is_exact:
            return keys, sum(1 for _ in passing(0))
        with self.client() as client:
            return keys, client.count(self.name, translated, exact=True).count

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        assert isinstance(scorer, Ranker)
        translated, is_exact = self._filter(conditions)
        wanted, stored = count + len(left_out), _Lookup(self, translated)
        needed = self.projections.size_for(scorer, wanted, filtered=bool(conditions))
        size = _GROWTH * needed
        while True:
            keys, scores = self.projections.shortlist(stored, scorer, size, wanted)
            chosen = keys[top_indices(scores, 2 * wanted)] if is_exact else keys
            hits = self._fetched(chosen).best(scorer, conditions, left_out, count)
            if (len(hits) == count and is_exact) or 4 * len(keys) < size or size > 2 * self.size:
                return hits
            # An inexact filter: go on until as many of the shortlist pass as would under an exact one.
            if self._fetched(keys).listing(conditions, 0, 0)[1] >= needed:
                return hits
            size *= 4

    @contextmanager
    def client(self) -> Iterator[QdrantClient]:
        """Yield the client, and set `failed` if a call raises."""
        try:
            yield self.qdrant
        except Exception:
            self.failed = True
            raise

    def _fetched(self, keys: Indices) -> Snapshot:
        if not len(keys):
            return Snapshot(self.search_space.width)
        with self.database.read() as connection:
            segment = segment_of(connection, self.collection, np.unique(keys).tolist(), self.search_space)
        return Snapshot(self.search_space.width, (Part(segment),))

    def _filter(self, conditions: Filter) -> tuple[models.Filter | None, bool]:
        resolved = self.substrings.resolved(conditions)
        with self.client():
            return translate(resolved, self.range_indexes.provide(conditions))

    def _passing(self, translated: models.Filter | None, rest: Filter, after: int) -> Iterator[int]:
        """Stream the keys that pass a filter in Qdrant, and then the `rest` here."""
        start: models.ExtendedPointId | None = after + 1
        while start is not None:
            with self.client() as client:
                options: dict[str, Any] = {"offset": start, "with_payload": False}
                points, start = client.scroll(self.name, translated, _KEYS_PER_CALL, **options)
            keys = np.array([point.id for point in points], np.int64)
            yield from (passing_keys(self.records(keys), rest) if rest else keys).tolist()


@dataclass(frozen=True)
class _Lookup:
    """Qdrant as the source of a shortlist."""

    snapshot: QdrantSnapshot
    filter: models.Filter | None

    def nearest(self, probes: Matrix, count: int) -> Indices:
        return self._query("near", probes, count)

    def farthest(self, directions: Matrix, count: int) -> Indices:
        return self._query("wide", directions, count)

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        return self.snapshot.rows(ids)

    def _query(self, projection: str, probes: Matrix, count: int) -> Indices:
        common: dict[str, Any] = {
            "using": projection,
            "filter": self.filter,
            "limit": count,
            "params": models.SearchParams(hnsw_ef=count),
        }
        requests = [models.QueryRequest(query=probe, **common) for probe in probes.tolist()]
        size = (
            len(requests[0].model_dump_json(exclude_none=True)) if requests else 0
        )  # each repeats the filter
        answers = []
        with self.snapshot.client() as client:
            for batch in by_size(requests, lambda _: size):
                answers += client.query_batch_points(self.snapshot.name, batch)
        ranks = zip_longest(*(answer.points for answer in answers))
        return np.array([point.id for rank in ranks for point in rank if point], np.int64)
