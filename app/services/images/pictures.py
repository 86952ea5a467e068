"""An image's bytes: reading a file into what is stored of it, and opening its original, preview and thumbnail."""

import hashlib
import io
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import register_pending_files
from likelens.app.services.images.details import extract_with_details
from likelens.app.storage.files.roots import open_within
from likelens.app.storage.queries.garbage import make_due
from likelens.app.storage.queries.image_writes import ImageColumns
from likelens.app.storage.queries.images import ImageFile
from likelens.app.storage.queries.regions import Details
from likelens.core.arrays import Vector
from likelens.core.descriptions.embedded import read_embedded
from likelens.core.descriptions.fields import Fields
from likelens.core.errors import TooLarge
from likelens.core.features.catalogue import Extractor
from likelens.core.images.decode import Crop, Picture, decode, thumbnail
from likelens.core.images.fingerprint import fingerprint

_THUMBNAIL_SOURCE_SIDE = 256
_PREVIEW_SHORTER, _PREVIEW_LONGER = 1_440, 2_560
_JPEG_END = b"\xff\xd9"


class FileChanged(NotFound):
    """An imported file no longer has the bytes that were indexed."""

    def __init__(self, id: str, path: bytes) -> None:
        super().__init__(f"The file of {id!r} has changed since it was imported. Import its folder again.")
        self.path = path


@dataclass(frozen=True)
class Extracted:
    """All that is stored of a picture, but for its original."""

    vector: Vector
    thumbnail: bytes
    sha256: str
    media_type: str
    fingerprint: bytes
    file_info: dict[str, Any]
    details: Details | None
    embedded: Fields
    """The description that the file holds."""

    @property
    def columns(self) -> ImageColumns:
        """The part that goes into the table `images`."""
        return ImageColumns(
            sha256=self.sha256,
            media_type=self.media_type,
            fingerprint=self.fingerprint,
            file_info=self.file_info,
        )


def hash_of(source: BinaryIO) -> str:
    """Compute the SHA-256 of a whole file."""
    source.seek(0)
    digest = hashlib.sha256()
    while block := source.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def read_picture(extractor: Extractor, source: BinaryIO) -> Extracted:
    """Decode a file, and extract its vector, thumbnail, fingerprint and file info."""
    picture = decode(source, extractor.side)
    file_info = {
        "width": picture.width,
        "height": picture.height,
        "format": picture.format,
        "file_size": source.seek(0, os.SEEK_END),
        "taken": picture.taken,
        "camera": picture.camera,
    }
    vector, details = extract_with_details(extractor, picture, partial(decode, source))
    return Extracted(
        sha256=hash_of(source),
        vector=vector,
        details=details,
        thumbnail=thumbnail(picture),
        media_type=picture.media_type,
        fingerprint=fingerprint(picture.pixels),
        file_info={name: value for name, value in file_info.items() if value is not None},
        embedded=read_embedded(source),
    )


def open_original(runtime: Runtime, image: ImageFile) -> BinaryIO:
    """Open the very bytes that were indexed, at their start."""
    if not image.sha256:
        raise NotFound(f"The image {image.id!r} was given as a vector, and has no picture.")
    try:
        if image.source is None:
            return runtime.blobs.open("originals", image.sha256)
        file = open_within(image.source.root, image.source.path, runtime.settings)
    except OSError as error:
        advice = "Is its folder's drive connected?" if image.source else "Upload it again."
        raise NotFound(f"The original of {image.id!r} cannot be read: {error.strerror}. {advice}") from error
    # Whoever can write to the folder could have put anything, or a link to anything, in the file's place.
    if hash_of(file) != image.sha256:
        file.close()
        raise FileChanged(image.id, image.source.path)
    file.seek(0)
    return file


def thumbnail_of(runtime: Runtime, image: ImageFile) -> bytes:
    """Read an image's thumbnail. A missing or truncated one is made again from the original."""
    if image.sha256:
        with suppress(FileNotFoundError), runtime.blobs.open("thumbnails", image.sha256) as stored:
            if (data := stored.read()).endswith(_JPEG_END):
                return data
    with open_original(runtime, image) as source:
        data = thumbnail(decode(source, _THUMBNAIL_SOURCE_SIDE))
    pending = register_pending_files(runtime, {image.sha256})
    runtime.blobs.put("thumbnails", image.sha256, io.BytesIO(data))
    with runtime.database.write_unsynced() as connection:  # the image may have been deleted meanwhile
        make_due(connection, pending.hashes, pending.due)
    return data


def decode_stored(runtime: Runtime, image: ImageFile, side: int, crop: Crop | None = None) -> Picture:
    """Decode an image's original, or its thumbnail if an earlier release admitted what is now too large."""
    with open_original(runtime, image) as source, suppress(TooLarge):
        return decode(source, side, crop)
    return decode(io.BytesIO(thumbnail_of(runtime, image)), side, crop)


def preview_of(runtime: Runtime, image: ImageFile) -> bytes:
    """Make a screen-sized JPEG of an image, with no metadata. It is not stored."""
    return thumbnail(decode_stored(runtime, image, _PREVIEW_SHORTER), _PREVIEW_LONGER)


def preview_scale(width: int, height: int) -> float:
    """Compute the factor by which the preview shrinks a picture of this size."""
    return min(1, _PREVIEW_SHORTER / min(width, height), _PREVIEW_LONGER / max(width, height))
