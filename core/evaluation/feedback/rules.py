"""What other tools do with marks. Each baseline needs only the cosines between rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.special import expit
from sklearn.svm import SVC

from likelens.core.arrays import Indices, Matrix, Vector

Cosines: TypeAlias = Callable[[Indices], Matrix]
"""The cosines of the given rows to every row, shape (given, all)."""


def average_vector(cosines: Cosines, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Qdrant's default: search by twice the mean of the liked, less the mean of the disliked."""
    return rocchio(cosines, liked, disliked, background, query=0, against=0.5, centre=0)


def best_score(cosines: Cosines, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Qdrant's: by the nearest mark. Rows nearest to a disliked one come last, the nearer the later."""
    like = cosines(liked).max(axis=0)
    dislike = cosines(disliked).max(axis=0, initial=-np.inf)
    return np.asarray(np.where(like > dislike, 2 + like, -2 - dislike))


def sum_scores(cosines: Cosines, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Qdrant's: the cosines to the liked, less those to the disliked."""
    return np.asarray(cosines(liked).sum(axis=0) - cosines(disliked).sum(axis=0))


def rocchio(
    cosines: Cosines,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    query: float,
    against: float,
    centre: float,
) -> Vector:
    """The mean of the liked, plus some of the query, less some of the disliked and of the average image."""
    toward = cosines(liked)
    scores: Vector = toward.mean(axis=0) + query * toward[0]
    if len(disliked):
        scores = scores - against * cosines(disliked).mean(axis=0)
    return scores - centre * cosines(background[:64]).mean(axis=0) if centre else scores


def svm(
    cosines: Cosines,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    cost: float,
    random: int,
    trust: float,
    gamma: float | None = None,
) -> Vector:
    """Linear, or RBF with `gamma`. `random` unmarked rows count as disliked, with the weight `trust`."""
    rows, wanted, weights = _training_set(liked, disliked, background[:random], trust)
    if wanted.all():
        return average_vector(cosines, liked, disliked, background)
    kernel = cosines(rows) if gamma is None else np.exp(2 * gamma * (cosines(rows) - 1))
    model = SVC(C=cost, kernel="precomputed").fit(kernel[:, rows], wanted, sample_weight=weights)
    return np.asarray(model.dual_coef_[0].astype(np.float32) @ kernel[model.support_])


def anchored_logistic(
    cosines: Cosines,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    cost: float,
    random: int,
    trust: float,
    anchor: float,
) -> Vector:
    """Logistic regression whose weights are drawn towards `anchor` times the query, not towards zero."""
    rows, wanted, weights = _training_set(liked, disliked, background[:random], trust)
    kernel = cosines(rows)
    gram = kernel[:, rows].astype(np.float64) + 1
    offsets = anchor * (gram[0] - gram[0].mean())
    duals = np.zeros(len(rows))
    for _ in range(12):
        chances = expit(gram @ duals + offsets)
        jacobian = np.eye(len(rows)) + (cost * weights * chances * (1 - chances))[:, None] * gram
        step = np.linalg.solve(jacobian, cost * weights * (wanted - chances) - duals)
        move = np.abs(gram @ step).max()
        duals += step / max(1, move / 3)
        if move < 0.01:
            break
    return np.asarray(duals.astype(np.float32) @ kernel + anchor * kernel[0])


def _training_set(
    liked: Indices, disliked: Indices, random: Indices, trust: float
) -> tuple[Indices, Indices, Vector]:
    marked = np.concatenate([liked, disliked])
    rows = np.concatenate([marked, np.setdiff1d(random, marked)])
    places = np.arange(len(rows))
    return rows, (places < len(liked)).astype(np.int64), np.where(places < len(marked), 1.0, trust)
