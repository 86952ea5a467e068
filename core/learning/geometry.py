"""The space that searches work in: a collection's frame, and a lens if one is used."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING
from likelens.core.learning.frame import Frame, fit_frame
from likelens.core.learning.lens import Lens

__all__ = ["LENS", "Band", "Frame", "Geometry", "fit_frame"]

LENS = "lens"
"""The group name of a lens's columns."""
_BAND_EDGES = (0, 8, 32, 96)


@dataclass(frozen=True)
class Band:
    """A run of prepared columns inside one group, whose weight is learned as a whole."""

    group: str
    columns: slice


@dataclass(frozen=True)
class Geometry:
    frame: Frame
    lens: Lens | None = None

    @cached_property
    def width(self) -> int:
        return self.frame.layout.width + (self.lens.width if self.lens else 0)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """The prepared columns of each group, and of the lens."""
        layout = self.frame.layout
        return layout.columns | ({LENS: slice(layout.width, self.width)} if self.lens else {})

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each group's say before any marks; they sum to 1."""
        groups = self.frame.layout.groups
        lens = {LENS: float(self.lens.share)} if self.lens else {}
        rest = (1 - sum(lens.values())) / sum(group.weight for group in groups)
        return {group.name: group.weight * rest for group in groups} | lens

    @cached_property
    def prior(self) -> Vector:
        """Column weights: with no marks, the order is that of sum(prior * (row - query) ** 2).

        A normalised group keeps its own units, in which that sum is 2 - 2 cosine whatever the collection.
        """
        prior = np.empty(self.width, np.float32)
        for name, columns in self.columns.items():
            prior[columns] = self.shares[name]
        for group in self.frame.layout.groups:
            if group.normalise:
                prior[self.columns[group.name]] *= self.frame.axes[group.name].scale ** 2
        return prior

    @cached_property
    def variances(self) -> Vector:
        """Of each prepared column over the collection; a group's sum to 1."""
        lens = [np.full(self.lens.width, 1 / self.lens.width)] if self.lens else []
        return np.concatenate([axes.variances for axes in self.frame.axes.values()] + lens)

    @cached_property
    def bands(self) -> tuple[Band, ...]:
        """All the columns, in order."""
        bands = []
        for name, columns in self.columns.items():
            size = columns.stop - columns.start
            edges = [edge for edge in _BAND_EDGES if edge < size] if name == EMBEDDING else [0]
            for first, last in pairwise([*edges, size]):
                bands.append(Band(name, slice(columns.start + first, columns.start + last)))
        return tuple(bands)

    def prepare(self, raw: Matrix) -> Matrix:
        """Raw rows (n, layout.width) as float32 rows (n, width), each on its own."""
        rows = np.empty((len(raw), self.width), np.float32)
        for group in self.frame.layout.groups:
            columns = self.columns[group.name]
            rows[:, columns] = self.frame.place(group, raw[:, columns])
        if self.lens:
            rows[:, self.columns[LENS]] = self.lens.project(raw)
        return rows

    def prepare_direction(self, direction: Vector) -> Vector:
        """A raw embedding as a prepared row that is average in every other group."""
        group = next((group for group in self.frame.layout.groups if group.name == EMBEDDING), None)
        if group is None or direction.shape != (group.size,):
            way_out = f"Send {group.size} numbers." if group else "They have no embedding; search by picture."
            raise BadInput(f"A vector of {direction.size} numbers does not fit these features. {way_out}")
        row = np.zeros(self.width, np.float32)
        row[self.columns[EMBEDDING]] = self.frame.place(group, direction[None])[0]
        return row
