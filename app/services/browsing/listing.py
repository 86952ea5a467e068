"""Listing the images that pass a filter, and their vectors."""

from typing import Any

import numpy as np

from likelens.app.index.segment import Record, passing_keys
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import (
    ImageInfo,
    ImageList,
    LookUp,
    Order,
)
from likelens.app.schemas.vectors import VectorPage
from likelens.app.services.browsing.sorting import sorted_page
from likelens.app.services.filtering import resolve_filter
from likelens.app.services.images.management import describe_images, sources_of
from likelens.app.storage.queries.collections import find_again, find_collection
from likelens.app.storage.queries.content import images as queries
from likelens.app.storage.queries.content.images import ids_of, vectors_of


def get_images(runtime: Runtime, name: str, wanted: LookUp, *, with_source: bool = False) -> list[ImageInfo]:
    """Describe those of the images that exist and pass the filter, in the order given."""
    conditions = resolve_filter(runtime, name, wanted.filter)
    with runtime.database.snapshot() as connection:
        keys = queries.known_keys(connection, find_collection(connection, name), wanted.ids)
        rows = queries.image_rows(connection, keys.values())
        sources = sources_of(connection, rows) if with_source else {}
    records = {keys[id]: Record.of(rows[keys[id]]) for id in wanted.ids if id in keys}
    found = [rows[key] for key in passing_keys(records, conditions).tolist()]
    return [
        ImageInfo(id=row.id, metadata=row.metadata, file=row.file_info, source=sources.get(row.key))
        for row in found
    ]


@repeat_if_changed
def list_images(
    runtime: Runtime,
    name: str,
    filter: dict[str, Any] | None,
    order: Order,
    limit: int,
    cursor: str | None = None,
    *,
    with_source: bool = False,
) -> ImageList:
    """List a page of the images that pass a filter."""
    conditions, collection = resolve_filter(runtime, name, filter), runtime.collection(name)
    _, snapshot = runtime.indexes.snapshot(collection)
    keys, total, next_cursor = sorted_page(runtime, collection, snapshot, conditions, order, cursor, limit)
    return ImageList(
        items=describe_images(runtime, keys.tolist(), with_source), total=total, next_cursor=next_cursor
    )


@repeat_if_changed
def list_vectors(
    runtime: Runtime, name: str, filter: dict[str, Any] | None, limit: int, after: int = 0
) -> VectorPage:
    """Read a page of vectors as they are stored, in the order and with the cursors of `list_images`."""
    conditions, collection = resolve_filter(runtime, name, filter), runtime.collection(name)
    _, snapshot = runtime.indexes.snapshot(collection)
    keys, _ = snapshot.listing(conditions, after, limit + 1)
    with runtime.database.snapshot() as connection:
        layout = find_again(connection, collection).layout
        ids = dict(sorted(ids_of(connection, keys[:limit].tolist()).items()))
        matrix = vectors_of(connection, layout, np.fromiter(ids, np.int64))
    return VectorPage(
        list(ids.values()), matrix, layout.space, str(keys[limit - 1]) if len(keys) > limit else ""
    )
