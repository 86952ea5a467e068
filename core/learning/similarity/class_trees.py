"""Randomised oblivious trees over a row's elements, as weak learners of class scores."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector

DEPTH = 5
LEARNING_RATE = 0.05
LEAF_RIDGE = 1.0
SPLIT_RIDGE_ROWS = 3
"""A split is scored as if each side held this many more rows with a residual of zero."""


@dataclass(frozen=True)
class ClassTree:
    """A tree with one split per level. A row above the threshold of level k sets bit k of its leaf's number."""

    columns: Indices
    thresholds: Vector
    gains: Vector
    """How much each split lowered the squared residuals."""
    leaves: Matrix
    """Shape (leaves, classes)."""

    def predict(self, rows: Matrix) -> Matrix:
        """Compute what the tree adds to each row's class scores."""
        return np.asarray(self.leaves[(rows[:, self.columns] > self.thresholds) @ (1 << np.arange(DEPTH))])


def grow_tree(
    rows: Matrix, rng: np.random.Generator, residuals: Matrix, curvatures: Matrix
) -> tuple[ClassTree, Matrix]:
    """Take a damped Newton step with a tree. Returns it and its predictions for the rows.

    Each level takes the best of a few splits drawn at random, which overfits less than the best of all.
    """
    tried = int(np.clip(2 * rows.shape[1] ** 0.5, 4, 60))
    in_leaf = np.ones((1, len(rows)))
    columns, thresholds, gains = np.zeros(DEPTH, np.intp), np.zeros(DEPTH), np.zeros(DEPTH)
    for level in range(DEPTH):
        drawn = rng.integers(rows.shape[1], size=tried)
        values = rows[:, drawn].T
        cuts = rng.uniform(values.min(axis=1), values.max(axis=1))
        above = (values > cuts[:, None])[:, None] * in_leaf
        sums, counts = in_leaf @ residuals, in_leaf.sum(axis=1)
        high_sums, high_counts = above @ residuals, above.sum(axis=2)
        explained = _explained(high_sums, high_counts) + _explained(sums - high_sums, counts - high_counts)
        best = explained.argmax()
        columns[level], thresholds[level] = drawn[best], cuts[best]
        gains[level] = max(explained[best] - _explained(sums, counts), 0)
        in_leaf = np.vstack([in_leaf - above[best], above[best]])
    leaves = LEARNING_RATE * (in_leaf @ residuals) / (in_leaf @ curvatures + LEAF_RIDGE)
    tree = ClassTree(columns, thresholds, gains, leaves)
    return tree, tree.predict(rows)


def _explained(sums: Matrix, counts: Matrix) -> Vector:
    """The squared residuals that leaves' means explain, from sums (..., leaves, classes) and counts."""
    return np.asarray((np.square(sums).sum(axis=-1) / (counts + SPLIT_RIDGE_ROWS)).sum(axis=-1))
