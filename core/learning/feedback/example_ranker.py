"""The ranker of a search with marks: similarities to the examples, a trend, and a text's term."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.pair_boosting import Trend
from likelens.core.learning.feedback.rankers import Ranker
from likelens.core.linalg import squared_distances


@dataclass(frozen=True)
class TextTerm:
    """How well rows agree with a direction, or with words and pictures, in deviations from the collection's average."""

    point: Vector
    """The direction as a prepared row."""
    score: Callable[[Matrix], Vector]
    mean: float
    deviation: float

    def __call__(self, rows: Matrix) -> Vector:
        return (self.score(rows) - self.mean) / self.deviation


@dataclass(frozen=True)
class Fit:
    """What the regression knows beyond its coefficients; it tells where the ranker is unsure."""

    covariance: Matrix
    """Of the marks, with their noise."""
    level_variance: float
    level: float
    unit: float
    """The regression's estimate (1 for liked, 0 for disliked) is level + unit * score."""


@dataclass(frozen=True)
class ExampleRanker(Ranker):
    """Ranks by the marks: the liked score 1 on average, and an image that is like none of them about 0."""

    centre: Vector
    """The average prepared row."""
    trend: Trend | None
    text: TextTerm | None
    """When given, the last example is its point and the last coefficient its weight."""
    fit: Fit

    @property
    def _marks(self) -> Matrix:
        return self.examples[: len(self.fit.covariance)]

    def score(self, rows: Matrix) -> Vector:
        marks = self._marks
        scores = similarities(rows, marks, self.column_weights) @ self.coefficients[: len(marks)]
        if self.trend:
            scores += self.trend.score(self.trend.project(rows, marks, self.centre))
        if self.text:
            scores += self.coefficients[-1] * self.text(rows)
        return scores

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        marks, groups, weights = self._marks, self.space.columns.values(), self.column_weights
        l2, direction = np.zeros((2, len(rows), len(self.examples), len(groups)))

        # A similarity is a product over the groups, so it has no one true split. Each group is credited by
        # its weight and by how near the row is to the example in it.
        shares = self._shares(self.space.variances)
        apart = np.stack(
            [squared_distances(rows[:, run], marks[:, run], weights[run]) for run in groups], axis=-1
        )
        credit = shares / (1 + apart / (shares * (weights @ self.space.variances) + 1e-30)) ** 2
        terms = similarities(rows, marks, weights) * self.coefficients[: len(marks)]
        l2[:, : len(marks)] = terms[..., None] * credit / credit.sum(axis=-1, keepdims=True)

        if self.trend:
            centred, voted = (
                rows - self.centre,
                (marks - self.centre) * self.trend.gains * self.trend.votes[:, None],
            )
            linear = np.stack([centred[:, run] @ voted[:, run].T for run in groups], axis=-1)
            projections = linear.sum(axis=(1, 2))
            squeeze = self.trend.score(projections) / np.where(projections == 0, 1, projections)
            direction[:, : len(marks)] = linear * squeeze[:, None, None]
        if self.text:
            embedding = list(self.space.columns).index(EMBEDDING)
            direction[:, -1, embedding] = self.coefficients[-1] * self.text(rows)
        return {"l2": l2, "direction": direction}

    def _contrast(self) -> Vector:
        """Contrast the liked with the disliked and two random images, so that likes alone say something too."""
        is_liked = np.array([kind != "irrelevant" for kind, _ in self.sources[: len(self._marks)]])
        liked, disliked = self._marks[is_liked], self._marks[~is_liked]
        if not len(liked):
            return super()._contrast()
        mean = liked.mean(axis=0)
        to_random = np.square(mean - self.centre) + self.space.variances
        to_unwanted = (np.square(disliked - mean).sum(axis=0) + 2 * to_random) / (len(disliked) + 2)
        return np.asarray(to_unwanted - liked.var(axis=0))

    def _informativeness(self, rows: Matrix) -> Vector:
        """Favour rows near the border of what is liked, and unlike those already marked."""
        fit = self.fit
        shared = similarities(rows, self._marks, self.column_weights).T + fit.level_variance
        variance = 1 + fit.level_variance - (shared * np.linalg.solve(fit.covariance, shared)).sum(axis=0)
        estimate = fit.level + fit.unit * self.score(rows)
        return np.asarray(0.5 * np.sqrt(np.maximum(variance, 0)) - np.abs(estimate - 0.6))


def similarities(rows: Matrix, others: Matrix, weights: Vector) -> Matrix:
    """Compute the kernel, (rows, others): 1 for equal rows, falling with the weighted distance."""
    return np.exp(-squared_distances(rows, others, weights))
