"""Coordinates in which images are close when chains of near neighbours join them.

This is the diffusion map of a sample's nearest-neighbour graph. Only anchors are kept, each the mean of three
neighbours, and any row is placed between its nearest anchors.
"""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.linalg import pca

FEWEST_ROWS = 100
"""A smaller collection gets no graph."""
_ANCHOR_LINKS = 4


@dataclass(frozen=True)
class Reach:
    """How fine a graph is."""

    sketch: int
    """Neighbours are found in this many dimensions."""
    links: int
    """Neighbours of each row."""
    steps: int
    """How far a random walk goes: the further, the wider the clusters."""
    anchors: int
    size: int
    """The number of coordinates."""


@dataclass(frozen=True)
class Neighbours:
    view: Matrix
    """Shape (columns, sketch): the aspect of a row by which its neighbours are found."""
    anchors: Matrix
    """Shape (anchors, sketch + 1). With none, every row is at 0."""
    places: Matrix
    """Shape (anchors, size)."""
    mean: Vector
    variances: Vector
    """Of each coordinate."""

    def apply(self, rows: Matrix) -> Matrix:
        """Shape (rows, size), of unit length."""
        if not len(self.anchors):
            return np.zeros((len(rows), len(self.mean)), np.float32)
        return unit_rows(_between(_sketch(rows, self.view), self.anchors, self.places) - self.mean)


def fit_neighbours(rows: Matrix, view: Matrix, reach: Reach, rng: np.random.Generator) -> Neighbours:
    """`rows` are centred and in random order; `view` maps them to the aspect that counts."""
    view = _steadied(rows, view, reach.sketch)
    sketches = _sketch(rows, view)
    nearest = _nearest(sketches, len(rows), min(reach.links, len(rows) // 20))
    members = np.column_stack([np.arange(len(rows)), nearest[:, :2]])[: reach.anchors]
    anchors = unit_rows(sketches[members].mean(axis=1))
    places = _diffusion_map(nearest, reach, rng)[members].mean(axis=1)
    placed = _between(sketches, anchors, places)
    mean = placed.mean(axis=0)
    return Neighbours(view, anchors, places, mean, np.square(unit_rows(placed - mean)).mean(axis=0))


def no_neighbours(reach: Reach) -> Neighbours:
    nothing, zeros = np.zeros((0, 0), np.float32), np.zeros(reach.size, np.float32)
    return Neighbours(nothing, nothing, nothing, zeros, zeros)


def _steadied(rows: Matrix, view: Matrix, size: int) -> Matrix:
    """The view with the directions shrunk in which near neighbours differ, cut to its `size` widest axes."""
    seen = rows @ view
    nearest = _nearest(unit_rows(seen), 1024, 4)
    differences = (seen[: len(nearest), None] - seen[nearest]).reshape(-1, seen.shape[1])
    noise, axes = np.linalg.eigh(differences.T @ differences)
    view = view @ (axes / np.sqrt(np.abs(noise) + (0.3 * noise.mean() or 1)))
    view = view @ pca(rows @ view, size).axes
    return np.asarray(view / (np.linalg.norm(rows @ view) / np.sqrt(len(rows)) or 1), dtype=np.float32)


def _sketch(rows: Matrix, view: Matrix) -> Matrix:
    """Unit rows. The constant column keeps apart those that differ only in length."""
    return unit_rows(np.hstack([rows @ view, np.full((len(rows), 1), 0.3, np.float32)]))


def _nearest(sketches: Matrix, first: int, count: int) -> Indices:
    """For each of the `first` rows, the `count` nearest other rows, nearest first."""
    found = []
    for start in range(0, min(first, len(sketches)), 512):
        distances = -sketches[start : start + 512] @ sketches.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        found.append(np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(1), 1))
    return np.concatenate(found)


def _diffusion_map(nearest: Indices, reach: Reach, rng: np.random.Generator) -> Matrix:
    """Unit rows (rows, size). Subspace iteration finds the modes, also of a graph in many pieces."""
    from scipy import sparse

    count, links = nearest.shape
    ones = np.ones(nearest.size, np.float32)
    graph = sparse.csr_array((ones, nearest.ravel(), np.arange(count + 1) * links), shape=(count, count))
    # One-way links are the ones that tend to cross between classes.
    graph = graph.minimum(graph.T) + 0.15 * graph.maximum(graph.T)
    damping = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    walk = damping @ graph @ damping
    basis = rng.standard_normal((count, reach.size + 32), dtype=np.float32)
    for _ in range(2):
        for _ in range(reach.steps):
            basis = 0.2 * basis + 0.8 * (walk @ basis)
        basis = np.linalg.qr(basis).Q
    strengths, modes = np.linalg.eigh(basis.T @ (walk @ basis))
    return unit_rows(basis @ (modes * np.maximum(strengths, 0) ** reach.steps)[:, ::-1][:, : reach.size])


def _between(sketches: Matrix, anchors: Matrix, places: Matrix) -> Matrix:
    """Unit rows: a blend of the places of each row's nearest anchors."""
    cosines, rows = sketches @ anchors.T, np.arange(len(sketches))
    nearest = np.empty((len(rows), _ANCHOR_LINKS), np.intp)
    gaps = np.empty(nearest.shape, np.float32)
    for link in range(_ANCHOR_LINKS):
        nearest[:, link] = best = cosines.argmax(axis=1)
        gaps[:, link] = 1 - cosines[rows, best]
        cosines[rows, best] = -2
    weights = np.exp(4 * (gaps[:, :1] - gaps) / (gaps.mean(axis=1, keepdims=True) + 1e-4))
    return unit_rows((weights[:, None] @ places[nearest])[:, 0])
