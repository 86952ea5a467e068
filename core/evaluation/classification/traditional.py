"""Table 5's baselines: eight traditional measures, and AdaBoost on the rows themselves; and two forests."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.evaluation.classify import euclidean, predict_by_measure, predict_nearest
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.paper.bins import bin_columns
from likelens.core.learning.paper.learner import ROUNDS
from likelens.core.learning.paper.stumps import boost_stumps, vote_weight
from likelens.core.measures.spaces import Space
from likelens.core.measures.table import get_measure

TREE_ROUNDS = 25
TREE_DEPTH = 5
"""Stands in for C4.5's pruning."""


def traditional_measures(train: Matrix, labels: Indices, test: Matrix) -> Iterator[tuple[str, Indices]]:
    """Yield each measure's name, and the classes that the nearest neighbour under it predicts."""
    for name in ("l1", "l2"):
        yield name, predict_by_measure(name, train, labels, test)
    classes = [labels == label for label in range(labels.max() + 1)]
    within = train - np.array([train[members].mean(axis=0) for members in classes])[labels]
    for suffix, name in (("", "mahalanobis"), ("d", "mahalanobis-diagonal")):
        measure = get_measure(name)
        for method, fitted_on in (("rca", within), ("mah", train)):
            space = measure.fit(fitted_on).space
            found = predict_nearest(euclidean, space.forward(train), labels, space.forward(test))
            yield f"{method}-{suffix}".rstrip("-"), found
        spaces = [measure.fit(train[members]).space for members in classes]
        yield f"mah-c{suffix}", predict_nearest(partial(_by_own_class, classes, spaces), train, labels, test)


def adaboost_stumps(train: Matrix, labels: Indices, test: Matrix) -> Indices:
    """Classify by AdaBoost with stumps, one class against the rest."""
    binned = bin_columns(train)

    def margin(members: Mask) -> Vector:
        votes = (s.vote(test[:, s.column]) - s.weight / 2 for s in boost_stumps(binned, members, ROUNDS))
        return sum(votes, np.zeros(len(test)))

    return _one_against_rest(margin, labels)


def adaboost_trees(train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator) -> Indices:
    """Classify by AdaBoost with entropy trees, in place of C4.5.

    Each tree sees rows drawn by weight, or the first would fit them all.
    """
    from sklearn.tree import DecisionTreeClassifier

    train, test = train.astype(np.float32), test.astype(np.float32)

    def learner(state: Round) -> Proposal[tuple[Any, float]] | None:
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=TREE_DEPTH, min_samples_leaf=2, random_state=rng.integers(2**31)
        )
        draws = rng.multinomial(len(train), state.weights)
        predicted = tree.fit(train, state.signs, draws).predict(train)
        error = float(state.weights @ (predicted != state.signs))
        # A tree without errors still leaves room for others, so it is weighted as if it had half of one.
        weight = vote_weight(max(error, 0.5 / len(train))) / 2
        return Proposal((tree, weight), weight * predicted) if error < 0.5 else None

    def margin(members: Mask) -> Vector:
        votes = (weight * tree.predict(test) for tree, weight in boost([learner], members, TREE_ROUNDS))
        return np.asarray(sum(votes, np.zeros(len(test))))

    return _one_against_rest(margin, labels)


def forests(
    train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator
) -> Iterator[tuple[str, Indices]]:
    """Yield the names and predictions of scikit-learn's two forests, with its default settings."""
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

    for name, forest in (("random-forest", RandomForestClassifier), ("extra-trees", ExtraTreesClassifier)):
        yield name, forest(random_state=rng.integers(2**31)).fit(train, labels).predict(test)


def _by_own_class(classes: list[Mask], spaces: list[Space], candidates: Matrix, queries: Matrix) -> Matrix:
    """Each candidate is compared under the covariance of its own class."""
    found = np.empty((len(queries), len(candidates)))
    for members, space in zip(classes, spaces, strict=True):
        found[:, members] = euclidean(space.forward(candidates[members]), space.forward(queries))
    return found


def _one_against_rest(margin: Callable[[Mask], Vector], labels: Indices) -> Indices:
    if labels.max() == 1:
        return (margin(labels == 1) > 0).astype(np.int64)
    return np.asarray(np.argmax([margin(labels == label) for label in range(labels.max() + 1)], axis=0))
