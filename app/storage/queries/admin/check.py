"""What `check` reads to find faults in the database, and what it writes to repair them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from likelens.app.storage.database import Connection, Select
from likelens.app.storage.queries.collections import Collection, update_collection
from likelens.app.storage.queries.content.images import with_vector
from likelens.app.storage.queries.indexes import delete_transform
from likelens.app.storage.tables import Json, collections, features, images, lens_versions, schema


class IndexedImage(NamedTuple):
    """What an index should hold of an image."""

    key: int
    id: str
    metadata: dict[str, Any]
    file_info: dict[str, Any] | None
    added: float
    vector: bytes | None


def sqlite_damage(connection: Connection, *, quick: bool) -> str | None:
    """Describe the first damage in SQLite's file, if there is any.

    SQLite has no checksums. It can compare indexes with their tables, but cannot judge a value, so unless
    `quick` is set all JSON is parsed here.
    """
    columns = (each for table in schema.tables.values() for each in table.c if isinstance(each.type, Json))
    try:
        verdict = connection.exec_driver_sql(f"PRAGMA {'quick' if quick else 'integrity'}_check(1)").scalar()
        if verdict != "ok":
            return str(verdict)
        for column in () if quick else columns:
            owner = column.table.c.get("id", column.table.c[0])
            values = sa.select(owner, sa.cast(column, sa.LargeBinary)).where(column.is_not(None))
            for id, value in connection.execute(values):
                try:
                    orjson.loads(value)
                except orjson.JSONDecodeError:
                    return f"{column} of {id!r} cannot be read"
    except sa.exc.DatabaseError as error:
        return str(error.orig)
    return None


def indexed_images(
    connection: Connection, collection: Collection, after: int, until: int
) -> Iterator[list[IndexedImage]]:
    """Stream, in batches, the images last written by the changes above `after` and up to `until`."""
    select = _with_vectors(collection, "key", "id", "metadata", "file_info", "added")
    for batch in connection.execute(select.where(images.c.change.between(after + 1, until))).partitions():
        yield list(map(IndexedImage._make, batch))


def stored_vectors(connection: Connection, collection: Collection) -> Iterator[tuple[int, str, bytes | None]]:
    """Stream the key, id and vector of each of a collection's images."""
    return map(tuple, connection.execute(_with_vectors(collection, "key", "id")))


def _with_vectors(collection: Collection, *columns: str) -> Select:
    select = sa.select(*images.c[columns], features.c.vector).where(images.c.collection_id == collection.id)
    return select.outerjoin(features, with_vector(collection.layout.space)).execution_options(yield_per=1_024)


def stored_lens_versions(connection: Connection, collection: Collection) -> Iterator[tuple[int, bytes]]:
    """Read the number and model of each version of the collection's lens in its present feature space."""
    select = sa.select(lens_versions.c.version, lens_versions.c.model)
    own = select.filter_by(lens_id=collection.lens_id, space=collection.layout.space)
    return map(tuple, connection.execute(own))


def recount_images(connection: Connection, collection: Collection) -> None:
    """Set a collection's size to the number of its images."""
    count = sa.select(sa.func.count()).where(images.c.collection_id == collection.id).scalar_subquery()
    update_collection(connection, collection.id, size=count)


def reset_transform(connection: Connection, collection: Collection) -> None:
    """Delete a collection's feature transform, so that the next search fits another."""
    still_used = collections.update().filter_by(id=collection.id, transform_id=collection.transform_id)
    connection.execute(still_used.values(transform_id=None))
    delete_transform(connection, collection.transform_id)


def delete_lens_version(connection: Connection, lens_id: int, version: int) -> None:
    """Delete one version of a lens."""
    connection.execute(lens_versions.delete().filter_by(lens_id=lens_id, version=version))
