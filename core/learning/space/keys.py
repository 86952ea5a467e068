"""Keys: the unit vectors by which a row's neighbours are found."""

import numpy as np

from likelens.core.arrays import Indices, Matrix, unit_rows
from likelens.core.linalg import pca

_NOISE_FLOOR = 0.3
"""Added to the neighbours' scatter, in units of its mean eigenvalue."""
_CONSTANT = 0.25


def fit_projection(rows: Matrix, view: Matrix, width: int) -> Matrix:
    """Refine `view`, a linear map of centred rows in random order, into one to find neighbours by.

    Directions in which near neighbours differ are mostly noise, and are shrunk. The `width` widest of the
    resulting axes are kept, and scaled so that the rows' mean square length is 1.
    """
    seen = rows @ view
    nearest = nearest_others(unit_rows(seen), 2048, 4)
    differences = (seen[: len(nearest), None] - seen[nearest]).reshape(-1, seen.shape[1])
    noise, axes = np.linalg.eigh(differences.T @ differences)
    axes /= np.sqrt(np.abs(noise) + (_NOISE_FLOOR * noise.mean() or 1))
    axes = axes @ pca(seen @ axes, width).axes
    return np.asarray(view @ axes / (np.linalg.norm(seen @ axes) / np.sqrt(len(rows)) or 1), np.float32)


def to_keys(rows: Matrix, projection: Matrix) -> Matrix:
    """Project rows to unit vectors. A constant column keeps apart rows that differ only in length."""
    return unit_rows(np.hstack([rows @ projection, np.full((len(rows), 1), _CONSTANT, np.float32)]))


def nearest_others(keys: Matrix, first: int, count: int) -> Indices:
    """Find the `count` nearest other keys of each of the `first` keys, exactly and nearest first."""
    found = []
    for start in range(0, min(first, len(keys)), 512):
        distances = -keys[start : start + 512] @ keys.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count, axis=1)[:, :count]
        found.append(np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(1), 1))
    return np.concatenate(found)
