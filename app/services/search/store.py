"""Storing, finding and expiring searches and their cursors."""

import time
from collections.abc import Sequence
from contextlib import suppress

from likelens.app import limits
from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.storage.queries import searches
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.searches import Cursor, Search, SearchUse
from likelens.app.storage.statements import Rows
from likelens.core.errors import BadInput, Unavailable

NO_SUCH_CURSOR = "The cursor is not one that a page gave, or it has expired. Search again."
_IN_USE_SECONDS = 600
"""A search used this recently is not evicted for lack of room."""
_DELETES_PER_WRITE = 200


def is_being_searched(runtime: Runtime, collection: Collection) -> bool:
    """Tell whether a search of the collection began in the last minute."""
    with runtime.recent_database.read() as recent:
        return searches.has_search_since(recent, collection, time.time() - 60)


def record_uses(runtime: Runtime, uses: Sequence[SearchUse]) -> None:
    """Store searches and their new pages, so that any process can take their feedback and cursors."""
    with runtime.recent_database.write_unsynced() as recent:
        searches.put_uses(recent, uses)


def find_search(runtime: Runtime, name: str, id: str) -> tuple[Collection, Search]:
    """Find a search among the recent ones, or else among those with marks. Raises `NotFound`."""
    with runtime.recent_database.read() as recent:
        found = searches.find_recent(recent, id)
    with runtime.database.read() as connection:
        if found:
            search, uid, lens = found
            with suppress(NotFound):
                collection = find_collection(connection, name, lens)
                if (collection.uid, collection.lens_id) == (uid, search.lens_id):
                    return collection, search
        if kept := searches.find_kept(connection, name, id):
            lens, search = kept
            return find_collection(connection, name, lens), search
        find_collection(connection, name)
    raise NotFound(f"The collection {name!r} has no search {id!r}. One without marks expires: search again.")


def find_cursor(runtime: Runtime, search: Search, page_id: str) -> Cursor:
    """Find where the page after `page_id` starts. Raises `BadInput` for an unknown page."""
    with runtime.recent_database.snapshot() as recent:
        cursor = searches.read_cursor(recent, search, page_id)
    if cursor is None:
        raise BadInput(NO_SUCH_CURSOR)
    return cursor


def expire_searches(runtime: Runtime) -> None:
    """Delete unused searches that have no marks, with their pictures, and the cursors of the others."""
    cutoff = time.time() - 3600 * runtime.settings.search_expiry_hours
    _delete_recent(runtime, searches.recent_unused_since(cutoff))
    with runtime.recent_database.read() as recent:
        last = searches.newest_beyond(recent, runtime.settings.search_store_mib * limits.MEBIBYTE)
    if last:
        _delete_recent(runtime, searches.recent_unused_since(time.time() - _IN_USE_SECONDS, last))
    runtime.database.delete_in_batches(searches.unmarked_unused_since(cutoff), _DELETES_PER_WRITE)


def delete_recent_searches(runtime: Runtime, collection: Collection, *, lens_only: bool = False) -> None:
    """Delete the recent searches of a deleted collection or lens. Nobody can find them, but they hold pictures."""
    with suppress(Unavailable):  # then they go when they expire
        _delete_recent(runtime, searches.recent_of(collection, lens_only=lens_only))


def _delete_recent(runtime: Runtime, rows: Rows) -> None:
    runtime.recent_database.delete_in_batches(rows, _DELETES_PER_WRITE, synced=False)
