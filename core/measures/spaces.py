"""Mappings that a measure applies to rows before it compares them. Each is fitted on training rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.linalg import pca

MARGIN = 1 / 255
"""The share of its range that a column keeps above zero, so pixels of 0 to 255 become 1 to 256."""


class Space(Protocol):
    """An invertible mapping of rows."""

    def forward(self, rows: Matrix) -> Matrix:
        """Map rows (..., columns) into this space, as float64."""

    def back(self, rows: Matrix) -> Matrix: ...


@dataclass(frozen=True)
class Shift:
    """Adds a constant to each column, then raises what is still too low to a floor."""

    offset: Vector | float = 0.0
    floor: Vector | float | None = None

    def forward(self, rows: Matrix) -> Matrix:
        values = np.asarray(rows, dtype=np.float64)
        return values if self.floor is None else np.maximum(values + self.offset, self.floor)

    def back(self, rows: Matrix) -> Matrix:
        return rows - self.offset


@dataclass(frozen=True)
class Whitening:
    """Divides each column by its scale, then stretches along orthonormal `axes` (count, columns)."""

    scales: Vector
    axes: Matrix
    stretches: Vector

    def forward(self, rows: Matrix) -> Matrix:
        return self._stretch(np.asarray(rows, dtype=np.float64) / self.scales, self.stretches)

    def back(self, rows: Matrix) -> Matrix:
        return self._stretch(rows, 1 / self.stretches) * self.scales

    def _stretch(self, rows: Matrix, factors: Vector) -> Matrix:
        return rows + ((rows @ self.axes.T) * (factors - 1)) @ self.axes if len(self.axes) else rows


def unchanged(rows: Matrix) -> Shift:
    """Leave the rows as they are."""
    return Shift()


def non_negative(rows: Matrix) -> Shift:
    """Shift the columns that go below zero up to it."""
    return Shift(np.maximum(-rows.min(axis=0).astype(np.float64), 0), 0.0)


def positive(rows: Matrix) -> Shift:
    """Shift the columns that come closer to zero than MARGIN of their range up to that margin."""
    low = rows.min(axis=0).astype(np.float64)
    span = rows.max(axis=0) - low
    margin = MARGIN * np.where(span > 0, span, np.where(low != 0, np.abs(low), 1))
    return Shift(np.maximum(margin - low, 0), margin / 2)


def unit_variance(rows: Matrix) -> Whitening:
    """Give each column variance 1. A constant column takes the others' mean variance."""
    variances = np.var(rows, axis=0, dtype=np.float64)
    varies = np.ptp(rows, axis=0) > 0
    usual = variances[varies].mean() if varies.any() else 1.0
    return Whitening(np.sqrt(np.where(varies, variances, usual)), np.empty((0, rows.shape[1])), np.empty(0))


def unit_covariance(rows: Matrix) -> Whitening:
    """Make the covariance the identity. A direction that the rows do not span is left unstretched."""
    scales = unit_variance(rows).scales
    variances, axes = pca((rows - rows.mean(axis=0, dtype=np.float64)) / scales)
    return Whitening(scales, axes.T, 1 / np.sqrt(variances))
