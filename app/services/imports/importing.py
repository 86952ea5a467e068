"""Synchronising a collection with a folder. Files are read in place, and never changed."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from likelens.app.errors import Conflict, Forbidden, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.garbage import try_collect_garbage
from likelens.app.services.images.descriptions import describe_uploads
from likelens.app.services.imports.describing import describe_files, take_sidecars
from likelens.app.services.imports.planning import folders
from likelens.app.services.imports.planning.moves import find_move_candidates, retire_images
from likelens.app.services.imports.planning.plan import Plan, make_plan
from likelens.app.services.imports.planning.scan import Listing, is_within_any, scan_bucket, scan_folder
from likelens.app.services.imports.reading import Source, read_files
from likelens.app.services.imports.rereading import review_skipped, to_read_again
from likelens.app.services.imports.summary import ImportSummary, SkipReport, report_unread
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import Place, bucket_at, is_bucket, root_of
from likelens.app.storage.locks import Busy
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import folders as queries
from likelens.app.storage.queries.content.folders import Folder, Skip
from likelens.app.storage.queries.content.image_writes import FeaturesChanged
from likelens.core.tabular.paths import is_within, join_path, shown_path

log = logging.getLogger(__name__)

Report = Callable[[int, int], None]
"""A callback for progress: how many items are done, and of how many."""

_DATA_SUBFOLDERS = (b"originals", b"thumbnails", b"orphans", b"index", b"locks")


@dataclass(frozen=True)
class ImportOptions:
    """The options of `import_folder`."""

    exclude: Sequence[str] | None = None
    """None keeps the patterns of the last import."""
    prune: bool = False
    """Delete for good the images of all missing files, even when it looks as if a drive were disconnected."""
    retry: bool = False
    """Also open the files that were skipped or deleted before and have not changed."""
    confined_to: Sequence[Path] | None = None
    """The folders outside of which nothing may be read, not even through a link."""
    ray: str | None = None
    """The address of a Ray cluster to read the files on."""


def require_folder(folder: Place) -> None:
    """Raise `NotFound` for a local folder that is not there."""
    if isinstance(folder, Path) and not folder.is_dir():
        raise NotFound(f"There is no folder {str(folder)!r}. Is its drive connected? Nothing was changed.")


def import_folder(
    runtime: Runtime,
    name: str,
    folder: Place,
    options: ImportOptions,
    report: Report = lambda done, total: None,
) -> ImportSummary:
    """Add, update, move and remove images until a collection matches a folder.

    Work is committed every second, so it is searchable at once, and an interrupted run is resumed by the next.
    """
    summary, collection = ImportSummary(), runtime.collection(name)
    lock = f"import-{collection.uid}"
    with ExitStack() as held:
        try:
            held.enter_context(runtime.lock(lock, wait=False))
        except Busy:
            log.warning("Waiting for another import into %s to end.", name)
            held.enter_context(runtime.lock(lock))
        try:
            _import(runtime, runtime.collection_again(collection), folder, options, report, summary)
        except FeaturesChanged:
            earlier = summary.added + summary.updated + summary.moved
            _import(runtime, runtime.collection_again(collection), folder, options, report, summary)
            summary.unchanged = max(0, summary.unchanged - earlier)
    while describe_uploads(runtime):
        report(0, 1)  # which lets the caller stop it
    try_collect_garbage(runtime)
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
    source = _register(runtime, collection, given, options)
    folder, listing = source.folder, _scan(runtime, source)
    summary.folder, sidecars = shown_path(folder.root), take_sidecars(listing)
    with runtime.database.snapshot() as connection:
        known = queries.imported_images(connection, folder)
        skipped = queries.skipped_in(connection, folder)
    skipped = review_skipped(runtime, source, listing, skipped)
    plan = make_plan(
        listing,
        known,
        skipped,
        partial(find_move_candidates, runtime, collection, folder),
        partial(source.hashes, report=report),
        prune=options.prune,
        retry=options.retry,
    )
    unread = listing.unreadable | {path: file.reason for path, file in plan.skipped_files.items()}
    plan.outdated_skips.update(skip for skip in skipped if skip[0] in sidecars.stats)  # ignored until now
    _apply_moves(runtime, collection, folder, listing, plan, skipped)
    _remove_gone(runtime, collection, plan)
    own_keys = {image.key for image in known} if plan.matched or plan.to_read else set()
    matched = {path: plan.files.images_of([image]) for path, image in plan.matched.items()}
    moved = sum(path != i.path or i.key not in own_keys for path, each in matched.items() for i in each)
    summary.moved += moved
    summary.removed += len(plan.gone)
    summary.unchanged = plan.unchanged + sum(map(len, matched.values())) - moved
    summary.missing = len(plan.missing)
    again, uploads = to_read_again(runtime, collection, source, listing, plan, options.retry, report)
    summary.updated += uploads
    summary.unchanged -= sum(map(len, again.values()))
    with_pages = {i.path: i.sha256 for i in known if i.page and listing.files.get(i.path) == i.stat}
    with_pages |= {path: image.sha256 for path, image in plan.matched.items() if image.page}
    if to_read := plan.to_read | again:
        done = 0
        report(done, len(to_read))
        for batch in read_files(runtime, collection, source, listing.files, to_read, options.ray):
            summary.added += batch.added
            summary.updated += batch.updated
            summary.removed += batch.removed
            unread |= batch.skipped
            with_pages |= batch.with_pages
            report(done := done + batch.files, len(to_read))
    described = describe_files(runtime, collection, source, listing.files, sidecars, report)
    summary.described += len(described.changed - to_read.keys())
    summary.unread_sidecars = [
        SkipReport(path=shown_path(path), reason=reason) for path, reason in sorted(described.unread.items())
    ]
    report_unread(runtime, collection, folder, listing, plan, unread, with_pages, summary)
    if options.prune:  # only now, when the images whose files have come back are undeleted
        with runtime.database.write() as connection:
            folders.purge_soft_deleted(connection, folder, unread)
    if options.prune or moved or any(i.key not in own_keys for each in plan.to_read.values() for i in each):
        _delete_unused_folders(runtime, collection)


def _register(runtime: Runtime, collection: Collection, given: Place, options: ImportOptions) -> Source:
    """Find or add the folder to scan, and check that the options allow it."""
    root = root_of(given)
    confined_to = None if options.confined_to is None else list(map(root_of, options.confined_to))
    with runtime.database.read() as connection:
        is_known = any(each.root == root for each in queries.list_folders(connection, collection))
    if not (options.prune and is_known):  # which is how a folder that is gone for good is removed
        require_folder(given)
    with runtime.database.write() as connection:
        folder = folders.register_folder(connection, collection, root, options.exclude)
        if confined_to is not None and not is_within_any(folder.root, confined_to):
            raise Forbidden(
                "The folder is imported as a part of one that is not within LIKELENS_IMPORT_ROOTS."
            )
        if folder.root != root and (options.prune or options.exclude is not None):
            whole = shown_path(folder.root) if confined_to is None else "one that it lies in"
            raise Conflict(
                f"The folder is imported as a part of {whole}, and patterns and pruning hold for all of that. "
                "Give them with that folder. Nothing was changed."
            )
    return Source(folder, confined_to, runtime.settings)


def _scan(runtime: Runtime, source: Source) -> Listing:
    """List the files, without the service's own. People also keep their pictures inside the data folder."""
    root, exclude, data = source.folder.root, source.folder.exclude, root_of(runtime.data_dir)
    if is_bucket(root):
        return scan_bucket(bucket_at(root, runtime.settings), exclude)
    own_data = [join_path(data, name) for name in _DATA_SUBFOLDERS] if is_within(root, data) else [data]
    return scan_folder(root, exclude, own_data, source.confined_to)


