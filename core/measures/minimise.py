"""Numeric mean estimators, for the measures whose mean has no closed form."""

from collections.abc import Callable

import numpy as np

from likelens.core.arrays import Matrix, Vector

STARTS = 64
HALVINGS = 40


def minimise_columns(total: Callable[[Vector], Vector], samples: Matrix) -> Vector:
    """Minimise each column's `total` on its own, within the range of the samples (count, columns).

    Cauchy's total has a local minimum at every cluster, so the search starts from the best of many order statistics.
    """
    ordered = np.sort(samples, axis=0)
    starts = ordered[np.linspace(0, len(samples) - 1, min(len(samples), STARTS)).round().astype(int)]
    starts = np.vstack([starts, samples.mean(axis=0)])
    columns = np.arange(samples.shape[1])

    def best_trial(trials: Matrix) -> Vector:
        return np.asarray(trials[np.argmin([total(trial) for trial in trials], axis=0), columns])

    best, step = best_trial(starts), ordered[-1] - ordered[0]
    for _ in range(HALVINGS):
        step = step / 2
        best = best_trial(np.clip(best + np.outer([0, -1, 1], step), ordered[0], ordered[-1]))
    return best


def minimise_vector(total: Callable[[Vector], float], samples: Matrix) -> Vector:
    """Find a local minimum of `total`, starting at the best of the mean, the median and some samples."""
    from scipy.optimize import minimize

    some = samples[:: -(-len(samples) // STARTS)]
    start = min([samples.mean(axis=0), np.median(samples, axis=0), *some], key=total)
    return np.asarray(minimize(total, start, method="Nelder-Mead", options={"adaptive": True}).x)
