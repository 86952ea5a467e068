"""Storing, finding and expiring searches and their cursors, within what each API key may store."""

import time
from collections.abc import Sequence
from contextlib import suppress

from likelens.app import limits
from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.auth import api_keys, rate_limits
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.feedback import marks, recents, searches
from likelens.app.storage.queries.feedback.recents import Cursor, SearchUse
from likelens.app.storage.queries.feedback.searches import Search
from likelens.app.storage.statements import Rows
from likelens.core.errors import BadInput, TooLarge, Unavailable

NO_SUCH_CURSOR = "The cursor is not one that a page gave, or it has expired. Search again."
MARK_BYTES = 400
"""What a mark counts for. It is well above its size, so that deleting a key's marks fits in the disk's reserve."""
_IN_USE_SECONDS = 600
"""A search used this recently is not evicted for lack of room."""
_DELETES_PER_WRITE = 200


def is_being_searched(runtime: Runtime, collection: Collection) -> bool:
    """Tell whether a search of the collection began in the last minute."""
    with runtime.recent_database.read() as recent:
        return recents.has_search_since(recent, collection, time.time() - 60)


def record_uses(runtime: Runtime, uses: Sequence[SearchUse]) -> None:
    """Store searches and their new pages, so that any process can take their feedback and cursors.

    They were all started by one API key. If it has too many, its oldest go, even those that are in use.
    """
    with runtime.recent_database.write_unsynced() as recent:
        written = recents.put_uses(recent, uses)
    key_id, budget = uses[0].search.key_id or "", runtime.settings.key_store_mib * limits.MEBIBYTE
    runtime.searched_bytes[key_id] += written
    if runtime.searched_bytes[key_id] > budget / 4:  # measuring reads them all
        runtime.searched_bytes[key_id] = 0
        with runtime.recent_database.read() as recent:
            surplus = recents.surplus_of(recent, key_id, budget)
        if surplus:
            _delete_recent(runtime, surplus)


def require_room(runtime: Runtime, connection: Connection, key_id: str, added: int) -> None:
    """Count bytes that were just kept for an API key, and raise `TooLarge` if it has too many. Admins are exempt.

    The running total ignores deletions, so it is measured anew before anything is refused. Marks that teach
    nothing are of use only during their visit, so the oldest of those make room.
    """
    budget = runtime.settings.key_store_mib * limits.MEBIBYTE
    api_key = api_keys.find(connection, key_id) if added else None
    if api_key is None or api_key.role == "admin":
        return
    total = api_keys.add_stored_bytes(connection, key_id, added)
    if total is None or total > budget:
        total = searches.kept_bytes(connection, key_id) + MARK_BYTES * marks.count_given(connection, key_id)
        if total > budget and not api_key.teaches:
            unused_since = time.time() - _IN_USE_SECONDS
            total -= searches.evict_kept(connection, key_id, unused_since, total - 0.95 * budget, MARK_BYTES)
        api_keys.set_stored_bytes(connection, key_id, total)
    if total > budget:
        raise TooLarge(
            f"The marks and marked searches of the key {key_id} may take {runtime.settings.key_store_mib:g} MiB. "
            "Delete some, or raise LIKELENS_KEY_STORE_MIB."
        )


def release_unmarked(runtime: Runtime, key_id: str) -> None:
    """Stop keeping an API key's searches that have lost their marks. As recent searches they expire in time."""
    runtime.database.delete_in_batches(searches.unmarked_of(key_id), _DELETES_PER_WRITE)


def find_search(runtime: Runtime, name: str, id: str) -> tuple[Collection, Search]:
    """Find a search among the recent ones, or else among those with marks. Raises `NotFound`."""
    with runtime.recent_database.read() as recent:
        found = recents.find_recent(recent, id)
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
    raise no_such_search(name, id)


def no_such_search(name: str, id: str) -> NotFound:
    """Make the error for a search that does not exist, or not for this caller."""
    return NotFound(f"The collection {name!r} has no search {id!r}. One without marks expires: search again.")


def find_cursor(runtime: Runtime, search: Search, page_id: str) -> Cursor:
    """Find where the page after `page_id` starts. Raises `BadInput` for an unknown page."""
    with runtime.recent_database.snapshot() as recent:
        cursor = recents.read_cursor(recent, search, page_id)
    if cursor is None:
        raise BadInput(NO_SUCH_CURSOR)
    return cursor


def expire_searches(runtime: Runtime) -> None:
    """Delete unused searches without marks and their pictures, the cursors of the others, and idle rate limits."""
    cutoff = time.time() - 3600 * runtime.settings.search_expiry_hours
    _delete_recent(runtime, recents.recent_unused_since(cutoff))
    _delete_recent(runtime, rate_limits.emptied())
    with runtime.recent_database.read() as recent:
        last = recents.newest_beyond(recent, runtime.settings.search_store_mib * limits.MEBIBYTE)
    if last:
        _delete_recent(runtime, recents.recent_unused_since(time.time() - _IN_USE_SECONDS, last))
    runtime.database.delete_in_batches(searches.unmarked_unused_since(cutoff), _DELETES_PER_WRITE)


def delete_recent_searches(runtime: Runtime, collection: Collection, *, lens_only: bool = False) -> None:
    """Delete the recent searches of a deleted collection or lens. Nobody can find them, but they hold pictures."""
    with suppress(Unavailable):  # then they go when they expire
        _delete_recent(runtime, recents.recent_of(collection, lens_only=lens_only))


def _delete_recent(runtime: Runtime, rows: Rows) -> None:
    runtime.recent_database.delete_in_batches(rows, _DELETES_PER_WRITE, synced=False)
