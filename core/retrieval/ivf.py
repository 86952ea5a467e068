"""FAISS indexes over short sketches of the rows, kept in lists of similar ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.linalg import closeness, half_squared_norms, pca
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.partition import fit_partition
from likelens.core.threads import on_all_cores

_ROWS_A_BATCH = 8_192
_SAMPLE_A_LIST = 24
_MOST_SAMPLE = 1_000_000


@dataclass(frozen=True)
class IvfIndex:
    """By L1 it finds the rows nearest a point; by inner product, those farthest along a direction."""

    index: Any
    projection: Matrix
    """From rows to sketches: (row width, sketch width)."""
    centres: Matrix
    """The mean sketch of each list."""
    list_ids: Indices
    """Each row's list."""
    regions: Matrix
    """The means of runs of neighbouring lists."""
    region_of: Indices
    """Each list's region."""

    def to_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """All but the index."""
        return {f"{name}/{field}": getattr(self, field) for field in _ARRAYS}

    @classmethod
    def from_arrays(cls, index: Any, name: str, arrays: Mapping[str, NDArray[Any]]) -> "IvfIndex":
        return cls(index, *(arrays[f"{name}/{field}"] for field in _ARRAYS))

    def in_order(self, probe: Vector) -> Indices:
        """All lists, the most promising first."""
        return np.argsort(-closeness(probe, self.centres, self._half_norms))

    def search(
        self, probe: Vector, count: int, scanned: int, allowed: Allowed | None = None, regions: int = 0
    ) -> Indices:
        """The best `count` rows, best first, of the most promising lists that hold `scanned` allowed rows.

        With `regions`, the lists come from so many nearest regions, if those hold enough.
        """
        probe = np.ascontiguousarray(probe, np.float32)
        sizes = self.sizes if allowed is None else allowed.by_list(self.list_ids, self.sizes)
        likely = 2 + 2 * scanned * len(sizes) // (len(self.list_ids) if allowed is None else allowed.count)
        is_local = 0 < likely * len(self.regions) < regions * len(sizes) / 2
        lists = _search(self._directory, probe, likely, regions) if is_local else None
        if lists is None or (held := sizes[lists].cumsum())[-1] < scanned:
            lists = self.in_order(probe)
            held = sizes[lists].cumsum()
        # With the best lists first, few later rows disturb FAISS's heap.
        lists = lists[: held.searchsorted(scanned) + 1]
        if allowed is None:
            options = _probing(len(lists))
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
    def _directory(self) -> Any:
        """The lists' centres, by region."""
        quantizer = faiss.IndexFlatL2(self.regions.shape[1])
        quantizer.add(self.regions)
        directory = faiss.IndexIVFFlat(quantizer, quantizer.d, len(self.regions))
        directory.add_core(
            len(self.centres), faiss.swig_ptr(self.centres), None, faiss.swig_ptr(self.region_of)
        )
        return directory


_ARRAYS = ("projection", "centres", "list_ids", "regions", "region_of")


@lru_cache(1_024)
def _probing(lists: int) -> Any:
    return faiss.SearchParametersIVF(nprobe=lists)


def _search(directory: Any, probe: Vector, count: int, regions: int) -> Indices:
    options = _probing(regions)
    found, values = np.empty(count, np.int64), np.empty(count, np.float32)
    directory.search_c(
        1, faiss.swig_ptr(probe), count, faiss.swig_ptr(values), faiss.swig_ptr(found), options
    )
    return found[found >= 0]


def build_ivf(
    rows: Matrix, weights: Vector, width: int, metric: int, lists: int, rng: np.random.Generator
) -> IvfIndex:
    """Sketch the rows as seen by sum(weights * difference ** 2), into about so many lists."""
    from scipy.sparse import csr_array

    projection = _projection(rows[rng.integers(len(rows), size=min(len(rows), 8_000))], weights, width, rng)
    drawn = np.sort(
        rng.choice(len(rows), min(len(rows), _SAMPLE_A_LIST * lists, _MOST_SAMPLE), replace=False)
    )
    parts = np.array_split(drawn, 1 + len(drawn) // 1_024)
    sample = np.concatenate(list(on_all_cores(lambda part: rows[part] @ projection, parts)))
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

    def place(start: int) -> tuple[Matrix, Indices, Indices, Matrix]:
        sketches = rows[start : start + _ROWS_A_BATCH] @ projection
        list_id = partition.list_ids(sketches)
        used, among = np.unique(list_id, return_inverse=True)
        members = csr_array((np.ones(len(list_id), np.float32), (among, np.arange(len(list_id)))))
        return sketches, list_id, used, members @ sketches

    sums, list_ids = np.zeros((lists, width), np.float32), np.empty(len(rows), np.int32)
    for sketches, list_id, used, added in on_all_cores(place, range(0, len(rows), _ROWS_A_BATCH), ahead=2):
        list_ids[index.ntotal : index.ntotal + len(list_id)] = list_id
        index.add_core(len(list_id), faiss.swig_ptr(sketches), None, faiss.swig_ptr(list_id))
        sums[used] += added
    sizes = np.bincount(list_ids, minlength=lists)
    centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
    return IvfIndex(index, projection, centres, list_ids, partition.regions, partition.region_of)


def _projection(sample: Matrix, weights: Vector, width: int, rng: np.random.Generator) -> Matrix:
    """To the leading principal axes, turned at random: L1 follows L2 only when no axis is special."""
    scale = np.sqrt(weights / (weights.max() or 1), dtype=np.float32)
    centred = (sample - sample.mean(axis=0)) * scale
    axes = scale[:, None] * pca(centred, width).axes
    return np.asarray(axes @ np.linalg.qr(rng.standard_normal((axes.shape[1],) * 2))[0], np.float32)
