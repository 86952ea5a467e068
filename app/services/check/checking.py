"""Comparing the database, the stored files and the index, and rebuilding what can be rebuilt.

It is safe beside a running service, and what a killed process leaves behind is no fault.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.staging import RESTORING, discard_hidden
from likelens.app.services.check.database import database_findings
from likelens.app.services.check.files import Survey, file_findings, orphan_findings
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.check.index import index_findings
from likelens.app.services.collections.deleting import names_starting
from likelens.app.services.collections.management import list_collections
from likelens.app.services.garbage import NotOwner, require_owner
from likelens.app.services.images.pictures import LOCATED, open_original, read_picture
from likelens.app.services.imports.importing import Report
from likelens.app.services.jobs import enqueue
from likelens.app.services.validation import is_valid_lens, is_valid_transform, is_valid_vector
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries.collections import HIDDEN, Collection, find_collection
from likelens.app.storage.queries.images import edit_images, put_vectors, rows_of
from likelens.app.storage.tables import collections, features, images, lens_versions, lenses, transforms
from likelens.core.errors import LikelensError


@dataclass
class Checked:
    collections: int = 0
    images: int = 0
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What is worth knowing but is no fault."""

    @property
    def clean(self) -> bool:
        return all(fault.repaired for fault in self.faults)


def check(
    runtime: Runtime, repair: bool, *, quick: bool = False, report: Report = lambda done, total: None
) -> Checked:
    """Without `repair` nothing is changed. `quick` reads neither the pictures' files nor every value."""
    checked = Checked()

    def record(findings: Iterator[Finding]) -> None:
        for fault, mend in list(findings):  # a repair must not run inside the snapshot that found its fault
            checked.faults.append(fault)
            if repair and mend:
                try:
                    mend()
                    fault.repaired = True
                except LikelensError as error:
                    fault.detail += f" It could not be repaired: {error}"

    record(database_findings(runtime, quick=quick))
    if checked.faults:
        return checked  # a damaged database is no ground on which to judge files, let alone remove them
    for collection in list_collections(runtime):
        with suppress(NotFound):  # deleted meanwhile
            survey = Survey()
            record(_row_findings(runtime, collection.name))
            record(file_findings(runtime, collection, survey, report, quick=quick))
            record(index_findings(runtime, collection.name))
            checked.collections += 1
            checked.images += survey.images
            if survey.out_of_step:
                checked.notes.append(
                    f"{collection.name}: {survey.out_of_step:,} imported files have changed or are not there. "
                    "`likelens import` brings the collection into step."
                )
    try:
        require_owner(runtime)
        record(orphan_findings(runtime))
    except NotOwner as error:
        checked.faults.append(Fault("owner", None, None, str(error)))
    if names_starting(runtime, HIDDEN):
        with suppress(Busy), runtime.lock(RESTORING, wait=False):
            if repair:
                discard_hidden(runtime)
            if names_starting(runtime, HIDDEN):
                checked.notes.append(
                    "An unfinished restore or deletion left data behind. A repair removes it, if the disk has room."
                )
    return checked


def _row_findings(runtime: Runtime, name: str) -> Iterator[Finding]:
    with runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        layout, count = collection.layout, 0
        in_space = (features.c.image_key == images.c.key) & (features.c.space == layout.space)
        vectors = sa.select(images.c.key, images.c.id, features.c.vector).outerjoin(features, in_space)
        own = vectors.where(images.c.collection_id == collection.id).execution_options(yield_per=1_024)
        for key, id, vector in connection.execute(own):
            count += 1
            if not is_valid_vector(vector, layout.width):
                detail = f"Its vector is {'missing' if vector is None else 'damaged'}."
                if collection.holds_pictures:
                    yield Fault("vector", name, id, detail), partial(_extract_again, runtime, collection, key)
                else:
                    yield Fault("vector", name, id, f"{detail} Send it again, or delete the image."), None
        if count != collection.size:
            detail = f"It is counted as {collection.size:,} images, but has {count:,}."
            yield Fault("count", name, None, detail), partial(_count_again, runtime, collection)

        if collection.transform_id is not None:
            transform = connection.scalar(sa.select(transforms.c.model).filter_by(id=collection.transform_id))
            if transform is None or not is_valid_transform(transform, layout):
                fault = Fault("frame", name, None, "The statistics of its features are missing or damaged.")
                yield fault, partial(_drop_transform, runtime, collection)
        for lens in connection.execute(sa.select(lenses).filter_by(collection_id=collection.id)).all():
            stored = sa.select(lens_versions).filter_by(lens_id=lens.id, space=layout.space)
            sound = {row.version: is_valid_lens(row.model, layout) for row in connection.execute(stored)}
            for version, is_valid in ({lens.live: lens.live == 0} | sound).items():
                if not is_valid:
                    detail = f"Version {version} of the lens {lens.name!r} is missing or damaged."
                    mend = partial(_drop_version, runtime, name, lens.name, version)
                    yield Fault("lens", name, None, detail), mend


def _extract_again(runtime: Runtime, collection: Collection, key: int) -> None:
    with runtime.database.read() as connection:
        image = connection.execute(LOCATED.where(images.c.key == key)).first()
    if image is None:
        return
    with open_original(runtime, image) as source:
        reading = read_picture(runtime.extractor(collection), source)
    with runtime.database.write() as connection:
        now = rows_of(connection, [key], images.c.sha256).get(key)
        if now and now.sha256 == image.sha256:
            put_vectors(connection, collection.layout, [key], reading.vector[None])
            edit_images(connection, collection, {key: {}})


def _count_again(runtime: Runtime, collection: Collection) -> None:
    count = sa.select(sa.func.count()).where(images.c.collection_id == collection.id).scalar_subquery()
    with runtime.database.write() as connection:
        connection.execute(collections.update().filter_by(id=collection.id).values(size=count))


def _drop_transform(runtime: Runtime, collection: Collection) -> None:
    """The next search fits another."""
    damaged = collections.update().filter_by(id=collection.id, transform_id=collection.transform_id)
    with runtime.database.write() as connection:
        connection.execute(damaged.values(transform_id=None))
        connection.execute(transforms.delete().filter_by(id=collection.transform_id))


def _drop_version(runtime: Runtime, name: str, lens: str, version: int) -> None:
    """A live one gives way to the untrained distance until a worker has learned it again from the marks."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, name, lens)
        connection.execute(lens_versions.delete().filter_by(lens_id=collection.lens_id, version=version))
        if collection.lens_version == version:
            connection.execute(lenses.update().filter_by(id=collection.lens_id).values(live=0))
            enqueue(connection, collection, "retrain", {"lens": lens})
