"""Groups of exact and near copies, and the groups that users have dismissed."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.images import Dismissal, DismissalList, DuplicateGroup, DuplicateList, ImageInfo
from likelens.app.services.duplicates.confirming import area_of
from likelens.app.services.duplicates.copies import Groups, current_groups, descriptors_of, groups_among
from likelens.app.services.images.management import sources_of
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.content.duplicates import (
    add_dismissal,
    delete_dismissal,
    dismissals_after,
    dismissals_of,
)
from likelens.app.storage.queries.content.images import ImageRow, image_rows, keys_of
from likelens.core.arrays import Vector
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
    """Keep a group out of the list of duplicates, for good. A further copy is listed with one of them."""
    if len(set(ids)) < 2:
        raise BadInput("Give the ids of a group: at least two different images.")
    with runtime.database.write() as connection:
        keys = keys_of(connection, find_collection(connection, name), ids)
        dismissed = dismissals_of(connection, keys)
        if not set.intersection(*(dismissed[key] for key in keys)):  # or undoing it would take two calls
            add_dismissal(connection, keys)


def list_dismissals(
    runtime: Runtime, name: str, limit: int, after: str = "", *, with_source: bool = False
) -> DismissalList:
    """List a page of the dismissed groups, from the cursor `after` on."""
    with runtime.database.snapshot() as connection:
        found = list(
            dismissals_after(connection, find_collection(connection, name), after, limit + 1).items()
        )
        rows = image_rows(connection, [key for _, keys in found[:limit] for key in keys])
        sources = sources_of(connection, rows) if with_source else {}
    return DismissalList(
        items=[
            Dismissal(id=id, images=_infos([rows[key] for key in keys], sources))
            for id, keys in found[:limit]
        ],
        next_cursor=found[limit - 1][0] if len(found) > limit else None,
    )


def undo_dismissal(runtime: Runtime, name: str, id: str) -> None:
    """Have a dismissed group listed again."""
    with runtime.room_to_delete(), runtime.database.write() as connection:
        if not delete_dismissal(connection, find_collection(connection, name), id):
            raise NotFound(f"The collection {name!r} has no dismissal {id!r}.")


def first_copies(runtime: Runtime, keys: Sequence[int]) -> set[int]:
    """Find those of `keys` that are no copy of an earlier one."""
    with runtime.database.read() as connection:
        groups = _undismissed(connection, groups_among(runtime, connection, keys))
    position = {key: at for at, key in enumerate(keys)}
    return set(keys) - {key for group in groups for key in sorted(group, key=position.__getitem__)[1:]}


def _undismissed(connection: Connection, groups: Groups) -> Groups:
    """Let one image stand for those of a group that were dismissed together: the one most like the others."""
    dismissed = dismissals_of(connection, chain.from_iterable(groups)) if groups else {}
    listed = []
    for group in groups:
        parts = _dismissed_together(group, dismissed)
        if len(parts) == len(group):
            listed.append(group)
        elif len(parts) > 1:
            points = descriptors_of(connection, group)
            listed.append(sorted(_nearest_to_the_rest(part, points) for part in parts))
    return sorted(listed)


def _dismissed_together(group: list[int], dismissed: Mapping[int, set[str]]) -> Groups:
    """Partition a group into the images that dismissals link, directly or through each other."""
    linked: list[tuple[set[str], list[int]]] = []
    for key in filter(dismissed.get, group):
        ids, keys = set(dismissed[key]), [key]
        for part in [each for each in linked if each[0] & ids]:
            linked.remove(part)
            ids, keys = ids | part[0], part[1] + keys
        linked.append((ids, keys))
    return [keys for _, keys in linked] + [[key] for key in group if not dismissed.get(key)]


def _nearest_to_the_rest(part: list[int], points: Mapping[int, Vector]) -> int:
    present, rest = sorted(points.keys() & part), points.keys() - part
    if len(present) < 2 or not rest:
        return min(present or part)
    others = np.array([points[key] for key in rest])
    return min(present, key=lambda key: np.square(others - points[key]).sum(axis=1).min())


def _describe(rows: list[ImageRow], sources: Mapping[int, str | None]) -> DuplicateGroup:
    contents = {(row.sha256, (row.file_info or {}).get("page")) for row in rows}
    return DuplicateGroup(exact=len(contents) == 1, images=_infos(rows, sources))


def _infos(rows: list[ImageRow], sources: Mapping[int, str | None]) -> list[ImageInfo]:
    def size(row: ImageRow) -> tuple[int, int]:
        return (area_of(row), row.file_info["file_size"]) if row.file_info else (0, 0)

    return [
        ImageInfo(id=row.id, metadata=row.metadata, file=row.file_info, source=sources.get(row.key))
        for row in sorted(rows, key=size, reverse=True)
    ]
