"""A direction in the form in which compressed region vectors are scored against it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.details.codes import Records, pack_signs, rotation
from likelens.core.features.windows import WINDOWS

BITS = 4
"""Of each of a direction's numbers. Their rounding disturbs a score far less than the records' does."""


@dataclass(frozen=True)
class Probe:
    """A direction, quantised into planes of signs like the records."""

    signs: NDArray[np.uint64]
    step: float
    """Rotated, the direction is the sum of step * 2 ** i * signs[i]."""

    @classmethod
    def of(cls, direction: Vector) -> "Probe":
        """Quantise a direction."""
        rotated = direction @ rotation(len(direction))
        step = 2.7 * float(np.sqrt(np.mean(np.square(rotated)))) / 2**BITS + 1e-12
        levels = np.floor(rotated / (2 * step) + 2 ** (BITS - 1)).clip(0, 2**BITS - 1).astype(np.uint8)
        return cls(pack_signs(levels >> np.arange(BITS)[:, None] & 1), step)

    def best(self, records: Records, rows: Indices) -> Vector:
        """Compute, for each of the rows, the direction's largest product with one of its region vectors."""
        return self._products(records, rows, 1)[:, 0]

    def windows(self, records: Records) -> Matrix:
        """Compute the direction's products with all region vectors: (pictures, windows)."""
        return self._products(np.ascontiguousarray(records), np.arange(len(records)), len(WINDOWS))

    def _products(self, records: Records, rows: Indices, columns: int) -> Matrix:
        from likelens.core.details.scan import scan  # it loads numba

        stored = records.view(np.int8).reshape(len(records), records.itemsize)
        stored.flags.writeable = False  # or it would be compiled once more
        products = np.empty((len(rows), columns), np.float32)
        views = stored.view(np.uint64), stored.view(np.float32), stored
        scan(*views, rows.astype(np.int64, copy=False), self.signs, products)
        return products * np.float32(self.step)
