"""The measures that add up one term an element, and their means (Yu et al. 2008, Tables 1 and 2).

x is the candidate's element and m the query's. Estimators take samples of shape (count, columns).
"""

import numpy as np

from likelens.core.arrays import Matrix, Vector

LARGEST_POWER = 1e100
"""Powers are capped here, so that they can still be squared and summed in float64."""


def absolute(x: Matrix, m: Matrix) -> Matrix:
    return np.abs(x - m)


def squared(x: Matrix, m: Matrix) -> Matrix:
    return np.square(x - m)


def minkowski(x: Matrix, m: Matrix, p: float) -> Matrix:
    return _power(np.abs(x - m), p)


def minkowski_root(cost: Matrix, p: float) -> Matrix:
    return _power(cost, 1 / p)


def cauchy(x: Matrix, m: Matrix, a: float) -> Matrix:
    return np.log1p(np.square((x - m) / a))


def chi_square(x: Matrix, m: Matrix) -> Matrix:
    """(x - middle)² / middle, and zero where both are zero."""
    return np.asarray(np.square(x - m) / np.maximum(2 * (x + m), np.finfo(np.float64).tiny))


def harmonic(x: Matrix, m: Matrix) -> Matrix:
    return np.asarray(np.square(m - x) / x)


def geometric(x: Matrix, m: Matrix) -> Matrix:
    return squared(np.log(x), np.log(m))


def generalised_harmonic_1(x: Matrix, m: Matrix, p: float) -> Matrix:
    return np.asarray(_power(x, p - 2) * np.square(m - x))


def generalised_harmonic_2(x: Matrix, m: Matrix, q: float) -> Matrix:
    """As q nears 0 this ranks like the geometric measure, which therefore stands in at q = 0."""
    return np.square(_power(x, q) - _power(m, q)) if q else geometric(x, m)


def generalised_geometric(x: Matrix, m: Matrix, r: float) -> Matrix:
    return np.asarray(_power(x, 2 * r) * geometric(x, m))


def arithmetic_mean(samples: Matrix) -> Vector:
    return np.asarray(samples.mean(axis=0))


def median(samples: Matrix) -> Vector:
    return np.asarray(np.median(samples, axis=0))


def harmonic_mean(samples: Matrix) -> Vector:
    return 1 / arithmetic_mean(1 / samples)


def geometric_mean(samples: Matrix) -> Vector:
    return np.exp(arithmetic_mean(np.log(samples)))


def generalised_harmonic_1_mean(samples: Matrix, p: float) -> Vector:
    return _power_weighted_mean(samples, samples, p - 2)


def generalised_harmonic_2_mean(samples: Matrix, q: float) -> Vector:
    if not q:
        return geometric_mean(samples)
    leading = samples.max(axis=0) if q > 0 else samples.min(axis=0)
    return np.asarray(leading * arithmetic_mean((samples / leading) ** q) ** (1 / q))


def generalised_geometric_mean(samples: Matrix, r: float) -> Vector:
    return np.exp(_power_weighted_mean(np.log(samples), samples, 2 * r))


def _power_weighted_mean(values: Matrix, bases: Matrix, exponent: float) -> Vector:
    """The mean of `values` under the weights bases ** exponent, which are never formed at full size."""
    logs = exponent * np.log(bases)
    return np.asarray(np.average(values, axis=0, weights=np.exp(logs - logs.max(axis=0))))


def _power(base: Matrix, exponent: float) -> Matrix:
    with np.errstate(over="ignore"):
        return np.asarray(np.minimum(base**exponent, LARGEST_POWER))
