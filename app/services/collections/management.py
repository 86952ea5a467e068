"""Creating, listing and describing collections."""

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import CollectionInfo, NewCollection
from likelens.app.services.images.details import can_have_details, region_space_for
from likelens.app.storage.queries.collections import (
    DEFAULT_LENS,
    HIDDEN,
    Collection,
    insert_collection,
    with_each_lens,
)
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of, reads_text
from likelens.core.images.readers.table import reads_heic
from likelens.core.layout import own_vectors


def describe(collection: Collection) -> CollectionInfo:
    """Describe a collection as the API shows it."""
    return CollectionInfo(
        name=collection.name,
        uid=collection.uid,
        change=collection.change,
        count=collection.size,
        features=collection.features,
        space=collection.layout.space,
        dimensions=collection.layout.width,
        groups={group.name: group.size for group in collection.layout.groups},
        reads_text=reads_text(collection.features),
        details=collection.region_space is not None,
        can_have_details=can_have_details(collection.features),
        notices=heic_notice(sum((collection.unread_heic or {}).values())),
        created=collection.created,
    )


def heic_notice(unread: int) -> list[str]:
    """Say how to have so many HEIC files read, unless there are none or the extra has come since."""
    if not unread or reads_heic():
        return []
    return [
        f"{unread:,} HEIC {'picture was' if unread == 1 else 'pictures were'} not imported. iPhones save this "
        "format, whose decoder is an extra because of its licence. Get it with `make run EXTRAS=heic`, "
        "with `pip install 'likelens[heic]'`, or by adding `heic` to the Dockerfile's EXTRAS, and import again."
    ]


def list_collections(runtime: Runtime) -> list[Collection]:
    """List the collections by name, each with its default lens."""
    with runtime.database.read() as connection:
        found = [each for each in with_each_lens(connection) if each.lens == DEFAULT_LENS]
    return sorted((each for each in found if not each.name.startswith(HIDDEN)), key=lambda each: each.name)


def create_collection(runtime: Runtime, new: NewCollection) -> Collection:
    """Create an empty collection. Raises `Conflict` if the name is taken."""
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
        return insert_collection(
            connection, new.name, features, layout, region_space_for(features, new.details)
        )


def ensure_collection(runtime: Runtime, wanted: NewCollection) -> Collection:
    """Return the collection of that name, created if need be. It must have the features that were asked for."""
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
