"""A similarity learned from labelled pairs, in two stages of boosting.

The first chooses and weights distances between whole rows. The second adds trees over all the weak distances,
for as long as held-out queries gain.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, balanced, boost
from likelens.core.learning.pairs import Pairs, check_training_data
from likelens.core.learning.similarity.pair_trees import Ensemble, Tree, TreeLearner
from likelens.core.learning.similarity.weak_distances import WeakDistances, fit_weak_distances

START_WEIGHT = 2.0
"""Of the first weak distance, before any round. It holds the model near L2, which suits new classes."""
DISTANCE_ROUNDS = 4
DISTANCE_RATE = 0.5
TREE_ROUNDS = 400
PATIENCE = 20
HELD_OUT_SHARE = 0.25
MIN_HELD_OUT = 30
"""Fewer held-out queries can show no significant gain, so no trees are tried."""
STANDARD_ERRORS = 3
"""The trees are kept only when the held-out queries' mean gain is this far above zero."""
_BLOCK = 2048


@dataclass(frozen=True)
class PairSimilarity:
    """A boosted score for pairs: the log-odds that they are similar, were both kinds equally common."""

    distances: WeakDistances
    weights: Vector
    """Of the distances between whole rows. None is positive, so chance cannot reverse an order."""
    intercept: float
    trees: Ensemble

    def similarity(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Score every query with every candidate: (queries, candidates), higher is closer."""
        return self.compare(self.embed(candidates), self.embed(queries))

    def embed(self, rows: Matrix) -> Matrix:
        """Do the part of the work that is needed once for each row: (rows, size)."""
        return self.distances.embed(rows).T

    def compare(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Compute the `similarity` of rows that are embedded already."""
        scores = np.empty((len(queries), len(candidates)), dtype=np.float32)
        block_queries = max(1, _BLOCK // max(len(candidates), 1))
        for left in range(0, len(candidates), _BLOCK):
            x = np.ascontiguousarray(candidates[left : left + _BLOCK].T)[:, None]
            for top in range(0, len(queries), block_queries):
                features = self.distances.compare(x, queries[top : top + block_queries].T[:, :, None])
                found = self.score(features.reshape(len(features), -1))
                scores[top : top + block_queries, left : left + _BLOCK] = found.reshape(features.shape[1:])
        return scores

    def score(self, features: Matrix) -> Vector:
        """Score pairs by their weak distances (features, pairs)."""
        linear = self.weights @ features[: len(self.weights)] + self.intercept
        return np.asarray(linear + self.trees.score(features))


def learn_from_pairs(rows: Matrix, pairs: Pairs, rng: np.random.Generator) -> PairSimilarity:
    """Learn from pairs of `rows` (count, columns). The order within a pair may matter, as in stereo."""
    check_training_data(rows, has_both_kinds=0 < pairs.similar.sum() < len(pairs))
    fitting, validating = _hold_out(pairs, len(rows), rng)
    distances = fit_weak_distances(rows, pairs.take(fitting), rng)
    embedded = np.ascontiguousarray(distances.embed(rows).T)
    blocks = [pairs.take(at) for at in np.array_split(np.arange(len(pairs)), len(pairs) // _BLOCK + 1)]
    features = np.hstack([distances.compare(embedded[b.candidates].T, embedded[b.queries].T) for b in blocks])
    weights, intercept = _boost_distances(features[: distances.whole_row_count], pairs.similar)
    model = PairSimilarity(distances, weights, intercept, Ensemble.of([]))
    if not validating.any():
        return model
    start = model.score(features).astype(np.float64)
    steps = boost(
        [TreeLearner(np.ascontiguousarray(features[:, fitting]), rng)],
        pairs.similar[fitting],
        TREE_ROUNDS,
        loss="logistic",
        importance=balanced(pairs.similar[fitting]),
        start=start[fitting],
    )
    stopping = _EarlyStopping(
        np.ascontiguousarray(features[:, validating]), pairs.take(validating), start[validating]
    )
    for tree in steps:
        if not stopping.add(tree):
            break
    return replace(model, trees=Ensemble.of(stopping.kept_trees()))


def _boost_distances(distances: Matrix, similar: Mask) -> tuple[Vector, float]:
    """Weights of the distances (count, pairs), and an intercept. Each round takes a Newton step on one."""
    values = distances.astype(np.float64)
    weights, intercept = np.zeros(len(values), np.float32), START_WEIGHT * values[0].mean()
    weights[0] = -START_WEIGHT

    def learner(state: Round) -> Proposal[tuple[int, float, float]]:
        gradients, total = state.signs * state.weights, state.curvatures.sum()
        means = values @ state.curvatures / total
        centred = values - means[:, None]
        moments = centred @ gradients
        newton = moments / (np.square(centred) @ state.curvatures + 1e-3)
        slopes = np.minimum(DISTANCE_RATE * newton, -0.99 * weights)  # so that no weight turns positive
        best = int(np.argmax(slopes * moments))
        slope = slopes[best]
        shift = DISTANCE_RATE * gradients.sum() / (total + 1e-3) - slope * means[best]
        return Proposal((best, slope, shift), slope * values[best] + shift)

    start = weights @ values + intercept
    steps = boost(
        [learner], similar, DISTANCE_ROUNDS, loss="logistic", importance=balanced(similar), start=start
    )
    for best, slope, shift in steps:
        weights[best] += slope
        intercept += shift
    return weights, float(intercept)


def _hold_out(pairs: Pairs, row_count: int, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """The pairs to fit on, and those to validate on. No group of similar rows with a query is in both."""
    similar = pairs.take(pairs.similar)
    links = coo_array((np.ones(len(similar)), (similar.candidates, similar.queries)), (row_count, row_count))
    groups = connected_components(links)[1]
    query_groups = np.unique(groups[pairs.queries])
    held, kept = np.split(rng.permutation(query_groups), [int(HELD_OUT_SHARE * len(query_groups))])
    first, second = groups[pairs.candidates], groups[pairs.queries]
    fitting, validating = (
        ~np.isin(first, excluded) & ~np.isin(second, excluded) for excluded in (held, kept)
    )
    both_kinds = all(len(np.unique(pairs.similar[part])) == 2 for part in (fitting, validating))
    if both_kinds and len(np.unique(pairs.queries[validating])) >= MIN_HELD_OUT:
        return fitting, validating
    return np.ones_like(fitting), np.zeros_like(validating)


class _EarlyStopping:
    """The held-out queries' loss, followed as trees are added."""

    def __init__(self, features: Matrix, pairs: Pairs, scores: Vector) -> None:
        self._features, self._pairs, self._scores = features, pairs, scores
        self._importance = balanced(pairs.similar)
        self._trees: list[Tree] = []
        self._best_count = 0
        self._first = self._best = self._losses()

    def add(self, tree: Tree) -> bool:
        """Add a tree, and tell whether to go on."""
        self._trees.append(tree)
        self._scores = self._scores + Ensemble.of([tree]).score(self._features)
        if (losses := self._losses()).sum() < self._best.sum():
            self._best, self._best_count = losses, len(self._trees)
        return len(self._trees) - self._best_count < PATIENCE

    def kept_trees(self) -> list[Tree]:
        query = np.unique(self._pairs.queries, return_inverse=True)[1]
        gains = np.bincount(query, self._first - self._best)
        significant = (
            len(gains) > 1 and gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5
        )
        return self._trees[: self._best_count] if significant else []

    def _losses(self) -> Vector:
        return self._importance * np.logaddexp(0, np.where(self._pairs.similar, -self._scores, self._scores))
