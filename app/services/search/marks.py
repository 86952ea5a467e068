"""Marks: storing, listing, exporting and deleting them, also together with their search."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from likelens.app import limits
from likelens.app.errors import Conflict, Forbidden, NotFound
from likelens.app.index.transforms import repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.marks import Mark, MarkList, MarkSelection
from likelens.app.schemas.search import MarkChanges, SavedSearch, SavedSearchList, SearchInfo
from likelens.app.services.search.access import check_access, visible_marks
from likelens.app.services.search.queries import in_current_space
from likelens.app.services.search.store import MARK_BYTES, find_search, release_unmarked, require_room
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection
from likelens.app.storage.queries.content.images import ids_of, keys_of, known_keys
from likelens.app.storage.queries.feedback import marks, recents, searches
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions
from likelens.app.storage.queries.feedback.tags import names_on_searches
from likelens.core.details.boxes import WHOLE
from likelens.core.errors import BadInput, TooLarge
from likelens.core.images.decode import Crop
from likelens.core.tabular.writing import csv_lines

_CSV_BATCH = 5_000


def matched_boxes(
    runtime: Runtime, collection: Collection, search: Search, changes: MarkChanges
) -> dict[int, Crop]:
    """Find the part of each image that a detail search's new marks are about: the one that its ranking so far boxes."""
    if not (search.finds_details and (ids := changes.relevant + changes.irrelevant)):
        return {}
    from likelens.app.services.search.ranking import NothingLiked, learn_ranking  # it loads FAISS

    with runtime.database.snapshot() as connection:
        keys = known_keys(connection, collection, ids).values()
        earlier, boxes = marks.marks_of(connection, search.id), marks.boxes_of(connection, search.id)
    with suppress(NothingLiked):
        current = in_current_space(runtime, collection, search)
        if parts := learn_ranking(runtime, collection, current, earlier, search.options).parts:
            exact = {key: proof.box for key, proof in parts.prover.among(keys).items()}
            return parts.boxes(keys) | exact | boxes
    return boxes


def store_marks(
    runtime: Runtime,
    connection: Connection,
    collection: Collection,
    search: Search,
    relevant: Sequence[str],
    irrelevant: Sequence[str],
    unmark: Sequence[str],
    giver: Key,
    boxes: Mapping[int, Crop],
) -> None:
    """Keep a search, and add, change and remove its marks by image id. `check_access` says whose it may change."""
    verdicts: dict[str, bool | None] = {}
    for ids, verdict in ((relevant, True), (irrelevant, False), (unmark, None)):
        for id in ids:
            if verdicts.setdefault(id, verdict) is not verdict:
                raise BadInput(f"The image {id!r} is in more than one of relevant, irrelevant and unmark.")
    by_key = dict(zip(keys_of(connection, collection, list(verdicts)), verdicts.values(), strict=True))
    before = marks.marks_of(connection, search.id)
    most = limits.PUBLIC_MARKS_A_SEARCH if giver.is_public else limits.MARKS_A_SEARCH
    if sum(verdict is not None for verdict in (before | by_key).values()) > most:
        raise TooLarge(f"A search may have up to {most:,} marks. Start another one.")
    # Marks that stay the same keep their time and their API key, so that a call can safely be repeated.
    changed = {key: verdict for key, verdict in by_key.items() if verdict is not before.get(key)}
    givers = {} if check_access(connection, search, giver) else marks.givers_of(connection, search.id)
    for id, key in zip(verdicts, by_key, strict=True):
        if key in changed and givers.get(key, giver.id) != giver.id:
            raise Forbidden(
                f"Another key marked the image {id!r}. Only that key or an admin can change the mark."
            )
    if changed:
        require_room(runtime, connection, search.key_id or giver.id, searches.keep_search(connection, search))
        parts = {key: boxes.get(key, WHOLE) for key in changed} if search.finds_details else {}
        marks.put_marks(connection, search.id, changed, giver.id, parts)
        require_room(runtime, connection, giver.id, MARK_BYTES * len(changed.keys() - before.keys()))


def delete_search(runtime: Runtime, name: str, id: str, caller: Key) -> None:
    """Delete a search with its picture and its marks, for the API key that started it or an admin.

    Only an admin deletes other keys' marks. If there are any, they stay in a search that keeps only its examples.
    """
    with runtime.room_to_delete():
        collection, search = find_search(runtime, name, id)
        with runtime.database.write() as connection:
            givers = list(marks.givers_of(connection, id).values())
            if caller.role != "admin" and caller.id != (search.key_id or next(iter(givers), None)):
                raise Forbidden("Only the key that started a search, or an admin, can delete it.")
            if tags := names_on_searches(connection, [id]).get(id):
                raise Conflict(f"This search defines the tag {tags[0]!r}. Delete that first.")
            if caller.role == "admin" or set(givers) <= {caller.id}:
                searches.delete_kept(connection, id)
            else:
                marks.delete_matching(connection, collection, MarkSelection(search_id=id, key_id=caller.id))
                options = SearchOptions(match="detail") if search.finds_details else SearchOptions()
                blank = replace(search, text=None, options=options, vector=None, direction=None, picture=None)
                searches.keep_search(connection, replace(blank, key_id=None))
        with runtime.recent_database.write() as recent:
            recents.delete_recent(recent, id)


