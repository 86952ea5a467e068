"""Reading, editing and deleting stored images.

An imported image's `source` is a path on the server, so it is filled in only when `with_source` asks for it.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.schemas.images import (
    Deleted,
    Edited,
    EditMany,
    ImageDetail,
    ImageInfo,
)
from likelens.app.services.garbage import try_collect_garbage
from likelens.app.services.images.descriptions import with_own
from likelens.app.services.inputs import check_metadata
from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.content import images as queries
from likelens.app.storage.queries.content.image_writes import ImageColumns, edit_images, remove_images

_EDITS_PER_STATEMENT = 500
"""This bounds the memory that their metadata takes."""


def get_image(
    runtime: Runtime, name: str, id: str, *, with_vector: bool = False, with_source: bool = False
) -> ImageDetail:
    """Describe one image."""
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        [key] = queries.keys_of(connection, collection, [id])
        row = queries.image_rows(connection, [key])[key]
        source = sources_of(connection, [key])[key] if with_source else None
        added = datetime.fromtimestamp(row.added, UTC)
        detail = ImageDetail(id=id, metadata=row.metadata, file=row.file_info, source=source, added=added)
        if with_vector:
            [vector] = queries.vectors_of(connection, collection.layout, np.array([key]))
            detail.features = {
                group: vector[span].tolist() for group, span in collection.layout.columns.items()
            }
    return detail


def locate(runtime: Runtime, name: str, id: str) -> queries.ImageFile:
    """Find out where an image's original and thumbnail are."""
    with runtime.database.snapshot() as connection:
        [key] = queries.keys_of(connection, find_collection(connection, name), [id])
        return queries.image_files(connection, [key])[key]


def describe_images(runtime: Runtime, keys: Sequence[int], with_source: bool) -> list[ImageInfo]:
    """Describe those of the images that exist, in the order of `keys`."""
    with runtime.database.snapshot() as connection:
        rows = queries.image_rows(connection, keys)
        sources = sources_of(connection, rows) if with_source else {}
    return [
        ImageInfo(id=row.id, metadata=row.metadata, file=row.file_info, source=sources.get(row.key))
        for row in map(rows.get, keys)
        if row
    ]


def sources_of(connection: Connection, keys: Iterable[int]) -> dict[int, str | None]:
    """Look up the full path or s3:// URL of images, by key. It is None for an upload."""
    files = queries.image_files(connection, keys)
    return {key: file.source.location if file.source else None for key, file in files.items()}


def merge_metadata(metadata: dict[str, Any], edits: dict[str, Any]) -> dict[str, Any]:
    """Return checked metadata with the fields of `edits` set, and those that are None there removed."""
    kept = {name: value for name, value in (metadata | edits).items() if edits.get(name, True) is not None}
    return check_metadata(kept)


def edited(row: queries.ImageRow, edits: dict[str, Any]) -> ImageColumns:
    """Build the columns for a user's edits, which from now on win over what the image's files say."""
    return ImageColumns(metadata=merge_metadata(row.metadata, edits), description=with_own(row, edits))


def edit_metadata(
    runtime: Runtime, name: str, id: str, edits: dict[str, Any], *, with_source: bool = False
) -> ImageInfo:
    """Set or remove fields of an image's metadata."""
    merge_metadata({}, edits)  # edits that are too large by themselves are refused before other writers wait
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        [key] = queries.keys_of(connection, collection, [id])
        row = queries.image_rows(connection, [key])[key]
        columns = edited(row, edits)
        edit_images(connection, collection, {key: columns})
        source = sources_of(connection, [key])[key] if with_source else None
    return ImageInfo(id=id, metadata=columns["metadata"], file=row.file_info, source=source)


def edit_many(runtime: Runtime, name: str, edit: EditMany) -> Edited:
    """Set or remove the same fields of many images, all or none. Unknown ids are reported."""
    merge_metadata({}, edit.metadata)
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        keys = queries.known_keys(connection, collection, edit.ids)
        for some in chunks(list(keys.values()), _EDITS_PER_STATEMENT):
            rows = queries.image_rows(connection, some).values()
            edit_images(connection, collection, {row.key: edited(row, edit.metadata) for row in rows})
    return Edited(edited=len(keys), unknown=[id for id in edit.ids if id not in keys])


def delete_images(runtime: Runtime, name: str, ids: Sequence[str]) -> Deleted:
    """Delete images by id. An imported file stays on its drive, and is not imported again until it changes."""
    with runtime.room_to_delete():
        with runtime.database.write() as connection:
            collection = find_collection(connection, name)
            keys = queries.known_keys(connection, collection, ids)
            remove_images(connection, collection, keys.values())
        try_collect_garbage(runtime)
    return Deleted(deleted=len(keys), unknown=[id for id in ids if id not in keys])
