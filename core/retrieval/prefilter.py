"""The shortlist from FAISS, and the trials that settle how far it must look."""

import math
from dataclasses import dataclass

import faiss
import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import closeness
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.ivf import IvfIndex, build_ivf
from likelens.core.retrieval.scan import nearest_rows
from likelens.core.retrieval.shortlist import NEIGHBOURS, Projections

_NEAR_WIDTH = 192
_WIDE_WIDTH = 256
_TRIALS = 160
_TRIAL_SHARE = 0.99
_REGION_SHARE = 0.997
_DISPLACEMENT = 0.45
"""Real queries lie farther from their neighbours than stored rows do, so trials start from rows moved by this
share of the difference between two others."""


@dataclass(frozen=True)
class Prefilter:
    projections: Projections
    near: IvfIndex
    wide: IvfIndex
    scanned: int
    """How many rows, list by list, it takes to meet the truly nearest."""
    regions: int
    """How many regions those lists lie in."""

    def shortlist(
        self, rows: Matrix, ranker: Ranker, allowed: Allowed | None, size: int, wanted: int = 0
    ) -> tuple[Indices, Vector]:
        """Allowed rows and their scores, as `Projections.shortlist` chooses them."""
        return self.projections.shortlist(_Lookup(self, rows, allowed, size), ranker, size, wanted)


@dataclass(frozen=True)
class _Lookup:
    prefilter: Prefilter
    rows: Matrix
    allowed: Allowed | None
    size: int

    def nearest(self, probes: Matrix, count: int) -> Indices:
        # A longer shortlist than the trials', as under a filter, also reaches into more lists.
        reach = max(count / self.prefilter.projections.depth, 1 / len(probes))
        scanned = max(self._thinned(self.prefilter.scanned * reach**0.8), 4 * count)
        regions = math.ceil(self.prefilter.regions * max(reach, 1) ** 0.5)
        search = self.prefilter.near.search
        return _by_rank([search(probe, count, scanned, self.allowed, regions) for probe in probes])

    def farthest(self, directions: Matrix, count: int) -> Indices:
        scanned = max(
            self._thinned(max(self.prefilter.scanned, 16 * self.size) / min(len(directions), 3)), 2 * count
        )
        return _by_rank(
            [self.prefilter.wide.search(each, count, scanned, self.allowed) for each in directions]
        )

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        return ids, self.rows.take(ids, axis=0)

    def _thinned(self, scanned: float) -> int:
        """The best rows that pass a filter lie in more lists, but fewer allowed rows come before them."""
        return math.ceil(scanned * (self.allowed.count / len(self.rows) if self.allowed else 1) ** 0.4)


def _by_rank(found: list[Indices]) -> Indices:
    """Each one's first, then each one's second, and so on."""
    if len(found) == 1:
        return found[0]
    ranks = np.concatenate([np.arange(len(ids)) for ids in found])
    return np.concatenate(found)[np.argsort(ranks, kind="stable")]


def build_prefilter(rows: Matrix, space: SearchSpace, rng: np.random.Generator) -> Prefilter:
    few = max(1, min(2 * math.isqrt(len(rows)), len(rows) // 16))
    many = max(few, min(8 * math.isqrt(len(rows)), len(rows) // 100))
    near = build_ivf(rows, space.prior, _NEAR_WIDTH, faiss.METRIC_L1, many, rng)
    weights = space.prior / (space.prior @ space.variances or 1)
    for band in space.bands:
        weights[band.columns] += 0.03 / (space.variances[band.columns].sum() + 1e-6)
    wide = build_ivf(rows, weights, _WIDE_WIDTH, faiss.METRIC_INNER_PRODUCT, few, rng)
    steps = 0.01 * (wide.projection * (weights.max() / weights)[:, None]).T
    scanned, regions, depth = _try_out(rows, space.prior, near, rng)
    projections = Projections(near.projection, wide.projection, np.ascontiguousarray(steps), depth)
    return Prefilter(projections, near, wide, scanned, regions)


def _try_out(rows: Matrix, prior: Vector, near: IvfIndex, rng: np.random.Generator) -> tuple[int, int, int]:
    """Make trial searches, and see how far one must look. Data that no sketch can hold is scanned whole."""
    starts, ones, others = rows[rng.integers(len(rows), size=(3, _TRIALS))]
    queries = starts + _DISPLACEMENT * (ones - others)
    trials = list(zip(queries @ near.projection, nearest_rows(rows, queries, prior, NEIGHBOURS), strict=True))
    rows_before, regions_before = [], []
    for probe, truth in trials:
        lists, list_ids = near.in_order(probe), near.list_ids[truth]
        rows_before.append(near.sizes[lists].cumsum()[lists.argsort()[list_ids]])
        regions = np.argsort(-closeness(probe, near.regions))
        regions_before.append(regions.argsort()[near.region_of[list_ids]])
    scanned = math.ceil(np.quantile(rows_before, _TRIAL_SHARE))
    deepest, ranks = min(max(len(rows) // 20, 200), 20_000), []
    for probe, truth in trials:
        met = np.flatnonzero(np.isin(near.search(probe, deepest, 2 * scanned), truth))
        ranks.append(np.pad(met, (0, len(truth) - len(met)), constant_values=len(rows)))
    depth = np.quantile(ranks, _TRIAL_SHARE - 0.01, method="lower") + 1
    enough = max(2 + math.ceil(np.quantile(regions_before, _REGION_SHARE)), math.isqrt(len(near.regions)))
    return scanned, enough, math.ceil(depth)
