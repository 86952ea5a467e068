"""The table of marks: which images a user called relevant or irrelevant to a search."""

import time
from collections import defaultdict
from collections.abc import Mapping

import sqlalchemy as sa

from likelens.app.schemas.marks import Mark, MarkSelection
from likelens.app.storage.database import Connection, Select
from likelens.app.storage.queries.auth.api_keys import teaches
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import PRESENT
from likelens.app.storage.statements import Insert, as_json, in_list
from likelens.app.storage.tables import images, lenses, marks, searches, tags
from likelens.core.images.decode import Crop

MARKS_WITH_LENS = marks.join(searches).join(lenses)
"""The join from a mark to its search and its lens, and so to its collection."""

_ROWS = sa.select(marks, lenses.c.name.label("lens"), images.c.id.label("image_id")).select_from(
    MARKS_WITH_LENS.join(images, images.c.key == marks.c.image_key)
)
_PRIMARY_KEY = marks.c.search_id, marks.c.image_key
_OLDEST_FIRST = marks.c.created, marks.c.image_key
_OF_SEARCH = (
    sa.select(marks.c.image_key, marks.c.relevant)
    .where(marks.c.search_id == sa.bindparam("search"))
    .order_by(*_OLDEST_FIRST)
)
_TEACHES = (
    marks.c.box.is_(None)
    & ~sa.exists().where(tags.c.search_id == searches.c.id, tags.c.album)
    & teaches(marks.c.key_id)
)
"""The condition that a mark teaches a lens. One about a part or in an album does not, nor a visitor's without leave."""
_PUT = Insert(marks, ("search_id", "image_key"))


def marks_of(connection: Connection, search_id: str) -> dict[int, bool]:
    """Read a search's marks as relevance by image key, oldest first."""
    return dict(connection.execute(_OF_SEARCH, {"search": search_id}).all())


def boxes_of(connection: Connection, search_id: str) -> dict[int, Crop]:
    """Read the part that each of a detail search's marks is about, by image key."""
    select = _OF_SEARCH.with_only_columns(marks.c.image_key, marks.c.box)
    return {key: Crop(**box) for key, box in connection.execute(select, {"search": search_id}) if box}


def givers_of(connection: Connection, search_id: str) -> dict[int, str]:
    """Read the id of the API key that gave each of a search's marks, by image key, oldest first."""
    select = _OF_SEARCH.with_only_columns(marks.c.image_key, marks.c.key_id)
    return dict(connection.execute(select, {"search": search_id}).all())


def count_given(connection: Connection, key_id: str) -> int:
    """Count an API key's marks in all collections."""
    return connection.execute(sa.select(sa.func.count()).where(marks.c.key_id == key_id)).scalar_one()


def delete_given(connection: Connection, key_id: str) -> int:
    """Delete an API key's marks in all collections, and return how many there were."""
    return connection.execute(marks.delete().filter_by(key_id=key_id)).rowcount


def marks_by_search(connection: Connection, lens_id: int) -> dict[str, dict[int, bool]]:
    """Read `marks_of` for each search of a lens, leaving out soft-deleted images and marks that do not teach."""
    select = _ROWS.with_only_columns(*_PRIMARY_KEY, marks.c.relevant).where(
        lenses.c.id == lens_id, PRESENT, _TEACHES
    )
    found: dict[str, dict[int, bool]] = defaultdict(dict)
    for search_id, key, relevant in connection.execute(select.order_by(*_OLDEST_FIRST)):
        found[search_id][key] = relevant
    return found


def count_marks(connection: Connection, lens_id: int) -> int:
    """Count the marks of a lens's searches."""
    select = sa.select(sa.func.count()).select_from(MARKS_WITH_LENS).where(lenses.c.id == lens_id)
    return connection.execute(select).scalar_one()


def marks_until(connection: Connection, lens_id: int, moment: float | None = None) -> tuple[int, float]:
    """Count a lens's marks about whole pictures up to a time, and read the time of the last of them, or 0."""
    tally = sa.select(sa.func.count(), sa.func.coalesce(sa.func.max(marks.c.created), 0))
    select = tally.select_from(MARKS_WITH_LENS).where(lenses.c.id == lens_id, _TEACHES)
    count, last = connection.execute(
        select if moment is None else select.where(marks.c.created <= moment)
    ).one()
    return count, last


def put_marks(
    connection: Connection,
    search_id: str,
    relevance: Mapping[int, bool | None],
    key_id: str,
    boxes: Mapping[int, Crop],
) -> None:
    """Set a search's marks by image key, in the name of the API key `key_id`. None deletes a mark."""
    if withdrawn := [key for key, relevant in relevance.items() if relevant is None]:
        connection.execute(
            marks.delete().filter_by(search_id=search_id).where(in_list(marks.c.image_key, withdrawn))
        )
    now = time.time()
    rows = [
        (search_id, key, relevant, key_id, now, as_json(boxes.get(key)))
        for key, relevant in relevance.items()
        if relevant is not None
    ]
    _PUT.run_tuples(connection, tuple(marks.c.keys()), rows)


def marks_after(
    connection: Connection, collection: Collection, wanted: MarkSelection, after: tuple[str, int], limit: int
) -> list[tuple[int, Mark]]:
    """Read a page of matching marks with their image keys, ordered by search id and key, from above `after`."""
    select = _matching(collection, wanted).where(sa.tuple_(*_PRIMARY_KEY) > after)
    rows = connection.execute(select.order_by(*_PRIMARY_KEY).limit(limit))
    return [(row.image_key, Mark(**row._asdict())) for row in rows]


def delete_matching(connection: Connection, collection: Collection, wanted: MarkSelection) -> int:
    """Delete the matching marks, and return how many there were."""
    chosen = _matching(collection, wanted).with_only_columns(*_PRIMARY_KEY).correlate(None)
    return connection.execute(marks.delete().where(sa.tuple_(*_PRIMARY_KEY).in_(chosen))).rowcount


def _matching(collection: Collection, wanted: MarkSelection) -> Select:
    columns = _ROWS.selected_columns
    tests = (columns[name] == value for name, value in wanted.model_dump(exclude_none=True).items())
    return _ROWS.where(lenses.c.collection_id == collection.id, *tests)
