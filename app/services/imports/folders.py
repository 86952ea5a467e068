"""What the database knows of the folders that a collection reads in place."""

import os
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from likelens.app.services.images.uploads import new_id
from likelens.app.services.imports.plan import Known, Passed
from likelens.app.services.imports.scan import Stamp
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import is_bucket
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import PRESENT, edit_images, known_keys, rows_of, undelete_images
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import folders, images, skipped_files
from likelens.core.tabular.paths import is_within, shown_path

_KNOWN = sa.select(*(images.c[name] for name in Known._fields))


class Folder(NamedTuple):
    id: int
    root: bytes
    exclude: list[str]


def register_folder(
    connection: sa.Connection, collection: Collection, root: bytes, exclude: Sequence[str] | None
) -> Folder:
    """A file belongs to one folder only: a known folder stands for those inside it, and a new one takes them over.

    Patterns are remembered until others are given, also when the folder moves.
    """
    known = known_folders(connection, collection)
    if folder := next((each for each in known if is_within(root, each.root)), None):
        if exclude is not None and list(exclude) != folder.exclude:
            connection.execute(folders.update().filter_by(id=folder.id).values(exclude=list(exclude)))
            return folder._replace(exclude=list(exclude))
        return folder
    inner = [each for each in known if is_within(each.root, root)]
    if exclude is None:
        earlier = inner + [each for each in known if _has_moved_to(connection, each, root)]
        exclude = [pattern for each in earlier for pattern in each.exclude]
    patterns = list(exclude)
    insert = folders.insert().values(collection_id=collection.id, root=root, exclude=patterns)
    folder = Folder(connection.execute(insert.returning(folders.c.id)).scalar_one(), root, patterns)
    for each in inner:
        prefix = each.root[len(root) :].strip(b"/") + b"/"
        moves = {i.key: (prefix + i.path, Stamp(*i[-2:])) for i in known_images(connection, each)}
        move_images(connection, collection, folder, moves)
        shelved = {
            i.key: {"folder_id": folder.id, "path": prefix + i.path}
            for i in soft_deleted_images(connection, each)
        }
        edit_images(connection, collection, shelved)
        passed = {prefix + path: entry for path, entry in passed_files(connection, each).items()}
        pass_over(connection, folder, passed)
        connection.execute(folders.delete().filter_by(id=each.id))
    return folder


def known_images(connection: sa.Connection, folder: Folder) -> list[Known]:
    return list(map(Known._make, connection.execute(_KNOWN.filter_by(folder_id=folder.id).where(PRESENT))))


def soft_deleted_images(connection: sa.Connection, folder: Folder) -> list[Known]:
    """Those that left the collection when their files went, the latest last."""
    select = _KNOWN.filter_by(folder_id=folder.id).where(~PRESENT).order_by(images.c.change)
    return list(map(Known._make, connection.execute(select)))


def bring_back(connection: sa.Connection, collection: Collection, keys: Sequence[int]) -> int:
    """Unshelve those of these images that are shelved, and count them. An upload may have taken one's id."""
    select = sa.select(images.c.id, images.c.key, PRESENT).where(in_list(images.c.key, keys))
    rows = [(id, key) for id, key, is_present in connection.execute(select) if not is_present]
    owners = dict(rows) | known_keys(connection, collection, [id for id, _ in rows])
    undelete_images(connection, collection, {key: id if owners[id] == key else new_id() for id, key in rows})
    return len(rows)


def as_planned(connection: sa.Connection, planned: Sequence[Known]) -> set[int]:
    """The keys of those that still stand for the same file. An upload may have replaced one since."""
    select = sa.select(images.c.key, images.c.sha256, images.c.path)
    now = set(
        map(tuple, connection.execute(select.where(in_list(images.c.key, (image.key for image in planned)))))
    )
    return {image.key for image in planned if (image.key, image.sha256, image.path) in now}


def purge_soft_deleted(connection: sa.Connection, folder: Folder, unread: Container[bytes]) -> None:
    """All but those whose files are there, though `unread`."""
    keys = (image.key for image in soft_deleted_images(connection, folder) if image.path not in unread)
    connection.execute(images.delete().where(in_list(images.c.key, keys)))


def is_there(folder: Folder) -> bool:
    """One that is gone or empty may have been renamed, or mounted elsewhere."""
    if is_bucket(folder.root):
        return True
    try:
        with os.scandir(folder.root) as entries:
            return any(entries)
    except OSError:
        return False


def _has_moved_to(connection: sa.Connection, folder: Folder, root: bytes) -> bool:
    some = connection.scalars(
        sa.select(images.c.path).filter_by(folder_id=folder.id).where(PRESENT).limit(20)
    ).all()
    found = sum(os.path.lexists(root + b"/" + path) for path in some)
    return 2 * found > len(some) and not is_there(folder)


def forget_if_unused(connection: sa.Connection, folder: Folder) -> None:
    if not connection.scalar(sa.select(images.c.key).filter_by(folder_id=folder.id).limit(1)):
        connection.execute(folders.delete().filter_by(id=folder.id))


def passed_files(connection: sa.Connection, folder: Folder) -> dict[bytes, Passed]:
    rows = connection.execute(sa.select(skipped_files).filter_by(folder_id=folder.id))
    return {row.path: Passed(Stamp(row.file_size, row.modified_ns), row.reason) for row in rows}


def pass_over(connection: sa.Connection, folder: Folder, files: Mapping[bytes, Passed]) -> None:
    if files:
        rows = [
            {"folder_id": folder.id, "path": path, "reason": reason, **stamp._asdict()}
            for path, (stamp, reason) in files.items()
        ]
        connection.execute(skipped_files.insert(), rows)


def forget_passed(connection: sa.Connection, folder: Folder, paths: Sequence[bytes]) -> None:
    for chunk in chunks(paths, 10_000):  # bytes, which `in_list` cannot take
        connection.execute(
            skipped_files.delete().filter_by(folder_id=folder.id).where(skipped_files.c.path.in_(chunk))
        )


def move_images(
    connection: sa.Connection,
    collection: Collection,
    folder: Folder,
    moves: Mapping[int, tuple[bytes, Stamp]],
) -> None:
    """Give images, by key, another file with the same bytes."""
    before = rows_of(connection, list(moves), images.c.metadata, images.c.file_info)
    edits = {key: placed(folder, *moves[key], row.file_info, row) for key, row in before.items()}
    edit_images(connection, collection, edits)


def placed(
    folder: Folder, path: bytes, stamp: Stamp, file_info: dict[str, Any], before: Any | None
) -> dict[str, Any]:
    """The columns of an imported image. Its metadata is its file's file_info, under what users had set `before`."""
    shown = shown_path(path)
    where = {"path": shown, "folder": shown.rpartition("/")[0]}
    own, removed = {}, set()
    if before is not None:
        own = {
            name: value
            for name, value in before.metadata.items()
            if (name, value) not in before.file_info.items()
        }
        removed = before.file_info.keys() - before.metadata.keys()
    file_info = where | file_info | where
    metadata = {name: value for name, value in file_info.items() if name not in removed} | own
    return {
        "folder_id": folder.id,
        "path": path,
        **stamp._asdict(),
        "file_info": file_info,
        "metadata": metadata,
    }


def known_folders(connection: sa.Connection, collection: Collection) -> list[Folder]:
    select = sa.select(folders.c.id, folders.c.root, folders.c.exclude).filter_by(collection_id=collection.id)
    return list(map(Folder._make, connection.execute(select)))
