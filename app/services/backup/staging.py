"""Collections under hidden names, into which a restore writes an archive's records."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.archive_file import Damaged
from likelens.app.services.backup.archive_reading import Rows
from likelens.app.services.backup.archive_records import IMAGE_KEYS, Manifest
from likelens.app.services.collections.deleting import delete_collection, names_starting
from likelens.app.services.collections.management import insert_collection
from likelens.app.storage.queries.changes import log_change
from likelens.app.storage.queries.collections import DEFAULT_LENS, HIDDEN, Collection
from likelens.app.storage.queries.images import put_vectors, soft_deleted_in, to_matrix
from likelens.app.storage.statements import Insert, as_json, in_list
from likelens.app.storage.tables import collections, images, lenses, schema, transforms

RESTORING = "restore"
"""The lock of whoever builds hidden collections, or discards them."""
_NEW_IMAGE = Insert(images)


@dataclass
class Staged:
    """A collection under its hidden name, and how the archive's numbers translate for it."""

    collection: Collection
    record: dict[str, Any]
    key_shift: int
    ids: dict[str, dict[int | None, int | None]]
    for_last: list[tuple[str, BinaryIO]] = field(default_factory=list)
    """Searches keep their ids, which those of the collection being replaced may still have."""


def discard_hidden(runtime: Runtime) -> None:
    """Delete what a restore has replaced or left unfinished."""
    for name in names_starting(runtime, HIDDEN):
        with suppress(NotFound):  # a worker has finished with it
            delete_collection(runtime, name)


def reserve_keys(connection: sa.Connection, manifest: Manifest) -> int:
    """Set a run of unused image keys aside, and give what to add to the archive's to get there.

    This keeps their order, by which ties are ranked. In a new installation it keeps the keys themselves.
    """
    if connection.dialect.name == "sqlite":
        counter = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
        used = connection.scalar(counter.delete().filter_by(name="images").returning(counter.c.seq)) or 0
        shift = max(0, used + 1 - manifest.first_key)
        connection.execute(counter.insert().values(name="images", seq=max(used, shift + manifest.last_key)))
    else:
        sequence = sa.func.pg_get_serial_sequence("images", "key")
        unused = connection.execute(sa.select(sa.func.nextval(sequence))).scalar_one()
        shift = max(0, unused - manifest.first_key)
        connection.execute(sa.select(sa.func.setval(sequence, max(unused, shift + manifest.last_key))))
    return int(shift)


def stage(runtime: Runtime, record: dict[str, Any], key_shift: int) -> Staged:
    with runtime.database.write() as connection:
        collection = insert_collection(
            connection, HIDDEN + secrets.token_hex(8), record["features"], record["layout"]
        )
    return Staged(collection, record, key_shift, {"folder_id": {None: None}, "lens_id": {}})


def insert_records(connection: sa.Connection, staged: Staged, kind: str, rows: Rows) -> None:
    collection, table = staged.collection, schema.tables[kind]
    shifted, translated = IMAGE_KEYS & rows[0].keys(), staged.ids.keys() & rows[0].keys()
    for row in rows:
        for name in shifted:
            row[name] += staged.key_shift
        for name in translated:
            row[name] = staged.ids[name][row[name]]
        if "collection_id" in table.c:
            row["collection_id"] = collection.id
    try:
        if kind == "images":
            _insert_images(connection, collection, rows)
        elif kind == "transforms":
            id = connection.scalar(transforms.insert().values(rows[-1]).returning(transforms.c.id))
            connection.execute(collections.update().filter_by(id=collection.id).values(transform_id=id))
        elif kind in ("folders", "lenses"):
            ids = staged.ids["lens_id" if kind == "lenses" else "folder_id"]
            for row in rows:
                if row.get("name") == DEFAULT_LENS:  # in place of the one that came with the collection
                    connection.execute(lenses.delete().filter_by(id=collection.lens_id))
                old = row.pop("id")
                ids[old] = connection.scalar(table.insert().values(row).returning(table.c.id))
        else:
            if kind == "searches":
                _shift_examples(connection, staged, rows)
            connection.execute(table.insert(), rows)
    except (sa.exc.IntegrityError, connection.dialect.loaded_dbapi.IntegrityError) as error:
        raise Damaged(f"one of its {kind} is there twice") from error


def _insert_images(connection: sa.Connection, collection: Collection, rows: Rows) -> None:
    vectors = {row["key"]: row["vector"] for row in rows if not row["shelved"]}
    number = log_change(connection, collection, added=len(vectors))
    for row in rows:
        del row["vector"]
        row.update(change=number, metadata=as_json(row["metadata"]), file_info=as_json(row["file_info"]))
        row["collection_id"] = None if row.pop("shelved") else collection.id
    _NEW_IMAGE.run(connection, rows)
    put_vectors(
        connection, collection.layout, list(vectors), to_matrix(vectors.values(), collection.layout.width)
    )


def _shift_examples(connection: sa.Connection, staged: Staged, rows: Rows) -> None:
    """The key of an example that was deleted could come to name another image, so it goes."""
    named = {key + staged.key_shift for row in rows for key in row["like_keys"] + row["unlike_keys"]}
    is_own = (images.c.collection_id == staged.collection.id) | soft_deleted_in(staged.collection)
    select = sa.select(images.c.key, is_own).where(in_list(images.c.key, named))  # so that SQLite goes by key
    own = {key for key, belongs in connection.execute(select) if belongs}
    for row in rows:
        for name in ("like_keys", "unlike_keys"):
            row[name] = [key + staged.key_shift for key in row[name] if key + staged.key_shift in own]


def make_ready(runtime: Runtime, staged: Staged) -> None:
    """Restore the write count, which decides when the transform is refitted, and build the index."""
    history = {name: staged.record[name] for name in ("vector_writes", "created")}
    with runtime.database.write() as connection:
        connection.execute(collections.update().filter_by(id=staged.collection.id).values(history))
    runtime.indexes.snapshot(runtime.collection(staged.collection.name))
    runtime.indexes.wait()
