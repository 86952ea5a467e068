"""Adding and replacing images: uploaded pictures, and the user's own vectors."""

import io
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from likelens.app.errors import Conflict, DiskFull
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Stored
from likelens.app.schemas.vectors import Written
from likelens.app.services.garbage import announce_blobs, remove_unused, sweep_after_write
from likelens.app.services.images.pictures import Reading, read_picture
from likelens.app.services.inputs import check_metadata, check_vectors
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import FeaturesChanged, put_images
from likelens.app.tracing import Stage
from likelens.core.errors import BadInput, Unavailable
from likelens.core.threads import on_all_cores


@dataclass(frozen=True)
class Upload:
    source: BinaryIO
    id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


def new_id() -> str:
    return secrets.token_hex(10)


def upload_pictures(runtime: Runtime, name: str, uploads: Sequence[Upload]) -> list[Stored | BadInput]:
    """Store the good ones in one transaction, and give for each what was stored or why nothing was."""
    collection = runtime.collection(name)
    try:
        return _upload(runtime, collection, uploads)
    except FeaturesChanged:
        return _upload(runtime, runtime.collection_again(collection), uploads)


def _upload(runtime: Runtime, collection: Collection, uploads: Sequence[Upload]) -> list[Stored | BadInput]:
    extractor = runtime.extractor(collection)

    def read(upload: Upload) -> Reading | BadInput:
        try:
            check_metadata(upload.metadata)
            return read_picture(extractor, upload.source)
        except BadInput as error:
            return error

    ids = [upload.id or new_id() for upload in uploads]
    _check_distinct(ids)
    with Stage("extract"):
        readings = list(on_all_cores(read, uploads) if len(uploads) > 1 else map(read, uploads))
    good = [entry for entry in zip(ids, uploads, readings, strict=True) if isinstance(entry[2], Reading)]
    replaced = _store(runtime, collection, good) if good else set()  # type: ignore[arg-type]
    return [
        Stored(id=id, metadata=upload.metadata, file=reading.columns["file_info"], replaced=id in replaced)
        if isinstance(reading, Reading)
        else reading
        for id, upload, reading in zip(ids, uploads, readings, strict=True)
    ]


def _store(runtime: Runtime, collection: Collection, entries: list[tuple[str, Upload, Reading]]) -> set[str]:
    def store_files(*, overwrite: bool) -> None:
        for _, upload, reading in entries:
            sha256 = reading.columns["sha256"]
            if overwrite or not runtime.blobs.has("originals", sha256):
                runtime.blobs.put("originals", sha256, upload.source)
            if overwrite or not runtime.blobs.has("thumbnails", sha256):
                runtime.blobs.put("thumbnails", sha256, io.BytesIO(reading.thumbnail))

    hashes = {reading.columns["sha256"] for _, _, reading in entries}
    rows = [{"id": id, "metadata": upload.metadata, **reading.columns} for id, upload, reading in entries]
    announce_blobs(runtime, hashes)
    try:
        with Stage("files"):
            store_files(overwrite=True)  # a file that is there may be damaged, or not yet on the disk
        with runtime.database.write() as connection:
            store_files(overwrite=False)  # a sweep may have come between
            replaced = put_images(
                connection, collection, rows, np.array([entry[2].vector for entry in entries])
            )
    except (OSError, DiskFull):  # else what did fit would keep the disk full until a sweep
        with suppress(Unavailable, OSError), runtime.database.write() as connection:
            remove_unused(runtime, connection, hashes)
        raise
    if replaced:
        sweep_after_write(runtime)
    return replaced


def vector_collection(runtime: Runtime, name: str) -> Collection:
    collection = runtime.collection(name)
    if collection.holds_pictures:
        raise Conflict(
            f"The collection {name!r} extracts its own {collection.features} features: upload pictures to it, "
            "or make a collection with the features 'vectors'."
        )
    return collection


def put_vectors(
    runtime: Runtime,
    collection: Collection,
    ids: list[str],
    vectors: ArrayLike,
    metadata: list[dict[str, Any]],
) -> Written:
    """All or none. The vectors must have the collection's dimensions."""
    if not ids:
        return Written(added=0, replaced=0)
    _check_distinct(ids)
    matrix = check_vectors(vectors, ids, collection.layout.groups[0])
    rows = [{"id": id, "metadata": check_metadata(fields)} for id, fields in zip(ids, metadata, strict=True)]
    with runtime.database.write() as connection:
        replaced = len(put_images(connection, collection, rows, matrix))
    return Written(added=len(ids) - replaced, replaced=replaced)


def _check_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        raise BadInput(f"The id {twice!r} is given more than once. Give each item its own.")
