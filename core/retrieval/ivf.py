"""FAISS inverted-file (IVF) indexes over low-dimensional projections of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.linalg import closeness, half_squared_norms, inliers, pca, sums_by
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.partition import fit_partition
from likelens.core.threads import on_all_cores

_BATCH_ROWS = 8_192
_SAMPLE_PER_LIST = 24
_MAX_SAMPLE = 1_000_000


@dataclass(frozen=True)
class IvfIndex:
    """An IVF index: by L1 it finds the rows nearest a point; by inner product, those farthest along a direction."""

    index: Any
    projection: Matrix
    """Shape (row width, projected width)."""
    centres: Matrix
    """The mean projected row of each list."""
    list_ids: Indices
    """Each row's list."""
    regions: Matrix
    """The centres of the coarse clusters, each of which holds a run of lists."""
    region_of: Indices
    """Each list's region."""

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """Give the fields to store, except the FAISS index, with `name` as a prefix."""
        return {f"{name}/{field}": getattr(self, field) for field in _ARRAYS}

    @classmethod
    def from_arrays(cls, index: Any, name: str, arrays: Mapping[str, NDArray[Any]]) -> "IvfIndex":
        """Rebuild from the FAISS index and the result of `to_arrays`."""
        return cls(index, *(arrays[f"{name}/{field}"] for field in _ARRAYS))

    def ranked_lists(self, probe: Vector) -> Indices:
        """Order all lists for a projected query, the most promising first."""
        return np.argsort(-closeness(probe, self.centres, self._half_norms))

    def search(
        self, probe: Vector, count: int, scanned: int, allowed: Allowed | None = None, regions: int = 0
    ) -> Indices:
        """Find the best `count` rows, best first, in the most promising lists that hold `scanned` allowed rows.

        With `regions`, the lists come from so many nearest regions, if those hold enough.
        """
        probe = np.ascontiguousarray(probe, np.float32)
        sizes = self.sizes if allowed is None else allowed.counts_per_list(self.list_ids, self.sizes)
        expected_lists = 2 + 2 * scanned * len(sizes) // (
            len(self.list_ids) if allowed is None else allowed.count
        )
        is_local = 0 < expected_lists * len(self.regions) < regions * len(sizes) / 2
        lists = _nearest_lists(self._list_index, probe, expected_lists, regions) if is_local else None
        if lists is None or (covered := sizes[lists].cumsum())[-1] < scanned:
            lists = self.ranked_lists(probe)
            covered = sizes[lists].cumsum()
        # With the best lists first, few later rows disturb FAISS's heap.
        lists = lists[: covered.searchsorted(scanned) + 1]
        if allowed is None:
            options = _search_parameters(len(lists))
        else:
            lists = lists[sizes[lists] > 0]
            options = faiss.SearchParametersIVF(nprobe=len(lists), sel=faiss.IDSelectorBitmap(allowed.bits))
        found, values = np.empty(count, np.int64), np.empty(count, np.float32)
        unused = np.zeros(len(lists), np.float32)
        pointers = map(faiss.swig_ptr, (lists, unused, values, found))
        self.index.search_preassigned_c(1, faiss.swig_ptr(probe), count, *pointers, False, options)
        return found[found >= 0]

    @cached_property
    def sizes(self) -> Indices:
        """Each list's number of rows."""
        return np.bincount(self.list_ids, minlength=len(self.centres))

    @cached_property
    def _half_norms(self) -> Vector:
        by_distance = self.index.metric_type == faiss.METRIC_L1
        return np.asarray(half_squared_norms(self.centres) * by_distance, np.float32)

    @cached_property
    def _list_index(self) -> Any:
        """An index of the lists' centres by region, to find near lists without scoring them all."""
        quantizer = faiss.IndexFlatL2(self.regions.shape[1])
        quantizer.add(self.regions)
        list_index = faiss.IndexIVFFlat(quantizer, quantizer.d, len(self.regions))
        list_index.add_core(
            len(self.centres), faiss.swig_ptr(self.centres), None, faiss.swig_ptr(self.region_of)
        )
        return list_index


