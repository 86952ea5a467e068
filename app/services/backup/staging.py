"""Collections under hidden names, into which a restore writes an archive's records."""

import secrets
from contextlib import suppress
from typing import BinaryIO

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.services.backup.archive_reading import Records, parse
from likelens.app.services.backup.archive_records import CollectionRecord
from likelens.app.services.collections.deleting import delete_collection
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.admin.restore import RowImporter
from likelens.app.storage.queries.collections import (
    HIDDEN,
    insert_collection,
    names_starting,
    update_collection,
)

RESTORE_LOCK = "restore"
"""Held by whoever builds hidden collections, or discards them."""


class StagedCollection:
    """An archive's collection while it is being restored."""

    def __init__(self, runtime: Runtime, record: CollectionRecord, key_shift: int) -> None:
        with runtime.database.write() as connection:
            hidden = HIDDEN + secrets.token_hex(8)
            self._collection = insert_collection(
                connection, hidden, record.features, record.layout, record.region_space
            )
        self._runtime, self._record = runtime, record
        self._importer = RowImporter(self._collection, key_shift)
        self._deferred: list[tuple[str, BinaryIO]] = []

    def add(self, member: Records) -> None:
        """Insert a member's records. Searches wait for `publish`: the collection being replaced may have their ids."""
        if member.table in ("searches", "marks", "tags", "draws"):
            self._deferred.append((member.table, member.source))
        else:
            with self._runtime.database.write() as connection:
                self._importer.insert(connection, member.table, list(map(dict, member.records)))

    def build_index(self) -> None:
        """Restore the collection's age and its count of writes, which decides on refits, and build its index."""
        runtime, history = self._runtime, self._record.model_dump(include={"vector_writes", "created"})
        with runtime.database.write() as connection:
            update_collection(connection, self._collection.id, **history)
        runtime.indexes.snapshot(restored := runtime.collection(self._collection.name))
        if restored.region_space:
            runtime.indexes.details(restored)
        runtime.indexes.wait()

    def publish(self, connection: Connection) -> None:
        """Insert the searches with their marks and tags, and give the collection its name."""
        for table, source in self._deferred:
            self._importer.insert(connection, table, list(map(dict, parse(table, source))))
        update_collection(connection, self._collection.id, name=self._record.name)


def hidden_names(runtime: Runtime) -> list[str]:
    """List the collections that a restore or a deletion has not finished with."""
    with runtime.database.read() as connection:
        return names_starting(connection, HIDDEN)


def discard_hidden(runtime: Runtime) -> None:
    """Delete what a restore has replaced or left unfinished."""
    for name in hidden_names(runtime):
        with suppress(NotFound):  # a worker has finished with it
            delete_collection(runtime, name)
