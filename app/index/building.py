"""Reading images from the database into segments."""

import io
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np
import orjson

from likelens.app.index.segment import Segment, sample_hashes
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import to_matrix
from likelens.app.storage.queries.indexes import IndexRow, batches_of
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.threads import on_all_cores


def copy_images(
    batches: Iterable[Sequence[IndexRow]],
    search_space: SearchSpace | None,
    rows: BinaryIO,
    text: BinaryIO,
    *,
    in_parallel: bool = False,
) -> dict[str, Indices]:
    """Write a segment's two large arrays to `rows` and `text`, and return its small ones."""
    keys, numbers, sample_hash, lengths = array("q"), array("q"), array("I"), array("q", [0])

    def unpack_batch(batch: Sequence[IndexRow]) -> Matrix:
        batch_keys, batch_numbers, ids, metadata, file_info, added, vectors = zip(*batch, strict=True)
        quoted = list(map(orjson.dumps, ids))
        records = [
            b"[%b,%b,%b,%b]," % (id, fields.encode(), known.encode(), orjson.dumps(time))
            for id, fields, known, time in zip(quoted, metadata, file_info, added, strict=True)
        ]
        keys.extend(batch_keys)
        numbers.extend(batch_numbers)
        sample_hash.frombytes(sample_hashes(quoted).tobytes())
        lengths.extend(map(len, records))
        text.write(b"".join(records))
        return to_matrix(vectors, len(vectors[0]) // 4)

    blocks: Iterator[Matrix] = map(unpack_batch, filter(None, batches))
    if search_space:
        prepare = search_space.prepare
        blocks = on_all_cores(prepare, blocks, 2) if in_parallel else map(prepare, blocks)
    for block in blocks:
        rows.write(block.data)
    return {
        "keys": np.asarray(keys),
        "changes": np.asarray(numbers),
        "sample_hash": np.asarray(sample_hash),
        "offsets": np.cumsum(lengths),
    }


def in_memory(batches: Iterable[Sequence[IndexRow]], search_space: SearchSpace | None, width: int) -> Segment:
    """Build a segment in memory. The caller sets its span of changes."""
    rows, text = io.BytesIO(), io.BytesIO()
    small = copy_images(batches, search_space, rows, text)
    matrix = np.frombuffer(rows.getbuffer(), np.float32).reshape(-1, width)
    records = np.frombuffer(text.getbuffer(), np.uint8)
    keys, numbers, sample_hash, offsets = (
        small[name] for name in ("keys", "changes", "sample_hash", "offsets")
    )
    return Segment(0, 0, keys, numbers, np.empty(0, np.int64), sample_hash, matrix, records, offsets)


def segment_of(
    connection: Connection, collection: Collection, keys: Sequence[int], search_space: SearchSpace
) -> Segment:
    """Build a segment of the images with these keys."""
    return in_memory(batches_of(connection, collection, keys), search_space, search_space.width)