_ARRAYS = ("projection", "centres", "list_ids", "regions", "region_of")


@lru_cache(1_024)
def _search_parameters(lists: int) -> Any:
    return faiss.SearchParametersIVF(nprobe=lists)


def _nearest_lists(list_index: Any, probe: Vector, count: int, regions: int) -> Indices:
    options = _search_parameters(regions)
    found, values = np.empty(count, np.int64), np.empty(count, np.float32)
    list_index.search_c(
        1, faiss.swig_ptr(probe), count, faiss.swig_ptr(values), faiss.swig_ptr(found), options
    )
    return found[found >= 0]


def build_ivf(
    rows: Matrix, weights: Vector, width: int, metric: int, lists: int, rng: np.random.Generator
) -> IvfIndex:
    """Project the rows to `width` columns and index them in about `lists` lists.

    The projection preserves the distance sum(weights * difference ** 2) as well as it can.
    """
    projection = _fit_projection(
        rows[rng.integers(len(rows), size=min(len(rows), 8_000))], weights, width, rng
    )
    sampled = np.sort(
        rng.choice(len(rows), min(len(rows), _SAMPLE_PER_LIST * lists, _MAX_SAMPLE), replace=False)
    )
    parts = np.array_split(sampled, 1 + len(sampled) // 1_024)
    sample = np.concatenate(list(on_all_cores(lambda part: rows[part] @ projection, parts)))
    sample = sample[inliers(sample)]
    partition = fit_partition(sample, lists)
    lists, width = len(partition.region_of), projection.shape[1]

    # The lists are chosen here, not by FAISS, so its own quantizer only needs to have their number.
    quantizer = faiss.IndexFlat(width, metric)
    quantizer.add(np.zeros((lists, width), np.float32))
    if metric == faiss.METRIC_L1:  # which none of FAISS's compressed indexes computes
        index = faiss.IndexIVFFlat(quantizer, width, lists, metric)
    else:
        index = faiss.IndexIVFScalarQuantizer(
            quantizer, width, lists, faiss.ScalarQuantizer.QT_8bit, metric, False
        )
        index.sq.train(sample)
    index.is_trained = True

    def assign(start: int) -> tuple[Matrix, Indices, Indices, Matrix]:
        projected = rows[start : start + _BATCH_ROWS] @ projection
        list_id = partition.list_ids(projected)
        used, positions = np.unique(list_id, return_inverse=True)
        return (
            projected,
            list_id,
            used,
            sums_by(positions, projected * inliers(projected)[:, None], len(used)),
        )

    sums, list_ids = np.zeros((lists, width), np.float32), np.empty(len(rows), np.int32)
    for projected, list_id, used, added in on_all_cores(assign, range(0, len(rows), _BATCH_ROWS), ahead=2):
        list_ids[index.ntotal : index.ntotal + len(list_id)] = list_id
        index.add_core(len(list_id), faiss.swig_ptr(projected), None, faiss.swig_ptr(list_id))
        sums[used] += added
    sizes = np.bincount(list_ids, minlength=lists)
    centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
    return IvfIndex(index, projection, centres, list_ids, partition.regions, partition.region_of)


def _fit_projection(sample: Matrix, weights: Vector, width: int, rng: np.random.Generator) -> Matrix:
    """Fit a projection to the leading principal axes, rotated at random.

    L1 approximates L2 only when no axis is special.
    """
    scale = np.sqrt(weights / (weights.max() or 1), dtype=np.float32)
    sample = sample[inliers(sample)]
    centred = (sample - sample.mean(axis=0)) * scale
    axes = scale[:, None] * pca(centred, width).axes
    return np.asarray(axes @ np.linalg.qr(rng.standard_normal((axes.shape[1],) * 2))[0], np.float32)
