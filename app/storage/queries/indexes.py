"""What indexes are built from and keep: image rows, feature transforms, and the state of indexes in Qdrant."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import sqlalchemy as sa

from likelens.app.storage.database import Connection, retire
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import with_vector
from likelens.app.storage.queries.jobs import is_changing_features
from likelens.app.storage.statements import Insert, in_list
from likelens.app.storage.tables import collections, features, images, remote_indexes, transforms
from likelens.core.arrays import Indices

IndexRow: TypeAlias = tuple[int, int, str, str, str, float, bytes]
"""An image's key, change, id, metadata and file info (both still JSON), time of adding, and vector."""

_ROWS = sa.select(
    images.c.key,
    images.c.change,
    images.c.id,
    sa.type_coerce(images.c.metadata, sa.Text),
    sa.func.coalesce(sa.type_coerce(images.c.file_info, sa.Text), "null"),
    images.c.added,
    features.c.vector,
).join(features, with_vector(sa.bindparam("space")))
_WRITTEN = _ROWS.where(
    images.c.collection_id == sa.bindparam("collection"), images.c.change > sa.bindparam("after")
).execution_options(yield_per=4_096)
_PUT_REMOTE = Insert(remote_indexes, ["name"])


class FittedAt(NamedTuple):
    """A collection's counters at the time that a feature transform was fitted to it."""

    size: int
    vector_writes: int


def written_batches(
    connection: Connection, collection: Collection, after: int
) -> Iterator[Sequence[IndexRow]]:
    """Stream the images written since a change."""
    span = {"collection": collection.id, "after": after, "space": collection.layout.space}
    return connection.execute(_WRITTEN, span).partitions()


def batches_of(
    connection: Connection, collection: Collection, keys: Sequence[int]
) -> Iterator[Sequence[IndexRow]]:
    """Read the images with these keys."""
    chosen = _ROWS.where(in_list(images.c.key, keys))
    return connection.execute(chosen, {"space": collection.layout.space}).partitions(1_024)


def keys_unchanged_since(connection: Connection, collection: Collection, change: int) -> Indices:
    """List the images that an index must hold once it has reached `change`."""
    select = sa.select(images.c.key).where(images.c.collection_id == collection.id, images.c.change <= change)
    return np.fromiter(connection.scalars(select), np.int64)


def transform_model(connection: Connection, transform_id: int | None) -> bytes | None:
    """Read a serialised feature transform. None if there is no such transform."""
    retire(connection)
    return connection.scalars(sa.select(transforms.c.model).filter_by(id=transform_id)).first()


def transform_fitted_at(connection: Connection, transform_id: int | None) -> FittedAt | None:
    """Read when a feature transform was fitted. None if there is no such transform."""
    select = sa.select(transforms.c.size, transforms.c.vector_writes).filter_by(id=transform_id)
    row = connection.execute(select).first()
    return None if row is None else FittedAt(*row)


def insert_transform(connection: Connection, collection: Collection, model: bytes) -> int:
    """Store a feature transform without activating it, and return its id."""
    retire(connection)
    insert = transforms.insert().values(
        collection_id=collection.id, size=collection.size, vector_writes=collection.vector_writes, model=model
    )
    return int(connection.execute(insert.returning(transforms.c.id)).scalar_one())


def activate_transform(connection: Connection, before: Collection, transform_id: int | None) -> None:
    """Switch a collection to a new transform, unless another process has switched it first.

    The replaced transform stays for the searches under way; older ones are deleted, but not during a change
    of features, whose own transform may be among them.
    """
    unchanged = collections.update().filter_by(id=before.id, transform_id=before.transform_id)
    switched = connection.execute(unchanged.values(transform_id=transform_id)).rowcount
    if switched and not is_changing_features(connection, before):
        older = transforms.c.id < (before.transform_id or 0)
        connection.execute(transforms.delete().where(transforms.c.collection_id == before.id, older))


def delete_transform(connection: Connection, transform_id: int | None) -> None:
    """Delete a transform that was never activated."""
    connection.execute(transforms.delete().filter_by(id=transform_id))


def remote_write_times(connection: Connection) -> dict[str, float]:
    """Read when each index in Qdrant was last written, by its name."""
    return dict(connection.execute(sa.select(remote_indexes.c.name, remote_indexes.c.written)).all())


def remote_change(connection: Connection, name: str) -> int:
    """Read the last change that an index in Qdrant has. 0 if it is empty or unknown."""
    return connection.scalar(sa.select(remote_indexes.c.change).filter_by(name=name)) or 0


def remote_projections(connection: Connection, name: str) -> bytes | None:
    """Read the serialised projections of an index in Qdrant."""
    return connection.scalars(sa.select(remote_indexes.c.projections).filter_by(name=name)).first()


def reset_remote(connection: Connection, name: str, projections: bytes) -> None:
    """Record an index in Qdrant as empty."""
    _PUT_REMOTE.run(
        connection, [{"name": name, "change": 0, "written": time.time(), "projections": projections}]
    )


def advance_remote(connection: Connection, name: str, change: int) -> None:
    """Record that an index in Qdrant has reached a change."""
    connection.execute(
        remote_indexes.update().filter_by(name=name).values(change=change, written=time.time())
    )


def delete_remote(connection: Connection, name: str) -> None:
    """Delete the record of an index in Qdrant."""
    connection.execute(remote_indexes.delete().filter_by(name=name))
