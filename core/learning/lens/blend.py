"""How a lens's columns change the distance of a search without marks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelens.core.arrays import Matrix, Vector

_NO_CONCEPT = 0.15
"""The weight with which belonging to no concept competes for an image's membership."""
_STRENGTH = 0.88
"""The part of the distance that the concept takes for a query that surely belongs to it."""
_RAMP = 0.15
"""How far above the threshold a query's total membership must be for that."""
_DECISIVENESS = 2
"""A query's memberships are raised to this power, so that its likeliest concept leads."""
_NEAR_COPY = 0.08
"""Below this distance from the query, the concept counts less and less."""


@dataclass(frozen=True, eq=False)
class ConceptCodes:
    """The coding of concept scores as columns, in which similar concepts overlap, so that feedback finds both."""

    similarity: Matrix
    """Shape (concepts, concepts): how likely two concepts are parts of one."""

    def encode(self, scores: Matrix) -> Matrix:
        return scores @ self._codes[0]

    def memberships(self, columns: Matrix) -> Matrix:
        """Decode the last columns into a membership in each concept. A row's sum to less than 1."""
        scores = np.maximum(columns[:, columns.shape[1] - len(self.similarity) :] @ self._codes[1], 0)
        scores *= np.sqrt(scores)
        return np.asarray(scores / (scores.sum(axis=1, keepdims=True) + _NO_CONCEPT))

    @cached_property
    def _codes(self) -> tuple[Matrix, ...]:
        """A square root of the similarities, made invertible, and its inverse."""
        values, vectors = np.linalg.eigh(self.similarity.astype(np.float64) ** 1.5)
        roots = np.sqrt(np.maximum(values, 0.02))
        return tuple(((vectors * roots**power) @ vectors.T).astype(np.float32) for power in (1, -1))


@dataclass(frozen=True)
class Blend:
    """The settings by which a lens's columns, its directions and then its concept scores, enter the distance.

    The columns enter every search as a weighted L2 distance. Only a query that the lens recognises is also drawn
    to its concept, so that other subjects keep their order.
    """

    share: float
    """The columns' part of the L2 distance, from 0 to 1."""
    general: bool
    """Whether the directions are among the columns. They reorder every search, taught or not."""
    threshold: float
    """The total membership above which a query is recognised."""

    def columns(self, directions: Matrix, scores: Matrix, codes: ConceptCodes) -> Matrix:
        """Join what a lens computes into its columns."""
        return np.hstack([directions, codes.encode(scores)]) if self.general else codes.encode(scores)

    def strengths(self, queries: Matrix, codes: ConceptCodes) -> Vector:
        """Return how much of each query's distance its concept takes: 0 if it is not recognised."""
        total = codes.memberships(queries).sum(axis=1)
        return np.asarray(_STRENGTH * np.clip((total - self.threshold) / _RAMP, 0, 1))

    def focus(self, distances: Matrix, queries: Matrix, rows: Matrix, codes: ConceptCodes) -> Matrix:
        """Mix L2 `distances` (queries, rows) with how far each row is from belonging to the query's concept.

        `queries` and `rows` are lens columns. A distance of 0 stays 0.
        """
        wanted = codes.memberships(queries) ** _DECISIVENESS
        wanted = wanted / (wanted.sum(axis=1, keepdims=True) + 1e-12) @ codes.similarity
        apart = 2 * (1 - wanted @ codes.memberships(rows).T)
        apart *= np.minimum(distances / _NEAR_COPY, 1) ** 2
        return np.asarray(distances + self.strengths(queries, codes)[:, None] * (apart - distances))
