"""Reading a span of changes from the database into a segment."""

import io
import zlib
from array import array
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
import orjson
import sqlalchemy as sa

from likelens.app.index.segment import Segment
from likelens.app.storage.collections import Collection
from likelens.app.storage.images import to_matrix
from likelens.app.storage.tables import changes, features, images
from likelens.core.arrays import Indices, Matrix

Prepare = Callable[[Matrix], Matrix]

_WRITTEN = (
    sa.select(
        images.c.key,
        images.c.id,
        sa.type_coerce(images.c.metadata, sa.Text),
        sa.func.coalesce(sa.type_coerce(images.c.facts, sa.Text), "null"),
        features.c.vector,
    )
    .join(features, (features.c.image_key == images.c.key) & (features.c.space == sa.bindparam("space")))
    .where(images.c.collection_id == sa.bindparam("collection"), images.c.change > sa.bindparam("after"))
    .execution_options(yield_per=1_024)
)
_SINCE = (changes.c.collection_id == sa.bindparam("collection")) & (changes.c.number > sa.bindparam("after"))
_REMOVED = sa.select(changes.c.removed).where(_SINCE)
_BACKLOG = sa.select(sa.func.coalesce(sa.func.sum(changes.c.size), 0)).where(_SINCE)


def backlog(connection: sa.Connection, collection: Collection, after: int) -> int:
    """How many images, at most, have been written or removed since a change."""
    return int(connection.execute(_BACKLOG, {"collection": collection.id, "after": after}).scalar_one())


def copy_changes(
    connection: sa.Connection,
    collection: Collection,
    after: int,
    prepare: Prepare,
    rows: BinaryIO,
    text: BinaryIO,
) -> dict[str, Indices]:
    """Write a segment's two large arrays to `rows` and `text`, and give its small ones."""
    span = {"collection": collection.id, "after": after}
    keys, luck, lengths = array("q"), array("I"), array("q", [0])
    for batch in connection.execute(_WRITTEN, {**span, "space": collection.layout.space}).partitions():
        batch_keys, ids, metadata, facts, vectors = zip(*batch, strict=True)
        quoted = list(map(orjson.dumps, ids))
        records = [
            b"[%b,%b,%b]," % (id, fields.encode(), known.encode())
            for id, fields, known in zip(quoted, metadata, facts, strict=True)
        ]
        keys.extend(batch_keys)
        luck.extend(map(zlib.crc32, quoted))
        lengths.extend(map(len, records))
        text.write(b"".join(records))
        rows.write(prepare(to_matrix(vectors, collection.layout.width)).data)
    mixed = np.asarray(luck) * np.uint32(2654435761)  # a CRC alone keeps patterns of numbered ids
    removed = b"".join(connection.scalars(_REMOVED, span)) if after else b""
    return {
        "keys": np.asarray(keys),
        "luck": mixed,
        "offsets": np.cumsum(lengths),
        "removed": np.frombuffer(removed, "<i8"),
    }


def build_in_memory(
    connection: sa.Connection, collection: Collection, after: int, until: int, prepare: Prepare, width: int
) -> Segment:
    rows, text = io.BytesIO(), io.BytesIO()
    small = copy_changes(connection, collection, after, prepare, rows, text)
    return Segment(
        after,
        until,
        small["keys"],
        small["removed"],
        small["luck"],
        np.frombuffer(rows.getbuffer(), np.float32).reshape(-1, width),
        np.frombuffer(text.getbuffer(), np.uint8),
        small["offsets"],
    )
