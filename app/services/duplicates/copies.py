"""A collection's groups of copies. A process computes them once, and then updates them from the log of changes."""

import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from likelens.app.cache import LruCache
from likelens.app.runtime import Runtime
from likelens.app.services.duplicates.confirming import StoredPictures
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.collections import Collection, find_collection
from likelens.app.storage.queries.content.changes import backlog, removed_keys, resumable
from likelens.app.storage.queries.content.duplicates import fingerprints_of, fingerprints_since
from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.images.fingerprint import SIZE
from likelens.core.retrieval.copies import copy_candidates, copy_groups, describe_all

Groups = list[list[int]]
"""Groups of keys; sorted, within and between the groups."""


class _Signatures(NamedTuple):
    """What is kept of each image's fingerprint, to find the possible copies of a new image."""

    keys: Indices
    checksums: Indices
    points: Matrix
    radii: Vector


@dataclass(frozen=True)
class _State:
    """The groups of a collection at one change."""

    collection: Collection
    signatures: _Signatures
    groups: Groups


@dataclass
class _CacheEntry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    state: _State | None = None


_CACHE: LruCache[_CacheEntry] = LruCache(4)


@contextmanager
def current_groups(runtime: Runtime, name: str) -> Iterator[tuple[Connection, Groups]]:
    """Give a collection's groups with the snapshot that they hold for.

    The snapshot is taken under the lock, so that it is never older than the cached groups.
    """
    entry = _CACHE.get(runtime.collection(name).uid, _CacheEntry)
    with entry.lock, runtime.database.snapshot() as connection:
        collection = find_collection(connection, name)
        collection.require_pictures()
        entry.state = _update(runtime, connection, collection, entry.state)
        yield connection, entry.state.groups


def groups_among(runtime: Runtime, connection: Connection, keys: Sequence[int]) -> Groups:
    """Group the copies among these images."""
    return _group(runtime, connection, *_to_arrays(fingerprints_of(connection, keys)))


def descriptors_of(connection: Connection, keys: Iterable[int]) -> dict[int, Vector]:
    """Compute points that lie the closer the more alike the images are, by key."""
    found, fingerprints = _to_arrays(fingerprints_of(connection, keys))
    return dict(zip(found.tolist(), describe_all(fingerprints)[0], strict=True))


def _update(runtime: Runtime, connection: Connection, collection: Collection, state: _State | None) -> _State:
    after = 0
    if state and state.collection.uid == collection.uid:
        after = resumable(connection, collection, state.collection.change)
        if after and state.collection.vector_writes == collection.vector_writes:
            return replace(state, collection=collection)  # at most metadata has changed
    if not after or backlog(connection, collection, after) > collection.size / 4:
        state, after = None, 0
    keys, fingerprints = _to_arrays(fingerprints_since(connection, collection, after))
    checksums = np.fromiter(map(zlib.crc32, fingerprints), np.uint32, len(keys))
    new = _Signatures(keys, checksums, *describe_all(fingerprints))
    if state is None:
        return _State(collection, new, _group(runtime, connection, keys, fingerprints))

    outdated = np.concatenate([keys, removed_keys(connection, collection, after)])
    stays = ~np.isin(state.signatures.keys, outdated)
    known = _Signatures._make(
        np.concatenate([old[stays], more]) for old, more in zip(state.signatures, new, strict=True)
    )
    touched = set(outdated.tolist())
    if len(keys):
        near = copy_candidates(
            known.points, known.radii, np.arange(len(known.keys) - len(keys), len(known.keys))
        )
        touched.update(known.keys[near].tolist(), known.keys[np.isin(known.checksums, checksums)].tolist())
    untouched = [group for group in state.groups if touched.isdisjoint(group)]
    touched.update(*(group for group in state.groups if not touched.isdisjoint(group)))
    return _State(collection, known, sorted(untouched + groups_among(runtime, connection, sorted(touched))))


def _to_arrays(rows: Iterable[tuple[int, bytes]]) -> tuple[Indices, NDArray[np.uint8]]:
    keys, joined = [], bytearray()
    for key, fingerprint in rows:
        keys.append(key)
        joined += fingerprint
    return np.array(keys, np.int64), np.frombuffer(joined, np.uint8).reshape(-1, SIZE)


def _group(
    runtime: Runtime, connection: Connection, keys: Indices, fingerprints: NDArray[np.uint8]
) -> Groups:
    groups = copy_groups(fingerprints, StoredPictures(runtime, connection, keys))
    return sorted(sorted(keys[group].tolist()) for group in groups)
