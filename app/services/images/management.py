"""Looking at, listing, editing and deleting stored images."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelens.app.index.filters import parse_filter
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Deleted, ImageDetail, ImageInfo, ImageList
from likelens.app.services.garbage import sweep_after_write
from likelens.app.services.images.pictures import LOCATED
from likelens.app.services.inputs import check_metadata
from likelens.app.storage.database import Row
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.images import (
    edit_images,
    keys_of,
    known_keys,
    remove_images,
    rows_of,
    vectors_of,
)
from likelens.app.storage.tables import images


def get_image(runtime: Runtime, name: str, id: str, *, with_vector: bool = False) -> ImageDetail:
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        [key] = keys_of(connection, collection, [id])
        row = rows_of(connection, [key], images.c.metadata, images.c.file_info)[key]
        detail = ImageDetail(id=id, metadata=row.metadata, file=row.file_info)
        if with_vector:
            [vector] = vectors_of(connection, collection.layout, np.array([key]))
            detail.features = {
                group: vector[span].tolist() for group, span in collection.layout.columns.items()
            }
    return detail


def locate(runtime: Runtime, name: str, id: str) -> Row:
    """What is needed to open an image's original or thumbnail."""
    with runtime.database.snapshot() as connection:
        [key] = keys_of(connection, find_collection(connection, name), [id])
        return connection.execute(LOCATED.where(images.c.key == key)).one()


def list_images(
    runtime: Runtime, name: str, filter: dict[str, Any] | None, limit: int, after: int = 0
) -> ImageList:
    """In the order in which they were first added, from the cursor `after` on."""
    conditions = parse_filter(filter)
    _, view = runtime.indexes.snapshot(runtime.collection(name))
    keys, total = view.listing(conditions, after, limit + 1)
    records = view.records(keys[:limit])
    return ImageList(
        items=[ImageInfo(id=r.id, metadata=r.metadata, file=r.file_info) for _, r in sorted(records.items())],
        total=total,
        next_cursor=str(keys[limit - 1]) if len(keys) > limit else None,
    )


def merged(metadata: dict[str, Any], edits: dict[str, Any]) -> dict[str, Any]:
    """With the fields of `edits` set, and those that are None there removed."""
    kept = {name: value for name, value in (metadata | edits).items() if edits.get(name, True) is not None}
    return check_metadata(kept)


def edit_metadata(runtime: Runtime, name: str, id: str, edits: dict[str, Any]) -> ImageInfo:
    merged({}, edits)  # what is too large by itself is refused before other writers wait
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        [key] = keys_of(connection, collection, [id])
        row = rows_of(connection, [key], images.c.metadata, images.c.file_info)[key]
        metadata = merged(row.metadata, edits)
        edit_images(connection, collection, {key: {"metadata": metadata}})
    return ImageInfo(id=id, metadata=metadata, file=row.file_info)


def delete_images(runtime: Runtime, name: str, ids: Sequence[str]) -> Deleted:
    """An imported file stays on its drive, and is not imported again until it changes."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        keys = known_keys(connection, collection, ids)
        remove_images(connection, collection, list(keys.values()))
    sweep_after_write(runtime)
    return Deleted(deleted=len(keys), unknown=[id for id in ids if id not in keys])
