"""Writing and reading images and their vectors. Every write here is logged for the index to follow."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.storage.queries.changes import log_change
from likelens.app.storage.queries.collections import Collection, find_again
from likelens.app.storage.statements import Insert, as_json, in_list
from likelens.app.storage.tables import features, folders, garbage_candidates, images, skipped_files
from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.layout import Layout

PRESENT = images.c.collection_id.is_not(None)
"""Not shelved."""

_UNSEEN = sa.select(sa.bindparam("collection", type_=sa.BigInteger)).scalar_subquery()
"""Postgres would take a collection that it has not analysed for empty, and read it all in search of each id."""
_NAMED = sa.select(images.c.id, images.c.key).where(images.c.collection_id == _UNSEEN)
_KEYS = _NAMED.where(in_list(images.c.id, sa.bindparam("ids", type_=sa.Text)))
_WRITTEN = _NAMED.where(images.c.change == sa.bindparam("change"))
_PUT_IMAGE = Insert(images, ("collection_id", "id"))
_PUT_VECTOR = Insert(features, ("image_key", "space"))


class FeaturesChanged(Conflict):
    """The collection moved to another feature space while these vectors were being extracted."""


def to_bytes(vector: Vector) -> bytes:
    return vector.astype("<f4", copy=False).tobytes()


def to_matrix(stored: Iterable[bytes], width: int) -> Matrix:
    return np.frombuffer(bytearray().join(stored), "<f4").reshape(-1, width)


def known_keys(connection: sa.Connection, collection: Collection, ids: Sequence[str]) -> dict[str, int]:
    if not ids:
        return {}
    return dict(connection.execute(_KEYS, {"collection": collection.id, "ids": as_json(ids)}).all())


def keys_of(connection: sa.Connection, collection: Collection, ids: Sequence[str]) -> list[int]:
    """The key of each id, in order."""
    return keys_in(known_keys(connection, collection, ids), collection, ids)


def keys_in(found: Mapping[str, int], collection: Collection, ids: Sequence[str]) -> list[int]:
    if unknown := [id for id in ids if id not in found]:
        more = f" and {len(unknown) - 5} more" if len(unknown) > 5 else ""
        listed = ", ".join(map(repr, unknown[:5]))
        raise NotFound(f"The collection {collection.name!r} has no image {listed}{more}.")
    return [found[id] for id in ids]


def rows_of(connection: sa.Connection, keys: Sequence[int], *columns: sa.Column[Any]) -> dict[int, Any]:
    """The given columns of each image that is still in its collection, by key."""
    select = sa.select(images.c.key, *columns).where(PRESENT, in_list(images.c.key, keys))
    return {row.key: row for row in connection.execute(select)}


def vectors_of(connection: sa.Connection, layout: Layout, keys: Indices) -> Matrix:
    """The raw vector of each key, in order. Read them in the snapshot that the keys came from."""
    select = sa.select(features.c.image_key, features.c.vector).where(features.c.space == layout.space)
    wanted = keys.tolist()
    found: dict[int, bytes] = dict(
        map(tuple, connection.execute(select.where(in_list(features.c.image_key, wanted))))
    )
    return to_matrix((found[key] for key in wanted), layout.width)


def sample_keys(
    connection: sa.Connection, collection: Collection, size: int, rng: np.random.Generator
) -> Indices:
    """Up to `size` images at random, of those that have a vector in the collection's space."""
    select = sa.select(images.c.key).where(images.c.collection_id == collection.id)
    keys = np.sort(np.fromiter(connection.scalars(select), np.int64))
    drawn = rng.choice(keys, min(size, len(keys)), replace=False).tolist()
    present = sa.select(features.c.image_key).where(features.c.space == collection.layout.space)
    return np.sort(
        np.fromiter(connection.scalars(present.where(in_list(features.c.image_key, drawn))), np.int64)
    )


