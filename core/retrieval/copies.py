"""Groups of pictures that are copies of one another, found without comparing all pairs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.images.likeness import are_copies, search_keys
from likelens.core.threads import Item, Result, on_all_cores, usable_cores

_NEIGHBOURS = 3
_SLACK = 2.0
"""A neighbour may be 1 + this many times as far as the true one. A copy is far nearer than anything else."""
_BATCH = 1024


def copy_groups(fingerprints: NDArray[np.uint8]) -> list[Indices]:
    """Row numbers of each group of two or more copies, ascending, from shape (n, fingerprint.SIZE).

    A copy of a copy joins the group. Groups come in the order of their first rows.
    """
    if len(fingerprints) < 2:
        return []
    keys, reach = keys_of_all(fingerprints)
    leaders = _first_equal_rows(fingerprints)
    asking = np.unique(leaders)
    # A big group fills its members' few neighbours, so its parts ask again, each through its leader alone.
    while len(asking):
        first, second = _candidates(keys, reach, asking, among=np.unique(leaders))
        same = _are_copies(fingerprints, first, second)
        leaders = _first_linked_rows(first[same], second[same], len(leaders))[leaders]
        asking = np.unique(leaders[first[same]])

    members = np.flatnonzero(np.bincount(leaders)[leaders] > 1)
    members = members[np.argsort(leaders[members], kind="stable")]
    return list(np.split(members, np.flatnonzero(np.diff(leaders[members])) + 1)) if len(members) else []


def keys_of_all(fingerprints: NDArray[np.uint8]) -> tuple[Matrix, Vector]:
    """The `search_keys` of any number of fingerprints."""
    parts = _spread(search_keys, np.array_split(fingerprints, 1 + len(fingerprints) // _BATCH))
    keys, reach = map(np.concatenate, zip(*parts, strict=True))
    return keys, reach


def suspects(keys: Matrix, reach: Vector, new: Indices) -> Indices:
    """The rows that may be copies of the `new` ones, which must not fill each other's few neighbours."""
    return np.unique(_candidates(keys, reach, new, among=np.delete(np.arange(len(keys)), new)))


def _are_copies(fingerprints: NDArray[np.uint8], first: Indices, second: Indices) -> Mask:
    def compare(start: int) -> Mask:
        return are_copies(*(fingerprints[rows[start : start + _BATCH]] for rows in (first, second)))

    return np.concatenate([np.empty(0, bool), *_spread(compare, range(0, len(first), _BATCH))])


def _spread(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    return on_all_cores(work, items, 2) if len(items) > 1 else map(work, items)


def _first_equal_rows(fingerprints: NDArray[np.uint8]) -> Indices:
    digests = (hashlib.blake2s(row.tobytes(), digest_size=16).digest() for row in fingerprints)
    return _first_with_label(np.fromiter(digests, "S16", len(fingerprints)))


def _first_linked_rows(first: Indices, second: Indices, count: int) -> Indices:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return _first_with_label(connected_components(links, directed=False)[1])


def _first_with_label(labels: NDArray[np.generic]) -> Indices:
    _, firsts, which = np.unique(labels, return_index=True, return_inverse=True)
    return firsts[which]


def _candidates(keys: Matrix, reach: Vector, asking: Indices, among: Indices) -> tuple[Indices, Indices]:
    """Distinct pairs of rows: each asking row with its nearest keys, where those are within its reach."""
    from scipy.spatial import KDTree

    tree = KDTree(keys[among], leafsize=32, balanced_tree=False)
    in_tree_order = among[tree.indices]  # Neighbouring questions visit the same leaves, which stay in cache.
    inside = in_tree_order[np.isin(in_tree_order, asking)]
    asking = np.concatenate([inside, asking[~np.isin(asking, inside)]])
    gaps, found = tree.query(
        keys[asking], k=_NEIGHBOURS + 1, eps=_SLACK, workers=min(usable_cores(), 1 + len(asking) // _BATCH)
    )
    rows, columns = np.nonzero(gaps <= reach[asking, None])
    low, high = np.sort([asking[rows], among[found[rows, columns]]], axis=0)
    return np.divmod(np.unique((low * len(keys) + high)[low < high]), len(keys))
