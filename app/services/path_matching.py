"""Finding imported images by their paths as people write them in tables."""

from collections.abc import Iterable

import sqlalchemy as sa

from likelens.app.storage.collections import Collection
from likelens.app.storage.tables import folders, images
from likelens.core.paths import match_files


def match_paths(
    connection: sa.Connection, collection: Collection, written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """`match_files` over the collection's imported images."""
    select = sa.select(images.c.key, folders.c.root, images.c.path).join(folders)
    known = connection.execute(select.where(images.c.collection_id == collection.id))
    return match_files(((key, folder, path) for key, folder, path in known), written, root)
