"""The stored frames and lenses that an index stands on. Being stored, they make all processes rank alike."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict
from likelens.app.storage.database import Database, retire
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import sample_keys, vectors_of
from likelens.app.storage.tables import collections, lens_versions, transforms
from likelens.core.arrays import Matrix
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace, fit_transform

SAMPLE = 10_000


def changed_meanwhile(collection: Collection) -> Conflict:
    return Conflict(f"The collection {collection.name!r} changed meanwhile. Send the call again.")


def sample_vectors(database: Database, collection: Collection, rng: np.random.Generator) -> Matrix:
    with database.snapshot() as connection:
        return vectors_of(connection, collection.layout, sample_keys(connection, collection, SAMPLE, rng))


def load_space(database: Database, collection: Collection) -> SearchSpace:
    with database.read() as connection:
        retire(connection)
        transform = connection.scalar(sa.select(transforms.c.model).filter_by(id=collection.transform_id))
        version = {"lens_id": collection.lens_id, "version": collection.lens_version}
        lens = connection.scalar(sa.select(lens_versions.c.model).filter_by(**version))
    if transform is None:
        raise changed_meanwhile(collection)
    return SearchSpace(
        FeatureTransform.from_bytes(transform, collection.layout), Lens.from_bytes(lens) if lens else None
    )


def fitted_at(database: Database, transform_id: int | None) -> tuple[int, int] | None:
    """The collection's size and vector_writes when the frame was fitted."""
    with database.read() as connection:
        row = connection.execute(
            sa.select(transforms.c.size, transforms.c.vector_writes).filter_by(id=transform_id)
        ).first()
    return None if row is None else (row.size, row.vector_writes)


def store_transform(database: Database, collection: Collection) -> Collection:
    """Fit a new frame, not yet in use, and give the collection as it would be with it."""
    rng = np.random.default_rng(0)
    model = fit_transform(sample_vectors(database, collection, rng), collection.layout, rng).to_bytes()
    values = {"size": collection.size, "vector_writes": collection.vector_writes, "model": model}
    with database.write() as connection:
        retire(connection)
        insert = transforms.insert().values(collection_id=collection.id, **values).returning(transforms.c.id)
        return replace(collection, transform_id=connection.scalar(insert))


def adopt_transform(database: Database, before: Collection, transform_id: int | None) -> None:
    """Unless another process was quicker. The frame that it replaces stays, for the searches under way."""
    with database.write() as connection:
        unchanged = collections.update().filter_by(id=before.id, transform_id=before.transform_id)
        if connection.execute(unchanged.values(transform_id=transform_id)).rowcount:
            older = transforms.c.id < (before.transform_id or 0)
            connection.execute(transforms.delete().where(transforms.c.collection_id == before.id, older))


def drop_transform(database: Database, transform_id: int | None) -> None:
    """One that was never adopted."""
    with database.write() as connection:
        connection.execute(transforms.delete().filter_by(id=transform_id))
