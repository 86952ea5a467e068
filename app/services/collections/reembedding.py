"""The job that changes a collection's features or details. It builds beside the live ones, and swaps when done."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, TypeAlias

import numpy as np

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.images.details import extract_with_details, region_space_for
from likelens.app.services.images.pictures import decode_stored
from likelens.app.services.images.swapping import hold_back_pictures
from likelens.app.services.jobs import FeaturesParameters, Lease, enqueue, enqueue_retraining
from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.queries.collections import Collection, find_collection, update_collection
from likelens.app.storage.queries.content.image_writes import (
    drop_other_vectors,
    put_details,
    put_vectors,
    touch_images,
)
from likelens.app.storage.queries.content.images import (
    ImageFile,
    all_keys,
    files_without_vector,
    image_files,
    image_rows,
    keys_changed_since,
)
from likelens.app.storage.queries.content.regions import Details
from likelens.app.storage.queries.feedback.lenses import reset_lenses
from likelens.app.storage.queries.jobs import unfinished_jobs
from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import layout_of
from likelens.core.threads import on_all_cores

_Outcome: TypeAlias = tuple[Vector, Details | None] | str

_FREE_ATTEMPTS = 3
"""After so many, new pictures are held back, or steady uploads could put the swap off for ever."""


class _Behind(Exception):
    """Images came in while the last ones were being extracted."""


def start_changing_features(runtime: Runtime, name: str, wanted: str, details: bool | None = None) -> str:
    """Queue the re-embedding of a collection with other features, and return the job's id."""
    if not runtime.collection(name).holds_pictures or wanted == "vectors":
        raise Conflict(
            "Only features that are extracted from pictures can be changed, and only to other such."
        )
    layout_of(wanted, runtime.settings.model_options())
    region_space_for(wanted, details)
    return _start(runtime, name, FeaturesParameters(features=wanted, details=details))


def start_changing_details(runtime: Runtime, name: str, details: bool) -> str:
    """Queue the job that adds a collection's details or removes them, and return its id."""
    region_space_for(runtime.collection(name).features, details)
    return _start(runtime, name, FeaturesParameters(details=details))


def _start(runtime: Runtime, name: str, parameters: FeaturesParameters) -> str:
    with runtime.database.write() as connection:
        return enqueue(connection, find_collection(connection, name), "features", parameters)


def change_features(lease: Lease) -> None:
    """Run a `features` job: extract, index, swap, and queue the retraining of the trained lenses."""
    runtime, asked = lease.runtime, lease.parameters(FeaturesParameters)
    live = runtime.collection(lease.collection)
    wanted = asked.features or live.features
    layout = layout_of(wanted, runtime.settings.model_options())
    is_same_model = layout.space == live.layout.space
    details = live.region_space is not None if is_same_model and asked.details is None else asked.details
    region_space = region_space_for(wanted, details)
    result: dict[str, Any] = {
        "features": wanted,
        "space": layout.space,
        "details": bool(region_space),
        "retraining": [],
    }
    if is_same_model and region_space in (None, live.region_space):
        with lease.finishing(result) as connection:  # the same model may have another name now
            update_collection(connection, live.id, features=wanted, region_space=region_space)
        return _drop_other_spaces(lease)

    for _ in range(2):  # the first round is long, and the transform is for the collection as it is after it
        now = runtime.collection_again(live)
        target = replace(now, features=wanted, layout=layout, region_space=region_space, lens_version=0)
        _extract_missing(lease, live, target)
    if not is_same_model:
        target = runtime.indexes.fit(target)
        runtime.indexes.snapshot(target)
    with ExitStack() as held:
        for attempt in count():
            if attempt == _FREE_ATTEMPTS:
                held.enter_context(hold_back_pictures(runtime, target))
            _extract_missing(lease, live, target)
            with suppress(_Behind), lease.finishing(result) as connection:
                result["retraining"] = _swap(connection, live, target)
                break
    if region_space:
        runtime.indexes.details(runtime.collection_again(live))
    return _drop_other_spaces(lease)


def _extract(runtime: Runtime, target: Collection, image: ImageFile) -> _Outcome:
    """Return an image's new vector and details, or the reason why it has none."""
    extractor = runtime.extractor(target)
    try:
        decoded = partial(decode_stored, runtime, image)
        return extract_with_details(extractor, decoded(extractor.side), decoded)
    except (NotFound, BadInput) as error:
        return _by_path(runtime, image, str(error))


def _by_path(runtime: Runtime, image: ImageFile, message: str) -> str:
    """Make a message name an image by its path, by which users can find it, if it has one."""
    with runtime.database.read() as connection:
        row = image_rows(connection, [image.key]).get(image.key)
    given = row.metadata.get("path") if row else None
    name = repr(image.source.location if image.source else given if isinstance(given, str) else image.id)
    return message.replace(repr(image.id), name) if repr(image.id) in message else f"{name}: {message}"


def _extract_missing(lease: Lease, live: Collection, target: Collection) -> None:
    runtime = lease.runtime
    runtime.extractor(target)  # a model that cannot be had fails the job, even for an empty collection
    with runtime.database.read() as connection:
        missing = files_without_vector(connection, target)
    failures: list[str] = []
    extracted = zip(missing, on_all_cores(partial(_extract, runtime, target), missing), strict=True)
    left = len(missing)
    while batch := list(islice(extracted, 64)):
        with runtime.database.write() as connection:
            failures += _store(connection, live, target, batch)
        left -= len(batch)
        lease.report(0.95 * max(0, 1 - left / max(target.size, 1)))
    if failures:
        raise Conflict(
            f"{len(failures)} originals cannot be read, so the collection stays as it was. Repair or delete these "
            f"images and start again; the work so far is kept. {' '.join(failures[:5])}"
        )


def _store(
    connection: Connection, live: Collection, target: Collection, batch: list[tuple[ImageFile, _Outcome]]
) -> list[str]:
    """Store a batch's vectors and return its failures, skipping images deleted or replaced since they were read."""
    now = {(key, file.sha256) for key, file in image_files(connection, (i.key for i, _ in batch)).items()}
    same = {image.key: outcome for image, outcome in batch if (image.key, image.sha256) in now}
    done = {key: outcome for key, outcome in same.items() if not isinstance(outcome, str)}
    if done and target.layout.space != live.layout.space:
        put_vectors(connection, target.layout, list(done), np.array([vector for vector, _ in done.values()]))
    put_details(connection, target, {key: details for key, (_, details) in done.items()})
    return [outcome for outcome in same.values() if isinstance(outcome, str)]


def _swap(connection: Connection, live: Collection, target: Collection) -> list[str]:
    """Put the new features live, and return the ids of the jobs that retrain the lenses."""
    if files_without_vector(connection, target, 1):
        raise _Behind
    update_collection(connection, target.id, features=target.features, region_space=target.region_space)
    if target.layout.space == live.layout.space:
        return []
    # The new index may have read these before they had their new vectors.
    touch_images(connection, target, keys_changed_since(connection, target, target.change))
    update_collection(connection, target.id, transform_id=target.transform_id, layout=target.layout.to_dict())
    return [enqueue_retraining(connection, target, lens) for lens in reset_lenses(connection, target)]


def _drop_other_spaces(lease: Lease) -> None:
    """Delete the vectors and details of other spaces.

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
            drop_other_vectors(connection, chunk, find_collection(connection, collection.name))
