"""AdaBoost with decision stumps, as in Yu et al. 2008, section 3.2."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.paper.bins import BINS, Binned, add_to_histograms

LEAST_ERROR = 1e-10
"""A stump without errors is weighted as if it had this many, and ends the training."""
TIE = 1e-12
"""Errors closer than this are equal, and the earlier column and threshold win."""


@dataclass(frozen=True)
class Stump:
    column: int
    threshold: float
    low_is_similar: bool
    """The paper's polarity: whether values at or below the threshold are the ones called similar."""
    weight: float

    def vote(self, values: Matrix) -> Matrix:
        """The stump's term of H(d), for values of its column in any shape."""
        return np.asarray(self.weight * ((values <= self.threshold) == self.low_is_similar))


class StumpLearner:
    """Offers the stump with the least weighted error. It must be the only learner in its loop.

    A round scales the weights of all the pairs that it got right by one factor. So the histograms are kept,
    scaled by that factor, and corrected from the misjudged pairs alone, which are the fewer.
    """

    def __init__(self, binned: Binned) -> None:
        self._binned = binned
        self._sums = np.zeros((binned.codes.shape[1], BINS))
        self._counted: Vector = np.zeros(len(binned.codes))
        self._wrong = np.ones(len(binned.codes), dtype=bool)

    def __call__(self, shown: Round) -> Proposal[Stump] | None:
        if not self._wrong.any():
            return None
        signed = shown.signs * shown.weights
        self._count(signed)
        column, edge, lead = _best_cut(self._sums, self._binned.edges, signed.sum())
        if abs(lead) <= TIE:
            return None
        weight = vote_weight(max((1 - abs(lead)) / 2, LEAST_ERROR))
        said = (self._binned.codes[:, column] <= edge) == (lead > 0)
        self._wrong = said != (shown.signs > 0)
        stump = Stump(column, float(self._binned.edges[edge, column]), lead > 0, weight)
        return Proposal(stump, weight * (said - 0.5))

    def _count(self, signed: Vector) -> None:
        rows, right = np.flatnonzero(self._wrong), ~self._wrong
        before = np.abs(self._counted) @ right
        factor = np.abs(signed) @ right / before if before else 0.0
        self._sums *= factor
        add_to_histograms(self._sums, self._binned.codes, rows, signed[rows] - factor * self._counted[rows])
        self._counted = signed


def vote_weight(error: float) -> float:
    """log(1 / beta). The paper prints 1 / log(beta), which is negative."""
    return float(np.log((1 - error) / error))


def boost_stumps(binned: Binned, similar: Mask, rounds: int) -> tuple[Stump, ...]:
    """Up to `rounds` stumps. Training ends early at an error of 0 or of one half."""
    return tuple(boost([StumpLearner(binned)], similar, rounds))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _best_cut(sums: Matrix, edges: Matrix, total: float) -> tuple[int, int, float]:
    """Column, edge, and the weight judged rightly less that judged wrongly when low means similar."""
    best_column, best_edge, best_lead = 0, 0, 0.0
    for column in range(len(sums)):
        low = 0.0
        for edge in range(BINS - 1):
            low += sums[column, edge]
            lead = 2 * low - total
            if abs(lead) > abs(best_lead) + TIE and edges[edge, column] < np.inf:
                best_column, best_edge, best_lead = column, edge, lead
    return best_column, best_edge, best_lead
