"""Tags, their cached models, and the images that were drawn for their samples."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from likelens.app import limits
from likelens.app.errors import NotFound
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.images import by_keys
from likelens.app.storage.statements import Insert, in_list
from likelens.app.storage.tables import draws, images, marks, searches, tag_models, tags

_PUT_MODEL = Insert(tag_models, ("tag_id",))


class TagRow(NamedTuple):
    """A row of the table `tags`."""

    id: int
    name: str
    search_id: str
    album: bool
    labels: dict[str, Any] | None
    """The `field` and the `value` that say which images are members, if the tag started from them."""
    created: float


class ModelStamp(NamedTuple):
    """What a tag's model was fitted on."""

    basis: str
    """A digest of all that it learned from."""
    change: int
    vector_writes: int


_ROWS = sa.select(*tags.c[TagRow._fields])


def tags_of(connection: Connection, collection: Collection) -> list[TagRow]:
    """List a collection's tags by name."""
    rows = map(TagRow._make, connection.execute(_ROWS.where(tags.c.collection_id == collection.id)))
    return sorted(rows, key=lambda tag: (tag.name.casefold(), tag.name))


def find_tag(connection: Connection, collection: Collection, name: str) -> TagRow:
    """Read a tag. Raises `NotFound`."""
    row = connection.execute(_ROWS.filter_by(collection_id=collection.id, name=name)).first()
    if row is None:
        raise NotFound(f"The collection {collection.name!r} has no tag {name[:100]!r}. Letter case counts.")
    return TagRow._make(row)


def names_on_searches(connection: Connection, search_ids: Iterable[str]) -> dict[str, list[str]]:
    """Look up the names of the tags that stand on each of some searches."""
    found: dict[str, list[str]] = {}
    select = sa.select(tags.c.search_id, tags.c.name).where(in_list(tags.c.search_id, search_ids))
    for search_id, name in connection.execute(select.order_by(tags.c.id)):
        found.setdefault(search_id, []).append(name)
    return found


def names_on_lens(connection: Connection, lens_id: int) -> list[str]:
    """List the names of the tags whose searches go through a lens."""
    return sorted(connection.scalars(sa.select(tags.c.name).join(searches).filter_by(lens_id=lens_id)))


def insert_tag(
    connection: Connection,
    collection: Collection,
    name: str,
    search_id: str,
    album: bool,
    labels: dict[str, Any] | None,
) -> None:
    """Add a tag to a search that is kept."""
    row = {"name": name, "search_id": search_id, "album": album, "labels": labels, "created": time.time()}
    connection.execute(tags.insert().values(collection_id=collection.id, **row))


def rename_tag(connection: Connection, id: int, name: str) -> None:
    """Give a tag a name that is free."""
    connection.execute(tags.update().filter_by(id=id).values(name=name))


def delete_tag(connection: Connection, id: int) -> None:
    """Delete a tag with its model."""
    connection.execute(tags.delete().filter_by(id=id))


def changes_of(connection: Connection, keys: Iterable[int]) -> dict[int, int]:
    """Look up the change that last wrote each of these images, leaving out those that are gone."""
    return dict(map(tuple, connection.execute(by_keys(sa.select(images.c.key, images.c.change), keys))))


def model_stamp(connection: Connection, tag_id: int) -> ModelStamp | None:
    """Read what a tag's stored model was fitted on."""
    row = connection.execute(sa.select(*tag_models.c[ModelStamp._fields]).filter_by(tag_id=tag_id)).first()
    return None if row is None else ModelStamp._make(row)


def read_model(connection: Connection, tag_id: int, stamp: ModelStamp) -> bytes | None:
    """Read a tag's stored model, if it still has this stamp."""
    return connection.scalars(
        sa.select(tag_models.c.model).filter_by(tag_id=tag_id, **stamp._asdict())
    ).first()


def put_model(connection: Connection, tag_id: int, stamp: ModelStamp, model: bytes) -> None:
    """Store a tag's model in place of its last, unless the tag is gone."""
    if connection.scalar(sa.select(tags.c.id).filter_by(id=tag_id)) is not None:
        _PUT_MODEL.run(connection, [{"tag_id": tag_id, **stamp._asdict(), "model": model}])


def drawn_keys(connection: Connection, search_id: str) -> set[int]:
    """Read the keys of the images that were drawn for a search's samples."""
    return set(connection.scalars(sa.select(draws.c.image_key).filter_by(search_id=search_id)))


def add_draws(connection: Connection, search_id: str, keys: Iterable[int]) -> None:
    """Record that images were drawn. Once very many were never marked, those are forgotten."""
    if len(drawn_keys(connection, search_id)) > 2 * limits.MARKS_A_SEARCH:
        marked = sa.select(marks.c.image_key).filter_by(search_id=search_id)
        connection.execute(
            draws.delete().filter_by(search_id=search_id).where(draws.c.image_key.not_in(marked))
        )
    new = changes_of(connection, keys).keys() - drawn_keys(connection, search_id)
    Insert(draws).run_tuples(connection, ("search_id", "image_key"), [(search_id, key) for key in new])
