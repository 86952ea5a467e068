"""The curve from a score to the probability of belonging to a tag, and its posterior given marks.

Marks are chosen by their scores, so they are a biased sample of the images, but a fair one of the images with a given
score. That is all that a regression on held-out scores needs. Most images score so low that no mark will ever land on
a member among them, so their share comes from a prior, which benchmarks/learning/tags_prior.py fits.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, logistic

DRAWS = 600
"""The number of curves that stand for the posterior."""
_UNSEEN = 10
"""The tail holds members as if the head had this many more."""
_ANYWHERE = 15
"""Scales the members that are spread over all ranks if marks find none, so that a failed search is not called done."""
_STEP = 1e-3


@dataclass(frozen=True)
class Prior:
    """A normal distribution of a curve's parameters, which `Bins.log_odds` names."""

    mean: Vector
    covariance: Matrix


PRIOR = Prior(
    np.array([-0.64, 0.85, -3.81, 0.4, 0, -5.5]),
    np.array(
        [
            [0.76, -0.01, -0.01, 0.31, 0.03, 0],
            [-0.01, 0.37, -0.18, -0.35, -0.01, 0],
            [-0.01, -0.18, 0.69, 0.12, -0.05, 0],
            [0.31, -0.35, 0.12, 0.63, 0.03, 0],
            [0.03, -0.01, -0.05, 0.03, 0.2, 0],
            [0, 0, 0, 0, 0, 2.25],
        ]
    ),
)
"""That of a tag in a large collection, with some pages of marks and likes among them."""


@dataclass(frozen=True)
class Bins:
    """A collection's scores as a histogram, best bin first, with the marks that fall in each."""

    heights: Vector
    """The mean score, where 0 is that of unrelated images and 1 that of the best few."""
    sizes: Indices
    marks: Matrix
    """Shape (2, bins): the marks that the user came by in any way, and those on images that were drawn at random."""
    members: Matrix
    """Those of `marks` that say relevant."""

    def log_odds(self, parameters: Matrix) -> Matrix:
        """Compute the log odds of a relevant mark, (curves, 2, bins), of each kind. The second is that of a member.

        The head is a logistic curve in the logarithms of height and rank. Below it lies a tail of members that the
        ranker cannot tell, spread evenly over the logarithm of rank or, if it has found none, over all ranks.
        Marks that were not drawn may be off by a shift,
        as earlier rankers chose them, and a share of them are members that were picked by eye, whatever their score.
        """
        level, by_height, tail, by_rank, shift, picked = parameters.T[..., None]
        ranks, log_heights, log_ranks = self._positions
        head = logistic(level + np.exp(by_height) * log_heights - np.exp(by_rank) * log_ranks)
        found = (head @ self.sizes)[:, None] + _UNSEEN
        anywhere = _ANYWHERE * self.barren / np.sqrt(self.sizes.sum())
        nearby = (1 - self.barren) * found / (ranks + found) * (1 - ranks / self.sizes.sum() / 2)
        odds = np.exp(tail) * (nearby + anywhere)
        odds = (head + odds) / (1 + 1e-6 - head)
        of_any_mark = odds * np.exp(shift * self._doubt) + np.exp(picked)
        return np.asarray(np.log(np.stack([of_any_mark, odds], axis=1)))

    @cached_property
    def young(self) -> float:
        """From 1 without marks to 0 with many."""
        return float(20 / (20 + self.marks.sum()))

    @cached_property
    def barren(self) -> float:
        """Near 1 if many marks found no member, and near 0 once they have found some."""
        return float((1 - self.young) / (1 + self.members.sum()))

    @cached_property
    def _positions(self) -> tuple[Vector, Vector, Vector]:
        """Each bin's rank, and the logarithms of its height and rank beside those at half height."""
        ranks = np.cumsum(self.sizes) - self.sizes / 2
        log_ranks = np.log((ranks + 2) / (self.sizes.sum() - ranks + 2))
        log_heights = np.log(np.logaddexp(0, 20 * np.maximum(self.heights, -1)) / 10)
        return ranks, log_heights, log_ranks - np.interp(-0.5, -self.heights, log_ranks)

    @cached_property
    def _doubt(self) -> float:
        """How much of the shift applies. Many marks reach so deep that how they were chosen matters less."""
        return float(np.sqrt(200 / max(self.marks[0].sum(), 200)))


def fit_mode(bins: Bins, prior: Prior) -> Prior:
    """Approximate the posterior by a normal distribution at its mode, which Fisher scoring finds."""
    point, precision = prior.mean, np.linalg.inv(prior.covariance)
    nudges = _STEP * np.eye(len(point) + 1, len(point), -1)
    marks, members = bins.marks.ravel(), bins.members.ravel()
    for _ in range(40):
        log_odds = bins.log_odds(point + nudges).reshape(len(nudges), -1)
        slopes, chances = (log_odds[1:] - log_odds[0]) / _STEP, logistic(log_odds[0])
        information = precision + (slopes * marks * chances * (1 - chances)) @ slopes.T
        step = np.linalg.solve(
            information, slopes @ (members - marks * chances) - precision @ (point - prior.mean)
        )
        tried = point + step / max(1, np.abs(step).max() / 2) * 0.5 ** np.arange(8)[:, None]
        point = tried[_log_posterior(bins, prior, tried, bins.log_odds(tried)).argmax()]
        if step @ information @ step < 0.01:
            break
    return Prior(point, np.linalg.inv(information))


def smallness(images: float) -> float:
    """From 1 for a tiny collection to 0 for a large one. The curves of small ones vary more, and fit less well."""
    return 1 / (1 + (images / 5_000) ** 2)


def prior_for(bins: Bins) -> Prior:
    """Widen the prior for few marks or a small collection. If many marks found next to nothing, the head is low."""
    young, barren, small = bins.young, bins.barren, smallness(bins.sizes.sum())
    mean = PRIOR.mean + np.array([-1.5 * young**2 - 4 * barren, 0, 0, 0, 0, 0])
    return Prior(
        mean,
        PRIOR.covariance * (1 + 4 * young**2 + small) + np.diag([4 * barren, 0, 2 * barren, 0, 0.2, 0]),
    )


def draw_curves(bins: Bins) -> Matrix:
    """Draw curves from the posterior, as probabilities (DRAWS, bins), by importance sampling around its mode."""
    prior = prior_for(bins)
    mode = fit_mode(bins, prior)
    noise = np.random.default_rng(0).standard_normal((2 * DRAWS, len(mode.mean)))
    drawn = mode.mean + 1.2 * noise @ np.linalg.cholesky(mode.covariance).T
    log_odds = bins.log_odds(drawn)
    log_weights = _log_posterior(bins, prior, drawn, log_odds) + np.square(noise).sum(axis=1) / 2
    weights = np.exp(log_weights - log_weights.max())
    weights = np.minimum(
        weights, weights.mean() * np.sqrt(len(weights))
    )  # so that no one draw is all of them
    kept = np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(DRAWS) + 0.5) / DRAWS)
    return logistic(log_odds[kept, 1])


def _log_posterior(bins: Bins, prior: Prior, parameters: Matrix, log_odds: Matrix) -> Vector:
    offsets, seen = parameters - prior.mean, bins.marks > 0
    log_odds = log_odds[:, seen]
    likelihood = log_odds @ bins.members[seen] - np.logaddexp(0, log_odds) @ bins.marks[seen]
    return np.asarray(likelihood - (np.linalg.solve(prior.covariance, offsets.T).T * offsets).sum(axis=1) / 2)
