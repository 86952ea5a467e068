"""Images' fingerprints, and the groups of duplicates that users have dismissed."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import by_keys
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import dismissals, images

_FINGERPRINTS = sa.select(images.c.key, images.c.fingerprint).where(images.c.fingerprint.is_not(None))


def fingerprints_of(connection: Connection, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
    """Read the key and fingerprint of each of these images that has one."""
    return map(tuple, connection.execute(by_keys(_FINGERPRINTS, keys)))


def fingerprints_since(
    connection: Connection, collection: Collection, change: int
) -> Iterator[tuple[int, bytes]]:
    """Stream the key and fingerprint of each image that was written after a change."""
    select = _FINGERPRINTS.where(images.c.collection_id == collection.id, images.c.change > change)
    return map(tuple, connection.execute(select.execution_options(yield_per=4_096)))


def add_dismissal(connection: Connection, keys: Iterable[int]) -> None:
    """Record that these images are not duplicates of each other."""
    group_id = secrets.token_hex(8)
    connection.execute(dismissals.insert(), [{"image_key": key, "group_id": group_id} for key in set(keys)])


def dismissals_of(connection: Connection, keys: Iterable[int]) -> dict[int, set[str]]:
    """Look up the ids of the dismissed groups that each image is in. An image in none gives an empty set."""
    found: dict[int, set[str]] = defaultdict(set)
    for key, group_id in connection.execute(
        sa.select(dismissals).where(in_list(dismissals.c.image_key, keys))
    ):
        found[key].add(group_id)
    return found
