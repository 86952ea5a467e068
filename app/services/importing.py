"""Bringing a collection into step with a folder. Files are read in place, and never changed."""

import io
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services import folders
from likelens.app.services.folder_plan import Known, Plan, make_plan
from likelens.app.services.folder_scan import Listing, Stamp, scan_folder
from likelens.app.services.path_matching import shown_path
from likelens.app.services.pictures import (
    Reading,
    announce_blobs,
    hash_of,
    on_all_cores,
    open_file,
    read_picture,
    sweep_blobs,
)
from likelens.app.services.uploads import new_id
from likelens.app.storage.collections import Collection
from likelens.app.storage.database import chunks
from likelens.app.storage.images import FeaturesChanged, put_images, remove_images, rows_of
from likelens.app.storage.tables import images
from likelens.core.errors import BadInput
from likelens.core.images.decode import SUFFIXES

Item = TypeVar("Item")
Report = Callable[[int, int], None]
"""Told how many files have been read, and of how many."""

_RAW_SUFFIXES = frozenset([".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"])


@dataclass(frozen=True)
class ImportOptions:
    exclude: Sequence[str] | None = None
    """None keeps the patterns of the last import."""
    prune: bool = False
    """Remove missing files' images even when it looks as if a drive were away."""
    retry: bool = False
    """Also open the files that were skipped or deleted before and have not changed."""
    confined_to: Sequence[Path] | None = None


@dataclass
class ImportSummary:
    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    missing: int = 0
    ignored: int = 0
    """Files that are no pictures and are not named like ones, and those whose image was deleted."""
    skipped: list[dict[str, str]] = field(default_factory=list)

    def skip(self, path: bytes, reason: str | None) -> None:
        if reason is None:
            self.ignored += 1
        else:
            self.skipped.append({"path": shown_path(path), "reason": reason})


def require_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise NotFound(f"There is no folder {str(folder)!r}. Is its drive connected? Nothing was changed.")


def import_folder(
    runtime: Runtime,
    name: str,
    folder: Path,
    options: ImportOptions,
    report: Report = lambda done, total: None,
) -> ImportSummary:
    """Work is committed every second, so it is searchable at once and a later run goes on from there."""
    require_folder(folder)
    summary = ImportSummary()
    with FileLock(runtime.data_dir / "locks" / f"import-{runtime.collection(name).uid}"):
        try:
            _import(runtime, runtime.collection(name), folder, options, report, summary)
        except FeaturesChanged:
            summary = ImportSummary(added=summary.added, updated=summary.updated)
            _import(runtime, runtime.collection(name), folder, options, report, summary)
    sweep_blobs(runtime)
    summary.skipped.sort(key=lambda entry: entry["path"])
    return summary


def _import(
    runtime: Runtime,
    collection: Collection,
    root: Path,
    options: ImportOptions,
    report: Report,
    summary: ImportSummary,
) -> None:
    collection.require_pictures()
    with runtime.database.write() as connection:
        folder = folders.register_folder(connection, collection, bytes(root.resolve()), options.exclude)
    confined_to = None if options.confined_to is None else [bytes(p.resolve()) for p in options.confined_to]
    listing = scan_folder(folder.root, folder.exclude, bytes(runtime.data_dir), confined_to)
    with runtime.database.snapshot() as connection:
        known = folders.known_images(connection, folder)
        strays = folders.stray_images(connection, collection, folder)
        passed = folders.passed_files(connection, folder)

    def hash_file(path: bytes) -> str | None:
        try:
            with open_file(folder.root + b"/" + path) as source:
                return hash_of(source)
        except OSError:
            return None  # reading it will say why

    def hash_files(paths: list[bytes]) -> dict[bytes, str | None]:
        hashes: dict[bytes, str | None] = {}
        for path, sha256 in zip(paths, on_all_cores(hash_file, paths), strict=True):
            hashes[path] = sha256
            report(len(hashes), len(paths))
        return hashes

    still = {
        p: stamp for p, (stamp, _) in passed.items() if not options.retry and listing.files.get(p) == stamp
    }
    plan = make_plan(listing, known, strays, still, hash_files, prune=options.prune)
    for path, reason in (listing.unreadable | listing.refused | {p: passed[p][1] for p in still}).items():
        summary.skip(path, reason)
    outdated = [path for path in passed if path not in still and (path in listing.files or not plan.missing)]
    _rearrange(runtime, collection, folder, listing, plan, outdated, summary)
    if plan.to_read:
        _read_files(runtime, collection, folder, listing, plan.to_read, report, summary)


