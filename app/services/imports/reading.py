"""Reading a folder's new and changed files on all cores, and storing them in a batch each second."""

import io
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, NamedTuple, TypeAlias, TypeVar

import numpy as np

from likelens.app.runtime import Runtime
from likelens.app.services.garbage import storing_files
from likelens.app.services.images.descriptions import described_file
from likelens.app.services.images.pictures import (
    Extracted,
    UnreadablePage,
    drive_failure,
    hash_of,
    read_pages,
)
from likelens.app.services.images.swapping import wait_for_swap
from likelens.app.services.images.uploads import new_id
from likelens.app.services.imports.planning.folders import file_columns, undelete
from likelens.app.services.imports.planning.moves import retire_images
from likelens.app.services.imports.planning.pages import deleted_pages, find_earlier_images
from likelens.app.services.imports.planning.scan import is_within_any, real_path
from likelens.app.services.imports.ray_reading import on_ray
from likelens.app.settings import Settings
from likelens.app.storage.database import Connection
from likelens.app.storage.files.roots import FileStat, open_within
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.folders import (
    Folder,
    ImportedImage,
    SkippedFile,
    add_skipped,
    unchanged_keys,
)
from likelens.app.storage.queries.content.image_writes import put_images
from likelens.app.storage.queries.content.images import image_rows
from likelens.app.storage.queries.content.pages import set_unreadable_pages
from likelens.core.errors import BadInput, MissingDecoder, NotAPicture
from likelens.core.features.catalogue import Extractor
from likelens.core.images.readers.table import SUFFIXES
from likelens.core.tabular.paths import join_path
from likelens.core.threads import on_all_cores

Item = TypeVar("Item")

_SECRETS_NOT_SENT = ("database_url", "admin_key", "qdrant_api_key")


@dataclass(frozen=True)
class Source:
    """A folder whose files can be opened, here or on a Ray node."""

    folder: Folder
    confined_to: Sequence[bytes] | None
    settings: Settings

    def open(self, path: bytes) -> BinaryIO:
        """Open a file. A link may have taken its place since the scan, so what was opened is checked again."""
        with ExitStack() as on_failure:
            file = on_failure.enter_context(open_within(self.folder.root, path, self.settings))
            if self.confined_to is not None:
                real = real_path(join_path(self.folder.root, path))
                is_same_file = os.path.samestat(os.fstat(file.fileno()), os.lstat(real))
                if not (is_same_file and is_within_any(real, self.confined_to)):
                    raise OSError(0, "a link leads outside the folders that may be imported")
            on_failure.pop_all()
        return file

    def hashes(self, paths: list[bytes], report: Callable[[int, int], None]) -> dict[bytes, str | None]:
        """Hash files on all cores. One that cannot be read gives None."""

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


class TemporaryFailure(NamedTuple):
    """A file that cannot be read now. Unlike a `SkippedFile`, it is tried again by the next import."""

    reason: str


Outcome: TypeAlias = list[Extracted | UnreadablePage] | SkippedFile | TemporaryFailure


class Batch(NamedTuple):
    """What one transaction of an import has done."""

    added: int
    updated: int
    removed: int
    """Images whose path another picture has taken."""
    skipped: dict[bytes, str | None]
    """The reason is None for a file that is no picture and is not named like one."""
    files: int
    with_pages: dict[bytes, str]
    """The hashes of those that have pages."""


def read_file(extractor: Extractor, source: Source, path: bytes, stat: FileStat) -> Outcome:
    """Extract one file's features, or say why that cannot be done."""
    suffix = os.fsdecode(path[path.rfind(b".") :]).lower()
    try:
        with source.open(path) as file:
            pages = list(read_pages(extractor, file))
    except OSError as error:
        return TemporaryFailure(f"The file cannot be read: {error.strerror}.")
    except MemoryError:
        return TemporaryFailure("There is too little free memory to read the picture.")
    except MissingDecoder as error:
        return TemporaryFailure(str(error))
    except BadInput as error:
        if cause := drive_failure(error):
            return TemporaryFailure(f"The file cannot be read: {cause.strerror}.")
        is_other_file = isinstance(error, NotAPicture) and suffix not in SUFFIXES
        return SkippedFile(stat, None if is_other_file else str(error))
    unread = [each for each in pages if isinstance(each, UnreadablePage)]
    return SkippedFile(stat, str(unread[0].error)) if len(unread) == len(pages) else pages


