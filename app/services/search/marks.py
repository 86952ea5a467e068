"""Marks: storing, listing, exporting and deleting them."""

import csv
import io
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from likelens.app import limits
from likelens.app.runtime import Runtime
from likelens.app.schemas.marks import Mark, MarkList, MarkSelection
from likelens.app.schemas.search import SearchInfo
from likelens.app.services.search.store import Search, find_search
from likelens.app.storage.database import Select
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection
from likelens.app.storage.queries.images import keys_of, rows_of
from likelens.app.storage.statements import Insert, Statement, in_list
from likelens.app.storage.tables import images, lenses, marks, searches
from likelens.core.errors import BadInput, TooLarge

_PUT = Insert(marks, ("search_id", "image_key"))
_OF_SEARCH = Statement(
    sa.select(marks.c.image_key, marks.c.relevant)
    .where(marks.c.search_id == sa.bindparam("search"))
    .order_by(marks.c.created, marks.c.image_key)
)


def marks_of(connection: sa.Connection, search_id: str) -> dict[int, bool]:
    """Each marked image's relevance by its key, oldest mark first."""
    return {key: bool(relevant) for key, relevant in _OF_SEARCH.run(connection, {"search": search_id})}


def store_marks(
    connection: sa.Connection,
    collection: Collection,
    search: Search,
    relevant: Sequence[str],
    irrelevant: Sequence[str],
    unmark: Sequence[str],
    key_id: str,
) -> None:
    verdicts: dict[str, bool | None] = {}
    for ids, verdict in ((relevant, True), (irrelevant, False), (unmark, None)):
        for id in ids:
            if verdicts.setdefault(id, verdict) is not verdict:
                raise BadInput(f"The image {id!r} is in more than one of relevant, irrelevant and unmark.")
    by_key = dict(zip(keys_of(connection, collection, list(verdicts)), verdicts.values(), strict=True))
    before = marks_of(connection, search.id)
    if sum(verdict is not None for verdict in (before | by_key).values()) > limits.MARKS_A_SEARCH:
        raise TooLarge(f"A search may have up to {limits.MARKS_A_SEARCH:,} marks. Start another one.")
    if withdrawn := [key for key, verdict in by_key.items() if verdict is None]:
        connection.execute(
            marks.delete().filter_by(search_id=search.id).where(in_list(marks.c.image_key, withdrawn))
        )
    common = {"search_id": search.id, "key_id": key_id, "created": time.time()}
    rows = [
        {**common, "image_key": key, "relevant": verdict}
        for key, verdict in by_key.items()
        if verdict is not None and verdict is not before.get(key)  # so that a call can safely be repeated
    ]
    _PUT.run(connection, rows)


def describe_search(runtime: Runtime, name: str, id: str) -> SearchInfo:
    collection, search = find_search(runtime, name, id)
    with runtime.database.snapshot() as connection:
        given = marks_of(connection, id)
        known = rows_of(connection, [*search.like_keys, *search.unlike_keys, *given], images.c.id)
    return SearchInfo(
        search_id=id,
        lens=collection.lens,
        like=[known[key].id for key in search.like_keys if key in known],
        unlike=[known[key].id for key in search.unlike_keys if key in known],
        text=search.text,
        has_picture=search.picture is not None
        or (search.crops_stored_image and bool(known.keys() & search.like_keys)),
        options=search.options,
        relevant=[known[key].id for key, relevant in given.items() if relevant and key in known],
        irrelevant=[known[key].id for key, relevant in given.items() if not relevant and key in known],
    )


def list_marks(
    runtime: Runtime, name: str, selection: MarkSelection, limit: int, cursor: str | None = None
) -> MarkList:
    search_id, _, key = (cursor or ".0").partition(".")
    if not (key.isascii() and key.isdigit() and len(key) < 19):
        raise BadInput("The cursor is not one that a list of marks gave.")
    place = (marks.c.search_id, marks.c.image_key)
    with runtime.database.read() as connection:
        select = _selected(connection, name, selection).where(sa.tuple_(*place) > (search_id, int(key)))
        rows = connection.execute(select.order_by(*place).limit(limit + 1)).all()
    last = rows[limit - 1] if len(rows) > limit else None
    return MarkList(
        items=[Mark.model_validate(row, from_attributes=True) for row in rows[:limit]],
        next_cursor=f"{last.search_id}.{last.image_key}" if last else None,
    )


def marks_as_csv(runtime: Runtime, name: str, selection: MarkSelection) -> Iterator[str]:
    """In pieces. A wrong name raises at once, not at the first piece."""

    def pieces(listed: MarkList) -> Iterator[str]:
        yield ",".join(Mark.model_fields) + "\r\n"
        while True:
            text = io.StringIO()
            for mark in listed.items:
                cells = vars(mark) | {"created": datetime.fromtimestamp(mark.created, UTC).isoformat()}
                csv.writer(text).writerow(map(_as_text, cells.values()))
            yield text.getvalue()
            if not listed.next_cursor:
                return
            listed = list_marks(runtime, name, selection, 5_000, listed.next_cursor)

    return pieces(list_marks(runtime, name, selection, 5_000))


def delete_marks(runtime: Runtime, name: str, selection: MarkSelection) -> int:
    """Lenses keep what they learned from them until they are retrained or rolled back."""
    selection.require_some()
    place = (marks.c.search_id, marks.c.image_key)
    with runtime.database.write() as connection:
        chosen = _selected(connection, name, selection).with_only_columns(*place).correlate(None)
        return connection.execute(marks.delete().where(sa.tuple_(*place).in_(chosen))).rowcount


def _selected(connection: sa.Connection, name: str, selection: MarkSelection) -> Select:
    collection = find_collection(connection, name, selection.lens or DEFAULT_LENS)
    image_id, lens = images.c.id.label("image_id"), lenses.c.name.label("lens")
    select = sa.select(marks, image_id, lens).select_from(
        marks.join(searches).join(lenses).join(images, images.c.key == marks.c.image_key)
    )
    columns = {
        "lens": lenses.c.name,
        "search_id": marks.c.search_id,
        "image_id": images.c.id,
        "key_id": marks.c.key_id,
    }
    given = selection.model_dump(exclude_none=True)
    return select.where(lenses.c.collection_id == collection.id, *(columns[n] == v for n, v in given.items()))


def _as_text(cell: object) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = str(cell)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
