"""Comparing the points in Qdrant with the database. An index that lags or is missing has no wrong ones."""

from collections.abc import Iterator

import numpy as np

from likelens.app.index.qdrant.filters import payload_of, same_payload
from likelens.app.index.qdrant.follower import Qdrant
from likelens.app.index.segment import Record
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.changes import is_logged, removed_keys
from likelens.app.storage.queries.content.images import image_rows
from likelens.app.storage.queries.indexes import keys_unchanged_since, remote_change

_POINTS_PER_CALL = 256


def wrong_points(qdrant: Qdrant, collection: Collection, name: str) -> list[int]:
    """List the keys whose points are missing, have other metadata, or belong to deleted images."""
    if not _differences(qdrant, collection, name):
        return []
    with qdrant.lock(name):  # the first pass blocked no search, but may have raced with one catching up
        return _differences(qdrant, collection, name)


def _differences(qdrant: Qdrant, collection: Collection, name: str) -> list[int]:
    with qdrant.database.snapshot() as connection:
        change = remote_change(connection, name)
        if not (
            change and is_logged(connection, collection, change) and qdrant.client.collection_exists(name)
        ):
            return []
        expected = keys_unchanged_since(connection, collection, change)
        removed = set(removed_keys(connection, collection, change).tolist())
        stored, wrong = [], []
        for payloads in _payloads(qdrant, name):
            rows = image_rows(connection, payloads)
            stored.append(np.array(list(payloads), np.int64))
            for key, payload in payloads.items():
                if (row := rows.get(key)) is None:
                    wrong += [] if key in removed else [key]
                elif row.change <= change:
                    wrong += [] if same_payload(payload, payload_of(Record.of(row), 0)) else [key]
    missing: list[int] = np.setdiff1d(expected, np.concatenate(stored)).tolist()
    return sorted(wrong + missing)


def _payloads(qdrant: Qdrant, name: str) -> Iterator[dict[int, dict[str, object]]]:
    """Stream the points' payloads by key, a page at a time."""
    start = None
    while True:
        points, start = qdrant.client.scroll(name, limit=_POINTS_PER_CALL, offset=start)
        yield {int(str(point.id)): point.payload or {} for point in points}
        if start is None:
            return
