"""Registering the folders that a collection reads in place, and keeping their images' locations up to date."""

import glob
import os
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from likelens.app.services.images.uploads import new_id
from likelens.app.services.imports.planning.scan import normal_pattern
from likelens.app.storage.database import Connection
from likelens.app.storage.files.roots import FileStat, is_bucket
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import folders as queries
from likelens.app.storage.queries.content.folders import Folder
from likelens.app.storage.queries.content.image_writes import (
    ImageColumns,
    edit_images,
    purge_images,
    undelete_images,
)
from likelens.app.storage.queries.content.images import ImageRow, image_rows, known_keys
from likelens.core.tabular.paths import is_within, join_path, shown_path


def register_folder(
    connection: Connection, collection: Collection, root: bytes, exclude: Sequence[str] | None
) -> Folder:
    """Find or add the folder that an import of `root` scans.

    A file belongs to one folder only: a known folder stands for those inside it, and a new one absorbs them.
    Patterns are remembered until others are given, also when the folder moves.
    """
    known = queries.list_folders(connection, collection)
    if folder := next((each for each in known if is_within(root, each.root)), None):
        if exclude is not None and list(exclude) != folder.exclude:
            return queries.set_exclude(connection, folder, list(exclude))
        return folder
    inner = [each for each in known if is_within(each.root, root)]
    if exclude is None:
        earlier = inner + [each for each in known if _has_moved_to(connection, each, root)]
        exclude = [pattern for each in earlier for pattern in each.exclude]
        for each in inner:  # a path within it is now longer
            prefix = glob.escape(shown_path(each.root[len(root) :].strip(b"/")))
            exclude += [f"{prefix}/{path}" for path in map(normal_pattern, each.exclude) if path]
    folder = queries.insert_folder(connection, collection, root, list(exclude))
    for each in inner:
        _absorb(connection, collection, folder, each)
    return folder


def _absorb(connection: Connection, collection: Collection, outer: Folder, inner: Folder) -> None:
    """Give the images and skipped files of `inner` to `outer`, and delete it."""
    prefix = inner.root[len(outer.root) :].strip(b"/") + b"/"
    moves = {i.key: (prefix + i.path, i.stat) for i in queries.imported_images(connection, inner)}
    move_images(connection, collection, outer, moves)
    soft_deleted = queries.soft_deleted_images(connection, inner)
    edits = {i.key: ImageColumns(folder_id=outer.id, path=prefix + i.path) for i in soft_deleted}
    edit_images(connection, collection, edits)
    skipped = queries.skipped_in(connection, inner)
    queries.add_skipped(connection, outer, [(prefix + path, file) for path, file in skipped])
    queries.delete_folder_if_unused(connection, inner)


def is_available(folder: Folder) -> bool:
    """Tell whether a folder is there and not empty. If not, it may have been renamed, or mounted elsewhere."""
    if is_bucket(folder.root):
        return True
    try:
        with os.scandir(folder.root) as entries:
            return any(entries)
    except OSError:
        return False


def _has_moved_to(connection: Connection, folder: Folder, root: bytes) -> bool:
    sample = queries.imported_images(connection, folder, limit=20)
    found = sum(os.path.lexists(join_path(root, image.path)) for image in sample)
    return 2 * found > len(sample) and not is_available(folder)


def undelete(connection: Connection, collection: Collection, keys: Iterable[int]) -> int:
    """Bring back those of these images that are soft-deleted, and count them.

    One gets a new id if another image, such as an upload, has taken its own.
    """
    ids = queries.soft_deleted_ids(connection, keys)
    owners = {id: key for key, id in ids.items()} | known_keys(connection, collection, list(ids.values()))
    free_ids = {key: id if owners[id] == key else new_id() for key, id in ids.items()}
    undelete_images(connection, collection, free_ids)
    return len(ids)


def purge_soft_deleted(connection: Connection, folder: Folder, unread: Container[bytes]) -> None:
    """Delete a folder's soft-deleted images for good, but for those whose files are there, though `unread`."""
    images = queries.soft_deleted_images(connection, folder)
    purge_images(connection, [image.key for image in images if image.path not in unread])


def move_images(
    connection: Connection,
    collection: Collection,
    folder: Folder,
    moves: Mapping[int, tuple[bytes, FileStat]],
) -> None:
    """Point images, by key, to other files with the same bytes."""
    edits = {
        key: file_columns(folder, *moves[key], row.file_info or {}, row)
        for key, row in image_rows(connection, moves).items()
    }
    edit_images(connection, collection, edits)


def file_columns(
    folder: Folder, path: bytes, stat: FileStat, file_info: dict[str, Any], before: ImageRow | None
) -> ImageColumns:
    """Build the columns that say where an imported image's file is.

    Its metadata is the file info with the path, overlaid by what users had set or removed `before`.
    """
    shown = shown_path(path)
    where = {"path": shown, "folder": shown.rpartition("/")[0]}
    metadata = file_info = where | file_info | where
    if before and before.file_info is not None:
        automatic, removed = before.file_info.items(), before.file_info.keys() - before.metadata.keys()
        edited = {name: value for name, value in before.metadata.items() if (name, value) not in automatic}
        metadata = {name: value for name, value in file_info.items() if name not in removed} | edited
    return ImageColumns(
        folder_id=folder.id,
        path=path,
        file_size=stat.file_size,
        modified_ns=stat.modified_ns,
        file_info=file_info,
        metadata=metadata,
    )
