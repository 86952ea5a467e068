"""An image's bytes: reading a file into what is stored of it, and finding its original and thumbnail again."""

import hashlib
import io
import os
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, BinaryIO

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.places import open_within
from likelens.app.storage.database import Row
from likelens.app.storage.images import PRESENT
from likelens.app.storage.locks import Busy
from likelens.app.storage.statements import among
from likelens.app.storage.tables import folders, images, loose_blobs
from likelens.core.arrays import Vector
from likelens.core.errors import Unavailable
from likelens.core.features.catalogue import Extractor
from likelens.core.images.decode import decode, thumbnail
from likelens.core.images.fingerprint import fingerprint

LOCATED = sa.select(
    images.c.key, images.c.id, images.c.sha256, images.c.media_type, images.c.path, folders.c.root
).outerjoin(folders, folders.c.id == images.c.folder_id)
"""Selects what `open_original` and `thumbnail_of` need."""

_THUMBNAIL_SOURCE_SIDE = 256
_UPLOAD_SECONDS = 3_600


@dataclass(frozen=True)
class Reading:
    vector: Vector
    thumbnail: bytes
    columns: dict[str, Any]
    """Of the table `images`: sha256, media_type, fingerprint and facts."""


def hash_of(source: BinaryIO) -> str:
    source.seek(0)
    digest = hashlib.sha256()
    while block := source.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()


def read_picture(extractor: Extractor, source: BinaryIO) -> Reading:
    picture = decode(source, extractor.side)
    facts = {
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
        "facts": {name: value for name, value in facts.items() if value is not None},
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


def announce_blobs(runtime: Runtime, hashes: Iterable[str]) -> None:
    """Call this before storing files for images, so that a sweep removes them if their images never come."""
    with runtime.database.jot() as connection:
        due = time.time() + _UPLOAD_SECONDS
        connection.execute(loose_blobs.insert(), [{"sha256": sha256, "due": due} for sha256 in hashes])


def files_kept(runtime: Runtime, *, wait: bool = True) -> AbstractContextManager[None]:
    """While this is held, no sweep removes a file, so those of an earlier snapshot can still be read."""
    return runtime.lock("files", wait=wait)


def sweep_blobs(runtime: Runtime) -> None:
    """Remove the files that no image uses."""
    due = sa.select(loose_blobs).where(loose_blobs.c.due <= time.time()).limit(500)
    while True:
        with runtime.database.read() as connection:
            if not (loose := connection.execute(due).all()):
                return
        with runtime.database.write() as connection:
            if not remove_unused(runtime, connection, {row.sha256 for row in loose}):
                return
            connection.execute(loose_blobs.delete().where(among(loose_blobs.c.id, (row.id for row in loose))))


def remove_unused(runtime: Runtime, connection: sa.Connection, hashes: set[str]) -> bool:
    """False if files are being kept just now. It writes no row, so it works on a full disk.

    The caller holds the writers' turn, in which an upload also makes sure of its files, so the two cannot cross.
    """
    try:
        with files_kept(runtime, wait=False):
            pass
    except Busy:
        return False
    users = sa.select(images.c.sha256, images.c.path.is_(None)).where(among(images.c.sha256, hashes))
    used = connection.execute(users.where(PRESENT).distinct()).all()
    for sha256 in hashes - {sha256 for sha256, uploaded in used if uploaded}:
        runtime.blobs.remove("originals", sha256)
    for sha256 in hashes - {sha256 for sha256, _ in used}:
        runtime.blobs.remove("thumbnails", sha256)
    return True


def sweep_after_write(runtime: Runtime) -> None:
    """The write is committed, so trouble here must not make its call fail. The worker sweeps later."""
    with suppress(Unavailable, OSError):
        sweep_blobs(runtime)
