"""Finding the images whose descriptions have to be read."""

from collections.abc import Iterator

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import DELETED, Collection, with_each_lens
from likelens.app.storage.queries.content.folders import Folder
from likelens.app.storage.queries.content.images import PRESENT
from likelens.app.storage.tables import UNDESCRIBED_UPLOAD, collections, images


def sidecar_stamps(
    connection: Connection, folder: Folder, *, of_all: bool
) -> Iterator[tuple[int, bytes, int | None, bool]]:
    """Read the key, path and stamp of a folder's images, and whether each has a description.

    Unless `of_all`, those are left out that have a description and had no sidecar.
    """
    is_described = images.c.description.is_not(None)
    select = sa.select(*images.c["key", "path", "sidecar_stamp"], is_described)
    select = select.where(images.c.folder_id == folder.id, PRESENT)
    if not of_all:
        select = select.where(~is_described | images.c.sidecar_stamp.is_not(None))
    return map(tuple, connection.execute(select))


def undescribed_uploads(connection: Connection, limit: int) -> tuple[Collection | None, dict[int, str]]:
    """Find a collection with uploads that have no description, and the hashes of some of them, by key."""
    select = sa.select(*images.c["collection_id", "key", "sha256"]).where(UNDESCRIBED_UPLOAD)
    select = select.join(collections).where(~collections.c.name.startswith(DELETED))
    rows = connection.execute(select.order_by(images.c.collection_id).limit(limit)).all()
    for collection in with_each_lens(connection) if rows else ():
        if hashes := {key: sha256 for owner, key, sha256 in rows if owner == collection.id}:
            return collection, hashes
    return None, {}
