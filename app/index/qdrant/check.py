"""Comparing the points in Qdrant with the database. An index that lags or is missing has no wrong ones."""

from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from likelens.app.index.local.segment import Record
from likelens.app.index.qdrant.filters import payload_of
from likelens.app.index.qdrant.follower import Qdrant
from likelens.app.storage.queries.changes import is_logged, removed_keys
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import rows_of
from likelens.app.storage.tables import images, remote_indexes

_POINTS_A_CALL = 2_000


def wrong_points(qdrant: Qdrant, collection: Collection, name: str) -> list[int]:
    """The keys of the images that it lacks, holds with other metadata, or holds though they are gone."""
    if not _differences(qdrant, collection, name):
        return []
    with qdrant.lock(name):  # the first look held up no search, but may have seen one catching up
        return _differences(qdrant, collection, name)


def _differences(qdrant: Qdrant, collection: Collection, name: str) -> list[int]:
    with qdrant.database.snapshot() as connection:
        change = connection.scalar(sa.select(remote_indexes.c.change).filter_by(name=name))
        if not (
            change and is_logged(connection, collection, change) and qdrant.client.collection_exists(name)
        ):
            return []
        due = sa.select(images.c.key).where(
            images.c.collection_id == collection.id, images.c.change <= change
        )
        expected = np.fromiter(connection.scalars(due), np.int64)
        removed = set(removed_keys(connection, collection, change).tolist())
        held, wrong = [], []
        for payloads in _payloads(qdrant, name):
            columns = (images.c.id, images.c.change, images.c.metadata, images.c.file_info)
            rows = rows_of(connection, list(payloads), *columns)
            held.append(np.array(list(payloads), np.int64))
            for key, payload in payloads.items():
                if (row := rows.get(key)) is None:
                    wrong += [] if key in removed else [key]
                elif row.change <= change:
                    record = Record(row.id, row.metadata, row.file_info)
                    wrong += [] if payload | {"sample_hash": 0} == payload_of(record, 0) else [key]
    lacking: list[int] = np.setdiff1d(expected, np.concatenate(held)).tolist()
    return sorted(wrong + lacking)


def _payloads(qdrant: Qdrant, name: str) -> Iterator[dict[int, dict[str, object]]]:
    """By key, a page at a time."""
    start = None
    while True:
        points, start = qdrant.client.scroll(name, limit=_POINTS_A_CALL, offset=start)
        yield {int(str(point.id)): point.payload or {} for point in points}
        if start is None:
            return
