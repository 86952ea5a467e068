"""Deleting a collection. One short transaction hides it, and many more remove its rows."""

import time
from contextlib import suppress

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import try_collect_garbage
from likelens.app.services.search.store import delete_recent_searches
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import (
    DELETED,
    Collection,
    find_collection,
    mark_deleted,
    names_starting,
    purge_collection,
)
from likelens.app.storage.queries.content.image_writes import purge_images
from likelens.app.storage.queries.content.images import all_keys
from likelens.core.errors import Unavailable

_IMAGES_PER_WRITE = 2_000


def delete_collection(runtime: Runtime, name: str) -> None:
    """Delete a collection with its images, marks and lenses. Imported files stay where they are."""
    with runtime.room_to_delete(), runtime.database.write() as connection:
        hidden = mark_deleted(connection, find_collection(connection, name).id)
    with suppress(Unavailable):  # then a worker does the rest
        _purge(runtime, hidden)


def purge_deleted(runtime: Runtime) -> None:
    """Remove what is left of collections whose deletion was interrupted."""
    with runtime.database.read() as connection:
        names = names_starting(connection, DELETED)
    for name in names:
        _purge(runtime, name)


def _purge(runtime: Runtime, name: str) -> None:
    """Remove a deleted collection's indexes, rows and files. Several processes may do so at once."""
    with suppress(NotFound), runtime.room_to_delete():
        collection = runtime.collection(name)
        runtime.indexes.drop(collection)
        delete_recent_searches(runtime, collection)
        _remove_rows(runtime, collection)
        try_collect_garbage(runtime)


def _remove_rows(runtime: Runtime, collection: Collection) -> None:
    with runtime.database.read() as connection:
        keys = all_keys(connection, collection, with_soft_deleted=True)
    for chunk in chunks(keys, _IMAGES_PER_WRITE):
        began = time.monotonic()
        with runtime.database.write() as connection:
            purge_images(connection, chunk)
        if runtime.database.is_sqlite:  # where other writers poll for the lock, and so need a gap
            time.sleep((time.monotonic() - began) / 3)
    with runtime.database.write() as connection:
        purge_collection(connection, collection)
