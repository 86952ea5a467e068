"""Choosing a measure and its parameter from matched pairs by the chi-square test (Yu et al., section 4.1).

A measure that suits the noise finds matches whose differences are distributed like the true matches' are.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.measures.elementwise import chi_square
from likelens.core.measures.measure import Measure

BINS = 233


@dataclass(frozen=True)
class Fit:
    """How well a measure fits matched pairs."""

    measure: Measure
    """With the parameter that fitted best."""
    chi_square: float
    differences: Vector
    """The centre of each bin of the two histograms, which sum to 1."""
    true: Vector
    estimated: Vector


def fit_measure(
    measure: Measure, matches: Matrix, queries: Matrix, find: Callable[[Measure], Matrix] | None = None
) -> Fit:
    """Try the measure at each value of its parameter. `matches[i]` is the true match of `queries[i]`.

    `find` gives the row that a measure picks for each query; by default, the nearest among the `matches`.
    Of values that fit equally well, the one nearest the measure's own wins.
    """
    matches, queries = np.asarray(matches, dtype=np.float64), np.asarray(queries, dtype=np.float64)
    if matches.shape != queries.shape or matches.ndim != 2 or not matches.size:
        raise BadInput(f"Give a match for each query, in matrices: not {matches.shape} and {queries.shape}.")
    limit = float(np.abs(matches - queries).max()) or 1.0

    def histogram(found: Matrix) -> Vector:
        counts, _ = np.histogram(np.clip(found - queries, -limit, limit), BINS, (-limit, limit))
        return np.asarray(counts / counts.sum())

    def nearest(trial: Measure) -> Matrix:
        distance = trial.fit(np.vstack([matches, queries]))
        parts = np.array_split(queries, len(queries) // 256 + 1)
        return np.vstack([matches[distance.pairwise(matches, part).argmin(axis=1)] for part in parts])

    true, centres = histogram(matches), (np.arange(BINS) - BINS // 2) * 2 * limit / BINS

    def tried(trial: Measure) -> Fit:
        estimated = histogram((find or nearest)(trial))
        return Fit(trial, float(chi_square(estimated, true).sum()), centres, true, estimated)

    if (parameter := measure.parameter) is None:
        return tried(measure)
    values = sorted(parameter.grid, key=lambda value: abs(value - parameter.value))
    return min((tried(measure.at(value)) for value in values), key=lambda fit: fit.chi_square)


def choose_measure(
    measures: Iterable[Measure],
    matches: Matrix,
    queries: Matrix,
    find: Callable[[Measure], Matrix] | None = None,
) -> list[Fit]:
    """Run `fit_measure` for each of the measures, and sort the fits, the best first."""
    fits = (fit_measure(measure, matches, queries, find) for measure in measures)
    return sorted(fits, key=lambda fit: fit.chi_square)
