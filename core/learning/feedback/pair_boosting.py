"""Boosting on the pairs of one search. Two likes are a similar pair; a like and a dislike are a dissimilar one.

The weak learners are the weights of the bands of columns, and then a direction in each band. A search has few
marks, so each round moves all the bands a little, and none is chosen as the best.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.feedback.start import is_minor, relative_variances, start_weights
from likelens.core.learning.feedback.tuning import Tuning
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.learning.space.transform import NEIGHBOURS

_TINY = 1e-12


@dataclass(frozen=True)
class Trend:
    """The learned directions as one: a score that rises from the average image towards the liked ones."""

    votes: Vector
    """The direction is gains * (votes @ marks)."""
    gains: Vector
    height: float
    """The score stays within this of 0, so that no outlier can win on the trend alone."""

    def project(self, rows: Matrix, marks: Matrix, centre: Vector) -> Vector:
        """Measure how far the rows lie from `centre` in the direction."""
        slope = (self.gains * (self.votes @ (marks - centre))).astype(np.float32)
        return rows @ slope - centre @ slope

    def score(self, projections: Vector) -> Vector:
        """Score rows by their projections."""
        return self.height * np.tanh(projections)

    def scaled(self, factor: float) -> "Trend":
        """Multiply the scores by a factor."""
        return replace(self, height=self.height * factor)


@dataclass(frozen=True)
class Boosted:
    """What boosting learned."""

    weights: Vector
    """Of each column. Two random images are 2 apart on average."""
    trend: Trend | None


@dataclass(frozen=True)
class WeakDistances:
    """Several distances on the pairs of one search, each in units in which random images are 2 apart."""

    between: Matrix
    """Shape (distances, pairs)."""
    to_random: Vector
    """The mean distance from a like to a random image."""
    similar: Mask
    liked: int
    tuning: Tuning

    def boost_shares(self, shares: Vector) -> Vector:
        """Learn each distance's share of the whole, starting from `shares`, by multiplicative steps."""

        def reweigh(state: Round) -> Proposal[Vector]:
            moved = shares * np.exp(self.edges(state) / self.tuning.rounds)
            moved /= moved.sum()
            return Proposal(moved, self.scores(moved) - state.scores)

        for step in boost(
            [reweigh], self.similar, self.tuning.rounds, loss="logistic", start=self.scores(shares)
        ):
            shares = step
        return shares

    def scores(self, shares: Vector) -> Vector:
        """Score the pairs: positive for those closer than halfway between the similar and the dissimilar ones."""
        distances = shares @ self.between
        means = [distances[kind].mean() for kind in (self.similar, ~self.similar) if kind.any()]
        return np.asarray(self.tuning.sharpness * (1 - distances / (sum(means) / max(len(means), 1) + 1e-3)))

    def pair_weights(self, state: Round) -> tuple[Vector, Vector]:
        """Split the round's weights into those of the similar and of the dissimilar pairs, each summing to 1."""
        similar, dissimilar = state.weights * self.similar, state.weights * ~self.similar
        return similar / (similar.sum() or 1), dissimilar / (dissimilar.sum() or 1)

    def edges(self, state: Round) -> Vector:
        """Measure how much better than chance each distance parts the weighted pairs, as a log ratio."""
        tuning = self.tuning
        within, across = (self.between @ weights for weights in self.pair_weights(state))
        trust = (self.liked - 1) / (self.liked - 1 + tuning.prior_likes)
        within = trust * within + (1 - trust) * self.to_random / 2
        near, far, random = np.log(np.array([within, across, self.to_random]) + tuning.noise)
        disliked = np.count_nonzero(~self.similar) / self.liked
        against_disliked = tuning.against_disliked * disliked / (disliked + tuning.prior_dislikes)
        return np.asarray(tuning.against_random * (random - near) + against_disliked * (far - near))


