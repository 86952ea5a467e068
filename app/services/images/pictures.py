"""An image's bytes: reading a file into what is stored of it, and finding its original and thumbnail again."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import announce_blobs
from likelens.app.storage.database import Row
from likelens.app.storage.files.roots import open_within
from likelens.app.storage.tables import folders, images
from likelens.core.arrays import Vector
from likelens.core.features.catalogue import Extractor
from likelens.core.images.decode import decode, thumbnail
from likelens.core.images.fingerprint import fingerprint

LOCATED = sa.select(
    images.c.key, images.c.id, images.c.sha256, images.c.media_type, images.c.path, folders.c.root
).outerjoin(folders, folders.c.id == images.c.folder_id)
"""Selects what `open_original` and `thumbnail_of` need."""

_THUMBNAIL_SOURCE_SIDE = 256


@dataclass(frozen=True)
class Reading:
    vector: Vector
    thumbnail: bytes
    columns: dict[str, Any]
    """Of the table `images`: sha256, media_type, fingerprint and file_info."""


def hash_of(source: BinaryIO) -> str:
    source.seek(0)
    digest = hashlib.sha256()
    while block := source.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def read_picture(extractor: Extractor, source: BinaryIO) -> Reading:
    picture = decode(source, extractor.side)
    file_info = {
        "width": picture.width,
        "height": picture.height,
        "format": picture.format,
        "file_size": source.seek(0, os.SEEK_END),
        "taken": picture.taken,
        "camera": picture.camera,
    }
    columns = {
        "sha256": hash_of(source),
        "media_type": picture.media_type,
        "fingerprint": fingerprint(picture.pixels),
        "file_info": {name: value for name, value in file_info.items() if value is not None},
    }
    return Reading(extractor.extract(picture.pixels), thumbnail(picture), columns)


def open_original(runtime: Runtime, image: Row) -> BinaryIO:
    """The very bytes that were indexed, at their start."""
    if image.sha256 is None:
        raise NotFound(f"The image {image.id!r} was given as a vector, and has no picture.")
    try:
        if image.path is None:
            return runtime.blobs.open("originals", image.sha256)
        source = open_within(image.root, image.path, runtime.settings)
    except OSError as error:
        way_out = "Upload it again." if image.path is None else "Is its folder's drive connected?"
        raise NotFound(f"The original of {image.id!r} cannot be read: {error.strerror}. {way_out}") from error
    # Whoever can write to the folder could have put anything, or a link to anything, in the file's place.
    if hash_of(source) != image.sha256:
        source.close()
        raise NotFound(
            f"The file of {image.id!r} has changed since it was imported. Import its folder again."
        )
    source.seek(0)
    return source


def thumbnail_of(runtime: Runtime, image: Row) -> bytes:
    """Made again from the original when it is missing or cut short."""
    if image.sha256 is not None:
        with suppress(FileNotFoundError), runtime.blobs.open("thumbnails", image.sha256) as stored:
            if (data := stored.read()).endswith(b"\xff\xd9"):
                return data
    with open_original(runtime, image) as source:
        data = thumbnail(decode(source, _THUMBNAIL_SOURCE_SIDE))
    announce_blobs(runtime, [image.sha256])
    runtime.blobs.put("thumbnails", image.sha256, io.BytesIO(data))
    return data
