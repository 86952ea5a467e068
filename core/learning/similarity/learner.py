"""The default learner of the experiments: a similarity boosted from labelled pairs.

It starts from one distance, and adds trees over many weak ones for as long as held-out queries gain. Where
the rows have classes, that start is the chance of sharing a class.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.learning.boosting import balanced, boost
from likelens.core.learning.pairs import Pairs, pairs_of_classes
from likelens.core.learning.similarity.membership import Membership, fit_membership
from likelens.core.learning.similarity.trees import Ensemble, Tree, TreeLearner
from likelens.core.learning.similarity.weak_distances import Views, fit_views

ROUNDS = 400
PATIENCE = 20
HELD_OUT_SHARE = 0.25
LEAST_HELD_OUT = 30
"""Fewer held-out queries can prove nothing, so no trees are tried."""
STANDARD_ERRORS = 3
"""The trees are kept only when the held-out queries' mean gain is this far above zero."""
CLASS_PAIRS = 12_000
_BLOCK = 2048
_NO_TREES = Ensemble.of([])


@dataclass(frozen=True)
class Similarity:
    """Scores are the log-odds that a pair is similar, were both kinds equally common: higher is closer."""

    views: Views
    membership: Membership | None
    slope: float = 1.0
    intercept: float = 0.0
    trees: Ensemble = _NO_TREES

    def similarity(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Every query with every candidate: (queries, candidates)."""
        return self.compare(self.embed(candidates), self.embed(queries))

    def embed(self, rows: Matrix, labels: Indices | None = None) -> Matrix:
        """The part of the work that is done once a row: (rows, size). Known `labels` need no guessing."""
        if self.membership is None:
            return self._embed(rows, None)
        if labels is None:
            return self._embed(rows, self.membership.chances(rows))
        return self._embed(rows, (labels[:, None] == self.membership.classes).astype(np.float32))

    def compare(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """`similarity` of rows that are embedded already."""
        scores = np.empty((len(queries), len(candidates)), dtype=np.float32)
        down = max(1, _BLOCK // max(len(candidates), 1))
        for left in range(0, len(candidates), _BLOCK):
            x = np.ascontiguousarray(candidates[left : left + _BLOCK].T)[:, None]
            for top in range(0, len(queries), down):
                m = queries[top : top + down].T[:, :, None]
                scores[top : top + down, left : left + _BLOCK] = self._score(x, m)
        return scores

    def _embed(self, rows: Matrix, chances: Matrix | None) -> Matrix:
        seen = self.views.embed(rows)
        return (seen if chances is None else np.vstack([chances.T, seen], dtype=np.float32)).T

    def _features(self, x: Matrix, m: Matrix, *, first_only: bool = False) -> Matrix:
        """(features, ...): the starting distance, then those that the trees may ask about.

        They may not ask about the start. Among equal rows, a left-out chance betrays the row's own label.
        """
        if self.membership is None:
            return self.views.compare(x, m)
        classes = len(self.membership.classes)
        shared = np.log(np.einsum("i...,i...->...", x[:classes], m[:classes]) + np.float32(1e-12))[None]
        return (
            shared if first_only else np.concatenate([shared, self.views.compare(x[classes:], m[classes:])])
        )

    def _score(self, x: Matrix, m: Matrix) -> Matrix:
        features = self._features(x, m, first_only=not len(self.trees.leaves))
        added = self.trees.score(features.reshape(len(features), -1)[1:]).reshape(features.shape[1:])
        return np.asarray(self.slope * features[0] + self.intercept + added)


def learn_from_classes(rows: Matrix, labels: Indices, rng: np.random.Generator) -> Similarity:
    """For comparing new rows of these same classes. For new classes, give `learn_from_pairs` their pairs."""
    pairs = pairs_of_classes(labels, CLASS_PAIRS, rng)
    _check(rows, pairs)
    membership, chances = fit_membership(rows.astype(np.float64), labels, rng)
    return _learn(rows, pairs, _hold_out(pairs, np.arange(len(rows)), rng), rng, membership, chances)


def learn_from_pairs(rows: Matrix, pairs: Pairs, rng: np.random.Generator) -> Similarity:
    """Learn from pairs of `rows` (count, columns). The order within a pair may matter, as in stereo."""
    _check(rows, pairs)
    alike = pairs.take(pairs.similar)
    links = coo_array((np.ones(len(alike)), (alike.candidates, alike.queries)), (len(rows), len(rows)))
    return _learn(rows, pairs, _hold_out(pairs, connected_components(links)[1], rng), rng)


def _check(rows: Matrix, pairs: Pairs) -> None:
    if pairs.similar.all() or not pairs.similar.any():
        raise BadInput(
            "Too little to learn from: the training rows need two classes, and two rows in one of them."
        )
    if not np.isfinite(rows).all():
        raise BadInput("The rows hold NaN or infinity; fill those values in first.")


def _hold_out(pairs: Pairs, groups: Indices, rng: np.random.Generator) -> tuple[Mask, Mask]:
    """The pairs to fit on, and those to check on. No group of rows that holds a query is in both."""
    asking = np.unique(groups[pairs.queries])
    held, kept = np.split(rng.permutation(asking), [int(HELD_OUT_SHARE * len(asking))])
    first, second = groups[pairs.candidates], groups[pairs.queries]
    fitting, checking = (~np.isin(first, barred) & ~np.isin(second, barred) for barred in (held, kept))
    both_kinds = all(len(np.unique(pairs.similar[part])) == 2 for part in (fitting, checking))
    if both_kinds and len(np.unique(pairs.queries[checking])) >= LEAST_HELD_OUT:
        return fitting, checking
    return np.ones_like(fitting), np.zeros_like(checking)


def _learn(
    rows: Matrix,
    pairs: Pairs,
    parts: tuple[Mask, Mask],
    rng: np.random.Generator,
    membership: Membership | None = None,
    chances: Matrix | None = None,
) -> Similarity:
    fitting, checking = parts
    model = Similarity(fit_views(rows, pairs.take(fitting), rng), membership)
    blocks = [pairs.take(at) for at in np.array_split(np.arange(len(pairs)), len(pairs) // _BLOCK + 1)]
    embedded = np.ascontiguousarray(model._embed(rows, chances))
    features = np.hstack([model._features(embedded[b.candidates].T, embedded[b.queries].T) for b in blocks])
    slope, intercept = _calibrate(features[0], pairs.similar, rising=membership is not None)
    model = replace(model, slope=slope, intercept=intercept)
    if not checking.any():
        return model
    start = slope * features[0].astype(np.float64) + intercept
    steps = boost(
        [TreeLearner(np.ascontiguousarray(features[1:, fitting]), rng)],
        pairs.similar[fitting],
        ROUNDS,
        loss="logistic",
        importance=balanced(pairs.similar[fitting]),
        start=start[fitting],
    )
    check = _Check(np.ascontiguousarray(features[1:, checking]), pairs.take(checking), start[checking])
    for tree in steps:
        if not check.add(tree):
            break
    return replace(model, trees=Ensemble.of(check.proven()))


class _Check:
    """Follows the held-out queries' loss as trees are added."""

    def __init__(self, features: Matrix, pairs: Pairs, scores: Vector) -> None:
        self._features, self._pairs, self._scores = features, pairs, scores
        self._importance = balanced(pairs.similar)
        self._trees: list[Tree] = []
        self._best_count = 0
        self._first = self._best = self._losses()

    def add(self, tree: Tree) -> bool:
        """Whether it is worth going on."""
        self._trees.append(tree)
        self._scores = self._scores + Ensemble.of([tree]).score(self._features)
        if (losses := self._losses()).sum() < self._best.sum():
            self._best, self._best_count = losses, len(self._trees)
        return len(self._trees) - self._best_count < PATIENCE

    def proven(self) -> list[Tree]:
        query = np.unique(self._pairs.queries, return_inverse=True)[1]
        gains = np.bincount(query, self._first - self._best)
        sure = len(gains) > 1 and gains.mean() > STANDARD_ERRORS * gains.std(ddof=1) / len(gains) ** 0.5
        return self._trees[: self._best_count] if sure else []

    def _losses(self) -> Vector:
        return self._importance * np.logaddexp(0, np.where(self._pairs.similar, -self._scores, self._scores))


def _calibrate(values: Vector, similar: Mask, *, rising: bool) -> tuple[float, float]:
    """A logistic fit's slope and intercept. The slope keeps its sign, so chance cannot reverse the order."""
    design, importance = np.column_stack([values - values.mean(), np.ones(len(values))]), balanced(similar)
    fit, ridge = np.zeros(2), 1e-3
    for _ in range(12):
        chance = expit(design @ fit)
        curvature = (design.T * (importance * chance * (1 - chance))) @ design + ridge * np.eye(2)
        fit += np.linalg.solve(curvature, design.T @ (importance * (similar - chance)) - ridge * fit)
    slope = max(float(fit[0]), 0.01) if rising else min(float(fit[0]), -0.01)
    return slope, float(fit[1] - slope * values.mean())
