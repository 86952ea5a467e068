"""Groups of exact and near copies, and the groups that users have dismissed."""

from collections.abc import Mapping, Sequence
from itertools import chain

from likelens.app.runtime import Runtime
from likelens.app.schemas.images import DuplicateGroup, DuplicateList, ImageInfo
from likelens.app.services.images.copies import Groups, current_groups, groups_among
from likelens.app.services.images.management import sources_of
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.duplicates import add_dismissal, dismissals_of
from likelens.app.storage.queries.images import ImageRow, image_rows, keys_of
from likelens.core.errors import BadInput


def list_duplicates(
    runtime: Runtime, name: str, limit: int, after: int = 0, *, with_source: bool = False
) -> DuplicateList:
    """List a page of the groups that were not dismissed, from the cursor `after` on."""
    with current_groups(runtime, name) as (connection, found):
        groups = _undismissed(connection, found)
        rest = [group for group in groups if group[0] > after]
        rows = image_rows(connection, chain.from_iterable(rest[:limit]))
        sources = sources_of(connection, rows) if with_source else {}
    return DuplicateList(
        groups=[_describe([rows[key] for key in group], sources) for group in rest[:limit]],
        total=len(groups),
        next_cursor=str(rest[limit - 1][0]) if len(rest) > limit else None,
    )


def dismiss(runtime: Runtime, name: str, ids: Sequence[str]) -> None:
    """Keep a group out of the list of duplicates, until a further copy joins it."""
    if len(set(ids)) < 2:
        raise BadInput("Give the ids of a group: at least two different images.")
    with runtime.database.write() as connection:
        add_dismissal(connection, keys_of(connection, find_collection(connection, name), ids))


def first_copies(runtime: Runtime, keys: Sequence[int]) -> set[int]:
    """Find those of `keys` that are no copy of an earlier one."""
    with runtime.database.read() as connection:
        groups = _undismissed(connection, groups_among(connection, keys))
    position = {key: at for at, key in enumerate(keys)}
    return set(keys) - {key for group in groups for key in sorted(group, key=position.__getitem__)[1:]}


def _undismissed(connection: Connection, groups: Groups) -> Groups:
    dismissed = dismissals_of(connection, chain.from_iterable(groups)) if groups else {}
    return [group for group in groups if not set.intersection(*(dismissed[key] for key in group))]


def _describe(rows: list[ImageRow], sources: Mapping[int, str | None]) -> DuplicateGroup:
    def size(row: ImageRow) -> tuple[int, int]:
        info = row.file_info or {}
        return info["width"] * info["height"], info["file_size"]

    return DuplicateGroup(
        exact=len({row.sha256 for row in rows}) == 1,
        images=[
            ImageInfo(id=row.id, metadata=row.metadata, file=row.file_info, source=sources.get(row.key))
            for row in sorted(rows, key=size, reverse=True)
        ],
    )
