"""Imported folders, with their images and the files that imports skip."""

from collections.abc import Iterable, Iterator, Sequence, Set
from typing import Any, NamedTuple

import sqlalchemy as sa

from likelens.app.storage.database import Connection, chunks
from likelens.app.storage.files.roots import FileStat
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import PRESENT
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import (
    dismissals,
    folders,
    images,
    lenses,
    marks,
    pairs,
    searches,
    skipped_files,
)


class Folder(NamedTuple):
    """A folder, or a prefix of a bucket, that a collection reads in place."""

    id: int
    root: bytes
    exclude: list[str]


class ImportedImage(NamedTuple):
    """An imported image, and its file as it was last seen."""

    key: int
    id: str
    sha256: str
    path: bytes
    file_size: int
    modified_ns: int
    page: int | None = None

    @property
    def stat(self) -> FileStat:
        return FileStat(self.file_size, self.modified_ns)


class SkippedFile(NamedTuple):
    """A file that need not be opened again while it keeps its size and time, wherever it moves."""

    stat: FileStat
    reason: str | None
    """None when there is nothing to report: it is no picture, or its image was deleted."""
    sha256: str | None = None
    """That of a deleted image, whose file stays out under any name. Release 0.2 did not record it."""
    outdated: bool | None = None
    """True if an earlier release skipped it, which read fewer formats."""


Skip = tuple[bytes, SkippedFile]
"""A path and its skipped file. Several deleted files may have had one path, as on two camera cards."""


_IMPORTED = sa.select(*images.c[ImportedImage._fields])


def list_folders(connection: Connection, collection: Collection) -> list[Folder]:
    """List the folders that were imported into a collection."""
    select = sa.select(*folders.c[Folder._fields]).where(folders.c.collection_id == collection.id)
    return list(map(Folder._make, connection.execute(select)))


def insert_folder(connection: Connection, collection: Collection, root: bytes, exclude: list[str]) -> Folder:
    """Add a folder to a collection."""
    insert = folders.insert().values(collection_id=collection.id, root=root, exclude=exclude)
    return Folder(connection.execute(insert.returning(folders.c.id)).scalar_one(), root, exclude)


def set_exclude(connection: Connection, folder: Folder, exclude: list[str]) -> Folder:
    """Replace a folder's patterns of files to leave out."""
    connection.execute(folders.update().filter_by(id=folder.id).values(exclude=exclude))
    return folder._replace(exclude=exclude)


def delete_folder_if_unused(connection: Connection, folder: Folder) -> None:
    """Delete a folder with its skipped files, unless it has an image, even a soft-deleted one."""
    is_used = sa.exists().where(images.c.folder_id == folder.id)
    connection.execute(folders.delete().where(folders.c.id == folder.id, ~is_used))


def imported_images(connection: Connection, folder: Folder, limit: int | None = None) -> list[ImportedImage]:
    """List a folder's images that are not soft-deleted."""
    select = _IMPORTED.where(images.c.folder_id == folder.id, PRESENT).limit(limit)
    return list(map(ImportedImage._make, connection.execute(select)))


def soft_deleted_images(connection: Connection, folder: Folder) -> list[ImportedImage]:
    """List a folder's images that left the collection when their files went, the latest last."""
    select = _IMPORTED.where(images.c.folder_id == folder.id, ~PRESENT).order_by(images.c.change)
    return list(map(ImportedImage._make, connection.execute(select)))


def soft_deleted_ids(connection: Connection, keys: Iterable[int]) -> dict[int, str]:
    """Look up the ids of those of these images that are soft-deleted, by key."""
    select = sa.select(images.c.key, images.c.id, PRESENT).where(in_list(images.c.key, keys))
    return {key: id for key, id, is_present in connection.execute(select) if not is_present}


def appearances(connection: Connection, keys: Iterable[int]) -> dict[int, tuple[bytes, dict[str, Any]]]:
    """Read the fingerprint and the file info of pictures, soft-deleted ones too, by key."""
    select = sa.select(*images.c["key", "fingerprint", "file_info"]).where(in_list(images.c.key, keys))
    return {key: (fingerprint, info) for key, fingerprint, info in connection.execute(select) if fingerprint}


def unchanged_keys(connection: Connection, earlier: Sequence[ImportedImage]) -> set[int]:
    """Find the images that still have the same file. An upload may have replaced one since it was read."""
    select = sa.select(*images.c["key", "sha256", "path"]).where(
        in_list(images.c.key, (i.key for i in earlier))
    )
    now = set(map(tuple, connection.execute(select)))
    return {image.key for image in earlier if (image.key, image.sha256, image.path) in now}


def imported_paths(
    connection: Connection, collection: Collection
) -> Iterator[tuple[int | None, bytes, bytes]]:
    """Read the key, the folder's root and the path of each imported image. A soft-deleted one has no key."""
    select = sa.select(sa.case((PRESENT, images.c.key)), folders.c.root, images.c.path).join_from(
        images, folders
    )
    return map(tuple, connection.execute(select.where(folders.c.collection_id == collection.id)))


def imported_with_hashes(
    connection: Connection, collection: Collection, hashes: Iterable[str]
) -> dict[ImportedImage, Folder]:
    """Find a collection's imported images that have one of these hashes, oldest first, each with its folder."""
    own = {folder.id: folder for folder in list_folders(connection, collection)}
    select = _IMPORTED.add_columns(images.c.folder_id, PRESENT).where(in_list(images.c.sha256, hashes))
    return {  # filtered here, so that SQLite uses the index of hashes
        ImportedImage._make(image): own[folder_id]
        for *image, folder_id, is_present in sorted(map(tuple, connection.execute(select)))
        if is_present and folder_id in own
    }


def referenced_keys(connection: Connection, collection: Collection, keys: Set[int]) -> set[int]:
    """Find those of these images that a mark, a pair, a dismissal or a stored search's query refers to."""
    columns = (marks.c.image_key, pairs.c.first_key, pairs.c.second_key, dismissals.c.image_key)
    found = set(connection.scalars(sa.union(*(sa.select(c).where(in_list(c, keys)) for c in columns))))
    queries = sa.select(searches.c.like_keys, searches.c.unlike_keys).join(lenses)
    for like, unlike in connection.execute(queries.where(lenses.c.collection_id == collection.id)):
        found.update(key for key in like + unlike if key in keys)
    return found


def skipped_in(connection: Connection, folder: Folder) -> list[Skip]:
    """Read a folder's skipped files."""
    rows = connection.execute(sa.select(skipped_files).filter_by(folder_id=folder.id))
    return [
        (r.path, SkippedFile(FileStat(r.file_size, r.modified_ns), r.reason, r.sha256, r.outdated))
        for r in rows
    ]


def add_skipped(connection: Connection, folder: Folder, files: Iterable[Skip]) -> None:
    """Record files that later imports are to skip."""
    rows = [
        {"folder_id": folder.id, "path": path, "reason": reason, "sha256": sha256, "outdated": outdated}
        | stat._asdict()
        for path, (stat, reason, sha256, outdated) in files
    ]
    if rows:
        connection.execute(skipped_files.insert(), rows)


def delete_skipped(connection: Connection, folder: Folder, files: Set[Skip]) -> None:
    """Stop skipping these files."""
    own = skipped_files.delete().filter_by(folder_id=folder.id)
    paths = {path for path, _ in files}
    others = [skip for skip in skipped_in(connection, folder) if skip[0] in paths and skip not in files]
    for chunk in chunks(list(paths), 10_000):  # bytes, which `in_list` cannot take
        connection.execute(own.where(skipped_files.c.path.in_(chunk)))
    add_skipped(connection, folder, others)
