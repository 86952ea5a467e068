"""What learning returns: frozen models that score prepared rows and say why."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.layout import EMBEDDING
from likelens.core.learning.feedback.summary import in_words
from likelens.core.learning.space.search_space import SearchSpace

Source: TypeAlias = tuple[str, int | None]
"""Where an example came from: a field of the evidence, and its row there."""


@dataclass(frozen=True)
class Ranker(ABC):
    """Scores prepared rows by their distances to examples."""

    space: SearchSpace
    examples: Matrix
    """Prepared rows. Good results lie near those with a positive coefficient."""
    coefficients: Vector
    column_weights: Vector
    """The learned distance is sum(column_weights * (row - example) ** 2)."""
    sources: tuple[Source, ...]
    """One for each example."""

    @abstractmethod
    def score(self, rows: Matrix) -> Vector:
        """Score rows; higher is closer. A row's score does not depend on the other rows."""

    @abstractmethod
    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        """Split the scores, by measure, into arrays of shape (rows, examples, groups)."""

    def informative(self, rows: Matrix, k: int) -> Indices:
        """Choose `k` of the unmarked `rows` to ask about, most useful first. Before any marks, the best."""
        return np.argsort(-self._informativeness(rows), kind="stable")[:k]

    def explain(self, rows: Matrix) -> list[dict[str, Any]]:
        """Split each row's score by group and measure, and also by example; largest part first."""
        explanations = []
        for start in range(0, len(rows), 256):
            parts = self.parts(rows[start : start + 256])
            names = [
                {"group": group, "measure": measure} for measure in parts for group in self.space.columns
            ]
            marks = [{"kind": kind, "index": index} for kind, index in self.sources]
            for row in np.concatenate(list(parts.values()), axis=-1, dtype=np.float64):
                groups, examples = _listed(names, row.sum(axis=0)), _listed(marks, row.sum(axis=1))
                explanations.append({"groups": groups, "examples": examples})
        return explanations

    def summary(self) -> dict[str, Any]:
        """Report each group's share in what sets the wanted images apart, also in a few words."""
        shares = dict(zip(self.space.columns, self._shares(self._contrast()).tolist(), strict=True))
        return {"groups": shares, "text": in_words(shares)}

    def _contrast(self) -> Vector:
        """Estimate, by column, how much further apart a wanted and an unwanted image are than two wanted ones."""
        return self.space.variances

    def _shares(self, squares: Vector) -> Vector:
        """Compute each group's share of the learned distance, given squared differences by column."""
        totals = np.maximum(self._by_group(self.column_weights * squares), 0)
        totals += 1e-6 * self._by_group(self.column_weights * self.space.variances)
        return np.asarray(totals / totals.sum())

    def _by_group(self, values: Matrix) -> Matrix:
        starts = [columns.start for columns in self.space.columns.values()]
        return np.asarray(np.add.reduceat(values, starts, axis=-1, dtype=np.float64))

    def _informativeness(self, rows: Matrix) -> Vector:
        return self.score(rows)


@dataclass(frozen=True)
class DistanceRanker(Ranker):
    """Ranks by the distance to one example, which scores 1. Over normalised groups the score is a cosine."""

    def score(self, rows: Matrix) -> Vector:
        return scores_of(self.space, self._distances(rows))

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        distances = self._by_group(np.square(rows - self.examples[0]) * self.column_weights)[:, None]
        lost = distances / (
            2 if self.space.transform.layout.is_bounded else 1 + distances.sum(axis=-1, keepdims=True)
        )
        return {"l2": self._shares(self.space.variances) - lost}

    def _distances(self, rows: Matrix) -> Vector:
        differences = rows - self.examples[0]
        return np.asarray(np.square(differences, out=differences) @ self.column_weights, np.float64)


@dataclass(frozen=True)
class FocusedRanker(DistanceRanker):
    """Ranks from one example that the lens recognises: its concept counts beside the distance."""

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        """The lens's group, the last, is credited with all that the concept changes."""
        parts = super().parts(rows)
        parts["l2"][:, 0, -1] += self.score(rows) - parts["l2"].sum(axis=(1, 2))
        return parts

    def _distances(self, rows: Matrix) -> Vector:
        return np.asarray(self.space.focus(super()._distances(rows)[None], self.examples, rows)[0])


@dataclass(frozen=True)
class CosineRanker(DistanceRanker):
    """Ranks by the cosine with a text or a bare embedding."""

    def score(self, rows: Matrix) -> Vector:
        distances = self.space.from_direction(rows, self.examples[0]).astype(np.float64)
        return np.asarray(1 - distances * self.column_weights.max() / 2)


@dataclass(frozen=True)
class FlatRanker(Ranker):
    """Scores every row 0. It stands for a search that has no picture, text or mark to learn from."""

    def score(self, rows: Matrix) -> Vector:
        return np.zeros(len(rows))

    def parts(self, rows: Matrix) -> dict[str, Matrix]:
        return {"l2": np.zeros((len(rows), 0, len(self.space.columns)))}

    def summary(self) -> dict[str, Any]:
        return {"groups": {}, "text": ""}


def scores_of(space: SearchSpace, distances: Vector) -> Vector:
    """Turn distances from one example into scores."""
    return np.asarray(1 - distances / 2 if space.transform.layout.is_bounded else 1 / (1 + distances))


def cosine_ranker(space: SearchSpace, direction: Vector) -> CosineRanker:
    """Make the ranker for a raw embedding."""
    point = space.prepare_direction(direction)
    weights = np.zeros(space.width, np.float32)
    weights[space.columns[EMBEDDING]] = space.transform.axes[EMBEDDING].scale ** 2
    return CosineRanker(space, point[None], np.ones(1), weights, (("direction", None),))


def _listed(labels: list[dict[str, Any]], parts: Vector) -> list[dict[str, Any]]:
    order = np.argsort(-np.abs(parts), kind="stable")
    return [labels[index] | {"part": float(parts[index])} for index in order if parts[index]]
