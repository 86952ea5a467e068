"""Fitting, storing and loading feature transforms. They are stored so that all processes rank alike."""

from dataclasses import replace

import numpy as np

from likelens.app.errors import Conflict
from likelens.app.storage.database import Database
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import sample_keys, vectors_of
from likelens.app.storage.queries.indexes import insert_transform, transform_model
from likelens.app.storage.queries.lenses import live_model
from likelens.core.arrays import Matrix
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace, fit_transform

SAMPLE = 10_000
"""A transform is fitted to at most this many images."""


def changed_meanwhile(collection: Collection) -> Conflict:
    """Make the error for a collection whose features, transform or lens changed during a call."""
    return Conflict(f"The collection {collection.name!r} changed meanwhile. Send the call again.")


def sample_vectors(database: Database, collection: Collection, rng: np.random.Generator) -> Matrix:
    """Read the raw vectors of up to `SAMPLE` random images."""
    with database.snapshot() as connection:
        return vectors_of(connection, collection.layout, sample_keys(connection, collection, SAMPLE, rng))


def load_search_space(database: Database, collection: Collection) -> SearchSpace:
    """Load the collection's feature transform and lens."""
    with database.read() as connection:
        transform = transform_model(connection, collection.transform_id)
        lens = live_model(connection, collection)
    if transform is None:
        raise changed_meanwhile(collection)
    return SearchSpace(
        FeatureTransform.from_bytes(transform, collection.layout), Lens.from_bytes(lens) if lens else None
    )


def store_transform(database: Database, collection: Collection) -> Collection:
    """Fit and store a transform without activating it, and return the collection as it would be with it."""
    rng = np.random.default_rng(0)
    model = fit_transform(sample_vectors(database, collection, rng), collection.layout, rng).to_bytes()
    with database.write() as connection:
        return replace(collection, transform_id=insert_transform(connection, collection, model))
