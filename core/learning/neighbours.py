"""Coordinates in which images are close when a chain of near neighbours joins them.

This is the diffusion map of an anchor graph: rows are linked through a few hundred cluster centres, so the
cost is linear in the rows and a new row needs only the centres.
"""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows

_LINKS = 10
"""How many anchors a row is linked to."""
_SMALLEST_CLUSTER = 3
"""An anchor is a mean of at least this many rows, so none stands for a single image."""


@dataclass(frozen=True)
class Neighbours:
    view: Matrix
    """Shape (columns, sketch size): the aspect of a row by which its neighbours are found."""
    anchors: Matrix
    """Shape (anchors, sketch size + 1); none when the collection is too small, and every row is then at 0."""
    places: Matrix
    """Shape (anchors, size)."""
    mean: Vector
    variances: Vector
    """Of each resulting column."""

    def apply(self, rows: Matrix) -> Matrix:
        """Shape (rows, size)."""
        if not len(self.anchors):
            return np.zeros((len(rows), len(self.mean)), np.float32)
        return unit_rows(_blend(self.places, *_link(_sketch(rows, self.view), self.anchors)) - self.mean)


def fit_neighbours(
    rows: Matrix, view: Matrix, *, anchors: int, size: int, steps: int, rng: np.random.Generator
) -> Neighbours:
    """`steps` is how far a random walk on the graph goes: the more, the wider the clusters."""
    view = (view / (np.linalg.norm(rows @ view) / np.sqrt(max(len(rows), 1)) or 1)).astype(np.float32)
    sketches = _sketch(rows, view)
    centres = _cluster(sketches, min(anchors, len(rows) // _SMALLEST_CLUSTER), rng)
    places = np.zeros((len(centres), size), np.float32)
    if len(centres) <= 2 * _LINKS:
        return Neighbours(view, centres[:0], places[:0], *np.zeros((2, size), np.float32))

    nearest, weights = _link(sketches, centres)
    graph = np.zeros((len(centres), len(centres)), np.float32)
    np.add.at(graph, (nearest[:, :, None], nearest[:, None]), weights[:, :, None] * weights[:, None])
    damping = 1 / np.sqrt(graph.sum(axis=0) + 1e-6)[:, None]
    strengths, modes = np.linalg.eigh(damping * graph * damping.T)
    spread = damping * modes * np.maximum(strengths, 0) ** (steps - 0.5)
    places[:, : len(centres)] = spread[:, ::-1][:, :size]
    placed = _blend(places, nearest, weights)
    mean = placed.mean(axis=0)
    return Neighbours(view, centres, places, mean, np.square(unit_rows(placed - mean)).mean(axis=0))


def _sketch(rows: Matrix, view: Matrix) -> Matrix:
    """Unit rows. The constant column keeps apart those that differ only in length."""
    return unit_rows(np.hstack([rows @ view, np.full((len(rows), 1), 0.3, np.float32)]))


def _cluster(sketches: Matrix, count: int, rng: np.random.Generator) -> Matrix:
    """Two rounds of spherical k-means."""
    centres = sketches[rng.permutation(len(sketches))[:count]]
    for smallest in (1, _SMALLEST_CLUSTER) if count else ():
        nearest = (sketches @ centres.T).argmax(axis=1)
        sums = np.zeros_like(centres)
        np.add.at(sums, nearest, sketches)
        centres = unit_rows(sums[np.bincount(nearest, minlength=len(centres)) >= smallest])
    return centres


def _link(sketches: Matrix, anchors: Matrix) -> tuple[Indices, Matrix]:
    """Each row's nearest anchors, and weights for them that sum to 1."""
    distances = 1 - sketches @ anchors.T
    nearest = np.argpartition(distances, _LINKS, axis=1)[:, :_LINKS]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    weights = np.exp(4 * (gaps.min(axis=1, keepdims=True) - gaps) / (gaps.mean(axis=1, keepdims=True) + 1e-4))
    return nearest, weights / weights.sum(axis=1, keepdims=True)


def _blend(places: Matrix, nearest: Indices, weights: Matrix) -> Matrix:
    return unit_rows((weights[:, None] @ places[nearest])[:, 0])
