"""Choosing which rows a ranker scores, when there are too many to score them all.

With no marks, the shortlist is the query's nearest rows by L1. With marks, the best rows are not those near
any example but those far along what parts liked from disliked, so the shortlist follows the score's slope.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback import Ranker
from likelens.core.learning.geometry import Geometry
from likelens.core.retrieval.scan import best_of, is_plain, nearest_rows
from likelens.core.retrieval.sketch import Allowed, Sketch, build_sketch

_NEAR_WIDTH = 64
_WIDE_WIDTH = 160
_TRIALS = 96
_TRIAL_NEIGHBOURS = 40
_TRIAL_SHARE = 0.99
_MARGIN = 1.5
"""Real queries lie farther from their neighbours than the stored rows of the trials do."""


@dataclass(frozen=True)
class Prefilter:
    near: Sketch
    """Under the no-marks distance."""
    wide: Sketch
    """With a say for every feature group, as any of them may turn out to be what the user means."""
    steps: Matrix
    """For each of the wide sketch's axes, a small step along it as a change of a row."""
    lists: int
    depth: int
    """How many lists, and how many of their nearest rows, it took in trials to hold the true neighbours."""

    def size_for(self, ranker: Ranker, wanted: int) -> int:
        """The length of a shortlist that should hold the best `wanted` rows."""
        plain = math.ceil(self.depth * max(1, wanted / _TRIAL_NEIGHBOURS) ** 0.75) + 2 * wanted
        return plain if is_plain(ranker) else 600 + 3 * plain

    def shortlist(self, rows: Matrix, ranker: Ranker, mask: Mask | None, size: int) -> tuple[Indices, Vector]:
        """Up to `size` of the rows that `mask` allows, and their scores."""
        allowed = Allowed.of(mask)
        if is_plain(ranker):
            lists = max(self.lists, math.ceil(8 * size / self._rows_a_list))
            found = self.near.search(ranker.examples @ self.near.projection, size, lists, allowed)
            return found, ranker.score(rows[found])

        lists = max(2 * self.lists, math.ceil(20 * size / self._rows_a_list))
        liked = ranker.examples[[kind in ("query", "relevant") for kind, _ in ranker.sources]]
        centre = liked.sum(axis=0) / max(len(liked), 1)
        found = self.wide.search(self._slope(ranker, centre), size // 2, lists, allowed)
        scores = ranker.score(rows[found])
        for length in (size * 5 // 6, size) if len(found) else ():
            leaders = rows[found[best_of(scores, 20)]]
            if length < size:
                more = self.wide.search(self._slope(ranker, leaders.mean(axis=0)), length, lists, allowed)
            else:  # the score also has bumps round single examples, which no one slope shows
                points = np.concatenate([leaders[::4], liked[best_of(ranker.score(liked), 3)]])
                more = self.near.search(
                    points @ self.near.projection, size // 8, self.lists // 2 + 1, allowed
                )
            more = more[np.sort(np.unique(more, return_index=True)[1])]
            more = more[~np.isin(more, found)][: length - len(found)]
            found, scores = np.concatenate([found, more]), np.concatenate([scores, ranker.score(rows[more])])
        return found, scores

    @cached_property
    def _rows_a_list(self) -> float:
        return float(self.near.index.ntotal / len(self.near.centres))

    def _slope(self, ranker: Ranker, point: Vector) -> Matrix:
        """How the score rises from `point` along each axis of the wide sketch."""
        scores = ranker.score(np.vstack([point, point + self.steps]).astype(np.float32))
        return (scores[1:] - scores[0])[None]


def build_prefilter(rows: Matrix, geometry: Geometry, rng: np.random.Generator) -> Prefilter:
    near, homes = build_sketch(rows, geometry.prior, _NEAR_WIDTH, faiss.METRIC_L1, rng)
    weights = geometry.prior / (geometry.prior @ geometry.variances or 1)
    for band in geometry.bands:
        weights[band.columns] += 0.03 / (geometry.variances[band.columns].sum() + 1e-6)
    wide, _ = build_sketch(rows, weights, _WIDE_WIDTH, faiss.METRIC_INNER_PRODUCT, rng)
    steps = 0.01 * (wide.projection * (weights.max() / weights)[:, None]).T
    return Prefilter(
        near, wide, np.ascontiguousarray(steps), *_try_out(rows, geometry.prior, near, homes, rng)
    )


def _try_out(
    rows: Matrix, prior: Vector, near: Sketch, homes: Indices, rng: np.random.Generator
) -> tuple[int, int]:
    """Search for some of the rows, and see how far one must look. Data that no sketch can hold is scanned whole."""
    queries = rows[rng.choice(len(rows), min(len(rows), _TRIALS), replace=False)]
    truths, probes = nearest_rows(rows, queries, prior, _TRIAL_NEIGHBOURS), queries @ near.projection
    places = np.argsort(np.argsort(-near.promise(probes), axis=1), axis=1)
    lists = 2 + math.ceil(np.quantile(np.take_along_axis(places, homes[truths], axis=1), _TRIAL_SHARE))
    deepest, ranks = max(len(rows) // 20, 200), []
    for probe, truth in zip(probes, truths, strict=True):
        rank_of = np.full(len(rows), len(rows), np.int32)
        found = near.search(probe[None], min(deepest, 20_000), 2 * lists)
        rank_of[found] = np.arange(len(found))
        ranks.append(rank_of[truth])
    depth = np.quantile(ranks, _TRIAL_SHARE - 0.01, method="lower") + 1
    return math.ceil(_MARGIN * lists), math.ceil(_MARGIN * depth)
