"""Choosing which rows a ranker scores, when there are too many to score them all.

With no marks, the shortlist is the query's nearest rows by L1. With marks, the best rows are not those near
any example but those far along what parts liked from disliked, so the shortlist also follows the score's slope.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.retrieval.scan import best_of, is_plain

NEIGHBOURS = 40
"""The number of nearest rows that `Projections.depth` is measured for."""
FILTERED = 2
"""A filter may take the query's own cluster away, and sketches tell far rows apart less well."""
_FOR_A_TEXT = 3
"""Much of a text's direction lies outside the sketch, which is fitted to pictures."""
_WIDENINGS = ((1, 0.1), (4, 0.04), (16, 1))
"""Multiples of a plain shortlist's size, and the share of the best rows that may lie in its second half."""
_LOOKS = (("average", 0.5), ("leaders", 0.7), ("learned", 0.85), ("plain", 1.0))
"""After the first look along the slope, each of these fills the shortlist up to a share of its size: along the
slope at the average row, and where the best rows so far lie; and, as the score also has peaks that no one slope
shows, round single rows under the learned distance and under the plain one."""


class ProjectedRows(Protocol):
    """Stored sketches of the rows that a search may return. Ids come best first, and may repeat."""

    def nearest(self, probes: Matrix, count: int) -> Indices:
        """The `count` near sketches closest by L1 to each probe, rank by rank."""

    def farthest(self, directions: Matrix, count: int) -> Indices:
        """The `count` wide sketches with the largest inner product with each direction, rank by rank."""

    def gather(self, ids: Indices) -> tuple[Indices, Matrix]:
        """Those of the ids that still exist, and their whole rows."""


@dataclass(frozen=True)
class Projections:
    """Two projections (row width, sketch width) from rows to short sketches."""

    near: Matrix
    """Under the no-marks distance."""
    wide: Matrix
    """With a say for every feature group, as any of them may turn out to be what the user means."""
    steps: Matrix
    """For each of the wide sketch's axes, a small step along it as a change of a row."""
    depth: int
    """How many of the nearest sketches it takes to hold the truly nearest rows."""

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Projections":
        return cls(arrays["near"], arrays["wide"], arrays["steps"], int(arrays["depth"]))

    def size_for(self, ranker: Ranker, wanted: int, *, filtered: bool) -> int:
        """The length of a shortlist that should hold the best `wanted` rows."""
        plain = math.ceil(self.depth * math.pow(max(0.5, wanted / NEIGHBOURS), 0.75)) + 2 * wanted
        if is_plain(ranker):
            return FILTERED * plain if filtered else plain
        return (400 + 3 * plain) * (_FOR_A_TEXT if ("direction", None) in ranker.sources else 1)

    def shortlist(
        self, stored: ProjectedRows, ranker: Ranker, size: int, wanted: int = 0
    ) -> tuple[Indices, Vector]:
        """Up to `size` ids, and their scores; more, where a plain search's best `wanted` seem to lie deeper."""
        if is_plain(ranker):
            return self._nearest(stored, ranker, size, wanted)

        liked = ranker.examples[[kind in ("query", "relevant") for kind, _ in ranker.sources]]
        halfway = liked.sum(axis=0) / max(
            2 * len(liked), 1
        )  # from the average row; the score levels off beyond
        found, rows = stored.gather(stored.farthest(self._slope(ranker, halfway), size * 3 // 10))
        scores, best_liked = ranker.score(rows), liked[best_of(ranker.score(liked), 3)]
        for look, share in _LOOKS if len(found) else ():
            leaders, length = stored.gather(found[best_of(scores, 20)])[1], int(share * size)
            peaks = np.concatenate([leaders[::4], best_liked])
            if look == "learned":
                more = stored.farthest((peaks * ranker.column_weights) @ self.steps.T, size // 4)
            elif look == "plain":
                more = stored.nearest(peaks @ self.near, size // 8 + 1)
            else:
                point = leaders.mean(axis=0) if look == "leaders" else np.zeros_like(halfway)
                more = stored.farthest(self._slope(ranker, point), length)
            known = set(found.tolist())
            fresh = [id for id in dict.fromkeys(more.tolist()) if id not in known][: length - len(found)]
            more, rows = stored.gather(np.array(fresh, np.int64))
            found, scores = np.concatenate([found, more]), np.concatenate([scores, ranker.score(rows)])
        return found, scores

    def _nearest(
        self, stored: ProjectedRows, ranker: Ranker, size: int, wanted: int
    ) -> tuple[Indices, Vector]:
        """A query that is unlike all rows finds many about as near. Its best then keep coming up to the end."""
        probes = ranker.examples @ self.near
        for times, late in _WIDENINGS:
            found, rows = stored.gather(stored.nearest(probes, times * size))
            scores = ranker.score(rows)
            if not 0 < wanted < times * size / 2 < len(found):
                break
            if np.count_nonzero(scores.argsort()[-wanted:] >= len(found) / 2) <= late * wanted:
                break
        return found, scores

    def _slope(self, ranker: Ranker, point: Vector) -> Matrix:
        """How the score rises from `point` along each axis of the wide sketch."""
        scores = ranker.score(np.vstack([point, point + self.steps]).astype(np.float32, copy=False))
        return np.asarray(scores[None, 1:] - scores[0], np.float32)
