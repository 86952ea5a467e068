"""Laying images out in the plane. t-SNE arranges a sample, the landmarks, and the others are placed among them."""

from collections.abc import Callable

import faiss
import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, unit_rows
from likelens.core.linalg import inliers, pca

LANDMARKS = 10_000
_WIDTH = 96
_FEW_COLUMNS = 16
"""With no more columns than this, a point's distance from the centre says too much to be scaled away."""
_PERPLEXITY = 14
_REACH = 0.015
"""Landmarks further than about this from an image's nearest one, on the map, do not pull it away."""


def fit_projection(rows: Matrix, weights: Vector) -> Callable[[Matrix], Matrix]:
    """Return a function from prepared rows to short points, whose plain distance follows the weighted one."""
    sample = rows[:: 1 + len(rows) // 3_000] * np.sqrt(weights)
    sample = sample[inliers(sample)]
    mean = sample.mean(axis=0)
    axes = pca(sample - mean, _WIDTH).axes
    matrix, centre = np.sqrt(weights)[:, None] * axes, mean @ axes

    def project(some: Matrix) -> Matrix:
        points = np.asarray(some @ matrix - centre, np.float32)
        return unit_rows(points) if np.count_nonzero(weights) > _FEW_COLUMNS else points

    return project


def nearest(points: Matrix, among: Matrix, count: int) -> tuple[Matrix, Indices]:
    """Find each point's nearest rows of `among`, up to `count`, and return their distances and numbers."""
    squares, found = faiss.knn(points, among, min(count, len(among)))
    return np.sqrt(np.maximum(squares, 0)), found


def lay_out(points: Matrix) -> Matrix:
    """Give each point an x and a y from 0 to 1, so that near points stay near."""
    from scipy.sparse import csr_matrix
    from sklearn.manifold import TSNE

    # The points' first columns are their principal components. The noise parts exact copies.
    start = np.pad(points[:, :2], ((0, 0), (0, max(0, 2 - points.shape[1]))))
    noise = np.random.default_rng(0).normal(0, 0.02, start.shape)
    start = start / (start.std() or 1) + noise
    if len(points) >= 20:
        perplexity = min(_PERPLEXITY, len(points) // 4)
        distances, found = nearest(points, points, 3 * perplexity + 3)
        starts = np.arange(0, found.size + 1, found.shape[1])
        scaled = distances.ravel() / (distances.mean() or 1)
        graph = csr_matrix((scaled, found.ravel(), starts), shape=(len(points), len(points)))
        options = {"metric": "precomputed", "init": 1e-4 * start, "max_iter": 450, "angle": 0.8}
        start = TSNE(perplexity=perplexity, **options).fit_transform(graph) + noise
    low, high = start.min(axis=0), start.max(axis=0)
    return np.asarray(0.5 + 0.96 * (start - (low + high) / 2) / ((high - low).max() or 1), np.float32)


def place(points: Matrix, landmarks: Matrix, places: Matrix, seed: int = 0) -> tuple[Indices, Matrix]:
    """Return each point's nearest landmark, and a place between those of its landmarks that lie near that one."""
    distances, found = nearest(points, landmarks, 8)
    around = places[found]
    apart = np.square(around - around[:, :1]).sum(axis=2)
    weights = np.exp(-apart / _REACH**2) * ((distances[:, :1] + 1e-9) / (distances + 1e-9)) ** 4
    between = np.einsum("pn,pnc->pc", weights / weights.sum(axis=1, keepdims=True), around)
    noise = np.random.default_rng(seed).normal(0, 0.03 / np.sqrt(len(landmarks)), between.shape)
    return found[:, 0], np.clip(between + noise, 0, 1).astype(np.float32)
