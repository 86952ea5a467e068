"""DistBoost (Hertz, Bar-Hillel and Weinshall): boosted Gaussian mixtures, fitted under pair constraints.

A mixture calls two rows alike when their likeliest component is the same, as surely as the product of the
two posteriors. Pairs are drawn by weight for each fit. Every pair here is labelled, so none needs decaying.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.paper.stumps import MIN_ERROR, vote_weight

ROUNDS = 30
COMPONENTS = 30
ITERATIONS = 6
DRAWN_PAIRS = 600
RIDGE = 1e-2
"""Added to every covariance, as a share of the rows' mean variance."""


@dataclass(frozen=True)
class Mixture:
    """A Gaussian mixture. Component k's log density is constants[k] - |row @ factors[:, k] - offsets[k]|² / 2."""

    factors: Matrix
    offsets: Matrix
    constants: Vector
    log_shares: Vector

    def log_densities(self, rows: Matrix) -> Matrix:
        whitened = rows.astype(np.float32) @ self.factors.reshape(rows.shape[1], -1) - self.offsets.ravel()
        by_component = whitened.reshape(len(rows), *self.offsets.shape)
        return np.asarray(self.constants - np.einsum("ikj,ikj->ik", by_component, by_component) / 2)

    def assign(self, rows: Matrix) -> tuple[Indices, Vector]:
        """Find each row's likeliest component, and its posterior."""
        posteriors = softmax(self.log_densities(rows) + self.log_shares, axis=1)
        return posteriors.argmax(axis=1), posteriors.max(axis=1)


@dataclass(frozen=True)
class DistBoost:
    """The boosted mixtures, each with its weight."""

    steps: tuple[tuple[Mixture, float], ...]

    def embed(self, rows: Matrix) -> Matrix:
        """Compute each row's component and posterior under each mixture: (rows, 2, steps)."""
        found = np.empty((len(rows), 2, len(self.steps)), dtype=np.float32)
        for start in range(0, len(rows), 1024):
            block = slice(start, start + 1024)
            for step, (mixture, _) in enumerate(self.steps):
                found[block, 0, step], found[block, 1, step] = mixture.assign(rows[block])
        return found

    def compare(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Score embedded rows: (queries, candidates), higher is closer."""
        x, m = candidates[None], queries[:, None]
        weights = np.array([weight for _, weight in self.steps], dtype=np.float32)
        return np.asarray(_vote(x[:, :, 0], x[:, :, 1], m[:, :, 0], m[:, :, 1]) @ weights)


def train_distboost(rows: Matrix, pairs: Pairs, rng: np.random.Generator) -> DistBoost:
    """Boost mixtures on labelled pairs."""
    x, m = rows[pairs.candidates], rows[pairs.queries]

    def learner(state: Round) -> Proposal[tuple[Mixture, float]]:
        drawn = rng.choice(len(pairs), DRAWN_PAIRS, p=state.weights)
        mixture = fit_constrained(x[drawn], m[drawn], pairs.similar[drawn], rng)
        votes = _vote(*mixture.assign(x), *mixture.assign(m))
        # A mixture that does no better than chance gets no weight, and the next round draws again.
        error = np.clip((1 - state.weights @ (state.signs * votes)) / 2, MIN_ERROR, 0.5)
        weight = vote_weight(float(error)) / 2
        return Proposal((mixture, weight), weight * votes)

    return DistBoost(tuple(step for step in boost([learner], pairs.similar, ROUNDS) if step[1] > 0))


def fit_constrained(x: Matrix, m: Matrix, similar: Mask, rng: np.random.Generator) -> Mixture:
    """Fit a mixture by EM, in which a similar pair shares a component and a dissimilar pair cannot."""
    points = np.vstack([x, m]).astype(np.float64)
    ridge = RIDGE * (points.var(axis=0).mean() or 1.0)
    seeds = points[rng.integers(len(points), size=COMPONENTS)]
    memberships = np.eye(COMPONENTS)[cdist(points, seeds).argmin(axis=1)]
    for _ in range(ITERATIONS):
        mixture = _maximise(points, memberships, ridge)
        alone = (mixture.log_densities(points) + mixture.log_shares).reshape(2, len(x), COMPONENTS)
        # A similar pair chooses its component once, so the component's share counts once.
        together = alone.sum(axis=0) - mixture.log_shares
        separate = alone + np.log(np.maximum(1 - softmax(alone[::-1], axis=-1), 1e-12))
        memberships = softmax(np.where(similar[:, None], together, separate), axis=-1).reshape(
            len(points), -1
        )
    return _maximise(points, memberships, ridge)


def _maximise(points: Matrix, memberships: Matrix, ridge: float) -> Mixture:
    masses = memberships.sum(axis=0) + 1e-6
    means = memberships.T @ points / masses[:, None]
    centred = points - means[:, None]
    covariances = (centred.transpose(0, 2, 1) * memberships.T[:, None]) @ centred / masses[:, None, None]
    inverses = np.linalg.inv(np.linalg.cholesky(covariances + ridge * np.eye(points.shape[1])))
    return Mixture(
        np.ascontiguousarray(inverses.transpose(2, 0, 1), dtype=np.float32),
        np.einsum("kij,kj->ki", inverses, means).astype(np.float32),
        np.log(np.diagonal(inverses, axis1=1, axis2=2)).sum(axis=1),
        np.log(masses / masses.sum()),
    )


def _vote(
    x_component: Matrix | Indices, x_posterior: Matrix, m_component: Matrix | Indices, m_posterior: Matrix
) -> Matrix:
    confidence = x_posterior * m_posterior
    return np.where(x_component == m_component, confidence, -confidence)
