"""The only module that writes the table `images`. Each write that a search can see is logged for the index,
and keeps the images' keywords current.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypedDict

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection, find_again
from likelens.app.storage.queries.content.changes import log_change
from likelens.app.storage.queries.content.images import IDS_AND_KEYS, ids_of, known_keys, to_matrix
from likelens.app.storage.queries.content.keywords import delete_terms, put_terms, refresh_terms, searched
from likelens.app.storage.queries.content.regions import Details
from likelens.app.storage.statements import Insert, as_json, in_list
from likelens.app.storage.tables import (
    features,
    garbage_candidates,
    images,
    regions,
    skipped_files,
    skipped_pages,
)
from likelens.core.arrays import Matrix
from likelens.core.layout import Layout

_JSON_COLUMNS = ("metadata", "file_info", "description")
_KEYS_BY_CHANGE = IDS_AND_KEYS.where(images.c.change == sa.bindparam("change"))
_UPDATE_IMAGE = images.update().where(images.c.key == sa.bindparam("target"))
_INSERT_IMAGE = Insert(images)
_UPSERT_IMAGE = Insert(images, ("collection_id", "id"), kept=["added"])
_UPSERT_VECTOR = Insert(features, ("image_key", "space"))
_UPSERT_DETAILS = Insert(regions, ("image_key", "space"))


class ImageColumns(TypedDict, total=False):
    """Values for some columns of an image."""

    id: str
    metadata: dict[str, Any]
    # Of a picture:
    file_info: dict[str, Any]
    description: dict[str, Any] | None
    sha256: str
    media_type: str
    fingerprint: bytes
    page: int | None
    outdated: bool | None
    # Of an imported file:
    folder_id: int
    path: bytes
    file_size: int
    modified_ns: int
    sidecar_stamp: int | None


class FeaturesChanged(Conflict):
    """The collection moved to another feature space while these vectors were being extracted."""


def put_images(
    connection: Connection,
    collection: Collection,
    rows: Sequence[ImageColumns],
    vectors: Matrix,
    details: Sequence[Details | None] = (),
) -> set[str]:
    """Add or replace images by their distinct ids, and return the ids that were replaced.

    All rows have the same columns. A replaced image keeps its key, and so its marks.
    """
    now = find_again(connection, collection)
    if (now.layout.space, now.region_space) != (collection.layout.space, collection.region_space):
        raise FeaturesChanged(f"The features of {collection.name!r} changed meanwhile. Send the call again.")
    ids = [row["id"] for row in rows]
    if before := known_keys(connection, collection, ids):
        _release_files(connection, list(before.values()), files_gone="path" in rows[0])
        _drop_vectors(connection, list(before.values()))
    number = log_change(connection, collection, added=len(rows) - len(before), replaced=len(before))
    names = tuple(rows[0])
    values = list(zip(*_by_column(rows, names), repeat(collection.id), repeat(number), repeat(time.time())))
    _UPSERT_IMAGE.run_tuples(connection, (*names, "collection_id", "change", "added"), values)
    written = connection.execute(_KEYS_BY_CHANGE, {"collection": collection.id, "change": number})
    keys: dict[str, int] = dict(map(tuple, written))
    put_vectors(connection, collection.layout, [keys[id] for id in ids], vectors)
    if collection.region_space:
        put_details(connection, collection, dict(zip(map(keys.__getitem__, ids), details, strict=True)))
    put_terms(connection, collection.id, {keys[row["id"]]: searched(row) for row in rows})
    return set(before)


def restore_images(connection: Connection, collection: Collection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert an archive's images under the keys that they carry. One whose `vector` is None is soft-deleted."""
    vectors = {row["key"]: row["vector"] for row in rows if row["vector"] is not None}
    number = log_change(connection, collection, added=len(vectors))
    names = ("key", "added", *ImageColumns.__annotations__)
    owners = [collection.id if row["key"] in vectors else None for row in rows]
    values = list(zip(*_by_column(rows, names), owners, repeat(number)))
    _INSERT_IMAGE.run_tuples(connection, (*names, "collection_id", "change"), values)
    layout = collection.layout
    put_vectors(connection, layout, list(vectors), to_matrix(vectors.values(), layout.width))
    present = {row["key"]: searched(row) for row in rows if row["key"] in vectors}
    put_terms(connection, collection.id, present)


def put_vectors(connection: Connection, layout: Layout, keys: Sequence[int], vectors: Matrix) -> None:
    """Store images' vectors in a feature space. An index sees them only after `touch_images`."""
    blobs = [row.data for row in np.ascontiguousarray(vectors, "<f4").view(np.uint8)]
    values = zip(keys, [layout.space] * len(keys), blobs, strict=True)
    _UPSERT_VECTOR.run_tuples(connection, ("image_key", "space", "vector"), list(values))


def put_details(
    connection: Connection, collection: Collection, details: Mapping[int, Details | None]
) -> None:
    """Store images' details by key, in the collection's space. An index sees them only after `touch_images`."""
    values = [(key, collection.region_space, *each) for key, each in details.items() if each]
    _UPSERT_DETAILS.run_tuples(connection, ("image_key", "space", *Details._fields), values)