def _apply_moves(
    runtime: Runtime,
    collection: Collection,
    folder: Folder,
    listing: Listing,
    plan: Plan,
    skipped: Sequence[Skip],
) -> None:
    """Store the new paths of images and skipped files. A file whose image was deleted stays out if it comes back."""
    moved = set(plan.skipped_files.items()).difference(skipped)
    if plan.matched or moved or plan.outdated_skips:
        with runtime.database.write() as connection:  # all at once, because files may have swapped names
            targets = {i: path for path, first in plan.matched.items() for i in plan.files.images_of([first])}
            same = queries.unchanged_keys(connection, list(targets))
            moves = {i.key: (path, listing.files[path]) for i, path in targets.items() if i.key in same}
            folders.move_images(connection, collection, folder, moves)
            queries.delete_skipped(connection, folder, plan.outdated_skips)
            queries.add_skipped(connection, folder, moved)


def _remove_gone(runtime: Runtime, collection: Collection, plan: Plan) -> None:
    changed = {image.key for each in (plan.gone, plan.missing, *plan.to_read.values()) for image in each}
    for files in chunks([list(pages) for _, pages in groupby(plan.gone, lambda image: image.path)], 2_000):
        with runtime.database.write() as connection:
            retire_images(connection, collection, list(chain(*files)), changed)


def _delete_unused_folders(runtime: Runtime, collection: Collection) -> None:
    """Forget the folders that are gone, and of which no image is left."""
    with runtime.database.read() as connection:
        known = queries.list_folders(connection, collection)
    for folder in known:
        if not folders.is_available(folder):
            with runtime.database.write() as connection:
                queries.delete_folder_if_unused(connection, folder)
