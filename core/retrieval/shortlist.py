"""Shortlisting: choosing which rows a ranker scores, when there are too many to score them all.

With no marks, the shortlist is the query's nearest rows by L1. With marks, the best rows are not those near any
example but those far along the direction from irrelevant to relevant, so it also follows the score's gradient.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.retrieval.scan import is_single_query, top_indices

NEIGHBOURS = 40
"""The number of nearest rows that `Projections.depth` is measured for."""
FILTER_FACTOR = 2
"""A filter may remove the query's own cluster, and projections order distant rows less well."""
_TEXT_FACTOR = 3
"""Much of a text's direction lies outside the projection, which is fitted to images."""
_WIDENINGS = ((1, 0.1), (4, 0.04), (16, 1))
"""Multiples of a single query's shortlist size, each with the share of the best rows that may lie in its second
half."""
_PASSES = (("average", 0.5), ("top", 0.7), ("learned", 0.85), ("default", 1.0))
"""After a first pass along the gradient, each of these fills the shortlist up to a share of its size: along the
gradient at the average row, and at the top rows so far; then, as the score also has peaks that no one gradient
shows, around single rows under the learned distance and under the default one."""


class ProjectedRows(Protocol):
    """An index of the projected rows that a search may return. Ids come best first, and may repeat."""

    def nearest(self, probes: Matrix, count: int) -> Indices:
        """Find the `count` rows nearest each probe by L1 in the near projection, interleaved by rank."""

    def farthest(self, directions: Matrix, count: int) -> Indices:
        """Find the `count` rows farthest along each direction in the wide projection, interleaved by rank."""

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        """Fetch the ids that still exist, and their full rows."""


@dataclass(frozen=True)
class Projections:
    """Two projections of rows to few columns, each of shape (row width, projected width)."""

    near: Matrix
    """Preserves the default distance, for nearest-neighbour search."""
    wide: Matrix
    """Gives weight to every feature group, as any of them may turn out to be what the user means."""
    steps: Matrix
    """For each axis of the wide projection, a small step along it as a change of a row."""
    depth: int
    """How many of the nearest projected rows it takes to include the true nearest neighbours."""

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Projections":
        return cls(arrays["near"], arrays["wide"], arrays["steps"], int(arrays["depth"]))

    def size_for(self, ranker: Ranker, wanted: int, *, filtered: bool) -> int:
        """Estimate the length of a shortlist that holds the best `wanted` rows."""
        base = math.ceil(self.depth * math.pow(max(0.5, wanted / NEIGHBOURS), 0.75)) + 2 * wanted
        if is_single_query(ranker):
            return FILTER_FACTOR * base if filtered else base
        return (400 + 3 * base) * (_TEXT_FACTOR if ("direction", None) in ranker.sources else 1)

    def shortlist(
        self, stored: ProjectedRows, ranker: Ranker, size: int, wanted: int = 0
    ) -> tuple[Indices, Vector]:
        """Choose up to `size` ids and score them; more, if a single query's best `wanted` seem to lie deeper."""
        if is_single_query(ranker):
            return self._nearest(stored, ranker, size, wanted)

        relevant = ranker.examples[[kind in ("query", "relevant") for kind, _ in ranker.sources]]
        # Halfway from the average row to the relevant ones: the score levels off beyond.
        halfway = relevant.sum(axis=0) / max(2 * len(relevant), 1)
        found, rows = stored.gather(stored.farthest(self._gradient(ranker, halfway), size * 3 // 10))
        scores, best_relevant = ranker.score(rows), relevant[top_indices(ranker.score(relevant), 3)]
        for name, share in _PASSES if len(found) else ():
            top_rows, length = stored.gather(found[top_indices(scores, 20)])[1], int(share * size)
            peaks = np.concatenate([top_rows[::4], best_relevant])
            if name == "learned":
                more = stored.farthest((peaks * ranker.column_weights) @ self.steps.T, size // 4)
            elif name == "default":
                more = stored.nearest(peaks @ self.near, size // 8 + 1)
            else:
                point = top_rows.mean(axis=0) if name == "top" else np.zeros_like(halfway)
                more = stored.farthest(self._gradient(ranker, point), length)
            known = set(found.tolist())
            fresh = [id for id in dict.fromkeys(more.tolist()) if id not in known][: length - len(found)]
            more, rows = stored.gather(np.array(fresh, np.int64))
            found, scores = np.concatenate([found, more]), np.concatenate([scores, ranker.score(rows)])
        return found, scores

    def _nearest(
        self, stored: ProjectedRows, ranker: Ranker, size: int, wanted: int
    ) -> tuple[Indices, Vector]:
        """Shortlist for a single query, widening while its best rows keep coming up near the end.

        That happens to an outlying query, for which many rows are about equally near.
        """
        probes = ranker.examples @ self.near
        for factor, late_share in _WIDENINGS:
            found, rows = stored.gather(stored.nearest(probes, factor * size))
            scores = ranker.score(rows)
            if not 0 < wanted < factor * size / 2 < len(found):
                break
            if np.count_nonzero(scores.argsort()[-wanted:] >= len(found) / 2) <= late_share * wanted:
                break
        return found, scores

    def _gradient(self, ranker: Ranker, point: Vector) -> Matrix:
        """Estimate the score's gradient at `point` along each axis of the wide projection."""
        scores = ranker.score(np.vstack([point, point + self.steps]).astype(np.float32, copy=False))
        return np.asarray(scores[None, 1:] - scores[0], np.float32)
