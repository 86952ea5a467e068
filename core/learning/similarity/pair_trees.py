"""Oblivious regression trees over pairs' weak distances: one split per level, so many pairs are scored at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round
from likelens.core.learning.paper.bins import BINS, add_to_histograms, bin_columns

DEPTH = 6
LEARNING_RATE = 0.1
RIDGE_PAIRS = 30
"""Each leaf is shrunk as if it held this many more pairs with a gradient of zero."""
SAMPLED_PAIRS = 8000
"""A tree's splits are chosen on about this many pairs, drawn by weight. Its leaves are fitted on all."""


@dataclass(frozen=True)
class Tree:
    """An oblivious tree."""

    features: Indices
    """(DEPTH,), like `thresholds`. A pair above the threshold of level k sets bit k of its leaf's number."""
    thresholds: Vector
    leaves: Vector


class TreeLearner:
    """The weak learner that takes a damped Newton step with a tree over `values` (features, pairs)."""

    def __init__(self, values: Matrix, rng: np.random.Generator) -> None:
        self._values, self._binned, self._rng = values, bin_columns(values.T), rng

    def __call__(self, state: Round) -> Proposal[Tree] | None:
        # The gradient is the real part and the curvature the imaginary one: one pass sums both.
        amounts = state.signs * state.weights + 1j * state.curvatures
        ridge = RIDGE_PAIRS * float(state.curvatures.mean())
        probabilities = np.minimum(SAMPLED_PAIRS * (state.weights + 0.3 / len(amounts)), 1)
        rows = np.flatnonzero(self._rng.random(len(amounts)) < probabilities)
        features, edges = _choose_splits(self._binned.codes[rows], amounts[rows] / probabilities[rows], ridge)
        thresholds = self._binned.edges[edges, features]
        leaf = np.zeros(len(amounts), dtype=np.uint8)
        for level in range(DEPTH):
            leaf |= (self._values[features[level]] > thresholds[level]).view(np.uint8) << level
        gradients, curvatures = (np.bincount(leaf, part, 2**DEPTH) for part in (amounts.real, amounts.imag))
        leaves = (LEARNING_RATE * np.clip(gradients / (curvatures + ridge), -4, 4)).astype(np.float32)
        return Proposal(Tree(features, thresholds, leaves), leaves[leaf])


@dataclass(frozen=True)
class Ensemble:
    """Many trees: the fields of `Tree`, with a row for each tree."""

    features: Indices
    thresholds: Matrix
    leaves: Matrix

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Ensemble":
        """Stack trees."""
        return cls(
            np.array([tree.features for tree in trees], dtype=np.int64).reshape(-1, DEPTH),
            np.array([tree.thresholds for tree in trees], dtype=np.float32).reshape(-1, DEPTH),
            np.array([tree.leaves for tree in trees], dtype=np.float32).reshape(-1, 2**DEPTH),
        )

    def score(self, values: Matrix) -> Vector:
        """Sum the trees' leaves, for float32 `values` (features, pairs)."""
        return np.asarray(_score(np.ascontiguousarray(values), self.features, self.thresholds, self.leaves))


def _choose_splits(codes: Indices, amounts: Vector, ridge: float) -> tuple[Indices, Indices]:
    """The feature and the bin edge of each level, chosen greedily."""
    sums = np.zeros((2 ** (DEPTH - 1), codes.shape[1], BINS), dtype=np.complex128)
    add_to_histograms(sums[0], codes, np.arange(len(codes)), amounts)
    leaf = np.zeros(len(codes), dtype=np.uint8)
    splits = [_best_split(sums[:1], ridge)]
    for level in range(DEPTH - 1):
        feature, edge = splits[-1]
        leaf |= (codes[:, feature] > edge).view(np.uint8) << level
        for low in range(2**level):
            high = low + 2**level
            rows = np.flatnonzero(leaf == high)
            add_to_histograms(sums[high], codes, rows, amounts[rows])
            sums[low] -= sums[high]
        splits.append(_best_split(sums[: 2 ** (level + 1)], ridge))
    features, edges = np.array(splits).T
    return features, edges


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _best_split(sums: Matrix, ridge: float) -> tuple[int, int]:
    gains = np.zeros((sums.shape[1], BINS - 1))
    for node in sums:
        total = node[0].sum()
        for feature in range(len(node)):
            low = 0j
            for edge in range(BINS - 1):
                low += node[feature, edge]
                high = total - low
                gains[feature, edge] += low.real**2 / (low.imag + ridge) + high.real**2 / (high.imag + ridge)
    return divmod(int(gains.argmax()), BINS - 1)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _score(values: Matrix, features: Indices, thresholds: Matrix, leaves: Matrix) -> Vector:
    total = np.zeros(values.shape[1], dtype=np.float32)
    leaf = np.empty(values.shape[1], dtype=np.uint32)
    for tree in range(len(features)):
        leaf[:] = 0
        for level in range(DEPTH):
            column, threshold, bit = (
                values[features[tree, level]],
                thresholds[tree, level],
                np.uint32(1 << level),
            )
            for pair in range(len(leaf)):
                leaf[pair] |= bit if column[pair] > threshold else np.uint32(0)
        table = leaves[tree]
        for pair in range(len(leaf)):
            total[pair] += table[leaf[pair]]
    return total
