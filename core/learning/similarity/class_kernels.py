"""Kernel steps as weak learners of class scores. Each round chooses a distance measure and a smoothness."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.linalg import closeness, half_squared_norms, standardise
from likelens.core.measures.spaces import unit_variance

MEASURES = ("l2", "weighted-l2", "weighted-l1", "weighted-dot")
"""The weighted ones compare standardised columns, each by its relevance."""
RIDGES = (0.1, 1, 10)
LEARNING_RATE = 0.1
MAX_ANCHORS = 1000
MAX_WEIGHTED_COLUMNS = 256
CLIP = 4
"""Standardised values are cut off here."""


@dataclass(frozen=True)
class Kernels:
    """The similarity of any row to some training rows, the anchors, under each of the measures."""

    anchors: Matrix
    mean: Vector
    scales: Vector
    columns: Indices
    relevance: Vector
    """Of each of the `columns`."""
    bandwidths: dict[str, float]

    def values(self, measure: str, rows: Matrix) -> Matrix:
        """Compute the kernel, (rows, anchors). The added 1 gives the steps an intercept."""
        if measure == "weighted-dot":
            weighted = self._standardised(rows) * self.relevance
            return np.asarray(weighted @ self._standardised(self.anchors).T + 1)
        return np.asarray(np.exp(-self.distances(measure, rows) / self.bandwidths[measure]) + 1)

    def distances(self, measure: str, rows: Matrix) -> Matrix:
        """Compute the L1 distances, or half the squared L2 distances, (rows, anchors)."""
        if measure == "l2":
            new, old = rows - self.mean, self.anchors - self.mean
        else:
            weights = self.relevance if measure == "weighted-l1" else np.sqrt(self.relevance)
            new, old = self._standardised(rows) * weights, self._standardised(self.anchors) * weights
        if measure == "weighted-l1":
            return np.asarray(cdist(new, old, "cityblock"))
        return np.asarray(np.maximum(half_squared_norms(new)[:, None] - closeness(new, old), 0))

    def _standardised(self, rows: Matrix) -> Matrix:
        values = rows[:, self.columns].astype(np.float64)
        return standardise(values, self.mean[self.columns], self.scales[self.columns], CLIP)


def fit_kernels(rows: Matrix, relevance: Vector) -> Kernels:
    """Take the first of the shuffled rows as anchors, and their mean distance as each measure's bandwidth."""
    anchors, columns = rows[:MAX_ANCHORS], np.argsort(-relevance)[:MAX_WEIGHTED_COLUMNS]
    kernels = Kernels(anchors, rows.mean(axis=0), unit_variance(rows).scales, columns, relevance[columns], {})
    means = {name: float(kernels.distances(name, anchors).mean()) or 1.0 for name in MEASURES[:-1]}
    return replace(kernels, bandwidths=means)


@dataclass(frozen=True)
class KernelStep:
    """Adds `kernel @ coefficients` to the class scores."""

    measure: str
    coefficients: Matrix


class KernelLearner:
    """The weak learner that smooths the anchors' residuals by kernel ridge regression.

    It takes the measure and the ridge with the least leave-one-out error, which has a closed form.
    """

    def __init__(self, kernels: Kernels, rows: Matrix) -> None:
        self._count = count = len(kernels.anchors)
        self._values = {name: kernels.values(name, rows) for name in MEASURES}
        self._inverses = [
            (name, np.linalg.inv(values[:count] + ridge * np.eye(count)))
            for name, values in self._values.items()
            for ridge in RIDGES
        ]

    def __call__(self, residuals: Matrix, curvatures: Matrix) -> tuple[KernelStep, Matrix]:
        targets = LEARNING_RATE * residuals[: self._count] / (curvatures.mean(axis=0) + 0.02)
        steps = [KernelStep(name, inverse @ targets) for name, inverse in self._inverses]
        errors = [
            np.square(step.coefficients / inverse.diagonal()[:, None]).sum()
            for step, (_, inverse) in zip(steps, self._inverses, strict=True)
        ]
        best = steps[int(np.argmin(errors))]
        return best, self._values[best.measure] @ best.coefficients
