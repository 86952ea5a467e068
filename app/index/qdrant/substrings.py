"""Answering `contains` for Qdrant, which holds no text, from columns that are read from the database."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from likelens.app.cache import LruCache
from likelens.app.index.filters.clauses import AnyOf, Clause, Condition, Filter, KeySet
from likelens.app.index.filters.columns import Column
from likelens.app.index.segment import Record
from likelens.app.storage.database import Connection, Database, chunks
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.changes import latest_change
from likelens.app.storage.queries.content.images import image_rows, keys_changed_since
from likelens.core.arrays import Indices

_MOST_CHANGED = 5_000
"""A column is read again once this many images have been written since."""


class _Read(NamedTuple):
    """One field of the images that were written in a span of changes."""

    until: int
    keys: Indices
    column: Column


class Substrings:
    """The fields of one collection that `contains` was last used on."""

    def __init__(self, database: Database, collection: Collection) -> None:
        self._database = database
        self._collection = collection
        self._whole: LruCache[_Read] = LruCache(8)
        self._generation = 0

    def resolved(self, conditions: Filter) -> Filter:
        """Return a filter with the keys that pass in place of each `contains`."""
        return tuple(map(self._clause, conditions))

    def _clause(self, clause: Clause) -> Clause:
        if isinstance(clause, AnyOf):
            return AnyOf(tuple(map(self.resolved, clause.filters)))
        if not (isinstance(clause, Condition) and clause.operator == "contains"):
            return clause
        whole = self._whole.get((clause.field, self._generation), lambda: self._read(clause.field, 0))
        since = self._read(clause.field, whole.until)
        if len(since.keys) > _MOST_CHANGED:
            self._generation += 1
        earlier, later = (each.keys[each.column.passing(clause)] for each in (whole, since))
        return KeySet.of(np.concatenate([earlier[np.isin(earlier, since.keys, invert=True)], later]))

    def _read(self, field: str, after: int) -> _Read:
        with self._database.snapshot() as connection:
            keys = keys_changed_since(connection, self._collection, after)
            column = Column(record.get(field) for record in _records(connection, keys))
            return _Read(latest_change(connection, self._collection), np.array(keys, np.int64), column)


def _records(connection: Connection, keys: Sequence[int]) -> Iterator[Record]:
    for some in chunks(keys, 2_000):
        rows = image_rows(connection, some)
        yield from (Record.of(rows[key]) for key in some)
