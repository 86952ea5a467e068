"""The job that changes a collection's features. It builds beside the live vectors, and swaps when done."""

from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import sqlalchemy as sa

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import open_original
from likelens.app.services.jobs import Lease, enqueue
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.image_writes import edit_images, put_vectors
from likelens.app.storage.queries.images import ImageFile, files_without_vector, rows_of
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import collections, features, images, jobs, lenses, transforms
from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of
from likelens.core.images.decode import decode
from likelens.core.threads import on_all_cores

_EXTRACTED_IN_TURN = 32
"""The last images are extracted while writers wait, or steady uploads could put the swap off for ever."""


class _Behind(Exception):
    """Many images came in while the last ones were being extracted."""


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
        _drop_other_spaces(lease)
        with lease.finishing(result) as connection:  # the same model may have another name now
            connection.execute(collections.update().filter_by(id=live.id).values(features=wanted))
        return None

    future = replace(live, features=wanted, layout=layout, lens_version=0)
    _extract_missing(lease, future)
    future = runtime.indexes.fit(future)
    runtime.indexes.snapshot(future)
    while True:
        try:
            with lease.finishing(result) as connection:
                result["retraining"] = _swap(runtime, connection, future)
            break
        except _Behind:
            _extract_missing(lease, future)
    return _drop_other_spaces(lease)


def _extract(runtime: Runtime, future: Collection, image: ImageFile) -> Vector | str:
    """The vector, or why there is none."""
    extractor = runtime.extractor(future)
    try:
        with open_original(runtime, image) as source:
            return extractor.extract(decode(source, extractor.side).pixels)
    except (NotFound, BadInput) as error:
        return str(error)


def _extract_missing(lease: Lease, future: Collection) -> None:
    runtime = lease.runtime
    runtime.extractor(future)  # a model that cannot be had fails the job, even for an empty collection
    with runtime.database.read() as connection:
        missing = files_without_vector(connection, future)
    failures: list[str] = []
    extracted = zip(missing, on_all_cores(partial(_extract, runtime, future), missing), strict=True)
    left = len(missing)
    while batch := list(islice(extracted, 64)):
        with runtime.database.write() as connection:
            failures += _store(connection, future, batch)
        left -= len(batch)
        lease.report(0.95 * max(0, 1 - left / max(future.size, 1)))
    if failures:
        raise Conflict(
            f"{len(failures)} originals cannot be read, so the features stay as they were. Mend or delete these "
            f"images and start again; the work so far is kept. {' '.join(failures[:5])}"
        )


def _store(
    connection: sa.Connection, future: Collection, batch: list[tuple[ImageFile, Vector | str]]
) -> list[str]:
    """Gives the failures. Images that were deleted or replaced since they were read are left out."""
    now = rows_of(connection, [image.key for image, _ in batch], images.c.sha256)
    same = {i.key: outcome for i, outcome in batch if i.key in now and now[i.key].sha256 == i.sha256}
    if vectors := {key: outcome for key, outcome in same.items() if not isinstance(outcome, str)}:
        put_vectors(connection, future.layout, list(vectors), np.array(list(vectors.values())))
    return [outcome for outcome in same.values() if isinstance(outcome, str)]


def _swap(runtime: Runtime, connection: sa.Connection, future: Collection) -> list[str]:
    """Gives the ids of the jobs that retrain the lenses."""
    last = files_without_vector(connection, future, _EXTRACTED_IN_TURN + 1)
    extracted = zip(last, on_all_cores(partial(_extract, runtime, future), last), strict=True)
    if len(last) > _EXTRACTED_IN_TURN or _store(connection, future, list(extracted)):
        raise _Behind
    if not connection.scalar(sa.select(transforms.c.id).filter_by(id=future.transform_id)):
        raise Conflict("The collection changed too fast for its features to be swapped. Start again.")
    # The new index may have read these before they had their new vectors.
    late = sa.select(images.c.key).where(images.c.collection_id == future.id, images.c.change > future.change)
    edit_images(connection, future, {key: {} for key in connection.scalars(late)})
    swapped = {
        "features": future.features,
        "layout": future.layout.to_dict(),
        "transform_id": future.transform_id,
    }
    connection.execute(collections.update().filter_by(id=future.id).values(swapped))
    trained = lenses.update().where(lenses.c.collection_id == future.id, lenses.c.live > 0)
    names = connection.scalars(trained.values(live=0).returning(lenses.c.name)).all()
    return [enqueue(connection, future, "retrain", {"lens": name}) for name in sorted(names)]


def _drop_other_spaces(lease: Lease) -> None:
    """Unless the next such job has begun, whose vectors these may be. It drops them when it is done."""
    collection = lease.runtime.collection(lease.collection)
    running = sa.select(jobs.c.id).filter_by(collection_id=collection.id, kind="features", state="running")
    with lease.runtime.database.read() as connection:
        keys = connection.scalars(sa.select(images.c.key).filter_by(collection_id=collection.id)).all()
    for chunk in chunks(keys, 2_000):
        with lease.runtime.database.write() as connection:
            if connection.scalar(running.where(jobs.c.id != lease.id)):
                return
            space = find_collection(connection, collection.name).layout.space
            connection.execute(
                features.delete().where(in_list(features.c.image_key, chunk), features.c.space != space)
            )
