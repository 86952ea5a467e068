"""A search's row, and the searches that are kept in the main tables for their marks or a tag. See also `recents`."""

import secrets
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from likelens.app.schemas.search import PageKeywords
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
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


_ROW_OVERHEAD_BYTES = 120
"""A row's size without the columns that vary much in length."""
_KEEP = Insert(searches, ("id",))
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


def keep_search(connection: Connection, search: Search) -> int:
    """Copy a search to the main tables, so that marks can refer to it. Returns roughly the bytes that it adds."""
    is_new, row = (
        connection.scalar(sa.select(searches.c.id).filter_by(id=search.id)) is None,
        search_row(search),
    )
    _KEEP.run(connection, [row])
    return row_size(row.values()) if is_new else 0


def kept_bytes(connection: Connection, key_id: str) -> int:
    """Measure roughly what the kept searches that an API key started take."""
    return int(
        connection.scalar(sa.select(sa.func.sum(stored_size(searches))).where(searches.c.key_id == key_id))
        or 0
    )


def evict_kept(connection: Connection, key_id: str, before: float, wanted: float, mark_bytes: int) -> int:
    """Delete an API key's kept searches that were last used before a time, oldest first, to free `wanted` bytes.

    Those with a tag or with another key's marks stay. It returns roughly the bytes that it freed.
    """
    of_search = marks.c.search_id == searches.c.id
    size = stored_size(searches) + mark_bytes * sa.select(sa.func.count()).where(of_search).scalar_subquery()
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


def unmarked_unused_since(moment: float) -> Rows:
    """Select the kept searches that have lost their marks, and were last used before a time."""
    return Rows(searches.c.id, (searches.c.used < moment) & ~IS_WANTED)


def unmarked_of(key_id: str) -> Rows:
    """Select the kept searches that an API key started, and that have lost their marks."""
    return Rows(searches.c.id, (searches.c.key_id == key_id) & ~IS_WANTED)


def stored_size(table: sa.Table) -> Any:
    """Build the expression for roughly the bytes that a row of a table takes."""
    varying = (
        each for each in table.c if isinstance(each.type, Json | sa.LargeBinary) or each.name == "text"
    )
    return sum((sa.func.coalesce(sa.func.length(each), 0) for each in varying), _ROW_OVERHEAD_BYTES)


def row_size(values: Iterable[Any]) -> int:
    """Estimate the same as `stored_size`, from a row's values."""
    return _ROW_OVERHEAD_BYTES + sum(len(each) for each in values if isinstance(each, str | bytes))


def search_row(search: Search) -> dict[str, Any]:
    """Make the row of a search that is used now."""
    lists = {name: as_json(getattr(search, name)) for name in ("like_keys", "unlike_keys", "options")}
    return vars(search) | lists | {"used": time.time()}
