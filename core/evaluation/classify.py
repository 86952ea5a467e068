"""Splitting labelled rows, and classifying by a similarity. Labels count from 0."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix
from likelens.core.layout import own_vectors
from likelens.core.learning.lens.training import searches_from_labels, train_lens
from likelens.core.learning.similarity import learn_from_classes
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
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
    """Classify by the boosted similarity. Training labels are known, so the nearest is of the likeliest class."""
    model = learn_from_classes(train, labels, rng)
    return np.asarray(model.classes[model.probabilities(test).argmax(axis=1)])


def predict_by_lens(train: Matrix, labels: Indices, test: Matrix, rng: np.random.Generator) -> Indices:
    """Classify by the nearest neighbour as the service would, with a lens trained on the labels.

    The rows are a collection of the user's own vectors. If the lens does not go live, the distance stays L2.
    """
    raw, keys = train.astype(np.float32), np.arange(len(train))
    space = SearchSpace(fit_transform(raw, own_vectors(raw.shape[1], normalise=False), rng))
    searches = searches_from_labels(keys, labels.tolist(), rng)
    space = SearchSpace(space.transform, train_lens(searches, raw.__getitem__, keys, space, rng).lens)
    known, new = (space.prepare(rows).astype(np.float64) for rows in (train, test))
    return predict_nearest(lambda rows, queries: -space.distances(queries, rows).round(7), known, labels, new)


def euclidean(candidates: Matrix, queries: Matrix) -> Matrix:
    """Compute minus the squared L2 distance, as one matrix product. Rounding lets equal distances tie."""
    from sklearn.metrics.pairwise import euclidean_distances

    return np.asarray(-euclidean_distances(queries, candidates, squared=True).round(7))


def error_percent(predicted: Indices, truth: Indices) -> float:
    """Compute the percentage of wrong predictions."""
    return float(100 * np.mean(predicted != truth))
