"""Images' fingerprints, dismissed groups of duplicates, and handing a copy's marks to another."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

import sqlalchemy as sa

from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import by_keys, owned_by
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import dismissals, images, lenses, marks, pairs, searches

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


def dismissals_after(
    connection: Connection, collection: Collection, after: str, limit: int
) -> dict[str, list[int]]:
    """Read a page of the dismissals that have two or more images left, as keys by id, from above the id `after`."""
    group_id = dismissals.c.group_id
    members = sa.select(group_id, images.c.key).join(images).where(images.c.collection_id == collection.id)
    page = members.with_only_columns(group_id).where(group_id > after).group_by(group_id)
    ids = connection.scalars(page.having(sa.func.count() > 1).order_by(group_id).limit(limit)).all()
    found: dict[str, list[int]] = {id: [] for id in ids}
    for id, key in connection.execute(members.where(group_id.in_(ids)).order_by(images.c.key)):
        found[id].append(key)
    return found


def delete_dismissal(connection: Connection, collection: Collection, group_id: str) -> bool:
    """Delete a dismissal, and tell whether the collection had it."""
    is_ours = sa.exists().where(images.c.key == dismissals.c.image_key, owned_by(collection))
    return bool(connection.execute(dismissals.delete().filter_by(group_id=group_id).where(is_ours)).rowcount)


def hand_over(connection: Connection, collection: Collection, others: Sequence[int], keep: int) -> None:
    """Give one image the marks, dismissals, pairs and searches of its copies. What it has itself stands."""
    asking = []
    examples = sa.select(*searches.c["id", "like_keys", "unlike_keys"]).join(lenses)
    for id, *lists in connection.execute(examples.where(lenses.c.collection_id == collection.id)).all():
        like, unlike = ([*dict.fromkeys(keep if key in others else key for key in keys)] for keys in lists)
        if keep in like + unlike:  # an example is no result to mark
            asking.append(id)
        if [like, unlike] != lists:
            unlike = [key for key in unlike if key not in like]
            connection.execute(searches.update().filter_by(id=id).values(like_keys=like, unlike_keys=unlike))
    for key in others:
        for column, barred in ((marks.c.search_id, asking), (dismissals.c.group_id, [])):
            taken = [*barred, *connection.scalars(sa.select(column).filter_by(image_key=keep))]
            free = column.table.update().filter_by(image_key=key).where(~in_list(column, taken))
            connection.execute(free.values(image_key=keep))
    for own, other in permutations(pairs.c["first_key", "second_key"]):
        outward = pairs.update().where(in_list(own, others), ~in_list(other, [keep, *others]))
        connection.execute(outward.values({own: keep}))
