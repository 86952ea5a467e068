"""Extremely randomised trees (Geurts, Ernst and Wehenkel), each grown on a random part of the rows."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from likelens.core.arrays import Indices, Matrix, Vector

TREES = 200
SEEN_SHARE = 0.7
MOST_ROWS = 5000
"""No tree is grown on more rows than this."""


@dataclass(frozen=True)
class Forest:
    nodes: tuple[tuple[Indices, Vector, Indices], ...]
    """For each tree: its nodes' columns (-1 at a leaf), thresholds, and low children (a leaf's class)."""
    classes: int
    relevance: Vector
    """Each column's share of the impurity that the trees removed."""

    def predict(self, rows: Matrix) -> Matrix:
        """The share of the votes for each class: (rows, classes)."""
        values, votes = np.ascontiguousarray(rows, dtype=np.float32), np.zeros((len(rows), self.classes))
        for tree in self.nodes:
            _vote(*tree, values, np.arange(len(rows)), votes)
        return votes / len(self.nodes)


def grow_forest(rows: Matrix, labels: Indices, rng: np.random.Generator) -> tuple[Forest, Matrix]:
    """The forest, and its prediction for each row from the trees that did not see it. Labels count from 0."""
    values = np.ascontiguousarray(rows, dtype=np.float32)
    by_column, classes, width = np.ascontiguousarray(values.T), int(labels.max()) + 1, rows.shape[1]
    tried = max(1, round(min(0.35 * width, 4 * width**0.5)))
    relevance, votes, trees = np.full(width, 1e-9), np.full((len(rows), classes), 1e-9), []
    for _ in range(TREES):
        seen, unseen = np.split(rng.permutation(len(rows)), [min(round(SEEN_SHARE * len(rows)), MOST_ROWS)])
        trees.append(_grow(by_column, labels.astype(np.int64), seen, tried, relevance, rng))
        _vote(*trees[-1], values, unseen, votes)
    return Forest(tuple(trees), classes, relevance / relevance.sum()), votes / votes.sum(axis=1)[:, None]


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _grow(
    by_column: Matrix, labels: Indices, seen: Indices, tried: int, relevance: Vector, rng: np.random.Generator
) -> tuple[Indices, Vector, Indices]:
    columns, thresholds = np.full(2 * len(seen), -1, np.int32), np.zeros(2 * len(seen), np.float32)
    children, order, classes = np.zeros_like(columns), np.arange(len(by_column)), labels.max() + 1
    members, node = [seen], 0
    while node < len(members):
        rows = members[node]
        kinds = labels[rows]
        children[node], best = kinds[0], -1.0
        counts, low = np.bincount(kinds, minlength=classes), np.zeros(classes, np.int64)
        for draw in range(len(order) if counts.max() < len(rows) else 0):
            if draw >= tried and best >= 0:
                break
            pick = draw + int(rng.random() * (len(order) - draw))
            order[draw], order[pick] = order[pick], order[draw]
            threshold, purity = _random_cut(by_column[order[draw]], rows, kinds, counts, low, rng.random())
            if purity > best:
                columns[node], thresholds[node], best = order[draw], threshold, purity
        if best >= 0:
            relevance[columns[node]] += max(best - (counts * counts).sum() / len(rows), 0)
            above = by_column[columns[node]][rows] > thresholds[node]
            children[node] = len(members)
            members.extend([rows[~above], rows[above]])
        node += 1
    return columns[:node].copy(), thresholds[:node].copy(), children[:node].copy()


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _random_cut(
    values: Vector, rows: Indices, kinds: Indices, counts: Indices, low: Indices, place: float
) -> tuple[np.float32, float]:
    """A threshold at `place` (0 to 1) of the rows' range, and its Gini purity: -1 if it parts none."""
    least = most = values[rows[0]]
    for row in rows:
        least, most = min(least, values[row]), max(most, values[row])
    threshold = np.float32(least + place * (np.float64(most) - least))
    if threshold >= most:
        return threshold, -1.0
    low[:] = 0
    for position, row in enumerate(rows):
        low[kinds[position]] += values[row] <= threshold
    below = low_squares = high_squares = 0
    for kind in range(len(counts)):
        below += low[kind]
        low_squares += low[kind] ** 2
        high_squares += (counts[kind] - low[kind]) ** 2
    return threshold, low_squares / below + high_squares / (len(rows) - below)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _vote(
    columns: Indices, thresholds: Vector, children: Indices, values: Matrix, rows: Indices, votes: Matrix
) -> None:
    for row in rows:
        node = 0
        while columns[node] >= 0:
            node = children[node] + (values[row, columns[node]] > thresholds[node])
        votes[row, children[node]] += 1
