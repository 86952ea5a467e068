"""Splitting labelled rows, and classifying by a similarity. Labels count from 0."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix
from likelens.core.learning.similarity.learner import learn_from_classes
from likelens.core.measures.table import get_measure

Compare: TypeAlias = Callable[[Matrix, Matrix], Matrix]
"""From candidates and queries, their similarities: (queries, candidates), higher is closer."""

PAPER_PAIRS = 5000
_BLOCK_PAIRS = 2_000_000


def split_classes(labels: Indices, share: float, rng: np.random.Generator) -> Mask:
    """Make a stratified training mask: about `share` of each class, at least one row and never all of several."""
    train = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        train[members[: max(1, min(round(share * len(members)), len(members) - 1))]] = True
    return train


def vote_of_nearest(similarities: Matrix, labels: Indices) -> Indices:
    """Predict the class of each query's most similar candidate. Where several tie, as is usual, they vote."""
    queries, nearest = np.nonzero(similarities >= similarities.max(axis=1, keepdims=True))
    classes = int(labels.max()) + 1
    votes = np.bincount(queries * classes + labels[nearest], minlength=len(similarities) * classes)
    return np.asarray(votes.reshape(-1, classes).argmax(axis=1))


def predict_nearest(compare: Compare, train: Matrix, labels: Indices, test: Matrix) -> Indices:
    """Classify the test rows by their nearest training rows."""
    blocks = np.array_split(test, min(len(test), len(test) * len(train) // _BLOCK_PAIRS + 1))
    return np.concatenate([vote_of_nearest(compare(train, block), labels) for block in blocks])


def measure_similarity(measure: str, train: Matrix) -> Compare:
    """Fit a measure on `train`, and negate it. Single precision lets equal distances tie."""
    distance = get_measure(measure).fit(train)
    return lambda candidates, queries: -distance.pairwise(candidates, queries).astype(np.float32)


def predict_by_measure(measure: str, train: Matrix, labels: Indices, test: Matrix) -> Indices:
    """Classify by the nearest neighbour under a named measure."""
    return predict_nearest(
        euclidean if measure == "l2" else measure_similarity(measure, train), train, labels, test
    )


def predict_boosted(train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator) -> Indices:
    model = learn_from_classes(train, labels, rng)
    return predict_nearest(model.compare, model.embed(train, labels), labels, model.embed(test))


def euclidean(candidates: Matrix, queries: Matrix) -> Matrix:
    """Compute minus the squared L2 distance, as one matrix product. Rounding lets equal distances tie."""
    from sklearn.metrics.pairwise import euclidean_distances

    return np.asarray(-euclidean_distances(queries, candidates, squared=True).round(7))


def error_percent(predicted: Indices, truth: Indices) -> float:
    """Compute the percentage of wrong predictions."""
    return float(100 * np.mean(predicted != truth))
