"""The table of collections."""

import secrets
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.storage.database import Connection, Row
from likelens.app.storage.queries.auth import api_keys
from likelens.app.storage.tables import collections, installation, jobs, lenses, searches
from likelens.core.layout import Layout

DEFAULT_LENS = "default"
HIDDEN = "~"
"""The prefix of a collection that is being restored or deleted. No request can contain such a name."""
DELETED = "~~"
"""The prefix of a deleted collection whose rows are still to be removed."""


@dataclass(frozen=True)
class Collection:
    """A collection's row, together with one of its lenses."""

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
    region_space: str | None
    unread_heic: dict[str, int] | None
    lens: str
    lens_id: int
    lens_version: int

    @property
    def holds_pictures(self) -> bool:
        """Whether its vectors are extracted from pictures, rather than given by the user."""
        return self.features != "vectors"

    @property
    def region_width(self) -> int:
        """The length of its region vectors, which is that of its model's embedding."""
        return self.layout.groups[0].size

    def require_pictures(self) -> None:
        """Raise `Conflict` for a collection of the user's own vectors."""
        if not self.holds_pictures:
            raise Conflict(
                f"The collection {self.name!r} holds your own vectors, so it takes and has no pictures."
            )


_COLUMNS = sa.select(
    *(sa.type_coerce(each, sa.Text) if each.name == "layout" else each for each in collections.c),
    lenses.c.name,
    lenses.c.id,
    lenses.c.live,
)
_WITH_EACH_LENS = _COLUMNS.join_from(collections, lenses).order_by(lenses.c.id)
_FIND = _COLUMNS.outerjoin_from(
    collections,
    lenses,
    (lenses.c.collection_id == collections.c.id) & (lenses.c.name == sa.bindparam("lens")),
).where(collections.c.name == sa.bindparam("name"))


def find_collection(connection: Connection, name: str, lens: str = DEFAULT_LENS) -> Collection:
    """Read a collection and one of its lenses in one query. Raises `NotFound` for either."""
    row = connection.execute(_FIND, {"name": name, "lens": lens}).first()
    if row is None:
        raise NotFound(f"There is no collection {name!r}. Import a folder into it, or create it first.")
    if row[-1] is None:
        known = sorted(each.lens for each in with_each_lens(connection, name))
        raise NotFound(
            f"The collection {name!r} has no lens {lens!r}; it has {', '.join(known)}. "
            "An admin makes a new lens by retraining under its name."
        )
    return _collection(row)


def find_again(connection: Connection, collection: Collection) -> Collection:
    """Read a collection's current state. Raises `NotFound` if another has taken its name."""
    now = find_collection(connection, collection.name, collection.lens)
    if now.id != collection.id:
        raise deleted_error(collection)
    return now


def with_each_lens(connection: Connection, name: str | None = None) -> list[Collection]:
    """Read a collection once for each of its lenses, oldest first. By default all, hidden ones too."""
    select = _WITH_EACH_LENS if name is None else _WITH_EACH_LENS.where(collections.c.name == name)
    return [_collection(row) for row in connection.execute(select)]


def collection_exists(connection: Connection, name: str) -> bool:
    """Tell whether a collection has this name."""
    return connection.scalar(sa.select(collections.c.id).filter_by(name=name)) is not None


def names_starting(connection: Connection, prefix: str) -> list[str]:
    """List the names of the collections that start with `prefix`, sorted."""
    return sorted(
        connection.scalars(sa.select(collections.c.name).where(collections.c.name.startswith(prefix)))
    )


def collection_size(connection: Connection, collection: Collection) -> int:
    """Read how many images a collection has now."""
    return int(connection.execute(sa.select(collections.c.size).filter_by(id=collection.id)).scalar_one())


def insert_collection(
    connection: Connection, name: str, features: str, layout: Layout, region_space: str | None
) -> Collection:
    """Create an empty collection with its default lens. Raises `Conflict` if the name is taken."""
    if collection_exists(connection, name):
        raise Conflict(f"There is already a collection {name!r}.")
    empty = {"change": 0, "size": 0, "vector_writes": 0, "uid": secrets.token_hex(8), "created": time.time()}
    insert = collections.insert().values(
        name=name, features=features, layout=layout.to_dict(), region_space=region_space, **empty
    )
    id = connection.scalar(insert.returning(collections.c.id))
    connection.execute(lenses.insert().values(collection_id=id, name=DEFAULT_LENS, live=0, latest=0))
    return find_collection(connection, name)


def update_collection(connection: Connection, collection_id: int, **columns: Any) -> None:
    """Set columns of a collection's row."""
    connection.execute(collections.update().filter_by(id=collection_id).values(columns))


def mark_deleted(connection: Connection, collection_id: int) -> str:
    """Hide a collection, delete its searches and jobs, and return its hidden name.

    That frees its name and its searches' ids at once, and takes it from its API keys. The other rows are removed later.
    """
    own_lenses = sa.select(lenses.c.id).filter_by(collection_id=collection_id)
    connection.execute(searches.delete().where(searches.c.lens_id.in_(own_lenses)))
    connection.execute(jobs.delete().filter_by(collection_id=collection_id))
    identity = sa.select(collections.c.name, collections.c.created).filter_by(id=collection_id)
    api_keys.unbind(connection, *connection.execute(identity).one())
    hidden = DELETED + secrets.token_hex(8)
    update_collection(connection, collection_id, name=hidden)
    return hidden


def purge_collection(connection: Connection, collection: Collection) -> None:
    """Delete a collection's row, and with it all rows that refer to it."""
    connection.execute(collections.delete().filter_by(id=collection.id))


def installation_id(connection: Connection) -> str:
    """Read the random id that tells this database from others."""
    return str(connection.execute(sa.select(installation.c.id)).scalar_one())


def deleted_error(collection: Collection) -> NotFound:
    """Make the error for a collection that was deleted during a call."""
    return NotFound(f"The collection {collection.name!r} has been deleted.")


def _collection(row: Row) -> Collection:
    id, name, uid, features, layout, *rest = row
    return Collection(id, name, uid, features, _parse_layout(layout), *rest)


@lru_cache(256)
def _parse_layout(stored: str) -> Layout:
    return Layout.from_dict(orjson.loads(stored))


def storage_id(connection: Connection) -> str:
    """Read what a copy of this database does not share: its file's inode, or its object ids in Postgres.

    A physical replica and `pg_upgrade` (from version 15) keep those; `pg_dump` and a template do not.
    """
    if connection.dialect.name == "sqlite":
        return str(Path(str(connection.engine.url.database)).stat().st_ino)
    ids = "SELECT oid || '.' || 'installation'::regclass::oid FROM pg_database WHERE datname = current_database()"
    return str(connection.scalar(sa.text(ids)))
