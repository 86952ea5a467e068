"""A lens: a saved distance, as a map from raw features to a short vector."""

from dataclasses import dataclass, fields

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector, pack, unit_rows, unpack
from likelens.core.errors import BadInput


@dataclass(frozen=True, eq=False)
class Lens:
    """Images that the marks would call alike lie close together after `project`."""

    unit_runs: Indices
    """Shape (runs, 2): the start and stop of each run of columns of which only the direction counts."""
    centre: Vector
    directions: Matrix
    """Shape (raw width, width)."""
    share: float
    """The lens's part of the distance before any marks, from 0 to 1."""

    @property
    def width(self) -> int:
        return int(self.directions.shape[1])

    def project(self, raw: Matrix) -> Matrix:
        """Raw rows as float32 rows of `width` columns and at most unit length."""
        rows = np.array(raw, dtype=np.float32)
        for start, stop in self.unit_runs:
            rows[:, start:stop] = unit_rows(rows[:, start:stop])
        return unit_rows((rows - self.centre) @ self.directions)

    def to_bytes(self) -> bytes:
        return pack({field.name: np.asarray(getattr(self, field.name)) for field in fields(self)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Lens":
        stored = unpack(data)
        if set(stored) != {field.name for field in fields(cls)}:
            raise BadInput("The stored lens is damaged: retrain it, or roll back to an earlier version.")
        return cls(stored["unit_runs"], stored["centre"], stored["directions"], float(stored["share"]))
