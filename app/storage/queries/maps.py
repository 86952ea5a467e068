"""The table of maps: one for each lens that has been explored. They are derived, and no archive holds them."""

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.tables import maps


def map_change(connection: Connection, collection: Collection) -> int | None:
    """Read the last change that the lens's map includes. None if it has none of its live version and features."""
    return connection.scalars(sa.select(maps.c.change).filter_by(**_identity(collection))).first()


def map_model(connection: Connection, collection: Collection) -> bytes | None:
    """Read the serialised map, if `map_change` finds one."""
    return connection.scalars(sa.select(maps.c.model).filter_by(**_identity(collection))).first()


def put_map(connection: Connection, collection: Collection, model: bytes) -> None:
    """Store the map of the collection at `collection.change`, in place of the lens's earlier one."""
    delete_map(connection, collection)
    connection.execute(maps.insert().values(change=collection.change, model=model, **_identity(collection)))


def delete_map(connection: Connection, collection: Collection) -> None:
    """Delete the map of the collection's lens."""
    connection.execute(maps.delete().filter_by(lens_id=collection.lens_id))


def _identity(collection: Collection) -> dict[str, int | str]:
    return {
        "lens_id": collection.lens_id,
        "version": collection.lens_version,
        "space": collection.layout.space,
    }
