"""Near-duplicate detection: groups of copies, found with a k-d tree instead of comparing all pairs."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.images.copy_detection import are_copies, descriptors
from likelens.core.threads import Item, Result, on_all_cores, usable_cores

_NEIGHBOURS = 3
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
        same = _are_copies(fingerprints, first, second)
        same[same] = pictures.confirm(first[same], second[same])
        roots = _first_linked_rows(first[same], second[same], len(roots))[roots]
        queries = np.unique(roots[first[same]])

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
    return np.unique(_candidate_pairs(points, radii, new, indexed=np.delete(np.arange(len(points)), new)))


def _are_copies(fingerprints: NDArray[np.uint8], first: Indices, second: Indices) -> Mask:
    def compare(start: int) -> Mask:
        return are_copies(*(fingerprints[rows[start : start + _BATCH]] for rows in (first, second)))

    return np.concatenate([np.empty(0, bool), *_parallel_map(compare, range(0, len(first), _BATCH))])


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
    points: Matrix, radii: Vector, queries: Indices, indexed: Indices
) -> tuple[Indices, Indices]:
    """Pair each query row with its nearest indexed rows that lie within its radius. Pairs are distinct."""
    from scipy.spatial import KDTree

    tree = KDTree(points[indexed], leafsize=32, balanced_tree=False)
    in_tree_order = indexed[tree.indices]  # Neighbouring queries visit the same leaves, which stay in cache.
    inside = in_tree_order[np.isin(in_tree_order, queries)]
    queries = np.concatenate([inside, queries[~np.isin(queries, inside)]])
    distances, found = tree.query(
        points[queries],
        k=_NEIGHBOURS + 1,
        eps=_EPSILON,
        workers=min(usable_cores(), 1 + len(queries) // _BATCH),
    )
    rows, columns = np.nonzero(distances <= radii[queries, None])
    low, high = np.sort([queries[rows], indexed[found[rows, columns]]], axis=0)
    return np.divmod(np.unique((low * len(points) + high)[low < high]), len(points))
