"""Storing and finding searches and their cursors. Each use is jotted; a search with marks is also kept."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from likelens.app import limits
from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.storage.database import Database
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.recent_searches import pages, recent_searches, stored_bytes
from likelens.app.storage.statements import Insert, as_json, in_list
from likelens.app.storage.tables import Json, collections, lenses, marks, searches
from likelens.core.errors import BadInput, Unavailable

NO_SUCH_CURSOR = "The cursor is not one that a page gave, or it has expired. Search again."
_IN_USE_SECONDS = 600
_BYTES_A_ROW = 120
"""Without what varies much in length."""
_PUT_RECENT = Insert(recent_searches, ("id",))
_PUT_PAGE = Insert(pages)
_KEEP = Insert(searches, ("id",))
_RECENT = sa.select(recent_searches).where(recent_searches.c.id == sa.bindparam("id"))
_KEPT = (
    sa.select(lenses.c.name, searches)
    .select_from(searches.join(lenses).join(collections))
    .where(searches.c.id == sa.bindparam("id"), collections.c.name == sa.bindparam("name"))
)


@dataclass(frozen=True)
class Search:
    """A row of the table `searches`."""

    id: str
    lens_id: int
    like_keys: list[int]
    unlike_keys: list[int]
    text: str | None
    options: dict[str, Any]
    used: float
    space: str
    vector: bytes | None
    direction: bytes | None
    picture: bytes | None

    @property
    def examples(self) -> list[int]:
        """The stored images that stand for the query. One that was cropped does not."""
        return [] if self.crops_stored_image else self.like_keys

    @property
    def crops_stored_image(self) -> bool:
        return bool(self.options.get("crop")) and not self.options.get("uploaded")


class Shown(NamedTuple):
    """A page that has a cursor."""

    id: str
    previous: str | None
    options: dict[str, Any] | None
    """None if they are those of the previous page, or else of the search. A filter may be large."""
    keys: bytes
    """Little-endian int64."""


class Cursor(NamedTuple):
    """Where a page starts."""

    page_id: str | None
    options: dict[str, Any]
    shown: bytes
    """The keys on that page and those before it."""


class Use(NamedTuple):
    """What must be stored before a page is handed out."""

    collection: Collection
    search: Search
    page: Shown | None


def new_search_id(now: float) -> str:
    """Starting with the time, it keeps new rows together at the end of the database's indexes."""
    return f"{int(now):08x}{secrets.token_hex(10)}"


def is_being_searched(runtime: Runtime, collection: Collection) -> bool:
    """Whether a search of it began in the last minute."""
    is_new = recent_searches.c.id > new_search_id(time.time() - 60)
    with runtime.recent_database.read() as connection:
        select = sa.select(recent_searches.c.id).where(is_new).filter_by(collection_uid=collection.uid)
        return connection.scalar(select.limit(1)) is not None


def record_uses(runtime: Runtime, uses: Sequence[Use]) -> None:
    rows = [_row(search) | {"collection_uid": owner.uid, "lens": owner.lens} for owner, search, _ in uses]
    shown = [
        (search.id, page.id, page.previous, as_json(page.options) or "null", page.keys)
        for _, search, page in uses
        if page
    ]
    with runtime.recent_database.write_unsynced() as connection:
        _PUT_RECENT.run(connection, rows)
        _PUT_PAGE.run_tuples(connection, ("search_id", "id", "previous", "options", "shown"), shown)


def keep_search(connection: sa.Connection, search: Search) -> None:
    """So that marks can refer to it."""
    _KEEP.run(connection, [_row(search)])


def find_search(runtime: Runtime, name: str, id: str) -> tuple[Collection, Search]:
    with runtime.recent_database.read() as connection:
        recent = connection.execute(_RECENT, {"id": id}).first()
    with runtime.database.read() as connection:
        if recent:
            with suppress(NotFound):
                collection = find_collection(connection, name, recent.lens)
                if (collection.uid, collection.lens_id) == (recent.collection_uid, recent.lens_id):
                    return collection, Search(*recent[:-2])
        if kept := connection.execute(_KEPT, {"id": id, "name": name}).first():
            return find_collection(connection, name, kept[0]), Search(*kept[1:])
        find_collection(connection, name)
    raise NotFound(f"The collection {name!r} has no search {id!r}. One without marks expires: search again.")


