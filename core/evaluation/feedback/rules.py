"""What other tools do with marks. Each rule scores all of `rows`, which have unit length."""

import numpy as np
from scipy.special import expit
from sklearn.svm import SVC

from likelens.core.arrays import Indices, Matrix, Vector


def average_vector(rows: Matrix, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Search by twice the mean of the liked, less the mean of the disliked, as Qdrant does by default."""
    return rocchio(rows, liked, disliked, background, query=0, against=0.5, centre=0)


def best_score(rows: Matrix, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Score by the nearest mark, as Qdrant can. Rows nearest to a disliked one come last, the nearer the later."""
    like = (rows[liked] @ rows.T).max(axis=0)
    dislike = (rows[disliked] @ rows.T).max(axis=0, initial=-np.inf)
    return np.asarray(np.where(like > dislike, 2 + like, -2 - dislike))


def sum_scores(rows: Matrix, liked: Indices, disliked: Indices, background: Indices) -> Vector:
    """Add the cosines to the liked, less those to the disliked, as Qdrant can."""
    return np.asarray(rows @ (rows[liked].sum(axis=0) - rows[disliked].sum(axis=0)))


def rocchio(
    rows: Matrix,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    query: float,
    against: float,
    centre: float,
) -> Vector:
    """Search by the mean of the liked, plus some of the query, less some of the disliked and of the average."""
    target = (
        rows[liked].mean(axis=0) + query * rows[liked[0]] - centre * rows[background[:64]].sum(axis=0) / 64
    )
    if len(disliked):
        target -= against * rows[disliked].mean(axis=0)
    return np.asarray(rows @ target)


def svm(
    rows: Matrix,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    cost: float,
    random: int,
    trust: float,
    gamma: float | None = None,
) -> Vector:
    """Train an SVM: linear, or RBF with `gamma`. `random` unmarked rows count as disliked, weighing `trust`."""
    chosen, wanted, weights = _training_set(liked, disliked, background[:random], trust)
    if wanted.all():
        return average_vector(rows, liked, disliked, background)

    def kernel(first: Matrix, second: Matrix) -> Matrix:
        return first @ second.T if gamma is None else np.exp(2 * gamma * (first @ second.T - 1))

    examples = rows[chosen]
    model = SVC(C=cost, kernel="precomputed").fit(kernel(examples, examples), wanted, sample_weight=weights)
    duals, support = model.dual_coef_[0].astype(np.float32), examples[model.support_]
    return np.asarray(rows @ (duals @ support) if gamma is None else kernel(rows, support) @ duals)


def anchored_logistic(
    rows: Matrix,
    liked: Indices,
    disliked: Indices,
    background: Indices,
    *,
    cost: float,
    random: int,
    trust: float,
    anchor: float,
) -> Vector:
    """Fit a logistic regression whose weights are drawn towards `anchor` times the query, not towards zero."""
    chosen, wanted, weights = _training_set(liked, disliked, background[:random], trust)
    examples = rows[chosen]
    gram = (examples @ examples.T).astype(np.float64) + 1
    offsets = anchor * (gram[0] - gram[0].mean())
    duals = np.zeros(len(chosen))
    for _ in range(12):
        chances = expit(gram @ duals + offsets)
        jacobian = np.eye(len(chosen)) + (cost * weights * chances * (1 - chances))[:, None] * gram
        step = np.linalg.solve(jacobian, cost * weights * (wanted - chances) - duals)
        move = np.abs(gram @ step).max()
        duals += step / max(1, move / 3)
        if move < 0.01:
            break
    return np.asarray(rows @ (duals.astype(np.float32) @ examples + anchor * examples[0]))


def _training_set(
    liked: Indices, disliked: Indices, random: Indices, trust: float
) -> tuple[Indices, Indices, Vector]:
    marked = np.concatenate([liked, disliked])
    chosen = np.concatenate([marked, np.setdiff1d(random, marked)])
    places = np.arange(len(chosen))
    return chosen, (places < len(liked)).astype(np.int64), np.where(places < len(marked), 1.0, trust)
