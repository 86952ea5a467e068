"""Boosting on the pairs of one search. Two likes are a similar pair; a like and a dislike are a dissimilar one.

The weak learners are the weights of the bands of columns, and then a direction in each band. A search has few
marks, so each round moves all the bands a little, and none is chosen as the best.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.boosting import Proposal, Round, boost
from likelens.core.learning.feedback.tuning import Tuning
from likelens.core.learning.space.search_space import LENS, SearchSpace

_TINY = 1e-12


@dataclass(frozen=True)
class Trend:
    """The learned directions as one: a score that rises from the average image towards the liked ones."""

    votes: Vector
    """The direction is gains * (votes @ marks)."""
    gains: Vector
    height: float
    """The score stays within this of 0, so that no outlier can win on the trend alone."""

    def along(self, rows: Matrix, marks: Matrix, centre: Vector) -> Vector:
        """How far the rows lie from `centre` in the direction."""
        slope = (self.gains * (self.votes @ (marks - centre))).astype(np.float32)
        return rows @ slope - centre @ slope

    def level(self, along: Vector) -> Vector:
        """The score of rows that lie `along` the direction."""
        return self.height * np.tanh(along)


@dataclass(frozen=True)
class Boosted:
    weights: Vector
    """Of each column. Two random images are 2 apart on average."""
    trend: Trend | None


def boost_pairs(space: SearchSpace, marks: Matrix, liked: int, variances: Vector, tuning: Tuning) -> Boosted:
    """`marks` are centred prepared rows, the `liked` ones first; `variances` are the collection's."""
    pairs = _Pairs(space, marks, liked, variances, tuning)
    shares = pairs.first_shares

    def reweigh(shown: Round) -> Proposal[Vector]:
        moved = shares * np.exp(pairs.edges(shown) / tuning.rounds)
        moved /= moved.sum()
        return Proposal(moved, pairs.scores(moved) - shown.scores)

    for step in boost([reweigh], pairs.similar, tuning.rounds, loss="logistic", start=pairs.scores(shares)):
        shares = step

    def direct(shown: Round) -> Proposal[Trend]:
        trend = pairs.trend(shown, shares)
        levels = trend.level(trend.along(marks, marks, np.zeros(space.width)))
        return Proposal(trend, levels[pairs.ends[1]])

    trends = boost([direct], pairs.similar, 1, loss="logistic", start=pairs.scores(shares))
    weights = pairs.first_weights * pairs.by_column(shares / (pairs.first_shares + _TINY))
    return Boosted(weights.astype(np.float32), next(trends, None))


