"""Fitting, storing and loading feature transforms. They are stored so that all processes rank alike."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import ParamSpec, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from likelens.app.errors import Conflict
from likelens.app.storage.database import Connection, Database
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import embedded_keys, sample_keys, vectors_of
from likelens.app.storage.queries.feedback.lenses import live_model
from likelens.app.storage.queries.indexes import insert_transform, transform_model
from likelens.core.arrays import Indices, Matrix
from likelens.core.layout import Layout
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace, fit_transform
from likelens.core.learning.space.transform import SAMPLE


@dataclass(frozen=True)
class _StoredVectors:
    """A collection's `RawRows`, read from one snapshot of the database as they are needed."""

    connection: Connection
    layout: Layout
    keys: Indices

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, numbers: Indices) -> Matrix:
        return vectors_of(self.connection, self.layout, self.keys[numbers])


_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


class ChangedMeanwhile(Conflict):
    """A collection's features, transform or lens changed during a call."""


def repeat_if_changed(call: Callable[_Arguments, _Answer]) -> Callable[_Arguments, _Answer]:
    """Repeat a call that a change of features has overtaken. It must look its collection up, and be idempotent."""

    @wraps(call)
    def repeating(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Answer:
        for _ in range(2):
            with suppress(ChangedMeanwhile):
                return call(*arguments, **options)
        return call(*arguments, **options)

    return repeating


def changed_meanwhile(collection: Collection) -> ChangedMeanwhile:
    """Make the error for a collection whose features, transform or lens changed during a call."""
    return ChangedMeanwhile(f"The collection {collection.name!r} changed meanwhile. Send the call again.")


def sample_vectors(database: Database, collection: Collection, rng: np.random.Generator) -> Matrix:
    """Read the raw vectors of up to `SAMPLE` random images."""
    with database.snapshot() as connection:
        return vectors_of(connection, collection.layout, sample_keys(connection, collection, SAMPLE, rng))


class SearchSpaces:
    """Loads search spaces. A feature transform is large, so all lenses that are in use share one copy."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._in_use: WeakValueDictionary[tuple[str, int | None], FeatureTransform] = WeakValueDictionary()
        self._loading = threading.Lock()

    def load(self, collection: Collection) -> SearchSpace:
        """Load the collection's feature transform and lens."""
        id = collection.uid, collection.transform_id
        with self._loading:
            if (transform := self._in_use.get(id)) is None:
                with self._database.read() as connection:
                    stored = transform_model(connection, collection.transform_id)
                if stored is None:
                    raise changed_meanwhile(collection)
                self._in_use[id] = transform = FeatureTransform.from_bytes(stored, collection.layout)
        with self._database.read() as connection:
            lens = live_model(connection, collection)
        return SearchSpace(transform, Lens.from_bytes(lens) if lens else None)


def store_transform(database: Database, collection: Collection) -> Collection:
    """Fit and store a transform without activating it, and return the collection as it would be with it."""
    with database.snapshot() as connection:
        vectors = _StoredVectors(connection, collection.layout, embedded_keys(connection, collection))
        model = fit_transform(vectors, collection.layout, np.random.default_rng(0)).to_bytes()
    with database.write() as connection:
        return replace(collection, transform_id=insert_transform(connection, collection, model))
