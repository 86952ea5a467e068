"""AdaBoost with decision stumps, as in Yu et al. 2008, section 3.2."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.paper.bins import BINS, Binned, add_to_histograms

MIN_ERROR = 1e-10
"""A stump without errors is weighted as if it had this many, and ends the training."""
TIE = 1e-12
"""Errors closer than this are equal, and the earlier column and threshold win."""


@dataclass(frozen=True)
class Stump:
    """A threshold on one column, with its AdaBoost weight."""

    column: int
    threshold: float
    low_is_similar: bool
    """The paper's polarity: whether values at or below the threshold are the ones called similar."""
    weight: float

    def vote(self, values: Matrix) -> Matrix:
        """Compute the stump's term of H(d), for values of its column in any shape."""
        return np.asarray(self.weight * ((values <= self.threshold) == self.low_is_similar))


class StumpLearner:
    """The weak learner that finds the stump with the least weighted error. It must be alone in its loop.

    A round scales the weights of all the pairs that it got right by one factor. So the histograms are kept,
    scaled by that factor, and corrected from the misjudged pairs alone, which are the fewer.
    """

    def __init__(self, binned: Binned) -> None:
        self._binned = binned
        self._sums = np.zeros((binned.codes.shape[1], BINS))
        self._counted: Vector = np.zeros(len(binned.codes))
        self._wrong = np.ones(len(binned.codes), dtype=bool)

    def __call__(self, state: Round) -> Proposal[Stump] | None:
        if not self._wrong.any():
            return None
        signed = state.signs * state.weights
        self._count(signed)
        column, edge, advantage = _best_cut(self._sums, self._binned.edges, signed.sum())
        if abs(advantage) <= TIE:
            return None
        weight = vote_weight(max((1 - abs(advantage)) / 2, MIN_ERROR))
        predicted = (self._binned.codes[:, column] <= edge) == (advantage > 0)
        self._wrong = predicted != (state.signs > 0)
        stump = Stump(column, float(self._binned.edges[edge, column]), advantage > 0, weight)
        return Proposal(stump, weight * (predicted - 0.5))

    def _count(self, signed: Vector) -> None:
        rows, right = np.flatnonzero(self._wrong), ~self._wrong
        before = np.abs(self._counted) @ right
        factor = np.abs(signed) @ right / before if before else 0.0
        self._sums *= factor
        add_to_histograms(self._sums, self._binned.codes, rows, signed[rows] - factor * self._counted[rows])
        self._counted = signed


def vote_weight(error: float) -> float:
    """Compute AdaBoost's weight, log(1 / beta). The paper prints 1 / log(beta), which is negative."""
    return float(np.log((1 - error) / error))


def boost_stumps(binned: Binned, similar: Mask, rounds: int) -> tuple[Stump, ...]:
    """Boost up to `rounds` stumps. Training ends early at an error of 0 or of one half."""
    return tuple(boost([StumpLearner(binned)], similar, rounds))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _best_cut(sums: Matrix, edges: Matrix, total: float) -> tuple[int, int, float]:
    """The best column and edge, and the correct less the misclassified weight when low means similar."""
    best_column, best_edge, best_advantage = 0, 0, 0.0
    for column in range(len(sums)):
        low = 0.0
        for edge in range(BINS - 1):
            low += sums[column, edge]
            advantage = 2 * low - total
            if abs(advantage) > abs(best_advantage) + TIE and edges[edge, column] < np.inf:
                best_column, best_edge, best_advantage = column, edge, advantage
    return best_column, best_edge, best_advantage