def drop_other_vectors(connection: Connection, keys: Sequence[int], collection: Collection) -> None:
    """Delete the images' vectors and details in all spaces but the collection's."""
    for table, space in ((features, collection.layout.space), (regions, collection.region_space or "")):
        connection.execute(table.delete().where(in_list(table.c.image_key, keys), table.c.space != space))


def edit_images(connection: Connection, collection: Collection, edits: Mapping[int, ImageColumns]) -> None:
    """Set the same columns of each image, by key, leaving its vector as it is."""
    if edits:
        number = log_change(connection, collection, edited=len(edits))
        values = [{**columns, "target": key, "change": number} for key, columns in edits.items()]
        connection.execute(_UPDATE_IMAGE, values)
        if values[0].keys() & {"id", "metadata"}:
            refresh_terms(connection, collection.id, edits)


def annotate_images(connection: Connection, notes: Mapping[int, ImageColumns]) -> None:
    """Like `edit_images`, where nothing changes that a search can see, and so without logging."""
    if notes:
        connection.execute(_UPDATE_IMAGE, [{**columns, "target": key} for key, columns in notes.items()])


def touch_images(connection: Connection, collection: Collection, keys: Iterable[int]) -> None:
    """Log images as changed, so that indexes read them again."""
    edit_images(connection, collection, {key: {} for key in keys})


def mark_current(connection: Connection, keys: Iterable[int]) -> None:
    """Note that images need not be read again. No search sees that, so it is not logged."""
    connection.execute(images.update().where(in_list(images.c.key, keys)).values(outdated=None))


def remove_images(
    connection: Connection, collection: Collection, keys: Iterable[int], *, files_gone: bool = False
) -> None:
    """Delete images with their vectors and marks. Garbage collection then removes their stored files."""
    if present := list(ids_of(connection, keys)):
        _release_files(connection, present, files_gone=files_gone)
        connection.execute(images.delete().where(in_list(images.c.key, present)))
        delete_terms(connection, present)
        log_change(connection, collection, removed=present)


def purge_images(connection: Connection, keys: Sequence[int]) -> None:
    """Delete images that no index holds, and so without logging: soft-deleted ones, or a deleted collection's."""
    _release_files(connection, keys, files_gone=True)
    connection.execute(images.delete().where(in_list(images.c.key, keys)))
    delete_terms(connection, keys)


def soft_delete_images(connection: Connection, collection: Collection, keys: Iterable[int]) -> int:
    """Take images whose files are gone out of the collection, without vectors and thumbnails, and count them.

    Their rows stay with their folder, and so do their keys, ids, metadata, marks, pairs and dismissals.
    """
    if present := list(ids_of(connection, keys)):
        _release_files(connection, present, files_gone=True)
        _drop_vectors(connection, present)
        connection.execute(images.update().where(in_list(images.c.key, present)).values(collection_id=None))
        delete_terms(connection, present)
        log_change(connection, collection, removed=present)
    return len(present)


def undelete_images(connection: Connection, collection: Collection, ids: Mapping[int, str]) -> None:
    """Put soft-deleted images back, by key, under unused ids. `put_images` must follow in the same transaction."""
    if ids:
        log_change(connection, collection, added=len(ids))
        values = [{"target": key, "id": id, "collection_id": collection.id} for key, id in ids.items()]
        connection.execute(_UPDATE_IMAGE, values)


def _drop_vectors(connection: Connection, keys: Sequence[int]) -> None:
    for table in (features, regions):
        connection.execute(table.delete().where(in_list(table.c.image_key, keys)))


def _by_column(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> list[list[Any]]:
    """Transpose rows into columns of values as the driver takes them."""
    return [
        [as_json(row[name]) for row in rows] if name in _JSON_COLUMNS else [row[name] for row in rows]
        for name in names
    ]


def _release_files(connection: Connection, keys: Sequence[int], *, files_gone: bool) -> None:
    """Make the images' stored files garbage candidates, and have imports skip their source files."""
    chosen = in_list(images.c.key, keys)
    of_page = images.c.sha256 + "-" + sa.cast(images.c.page, sa.Text)
    for name, column in ((images.c.sha256, images.c.sha256), (of_page, images.c.page)):
        names = sa.select(name, sa.literal(time.time())).where(chosen, column.is_not(None))
        connection.execute(garbage_candidates.insert().from_select(["sha256", "due"], names))
    if not files_gone:  # or the next import would bring them back
        imported = chosen & images.c.path.is_not(None)
        columns = ("folder_id", "path", "file_size", "modified_ns", "sha256")
        others = images.alias()
        has_other_pages = sa.exists().where(
            *(others.c[name] == images.c[name] for name in columns),
            others.c.collection_id.is_not(None),
            ~in_list(others.c.key, keys),
        )
        files = sa.select(*images.c[columns]).where(imported, images.c.page.is_(None) | ~has_other_pages)
        connection.execute(skipped_files.insert().from_select(columns, files.distinct()))
        pages = sa.select(*images.c["collection_id", "sha256", "page"]).where(
            imported, images.c.page.is_not(None)
        )
        connection.execute(skipped_pages.insert().from_select(list(pages.selected_columns.keys()), pages))
