"""The stored frames and lenses that an index stands on. Being stored, they make all processes rank alike."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict
from likelens.app.storage.collections import Collection
from likelens.app.storage.database import Database, retire
from likelens.app.storage.images import sample_keys, vectors_of
from likelens.app.storage.tables import collections, frames, lens_versions
from likelens.core.arrays import Matrix
from likelens.core.learning.geometry import Frame, Geometry, fit_frame
from likelens.core.learning.lens import Lens

SAMPLE = 10_000


def changed_meanwhile(collection: Collection) -> Conflict:
    return Conflict(f"The collection {collection.name!r} changed meanwhile. Send the call again.")


def sample_vectors(database: Database, collection: Collection, rng: np.random.Generator) -> Matrix:
    with database.snapshot() as connection:
        return vectors_of(connection, collection.layout, sample_keys(connection, collection, SAMPLE, rng))


def load_geometry(database: Database, collection: Collection) -> Geometry:
    with database.read() as connection:
        retire(connection)
        frame = connection.scalar(sa.select(frames.c.model).filter_by(id=collection.frame_id))
        version = {"lens_id": collection.lens_id, "version": collection.lens_version}
        lens = connection.scalar(sa.select(lens_versions.c.model).filter_by(**version))
    if frame is None:
        raise changed_meanwhile(collection)
    return Geometry(Frame.from_bytes(frame, collection.layout), Lens.from_bytes(lens) if lens else None)


def fitted_at(database: Database, frame_id: int | None) -> tuple[int, int] | None:
    """The collection's size and turnover when the frame was fitted."""
    with database.read() as connection:
        row = connection.execute(sa.select(frames.c.size, frames.c.turnover).filter_by(id=frame_id)).first()
    return None if row is None else (row.size, row.turnover)


def store_frame(database: Database, collection: Collection) -> Collection:
    """Fit a new frame, not yet in use, and give the collection as it would be with it."""
    rng = np.random.default_rng(0)
    model = fit_frame(sample_vectors(database, collection, rng), collection.layout, rng).to_bytes()
    values = {"size": collection.size, "turnover": collection.turnover, "model": model}
    with database.write() as connection:
        retire(connection)
        insert = frames.insert().values(collection_id=collection.id, **values).returning(frames.c.id)
        return replace(collection, frame_id=connection.scalar(insert))


def adopt_frame(database: Database, before: Collection, frame_id: int | None) -> None:
    """Unless another process was quicker. The frame that it replaces stays, for the searches under way."""
    with database.write() as connection:
        unchanged = collections.update().filter_by(id=before.id, frame_id=before.frame_id)
        if connection.execute(unchanged.values(frame_id=frame_id)).rowcount:
            older = frames.c.id < (before.frame_id or 0)
            connection.execute(frames.delete().where(frames.c.collection_id == before.id, older))


def drop_frame(database: Database, frame_id: int | None) -> None:
    """One that was never adopted."""
    with database.write() as connection:
        connection.execute(frames.delete().filter_by(id=frame_id))
