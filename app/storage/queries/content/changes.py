"""The change log: one numbered entry for each write to a collection's images. Indexes catch up from it."""

import time
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import DELETED, Collection, deleted_error
from likelens.app.storage.statements import Rows
from likelens.app.storage.tables import changes, collections
from likelens.core.arrays import Indices

_LATEST = sa.select(collections.c.change, collections.c.name).where(collections.c.id == sa.bindparam("id"))
_SINCE = (changes.c.collection_id == sa.bindparam("collection")) & (changes.c.number > sa.bindparam("after"))
_REMOVED = sa.select(changes.c.removed).where(_SINCE)
_BACKLOG = sa.select(sa.func.coalesce(sa.func.sum(changes.c.size), 0)).where(_SINCE)


def log_change(
    connection: Connection,
    collection: Collection,
    *,
    added: int = 0,
    replaced: int = 0,
    edited: int = 0,
    removed: Sequence[int] = (),
) -> int:
    """Record a write, and return the number that the images it touches must carry.

    Numbers rise, and come from the clock, so that a database restored from a backup does not reuse one
    for another change and make a stored index look current.
    """
    number = max(latest_change(connection, collection) + 1, time.time_ns() // 1000)
    vector_writes = added + replaced + len(removed)
    connection.execute(
        collections.update()
        .where(collections.c.id == collection.id)
        .values(
            change=number,
            size=collections.c.size + (added - len(removed)),
            vector_writes=collections.c.vector_writes + vector_writes,
        )
    )
    entry = {"collection_id": collection.id, "number": number, "size": vector_writes + edited}
    connection.execute(changes.insert(), {**entry, "removed": np.array(removed, "<i8").tobytes()})
    return number


def latest_change(connection: Connection, collection: Collection) -> int:
    """Read the number of the collection's latest change. Raises `NotFound` if it has been deleted."""
    row = connection.execute(_LATEST, {"id": collection.id}).first()
    if row is None or row.name.startswith(DELETED):
        raise deleted_error(collection)
    return int(row.change)


def is_logged(connection: Connection, collection: Collection, number: int) -> bool:
    """Tell whether a change is still in the log. If so, every later one is too."""
    logged = sa.select(changes.c.number).filter_by(collection_id=collection.id, number=number)
    return connection.scalar(logged) is not None


def resumable(connection: Connection, collection: Collection, after: int) -> int:
    """Return the change from which an index at `after` can catch up: `after`, or 0 if that was pruned."""
    return after if after and is_logged(connection, collection, after) else 0


def backlog(connection: Connection, collection: Collection, after: int) -> int:
    """Count the images written or removed since a change. One written twice counts twice."""
    return int(connection.execute(_BACKLOG, {"collection": collection.id, "after": after}).scalar_one())


def removed_keys(connection: Connection, collection: Collection, after: int) -> Indices:
    """List the images removed since a change. An index that starts from 0 needs none."""
    removed = connection.scalars(_REMOVED, {"collection": collection.id, "after": after}) if after else ()
    return np.frombuffer(b"".join(removed), "<i8")


def log_lengths(connection: Connection) -> list[tuple[int, int, int]]:
    """Read each collection's id, its size, and how many image writes its log covers."""
    select = sa.select(collections.c.id, collections.c.size, sa.func.sum(changes.c.size)).join(changes)
    return [(*row,) for row in connection.execute(select.group_by(collections.c.id))]


def older_entries(connection: Connection, collection_id: int, keep: int) -> Rows:
    """Select a log's oldest entries, such that the others still cover `keep` image writes."""
    own = changes.c.collection_id == collection_id
    later = sa.func.sum(changes.c.size).over(order_by=changes.c.number.desc()) - changes.c.size
    log = sa.select(changes.c.number, later.label("later")).where(own).subquery()
    first = connection.scalar(sa.select(sa.func.max(log.c.number)).where(log.c.later >= keep))
    return Rows(changes.c.number, own & (changes.c.number < (first or 0)))
