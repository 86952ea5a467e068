"""Shortlists from two FAISS indexes, calibrated by trial searches."""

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

EXACT_ROWS = 10_000
"""Up to this many rows need no prefilter."""
_NEAR_WIDTH = 192
_WIDE_WIDTH = 256
_TRIALS = 160
_TARGET_RECALL = 0.99
_REGION_RECALL = 0.997
_DISPLACEMENT = 0.45
"""Real queries lie farther from their neighbours than stored rows do, so trials start from rows moved by this
share of the difference between two others."""


@dataclass(frozen=True)
class Prefilter:
    """The IVF indexes of a segment's two projections, and how much of them a search must scan."""

    projections: Projections
    near: IvfIndex
    wide: IvfIndex
    scanned: int
    """How many rows, list by list, a search must scan to reach the true nearest neighbours."""
    regions: int
    """How many regions those lists lie in."""

    def candidates(
        self, rows: Matrix, ranker: Ranker, allowed: Allowed | None, wanted: int, *, filtered: bool
    ) -> tuple[Indices, Vector] | None:
        """Shortlist and score at least `wanted` allowed rows, or return None where a scan is the better way."""
        size = self.projections.size_for(ranker, wanted, filtered=filtered)
        if size >= (len(rows) if allowed is None else allowed.count) / 6:
            return None
        found, scores = self.shortlist(rows, ranker, allowed, size, wanted)
        return (found, scores) if len(found) >= wanted else None

    def shortlist(
        self, rows: Matrix, ranker: Ranker, allowed: Allowed | None, size: int, wanted: int = 0
    ) -> tuple[Indices, Vector]:
        """Choose and score allowed rows, as `Projections.shortlist` does."""
        return self.projections.shortlist(_FaissRows(self, rows, allowed, size), ranker, size, wanted)


@dataclass(frozen=True)
class _FaissRows:
    """The `ProjectedRows` of one search in a prefilter."""

    prefilter: Prefilter
    rows: Matrix
    allowed: Allowed | None
    size: int

    def nearest(self, probes: Matrix, count: int) -> Indices:
        # A longer shortlist than the trials', as under a filter, also reaches into more lists.
        growth = max(count / self.prefilter.projections.depth, 1 / len(probes))
        scanned = max(self._scaled_for_filter(self.prefilter.scanned * growth**0.8), 4 * count)
        regions = math.ceil(self.prefilter.regions * max(growth, 1) ** 0.5)
        search = self.prefilter.near.search
        return _interleave([search(probe, count, scanned, self.allowed, regions) for probe in probes])

    def farthest(self, directions: Matrix, count: int) -> Indices:
        scanned = max(
            self._scaled_for_filter(max(self.prefilter.scanned, 16 * self.size) / min(len(directions), 3)),
            2 * count,
        )
        return _interleave(
            [self.prefilter.wide.search(each, count, scanned, self.allowed) for each in directions]
        )

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        return ids, self.rows.take(ids, axis=0)

    def _scaled_for_filter(self, scanned: float) -> int:
        """Scale the rows to scan: a filter's best rows lie in more lists, but behind fewer allowed rows."""
        return math.ceil(scanned * (self.allowed.count / len(self.rows) if self.allowed else 1) ** 0.4)


def _interleave(found: list[Indices]) -> Indices:
    """Merge rankings: each one's first, then each one's second, and so on."""
    if len(found) == 1:
        return found[0]
    ranks = np.concatenate([np.arange(len(ids)) for ids in found])
    return np.concatenate(found)[np.argsort(ranks, kind="stable")]


def build_prefilter(rows: Matrix, space: SearchSpace, rng: np.random.Generator) -> Prefilter:
    """Build and calibrate the indexes of prepared rows."""
    wide_lists = max(1, min(2 * math.isqrt(len(rows)), len(rows) // 16))
    near_lists = max(wide_lists, min(8 * math.isqrt(len(rows)), len(rows) // 100))
    near = build_ivf(rows, space.prior, _NEAR_WIDTH, faiss.METRIC_L1, near_lists, rng)
    weights = space.prior / (space.prior @ space.variances or 1)
    for band in space.bands:
        weights[band.columns] += 0.03 / (space.variances[band.columns].sum() + 1e-6)
    wide = build_ivf(rows, weights, _WIDE_WIDTH, faiss.METRIC_INNER_PRODUCT, wide_lists, rng)
    steps = 0.01 * (wide.projection * (weights.max() / weights)[:, None]).T
    scanned, regions, depth = _calibrate(rows, space.prior, near, rng)
    projections = Projections(near.projection, wide.projection, np.ascontiguousarray(steps), depth)
    return Prefilter(projections, near, wide, scanned, regions)


def _calibrate(rows: Matrix, prior: Vector, near: IvfIndex, rng: np.random.Generator) -> tuple[int, int, int]:
    """Measure by trial searches the rows to scan, the regions to probe and the shortlist's depth.

    Data that the projection cannot represent ends up being scanned whole.
    """
    starts, ones, others = rows[rng.integers(len(rows), size=(3, _TRIALS))]
    queries = starts + _DISPLACEMENT * (ones - others)
    trials = list(zip(queries @ near.projection, nearest_rows(rows, queries, prior, NEIGHBOURS), strict=True))
    rows_before, regions_before = [], []
    for probe, truth in trials:
        lists, list_ids = near.ranked_lists(probe), near.list_ids[truth]
        rows_before.append(near.sizes[lists].cumsum()[lists.argsort()[list_ids]])
        regions = np.argsort(-closeness(probe, near.regions))
        regions_before.append(regions.argsort()[near.region_of[list_ids]])
    scanned = math.ceil(np.quantile(rows_before, _TARGET_RECALL))
    deepest, ranks = min(max(len(rows) // 20, 200), 20_000), []
    for probe, truth in trials:
        hits = np.flatnonzero(np.isin(near.search(probe, deepest, 2 * scanned), truth))
        ranks.append(np.pad(hits, (0, len(truth) - len(hits)), constant_values=len(rows)))
    depth = np.quantile(ranks, _TARGET_RECALL - 0.01, method="lower") + 1
    enough = max(2 + math.ceil(np.quantile(regions_before, _REGION_RECALL)), math.isqrt(len(near.regions)))
    return scanned, enough, math.ceil(depth)
