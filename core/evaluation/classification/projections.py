"""The dimension reductions that section 4.3 compares. Each gives axes (columns, count), the best first."""

import numpy as np
from scipy.spatial.distance import cdist

from likelens.core.arrays import Indices, Matrix
from likelens.core.linalg import pca

NEIGHBOURS = 3


def projections(rows: Matrix, labels: Indices) -> dict[str, Matrix]:
    """Fit PCA, two kinds of LDA, and NDA.

    With fewer rows than columns the within-class scatter is singular. "lda" takes its pseudo-inverse;
    "lda-shrunk" and "nda" take Ledoit and Wolf's estimate of it.
    """
    from sklearn.covariance import ledoit_wolf

    centred = rows - rows.mean(axis=0)
    span = pca(centred).axes
    points = centred @ span
    means = np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])[labels]
    variances, axes = pca(points - means)
    plain = axes / np.sqrt(variances)
    variances, axes = np.linalg.eigh(ledoit_wolf(points - means, assume_centered=True)[0])
    shrunk = axes / np.sqrt(np.maximum(variances, 1e-12))
    return {
        "pca": span,
        "lda": span @ plain @ pca(means @ plain).axes,
        "lda-shrunk": span @ shrunk @ pca(means @ shrunk).axes,
        "nda": span @ shrunk @ pca(_boundary_normals(points @ shrunk, labels)).axes,
    }


def _boundary_normals(points: Matrix, labels: Indices) -> Matrix:
    """Fukunaga and Mantock: each point less the mean of its neighbours in other classes, weighted by nearness."""
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    same = labels[:, None] == labels
    count = min(NEIGHBOURS, int((~same).sum(axis=1).min()))
    outsiders = np.argsort(np.where(same, np.inf, distances), axis=1)[:, :count]
    outside = np.take_along_axis(distances, outsiders[:, -1:], axis=1)[:, 0]
    inside = np.sort(np.where(same, distances, np.inf), axis=1)[:, count - 1]
    inside = np.where(np.isfinite(inside), inside, outside)
    weights = np.minimum(inside, outside) / np.maximum(inside + outside, 1e-12)
    return np.asarray((points - points[outsiders].mean(axis=1)) * np.sqrt(weights)[:, None])
