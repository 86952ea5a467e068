"""The part of `check` that compares images with their originals and thumbnails."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import get_args

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.check.findings import Fault, Finding
from likelens.app.services.garbage import register_pending_files, removing_files
from likelens.app.services.images.pictures import FileChanged, hash_of, open_original, thumbnail_of
from likelens.app.services.imports.importing import Report
from likelens.app.services.imports.planning.scan import stat_lookup
from likelens.app.storage.database import chunks
from likelens.app.storage.files.blobs import Kind, write_atomically
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.folders import list_folders
from likelens.app.storage.queries.content.garbage import candidate_hashes, hashes_in_use
from likelens.app.storage.queries.content.images import ImageFile, files_after, image_files
from likelens.core.errors import BadInput
from likelens.core.images.decode import decode
from likelens.core.tabular.paths import shown_path
from likelens.core.threads import on_all_cores

_ORPHANS = "orphans"
_STORED_NAME = re.compile(r"[0-9a-f]{64}(-[0-9]+)?")


@dataclass
class FileCounts:
    """What `file_findings` has looked at."""

    images: int = 0
    changed: int = 0
    """Imported files that have changed or gone, which their owner may well have intended."""


def file_findings(
    runtime: Runtime, collection: Collection, counts: FileCounts, report: Report, *, quick: bool
) -> Iterator[Finding]:
    """Verify each image's original and thumbnail.

    Reading files takes long, so it holds no snapshot; instead, what looks wrong is examined a second time.
    """
    if not collection.holds_pictures:
        counts.images = collection.size
        return

    lookup_in = cache(partial(stat_lookup, settings=runtime.settings))
    with runtime.database.read() as connection:
        folders = list_folders(connection, collection)
    for folder in folders:
        lookup_in(folder.root)  # or each thread would list a bucket

    def examine(image: ImageFile) -> tuple[bool, list[Finding]]:
        source = image.source
        has_changed = source is not None and lookup_in(source.root)(source.path) != source.stat
        found: list[Finding] = []
        if not has_changed and (detail := _original_fault(runtime, image, quick)):
            orphan = runtime.data_dir / _ORPHANS / image.sha256
            fix = partial(_recover_orphan, runtime, orphan) if source is None and orphan.exists() else None
            found.append((Fault("original", collection.name, image.id, detail), fix))
        if not _has_thumbnail(runtime, image, quick):
            fault = Fault("thumbnail", collection.name, image.id, "Its thumbnail is missing or damaged.")
            found.append((fault, partial(_rebuild_thumbnail, runtime, image)))
        return has_changed, found

    def examine_twice(image: ImageFile) -> tuple[bool, list[Finding]]:
        has_changed, found = examine(image)
        if not found:
            return has_changed, found
        with runtime.database.read() as connection:
            now = image_files(connection, [image.key]).get(image.key)
        return examine(image) if now == image else (False, [])

    for has_changed, found in on_all_cores(examine_twice, _all_files(runtime, collection)):
        counts.images += 1
        counts.changed += has_changed
        report(min(counts.images, collection.size), max(collection.size, 1))
        yield from found


def _all_files(runtime: Runtime, collection: Collection) -> Iterator[ImageFile]:
    after = ""
    while True:
        with runtime.database.read() as connection:
            if not (page := files_after(connection, collection, after, 1_000)):
                return
        yield from page
        after = page[-1].id


def _original_fault(runtime: Runtime, image: ImageFile, quick: bool) -> str | None:
    if image.source is None and not runtime.blobs.has("originals", image.sha256):
        return "Its original is missing. Upload it again, or delete the image."
    if quick:
        return None
    try:
        with open_original(runtime, image) as file:  # which itself verifies an imported file
            if image.source is None and hash_of(file) != image.sha256:
                return "Its original has other bytes than were uploaded. Upload it again."
    except OSError as error:
        return f"Its original cannot be read: {error.strerror}."
    except FileChanged as error:
        return (
            f"Its file {shown_path(error.path)!r} has other bytes, though its size and time are the same. "
            "Put a good copy back, or touch the file and import again."
        )
    except NotFound as error:
        return str(error)
    return None


def _has_thumbnail(runtime: Runtime, image: ImageFile, quick: bool) -> bool:
    try:
        with runtime.blobs.open("thumbnails", image.thumbnail_name) as stored:
            if not quick:
                decode(stored, 8)
    except (OSError, BadInput):
        return False
    return True


def _rebuild_thumbnail(runtime: Runtime, image: ImageFile) -> None:
    runtime.blobs.remove("thumbnails", image.thumbnail_name)
    thumbnail_of(runtime, image)


def _recover_orphan(runtime: Runtime, orphan: Path) -> None:
    """Put back an original that a repair for another database, or for an old copy of this one, has set aside."""
    with orphan.open("rb") as source:
        if hash_of(source) != orphan.name:
            raise NotFound("The copy that was set aside is damaged too.")
        runtime.blobs.put("originals", orphan.name, source)


def orphan_findings(runtime: Runtime) -> Iterator[Finding]:
    """Find stored files that no image uses, and that garbage collection will not look at."""
    with runtime.database.read() as connection:
        candidates = candidate_hashes(connection)
    for kind in get_args(Kind):
        stored = (h for h in runtime.blobs.hashes(kind) if _STORED_NAME.fullmatch(h) and h not in candidates)
        orphans: list[str] = []
        while batch := set(islice(stored, 2_000)):
            with runtime.database.read() as connection:
                batch -= hashes_in_use(connection, kind, batch)
            if batch:
                present = {h for h in _unclaimed(runtime, kind, batch) if runtime.blobs.has(kind, h)}
                orphans += _unclaimed(runtime, kind, present)  # again, as an upload may have begun
        if orphans:
            action = "sets them aside in the folder `orphans`" if kind == "originals" else "removes them"
            detail = f"{len(orphans):,} stored {kind} belong to no image. A repair {action}."
            yield Fault("orphan", None, None, detail), partial(_remove_orphans, runtime, kind, orphans)


def _unclaimed(runtime: Runtime, kind: Kind, hashes: set[str], own_due: float | None = None) -> set[str]:
    with runtime.database.snapshot() as connection:
        candidates = candidate_hashes(connection, hashes, but_due=own_due)
        return hashes - candidates - hashes_in_use(connection, kind, hashes)


def _remove_orphans(runtime: Runtime, kind: Kind, orphans: list[str]) -> None:
    """Remove orphans from the store. Originals are kept aside: the database may be the wrong one, or an old copy."""
    for chunk in map(set, chunks(orphans, 50)):
        pending = register_pending_files(runtime, chunk)
        try:
            with removing_files(runtime):
                for sha256 in _unclaimed(runtime, kind, chunk, pending.due):
                    if kind == "originals":
                        with suppress(FileNotFoundError), runtime.blobs.open(kind, sha256) as source:
                            write_atomically(runtime.data_dir / _ORPHANS / sha256, source, sync=True)
                    runtime.blobs.remove(kind, sha256)
        finally:
            with runtime.database.write() as connection:
                pending.release(connection)