def _read_with_path(
    source: Source, extractor: Extractor, file: tuple[bytes, FileStat]
) -> tuple[bytes, Outcome]:
    return file[0], read_file(extractor, source, *file)


def read_files(
    runtime: Runtime,
    collection: Collection,
    source: Source,
    stats: Mapping[bytes, FileStat],
    to_read: Mapping[bytes, Sequence[ImportedImage]],
    ray: str | None,
) -> Iterator[Batch]:
    """Read and store files, here or on the Ray cluster at the address `ray`. Gives each batch once committed."""
    files = [(path, stats[path]) for path in to_read]
    if ray:
        for_nodes = replace(
            source, settings=source.settings.model_copy(update=dict.fromkeys(_SECRETS_NOT_SENT))
        )
        outcomes = on_ray(ray, collection, partial(_read_with_path, for_nodes), files)
    else:
        outcomes = on_all_cores(partial(_read_with_path, source, runtime.extractor(collection)), files)
    for batch in _batch_by_time(outcomes):
        yield _store(runtime, collection, source.folder, stats, to_read, dict(batch))


@contextmanager
def _writing_with_thumbnails(runtime: Runtime, pictures: list[Extracted]) -> Iterator[Connection]:
    """Store the thumbnails, and then open the transaction that writes their images."""
    with storing_files(runtime, {picture.thumbnail_name for picture in pictures}) as pending:
        for picture in pictures:  # one that is there may be from an earlier release's decoding
            runtime.blobs.put("thumbnails", picture.thumbnail_name, io.BytesIO(picture.thumbnail))
        with runtime.database.write() as connection:
            yield connection
            pending.release(connection)


def _store(
    runtime: Runtime,
    collection: Collection,
    folder: Folder,
    stats: Mapping[bytes, FileStat],
    earlier: Mapping[bytes, Sequence[ImportedImage]],
    outcomes: Mapping[bytes, Outcome],
) -> Batch:
    read = {path: each for path, each in outcomes.items() if isinstance(each, list)}
    pictures = {
        (p, each.page): each for p, pages in read.items() for each in pages if isinstance(each, Extracted)
    }
    with_pages = {path: picture.sha256 for (path, page), picture in pictures.items() if page}
    planned = find_earlier_images(runtime, pictures, earlier)
    deleted = deleted_pages(runtime, collection, with_pages, earlier)
    pictures = {place: each for place, each in pictures.items() if place in planned or place not in deleted}
    unreadable = {
        sha256: {each.page: str(each.error) for each in read[path] if isinstance(each, UnreadablePage)}
        for path, sha256 in with_pages.items()
    }
    wait_for_swap(runtime, collection)
    with _writing_with_thumbnails(runtime, list(pictures.values())) as connection:
        add_skipped(
            connection, folder, [(p, each) for p, each in outcomes.items() if isinstance(each, SkippedFile)]
        )
        set_unreadable_pages(connection, collection, unreadable)
        kept = {image.key for image in planned.values()}
        replaced = [image for path in read for image in earlier[path] if image.key not in kept]
        changed = {image.key for each in earlier.values() for image in each} if replaced else set()
        removed = retire_images(connection, collection, replaced, changed) if replaced else 0
        unchanged = unchanged_keys(connection, list(planned.values()))
        undeleted = undelete(connection, collection, unchanged)
        before = image_rows(connection, unchanged)
        rows = []
        for (path, page), picture in pictures.items():
            old = before.get(planned[path, page].key) if (path, page) in planned else None
            row = picture.columns | file_columns(folder, path, stats[path], picture.file_info, old)
            row |= described_file(row, picture, old)
            row["id"] = old.id if old else new_id()
            rows.append(row)
        vectors = np.array([picture.vector for picture in pictures.values()])
        details = [picture.details for picture in pictures.values()]
        updated = len(put_images(connection, collection, rows, vectors, details)) - undeleted if rows else 0
    skipped = {path: each.reason for path, each in outcomes.items() if not isinstance(each, list)}
    return Batch(len(pictures) - updated, updated, removed, skipped, len(outcomes), with_pages)


def _batch_by_time(items: Iterator[Item]) -> Iterator[list[Item]]:
    """Gather the items of each second, up to 1,000."""
    batch, due = [], time.monotonic() + 1
    for item in items:
        batch.append(item)
        if time.monotonic() >= due or len(batch) == 1_000:
            yield batch
            batch, due = [], time.monotonic() + 1
    if batch:
        yield batch
