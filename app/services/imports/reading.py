"""Reading a folder's new and changed files on all cores, and storing them a second's worth at a time."""

import errno
import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.services.garbage import announce_blobs
from likelens.app.services.images.pictures import Reading, hash_of, read_picture
from likelens.app.services.images.uploads import new_id
from likelens.app.services.imports import folders
from likelens.app.services.imports.plan import Known, Passed
from likelens.app.services.imports.ray_reading import on_ray
from likelens.app.services.imports.scan import Stamp, is_among
from likelens.app.settings import Settings
from likelens.app.storage.files.roots import open_within
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import put_images, rows_of
from likelens.app.storage.tables import images
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import Extractor
from likelens.core.images.decode import SUFFIXES
from likelens.core.threads import on_all_cores

Item = TypeVar("Item")

_OWN_SECRETS = ("database_url", "admin_key", "qdrant_api_key")
_RAW_SUFFIXES = frozenset([".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"])


@dataclass(frozen=True)
class Source:
    folder: folders.Folder
    confined_to: Sequence[bytes] | None
    settings: Settings

    def open(self, path: bytes) -> BinaryIO:
        """A link may have taken the file's place since the scan, so what was opened is checked again."""
        place = self.folder.root + b"/" + path
        with ExitStack() as on_failure:
            file = on_failure.enter_context(open_within(self.folder.root, path, self.settings))
            if self.confined_to is not None:
                real = os.path.realpath(place)
                is_that = os.path.samestat(os.fstat(file.fileno()), os.lstat(real))
                if not (is_that and is_among(real, self.confined_to)):
                    raise OSError(0, "a link leads outside the folders that may be imported")
            on_failure.pop_all()
        return file

    def hashes(self, paths: list[bytes], report: Callable[[int, int], None]) -> dict[bytes, str | None]:
        def hash_file(path: bytes) -> str | None:
            try:
                with self.open(path) as file:
                    return hash_of(file)
            except OSError:
                return None  # reading it will say why

        hashes: dict[bytes, str | None] = {}
        for path, sha256 in zip(paths, on_all_cores(hash_file, paths), strict=True):
            hashes[path] = sha256
            report(len(hashes), len(paths))
        return hashes


class Batch(NamedTuple):
    added: int
    updated: int
    skipped: dict[bytes, str | None]
    """The reason is None for a file that is no picture and is not named like one."""


def read_file(extractor: Extractor, source: Source, path: bytes, stamp: Stamp) -> Reading | Passed | str:
    """A bare reason is not remembered, because the file may be readable next time."""
    if _suffix(path) in _RAW_SUFFIXES:  # some would open, as the tiny preview inside them
        return Passed(stamp, "Camera RAW files are not read. Export them as JPEG or TIFF.")
    try:
        with source.open(path) as file:
            return read_picture(extractor, file)
    except OSError as error:
        return f"The file cannot be read: {error.strerror}."
    except BadInput as error:
        cause = error.__cause__  # a damaged file can make a decoder seek to nowhere; a drive can fail
        if isinstance(cause, OSError) and cause.errno not in (None, errno.EINVAL):
            return f"The file cannot be read: {cause.strerror}."
        if "likelens[" in str(error):  # it only lacks an extra
            return str(error)
        return Passed(stamp, str(error) if _suffix(path) in SUFFIXES else None)


def _read_named(
    source: Source, extractor: Extractor, file: tuple[bytes, Stamp]
) -> tuple[bytes, Reading | Passed | str]:
    return file[0], read_file(extractor, source, *file)


def read_files(
    runtime: Runtime,
    collection: Collection,
    source: Source,
    stamps: dict[bytes, Stamp],
    to_read: dict[bytes, Known | None],
    ray: str | None,
) -> Iterator[Batch]:
    """On this machine's cores, or on the Ray cluster at that address. Gives each batch once it is committed."""
    files = [(path, stamps[path]) for path in to_read]
    if ray:
        for_nodes = source.settings.model_copy(update=dict.fromkeys(_OWN_SECRETS))
        outcomes = on_ray(ray, collection, partial(_read_named, replace(source, settings=for_nodes)), files)
    else:
        outcomes = on_all_cores(partial(_read_named, source, runtime.extractor(collection)), files)
    for batch in _a_second_of(outcomes):
        readings = {path: outcome for path, outcome in batch if isinstance(outcome, Reading)}
        refused = {path: outcome for path, outcome in batch if isinstance(outcome, Passed)}
        updated = _store(runtime, collection, source.folder, stamps, to_read, readings, refused)
        skipped: dict[bytes, str | None] = {path: why for path, why in batch if isinstance(why, str)}
        yield Batch(len(readings) - updated, updated, skipped | {p: e.reason for p, e in refused.items()})


def _store(
    runtime: Runtime,
    collection: Collection,
    folder: folders.Folder,
    stamps: dict[bytes, Stamp],
    earlier: dict[bytes, Known | None],
    readings: dict[bytes, Reading],
    refused: dict[bytes, Passed],
) -> int:
    """Gives the number of images that were replaced."""

    def store_thumbnails() -> None:
        for reading in readings.values():
            if not runtime.blobs.has("thumbnails", reading.columns["sha256"]):
                runtime.blobs.put("thumbnails", reading.columns["sha256"], io.BytesIO(reading.thumbnail))

    if readings:
        announce_blobs(runtime, [reading.columns["sha256"] for reading in readings.values()])
    store_thumbnails()
    with runtime.database.write() as connection:
        store_thumbnails()  # a sweep may have come between
        folders.pass_over(connection, folder, refused)
        planned = {path: image for path in readings if (image := earlier[path])}
        same = folders.as_planned(connection, list(planned.values()))
        keys = {path: image.key for path, image in planned.items() if image.key in same}
        returned = folders.bring_back(connection, collection, list(keys.values()))
        before = rows_of(connection, list(keys.values()), images.c.id, images.c.metadata, images.c.file_info)
        rows = []
        for path, reading in readings.items():
            old = before.get(keys.get(path, -1))
            place = folders.placed(folder, path, stamps[path], reading.columns["file_info"], old)
            rows.append({"id": old.id if old else new_id(), **reading.columns, **place})
        vectors = np.array([reading.vector for reading in readings.values()])
        return len(put_images(connection, collection, rows, vectors)) - returned if rows else 0


def _a_second_of(items: Iterator[Item]) -> Iterator[list[Item]]:
    batch, due = [], time.monotonic() + 1
    for item in items:
        batch.append(item)
        if time.monotonic() >= due or len(batch) == 1_000:
            yield batch
            batch, due = [], time.monotonic() + 1
    if batch:
        yield batch


def _suffix(path: bytes) -> str:
    return os.fsdecode(path[path.rfind(b".") :]).lower()