def find_cursor(runtime: Runtime, search: Search, page_id: str) -> Cursor:
    own = pages.c.search_id == search.id
    with runtime.recent_database.snapshot() as connection:
        has_options = sa.type_coerce(pages.c.options, sa.Text) != "null"
        select = sa.select(pages.c.id, pages.c.previous, pages.c.shown, has_options.label("has_options"))
        known = {row.id: row for row in connection.execute(select.where(own))}
        if page_id not in known:
            raise BadInput(NO_SUCH_CURSOR)
        chain = [known[page_id]]
        while chain[-1].previous is not None:
            chain.append(known[chain[-1].previous])
        options = search.options
        if changed := next((row.id for row in chain if row.has_options), None):
            options = connection.execute(
                sa.select(pages.c.options).where(own, pages.c.id == changed)
            ).scalar_one()
    return Cursor(page_id, options, b"".join(row.shown for row in reversed(chain)))


def shown_first(runtime: Runtime, search: Search) -> bytes:
    """The keys on the search's earliest first pages."""
    select = sa.select(pages.c.shown).filter_by(search_id=search.id, previous=None).order_by(pages.c.id)
    with runtime.recent_database.read() as connection:
        return b"".join(connection.scalars(select.limit(8)))


def expire_searches(runtime: Runtime) -> None:
    """Delete unused searches that have no marks, with their pictures, and the cursors of the others."""
    cutoff = time.time() - 3600 * runtime.settings.search_expiry_hours
    is_old = recent_searches.c.id < new_search_id(max(0, cutoff + 1))  # which spares reading the younger ones
    _delete(runtime.recent_database, recent_searches, is_old & (recent_searches.c.used < cutoff))
    if last := _last_that_does_not_fit(runtime):
        is_idle = recent_searches.c.used < time.time() - _IN_USE_SECONDS
        _delete(runtime.recent_database, recent_searches, (recent_searches.c.id <= last) & is_idle)
    is_marked = sa.exists().where(marks.c.search_id == searches.c.id)
    _delete(runtime.database, searches, (searches.c.used < cutoff) & ~is_marked)


def forget_searches(runtime: Runtime, collection: Collection, *, lens_only: bool = False) -> None:
    """After its deletion, or its lens's. They could not be found any more, but may hold pictures."""
    own = recent_searches.c.collection_uid == collection.uid
    with suppress(Unavailable):  # then they go when they expire
        _delete(
            runtime.recent_database,
            recent_searches,
            own & (recent_searches.c.lens_id == collection.lens_id) if lens_only else own,
        )


def _last_that_does_not_fit(runtime: Runtime) -> str | None:
    """The id of the newest recent search that takes too much room together with all later ones."""

    def size(table: sa.Table) -> Any:
        varying = (each for each in table.c if isinstance(each.type, Json | sa.LargeBinary))
        return sum((sa.func.coalesce(sa.func.length(each), 0) for each in varying), _BYTES_A_ROW)

    of_pages = sa.select(sa.func.coalesce(sa.func.sum(size(pages)), 0)).where(
        pages.c.search_id == recent_searches.c.id
    )
    total = sa.func.sum(size(recent_searches) + of_pages.scalar_subquery()).over(
        order_by=recent_searches.c.id.desc()
    )
    totals = sa.select(recent_searches.c.id, total.label("total")).subquery()
    room = runtime.settings.search_store_mib * limits.MEBIBYTE
    with runtime.recent_database.read() as connection:
        if stored_bytes(connection) <= room:  # which spares reading them all
            return None
        last: str | None = connection.scalar(sa.select(sa.func.max(totals.c.id)).where(totals.c.total > room))
    return last


def _delete(database: Database, table: sa.Table, which: sa.ColumnElement[bool]) -> None:
    """A few at a time, so that no search waits long."""
    select, last = sa.select(table.c.id).where(which).order_by(table.c.id).limit(200), ""
    while True:
        with database.read() as connection:
            if not (ids := connection.scalars(select.where(table.c.id > last)).all()):
                return
        with database.write() if table is searches else database.write_unsynced() as connection:
            connection.execute(table.delete().where(in_list(table.c.id, ids), which))
        last = ids[-1]


def _row(search: Search) -> dict[str, Any]:
    lists = {name: as_json(getattr(search, name)) for name in ("like_keys", "unlike_keys", "options")}
    return vars(search) | lists | {"used": time.time()}
