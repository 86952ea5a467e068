"""Qdrant's own engine (qdrant-edge-py) behind the calls of `QdrantClient` that likelens makes.

The engine is one shard without a server. The server's limit on a request, and the strict mode of Qdrant Cloud,
which refuses a filter on a key without an index, are imitated here.
"""

import json
import secrets
from types import SimpleNamespace

import qdrant_edge as edge
from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

_UPDATE = edge.UpdateOperation


def _refuse(status, text):
    raise UnexpectedResponse(status, "", json.dumps({"status": {"error": text}}).encode(), {})


class EdgeClient:
    most_bytes = 32 << 20

    def __init__(self, folder):
        self.folder, self.shards, self.indexed, self.options = folder, {}, {}, {}

    def collection_exists(self, name):
        return name in self.shards

    def create_collection(self, name, vectors, **options):
        config = {
            key: edge.EdgeVectorParams(each.size, getattr(edge.Distance, each.distance.value))
            for key, each in vectors.items()
        }
        (folder := self.folder / secrets.token_hex(4)).mkdir(parents=True)
        self.shards[name] = edge.EdgeShard.create(str(folder), edge.EdgeConfig(config))
        self.indexed[name], self.options = set(), options

    def delete_collection(self, name):
        if shard := self.shards.pop(name, None):
            shard.close()

    def get_collection(self, name):
        return SimpleNamespace(payload_schema=self._shard(name).info().payload_schema)

    def create_payload_index(self, name, key, kind, **_):
        self._shard(name).update(
            _UPDATE.create_field_index(key, getattr(edge.PayloadSchemaType, kind.title()))
        )
        self.indexed[name].add(key)

    def upsert(self, name, points, **_):
        self._require_small(points)
        self._shard(name).update(
            _UPDATE.upsert_points([edge.Point(p.id, p.vector, p.payload) for p in points])
        )

    def set_payload(self, name, payload, ids, **_):
        self._shard(name).update(_UPDATE.set_payload(ids, payload))

    def delete(self, name, ids, **_):
        self._shard(name).update(_UPDATE.delete_points(getattr(ids, "points", ids)))

    def count(self, name, filter=None, exact=True):
        return SimpleNamespace(
            count=self._shard(name).count(edge.CountRequest(exact, self._filter(name, filter)))
        )

    def scroll(
        self, name, filter=None, limit=10, offset=None, order_by=None, with_payload=True, with_vectors=False
    ):
        order, filter = order_by and edge.OrderBy(order_by), self._filter(name, filter)
        return self._shard(name).scroll(
            edge.ScrollRequest(offset, limit, filter, with_payload, with_vectors, order)
        )

    def query_batch_points(self, name, requests):
        self._require_small(requests)
        queries = (
            edge.QueryRequest(
                each.limit,
                query=edge.Query.Nearest(each.query, each.using),
                filter=self._filter(name, each.filter),
                params=edge.SearchParams(each.params.hnsw_ef),
            )
            for each in requests
        )
        return [SimpleNamespace(points=self._shard(name).query(query)) for query in queries]

    def _shard(self, name):
        return self.shards.get(name) or _refuse(404, f"No collection {name}")

    def _require_small(self, items):
        if sum(len(item.model_dump_json(exclude_none=True)) for item in items) > self.most_bytes:
            _refuse(400, "The request is too large")

    def _filter(self, name, given):
        if isinstance(given, models.Filter):
            parts = (given.must, given.should, given.must_not)
            return edge.Filter(*(part and [self._filter(name, each) for each in part] for part in parts))
        if given is None:
            return None
        if isinstance(given, models.HasIdCondition):
            return edge.HasIdCondition(set(given.has_id))
        if given.key not in self.indexed[name]:
            _refuse(400, f"No index for {given.key}")
        if given.match:
            return edge.FieldCondition(given.key, match=edge.MatchAny(given.match.any))
        return edge.FieldCondition(given.key, range=edge.RangeFloat(**given.range.model_dump()))
