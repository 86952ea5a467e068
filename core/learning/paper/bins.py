"""Binning, done once before boosting, and the weighted histograms that stumps and trees are read from."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector

BINS = 32
SAMPLED_ROWS = 1024
"""The edges are placed among at most this many rows, evenly spaced."""
_COLUMN_BLOCK = 96
"""Columns filled together, so that their histograms stay in the first-level cache."""


@dataclass(frozen=True)
class Binned:
    """A matrix with each value replaced by the number of its bin."""

    codes: NDArray[np.uint8]
    """(rows, columns). A value is at most `edges[b, column]` exactly when its code is at most b."""
    edges: Matrix
    """(BINS - 1, columns), rising. Unused ones are infinite."""


def bin_columns(values: Matrix) -> Binned:
    """Cut each column at its quantiles, or between all its distinct values when they are few."""
    values = np.ascontiguousarray(values)
    sample = np.sort(np.ascontiguousarray(values[:: -(-len(values) // SAMPLED_ROWS)].T), axis=1)
    edges = np.full((BINS - 1, values.shape[1]), np.inf, dtype=values.dtype)
    _place_edges(sample, edges)
    return Binned(_encode(values, edges), edges)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _place_edges(ordered: Matrix, edges: Matrix) -> None:
    count = ordered.shape[1]
    for column, values in enumerate(ordered):
        gaps_left = 0
        for row in range(1, count):
            gaps_left += values[row] > values[row - 1]
        placed = last = 0
        for row in range(1, count):
            if values[row] > values[row - 1] and placed < BINS - 1:
                if gaps_left < BINS - placed or (row - last) * (BINS - placed) >= count - last:
                    edges[placed, column] = values[row - 1] / 2 + values[row] / 2
                    if edges[placed, column] >= values[row]:  # neighbouring floats have no middle
                        edges[placed, column] = values[row - 1]
                    placed, last = placed + 1, row
                gaps_left -= 1


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _encode(values: Matrix, edges: Matrix) -> NDArray[np.uint8]:
    codes = np.zeros(values.shape, dtype=np.uint8)
    for row in range(len(values)):
        found, given = codes[row], values[row]
        for edge in range(BINS - 1):
            limits = edges[edge]
            for column in range(len(given)):
                found[column] += given[column] > limits[column]
    return codes


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def add_to_histograms(sums: Matrix, codes: NDArray[np.uint8], rows: Indices, amounts: Vector) -> None:
    """Add amounts[i] to sums (columns, BINS) at the codes of rows[i]. Complex amounts carry two sums."""
    for start in range(0, codes.shape[1], _COLUMN_BLOCK):
        stop = min(start + _COLUMN_BLOCK, codes.shape[1])
        block = sums[start:stop].reshape(-1)
        for position in range(len(rows)):
            amount, found = amounts[position], codes[rows[position], start:stop]
            for column in range(len(found)):
                block[np.uint64(column * BINS) + found[column]] += amount
