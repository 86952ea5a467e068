"""Groups of exact and near copies, and the groups that users have dismissed."""

import secrets
from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from likelens.app.runtime import Runtime
from likelens.app.schemas.images import DuplicateGroup, DuplicateList, ImageInfo
from likelens.app.services.images.copies import current_groups, groups_among
from likelens.app.storage.database import Row
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.images import keys_of, rows_of
from likelens.app.storage.tables import dismissals, images
from likelens.core.errors import BadInput


def list_duplicates(runtime: Runtime, name: str, limit: int, after: int = 0) -> DuplicateList:
    with current_groups(runtime, name) as (connection, found):
        groups = _undismissed(
            connection, found, images.c.collection_id == find_collection(connection, name).id
        )
        rest = [group for group in groups if group[0] > after]
        columns = (images.c.id, images.c.metadata, images.c.file_info, images.c.sha256)
        rows = rows_of(connection, [key for group in rest[:limit] for key in group], *columns)
    return DuplicateList(
        groups=[_described([rows[key] for key in group]) for group in rest[:limit]],
        total=len(groups),
        next_cursor=str(rest[limit - 1][0]) if len(rest) > limit else None,
    )


def dismiss(runtime: Runtime, name: str, ids: Sequence[str]) -> None:
    """The group stays out of the list, unless a further copy joins it."""
    if len(set(ids)) < 2:
        raise BadInput("Give the ids of a group: at least two different images.")
    with runtime.database.write() as connection:
        keys = set(keys_of(connection, find_collection(connection, name), ids))
        group_id = secrets.token_hex(8)
        connection.execute(dismissals.insert(), [{"image_key": key, "group_id": group_id} for key in keys])


def first_copies(runtime: Runtime, keys: Sequence[int]) -> set[int]:
    """Those of `keys` that are no copy of an earlier one."""
    with runtime.database.read() as connection:
        groups = _undismissed(connection, groups_among(connection, keys), sa.true())
    place = {key: at for at, key in enumerate(keys)}
    return set(keys) - {key for group in groups for key in sorted(group, key=place.__getitem__)[1:]}


def _undismissed(
    connection: sa.Connection, groups: list[list[int]], among: sa.ColumnElement[bool]
) -> list[list[int]]:
    dismissed: dict[int, set[str]] = defaultdict(set)
    for key, group_id in (
        connection.execute(sa.select(dismissals).join(images).where(among)) if groups else ()
    ):
        dismissed[key].add(group_id)
    return [
        group
        for group in groups
        if group[0] not in dismissed or not set.intersection(*(dismissed[key] for key in group))
    ]


def _described(rows: list[Row]) -> DuplicateGroup:
    rows.sort(
        key=lambda row: (-row.file_info["width"] * row.file_info["height"], -row.file_info["file_size"])
    )
    return DuplicateGroup(
        exact=len({row.sha256 for row in rows}) == 1,
        images=[ImageInfo(id=row.id, metadata=row.metadata, file=row.file_info) for row in rows],
    )
