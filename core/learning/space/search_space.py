"""The space that searches work in: a collection's feature transform, and a lens if one is used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.transform import NEIGHBOURS, FeatureTransform, fit_transform
from likelens.core.linalg import squared_distances

__all__ = ["LENS", "Band", "FeatureTransform", "SearchSpace", "fit_transform"]

LENS = "lens"
"""The group name of a lens's columns."""
_SMOOTHED_SHARES = (0.25, 0.75)
"""The smoothed columns' part of the distance without marks, at a `diversity` of 0 and of 1. Among few subjects
they crowd the first page with look-alikes, whose marks teach little."""
_CUTS = {EMBEDDING: (8, 32, 96), NEIGHBOURS: (32,), LENS: ()}
"""Where these groups are cut into bands. Any other long group is cut after 8 principal components."""
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Band:
    """A run of prepared columns inside one group, whose weight is learned as a whole."""

    group: str
    columns: slice


@dataclass(frozen=True)
class SearchSpace:
    """Prepares raw rows. A prepared row holds the feature groups, then the neighbour groups, then the lens."""

    transform: FeatureTransform
    lens: Lens | None = None

    @cached_property
    def columns(self) -> dict[str, slice]:
        """The prepared columns of each group."""
        sizes = {group.name: group.size for group in self.transform.layout.groups}
        sizes |= {name: len(graph.variances) for name, graph in self.transform.neighbours.items()}
        sizes |= {LENS: self.lens.width} if self.lens else {}
        edges = pairwise(accumulate(sizes.values(), initial=0))
        return {name: slice(*edge) for name, edge in zip(sizes, edges, strict=True)}

    @cached_property
    def width(self) -> int:
        """The number of prepared columns."""
        return int(max(columns.stop for columns in self.columns.values()))

    @cached_property
    def prior(self) -> Vector:
        """Column weights: with no marks, the distance is sum(prior * (row - query) ** 2), before a lens's focus.

        Users' own vectors, the only layout of one group, keep the exact distance that their owner chose.
        """
        return self.smoothed_prior if len(self.transform.layout.groups) > 1 else self._weights(0)

    @cached_property
    def smoothed_prior(self) -> Vector:
        """`prior`, with the smoothed columns for any layout. Feedback starts from it."""
        return self._weights(float(np.interp(self.transform.diversity, [0, 1], _SMOOTHED_SHARES)))

    def _weights(self, smoothed_share: float) -> Vector:
        weights = np.zeros(self.width, np.float32)
        for name, weight in self.transform.group_weights().items():
            weights[self.columns[name]] = weight
        if NEIGHBOURS in self.columns:
            weights *= 1 - smoothed_share
            weights[self.columns[NEIGHBOURS]] = smoothed_share
        if self.lens:
            weights *= 1 - self.lens.share
            weights[self.columns[LENS]] = self.lens.share
        return weights

    @cached_property
    def variances(self) -> Vector:
        """Of each prepared column over the collection; a group's sum to 1. A lens's are taken to be equal."""
        parts = [part.variances for part in (self.transform.axes | self.transform.neighbours).values()]
        lens = [np.full(self.lens.width, 1 / self.lens.width)] if self.lens else []
        return np.concatenate(parts + lens, dtype=np.float32)

    @cached_property
    def bands(self) -> tuple[Band, ...]:
        """All the columns, in order. Long groups are cut between their principal components."""
        bands = []
        for name, columns in self.columns.items():
            size = columns.stop - columns.start
            cuts = _CUTS.get(name, (8,) if size > 100 else ())
            for first, last in pairwise([0, *(cut for cut in cuts if cut < size), size]):
                bands.append(Band(name, slice(columns.start + first, columns.start + last)))
        return tuple(bands)

    @cached_property
    def band_edges(self) -> Indices:
        """Where each band starts, and then the width."""
        return np.array([*(band.columns.start for band in self.bands), self.width])

    def prepare(self, raw: Matrix, *, plain: bool = False) -> Matrix:
        """Turn raw rows (n, layout.width) into float32 rows (n, width), each independent of the others.

        `plain` leaves at 0 the neighbour groups that have no weight in a search by one row with no marks.
        """
        width = self.transform.layout.width
        prepared = np.zeros((len(raw), self.width), np.float32)
        for start in range(0, len(raw), _BLOCK_ROWS):
            block, rows = raw[start : start + _BLOCK_ROWS], prepared[start : start + _BLOCK_ROWS]
            rows[:, :width] = features = self.transform.features(block)
            for name, graph in self.transform.neighbours.items():
                if not plain or self.prior[self.columns[name].start] or (self.lens and name == NEIGHBOURS):
                    rows[:, self.columns[name]] = graph.apply(features)
            if self.lens:
                rows[:, self.columns[LENS]] = self._project(
                    block, rows[:, self.columns.get(NEIGHBOURS, slice(0))]
                )
        return prepared

    def smooth(self, raw: Matrix) -> Matrix:
        """Compute only the smoothed columns of raw rows: none, if the collection is too small for a graph."""
        graph = self.transform.neighbours.get(NEIGHBOURS)
        return graph.apply(self.transform.features(raw)) if graph else np.empty((len(raw), 0), np.float32)

    def distances(self, queries: Matrix, rows: Matrix) -> Matrix:
        """Compute the distances (queries, rows) of searches without marks, between prepared rows."""
        return self.focus(squared_distances(queries, rows, self.prior), queries, rows)

    def recognises(self, query: Matrix) -> bool:
        """Tell whether a lens draws this one prepared row to a concept, so that `focus` changes its distances."""
        lens = self.lens
        return bool(lens and lens.blend.strengths(query[:, self.columns[LENS]], lens.codes).any())

    def focus(self, distances: Matrix, queries: Matrix, rows: Matrix) -> Matrix:
        """Apply the lens's concepts, if any, to the `prior`'s distances (queries, rows). See `Blend.focus`."""
        if not self.lens:
            return distances
        columns = self.columns[LENS]
        return self.lens.blend.focus(distances, queries[:, columns], rows[:, columns], self.lens.codes)

    @cached_property
    def _project(self) -> Callable[[Matrix, Matrix], Matrix]:
        assert self.lens
        if (width := len(self.lens.scaling.centre)) != self.transform.layout.width:
            raise BadInput(
                f"This lens reads {width} features, not {self.transform.layout.width}. Retrain it."
            )
        return self.lens.projector(self.smooth)

    def from_direction(self, rows: Matrix, point: Vector) -> Vector:
        """Compute the squared distances, in the embedding alone, from a prepared direction to rows.

        Embeddings lie on a sphere, where that is linear. Written so, its slope leads to the best rows from
        anywhere; a square's slope would lead to the direction's own point, far from all pictures.
        """
        columns = self.columns[EMBEDDING]
        outwards = 2 * (point[columns] - self._sphere_centre)
        return np.asarray(point[columns] @ outwards - rows[:, columns] @ outwards)

    @cached_property
    def _sphere_centre(self) -> Vector:
        group = next(group for group in self.transform.layout.groups if group.name == EMBEDDING)
        return np.asarray(self.transform.axes[EMBEDDING].apply(np.zeros((1, group.size)), group)[0])

    def prepare_direction(self, direction: Vector) -> Vector:
        """Turn a raw embedding into a prepared row that is average in every other group."""
        group = next((group for group in self.transform.layout.groups if group.name == EMBEDDING), None)
        if group is None or direction.shape != (group.size,):
            way_out = f"Send {group.size} numbers." if group else "They have no embedding; search by picture."
            raise BadInput(f"A vector of {direction.size} numbers does not fit these features. {way_out}")
        row = np.zeros(self.width, np.float32)
        row[self.columns[EMBEDDING]] = self.transform.axes[EMBEDDING].apply(direction[None], group)[0]
        return row
