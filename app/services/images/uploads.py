"""Adding and replacing images: uploaded pictures, and the user's own vectors."""

import io
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Stored
from likelens.app.schemas.vectors import Written
from likelens.app.services.garbage import storing_files, try_collect_garbage
from likelens.app.services.images.descriptions import described_upload
from likelens.app.services.images.pictures import Extracted, read_picture
from likelens.app.services.images.swapping import wait_for_swap
from likelens.app.services.inputs import check_metadata, check_vectors
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.image_writes import FeaturesChanged, ImageColumns, put_images
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput
from likelens.core.threads import on_all_cores


@dataclass(frozen=True)
class Upload:
    """A picture to store. Without an id it gets a random one."""

    source: BinaryIO
    id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


def new_id() -> str:
    """Generate a random image id."""
    return secrets.token_hex(10)


def upload_pictures(
    runtime: Runtime, name: str, uploads: Sequence[Upload], found: Collection | None = None
) -> list[Stored | BadInput]:
    """Store the readable pictures in one transaction. Returns for each what was stored, or why nothing was.

    `found` is the collection, if the caller has looked it up.
    """
    collection = found or runtime.collection(name)
    if wait_for_swap(runtime, collection):
        collection = runtime.collection_again(collection)
    try:
        return _upload(runtime, collection, uploads)
    except FeaturesChanged:
        return _upload(runtime, runtime.collection_again(collection), uploads)


def _upload(runtime: Runtime, collection: Collection, uploads: Sequence[Upload]) -> list[Stored | BadInput]:
    extractor = runtime.extractor(collection)

    def read(upload: Upload) -> Extracted | BadInput:
        try:
            check_metadata(upload.metadata)
            return read_picture(extractor, upload.source)
        except BadInput as error:
            return error

    ids = [upload.id or new_id() for upload in uploads]
    _check_distinct(ids)
    with Stage("extract"):
        outcomes = list(on_all_cores(read, uploads) if len(uploads) > 1 else map(read, uploads))
    entries = list(zip(ids, uploads, outcomes, strict=True))
    good = [(id, upload, outcome) for id, upload, outcome in entries if isinstance(outcome, Extracted)]
    rows = {id: picture.columns | described_upload(picture, upload.metadata) for id, upload, picture in good}
    replaced = (
        _store(runtime, collection, good, [row | {"id": id} for id, row in rows.items()]) if good else set()
    )
    return [
        Stored(id=id, metadata=rows[id]["metadata"], file=outcome.file_info, replaced=id in replaced)
        if isinstance(outcome, Extracted)
        else outcome
        for id, upload, outcome in entries
    ]


def _store(
    runtime: Runtime,
    collection: Collection,
    entries: list[tuple[str, Upload, Extracted]],
    rows: list[ImageColumns],
) -> set[str]:
    """Store the files and then the rows. Returns the ids that were replaced."""
    hashes = {picture.sha256 for _, _, picture in entries}
    vectors = np.array([picture.vector for _, _, picture in entries])
    with storing_files(runtime, hashes) as pending:
        with Stage("files"):
            for _, upload, picture in entries:  # a file that is there may be damaged, or not yet on the disk
                runtime.blobs.put("originals", picture.sha256, upload.source)
                runtime.blobs.put("thumbnails", picture.sha256, io.BytesIO(picture.thumbnail))
        with runtime.database.write() as connection:
            replaced = put_images(
                connection, collection, rows, vectors, [each.details for _, _, each in entries]
            )
            pending.release(connection)
    if replaced:
        try_collect_garbage(runtime)
    return replaced


def put_vectors(
    runtime: Runtime,
    collection: Collection,
    ids: list[str],
    vectors: ArrayLike,
    metadata: list[dict[str, Any]],
) -> Written:
    """Add or replace vectors by id, all or none. They must have the collection's dimensions."""
    if not ids:
        return Written(added=0, replaced=0)
    _check_distinct(ids)
    matrix = check_vectors(vectors, ids, collection.layout.groups[0])
    rows: list[ImageColumns] = [
        {"id": id, "metadata": check_metadata(fields)} for id, fields in zip(ids, metadata, strict=True)
    ]
    with runtime.database.write() as connection:
        replaced = len(put_images(connection, collection, rows, matrix))
    return Written(added=len(ids) - replaced, replaced=replaced)


def _check_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        raise BadInput(f"The id {twice!r} is given more than once. Give each item its own.")
