"""The shortlist from FAISS, and the trials that settle how far it must look."""

import math
from dataclasses import dataclass

import faiss
import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback import Ranker
from likelens.core.learning.geometry import Geometry
from likelens.core.retrieval.scan import nearest_rows
from likelens.core.retrieval.shortlist import NEIGHBOURS, Sketching
from likelens.core.retrieval.sketch import Allowed, Sketch, build_sketch

_NEAR_WIDTH = 128
_WIDE_WIDTH = 256
_TRIALS = 96
_TRIAL_SHARE = 0.99
_DISPLACEMENT = 0.45
"""Real queries lie farther from their neighbours than stored rows do, so trials start from rows moved by this
share of the difference between two others."""


@dataclass(frozen=True)
class Prefilter:
    sketching: Sketching
    near: Sketch
    wide: Sketch
    lists: int
    """How many lists it takes to hold the truly nearest rows."""

    def shortlist(self, rows: Matrix, ranker: Ranker, mask: Mask | None, size: int) -> tuple[Indices, Vector]:
        """Up to `size` of the rows that `mask` allows, and their scores."""
        return self.sketching.shortlist(_Lookup(self, rows, Allowed.of(mask), size), ranker, size)


@dataclass(frozen=True)
class _Lookup:
    prefilter: Prefilter
    rows: Matrix
    allowed: Allowed | None
    size: int

    def nearest(self, probes: Matrix, count: int) -> Indices:
        # A longer shortlist than the trials', as under a filter, also reaches into more lists.
        reach = max(count / self.prefilter.sketching.depth, 1 / len(probes))
        lists = max(math.ceil(self.prefilter.lists * reach**0.8), self._lists_holding(4 * count))
        return self.prefilter.near.search(probes, count, lists, self.allowed)

    def farthest(self, directions: Matrix, count: int) -> Indices:
        lists = max(self.prefilter.lists, self._lists_holding(16 * self.size)) // min(len(directions), 3) + 1
        return self.prefilter.wide.search(directions, count, lists, self.allowed)

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        return ids, self.rows.take(ids, axis=0)

    def _lists_holding(self, count: int) -> int:
        return math.ceil(count * len(self.prefilter.near.centres) / len(self.rows))


def build_prefilter(rows: Matrix, geometry: Geometry, rng: np.random.Generator) -> Prefilter:
    near, homes = build_sketch(rows, geometry.prior, _NEAR_WIDTH, faiss.METRIC_L1, rng)
    weights = geometry.prior / (geometry.prior @ geometry.variances or 1)
    for band in geometry.bands:
        weights[band.columns] += 0.03 / (geometry.variances[band.columns].sum() + 1e-6)
    wide, _ = build_sketch(rows, weights, _WIDE_WIDTH, faiss.METRIC_INNER_PRODUCT, rng)
    steps = 0.01 * (wide.projection * (weights.max() / weights)[:, None]).T
    lists, depth = _try_out(rows, geometry.prior, near, homes, rng)
    sketching = Sketching(near.projection, wide.projection, np.ascontiguousarray(steps), depth)
    return Prefilter(sketching, near, wide, lists)


def _try_out(
    rows: Matrix, prior: Vector, near: Sketch, homes: Indices, rng: np.random.Generator
) -> tuple[int, int]:
    """Make trial searches, and see how far one must look. Data that no sketch can hold is scanned whole."""
    starts, ones, others = rows[rng.integers(len(rows), size=(3, _TRIALS))]
    queries = starts + _DISPLACEMENT * (ones - others)
    truths, probes = nearest_rows(rows, queries, prior, NEIGHBOURS), queries @ near.projection
    places = np.argsort(np.argsort(-near.promise(probes), axis=1), axis=1)
    lists = 2 + math.ceil(np.quantile(np.take_along_axis(places, homes[truths], axis=1), _TRIAL_SHARE))
    deepest, ranks = max(len(rows) // 20, 200), []
    for probe, truth in zip(probes, truths, strict=True):
        rank_of = np.full(len(rows), len(rows), np.int32)
        found = near.search(probe[None], min(deepest, 20_000), 2 * lists)
        rank_of[found] = np.arange(len(found))
        ranks.append(rank_of[truth])
    depth = np.quantile(ranks, _TRIAL_SHARE - 0.01, method="lower") + 1
    return lists, math.ceil(depth)
