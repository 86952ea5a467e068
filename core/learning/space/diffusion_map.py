"""Diffusion maps: coordinates in which images are close when chains of near neighbours join them.

A map shows the broad clusters in one aspect of a collection, such as its colours. Those show in a sample, so it
is fitted on one, like the principal axes. Any row is placed between its nearest landmarks.
"""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.learning.space.keys import fit_projection, nearest_others, to_keys

WIDTH = 32
"""The number of coordinates."""
SAMPLE = 4096
_LANDMARKS = 512
_LANDMARK_LINKS = 4
_STEPS = 10
"""How far a random walk goes: the further, the wider the clusters."""


@dataclass(frozen=True)
class DiffusionMap:
    """The map from prepared feature columns to diffusion coordinates."""

    projection: Matrix
    """Shape (feature columns, key width): to the space in which neighbours are found."""
    landmarks: Matrix
    """Keys, each the mean of three neighbours."""
    coordinates: Matrix
    """Shape (landmarks, WIDTH)."""
    mean: Vector
    variances: Vector
    """Of each coordinate."""

    def apply(self, rows: Matrix) -> Matrix:
        """Return unit rows (rows, WIDTH), each independent of the others."""
        keys = to_keys(rows, self.projection)
        return unit_rows(_interpolate(keys, self.landmarks, self.coordinates) - self.mean)


def fit_diffusion_map(rows: Matrix, view: Matrix, links: int, rng: np.random.Generator) -> DiffusionMap:
    """Fit a map to centred rows in random order. `view` is the linear map to the aspect that counts."""
    projection = fit_projection(rows, view, view.shape[1])
    keys = to_keys(rows, projection)
    nearest = nearest_others(keys, len(keys), min(links, len(rows) // 20))
    members = np.column_stack([np.arange(len(rows)), nearest[:, :2]])[:_LANDMARKS]
    landmarks = unit_rows(keys[members].mean(axis=1))
    coordinates = _coordinates(nearest, rng)[members].mean(axis=1)
    placed = _interpolate(keys, landmarks, coordinates)
    mean = placed.mean(axis=0)
    variances = np.square(unit_rows(placed - mean)).mean(axis=0)
    return DiffusionMap(projection, landmarks, coordinates, mean, variances)


def _coordinates(nearest: Indices, rng: np.random.Generator) -> Matrix:
    """Find the walk's slowest modes as unit rows, by subspace iteration, which copes with a graph in pieces."""
    from scipy import sparse

    count, links = nearest.shape
    ones = np.ones(nearest.size, np.float32)
    graph = sparse.csr_array((ones, nearest.ravel(), np.arange(count + 1) * links), shape=(count, count))
    # One-way links are the ones that tend to cross between classes.
    graph = graph.minimum(graph.T) + 0.15 * graph.maximum(graph.T)
    damping = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    walk = damping @ graph @ damping
    basis = rng.standard_normal((count, 2 * WIDTH), dtype=np.float32)
    for _ in range(2):
        for _ in range(_STEPS):
            basis = 0.2 * basis + 0.8 * (walk @ basis)
        basis = np.linalg.qr(basis).Q
    strengths, modes = np.linalg.eigh(basis.T @ (walk @ basis))
    return unit_rows(basis @ (modes * np.maximum(strengths, 0) ** _STEPS)[:, ::-1][:, :WIDTH])


def _interpolate(keys: Matrix, landmarks: Matrix, coordinates: Matrix) -> Matrix:
    """Blend the coordinates of each key's nearest landmarks into a unit row."""
    cosines, rows = keys @ landmarks.T, np.arange(len(keys))
    nearest = np.empty((len(rows), _LANDMARK_LINKS), np.intp)
    gaps = np.empty(nearest.shape, np.float32)
    for link in range(_LANDMARK_LINKS):
        nearest[:, link] = best = cosines.argmax(axis=1)
        gaps[:, link] = 1 - cosines[rows, best]
        cosines[rows, best] = -2
    weights = np.exp(4 * (gaps[:, :1] - gaps) / (gaps.mean(axis=1, keepdims=True) + 1e-4))
    return unit_rows((weights[:, None] @ coordinates[nearest])[:, 0])
