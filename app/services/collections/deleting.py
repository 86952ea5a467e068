"""Deleting a collection. It is gone in one short transaction, and its rows follow in many."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import try_collect_garbage
from likelens.app.services.search.store import forget_searches
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import DELETED, Collection, find_collection
from likelens.app.storage.queries.image_writes import purge_images
from likelens.app.storage.queries.images import all_keys
from likelens.app.storage.tables import collections, jobs, lenses, searches
from likelens.core.errors import Unavailable

_IMAGES_A_WRITE = 2_000


def delete_collection(runtime: Runtime, name: str) -> None:
    """With its images, marks and lenses. Imported files stay where they are."""
    with runtime.database.write() as connection:
        hidden = mark_deleted(connection, find_collection(connection, name).id)
    with suppress(Unavailable):  # then a worker does the rest
        _purge(runtime, hidden)


def mark_deleted(connection: sa.Connection, collection_id: int) -> str:
    """Frees its name and its searches' ids, and ends its jobs. Gives its hidden name."""
    own_lenses = sa.select(lenses.c.id).filter_by(collection_id=collection_id)
    connection.execute(searches.delete().where(searches.c.lens_id.in_(own_lenses)))
    connection.execute(jobs.delete().filter_by(collection_id=collection_id))
    hidden = DELETED + secrets.token_hex(8)
    connection.execute(collections.update().filter_by(id=collection_id).values(name=hidden))
    return hidden


def purge_deleted(runtime: Runtime) -> None:
    for name in names_starting(runtime, DELETED):
        _purge(runtime, name)


def names_starting(runtime: Runtime, prefix: str) -> Sequence[str]:
    with runtime.database.read() as connection:
        return connection.scalars(
            sa.select(collections.c.name).where(collections.c.name.startswith(prefix))
        ).all()


def _purge(runtime: Runtime, name: str) -> None:
    """Several processes may be at it at once."""
    with suppress(NotFound):
        collection = runtime.collection(name)
        runtime.indexes.drop(collection)
        forget_searches(runtime, collection)
        _remove_rows(runtime, collection)
        try_collect_garbage(runtime)


def _remove_rows(runtime: Runtime, collection: Collection) -> None:
    with runtime.database.read() as connection:
        keys = all_keys(connection, collection, with_soft_deleted=True)
    for chunk in chunks(keys, _IMAGES_A_WRITE):
        began = time.monotonic()
        with runtime.database.write() as connection:
            purge_images(connection, chunk)
        if runtime.database.is_sqlite:  # on which other processes do not queue, but look now and then
            time.sleep((time.monotonic() - began) / 3)
    with runtime.database.write() as connection:
        connection.execute(collections.delete().filter_by(id=collection.id))
