"""Searches and their pages. Every search is a recent search; one with marks is also kept in the main tables.

The functions that take a `recent` connection need one to the database of recent searches.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from likelens.app.schemas.search import PageKeywords
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.recent_searches import pages, recent_searches, stored_bytes
from likelens.app.storage.statements import Insert, Rows, as_json, in_list
from likelens.app.storage.tables import Json, collections, lenses, marks, searches, tags


class SearchOptions(PageKeywords, total=False):
    """The options of a search, as they are stored: those of its pages that were given, and those of the query."""

    uploaded: bool
    """Whether the query is an uploaded picture."""
    page: int
    """Which of the uploaded file's `pages` it is."""
    pages: int
    keywords: str
    crop: dict[str, float]
    """The fields of a `Crop`."""
    match: Literal["detail"]
    """Left out for whole pictures."""
    unlike_text: str
    text_weight: float


@dataclass(frozen=True)
class Search:
    """A row of the table `searches`."""

    id: str
    lens_id: int
    like_keys: list[int]
    unlike_keys: list[int]
    text: str | None
    options: SearchOptions
    used: float
    space: str
    vector: bytes | None
    direction: bytes | None
    picture: bytes | None
    key_id: str | None
    """Of the API key that started it. None if that is not known: then it belongs to whoever marked it first."""

    @property
    def examples(self) -> list[int]:
        """The keys of the stored images that are the query. One that was cropped is not among them."""
        return [] if self.crops_stored_image else self.like_keys

    @property
    def finds_details(self) -> bool:
        """Whether it matches parts of pictures. Its `vector` is then the summary of the query's regions."""
        return self.options.get("match") == "detail"

    @property
    def crops_stored_image(self) -> bool:
        """Whether the query is a crop of the image in `like_keys`."""
        return bool(self.options.get("crop")) and not self.options.get("uploaded")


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


_ROW_OVERHEAD_BYTES = 120
"""A row's size without the columns that vary much in length."""
_PUT_RECENT = Insert(recent_searches, ("id",))
_PUT_PAGE = Insert(pages)
_KEEP = Insert(searches, ("id",))
_RECENT = sa.select(recent_searches).where(recent_searches.c.id == sa.bindparam("id"))
_KEPT = (
    sa.select(lenses.c.name, searches)
    .select_from(searches.join(lenses).join(collections))
    .where(searches.c.id == sa.bindparam("id"), collections.c.name == sa.bindparam("name"))
)
HAS_MARKS = sa.exists().where(marks.c.search_id == searches.c.id)
"""The condition that a kept search has marks."""
IS_WANTED = HAS_MARKS | sa.exists().where(tags.c.search_id == searches.c.id)
"""The condition that a kept search has marks, or a tag."""


def new_search_id(now: float) -> str:
    """Make a random id that starts with the time, which keeps new rows together at the end of the indexes."""
    return f"{int(now):08x}{secrets.token_hex(10)}"


def put_uses(recent: Connection, uses: Sequence[SearchUse]) -> int:
    """Store searches as used now, with their new pages, and return roughly how many bytes were written."""
    rows = [_row(search) | {"collection_uid": owner.uid, "lens": owner.lens} for owner, search, _ in uses]
    shown = [
        (search.id, page.id, page.previous, as_json(page.options) or "null", page.shown)
        for _, search, page in uses
        if page
    ]
    _PUT_RECENT.run(recent, rows)
    _PUT_PAGE.run_tuples(recent, ("search_id", *PageRow._fields), shown)
    return sum(_row_size(row.values()) for row in rows) + sum(map(_row_size, shown))


def keep_search(connection: Connection, search: Search) -> int:
    """Copy a search to the main tables, so that marks can refer to it. Returns roughly the bytes that it adds."""
    is_new, row = connection.scalar(sa.select(searches.c.id).filter_by(id=search.id)) is None, _row(search)
    _KEEP.run(connection, [row])
    return _row_size(row.values()) if is_new else 0


def kept_bytes(connection: Connection, key_id: str) -> int:
    """Measure roughly what the kept searches that an API key started take."""
    return int(
        connection.scalar(sa.select(sa.func.sum(_size(searches))).where(searches.c.key_id == key_id)) or 0
    )


