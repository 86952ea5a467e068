"""A FAISS L1 index over short sketches of some of the rows' columns."""

import math
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector

_FLAT_ROWS = 8_000
"""Up to here every sketch is compared; beyond, only those in the nearest lists."""
_ROWS_A_BATCH = 8_192


@dataclass(frozen=True)
class Sketch:
    columns: slice
    projection: Matrix
    """Shape (columns, sketch width): principal axes, rotated at random so that L1 follows L2."""
    index: Any

    def nearest(self, points: Matrix, count: int, allowed: Mask | None, share_allowed: float) -> Indices:
        """Shape (points, count): the nearest allowed rows of each point, padded with -1."""
        is_flat = isinstance(self.index, faiss.IndexFlat)
        options = faiss.SearchParameters() if is_flat else faiss.SearchParametersIVF()
        if not is_flat:
            allowed_a_list = self.index.ntotal * share_allowed / self.index.nlist
            options.nprobe = min(self.index.nlist, math.ceil(max(30 * count, 4_000) / allowed_a_list))
        if allowed is not None:
            bits = np.packbits(allowed, bitorder="little")
            options.sel = selector = faiss.IDSelectorBitmap(bits)  # noqa: F841  (FAISS does not keep it alive)
        found: Indices = self.index.search(points[:, self.columns] @ self.projection, count, params=options)[
            1
        ]
        return found


def build_sketch(
    rows: Matrix, columns: slice, weights: Vector, width: int, rng: np.random.Generator
) -> Sketch:
    """Index `rows[:, columns]` under the distance sum(weights * difference ** 2)."""
    lists = 2 * math.isqrt(len(rows))
    sample = rows[
        np.sort(rng.choice(len(rows), min(len(rows), max(32 * lists, 4_000)), replace=False)), columns
    ]
    scale = np.sqrt(weights / (weights.max() or 1), dtype=np.float32)
    centred = (sample[:10_000] - sample.mean(axis=0)) * scale
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -width:]
    rotation = np.linalg.qr(rng.standard_normal((axes.shape[1], axes.shape[1])))[0]
    projection = np.ascontiguousarray(scale[:, None] * axes @ rotation, np.float32)
    width = projection.shape[1]

    if len(rows) <= _FLAT_ROWS:
        index = faiss.IndexFlat(width, faiss.METRIC_L1)
    else:
        # Lists are chosen by L2, which is a matrix product; the sketches in them are compared by L1.
        means = faiss.Kmeans(width, lists, niter=8, seed=1, min_points_per_centroid=1)
        means.train(sample @ projection)
        centres = faiss.IndexFlatL2(width)
        centres.add(means.centroids)
        index = faiss.IndexIVFFlat(centres, width, lists, faiss.METRIC_L1)
    for start in range(0, len(rows), _ROWS_A_BATCH):
        index.add(rows[start : start + _ROWS_A_BATCH, columns] @ projection)
    return Sketch(columns, projection, index)
