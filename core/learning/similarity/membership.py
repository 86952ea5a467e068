"""Where rows have classes: the chance of each class, pooled from a forest and four kernel ridge fits.

Two rows' chances, multiplied and summed, are the chance that the rows share a class. A training row's
chances always come from fits that left it out, so what is learned on top of them holds for new rows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, softmax

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.similarity.forest import Forest, grow_forest
from likelens.core.measures.spaces import unit_variance

ANCHORS = 1500
"""The kernel fits use at most this many rows."""
WEIGHTED_COLUMNS = 256
OUTLIER = 4
"""Standardised values are cut off here."""
RIDGES = 10 ** np.arange(-2, 2.1, 0.5)
EVENNESS = 5
"""How strongly the pool's weights are drawn towards equal ones."""


@dataclass(frozen=True)
class Kernels:
    """A Gaussian kernel on the rows as given; a Gaussian, a Laplace and a linear one on weighted columns."""

    anchors: Matrix
    centre: Vector
    scales: Vector
    columns: Indices
    weights: Vector
    widths: Vector

    def gaps(self, rows: Matrix) -> list[Matrix]:
        new, old = self._weighted(rows), self._weighted(self.anchors)
        return [
            _squared_gaps(rows - self.centre, self.anchors - self.centre),
            _squared_gaps(new, old),
            cdist(new * self.weights, old * self.weights, "cityblock"),
            new @ old.T,
        ]

    def values(self, gaps: list[Matrix]) -> list[Matrix]:
        """Each kernel between the rows and the anchors. The added 1 gives the fits an intercept."""
        *curved, linear = (gap / width for gap, width in zip(gaps, self.widths, strict=True))
        return [*(np.exp(-gap) + 1 for gap in curved), linear + 1]

    def _weighted(self, rows: Matrix) -> Matrix:
        standard = (rows[:, self.columns] - self.centre[self.columns]) / self.scales[self.columns]
        return np.asarray(np.clip(standard, -OUTLIER, OUTLIER) * self.weights)


@dataclass(frozen=True)
class Membership:
    classes: Indices
    forest: Forest
    kernels: Kernels
    coefficients: tuple[Matrix, ...]
    shares: Vector
    """Each class's share of the training rows."""
    pool: Vector
    sharpness: float

    def chances(self, rows: Matrix) -> Matrix:
        """(rows, classes); each row sums to 1."""
        return np.vstack(
            [self.pooled(self.opinions(rows[at : at + 2048])) for at in range(0, len(rows), 2048)]
        )

    def opinions(self, rows: Matrix) -> Matrix:
        """(rows, classes, fits), the forest first."""
        kernels = self.kernels.values(self.kernels.gaps(rows))
        fits = [
            self.shares + kernel @ known for kernel, known in zip(kernels, self.coefficients, strict=True)
        ]
        return np.stack([self.forest.predict(rows), *fits], axis=-1)

    def pooled(self, opinions: Matrix) -> Matrix:
        return np.asarray(softmax(self.sharpness * (opinions @ self.pool), axis=1))


def fit_membership(rows: Matrix, labels: Indices, rng: np.random.Generator) -> tuple[Membership, Matrix]:
    """The fitted pool, and the training rows' left-out chances (rows, classes)."""
    classes, labels = np.unique(labels, return_inverse=True)
    forest, unseen_votes = grow_forest(rows, labels, rng)
    columns = np.argsort(-forest.relevance)[:WEIGHTED_COLUMNS]
    anchors = rng.permutation(len(rows))[:ANCHORS]
    weights = np.sqrt(forest.relevance[columns])
    kernels = Kernels(
        rows[anchors], rows.mean(axis=0), unit_variance(rows).scales, columns, weights, np.ones(4)
    )
    gaps = kernels.gaps(rows[anchors])
    widths = np.array([*(gap.mean() for gap in gaps[:-1]), gaps[-1].diagonal().mean()])
    kernels = replace(kernels, widths=np.where(widths > 0, widths, 1))

    targets = np.eye(forest.classes)[labels]
    shares = targets.mean(axis=0)
    coefficients, left_out = zip(
        *(_ridge(k, targets[anchors] - shares) for k in kernels.values(gaps)), strict=True
    )
    opinions = np.stack([unseen_votes[anchors], *(shares + fit for fit in left_out)], axis=-1)
    pool = _pool_weights(opinions.reshape(-1, opinions.shape[-1]), targets[anchors].ravel())
    pooled = opinions @ pool
    sharpness = minimize_scalar(
        lambda factor: -(log_softmax(factor * pooled, axis=1) * targets[anchors]).sum(), bounds=(1, 30)
    ).x
    membership = Membership(classes, forest, kernels, coefficients, shares, pool, float(sharpness))

    chances = np.empty(targets.shape)
    chances[anchors] = membership.pooled(opinions)
    rest = np.setdiff1d(np.arange(len(rows)), anchors)
    for part in np.array_split(rest, len(rest) // 2048 + 1) if len(rest) else ():
        opinions = membership.opinions(rows[part])
        opinions[..., 0] = unseen_votes[part]
        chances[part] = membership.pooled(opinions)
    return membership, chances


def _ridge(kernel: Matrix, targets: Matrix) -> tuple[Matrix, Matrix]:
    """Coefficients and leave-one-out predictions, under the ridge whose such predictions are best."""
    spectrum, basis = np.linalg.eigh(kernel)
    projected, squares = basis.T @ targets, basis * basis

    def fit(ridge: float) -> tuple[Matrix, Matrix]:
        coefficients = basis @ (projected / (spectrum + ridge)[:, None])
        return coefficients, targets - coefficients / (squares @ (1 / (spectrum + ridge)))[:, None]

    return min(map(fit, RIDGES), key=lambda found: float(np.square(found[1] - targets).sum()))


def _pool_weights(opinions: Matrix, targets: Vector) -> Vector:
    pull = EVENNESS**0.5 * np.eye(opinions.shape[1])
    return np.asarray(nnls(np.vstack([opinions, pull]), np.r_[targets, pull.mean(axis=1)])[0])


def _squared_gaps(first: Matrix, second: Matrix) -> Matrix:
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * first @ second.T, 0))
