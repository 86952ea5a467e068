"""A collection as one of its lenses sees it, read in one query, and the log of its changes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import orjson
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.storage.statements import Statement
from likelens.app.storage.tables import collections, lenses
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
        raise deleted_error(collection)
    return now


def deleted_error(collection: Collection) -> NotFound:
    return NotFound(f"The collection {collection.name!r} has been deleted.")


@lru_cache(256)
def _collection(row: tuple[Any, ...]) -> Collection:
    return Collection(row[0], row[1], row[2], row[3], _layout(row[4]), *row[5:])


@lru_cache(256)
def _layout(stored: str) -> Layout:
    return Layout.from_dict(orjson.loads(stored))
