"""A collection as one of its lenses sees it, read in one query, and the log of its changes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.storage.statements import Statement
from likelens.app.storage.tables import changes, collections, lenses
from likelens.core.layout import Layout

DEFAULT_LENS = "default"
HIDDEN = "~"
"""Starts the name of a collection that a restore is building, or that is deleted. No call can give such a name."""
DELETED = "~~"
"""Starts the name of one whose rows are still to be removed."""


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    uid: str
    features: str
    layout: Layout
    change: int
    size: int
    vector_writes: int
    transform_id: int | None
    created: float
    lens: str
    lens_id: int
    lens_version: int

    @property
    def holds_pictures(self) -> bool:
        return self.features != "vectors"

    def require_pictures(self) -> None:
        if not self.holds_pictures:
            raise Conflict(
                f"The collection {self.name!r} holds your own vectors, so it takes and has no pictures."
            )


_FIND = Statement(
    sa.select(collections, lenses.c.name, lenses.c.id, lenses.c.live)
    .outerjoin(lenses, (lenses.c.collection_id == collections.c.id) & (lenses.c.name == sa.bindparam("lens")))
    .where(collections.c.name == sa.bindparam("name"))
)
_LATEST = sa.select(collections.c.change, collections.c.name).where(collections.c.id == sa.bindparam("id"))


def find_collection(connection: sa.Connection, name: str, lens: str = DEFAULT_LENS) -> Collection:
    row = next(iter(_FIND.run(connection, {"name": name, "lens": lens})), None)
    if row is None:
        raise NotFound(f"There is no collection {name!r}. Import a folder into it, or create it first.")
    if row[-1] is None:
        known = connection.scalars(sa.select(lenses.c.name).where(lenses.c.collection_id == row[0]))
        raise NotFound(
            f"The collection {name!r} has no lens {lens!r}; it has {', '.join(sorted(known))}. "
            "An admin makes a new lens by retraining under its name."
        )
    return _collection(row)


def find_again(connection: sa.Connection, collection: Collection) -> Collection:
    """As it is now. Another that has taken its name will not do."""
    now = find_collection(connection, collection.name, collection.lens)
    if now.id != collection.id:
        raise _deleted(collection)
    return now


def _deleted(collection: Collection) -> NotFound:
    return NotFound(f"The collection {collection.name!r} has been deleted.")


@lru_cache(256)
def _collection(row: tuple[Any, ...]) -> Collection:
    return Collection(row[0], row[1], row[2], row[3], _layout(row[4]), *row[5:])


@lru_cache(256)
def _layout(stored: str) -> Layout:
    return Layout.from_dict(orjson.loads(stored))


def latest_change(connection: sa.Connection, collection: Collection) -> int:
    row = connection.execute(_LATEST, {"id": collection.id}).first()
    if row is None or row.name.startswith(DELETED):
        raise _deleted(collection)
    return int(row.change)


def is_logged(connection: sa.Connection, collection: Collection, number: int) -> bool:
    """If so, the log also holds every later change."""
    logged = sa.select(changes.c.number).filter_by(collection_id=collection.id, number=number)
    return connection.scalar(logged) is not None


def resumable(connection: sa.Connection, collection: Collection, after: int) -> int:
    """Where an index that stands at `after` goes on from: there, or from nothing if the log was pruned past it."""
    return after if after and is_logged(connection, collection, after) else 0


def log_change(
    connection: sa.Connection,
    collection: Collection,
    *,
    added: int = 0,
    replaced: int = 0,
    edited: int = 0,
    removed: Sequence[int] = (),
) -> int:
    """Record a write, and give the number that the images it touches must carry.

    Numbers rise, and come from the clock, so that a database put back from a backup does not use one again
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
