"""Finding the images that a folder's new files may be: shelved ones, and those that left another folder."""

from contextlib import suppress

from likelens.app.runtime import Runtime
from likelens.app.services.imports import folders
from likelens.app.services.imports.plan import Known, MoveCandidates, Passed
from likelens.app.services.imports.scan import stamps_within
from likelens.app.storage.queries.collections import Collection
from likelens.core.errors import LikelensError


def find_move_candidates(
    runtime: Runtime, collection: Collection, folder: folders.Folder, sizes: set[int]
) -> MoveCandidates:
    """Of other folders, only files with one of `sizes` are looked for."""
    with runtime.database.read() as connection:
        others = [each for each in folders.known_folders(connection, collection) if each.id != folder.id]
        soft_deleted_here = folders.soft_deleted_images(connection, folder)
        soft_deleted_elsewhere = [
            image for each in others for image in folders.soft_deleted_images(connection, each)
        ]
    images: list[Known] = []
    skipped_files: dict[bytes, Passed] = {}
    for other in others:
        with runtime.database.read() as connection:
            known = [image for image in folders.known_images(connection, other) if image.file_size in sizes]
            passed = {
                p: e for p, e in folders.passed_files(connection, other).items() if e.stamp.file_size in sizes
            }
        if known or passed:
            with suppress(LikelensError):  # a bucket that cannot be listed keeps its images
                stamp_of = stamps_within(other.root, runtime.settings)
                images += [image for image in known if not stamp_of(image.path)]
                skipped_files |= {other.root + b"/" + p: e for p, e in passed.items() if not stamp_of(p)}
    return MoveCandidates(images, skipped_files, soft_deleted_here, soft_deleted_elsewhere)
