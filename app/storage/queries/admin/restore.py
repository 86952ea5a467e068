"""Writing the rows of an archive into a new collection."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import sqlalchemy as sa

from likelens.app.errors import Conflict
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.admin.export import TableRow
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, update_collection
from likelens.app.storage.queries.content.image_writes import restore_images
from likelens.app.storage.queries.content.images import owned_by
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import collections, images, keys, lenses, schema, transforms

_IMAGE_KEYS = frozenset({"key", "image_key", "first_key", "second_key"})
_REFERENCE_TO = {"folders": "folder_id", "lenses": "lens_id"}


class DuplicateRow(Conflict):
    """The rows break a unique constraint."""


@dataclass
class RowImporter:
    """An inserter of one collection's archived rows, which translates their keys and ids to this database's."""

    collection: Collection
    key_shift: int
    _new_ids: dict[str, dict[int | None, int | None]] = field(
        default_factory=lambda: {"folder_id": {None: None}, "lens_id": {}}
    )

    def insert(self, connection: Connection, table: str, rows: list[TableRow]) -> None:
        """Insert rows of a table, after those that they refer to. The rows are changed in place."""
        target = schema.tables[table]
        shifted, translated = _IMAGE_KEYS & rows[0].keys(), self._new_ids.keys() & rows[0].keys()
        for row in rows:
            for name in shifted:
                row[name] += self.key_shift
            for name in translated:
                row[name] = self._new_ids[name][row[name]]
            if "collection_id" in target.c:
                row["collection_id"] = self.collection.id
        try:
            self._insert(connection, target, rows)
        except (sa.exc.IntegrityError, connection.dialect.loaded_dbapi.IntegrityError) as error:
            raise DuplicateRow(f"one of its {table} is there twice") from error

    def _insert(self, connection: Connection, table: sa.Table, rows: list[TableRow]) -> None:
        if table is images:
            restore_images(connection, self.collection, rows)
        elif table is transforms:
            id = connection.scalar(transforms.insert().values(rows[-1]).returning(transforms.c.id))
            update_collection(connection, self.collection.id, transform_id=id)
        elif reference := _REFERENCE_TO.get(table.name):
            for row in rows:
                if row.get("name") == DEFAULT_LENS:  # in place of the one that came with the collection
                    connection.execute(lenses.delete().filter_by(id=self.collection.lens_id))
                old = row.pop("id")
                self._new_ids[reference][old] = connection.scalar(
                    table.insert().values(row).returning(table.c.id)
                )
        else:
            if table.name == "searches":
                self._shift_examples(connection, rows)
            connection.execute(table.insert(), rows)

    def _shift_examples(self, connection: Connection, searches: list[TableRow]) -> None:
        """Translate the keys in searches' queries. A deleted example's could name another image, so it goes."""
        named = {key + self.key_shift for row in searches for key in row["like_keys"] + row["unlike_keys"]}
        # Filtered here, so that SQLite looks up by key.
        select = sa.select(images.c.key, owned_by(self.collection)).where(in_list(images.c.key, named))
        own = {key for key, is_own in connection.execute(select) if is_own}
        for row in searches:
            for name in ("like_keys", "unlike_keys"):
                row[name] = [key + self.key_shift for key in row[name] if key + self.key_shift in own]


def reserve_keys(connection: Connection, first_key: int, last_key: int) -> int:
    """Reserve a range of unused image keys, and return what to add to an archive's keys to get there.

    This keeps their order, by which ties are ranked. In a new installation it keeps the keys themselves.
    """
    if connection.dialect.name == "sqlite":
        counter = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
        used = connection.scalar(counter.delete().filter_by(name="images").returning(counter.c.seq)) or 0
        shift = max(0, used + 1 - first_key)
        connection.execute(counter.insert().values(name="images", seq=max(used, shift + last_key)))
    else:
        sequence = sa.func.pg_get_serial_sequence("images", "key")
        unused = connection.execute(sa.select(sa.func.nextval(sequence))).scalar_one()
        shift = max(0, unused - first_key)
        connection.execute(sa.select(sa.func.setval(sequence, max(unused, shift + last_key))))
    return int(shift)


def collection_ids(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """Look up the ids of the collections that have these names."""
    select = sa.select(collections.c.name, collections.c.id).where(in_list(collections.c.name, names))
    return dict(map(tuple, connection.execute(select)))


def creation_times(connection: Connection) -> dict[str, float]:
    """Read when each collection was created, by name. With the name, that identifies it in any installation."""
    return dict(map(tuple, connection.execute(sa.select(collections.c.name, collections.c.created))))


def has_api_key(connection: Connection, id: str, sha256: str) -> bool:
    """Tell whether there is an API key, even a revoked one, with this id or this hash."""
    return bool(connection.scalar(sa.select(keys.c.id).where((keys.c.id == id) | (keys.c.sha256 == sha256))))


def restore_api_key(connection: Connection, row: TableRow) -> None:
    """Insert an archived API key."""
    connection.execute(keys.insert(), row)
