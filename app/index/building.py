"""Reading images from the database into segments."""

import io
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import orjson
import sqlalchemy as sa

from likelens.app.index.local.segment import Segment
from likelens.app.storage.database import Row
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import to_matrix
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import features, images
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.threads import on_all_cores

_IMAGES = sa.select(
    images.c.key,
    images.c.change,
    images.c.id,
    sa.type_coerce(images.c.metadata, sa.Text),
    sa.func.coalesce(sa.type_coerce(images.c.file_info, sa.Text), "null"),
    features.c.vector,
).join(features, (features.c.image_key == images.c.key) & (features.c.space == sa.bindparam("space")))
_WRITTEN = _IMAGES.where(
    images.c.collection_id == sa.bindparam("collection"), images.c.change > sa.bindparam("after")
).execution_options(yield_per=1_024)


def written_batches(connection: sa.Connection, collection: Collection, after: int) -> Iterator[Sequence[Row]]:
    span = {"collection": collection.id, "after": after, "space": collection.layout.space}
    return connection.execute(_WRITTEN, span).partitions()


def copy_images(
    batches: Iterable[Sequence[Row]],
    space: SearchSpace | None,
    rows: BinaryIO,
    text: BinaryIO,
    *,
    in_parallel: bool = False,
) -> dict[str, Indices]:
    """Write a segment's two large arrays to `rows` and `text`, and give its small ones."""
    keys, numbers, sample_hash, lengths = array("q"), array("q"), array("I"), array("q", [0])

    def take_apart(batch: Sequence[Row]) -> Matrix:
        batch_keys, batch_numbers, ids, metadata, file_info, vectors = zip(*batch, strict=True)
        quoted = list(map(orjson.dumps, ids))
        records = [
            b"[%b,%b,%b]," % (id, fields.encode(), known.encode())
            for id, fields, known in zip(quoted, metadata, file_info, strict=True)
        ]
        keys.extend(batch_keys)
        numbers.extend(batch_numbers)
        sample_hash.extend(map(zlib.crc32, quoted))
        lengths.extend(map(len, records))
        text.write(b"".join(records))
        return to_matrix(vectors, len(vectors[0]) // 4)

    blocks: Iterator[Matrix] = map(take_apart, filter(None, batches))
    if space:
        blocks = on_all_cores(space.prepare, blocks, 2) if in_parallel else map(space.prepare, blocks)
    for block in blocks:
        rows.write(block.data)
    mixed = np.asarray(sample_hash) * np.uint32(2654435761)  # a CRC alone keeps patterns of numbered ids
    return {
        "keys": np.asarray(keys),
        "changes": np.asarray(numbers),
        "sample_hash": mixed,
        "offsets": np.cumsum(lengths),
    }


def in_memory(batches: Iterable[Sequence[Row]], space: SearchSpace | None, width: int) -> Segment:
    """A segment that stands for no span of changes yet."""
    rows, text = io.BytesIO(), io.BytesIO()
    small = copy_images(batches, space, rows, text)
    matrix = np.frombuffer(rows.getbuffer(), np.float32).reshape(-1, width)
    records = np.frombuffer(text.getbuffer(), np.uint8)
    keys, numbers, sample_hash, offsets = (
        small[name] for name in ("keys", "changes", "sample_hash", "offsets")
    )
    return Segment(0, 0, keys, numbers, np.empty(0, np.int64), sample_hash, matrix, records, offsets)


def segment_of(
    connection: sa.Connection, collection: Collection, keys: Sequence[int], space: SearchSpace
) -> Segment:
    chosen = _IMAGES.where(in_list(images.c.key, keys))
    batches = connection.execute(chosen, {"space": collection.layout.space}).partitions(1_024)
    return in_memory(batches, space, space.width)
