"""The measures that compare whole vectors along the last axis: Zhang and Lu's, and two for templates."""

import numpy as np

from likelens.core.arrays import Matrix, Vector


def chebyshev(x: Matrix, m: Matrix) -> Vector:
    return np.asarray(np.abs(x - m).max(axis=-1))


def chebyshev_mean(samples: Matrix) -> Vector:
    """A linear programme: the least sum of radii, each of which covers one sample's differences from m."""
    from scipy import sparse
    from scipy.optimize import linprog

    count, width = samples.shape
    centre, scale = samples.mean(axis=0), np.ptp(samples, axis=0).max() or 1.0
    values = ((samples - centre) / scale).ravel()
    of_m = sparse.kron(np.ones((count, 1)), sparse.eye(width))
    of_radii = sparse.kron(sparse.eye(count), np.ones((width, 1)))
    found = linprog(
        np.r_[np.zeros(width), np.ones(count)],
        A_ub=sparse.bmat([[of_m, -of_radii], [-of_m, -of_radii]]),
        b_ub=np.r_[values, -values],
        bounds=(None, None),
    )
    return np.asarray(centre + scale * found.x[:width])


def cosine(x: Matrix, m: Matrix) -> Vector:
    """1 - cos. A zero vector is at 0 from another and at 1 from everything else."""
    x, m = _unit(x), _unit(m)
    apart = np.maximum(1 - np.einsum("...i,...i->...", x, m), 0)
    return np.where(x.any(axis=-1) | m.any(axis=-1), apart, 0.0)


def cosine_mean(samples: Matrix) -> Vector:
    """The mean direction; or zero, when the zero vectors among the samples outweigh it."""
    direction = _unit(samples).mean(axis=0)
    return np.asarray(direction * (np.linalg.norm(direction) >= np.mean(~samples.any(axis=1))))


def correlation(x: Matrix, m: Matrix) -> Vector:
    """1 - the zero-mean normalised correlation."""
    return cosine(_centred(x), _centred(m))


def correlation_mean(samples: Matrix) -> Vector:
    return cosine_mean(_centred(samples))


def census(x: Matrix, m: Matrix) -> Vector:
    """The number of elements that are below the middle element in just one of the two vectors."""
    return np.asarray((_below_middle(x) != _below_middle(m)).sum(axis=-1), dtype=np.float64)


def census_mean(samples: Matrix) -> Vector:
    return np.where(_below_middle(samples).mean(axis=0) > 0.5, -1.0, 0.0)


def intersection(x: Matrix, m: Matrix) -> Vector:
    """1 - the overlap's share of the smaller histogram. An empty one overlaps only another empty one."""
    totals = x.sum(axis=-1), m.sum(axis=-1)
    smaller = np.minimum(*totals)
    share = np.minimum(x, m).sum(axis=-1) / np.where(smaller > 0, smaller, 1)
    return np.where(np.maximum(*totals) > 0, np.maximum(1 - share, 0), 0.0)


def intersection_mean(samples: Matrix) -> Vector:
    """The elementwise maximum, which contains every histogram; or zeros, when most of them are empty."""
    return np.asarray(samples.max(axis=0) * (samples.any(axis=1).mean() >= 0.5))


def quadratic(x: Matrix, m: Matrix) -> Vector:
    """The absolute value of d'Ad, where d = m - x and a_ij = 1 - |m_i - x_j| / the largest such difference.

    A is not positive definite, hence the absolute value. Time grows with the square of the width.
    """
    from likelens.core.measures.quadratic import weighted_gaps

    largest = np.maximum(m.max(axis=-1) - x.min(axis=-1), x.max(axis=-1) - m.min(axis=-1))
    pairs = (np.array(side, order="C").reshape(-1, side.shape[-1]) for side in np.broadcast_arrays(x, m))
    gaps = weighted_gaps(*pairs).reshape(largest.shape)
    return np.asarray(np.abs((m - x).sum(axis=-1) ** 2 - gaps / np.where(largest > 0, largest, 1)))


def _unit(rows: Matrix) -> Matrix:
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _centred(rows: Matrix) -> Matrix:
    # Taking one element off first makes a flat vector exactly zero, which rounding in the mean would not.
    offsets = rows - rows[..., :1]
    return np.asarray(offsets - offsets.mean(axis=-1, keepdims=True))


def _below_middle(rows: Matrix) -> Matrix:
    return np.asarray(rows < rows[..., rows.shape[-1] // 2, None])