def _rearrange(
    runtime: Runtime,
    collection: Collection,
    folder: folders.Folder,
    listing: Listing,
    plan: Plan,
    outdated: list[bytes],
    summary: ImportSummary,
) -> None:
    """All that needs no picture to be read."""
    moves = {image.key: (path, listing.files[path]) for path, image in plan.found_again.items()}
    if moves or outdated:
        with runtime.database.write() as connection:  # at once, because files may have swapped names
            folders.move_images(connection, collection, folder, moves)
            folders.forget_passed(connection, folder, outdated)
    for chunk in chunks([image.key for image in plan.gone], 2_000):
        with runtime.database.write() as connection:
            remove_images(connection, collection, chunk, files_gone=True)
    summary.moved = sum(path != image.path for path, image in plan.found_again.items())
    summary.unchanged = plan.unchanged + len(moves) - summary.moved
    summary.removed, summary.missing = len(plan.gone), len(plan.missing)


def _read_files(
    runtime: Runtime,
    collection: Collection,
    folder: folders.Folder,
    listing: Listing,
    to_read: dict[bytes, Known | None],
    report: Report,
    summary: ImportSummary,
) -> None:
    extractor = runtime.extractor(collection)

    def read(path: bytes) -> tuple[bytes, Reading | BadInput | OSError]:
        if _suffix(path) in _RAW_SUFFIXES:  # some would open, as the tiny preview inside them
            return path, BadInput("Camera RAW files are not read. Export them as JPEG or TIFF.")
        try:
            with open_file(folder.root + b"/" + path) as source:
                return path, read_picture(extractor, source)
        except (BadInput, OSError) as error:
            return path, error.with_traceback(None)

    done = 0
    report(done, len(to_read))
    for batch in _a_second_of(on_all_cores(read, to_read)):
        readings, refused = {}, {}
        for path, outcome in batch:
            if isinstance(outcome, Reading):
                readings[path] = outcome
            elif isinstance(outcome, OSError):  # not remembered: it may be readable next time
                summary.skip(path, f"The file cannot be read: {outcome.strerror}.")
            else:
                reason = str(outcome) if _suffix(path) in SUFFIXES | _RAW_SUFFIXES else None
                summary.skip(path, reason)
                if "likelens[" not in str(outcome):  # nor is a file that only lacks an extra
                    refused[path] = (listing.files[path], reason)
        replaced = _store(runtime, collection, folder, listing.files, to_read, readings, refused)
        summary.added += len(readings) - replaced
        summary.updated += replaced
        done += len(batch)
        report(done, len(to_read))


def _store(
    runtime: Runtime,
    collection: Collection,
    folder: folders.Folder,
    stamps: dict[bytes, Stamp],
    earlier: dict[bytes, Known | None],
    readings: dict[bytes, Reading],
    refused: dict[bytes, tuple[Stamp, str | None]],
) -> int:
    """Gives the number of images that were replaced."""
    if readings:
        announce_blobs(runtime, [reading.columns["sha256"] for reading in readings.values()])
    for reading in readings.values():
        runtime.blobs.put("thumbnails", reading.columns["sha256"], io.BytesIO(reading.thumbnail))
    with runtime.database.write() as connection:
        folders.pass_over(connection, folder, refused)
        keys = {path: image.key for path in readings if (image := earlier[path])}
        before = rows_of(connection, list(keys.values()), images.c.id, images.c.metadata, images.c.facts)
        rows = []
        for path, reading in readings.items():
            old = before.get(keys.get(path, -1))
            place = folders.placed(folder, path, stamps[path], reading.columns["facts"], old)
            rows.append({"id": old.id if old else new_id(), **reading.columns, **place})
        vectors = np.array([reading.vector for reading in readings.values()])
        return len(put_images(connection, collection, rows, vectors)) if rows else 0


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
