"""FAISS indexes over short sketches of the rows, kept in lists of similar ones."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import faiss
import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector

_ROWS_A_BATCH = 4_096
_LEADING_AXES = 48
"""Rows are put into lists by this many of a sketch's principal axes."""


class Allowed(NamedTuple):
    """Which rows a search may return, as FAISS takes it."""

    bits: Indices
    share: float

    @classmethod
    def of(cls, mask: Mask | None) -> "Allowed | None":
        return (
            None
            if mask is None
            else cls(np.packbits(mask, bitorder="little"), np.count_nonzero(mask) / len(mask))
        )


@dataclass(frozen=True)
class Sketch:
    """By L1 it finds the rows nearest a point; by inner product, those farthest along a direction."""

    index: Any
    projection: Matrix
    """From rows to sketches: (row width, sketch width)."""
    centres: Matrix
    """The mean sketch of each list."""

    @cached_property
    def _half_lengths(self) -> Vector:
        by_distance = self.index.metric_type == faiss.METRIC_L1
        return np.asarray(np.square(self.centres).sum(axis=1) / 2 * by_distance, np.float32)

    def promise(self, probes: Matrix) -> Matrix:
        """Shape (probes, lists); the higher, the sooner a list is looked at."""
        return probes @ self.centres.T - self._half_lengths

    def search(self, probes: Matrix, count: int, lists: int, allowed: Allowed | None = None) -> Indices:
        """The best `count` rows of each probe's best `lists` lists, rank by rank; a row may come up twice.

        Under a filter more lists are taken, as the best rows that pass lie farther out.
        """
        options = faiss.SearchParametersIVF()
        if allowed is not None:
            options.sel = selector = faiss.IDSelectorBitmap(allowed.bits)  # noqa: F841  (keeps it alive)
            enough = 4 * count * len(self.centres) / (allowed.share * self.index.ntotal)
            lists = math.ceil(max(lists / math.sqrt(allowed.share), enough))
        options.nprobe = lists = min(lists, len(self.centres))
        probes = np.ascontiguousarray(probes, np.float32)
        promise = self.promise(probes)
        chosen = np.argpartition(promise, -lists, axis=1)[:, -lists:]
        # With the best lists first, few later rows disturb FAISS's heap.
        each = np.arange(len(probes))[:, None]
        chosen = chosen[each, (-promise[each, chosen]).argsort(axis=1)]
        found, values = np.empty((len(probes), count), np.int64), np.empty((len(probes), count), np.float32)
        unused = np.zeros(chosen.shape, np.float32)
        pointers = map(faiss.swig_ptr, (chosen, unused, values, found))
        self.index.search_preassigned_c(len(probes), faiss.swig_ptr(probes), count, *pointers, False, options)
        ranked = found.T.ravel()
        return ranked[ranked >= 0]


def build_sketch(
    rows: Matrix, weights: Vector, width: int, metric: int, rng: np.random.Generator
) -> tuple[Sketch, Indices]:
    """Sketch the rows as seen by sum(weights * difference ** 2). Also gives each row's list."""
    from scipy.sparse import csr_array

    lists = max(1, min(2 * math.isqrt(len(rows)), len(rows) // 16))
    sample = rows[np.sort(rng.choice(len(rows), min(len(rows), 32 * lists), replace=False))]
    scale = np.sqrt(weights / (weights.max() or 1), dtype=np.float32)
    centred = (sample[:: 1 + len(sample) // 8_000] - sample.mean(axis=0)) * scale
    axes = scale[:, None] * np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :width]
    width = axes.shape[1]
    # L1 follows L2 only when no axis is special.
    rotation = np.linalg.qr(rng.standard_normal((width, width)))[0].astype(np.float32)
    projection = axes @ rotation
    to_leading = np.ascontiguousarray(rotation.T[:, :_LEADING_AXES])

    means = faiss.Kmeans(to_leading.shape[1], lists, niter=6, seed=1, min_points_per_centroid=1)
    means.train(sample @ axes[:, :_LEADING_AXES])
    # The lists are chosen here, not by FAISS, so its own quantizer only needs to have their number.
    quantizer = faiss.IndexFlat(width, metric)
    quantizer.add(np.zeros((lists, width), np.float32))
    if metric == faiss.METRIC_L1:  # which none of FAISS's compressed indexes computes
        index = faiss.IndexIVFFlat(quantizer, width, lists, metric)
    else:
        index = faiss.IndexIVFScalarQuantizer(
            quantizer, width, lists, faiss.ScalarQuantizer.QT_8bit, metric, False
        )
        index.sq.train(sample @ projection)
    index.is_trained = True
    sums, homes = np.zeros((lists, width)), np.empty(len(rows), np.int64)
    for start in range(0, len(rows), _ROWS_A_BATCH):
        sketches = rows[start : start + _ROWS_A_BATCH] @ projection
        home = homes[start : start + _ROWS_A_BATCH]
        home[:] = means.assign(sketches @ to_leading)[1]
        index.add_core(len(sketches), faiss.swig_ptr(sketches), None, faiss.swig_ptr(home))
        sums += (
            csr_array((np.ones(len(home), np.float32), (home, np.arange(len(home)))), (lists, len(home)))
            @ sketches
        )
    sizes = np.bincount(homes, minlength=lists)[:, None]
    return Sketch(index, projection, (sums / np.maximum(sizes, 1)).astype(np.float32)), homes
