"""A compact set of unit vectors with approximate nearest-neighbour search, stored as plain arrays."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.linalg import sums_by

_EXACT_UP_TO = 4096
"""So few anchors are kept in one list."""
_KMEANS_ROUNDS = 4
_KMEANS_ROWS_A_LIST = 40
_BATCH_CELLS = 1 << 22


@dataclass(frozen=True)
class Anchors:
    """An inverted file of 8-bit vectors. A batch is searched list by list, so that the work is matrix products."""

    codes: NDArray[np.int8]
    """Shape (anchors, size), in the order of their lists."""
    centroids: Matrix
    starts: Indices
    """Where each list starts, and then the number of anchors."""

    def __len__(self) -> int:
        return len(self.codes)

    def vectors(self, start: int = 0, stop: int | None = None) -> Matrix:
        """Decode a run of anchors as unit rows."""
        return self.codes[start:stop] * self._scales[start:stop, None]

    def nearest(self, points: Matrix, count: int, probes: int) -> tuple[Matrix, Indices]:
        """Find each unit point's `count` nearest anchors in its `probes` nearest lists.

        Returns their cosines, falling, and their numbers. Where there are too few, the cosine is -1.
        """
        probes = min(probes, len(self.centroids))
        lists = _largest(points @ self.centroids.T, probes).ravel()
        cosines = np.full((len(lists), count), -1, np.float32)
        found = np.zeros(cosines.shape, np.intp)
        order = lists.argsort(kind="stable")
        for visits in np.split(order, np.flatnonzero(np.diff(lists[order])) + 1) if len(order) else ():
            start, stop = self.starts[lists[visits[0]] :][:2].tolist()
            members, step = self.vectors(start, stop).T, max(_BATCH_CELLS // (stop - start), 1)
            for first in range(0, len(visits), step):
                batch = visits[first : first + step]
                products = points[batch // probes] @ members
                best = _largest(products, count)
                cosines[batch, : best.shape[1]] = products[np.arange(len(batch))[:, None], best]
                found[batch, : best.shape[1]] = start + best
        cosines, found = cosines.reshape(-1, probes * count), found.reshape(-1, probes * count)
        best = np.argsort(-cosines, axis=1)[:, :count]
        return np.take_along_axis(cosines, best, 1), np.take_along_axis(found, best, 1)

    @cached_property
    def _scales(self) -> Vector:
        return inverse_lengths(self.codes)


def inverse_lengths(codes: NDArray[np.int8]) -> Vector:
    """Compute the factors that turn quantised rows into unit rows."""
    return np.asarray(np.maximum(np.einsum("ij,ij->i", codes, codes, dtype=np.int32), 1) ** -0.5, np.float32)


def quantise(rows: Matrix) -> NDArray[np.int8]:
    """Encode the directions of rows in 8 bits a column."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    return np.asarray(np.rint(rows * (127 / np.where(largest > 0, largest, 1))), np.int8)


def build_anchors(codes: NDArray[np.int8], rng: np.random.Generator) -> Anchors:
    """Sort quantised rows into lists by spherical k-means. Equal rows become one anchor."""
    codes = codes[np.unique(codes.view(f"V{codes.shape[1]}"), return_index=True)[1]]
    lists = 1 if len(codes) <= _EXACT_UP_TO else math.isqrt(2 * len(codes))
    sample = unit_rows(codes[rng.permutation(len(codes))[: _KMEANS_ROWS_A_LIST * lists]].astype(np.float32))
    centroids = sample[:lists]
    for _ in range(_KMEANS_ROUNDS):
        centroids = unit_rows(sums_by(_nearest_centroid(sample, centroids), sample, lists))
    used, assigned = np.unique(_nearest_centroid(codes, centroids), return_inverse=True)
    starts = np.cumsum([0, *np.bincount(assigned)])
    return Anchors(codes[assigned.argsort(kind="stable")], centroids[used], starts)


def _nearest_centroid(rows: NDArray[Any], centroids: Matrix) -> Indices:
    batches = np.array_split(rows, 1 + len(rows) * len(centroids) // _BATCH_CELLS)
    return np.concatenate([(batch @ centroids.T).argmax(axis=1) for batch in batches])


def _largest(values: Matrix, count: int) -> Indices:
    """Return the columns of each row's `count` largest values, or all if there are fewer, in no order."""
    if count == 1:
        return np.asarray(values.argmax(axis=1)[:, None])
    return np.argpartition(values, -min(count, values.shape[1]), axis=1)[:, -count:]
