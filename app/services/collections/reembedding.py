"""The job that changes a collection's features. It builds beside the live vectors, and swaps when done."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any

import numpy as np

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import FeatureChange
from likelens.app.services.images.pictures import decode_stored
from likelens.app.services.images.swapping import hold_back_pictures
from likelens.app.services.jobs import Lease, enqueue, enqueue_retraining
from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.queries.collections import Collection, find_collection, update_collection
from likelens.app.storage.queries.image_writes import drop_other_vectors, put_vectors, touch_images
from likelens.app.storage.queries.images import (
    ImageFile,
    all_keys,
    files_without_vector,
    image_files,
    image_rows,
    keys_changed_since,
)
from likelens.app.storage.queries.jobs import unfinished_jobs
from likelens.app.storage.queries.lenses import reset_lenses
from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of
from likelens.core.threads import on_all_cores

_FREE_ATTEMPTS = 3
"""After so many, new pictures are held back, or steady uploads could put the swap off for ever."""


class _Behind(Exception):
    """Images came in while the last ones were being extracted."""


def start_changing_features(runtime: Runtime, name: str, wanted: str) -> str:
    """Queue the re-embedding of a collection with other features, and return the job's id."""
    if not runtime.collection(name).holds_pictures or wanted == "vectors":
        raise Conflict(
            "Only features that are extracted from pictures can be changed, and only to other such."
        )
    layout_of(wanted, runtime.settings.model_options())
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        return enqueue(connection, collection, "features", FeatureChange(features=wanted))


def change_features(lease: Lease) -> None:
    """Run a `features` job: extract, index, swap, and queue the retraining of the trained lenses."""
    runtime, wanted = lease.runtime, lease.parameters(FeatureChange).features
    layout = layout_of(wanted, runtime.settings.model_options())
    live = runtime.collection(lease.collection)
    result: dict[str, Any] = {"features": wanted, "space": layout.space, "retraining": []}
    if layout.space == live.layout.space:
        _drop_other_spaces(lease)
        with lease.finishing(result) as connection:  # the same model may have another name now
            update_collection(connection, live.id, features=wanted)
        return None

    for _ in range(2):  # the first round is long, and the transform is for the collection as it is after it
        target = replace(runtime.collection_again(live), features=wanted, layout=layout, lens_version=0)
        _extract_missing(lease, target)
    target = runtime.indexes.fit(target)
    runtime.indexes.snapshot(target)
    with ExitStack() as held:
        for attempt in count():
            if attempt == _FREE_ATTEMPTS:
                held.enter_context(hold_back_pictures(runtime, target))
            _extract_missing(lease, target)
            with suppress(_Behind), lease.finishing(result) as connection:
                result["retraining"] = _swap(connection, target)
                break
    return _drop_other_spaces(lease)


def _extract(runtime: Runtime, target: Collection, image: ImageFile) -> Vector | str:
    """Return an image's new vector, or the reason why it has none."""
    extractor = runtime.extractor(target)
    try:
        return extractor.extract(decode_stored(runtime, image, extractor.side).pixels)
    except (NotFound, BadInput) as error:
        return _by_path(runtime, image, str(error))


def _by_path(runtime: Runtime, image: ImageFile, message: str) -> str:
    """Make a message name an image by its path, by which users can find it, if it has one."""
    with runtime.database.read() as connection:
        row = image_rows(connection, [image.key]).get(image.key)
    given = row.metadata.get("path") if row else None
    name = repr(image.source.location if image.source else given if isinstance(given, str) else image.id)
    return message.replace(repr(image.id), name) if repr(image.id) in message else f"{name}: {message}"


def _extract_missing(lease: Lease, target: Collection) -> None:
    runtime = lease.runtime
    runtime.extractor(target)  # a model that cannot be had fails the job, even for an empty collection
    with runtime.database.read() as connection:
        missing = files_without_vector(connection, target)
    failures: list[str] = []
    extracted = zip(missing, on_all_cores(partial(_extract, runtime, target), missing), strict=True)
    left = len(missing)
    while batch := list(islice(extracted, 64)):
        with runtime.database.write() as connection:
            failures += _store(connection, target, batch)
        left -= len(batch)
        lease.report(0.95 * max(0, 1 - left / max(target.size, 1)))
    if failures:
        raise Conflict(
            f"{len(failures)} originals cannot be read, so the features stay as they were. Repair or delete these "
            f"images and start again; the work so far is kept. {' '.join(failures[:5])}"
        )


def _store(
    connection: Connection, target: Collection, batch: list[tuple[ImageFile, Vector | str]]
) -> list[str]:
    """Store a batch's vectors and return its failures, skipping images deleted or replaced since they were read."""
    now = {(key, file.sha256) for key, file in image_files(connection, (i.key for i, _ in batch)).items()}
    same = {image.key: outcome for image, outcome in batch if (image.key, image.sha256) in now}
    if vectors := {key: outcome for key, outcome in same.items() if not isinstance(outcome, str)}:
        put_vectors(connection, target.layout, list(vectors), np.array(list(vectors.values())))
    return [outcome for outcome in same.values() if isinstance(outcome, str)]


def _swap(connection: Connection, target: Collection) -> list[str]:
    """Put the new features live, and return the ids of the jobs that retrain the lenses."""
    if files_without_vector(connection, target, 1):
        raise _Behind
    # The new index may have read these before they had their new vectors.
    touch_images(connection, target, keys_changed_since(connection, target, target.change))
    space = {"features": target.features, "layout": target.layout.to_dict()}
    update_collection(connection, target.id, transform_id=target.transform_id, **space)
    return [enqueue_retraining(connection, target, lens) for lens in reset_lenses(connection, target)]


def _drop_other_spaces(lease: Lease) -> None:
    """Delete the vectors of other feature spaces.

    It stops if the next such job has begun, whose vectors these may be. That job drops them when it is done.
    """
    collection = lease.runtime.collection(lease.collection)
    with lease.runtime.database.read() as connection:
        keys = all_keys(connection, collection)
    for chunk in chunks(keys, 2_000):
        with lease.runtime.database.write() as connection:
            others = (
                job for job in unfinished_jobs(connection) if job.id != lease.id and job.state == "running"
            )
            if any((job.collection, job.kind) == (collection.name, "features") for job in others):
                return
            drop_other_vectors(connection, chunk, find_collection(connection, collection.name).layout.space)