@repeat_if_changed
def save_marks(runtime: Runtime, name: str, id: str, changes: MarkChanges, giver: Key) -> SearchInfo:
    """Store marks without ranking, and return the search. Marks on images that are gone are left out."""
    collection, search = find_search(runtime, name, id)
    lists = changes.relevant, changes.irrelevant, changes.unmark
    boxes = matched_boxes(runtime, collection, search, changes)
    with runtime.database.write() as connection:
        collection = find_collection(connection, name, collection.lens)
        if collection.lens_id != search.lens_id:
            raise NotFound(f"The search {id!r} has been deleted, with its lens or its collection.")
        known = known_keys(connection, collection, [image for ids in lists for image in ids])
        relevant, irrelevant, unmark = ([image for image in ids if image in known] for ids in lists)
        store_marks(runtime, connection, collection, search, relevant, irrelevant, unmark, giver, boxes)
    return describe_search(runtime, name, id, giver)


def describe_search(runtime: Runtime, name: str, id: str, caller: Key) -> SearchInfo:
    """Read a search's query, options and marks. A key that did not start it sees only the marks that it may change."""
    collection, search = find_search(runtime, name, id)
    with runtime.database.snapshot() as connection:
        given = visible_marks(connection, search, caller)
        known = ids_of(connection, [*search.like_keys, *search.unlike_keys, *given])
        tags = names_on_searches(connection, [id]).get(id, [])
    return SearchInfo(
        search_id=id,
        lens=collection.lens,
        like=[known[key] for key in search.like_keys if key in known],
        unlike=[known[key] for key in search.unlike_keys if key in known],
        text=search.text,
        keywords=search.options.get("keywords"),
        has_picture=search.picture is not None
        or (search.crops_stored_image and bool(known.keys() & search.like_keys)),
        options=dict(search.options),
        relevant=[known[key] for key, relevant in given.items() if relevant and key in known],
        irrelevant=[known[key] for key, relevant in given.items() if not relevant and key in known],
        tags=tags,
    )


def list_searches(
    runtime: Runtime, name: str, caller: Key, limit: int, cursor: str | None
) -> SavedSearchList:
    """Read a page of the searches that have marks or a tag: all for an admin, else those that the key started."""
    key_id = None if caller.role == "admin" else caller.id
    with runtime.database.snapshot() as connection:
        rows = searches.searches_before(
            connection, find_collection(connection, name), key_id, cursor, limit + 1
        )
        known = ids_of(connection, [key for _, search, *_ in rows for key in search.like_keys[:4]])
        tags = names_on_searches(connection, [search.id for _, search, *_ in rows])
    items = [
        SavedSearch(
            search_id=search.id,
            lens=lens,
            like=[known[key] for key in search.like_keys[:4] if key in known],
            text=search.text or search.options.get("keywords"),
            has_picture=search.picture is not None,
            relevant=relevant,
            irrelevant=irrelevant,
            tags=tags.get(search.id, []),
            used=search.used,
        )
        for lens, search, relevant, irrelevant in rows[:limit]
    ]
    return SavedSearchList(items=items, next_cursor=items[-1].search_id if len(rows) > limit else None)


def list_marks(
    runtime: Runtime, name: str, selection: MarkSelection, limit: int, cursor: str | None = None
) -> MarkList:
    """Read a page of the marks that match a selection."""
    search_id, _, key = (cursor or ".0").partition(".")
    if not (key.isascii() and key.isdigit() and len(key) < 19):
        raise BadInput("The cursor is not one that a list of marks gave.")
    with runtime.database.read() as connection:
        collection = find_collection(connection, name, selection.lens or DEFAULT_LENS)
        rows = marks.marks_after(connection, collection, selection, (search_id, int(key)), limit + 1)
    listed = MarkList(items=[mark for _, mark in rows[:limit]], next_cursor=None)
    if len(rows) > limit:
        last_key, last = rows[limit - 1]
        listed.next_cursor = f"{last.search_id}.{last_key}"
    return listed


def marks_as_csv(runtime: Runtime, name: str, selection: MarkSelection) -> Iterator[bytes]:
    """Stream the matching marks as CSV. A wrong name raises at once, not at the first piece."""

    def cells_of(mark: Mark) -> Iterator[str]:
        cells = vars(mark) | {"created": datetime.fromtimestamp(mark.created, UTC).isoformat()}
        cells["box"] = " ".join(map(str, vars(mark.box).values())) if mark.box else ""
        return map(str, cells.values())

    def pieces(listed: MarkList) -> Iterator[bytes]:
        yield csv_lines([Mark.model_fields])
        while True:
            yield csv_lines(map(cells_of, listed.items))
            if not listed.next_cursor:
                return
            listed = list_marks(runtime, name, selection, _CSV_BATCH, listed.next_cursor)

    return pieces(list_marks(runtime, name, selection, _CSV_BATCH))


def delete_marks(runtime: Runtime, name: str, selection: MarkSelection) -> int:
    """Delete the matching marks, and return how many there were.

    Lenses keep what they learned from them until they are retrained or rolled back.
    """
    selection.require_some()
    with runtime.room_to_delete():
        with runtime.database.write() as connection:
            collection = find_collection(connection, name, selection.lens or DEFAULT_LENS)
            count = marks.delete_matching(connection, collection, selection)
        if selection.key_id:
            release_unmarked(runtime, selection.key_id)
    return count
