"""Making and describing collections."""

import secrets
import time

import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import CollectionInfo, NewCollection
from likelens.app.storage.queries.collections import DEFAULT_LENS, HIDDEN, Collection, find_collection
from likelens.app.storage.tables import collections, lenses
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of, reads_text
from likelens.core.layout import Layout, own_vectors


def describe(collection: Collection) -> CollectionInfo:
    return CollectionInfo(
        name=collection.name,
        count=collection.size,
        features=collection.features,
        space=collection.layout.space,
        dimensions=collection.layout.width,
        groups={group.name: group.size for group in collection.layout.groups},
        reads_text=reads_text(collection.features),
        created=collection.created,
    )


def list_collections(runtime: Runtime) -> list[Collection]:
    with runtime.database.snapshot() as connection:
        names = sorted(connection.scalars(sa.select(collections.c.name)))
        return [find_collection(connection, name) for name in names if not name.startswith(HIDDEN)]


def create_collection(runtime: Runtime, new: NewCollection) -> Collection:
    features = new.features or runtime.settings.features
    if features == "vectors":
        if new.dimensions is None:
            raise BadInput("A collection of vectors needs `dimensions`, the length of each vector.")
        layout = own_vectors(new.dimensions, normalise=new.normalise)
    elif new.dimensions is not None:
        raise BadInput(f"`dimensions` goes with the features 'vectors', not {features!r}.")
    else:
        layout = layout_of(features, runtime.settings.model_options())
    with runtime.database.write() as connection:
        return insert_collection(connection, new.name, features, layout)


def insert_collection(connection: sa.Connection, name: str, features: str, layout: Layout) -> Collection:
    if connection.scalar(sa.select(collections.c.id).filter_by(name=name)):
        raise Conflict(f"There is already a collection {name!r}.")
    empty = {"change": 0, "size": 0, "vector_writes": 0, "uid": secrets.token_hex(8), "created": time.time()}
    insert = collections.insert().values(name=name, features=features, layout=layout.to_dict(), **empty)
    id = connection.scalar(insert.returning(collections.c.id))
    connection.execute(lenses.insert().values(collection_id=id, name=DEFAULT_LENS, live=0, latest=0))
    return find_collection(connection, name)


def ensure_collection(runtime: Runtime, wanted: NewCollection) -> Collection:
    """The collection of that name, made if need be. It must have the features that were asked for."""
    try:
        collection = runtime.collection(wanted.name)
    except NotFound:
        try:
            return create_collection(runtime, wanted)
        except Conflict:  # another process was quicker
            collection = runtime.collection(wanted.name)
    if wanted.features not in (None, collection.features):
        raise Conflict(
            f"The collection {wanted.name!r} has {collection.features} features, not {wanted.features}. Choose "
            f"another collection, or change this one: likelens collections features {wanted.name} FEATURES"
        )
    return collection