def put_images(
    connection: sa.Connection, collection: Collection, rows: Sequence[Mapping[str, Any]], vectors: Matrix
) -> set[str]:
    """Add or replace images by their distinct ids, and give the ids that were there before.

    `rows` hold columns of `images`, the same ones in each. A replaced image keeps its key, and so its marks.
    """
    if find_again(connection, collection).layout.space != collection.layout.space:
        raise FeaturesChanged(f"The features of {collection.name!r} changed meanwhile. Send the call again.")
    ids = [row["id"] for row in rows]
    if before := known_keys(connection, collection, ids):
        _release_files(connection, before.values(), files_gone="path" in rows[0])
        connection.execute(features.delete().where(in_list(features.c.image_key, before.values())))
    number = log_change(connection, collection, added=len(rows) - len(before), replaced=len(before))
    others = [name for name in rows[0] if name not in ("metadata", "file_info")]
    columns = [[row[name] for row in rows] for name in others]
    columns += [[as_json(row.get(name)) for row in rows] for name in ("metadata", "file_info")]
    stored = list(zip(*columns, repeat(collection.id), repeat(number)))
    _PUT_IMAGE.run_tuples(connection, (*others, "metadata", "file_info", "collection_id", "change"), stored)
    keys: dict[str, int] = dict(
        connection.execute(_WRITTEN, {"collection": collection.id, "change": number}).all()
    )
    put_vectors(connection, collection.layout, [keys[id] for id in ids], vectors)
    return set(before)


def put_vectors(connection: sa.Connection, layout: Layout, keys: Sequence[int], vectors: Matrix) -> None:
    blobs = [row.data for row in np.ascontiguousarray(vectors, "<f4").view(np.uint8)]
    stored = zip(keys, [layout.space] * len(keys), blobs, strict=True)
    _PUT_VECTOR.run_tuples(connection, ("image_key", "space", "vector"), list(stored))


def edit_images(
    connection: sa.Connection, collection: Collection, edits: Mapping[int, dict[str, Any]]
) -> None:
    """Set the same columns of each image, by key, leaving its vector as it is."""
    if edits:
        number = log_change(connection, collection, edited=len(edits))
        connection.execute(
            images.update().where(images.c.key == sa.bindparam("edited")),
            [{**columns, "edited": key, "change": number} for key, columns in edits.items()],
        )


def remove_images(
    connection: sa.Connection, collection: Collection, keys: Sequence[int], *, files_gone: bool = False
) -> None:
    """Delete images with their vectors and marks. Their stored files go at the next sweep."""
    keys = list(rows_of(connection, keys))
    if not keys:
        return
    _release_files(connection, keys, files_gone=files_gone)
    connection.execute(images.delete().where(in_list(images.c.key, keys)))
    log_change(connection, collection, removed=keys)


def soft_delete_images(connection: sa.Connection, collection: Collection, keys: Sequence[int]) -> None:
    """Take images whose files are gone out of the collection, with all that can be made again.

    Their rows stay with their folder, and so do their keys, ids, metadata, marks, pairs and dismissals.
    """
    if keys := list(rows_of(connection, keys)):
        _release_files(connection, keys, files_gone=True)
        connection.execute(features.delete().where(in_list(features.c.image_key, keys)))
        connection.execute(images.update().where(in_list(images.c.key, keys)).values(collection_id=None))
        log_change(connection, collection, removed=keys)


def undelete_images(connection: sa.Connection, collection: Collection, ids: Mapping[int, str]) -> None:
    """Put shelved images back, by key, under free ids. `put_images` must follow in the same transaction."""
    if ids:
        log_change(connection, collection, added=len(ids))
        connection.execute(
            images.update().where(images.c.key == sa.bindparam("shelved")),
            [{"shelved": key, "id": id, "collection_id": collection.id} for key, id in ids.items()],
        )


def soft_deleted_in(collection: Collection) -> sa.ColumnElement[bool]:
    own = sa.select(folders.c.id).filter_by(collection_id=collection.id).correlate(None)
    return ~PRESENT & images.c.folder_id.in_(own)


def add_garbage_candidates(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """Have the next sweep look at the stored files of these images."""
    hashes = sa.select(images.c.sha256, sa.literal(time.time())).where(which, images.c.sha256.is_not(None))
    connection.execute(garbage_candidates.insert().from_select(["sha256", "due"], hashes))


def _release_files(connection: sa.Connection, keys: Iterable[int], *, files_gone: bool) -> None:
    columns, chosen = ["folder_id", "path", "file_size", "modified_ns"], in_list(images.c.key, keys)
    add_garbage_candidates(connection, chosen)
    if not files_gone:  # or the next import would bring them back
        files = sa.select(*(images.c[name] for name in columns)).where(chosen, images.c.path.is_not(None))
        connection.execute(skipped_files.insert().from_select(columns, files))
