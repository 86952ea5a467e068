"""A collection's groups of copies. They are found once in a process, and then follow the changes."""

import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from likelens.app.cache import LruCache
from likelens.app.runtime import Runtime
from likelens.app.storage.queries.changes import backlog, removed_keys, resumable
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.images import rows_of
from likelens.app.storage.tables import images
from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.images.fingerprint import SIZE
from likelens.core.retrieval.copies import copy_candidates, copy_groups, describe_all

Groups = list[list[int]]
"""Of keys; sorted, within and between the groups."""


class _Prints(NamedTuple):
    """What it takes to find the suspects for a new image."""

    keys: Indices
    sums: Indices
    descriptors: Matrix
    reach: Vector


@dataclass(frozen=True)
class _Found:
    of: Collection
    prints: _Prints
    groups: Groups


@dataclass
class _Slot:
    turn: threading.Lock = field(default_factory=threading.Lock)
    found: _Found | None = None


_SLOTS: LruCache[_Slot] = LruCache(4)


@contextmanager
def current_groups(runtime: Runtime, name: str) -> Iterator[tuple[sa.Connection, Groups]]:
    """With the snapshot that they hold for. It is taken in turn, so that none is older than what is known."""
    slot = _SLOTS.get(runtime.collection(name).uid, _Slot)
    with slot.turn, runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        collection.require_pictures()
        slot.found = _brought_up(connection, collection, slot.found)
        yield connection, slot.found.groups


def groups_among(connection: sa.Connection, keys: Sequence[int]) -> Groups:
    rows = rows_of(connection, keys, images.c.fingerprint).values()
    return _grouped(*_gathered(row for row in rows if row.fingerprint))


def _brought_up(connection: sa.Connection, collection: Collection, found: _Found | None) -> _Found:
    after = (
        resumable(connection, collection, found.of.change) if found and found.of.uid == collection.uid else 0
    )
    if found and after and found.of.vector_writes == collection.vector_writes:  # at most metadata has changed
        return replace(found, of=collection)
    if not after or backlog(connection, collection, after) > collection.size / 4:
        found, after = None, 0
    written = sa.select(images.c.key, images.c.fingerprint).where(
        images.c.collection_id == collection.id, images.c.change > after
    )
    keys, fingerprints = _gathered(connection.execute(written.execution_options(yield_per=4_096)))
    sums = np.fromiter(map(zlib.crc32, fingerprints), np.uint32, len(keys))
    new = _Prints(keys, sums, *describe_all(fingerprints))
    if found is None:
        return _Found(collection, new, _grouped(keys, fingerprints))

    outdated = np.concatenate([keys, removed_keys(connection, collection, after)])
    stays = ~np.isin(found.prints.keys, outdated)
    prints = _Prints._make(
        (np.concatenate([old[stays], more]) for old, more in zip(found.prints, new, strict=True))
    )
    touched = set(outdated.tolist())
    if len(keys):
        near = copy_candidates(
            prints.descriptors, prints.reach, np.arange(len(prints.keys) - len(keys), len(prints.keys))
        )
        touched.update(prints.keys[near].tolist(), prints.keys[np.isin(prints.sums, sums)].tolist())
    untouched = [group for group in found.groups if touched.isdisjoint(group)]
    touched.update(*(group for group in found.groups if not touched.isdisjoint(group)))
    return _Found(collection, prints, sorted(untouched + groups_among(connection, sorted(touched))))


def _gathered(rows: Iterable[Sequence[Any]]) -> tuple[Indices, NDArray[np.uint8]]:
    keys, prints = [], bytearray()
    for key, fingerprint in rows:
        keys.append(key)
        prints += fingerprint
    return np.array(keys, np.int64), np.frombuffer(prints, np.uint8).reshape(-1, SIZE)


def _grouped(keys: Indices, fingerprints: NDArray[np.uint8]) -> Groups:
    return sorted(sorted(keys[group].tolist()) for group in copy_groups(fingerprints))
