"""Following files that moved between folders, came back, or were moved by copying and then deleting."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress

from likelens.app.runtime import Runtime
from likelens.app.services.images.descriptions import is_edited
from likelens.app.services.imports.planning.folders import file_columns
from likelens.app.services.imports.planning.plan import MoveCandidates
from likelens.app.services.imports.planning.scan import stat_lookup
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import folders as queries
from likelens.app.storage.queries.content.folders import Folder, ImportedImage, Skip
from likelens.app.storage.queries.content.image_writes import edit_images, remove_images, soft_delete_images
from likelens.app.storage.queries.content.images import image_rows
from likelens.core.errors import LikelensError
from likelens.core.tabular.paths import join_path


def find_move_candidates(
    runtime: Runtime, collection: Collection, folder: Folder, sizes: set[int]
) -> MoveCandidates:
    """Find what a folder's new files may have been before. Of other folders, only files of these `sizes` count."""
    with runtime.database.read() as connection:
        others = [each for each in queries.list_folders(connection, collection) if each.id != folder.id]
        here = queries.soft_deleted_images(connection, folder)
        elsewhere = [image for each in others for image in queries.soft_deleted_images(connection, each)]
    images: list[ImportedImage] = []
    files: list[Skip] = []
    for other in others:
        with runtime.database.read() as connection:
            known = [i for i in queries.imported_images(connection, other) if i.file_size in sizes]
            skipped = [(p, f) for p, f in queries.skipped_in(connection, other) if f.stat.file_size in sizes]
        if known or skipped:
            with suppress(LikelensError):  # a bucket that cannot be listed keeps its images
                stat_of = stat_lookup(other.root, runtime.settings)
                images += [image for image in known if not stat_of(image.path)]
                files += [(join_path(other.root, path), f) for path, f in skipped if stat_of(path) != f.stat]
    return MoveCandidates(images, files, here, elsewhere)


def retire_images(
    connection: Connection, collection: Collection, gone: Sequence[ImportedImage], changed: Container[int]
) -> int:
    """Soft-delete the images whose files are gone, unless they can take over a copy's file, and count them."""
    keys = queries.unchanged_keys(connection, gone)
    keys -= _take_over_copies(connection, collection, [i for i in gone if i.key in keys], changed)
    return soft_delete_images(connection, collection, sorted(keys))


def _take_over_copies(
    connection: Connection, collection: Collection, gone: Sequence[ImportedImage], changed: Container[int]
) -> set[int]:
    """Let each image whose file is gone, and which users have worked on, take the file of a later, untouched copy.

    Returns the keys of those that did. The copies' own images are deleted. `changed` holds the keys of all images
    whose files are gone or have changed, which are no copies any more.
    """
    alike = queries.imported_with_hashes(connection, collection, {image.sha256 for image in gone})
    copies = [image for image in alike if image.key not in changed]
    if not copies:
        return set()
    rows = image_rows(connection, (image.key for image in alike))
    worked_on = queries.referenced_keys(connection, collection, rows.keys())
    worked_on.update(key for key, row in rows.items() if is_edited(row))
    untouched: dict[tuple[str, int | None], list[ImportedImage]] = defaultdict(list)
    for copy in copies:
        if copy.key not in worked_on:
            untouched[copy.sha256, copy.page].append(copy)
    edits, taken = {}, []
    for image in sorted(gone):
        if (
            image.key in worked_on
            and (free := untouched[image.sha256, image.page])
            and free[-1].key > image.key
        ):
            copy, row = free.pop(), rows[image.key]
            taken.append(copy.key)
            edits[image.key] = file_columns(alike[copy], copy.path, copy.stat, row.file_info or {}, row)
    remove_images(connection, collection, taken, files_gone=True)
    edit_images(connection, collection, edits)
    return set(edits)
