"""Bringing a collection into step with a folder. Files are read in place, and never changed."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from likelens.app.errors import Conflict, Forbidden, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import sweep_after_write
from likelens.app.services.imports import folders
from likelens.app.services.imports.move_candidates import find_move_candidates
from likelens.app.services.imports.moved_copies import take_over_copies
from likelens.app.services.imports.plan import Passed, Plan, make_plan
from likelens.app.services.imports.reading import Source, read_files
from likelens.app.services.imports.scan import Listing, is_among, scan_bucket, scan_folder
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import Place, bucket_at, is_bucket, root_of
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import FeaturesChanged, soft_delete_images
from likelens.core.tabular.paths import is_within, shown_path

log = logging.getLogger(__name__)

Report = Callable[[int, int], None]
"""Told how many files have been read, and of how many."""


@dataclass(frozen=True)
class ImportOptions:
    exclude: Sequence[str] | None = None
    """None keeps the patterns of the last import."""
    prune: bool = False
    """Delete for good what is kept of files that are not there, even when it looks as if a drive were away."""
    retry: bool = False
    """Also open the files that were skipped or deleted before and have not changed."""
    confined_to: Sequence[Path] | None = None
    ray: str | None = None
    """The address of a Ray cluster to read the files on."""


@dataclass
class ImportSummary:
    folder: str = ""
    """The one that was looked at: the one given, or a known one that it lies in."""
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


def require_folder(folder: Place) -> None:
    if isinstance(folder, Path) and not folder.is_dir():
        raise NotFound(f"There is no folder {str(folder)!r}. Is its drive connected? Nothing was changed.")


def import_folder(
    runtime: Runtime,
    name: str,
    folder: Place,
    options: ImportOptions,
    report: Report = lambda done, total: None,
) -> ImportSummary:
    """Work is committed every second, so it is searchable at once and a later run goes on from there."""
    summary, collection = ImportSummary(), runtime.collection(name)
    lock = f"import-{collection.uid}"
    with ExitStack() as turn:
        try:
            turn.enter_context(runtime.lock(lock, wait=False))
        except Busy:
            log.warning("Waiting for another import into %s to end.", name)
            turn.enter_context(runtime.lock(lock))
        try:
            _import(runtime, runtime.collection_again(collection), folder, options, report, summary)
        except FeaturesChanged:
            summary = replace(summary, skipped=[], ignored=0)
            earlier = summary.added + summary.updated + summary.moved
            _import(runtime, runtime.collection_again(collection), folder, options, report, summary)
            summary.unchanged = max(0, summary.unchanged - earlier)
    sweep_after_write(runtime)
    summary.skipped.sort(key=lambda entry: entry["path"])
    return summary


def _import(
    runtime: Runtime,
    collection: Collection,
    given: Place,
    options: ImportOptions,
    report: Report,
    summary: ImportSummary,
) -> None:
    collection.require_pictures()
    root = root_of(given)
    confined_to = None if options.confined_to is None else [bytes(p.resolve()) for p in options.confined_to]
    with runtime.database.read() as connection:
        is_known = any(each.root == root for each in folders.known_folders(connection, collection))
    if not (options.prune and is_known):  # which is how a folder that is gone for good is given up
        require_folder(given)
    with runtime.database.write() as connection:
        folder = folders.register_folder(connection, collection, root, options.exclude)
        if confined_to is not None and not is_among(folder.root, confined_to):
            raise Forbidden(
                "The folder is imported as a part of one that is not within LIKELENS_IMPORT_ROOTS."
            )
        if folder.root != root and (options.prune or options.exclude is not None):
            whole = shown_path(folder.root) if confined_to is None else "one that it lies in"
            raise Conflict(
                f"The folder is imported as a part of {whole}, and patterns and pruning hold for all of that. "
                "Give them with that folder. Nothing was changed."
            )
    summary.folder = shown_path(folder.root)
    source = Source(folder, confined_to, runtime.settings)
    if is_bucket(folder.root):
        listing = scan_bucket(bucket_at(folder.root, runtime.settings), folder.exclude)
    else:
        listing = scan_folder(folder.root, folder.exclude, _own_data(runtime, folder.root), confined_to)
    with runtime.database.snapshot() as connection:
        known = folders.known_images(connection, folder)
        passed = folders.passed_files(connection, folder)
    plan = make_plan(
        listing,
        known,
        passed,
        partial(find_move_candidates, runtime, collection, folder),
        partial(source.hashes, report=report),
        prune=options.prune,
        retry=options.retry,
    )
    for path, reason in (listing.unreadable | {p: e.reason for p, e in plan.skipped_files.items()}).items():
        summary.skip(path, reason)
    _rearrange(runtime, collection, folder, listing, plan, passed, prune=options.prune)
    own_keys = {image.key for image in known} if plan.found_again or plan.to_read else set()
    moved = sum(path != image.path or image.key not in own_keys for path, image in plan.found_again.items())
    summary.moved += moved
    summary.removed += len(plan.gone)
    summary.unchanged, summary.missing = plan.unchanged + len(plan.found_again) - moved, len(plan.missing)
    unread = {*listing.unreadable, *plan.skipped_files}
    if plan.to_read:
        done = 0
        report(done, len(plan.to_read))
        for batch in read_files(runtime, collection, source, listing.files, plan.to_read, options.ray):
            summary.added += batch.added
            summary.updated += batch.updated
            for path, reason in batch.skipped.items():
                summary.skip(path, reason)
                unread.add(path)
            done += batch.added + batch.updated + len(batch.skipped)
            report(done, len(plan.to_read))
    if options.prune:  # only now, when those whose files have come back are off the shelf
        with runtime.database.write() as connection:
            folders.purge_soft_deleted(connection, folder, unread)
    if options.prune or moved or any(image and image.key not in own_keys for image in plan.to_read.values()):
        _forget_vacated(runtime, collection)


def _forget_vacated(runtime: Runtime, collection: Collection) -> None:
    """Folders that are gone, and of which no image is left."""
    with runtime.database.read() as connection:
        known = folders.known_folders(connection, collection)
    for folder in known:
        if not folders.is_there(folder):
            with runtime.database.write() as connection:
                folders.forget_if_unused(connection, folder)


def _own_data(runtime: Runtime, root: bytes) -> list[bytes]:
    """What must not be imported. People also keep their pictures inside the data folder."""
    data = bytes(runtime.data_dir)
    stores = (b"originals", b"thumbnails", b"orphans", b"index", b"locks")
    return [b"/".join((data, name)) for name in stores] if is_within(root, data) else [data]


def _rearrange(
    runtime: Runtime,
    collection: Collection,
    folder: folders.Folder,
    listing: Listing,
    plan: Plan,
    passed: dict[bytes, Passed],
    *,
    prune: bool,
) -> None:
    """All that needs no picture to be read. A file whose image was deleted stays out if it comes back."""
    followed = {path: entry for path, entry in plan.skipped_files.items() if passed.get(path) != entry}
    outdated = [p for p in passed if plan.skipped_files.get(p) != passed[p] and (prune or p in listing.files)]
    if plan.found_again or followed or outdated:
        with runtime.database.write() as connection:  # at once, because files may have swapped names
            same = folders.as_planned(connection, list(plan.found_again.values()))
            moves = {
                i.key: (path, listing.files[path]) for path, i in plan.found_again.items() if i.key in same
            }
            folders.move_images(connection, collection, folder, moves)
            folders.forget_passed(connection, folder, outdated)
            folders.pass_over(connection, folder, followed)
    unsettled = {image.key for image in (*plan.gone, *plan.missing, *plan.to_read.values()) if image}
    for chunk in chunks(plan.gone, 2_000):
        with runtime.database.write() as connection:
            gone = folders.as_planned(connection, chunk)
            gone -= take_over_copies(connection, collection, gone, unsettled)
            soft_delete_images(connection, collection, sorted(gone))
