"""Finding imported images by their paths as people write them in tables."""

from collections.abc import Iterable, Iterator

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.folders import imported_paths
from likelens.core.tabular.paths import is_within, join_path, match_files


def match_paths(
    connection: Connection, collection: Collection, written: Iterable[str], root: bytes | None = None
) -> dict[str, list[int]]:
    """Run `match_files` over the collection's imported images. `root` may lie inside an imported folder."""

    def known() -> Iterator[tuple[int | None, bytes, bytes]]:
        for key, folder, path in imported_paths(connection, collection):
            yield key, folder, path
            if root and root != folder and is_within(whole := join_path(folder, path), root):
                yield key, root, whole[len(root) :]

    return match_files(known(), written, root)
