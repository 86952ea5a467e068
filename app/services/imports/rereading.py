"""Finding unchanged files to read again: those that an earlier release read otherwise or not at all, and retries."""

from collections.abc import Callable, Container
from contextlib import suppress

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.images.descriptions import own_fields
from likelens.app.services.images.pictures import open_original
from likelens.app.services.images.uploads import Upload, upload_pictures
from likelens.app.services.imports.planning.plan import Plan
from likelens.app.services.imports.planning.scan import Listing
from likelens.app.services.imports.reading import Source
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import folders as queries
from likelens.app.storage.queries.content.folders import ImportedImage, Skip
from likelens.app.storage.queries.content.image_writes import mark_current
from likelens.app.storage.queries.content.images import ImageFile, image_rows, outdated_files
from likelens.app.storage.queries.content.pages import forget_skipped_pages, skipped_pages_of
from likelens.core.descriptions.fields import NAMES
from likelens.core.images.changes import decodes_differently, is_newly_read
from likelens.core.keywords.terms import FILE_NAME
from likelens.core.threads import on_all_cores


def review_skipped(runtime: Runtime, source: Source, listing: Listing, skipped: list[Skip]) -> list[Skip]:
    """Give a folder's skipped files, without those that an earlier release refused or did not know."""

    def is_worth_reading(skip: Skip) -> bool | None:
        path, file = skip
        if file.reason:
            return True
        with suppress(OSError):
            if listing.files.get(path) == file.stat:
                with source.open(path) as opened:
                    return is_newly_read(opened)
        return None

    old = [skip for skip in skipped if skip[1].outdated]
    verdicts = zip(old, on_all_cores(is_worth_reading, old), strict=True)
    if not (decided := {skip: verdict for skip, verdict in verdicts if verdict is not None}):
        return skipped
    kept = [(path, file._replace(outdated=None)) for (path, file), is_read in decided.items() if not is_read]
    with runtime.database.write() as connection:
        queries.delete_skipped(connection, source.folder, decided.keys())
        queries.add_skipped(connection, source.folder, kept)
    return [skip for skip in skipped if skip not in decided] + kept


def to_read_again(
    runtime: Runtime,
    collection: Collection,
    source: Source,
    listing: Listing,
    plan: Plan,
    retry: bool,
    report: Callable[[int, int], None],
) -> tuple[dict[bytes, list[ImportedImage]], int]:
    """Find the unchanged files that now decode otherwise, or with `retry` lack pages; and count renewed uploads."""
    keys, uploads = _review_images(
        runtime, collection, source, listing, plan.to_read.keys() | plan.skipped_files.keys(), report
    )
    again: dict[bytes, list[ImportedImage]] = {}
    if keys or retry:
        with runtime.database.write() as connection:
            images = queries.imported_images(connection, source.folder)
            images = [i for i in images if listing.files.get(i.path) == i.stat and i.path not in plan.to_read]
            incomplete = skipped_pages_of(
                connection, collection, {i.sha256 for i in images if retry and i.page}
            )
            forget_skipped_pages(connection, collection, incomplete)
        for image in images:
            if image.key in keys or image.sha256 in incomplete:
                again.setdefault(image.path, []).append(image)
    return again, uploads


def _review_images(
    runtime: Runtime,
    collection: Collection,
    source: Source,
    listing: Listing,
    being_read: Container[bytes],
    report: Callable[[int, int], None],
) -> tuple[set[int], int]:
    """Find the keys of a folder's images whose files now decode otherwise.

    The collection's uploads have no other occasion, so such ones are stored again here, and counted.
    """

    def is_at_hand(image: ImageFile) -> bool:
        if (file := image.source) is None:
            return True
        is_in_place = file.root == source.folder.root and listing.files.get(file.path) == file.stat
        return is_in_place and file.path not in being_read

    def differs(image: ImageFile) -> bool | None:
        with (
            suppress(OSError, NotFound),
            source.open(image.source.path) if image.source else open_original(runtime, image) as file,
        ):
            return decodes_differently(file)
        return None

    with runtime.database.read() as connection:
        images = list(filter(is_at_hand, outdated_files(connection, collection)))
    changed, done = list[ImageFile](), 0
    for some in chunks(images, 500):
        verdicts = list(zip(some, on_all_cores(differs, some), strict=True))
        changed += [image for image, verdict in verdicts if verdict]
        with runtime.database.write() as connection:
            mark_current(connection, [image.key for image, verdict in verdicts if verdict is False])
        report(done := done + len(some), len(images))
    uploads = sum(_store_again(runtime, collection, image) for image in changed if image.source is None)
    return {image.key for image in changed if image.source}, uploads


def _store_again(runtime: Runtime, collection: Collection, image: ImageFile) -> bool:
    """Upload an image's own original under its id, unless somebody changes the image meanwhile."""
    with runtime.database.read() as connection:
        row = image_rows(connection, [image.key]).get(image.key)
    if row is None or row.sha256 != image.sha256:
        return False
    with suppress(NotFound, Conflict), open_original(runtime, image) as file:
        own = {name: row.metadata.get(name) for name in own_fields(row)}
        others = {name: value for name, value in row.metadata.items() if name not in NAMES}
        upload = Upload(file, row.id, others | own, (row.file_info or {}).get(FILE_NAME), only_over=row)
        if not isinstance(upload_pictures(runtime, collection.name, [upload])[0], Exception):
            return True
        with runtime.database.write() as connection:  # it stays as it was first read
            mark_current(connection, [image.key])
    return False
