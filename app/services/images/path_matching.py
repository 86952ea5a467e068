"""Finding imported images by their paths as people write them in tables."""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.tables import folders, images
from likelens.core.tabular.paths import is_within, match_files


def match_paths(
    connection: sa.Connection, collection: Collection, written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """`match_files` over the collection's imported images. `root` may lie inside an imported folder."""

    def placed(key: int, folder: bytes, path: bytes) -> Iterator[tuple[int, bytes, bytes]]:
        yield key, folder, path
        if root and root != folder and is_within(whole := folder.rstrip(b"/") + b"/" + path, root):
            yield key, root, whole[len(root) :]

    select = sa.select(images.c.key, folders.c.root, images.c.path).join(folders)
    known = connection.execute(select.where(images.c.collection_id == collection.id))
    return match_files((each for image in known for each in placed(*image)), written, root)
