"""The part of `check` that looks at the database: SQLite's file, and each collection's vectors and models."""

from collections.abc import Callable, Iterator
from functools import partial

from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.images.pictures import open_original, read_picture
from likelens.app.services.jobs import enqueue_retraining
from likelens.app.services.validation import (
    is_valid_details,
    is_valid_lens,
    is_valid_map,
    is_valid_transform,
    is_valid_vector,
)
from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.queries.admin import check as queries
from likelens.app.storage.queries.collections import Collection, find_collection, with_each_lens
from likelens.app.storage.queries.content.image_writes import put_details, put_vectors, touch_images
from likelens.app.storage.queries.content.images import image_files
from likelens.app.storage.queries.content.keywords import refresh_terms, wrongly_indexed
from likelens.app.storage.queries.content.regions import stored_details
from likelens.app.storage.queries.feedback.lenses import set_live_version
from likelens.app.storage.queries.indexes import transform_model
from likelens.app.storage.queries.maps import delete_map, map_model


def database_findings(runtime: Runtime, *, quick: bool) -> Iterator[Finding]:
    """Look for damage in SQLite's file. Postgres checks its own pages."""
    if runtime.database.is_sqlite:
        with runtime.database.read() as connection:
            damage = queries.sqlite_damage(connection, quick=quick)
        if damage:
            detail = f"The database file is damaged ({' '.join(damage.split())}). Restore an export."
            yield Fault("database", None, None, detail), None


def row_findings(runtime: Runtime, name: str) -> Iterator[Finding]:
    """Validate a collection's vectors, its count of images, its keywords, its feature transform and its lenses."""
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        layout, count = collection.layout, 0
        for key, id, vector in queries.stored_vectors(connection, collection):
            count += 1
            if not is_valid_vector(vector, layout.width):
                detail = f"Its vector is {'missing' if vector is None else 'damaged'}."
                if collection.holds_pictures:
                    yield Fault("vector", name, id, detail), partial(_extract_again, runtime, collection, key)
                else:
                    yield Fault("vector", name, id, f"{detail} Send it again, or delete the image."), None
        for key, id, details in stored_details(connection, collection) if collection.region_space else ():
            if not is_valid_details(details, layout):
                fault = Fault("details", name, id, f"Its details are {'damaged' if details else 'missing'}.")
                yield fault, partial(_extract_again, runtime, collection, key)
        if count != collection.size:
            detail = f"It is counted as {collection.size:,} images, but has {count:,}."
            recount = partial(_write, runtime, queries.recount_images, collection)
            yield Fault("count", name, None, detail), recount
        if wrong := list(wrongly_indexed(connection, collection.id)):
            detail = f"The keywords of {len(wrong):,} images are missing or outdated."
            yield Fault("keywords", name, None, detail), partial(_index_again, runtime, collection, wrong)

        if collection.transform_id is not None:
            transform = transform_model(connection, collection.transform_id)
            if transform is None or not is_valid_transform(transform, layout):
                fault = Fault("frame", name, None, "The statistics of its features are missing or damaged.")
                yield fault, partial(_write, runtime, queries.reset_transform, collection)
        for each in with_each_lens(connection, name):
            if not is_valid_map(map_model(connection, each)):
                detail = f"The map of the lens {each.lens!r} is damaged."
                yield Fault("map", name, None, detail), partial(_write, runtime, delete_map, each)
            stored = queries.stored_lens_versions(connection, each)
            validity = {version: is_valid_lens(model, layout) for version, model in stored}
            for version, is_valid in ({each.lens_version: each.lens_version == 0} | validity).items():
                if not is_valid:
                    detail = f"Version {version} of the lens {each.lens!r} is missing or damaged."
                    yield Fault("lens", name, None, detail), partial(_drop_version, runtime, each, version)


def _write(
    runtime: Runtime, repair: Callable[[Connection, Collection], None], collection: Collection
) -> None:
    with runtime.database.write() as connection:
        repair(connection, collection)


def _index_again(runtime: Runtime, collection: Collection, keys: list[int]) -> None:
    for some in chunks(keys, 2_000):
        with runtime.database.write() as connection:
            refresh_terms(connection, collection.id, some)
            touch_images(connection, collection, some[:1])  # so that no process keeps the matches that it had


def _extract_again(runtime: Runtime, collection: Collection, key: int) -> None:
    with runtime.database.read() as connection:
        image = image_files(connection, [key]).get(key)
    if image is None:
        return
    with open_original(runtime, image) as source:
        picture = read_picture(runtime.extractor(collection), source, image.page)
    with runtime.database.write() as connection:
        if (now := image_files(connection, [key]).get(key)) and now.sha256 == image.sha256:
            put_vectors(connection, collection.layout, [key], picture.vector[None])
            put_details(connection, collection, {key: picture.details})
            touch_images(connection, collection, [key])


def _drop_version(runtime: Runtime, damaged: Collection, version: int) -> None:
    """Delete a lens's version. A live one gives way to the untrained distance until a worker has retrained it."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, damaged.name, damaged.lens)
        queries.delete_lens_version(connection, collection.lens_id, version)
        if collection.lens_version == version:
            set_live_version(connection, collection.lens_id, 0)
            enqueue_retraining(connection, collection, collection.lens)