def evict_kept(connection: Connection, key_id: str, before: float, wanted: float, mark_bytes: int) -> int:
    """Delete an API key's kept searches that were last used before a time, oldest first, to free `wanted` bytes.

    Those with a tag or with another key's marks stay. It returns roughly the bytes that it freed.
    """
    of_search = marks.c.search_id == searches.c.id
    size = _size(searches) + mark_bytes * sa.select(sa.func.count()).where(of_search).scalar_subquery()
    select = sa.select(searches.c.id, size).where(
        searches.c.key_id == key_id,
        searches.c.used < before,
        ~sa.exists().where(of_search, marks.c.key_id != key_id),
        ~sa.exists().where(tags.c.search_id == searches.c.id),
    )
    ids, freed = [], 0
    for id, taken in connection.execute(select.order_by(searches.c.used)).all():
        if freed < wanted:
            ids.append(id)
            freed += taken
    connection.execute(searches.delete().where(in_list(searches.c.id, ids)))
    return freed


def delete_kept(connection: Connection, id: str) -> None:
    """Delete a kept search with its marks."""
    connection.execute(searches.delete().filter_by(id=id))


def delete_recent(recent: Connection, id: str) -> None:
    """Delete a recent search with its pages."""
    recent.execute(recent_searches.delete().filter_by(id=id))


def find_recent(recent: Connection, id: str) -> tuple[Search, str, str] | None:
    """Look up a recent search, with the uid of its collection and the name of its lens."""
    row = recent.execute(_RECENT, {"id": id}).first()
    return None if row is None else (Search(*row[:-2]), row.collection_uid, row.lens)


def find_kept(connection: Connection, name: str, id: str) -> tuple[str, Search] | None:
    """Look up a kept search of the collection `name`, and return its lens's name with it."""
    row = connection.execute(_KEPT, {"id": id, "name": name}).first()
    return None if row is None else (row[0], Search(*row[1:]))


def marked_searches(connection: Connection, lens_id: int) -> Iterator[Search]:
    """Stream the searches of a lens that have marks."""
    select = sa.select(searches).where(searches.c.lens_id == lens_id, HAS_MARKS)
    return (Search(*row) for row in connection.execute(select.execution_options(yield_per=256)))


def searches_before(
    connection: Connection, collection: Collection, key_id: str | None, before: str | None, limit: int
) -> list[tuple[str, Search, int, int]]:
    """Read a page of the searches with marks or a tag, newest first: all, or those that an API key started.

    Each comes after its lens's name, and before its numbers of relevant and of irrelevant marks.
    """
    of_search = sa.select(sa.func.count()).where(marks.c.search_id == searches.c.id)
    tallies = (of_search.where(marks.c.relevant == each).scalar_subquery() for each in (True, False))
    select = sa.select(lenses.c.name, searches, *tallies).join_from(searches, lenses)
    select = select.where(lenses.c.collection_id == collection.id, IS_WANTED)
    if key_id is not None:
        select = select.where(searches.c.key_id == key_id)
    if before is not None:
        select = select.where(searches.c.id < before)
    rows = connection.execute(select.order_by(searches.c.id.desc()).limit(limit))
    return [(row[0], Search(*row[1:-2]), row[-2], row[-1]) for row in rows]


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
    of_pages = sa.select(sa.func.coalesce(sa.func.sum(_size(pages)), 0)).where(pages.c.search_id == id)
    total = sa.func.sum(_size(recent_searches) + of_pages.scalar_subquery()).over(order_by=order.desc())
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


def unmarked_unused_since(moment: float) -> Rows:
    """Select the kept searches that have lost their marks, and were last used before a time."""
    return Rows(searches.c.id, (searches.c.used < moment) & ~IS_WANTED)


def unmarked_of(key_id: str) -> Rows:
    """Select the kept searches that an API key started, and that have lost their marks."""
    return Rows(searches.c.id, (searches.c.key_id == key_id) & ~IS_WANTED)


def _size(table: sa.Table) -> Any:
    varying = (
        each for each in table.c if isinstance(each.type, Json | sa.LargeBinary) or each.name == "text"
    )
    return sum((sa.func.coalesce(sa.func.length(each), 0) for each in varying), _ROW_OVERHEAD_BYTES)


def _row_size(values: Iterable[Any]) -> int:
    return _ROW_OVERHEAD_BYTES + sum(len(each) for each in values if isinstance(each, str | bytes))


def _row(search: Search) -> dict[str, Any]:
    lists = {name: as_json(getattr(search, name)) for name in ("like_keys", "unlike_keys", "options")}
    return vars(search) | lists | {"used": time.time()}
