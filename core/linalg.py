"""Linear algebra that several domains share: PCA, standardising, and nearest-centre scores."""

from typing import NamedTuple

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector

_EXACT_UP_TO = 1280
"""The largest Gram matrix that is decomposed exactly when only the leading axes are wanted."""
_OVERSAMPLING = 16
_POWER_ITERATIONS = 3
_BATCH_ROWS = 1024
_OUTLYING = 100


class Pca(NamedTuple):
    """Principal axes, by falling variance."""

    variances: Vector
    """The rows' mean square along each axis."""
    axes: Matrix
    """Shape (columns, count), orthonormal: `rows @ axes` gives the principal components."""


def pca(rows: Matrix, count: int | None = None) -> Pca:
    """Find the principal axes through the origin; the caller centres the rows.

    Without `count`, gives the axes that the rows span. With it, gives exactly min(count, columns) axes, padded
    with axes of no variance if the rows span fewer. The result is exact, from the smaller Gram matrix, except
    that a few leading axes of many wide rows are approximated, in time linear in the rows and the columns.
    """
    if count is not None and min(rows.shape) > max(_EXACT_UP_TO, count + _OVERSAMPLING):
        basis = _leading_subspace(rows, count + _OVERSAMPLING)
        variances, axes = _exact_pca(rows @ basis, count)
        axes = basis @ axes
    else:
        variances, axes = _exact_pca(rows, count)
    if count is None:
        return Pca(variances, axes)
    missing = min(count, rows.shape[1]) - len(variances)
    # QR completes the basis, and makes axes orthonormal that only rounding put in the rows' span.
    return Pca(np.pad(variances, (0, missing)), np.linalg.qr(np.pad(axes, ((0, 0), (0, missing)))).Q)


def _exact_pca(rows: Matrix, count: int | None) -> Pca:
    wide = rows.shape[1] > len(rows)
    values, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    kept = np.flatnonzero(values > max(values.max(initial=0) * 1e-9, 1e-20))[::-1][:count]
    values, vectors = values[kept], vectors[:, kept]
    return Pca(values / max(len(rows), 1), rows.T @ (vectors / np.sqrt(values)) if wide else vectors)


def _leading_subspace(rows: Matrix, size: int) -> Matrix:
    """An orthonormal basis (columns, size) near the leading axes, by subspace iteration from a fixed start."""
    basis: Matrix = np.random.default_rng(0).standard_normal((rows.shape[1], size), dtype=np.float32)
    for _ in range(_POWER_ITERATIONS):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    return basis


def inliers(rows: Matrix) -> Mask:
    """Flag the rows that are not far out, beside the typical distance from the median.

    One wild row in a fit would move the mean and the axes so far that float32 could not tell the others apart.
    """
    if not len(rows):
        return np.zeros(0, bool)
    offsets = rows - np.quantile(rows[:: 1 + len(rows) // 256], 0.5, axis=0, method="lower")
    squares = np.einsum("ij,ij->i", offsets, offsets, dtype=np.float64)
    return np.asarray(squares <= _OUTLYING**2 * np.median(squares[squares > 0] if squares.any() else 0))


def fit_standardiser(values: Matrix, *, floor: bool) -> tuple[Vector, float]:
    """Find the mean, and the one scale that gives the columns a total variance of 1.

    With `floor`, the scale is at least a share of the mean's length, and more so for few rows. That keeps the
    noise small in a feature group that hardly varies, such as colour among grey scans.
    """
    count = max(len(values), 1)
    mean = values.sum(axis=0, dtype=np.float64) / count
    centred, mean_square = values - mean, mean @ mean
    variance = np.vdot(centred, centred) / max(count - 1, 1)
    if floor:
        variance = max(variance, mean_square * (0.002 + 0.5 / count**2))
    return mean, float(np.sqrt(variance or mean_square or 1.0))


def standardise(values: Matrix, mean: Vector, scale: Vector, limit: float) -> Matrix:
    """Centre and scale `values` in place, and clip them to -limit..limit."""
    with np.errstate(over="ignore"):
        values -= mean
        values /= scale
    return np.clip(values, -limit, limit, out=values)


def sums_by(labels: Indices, rows: Matrix, count: int) -> Matrix:
    """Add up the rows that have each of `count` labels."""
    from scipy.sparse import csc_array

    members = np.ones(len(rows), np.float32), labels, np.arange(len(rows) + 1)
    return np.asarray(csc_array(members, shape=(count, len(rows))) @ rows)


def half_squared_norms(rows: Matrix, weights: Vector | None = None) -> Vector:
    """Compute sum(weights * row ** 2) / 2 for each row, without a copy of them all."""
    halves = (np.ones(rows.shape[1], rows.dtype) if weights is None else weights) / 2
    starts = range(0, max(len(rows), 1), _BATCH_ROWS)
    return np.concatenate([np.square(rows[start : start + _BATCH_ROWS]) @ halves for start in starts])


def closeness(points: Matrix, centres: Matrix, half_norms: Vector | None = None) -> Matrix:
    """Score centres for each point, (points, centres), so that the nearest by L2 scores highest.

    One matrix product does it. Pass the centres' `half_squared_norms` if they are known. For a weighted L2,
    pass `points * weights` and the weighted norms. A single point gives shape (centres,).
    """
    scores = points @ centres.T
    scores -= half_squared_norms(centres) if half_norms is None else half_norms
    return np.asarray(scores)


def squared_distances(rows: Matrix, others: Matrix, weights: Vector) -> Matrix:
    """Compute sum(weights * (row - other) ** 2), of shape (rows, others), by one matrix product."""
    weighted = others * weights
    distances: Matrix = rows @ (-2 * weighted).T
    distances += (np.square(rows) @ weights)[:, None]
    distances += np.einsum("ij,ij->i", weighted, others)
    return np.maximum(distances, 0, out=distances)
