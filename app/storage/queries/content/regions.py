"""Reading pictures' details: their region vectors and keypoints. All writes are in `image_writes`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import by_keys, with_regions
from likelens.app.storage.tables import images, regions
from likelens.core.arrays import Indices


class Details(NamedTuple):
    """What is stored of a picture for finding details in it."""

    vectors: bytes
    """A record of `core.details.codes`."""
    keypoints: bytes


class DetailRow(NamedTuple):
    """An image's details, and the change that last wrote it."""

    key: int
    change: int
    vectors: bytes
    keypoints: bytes


def image_versions(connection: Connection, collection: Collection, after: int = 0) -> tuple[Indices, Indices]:
    """List the keys, sorted, of the images written since a change, and the change that last wrote each."""
    written = (images.c.collection_id == collection.id) & (images.c.change > after)
    select = sa.select(images.c.key, images.c.change).where(written).execution_options(yield_per=16_384)
    versions = np.fromiter(chain.from_iterable(connection.execute(select)), np.int64).reshape(-1, 2)
    keys, changes = versions[versions[:, 0].argsort()].T.copy()
    return keys, changes


def details_of(connection: Connection, collection: Collection, keys: Iterable[int]) -> list[DetailRow]:
    """Read the details of those of the images that have some, in the order of their keys."""
    select = sa.select(images.c.key, images.c.change, *regions.c[Details._fields])
    chosen = by_keys(select.join(regions, with_regions(collection.region_space)), keys)
    return sorted(map(DetailRow._make, connection.execute(chosen)))


def stored_details(
    connection: Connection, collection: Collection
) -> Iterator[tuple[int, str, Details | None]]:
    """Stream the key, id and details of each of a collection's images."""
    select = sa.select(images.c.key, images.c.id, *regions.c[Details._fields])
    own = select.outerjoin(regions, with_regions(collection.region_space)).where(
        images.c.collection_id == collection.id
    )
    for key, id, *stored in connection.execute(own.execution_options(yield_per=1_024)):
        yield key, id, None if stored[0] is None else Details(*stored)
