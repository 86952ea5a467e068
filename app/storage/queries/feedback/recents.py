"""Recent searches and their pages. A `recent` connection is one to their database."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.feedback.searches import (
    Search,
    SearchOptions,
    new_search_id,
    row_size,
    search_row,
    stored_size,
)
from likelens.app.storage.recent_searches import pages, recent_searches, stored_bytes
from likelens.app.storage.statements import Insert, Rows, as_json


class PageRow(NamedTuple):
    """A page of results that a cursor continues from."""

    id: str
    previous: str | None
    options: SearchOptions | None
    """None if they are those of the previous page, or else of the search. A filter may be large."""
    shown: bytes
    """Image keys, as little-endian int64."""


class SearchUse(NamedTuple):
    """What must be stored before a page is returned."""

    collection: Collection
    search: Search
    page: PageRow | None


class Cursor(NamedTuple):
    """Where a page starts."""

    page_id: str | None
    options: SearchOptions
    shown: bytes
    """The keys on that page and those before it."""


_PUT_RECENT = Insert(recent_searches, ("id",))
_PUT_PAGE = Insert(pages)
_RECENT = sa.select(recent_searches).where(recent_searches.c.id == sa.bindparam("id"))


def put_uses(recent: Connection, uses: Sequence[SearchUse]) -> int:
    """Store searches as used now, with their new pages, and return roughly how many bytes were written."""
    rows = [
        search_row(search) | {"collection_uid": owner.uid, "lens": owner.lens} for owner, search, _ in uses
    ]
    shown = [
        (search.id, page.id, page.previous, as_json(page.options) or "null", page.shown)
        for _, search, page in uses
        if page
    ]
    _PUT_RECENT.run(recent, rows)
    _PUT_PAGE.run_tuples(recent, ("search_id", *PageRow._fields), shown)
    return sum(row_size(row.values()) for row in rows) + sum(map(row_size, shown))


def delete_recent(recent: Connection, id: str) -> None:
    """Delete a recent search with its pages."""
    recent.execute(recent_searches.delete().filter_by(id=id))


def find_recent(recent: Connection, id: str) -> tuple[Search, str, str] | None:
    """Look up a recent search, with the uid of its collection and the name of its lens."""
    row = recent.execute(_RECENT, {"id": id}).first()
    return None if row is None else (Search(*row[:-2]), row.collection_uid, row.lens)


def has_search_since(recent: Connection, collection: Collection, moment: float) -> bool:
    """Tell whether a search of the collection began after a time."""
    select = sa.select(recent_searches.c.id).where(recent_searches.c.id > new_search_id(moment))
    return recent.scalar(select.filter_by(collection_uid=collection.uid).limit(1)) is not None


def read_cursor(recent: Connection, search: Search, page_id: str) -> Cursor | None:
    """Follow a page back to the first, for its options and all the keys shown. Call it in a snapshot."""
    own = pages.c.search_id == search.id
    has_options = sa.type_coerce(pages.c.options, sa.Text) != "null"
    select = sa.select(pages.c.id, pages.c.previous, pages.c.shown, has_options.label("has_options"))
    known = {row.id: row for row in recent.execute(select.where(own))}
    if page_id not in known:
        return None
    chain = [known[page_id]]
    while chain[-1].previous is not None:
        chain.append(known[chain[-1].previous])
    options = search.options
    if changed := next((row.id for row in chain if row.has_options), None):
        options = recent.execute(sa.select(pages.c.options).where(own, pages.c.id == changed)).scalar_one()
    return Cursor(page_id, options, b"".join(row.shown for row in reversed(chain)))


def first_pages(recent: Connection, search: Search) -> bytes:
    """Read the keys on the search's earliest first pages, as little-endian int64."""
    select = sa.select(pages.c.shown).filter_by(search_id=search.id, previous=None).order_by(pages.c.id)
    return b"".join(recent.scalars(select.limit(8)))


def newest_beyond(recent: Connection, budget: float) -> str | None:
    """Return the id of the newest recent search that, with all later ones, takes more than `budget` bytes."""
    last: str | None = _last_beyond(recent, budget, recent_searches.c.id, sa.true())
    return last


def surplus_of(recent: Connection, key_id: str, budget: float) -> Rows | None:
    """Select an API key's least recently used searches, beyond `budget` bytes. An empty id is an unknown key's."""
    own = sa.func.coalesce(recent_searches.c.key_id, "") == key_id
    last = _last_beyond(recent, budget, recent_searches.c.used, own)
    return None if last is None else Rows(recent_searches.c.id, own & (recent_searches.c.used <= last))


def _last_beyond(
    recent: Connection, budget: float, order: sa.Column[Any], condition: sa.ColumnElement[bool]
) -> Any:
    if stored_bytes(recent) <= budget:  # which spares reading them all
        return None
    id = recent_searches.c.id
    of_pages = sa.select(sa.func.coalesce(sa.func.sum(stored_size(pages)), 0)).where(pages.c.search_id == id)
    total = sa.func.sum(stored_size(recent_searches) + of_pages.scalar_subquery()).over(order_by=order.desc())
    totals = sa.select(order, total.label("total")).where(condition).subquery()
    return recent.scalar(sa.select(sa.func.max(totals.c[order.name])).where(totals.c.total > budget))


def recent_unused_since(moment: float, up_to_id: str | None = None) -> Rows:
    """Select the recent searches last used before a time, and optionally no newer than `up_to_id`."""
    last = up_to_id or new_search_id(max(0, moment + 1))  # which spares reading the younger ones
    return Rows(recent_searches.c.id, (recent_searches.c.id <= last) & (recent_searches.c.used < moment))


def recent_of(collection: Collection, *, lens_only: bool) -> Rows:
    """Select the recent searches of a collection, or only of its lens."""
    own = recent_searches.c.collection_uid == collection.uid
    return Rows(
        recent_searches.c.id, own & (recent_searches.c.lens_id == collection.lens_id) if lens_only else own
    )
