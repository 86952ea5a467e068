"""Matching a public key's keywords, in an index that holds only what it may see.

Sifting the matches of the collection's own index would not do. A hidden match keeps looser ones from being tried,
and takes time, and either tells that the word is there.
"""

import threading
from functools import partial

import numpy as np

from likelens.app.index.filters.clauses import Filter
from likelens.app.index.searchable import all_passing
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.results.confinement import fixed_filter, visible_keys, visible_metadata
from likelens.app.storage.database import chunks
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content import keywords
from likelens.app.storage.queries.content.images import image_rows, keys_changed_since
from likelens.core.arrays import Indices
from likelens.core.keywords.matching import Level, match
from likelens.core.keywords.terms import with_file_name

_BATCH_ROWS = 2_000


def match_visible(runtime: Runtime, collection: Collection, caller: Key, words: str) -> list[Level]:
    """Find the matches in the ids and the visible fields of the images that pass a public key's filter."""
    conditions = fixed_filter(runtime, collection.name, caller)
    with_that_id = visible_keys(runtime, collection, caller, [words]).values()
    index: _Index = runtime.public_terms.get((collection.uid, caller.id), _Index)
    with index.lock:
        index.catch_up(runtime, collection, caller, conditions)
        with index.terms.begin() as scratch:
            return match(
                words, partial(keywords.find_keys, scratch, collection.id), len(index.keys), with_that_id
            )


class _Index:
    """One process's full-text index for one public key. It is built at its first use, and then follows changes."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.terms = keywords.open_scratch_index()
        self.keys: Indices = np.empty(0, np.int64)
        self._change = 0
        self._conditions: Filter | None = None

    def catch_up(self, runtime: Runtime, collection: Collection, caller: Key, conditions: Filter) -> None:
        if self._change >= collection.change and self._conditions == conditions:
            return
        _, snapshot = runtime.indexes.snapshot(collection)
        keys = all_passing(snapshot, conditions)
        with runtime.database.read() as connection, self.terms.begin() as scratch:
            written = keys_changed_since(connection, collection, self._change) if len(self.keys) else []
            outdated = keys[np.isin(keys, written) | np.isin(keys, self.keys, invert=True)]
            keywords.delete_terms(scratch, self.keys[np.isin(self.keys, keys, invert=True)].tolist())
            for some in chunks(outdated.tolist(), _BATCH_ROWS):
                rows = image_rows(connection, some).values()
                seen = {
                    row.key: (row.id, visible_metadata(caller, with_file_name(row.metadata, row.file_info)))
                    for row in rows
                }
                keywords.put_terms(scratch, collection.id, seen)
        self.keys, self._change, self._conditions = keys, collection.change, conditions