@dataclass(frozen=True)
class _Pairs:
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
    def relative(self) -> Vector:
        """Each column's variance beside the average of its group, kept away from 0."""
        groups = [self.variances[columns] for columns in self.space.columns.values()]
        return np.asarray(
            np.concatenate([group / (group.sum() / len(group) + _TINY) for group in groups]) + 0.05
        )

    @cached_property
    def damping(self) -> Vector:
        """Partial whitening. Lenses and neighbour groups have scaled their columns on purpose."""
        damping = self.relative**-self.tuning.whitening
        damping[self.space.transform.layout.width :] = 1
        return damping

    @cached_property
    def first_weights(self) -> Vector:
        weights = np.zeros(self.space.width, np.float32)
        for name, share in self._group_shares().items():
            run = self.space.columns[name]
            if spread := self.damping[run] @ self.variances[run]:
                weights[run] = self.damping[run] * share / spread
        return weights / (weights @ self.variances)

    def _group_shares(self) -> dict[str, float]:
        transform, lens, tuning = self.space.transform, self.space.lens, self.tuning
        says = {
            group.name: (group.weight * transform.axes[group.name].unit(group)) ** tuning.evenness
            for group in transform.layout.groups
        }
        shares = {name: say / sum(says.values()) for name, say in says.items()}
        shares |= {name: tuning.neighbour_shares[name] for name in transform.neighbours}
        if lens is None:
            return shares
        # A lens has seen many searches, so the other groups come in only as dislikes show it to be wrong.
        rest = (1 - lens.share) * (1 + (len(self.marks) - self.liked) / tuning.lens_patience)
        return {name: share * rest for name, share in shares.items()} | {LENS: lens.share}

    @cached_property
    def first_shares(self) -> Vector:
        """Each band's part of the distance between random images."""
        return self.by_band(self.first_weights * self.variances).astype(np.float64)

    @cached_property
    def ends(self) -> tuple[Indices, ...]:
        """The two marks of each pair; the first is a like."""
        return np.triu_indices(self.liked, 1, len(self.marks))

    @cached_property
    def similar(self) -> Mask:
        return self.ends[1] < self.liked

    @cached_property
    def distances(self) -> Matrix:
        """Shape (bands, pairs), in units in which random images are 2 apart in every band."""
        first, second = self.ends
        scaled = self.marks * np.sqrt(self.first_weights)
        distances = np.empty((len(self.first_shares), len(first)))
        for band, row in zip(self.space.bands, distances, strict=True):
            dots = scaled[:, band.columns] @ scaled[:, band.columns].T
            row[:] = dots.diagonal()[first] + dots.diagonal()[second] - 2 * dots[first, second]
        return np.asarray(np.maximum(distances, 0) / (self.first_shares[:, None] + _TINY))

    @cached_property
    def to_random(self) -> Vector:
        """Each band's mean distance from the liked to a random image, known exactly from the variances."""
        squares = np.square(self.marks[: self.liked]).mean(axis=0)
        return self.by_band(self.first_weights * squares) / (self.first_shares + _TINY) + 1

    @property
    def dislike_trust(self) -> float:
        disliked = len(self.marks) - self.liked
        return disliked / (disliked + self.tuning.dislike_doubt)

    def scores(self, shares: Vector) -> Vector:
        """Positive for pairs that are closer than halfway between the similar and the dissimilar ones."""
        distances = shares @ self.distances
        means = [distances[kind].mean() for kind in (self.similar, ~self.similar) if kind.any()]
        return np.asarray(self.tuning.sharpness * (1 - distances / (sum(means) / max(len(means), 1) + 1e-3)))

    def weights(self, shown: Round) -> tuple[Vector, Vector]:
        """The round's weights of the similar and of the dissimilar pairs, each scaled to sum to 1."""
        similar, dissimilar = shown.weights * self.similar, shown.weights * ~self.similar
        return similar / (similar.sum() or 1), dissimilar / (dissimilar.sum() or 1)

    def edges(self, shown: Round) -> Vector:
        """How much better than nothing each band parts the weighted pairs, as a log ratio of distances."""
        tuning = self.tuning
        within, across = (self.distances @ weights for weights in self.weights(shown))
        trust = (self.liked - 1) / (self.liked - 1 + tuning.like_doubt)
        within = trust * within + (1 - trust) * self.to_random / 2
        near, far, random = np.log(np.array([within, across, self.to_random]) + tuning.noise)
        edges = tuning.against_random * (random - near)
        return np.asarray(edges + tuning.against_disliked * self.dislike_trust * (far - near))

    def trend(self, shown: Round, shares: Vector) -> Trend:
        """In each band, the discriminant of the marks in the pairs that are still wrong."""
        tuning, count = self.tuning, len(self.marks)
        (first, second), (similar, dissimilar) = self.ends, self.weights(shown)
        votes = (np.bincount(first, similar, count) + np.bincount(second, similar, count)) / 2
        votes[0] += self.liked == 1
        votes -= tuning.aversion * self.dislike_trust * np.bincount(second, dissimilar, count)
        mean = votes @ self.marks
        gains = self.damping * self.relative**-tuning.direction_whitening
        # A Newton step along each band's direction: its separation over its variance.
        steps = self.by_band(gains * mean**2) / (self.by_band((gains * mean) ** 2 * self.variances) + _TINY)
        steps *= shares**tuning.direction_evenness / np.diff(self.space.band_edges)
        steps *= [tuning.direction_gains.get(band.group, 1.0) for band in self.space.bands]
        gains = gains * self.by_column(steps)
        gains /= np.sqrt((gains * mean) ** 2 @ self.variances) + _TINY
        # How many deviations from the average image the liked lie. Close to it, a direction is mere noise.
        reach = max(float(self.marks[: self.liked].mean(axis=0) @ (gains * mean)), 0)
        height = tuning.trend * reach ** (1 / 3) * min(reach, 1)
        return Trend(votes, gains / max(2 * reach, 1), height)
