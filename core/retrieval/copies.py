"""Near-duplicate detection: groups of copies, found with a k-d tree instead of comparing all pairs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.images.copy_detection import are_copies, descriptors, distances
from likelens.core.threads import Item, Result, on_all_cores, usable_cores

_NEIGHBOURS = 3
_NEIGHBOURS_IN_CROWD = 40
"""Among pages of one layout, the descriptors hardly tell which is the copy."""
_EPSILON = 2.0
"""A neighbour may be 1 + this many times as far as the true one. A copy is far nearer than anything else."""
_BATCH = 1024


class Pictures(Protocol):
    """The pictures that the rows of fingerprints were made from."""

    def confirm(self, first: Indices, second: Indices) -> Mask:
        """Tell for each pair of rows, whose fingerprints match, whether the pictures do."""

    def areas(self, rows: Indices) -> Sequence[int]:
        """Count each picture's pixels."""


def copy_groups(fingerprints: NDArray[np.uint8], pictures: Pictures) -> list[Indices]:
    """Group the rows that are copies, given fingerprints of shape (n, fingerprint.SIZE).

    Each group has two or more row numbers, ascending, and each is a confirmed copy of the group's largest picture.
    Groups come in the order of their first rows.
    """
    if len(fingerprints) < 2:
        return []
    points, radii = describe_all(fingerprints)
    roots = _first_equal_rows(fingerprints)
    later = np.flatnonzero(roots != np.arange(len(roots)))
    unconfirmed = later[~pictures.confirm(roots[later], later)]
    roots[unconfirmed] = unconfirmed
    queries = np.unique(roots)
    # A large group crowds out its members' other neighbours, so repeat with one root row for each group.
    while len(queries):
        first, second = _candidate_pairs(points, radii, queries, indexed=np.unique(roots))
        pairs = _matching(fingerprints, np.stack([first, second]))
        same = pictures.confirm(*pairs)
        crowded = np.setdiff1d(pairs[:, ~same], pairs[:, same])
        more = _closest_in_crowd(fingerprints, points, radii, crowded, indexed=np.unique(roots))
        first, second = np.concatenate([pairs[:, same], more[:, pictures.confirm(*more)]], axis=1)
        roots = _first_linked_rows(first, second, len(roots))[roots]
        queries = np.unique(roots[first])

    members = np.flatnonzero(np.bincount(roots)[roots] > 1)
    members = members[np.argsort(roots[members], kind="stable")]
    chains = np.split(members, np.flatnonzero(np.diff(roots[members])) + 1) if len(members) else []
    return sorted((group for chain in chains for group in _split_chain(chain, pictures)), key=min)


def _split_chain(rows: Indices, pictures: Pictures) -> Iterator[Indices]:
    """Split copies of copies into the direct copies of their largest pictures.

    Two different pages both match a tiny copy of either, and each frame of a film matches the next.
    """
    if len(rows) == 2:
        yield rows
        return
    rows = rows[np.argsort(-np.array(pictures.areas(rows)), kind="stable")]
    while len(rows) > 1:
        same = np.append(True, pictures.confirm(np.full(len(rows) - 1, rows[0]), rows[1:]))
        if same[1:].any():
            yield np.sort(rows[same])
        rows = rows[~same]


def describe_all(fingerprints: NDArray[np.uint8]) -> tuple[Matrix, Vector]:
    """Compute the `descriptors` and search radii of any number of fingerprints, in parallel batches."""
    parts = _parallel_map(descriptors, np.array_split(fingerprints, 1 + len(fingerprints) // _BATCH))
    points, radii = map(np.concatenate, zip(*parts, strict=True))
    return points, radii


def copy_candidates(points: Matrix, radii: Vector, new: Indices) -> Indices:
    """Find the rows that may be copies of the `new` ones.

    The new rows are not indexed, so that they cannot crowd out each other's few neighbours.
    """
    old = np.delete(np.arange(len(points)), new)
    return np.unique(_candidate_pairs(points, radii, new, old, _NEIGHBOURS_IN_CROWD))


def _closest_in_crowd(
    fingerprints: NDArray[np.uint8], points: Matrix, radii: Vector, crowded: Indices, indexed: Indices
) -> Indices:
    """Pair each row that has look-alikes with the closest of many, by whole fingerprints. Shape (2, pairs)."""
    if not len(crowded):
        return np.empty((2, 0), np.int64)
    pairs = np.stack(_candidate_pairs(points, radii, crowded, indexed, _NEIGHBOURS_IN_CROWD))
    pairs = pairs[:, np.argsort(_compared(distances, fingerprints, pairs), kind="stable")]
    rows, first_seen = np.unique(pairs.T, return_index=True)
    return _matching(fingerprints, pairs[:, np.unique(first_seen[np.isin(rows, crowded)] // 2)])


def _matching(fingerprints: NDArray[np.uint8], pairs: Indices) -> Indices:
    return pairs[:, _compared(are_copies, fingerprints, pairs)]


def _compared(
    compare: Callable[..., NDArray[Any]], fingerprints: NDArray[np.uint8], pairs: Indices
) -> NDArray[Any]:
    def batch(start: int) -> NDArray[Any]:
        return compare(*fingerprints[pairs[:, start : start + _BATCH]])

    return np.concatenate([np.empty(0, bool), *_parallel_map(batch, range(0, pairs.shape[1], _BATCH))])


def _parallel_map(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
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


def _candidate_pairs(
    points: Matrix, radii: Vector, queries: Indices, indexed: Indices, count: int = _NEIGHBOURS
) -> tuple[Indices, Indices]:
    """Pair each query row with its nearest indexed rows that lie within its radius. Pairs are distinct."""
    from scipy.spatial import KDTree

    tree = KDTree(points[indexed], leafsize=32, balanced_tree=False)
    in_tree_order = indexed[tree.indices]  # Neighbouring queries visit the same leaves, which stay in cache.
    inside = in_tree_order[np.isin(in_tree_order, queries)]
    queries = np.concatenate([inside, queries[~np.isin(queries, inside)]])
    gaps, found = tree.query(
        points[queries],
        k=count + 1,
        eps=_EPSILON,
        workers=min(usable_cores(), 1 + len(queries) // _BATCH),
    )
    rows, columns = np.nonzero(gaps <= radii[queries, None])
    low, high = np.sort([queries[rows], indexed[found[rows, columns]]], axis=0)
    return np.divmod(np.unique((low * len(points) + high)[low < high]), len(points))
