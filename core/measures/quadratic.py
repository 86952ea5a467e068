"""The inner sums of Zhang and Lu's quadratic form, in their own module so that only this measure loads Numba."""

import numpy as np
from numba import njit

from likelens.core.arrays import Matrix, Vector


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def weighted_gaps(candidates: Matrix, queries: Matrix) -> Vector:
    """For each row of the two, the sum over i and j of d_i d_j |m_i - x_j|, where d = m - x."""
    totals, inner = np.zeros(len(queries)), np.empty(queries.shape[1])
    for row in range(len(queries)):
        x, m = candidates[row], queries[row]
        inner[:] = 0
        for j in range(len(x)):
            level, d = x[j], m[j] - x[j]
            for i in range(len(m)):
                inner[i] += d * abs(m[i] - level)
        for i in range(len(m)):
            totals[row] += (m[i] - x[i]) * inner[i]
    return totals