def boost_pairs(space: SearchSpace, marks: Matrix, liked: int, variances: Vector, tuning: Tuning) -> Boosted:
    """Learn a distance and a trend from centred prepared rows, the `liked` ones first.

    `variances` are the columns' over the collection.
    """
    bands = _Bands(space, marks, liked, variances, tuning)
    weak = bands.weak_distances()
    shares = weak.boost_shares(bands.first_shares)

    def direct(state: Round) -> Proposal[Trend]:
        trend = bands.trend(*weak.pair_weights(state), shares)
        return Proposal(trend, trend.score(trend.project(marks, marks, np.zeros(space.width)))[bands.ends[1]])

    trends = boost([direct], weak.similar, 1, loss="logistic", start=weak.scores(shares))
    weights = bands.first_weights * bands.by_column(shares / (bands.first_shares + _TINY))
    return Boosted(weights.astype(np.float32), next(trends, None))


@dataclass(frozen=True)
class _Bands:
    space: SearchSpace
    marks: Matrix
    liked: int
    variances: Vector
    tuning: Tuning

    def by_band(self, values: Vector) -> Vector:
        return np.add.reduceat(values, self.space.band_edges[:-1])

    def by_column(self, values: Vector) -> Vector:
        return np.repeat(values, np.diff(self.space.band_edges))

    @cached_property
    def first_weights(self) -> Vector:
        return start_weights(
            self.space, self.variances, self.liked, len(self.marks) - self.liked, self.tuning
        )

    @cached_property
    def first_shares(self) -> Vector:
        """Each band's part of the distance between random images."""
        return self.by_band(self.first_weights * self.variances).astype(np.float64)

    @cached_property
    def ends(self) -> tuple[Indices, ...]:
        """The two marks of each pair; the first is a like."""
        return np.triu_indices(self.liked, 1, len(self.marks))

    def weak_distances(self) -> WeakDistances:
        """Compute each band's squared distances. Those to a random image follow exactly from the variances."""
        (first, second), units = self.ends, self.first_shares + _TINY
        scaled = self.marks * np.sqrt(self.first_weights)
        between = np.empty((len(units), len(first)))
        for band, row in zip(self.space.bands, between, strict=True):
            dots = scaled[:, band.columns] @ scaled[:, band.columns].T
            row[:] = dots.diagonal()[first] + dots.diagonal()[second] - 2 * dots[first, second]
        to_random = self.by_band(np.square(scaled[: self.liked]).sum(axis=0)) / max(self.liked, 1) / units + 1
        between = np.maximum(between, 0) / units[:, None]
        return WeakDistances(between, to_random, second < self.liked, self.liked, self.tuning)

    def trend(self, similar: Vector, dissimilar: Vector, shares: Vector) -> Trend:
        """Find in each band the discriminant of the marks, which count by their pairs' weights."""
        space, tuning, count, (first, second) = self.space, self.tuning, len(self.marks), self.ends
        votes = (np.bincount(first, similar, count) + np.bincount(second, similar, count)) / 2
        votes[0] += self.liked == 1
        votes -= tuning.aversion * np.bincount(second, dissimilar, count)
        mean = votes @ self.marks

        whitening = np.zeros(space.width)
        whitening[: space.transform.layout.width] = tuning.direction_whitening
        whitening[space.columns.get(NEIGHBOURS, slice(0))] = tuning.smoothed_direction_whitening
        gains = relative_variances(space, self.variances) ** -whitening
        # A Newton step along each band's direction: its separation over its variance.
        steps = self.by_band(gains * mean**2) / (self.by_band((gains * mean) ** 2 * self.variances) + _TINY)
        steps *= shares**tuning.direction_evenness / np.sqrt(np.diff(space.band_edges))
        steps *= [
            tuning.minor_direction_gain
            if is_minor(space, band.group)
            else tuning.direction_gains.get(band.group, 1)
            for band in space.bands
        ]
        gains = gains * self.by_column(steps)
        gains /= np.sqrt((gains * mean) ** 2 @ self.variances) + _TINY
        # How many deviations from the average image the liked lie. Close to it, a direction is mere noise.
        reach = max(float(self.marks[: self.liked].mean(axis=0) @ (gains * mean)), 0)
        height = tuning.trend * (self.liked / 10) ** tuning.trend_growth * reach ** (1 / 3) * min(reach, 1)
        saturation = tuning.saturation
        if not space.transform.layout.is_bounded:  # rows can lie anywhere beyond the liked
            height, saturation = height / saturation / 2, 1
        return Trend(votes, gains / max(saturation * reach, 1), height)
