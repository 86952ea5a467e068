"""The job that changes a collection's features. It builds beside the live vectors, and swaps when done."""

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.jobs import Lease, enqueue
from likelens.app.services.pictures import LOCATED, on_all_cores, open_original
from likelens.app.storage.collections import Collection, find_collection
from likelens.app.storage.database import Row, Select, chunks
from likelens.app.storage.images import edit_images, put_vectors, rows_of
from likelens.app.storage.tables import collections, features, frames, images, lenses
from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of
from likelens.core.images.decode import decode


class _Behind(Exception):
    """Images came in while the last ones were being extracted."""


def start_changing_features(runtime: Runtime, name: str, wanted: str) -> str:
    """Gives the job's id."""
    if not runtime.collection(name).holds_pictures or wanted == "vectors":
        raise Conflict(
            "Only features that are extracted from pictures can be changed, and only to other such."
        )
    layout_of(wanted, runtime.settings.model_options())
    with runtime.database.write() as connection:
        return enqueue(connection, find_collection(connection, name), "features", {"features": wanted})


def change_features(lease: Lease) -> None:
    runtime, wanted = lease.runtime, lease.parameters["features"]
    layout = layout_of(wanted, runtime.settings.model_options())
    live = runtime.collection(lease.collection)
    result: dict[str, Any] = {"features": wanted, "space": layout.space, "retraining": []}
    if layout.space == live.layout.space:
        _drop_other_spaces(runtime, live)
        return lease.finish(result)

    future = replace(live, features=wanted, layout=layout, lens_version=0)
    _extract_missing(lease, future)
    future = runtime.indexes.fit(future)
    runtime.indexes.view(future)
    while True:
        try:
            with lease.finishing(result) as connection:
                result["retraining"] = _swap(connection, future)
            break
        except _Behind:
            _extract_missing(lease, future)
    return _drop_other_spaces(runtime, future)


def _missing(future: Collection) -> Select:
    extracted = sa.exists().where(
        features.c.image_key == images.c.key, features.c.space == future.layout.space
    )
    return LOCATED.where(images.c.collection_id == future.id, ~extracted)


def _extract_missing(lease: Lease, future: Collection) -> None:
    runtime = lease.runtime
    extractor = runtime.extractor(future)
    with runtime.database.read() as connection:
        missing = connection.execute(_missing(future)).all()
    failures: dict[int, str] = {}

    def extract(image: Row) -> tuple[Row, Vector | None]:
        try:
            with open_original(runtime, image) as source:
                return image, extractor.extract(decode(source, extractor.side).pixels)
        except (NotFound, BadInput) as error:
            failures[image.key] = str(error)
            return image, None

    extracted, left = on_all_cores(extract, missing), len(missing)
    while batch := list(islice(extracted, 64)):
        with runtime.database.write() as connection:
            now = rows_of(connection, [image.key for image, _ in batch], images.c.sha256)
            vectors = {}
            for image, vector in batch:
                if image.key not in now or now[image.key].sha256 != image.sha256:  # deleted or replaced since
                    failures.pop(image.key, None)
                elif vector is not None:
                    vectors[image.key] = vector
            if vectors:
                put_vectors(connection, future.layout, list(vectors), np.array(list(vectors.values())))
        left -= len(batch)
        lease.report(0.95 * max(0, 1 - left / max(future.size, 1)))
    if failures:
        raise Conflict(
            f"{len(failures)} originals cannot be read, so the features stay as they were. Mend or delete these "
            f"images and start again; the work so far is kept. {' '.join(list(failures.values())[:5])}"
        )


def _swap(connection: sa.Connection, future: Collection) -> list[str]:
    """Gives the ids of the jobs that retrain the lenses."""
    if connection.execute(_missing(future).limit(1)).first():
        raise _Behind
    if not connection.scalar(sa.select(frames.c.id).filter_by(id=future.frame_id)):
        raise Conflict("The collection changed too fast for its features to be swapped. Start again.")
    # The new index may have read these before they had their new vectors.
    late = sa.select(images.c.key).where(images.c.collection_id == future.id, images.c.change > future.change)
    edit_images(connection, future, {key: {} for key in connection.scalars(late)})
    swapped = {"features": future.features, "layout": future.layout.to_dict(), "frame_id": future.frame_id}
    connection.execute(collections.update().filter_by(id=future.id).values(swapped))
    trained = lenses.update().where(lenses.c.collection_id == future.id, lenses.c.live > 0)
    names = connection.scalars(trained.values(live=0).returning(lenses.c.name)).all()
    return [enqueue(connection, future, "retrain", {"lens": name}) for name in sorted(names)]


def _drop_other_spaces(runtime: Runtime, collection: Collection) -> None:
    with runtime.database.read() as connection:
        keys = connection.scalars(sa.select(images.c.key).filter_by(collection_id=collection.id)).all()
    for chunk in chunks(keys, 2_000):
        with runtime.database.write() as connection:
            space = find_collection(connection, collection.name).layout.space
            connection.execute(
                features.delete().where(features.c.image_key.in_(chunk), features.c.space != space)
            )
