"""The definition of a measure, and the distance that it becomes once fitted on training rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.measures.minimise import minimise_columns, minimise_vector
from likelens.core.measures.spaces import Space, unchanged

Formula: TypeAlias = Callable[..., Matrix]
"""A function of arrays that broadcast. A measure's parameter, if it has one, is the last argument."""

BLOCK_CELLS = 1 << 16
"""Elements compared at once: few enough that the temporary arrays stay in the processor's cache."""


@dataclass(frozen=True)
class Parameter:
    """A measure's one parameter, with its current value and allowed range."""

    symbol: str
    value: float
    low: float
    high: float
    grid: tuple[float, ...] = field(repr=False)
    """The values that the chi-square fit tries."""


@dataclass(frozen=True)
class Measure:
    """A way to compare a candidate x with a query m. It need not be symmetric."""

    name: str
    formula: Formula
    """f(x, m), zero when they are equal: for each element, or else for each vector along the last axis."""
    elementwise: bool = True
    estimator: Formula | None = None
    """From samples (count, columns), the m with the least summed cost. Without it, m is found numerically."""
    root: Formula | None = None
    """Turns the cost into the distance, keeping the order; the square root, for L2."""
    space: Callable[[Matrix], Space] = unchanged
    """Fits, on training rows, the mapping that comes before the formula."""
    parameter: Parameter | None = None
    scipy_name: str | None = None
    """SciPy's name for the same cost, whose compiled loop then does `pairwise`."""

    @property
    def label(self) -> str:
        """The name with the parameter, as `get_measure` reads it."""
        return f"{self.name}:{self.parameter.value:g}" if self.parameter else self.name

    def at(self, value: float) -> "Measure":
        """Copy this measure with another value of its parameter."""
        known = self.parameter
        if known is None:
            raise BadInput(f"The measure {self.name} takes no parameter; leave out ':{value:g}'.")
        if not known.low <= value <= known.high:
            raise BadInput(
                f"{self.name} needs {known.symbol} from {known.low:g} to {known.high:g}, not {value:g}."
            )
        return replace(self, parameter=replace(known, value=float(value)))

    def fit(self, rows: Matrix) -> "Distance":
        """Fit the measure's mapping on training rows (count, columns)."""
        rows = np.asarray(rows)
        if rows.ndim != 2 or not rows.size:
            raise BadInput(f"{self.name} is fitted on a matrix of one row or more, not shape {rows.shape}.")
        if not np.isfinite(rows).all():
            raise BadInput(f"{self.name} cannot be fitted on NaN or infinity; fill those values in first.")
        return Distance(self, self.space(rows if rows.dtype.kind == "f" else rows.astype(np.float64)))


@dataclass(frozen=True)
class Distance:
    """A fitted measure. Lower is closer, and results are float64."""

    measure: Measure
    space: Space

    def elements(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Compute f(x, m) for each element. The arguments (..., columns) broadcast."""
        if not self.measure.elementwise:
            raise BadInput(f"{self.measure.name} compares whole vectors, so it has no value for an element.")
        return self._call(self.measure.formula, self.space.forward(candidates), self.space.forward(queries))

    def cost(self, candidates: Matrix, queries: Matrix) -> Vector:
        """Compute the distance before its root is taken, which `mean` minimises."""
        return self._cost(self.space.forward(candidates), self.space.forward(queries))

    def between(self, candidates: Matrix, queries: Matrix) -> Vector:
        """Compute one distance for each pair of vectors. The arguments (..., columns) broadcast."""
        return self._root(self.cost(candidates, queries))

    def pairwise(self, candidates: Matrix, queries: Matrix) -> Matrix:
        """Compute every query's distance to every candidate, (queries, candidates), in small blocks."""
        from scipy.spatial.distance import cdist

        targets, compiled = self.space.forward(queries), self.measure.scipy_name
        costs = np.empty((len(queries), len(candidates)))
        block_candidates = max(1, min(len(candidates), BLOCK_CELLS // targets.shape[-1]))
        block_queries = max(1, BLOCK_CELLS // (block_candidates * (1 if compiled else targets.shape[-1])))
        for left in range(0, len(candidates), block_candidates):
            block = self.space.forward(candidates[left : left + block_candidates])
            for top in range(0, len(targets), block_queries):
                some = targets[top : top + block_queries]
                found = cdist(some, block, compiled) if compiled else self._cost(block, some[:, None])
                costs[top : top + block_queries, left : left + block_candidates] = found
        return self._root(costs)

    def mean(self, samples: Matrix) -> Vector:
        """Find the query (columns,) with the least summed `cost` to the samples (count, columns)."""
        mapped, measure = self.space.forward(samples), self.measure
        if measure.estimator is not None:
            best = self._call(measure.estimator, mapped)
        elif measure.elementwise:
            best = minimise_columns(lambda m: self._call(measure.formula, mapped, m).sum(axis=0), mapped)
        else:
            best = minimise_vector(lambda m: float(self._cost(mapped, m).sum()), mapped)
        return self.space.back(best)

    def _call(self, formula: Formula, *arrays: Matrix) -> Matrix:
        parameter = self.measure.parameter
        return formula(*arrays, parameter.value) if parameter else formula(*arrays)

    def _cost(self, candidates: Matrix, queries: Matrix) -> Vector:
        values = self._call(self.measure.formula, candidates, queries)
        return values.sum(axis=-1) if self.measure.elementwise else values

    def _root(self, costs: Matrix) -> Matrix:
        return costs if self.measure.root is None else self._call(self.measure.root, costs)
