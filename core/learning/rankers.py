"""What learning returns: frozen models that score prepared rows and say why."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.layout import EMBEDDING
from likelens.core.learning.geometry import Geometry

Source = tuple[str, int | None]
"""Where an example came from: a field of the evidence, and its row there."""


@dataclass(frozen=True)
class Ranker(ABC):
    geometry: Geometry
    examples: Matrix
    """Prepared rows. Good results lie near those with a positive coefficient."""
    coefficients: Vector
    column_weights: Vector
    """The learned distance is sum(column_weights * (row - example) ** 2)."""
    sources: tuple[Source, ...]
    """One for each example."""

    @abstractmethod
    def score(self, rows: Matrix) -> Vector:
        """Higher is closer. A row's score does not depend on the other rows."""

    @abstractmethod
    def _parts(self, rows: Matrix) -> Matrix:
        """Shape (rows, examples, groups); it sums to the scores."""

    def explain(self, rows: Matrix) -> list[dict[str, Any]]:
        """For each row, the score split by feature group and split by example, largest part first."""
        explanations = []
        for parts in self._parts(rows):
            by_source: dict[Source, float] = {}
            for source, part in zip(self.sources, parts.sum(axis=1).tolist(), strict=True):
                by_source[source] = by_source.get(source, 0.0) + part
            groups = [
                {"group": name, "measure": "l2", "part": part}
                for name, part in zip(self.geometry.columns, parts.sum(axis=0).tolist(), strict=True)
                if part
            ]
            examples = [
                {"kind": kind, "index": index, "part": part} for (kind, index), part in by_source.items()
            ]
            explanations.append({"groups": _largest_first(groups), "examples": _largest_first(examples)})
        return explanations

    def summary(self) -> dict[str, Any]:
        """Each group's share of the distance, and the same in a few words."""
        shares = dict(zip(self.geometry.columns, self._shares().tolist(), strict=True))
        first, *others = sorted(shares, key=lambda name: -shares[name])
        text = f"mostly {first}" if shares[first] >= 0.5 else f"{first} and {others[0]}"
        return {"groups": shares, "text": text}

    def _shares(self) -> Vector:
        spread = self.column_weights * self.geometry.variances
        totals = np.array([spread[columns].sum() for columns in self.geometry.columns.values()])
        return totals / totals.sum()

    def _group_distances(self, rows: Matrix) -> Matrix:
        """Shape (rows, examples, groups)."""
        return np.stack(
            [
                squared_distances(rows[:, columns], self.examples[:, columns], self.column_weights[columns])
                for columns in self.geometry.columns.values()
            ],
            axis=-1,
        )


@dataclass(frozen=True)
class Nearest(Ranker):
    """Ranks by the distance to one example, which scores 1. Over normalised groups the score is the cosine."""

    def score(self, rows: Matrix) -> Vector:
        differences = rows - self.examples[0]
        distances = (np.square(differences, out=differences) @ self.column_weights).astype(np.float64)
        return 1 - distances * self._slope(distances)

    def _slope(self, distances: Vector) -> Vector | float:
        bounded = any(group.normalise for group in self.geometry.frame.layout.groups)
        return 0.5 if bounded else 1 / (1 + distances)

    def _parts(self, rows: Matrix) -> Matrix:
        distances = self._group_distances(rows)
        return self._shares() - distances * self._slope(distances.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Pull:
    """How well rows agree with a direction, in deviations from the collection's average."""

    point: Vector
    """The direction as a prepared row."""
    columns: slice
    mean: float
    deviation: float

    def __call__(self, rows: Matrix) -> Vector:
        differences = rows[:, self.columns] - self.point[self.columns]
        return (self.mean - np.einsum("ij,ij->i", differences, differences)) / self.deviation


@dataclass(frozen=True)
class Kernel(Ranker):
    """Sums each example's coefficient times a similarity that falls with the learned distance."""

    pull: Pull | None = None
    """When given, the last example is its point."""

    def score(self, rows: Matrix) -> Vector:
        return self._similarities(rows) @ self.coefficients

    def _similarities(self, rows: Matrix) -> Matrix:
        similarities = np.exp(-squared_distances(rows, self.examples, self.column_weights))
        if self.pull:
            similarities[:, -1] = self.pull(rows)
        return similarities

    def _parts(self, rows: Matrix) -> Matrix:
        """An example's part goes to the groups by their weight, and by how near the row is to it in each."""
        shares = self._shares()
        usual = 2 * shares * (self.column_weights @ self.geometry.variances)
        credit = shares / (1 + self._group_distances(rows) / np.maximum(usual, 1e-30)) ** 2
        if self.pull:
            credit[:, -1] = [name == EMBEDDING for name in self.geometry.columns]
        credit /= credit.sum(axis=-1, keepdims=True)
        return credit * (self._similarities(rows) * self.coefficients)[..., None]


def squared_distances(rows: Matrix, others: Matrix, weights: Vector) -> Matrix:
    """Shape (rows, others): sum(weights * (row - other) ** 2)."""
    weighted = others * weights
    distances: Matrix = rows @ (-2 * weighted).T
    distances += (np.square(rows) @ weights)[:, None]
    distances += np.einsum("ij,ij->i", weighted, others)
    return np.maximum(distances, 0, out=distances)


def _largest_first(parts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(parts, key=lambda entry: -abs(entry["part"]))
