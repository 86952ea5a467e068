"""An image's bytes: reading a file into what is stored of it, and opening its original, preview and thumbnail."""

import errno
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple, Self

from likelens.app.cache import LruCache
from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import register_pending_files
from likelens.app.services.images.details import extract_with_details
from likelens.app.storage.files.blobs import thumbnail_name
from likelens.app.storage.files.roots import is_bucket, open_within
from likelens.app.storage.queries.content.garbage import make_due
from likelens.app.storage.queries.content.image_writes import ImageColumns
from likelens.app.storage.queries.content.images import ImageFile
from likelens.app.storage.queries.content.regions import Details
from likelens.core.arrays import Vector
from likelens.core.descriptions.embedded import read_embedded
from likelens.core.descriptions.fields import Fields
from likelens.core.errors import BadInput, TooLarge
from likelens.core.features.catalogue import Extractor
from likelens.core.images.decode import Crop, Picture, PictureFile, decode, open_picture, thumbnail
from likelens.core.images.fingerprint import fingerprint
from likelens.core.threads import stop_if_abandoned

_THUMBNAIL_SOURCE_SIDE = 256
_PREVIEW_SHORTER, _PREVIEW_LONGER = 1_440, 2_560
_JPEG_END = b"\xff\xd9"
_HASHES: LruCache[list[str]] = LruCache(1_000)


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
    page: int | None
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
            page=self.page,
            media_type=self.media_type,
            fingerprint=self.fingerprint,
            file_info=self.file_info,
        )

    @property
    def thumbnail_name(self) -> str:
        return thumbnail_name(self.sha256, self.page)


class UnreadablePage(NamedTuple):
    """A page that cannot be decoded, of a file that can be opened."""

    page: int
    error: BadInput


class _WholeFile(NamedTuple):
    """What all of a file's pages share."""

    sha256: str
    size: int
    embedded: Fields

    @classmethod
    def of(cls, source: BinaryIO) -> Self:
        return cls(hash_of(source), source.seek(0, os.SEEK_END), read_embedded(source))


def hash_of(source: BinaryIO) -> str:
    """Compute the SHA-256 of a whole file."""
    source.seek(0)
    digest = hashlib.sha256()
    while block := source.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def read_picture(extractor: Extractor, source: BinaryIO, page: int | None = None) -> Extracted:
    """Decode a file's page, by default the first, and extract its vector, thumbnail, fingerprint and file info."""
    with open_picture(source) as file:
        picture = file.decode(extractor.side, page=page)
        return _extract(extractor, file, picture, _WholeFile.of(source))


def read_pages(extractor: Extractor, source: BinaryIO) -> Iterator[Extracted | UnreadablePage]:
    """Do what `read_picture` does for a single picture or for each page. Raises if the file cannot be opened."""
    with open_picture(source) as file:
        whole = None
        for page in file.pages:
            stop_if_abandoned()
            try:
                picture = file.decode(extractor.side, page=page)
                yield _extract(extractor, file, picture, whole := whole or _WholeFile.of(source))
            except BadInput as error:
                if page is None or drive_failure(error):
                    raise
                yield UnreadablePage(page, error)


def drive_failure(error: BadInput) -> OSError | None:
    """Give the cause of an error if that lies with the drive. EINVAL is only a damaged file's invalid seek."""
    cause = error.__cause__
    return cause if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL) else None


def _extract(extractor: Extractor, file: PictureFile, picture: Picture, whole: _WholeFile) -> Extracted:
    file_info = {
        "width": picture.width,
        "height": picture.height,
        "format": picture.format,
        "file_size": whole.size,
        "page": picture.page,
        "pages": picture.pages,
        "taken": picture.taken,
        "camera": picture.camera,
    }
    vector, details = extract_with_details(extractor, picture, partial(file.decode, page=picture.page))
    return Extracted(
        sha256=whole.sha256,
        page=picture.page,
        vector=vector,
        details=details,
        thumbnail=thumbnail(picture),
        media_type=picture.media_type,
        fingerprint=fingerprint(picture.pixels),
        file_info={name: value for name, value in file_info.items() if value is not None},
        embedded=whole.embedded,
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
    is_shared = image.page is not None and not is_bucket(image.source.root)
    if (_remembered_hash(file) if is_shared else hash_of(file)) != image.sha256:
        file.close()
        raise FileChanged(image.id, image.source.path)
    file.seek(0)
    return file


def _remembered_hash(file: BinaryIO) -> str:
    """Hash a file once for all its pages. Any write to it changes its `ctime`, which cannot be set back."""
    status = os.fstat(file.fileno())
    known = _HASHES.get(
        (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns), list
    )
    if not known:
        known.append(hash_of(file))
    return known[0]


def thumbnail_of(runtime: Runtime, image: ImageFile) -> bytes:
    """Read an image's thumbnail. A missing or truncated one is made again from the original."""
    if image.sha256:
        with suppress(FileNotFoundError), runtime.blobs.open("thumbnails", image.thumbnail_name) as stored:
            if (data := stored.read()).endswith(_JPEG_END):
                return data
    with open_original(runtime, image) as source:
        data = thumbnail(decode(source, _THUMBNAIL_SOURCE_SIDE, page=image.page))
    pending = register_pending_files(runtime, {image.thumbnail_name})
    runtime.blobs.put("thumbnails", image.thumbnail_name, io.BytesIO(data))
    with runtime.database.write_unsynced() as connection:  # the image may have been deleted meanwhile
        make_due(connection, pending.hashes, pending.due)
    return data


def decode_stored(runtime: Runtime, image: ImageFile, side: int, crop: Crop | None = None) -> Picture:
    """Decode an image's original, or its thumbnail if an earlier release admitted what is now too large."""
    with open_original(runtime, image) as source, suppress(TooLarge):
        return decode(source, side, crop, image.page)
    return decode(io.BytesIO(thumbnail_of(runtime, image)), side, crop)


def preview_of(runtime: Runtime, image: ImageFile) -> bytes:
    """Make a screen-sized JPEG of an image, with no metadata. It is not stored."""
    return thumbnail(decode_stored(runtime, image, _PREVIEW_SHORTER), _PREVIEW_LONGER)


def preview_scale(width: int, height: int) -> float:
    """Compute the factor by which the preview shrinks a picture of this size."""
    return min(1, _PREVIEW_SHORTER / min(width, height), _PREVIEW_LONGER / max(width, height))
