"""The feature transform: what is fitted to a collection, without any marks, to prepare its rows for search."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Matrix, RawRows, Vector, pack, unpack
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING, Layout
from likelens.core.learning.space import diffusion_map, smoothing
from likelens.core.learning.space.axes import Axes, fit_axes
from likelens.core.learning.space.diffusion_map import DiffusionMap, fit_diffusion_map
from likelens.core.learning.space.keys import fit_projection
from likelens.core.learning.space.smoothing import Smoothing, fit_smoothing
from likelens.core.linalg import inliers, pca

NEIGHBOURS = "neighbours"
"""All the groups together, smoothed over the graph of the whole collection."""
SUBJECT = "subject_neighbours"
"""Clusters by the embedding, less what the other groups say of it: a dog, whether drawn or photographed."""
LOOK = "look_neighbours"
"""Clusters by the other groups, less what the embedding says of them: red, whether a shoe or a shirt."""

SAMPLE = 10_000
"""Means and axes are measured on at most this many rows."""
FEWEST_ROWS = 100
"""A smaller collection gets no neighbour groups."""
_GRAPH_KINDS: dict[str, type[Smoothing | DiffusionMap]] = {
    NEIGHBOURS: Smoothing,
    SUBJECT: DiffusionMap,
    LOOK: DiffusionMap,
}


@dataclass(frozen=True)
class FeatureTransform:
    """Each feature group's axes, and the neighbour groups that are computed from all of them."""

    layout: Layout
    size: int
    """The number of images that it was fitted to."""
    axes: dict[str, Axes]
    """By group name."""
    neighbours: dict[str, Smoothing | DiffusionMap]

    @cached_property
    def diversity(self) -> float:
        """From 0 to 1: how far this is both a large collection and one of many subjects.

        The subjects are counted by the dimensions that the smoothed columns effectively fill.
        """
        variances = self.neighbours[NEIGHBOURS].variances if self.neighbours else np.zeros(1)
        dimensions = variances.sum() ** 2 / (variances @ variances or 1)
        by_size = np.interp(np.log1p(self.size), np.log([4_000, 32_000]), [0, 1])
        return float(min(by_size, np.interp(np.log1p(dimensions), np.log([12, 80]), [0, 1])))

    def features(self, raw: Matrix) -> Matrix:
        """Centre, scale and rotate each feature group of the raw rows."""
        columns = self.layout.columns
        return np.hstack([self.axes[g.name].apply(raw[:, columns[g.name]], g) for g in self.layout.groups])

    def group_weights(self) -> dict[str, float]:
        """Return the groups' weights in the plain distance. A normalised group's distance stays 2 - 2 cosine."""
        total = sum(group.weight for group in self.layout.groups)
        return {g.name: g.weight * self.axes[g.name].unit(g) / total for g in self.layout.groups}

    def to_bytes(self) -> bytes:
        """Serialise as safetensors."""
        arrays = {"size": np.array([self.size])}
        for name, part in (self.axes | self.neighbours).items():
            arrays |= _to_arrays(name, part)
        return pack(arrays)

    @classmethod
    def from_bytes(cls, data: bytes, layout: Layout) -> "FeatureTransform":
        """Read what `to_bytes` wrote for this layout."""
        arrays = unpack(data)
        if any(len(arrays.get(f"{group.name}/mean", ())) != group.size for group in layout.groups):
            raise BadInput(f"The stored feature transform is not one of {layout.space}. Rebuild the index.")
        graphs = {name: kind for name, kind in _GRAPH_KINDS.items() if f"{name}/projection" in arrays}
        return cls(
            layout,
            int(arrays["size"][0]),
            {name: _from_arrays(Axes, name, arrays) for name in layout.columns},
            {name: _from_arrays(kind, name, arrays) for name, kind in graphs.items()},
        )


def is_outdated(stored: bytes) -> bool:
    """Tell whether a stored transform is from before 0.3.0. It is derived data, so it can be fitted again."""
    return "size" not in unpack(stored)


def fit_transform(raw: RawRows, layout: Layout, rng: np.random.Generator) -> FeatureTransform:
    """Fit a transform to all the rows of a collection, which may be none."""
    alone = len(layout.groups) == 1
    sample = raw[rng.permutation(len(raw))[:SAMPLE]]
    if alone and not layout.is_bounded:
        sample = sample[inliers(sample)]
    axes = {
        group.name: fit_axes(sample[:, layout.columns[group.name]], group, alone) for group in layout.groups
    }
    plain = FeatureTransform(layout, len(raw), axes, {})
    if len(raw) < FEWEST_ROWS:
        return plain

    rows = plain.features(sample)
    scales = _column_scales(plain, evenness=1.25, whitening=0)
    projection = fit_projection(rows, scales[:, None] * pca(rows * scales, 512).axes, smoothing.KEY_WIDTH)
    graph = fit_smoothing(raw, plain.features, projection, rng)
    maps = _fit_aspects(plain, rows[: diffusion_map.SAMPLE], rng) if EMBEDDING in axes and not alone else {}
    return FeatureTransform(layout, len(raw), axes, {NEIGHBOURS: graph, **maps})


def _fit_aspects(plain: FeatureTransform, rows: Matrix, rng: np.random.Generator) -> dict[str, DiffusionMap]:
    """Fit the diffusion maps of subject and of look, each with the other regressed out."""
    columns, scales = plain.layout.columns[EMBEDDING], _column_scales(plain, evenness=0.6, whitening=0.3)
    embedding = np.eye(len(scales), min(96, columns.stop - columns.start), -columns.start, np.float32)
    scales[columns] = 0
    others = scales[:, None] * pca(rows * scales, 96).axes

    def fit(kept: Matrix, removed: Matrix, width: int, links: int) -> DiffusionMap:
        view = _residual(rows, kept, removed)
        return fit_diffusion_map(rows, view @ pca(rows @ view, width).axes, links, rng)

    return {SUBJECT: fit(embedding, others[:, :4], 48, 40), LOOK: fit(others, embedding[:, :48], 32, 20)}


def _column_scales(plain: FeatureTransform, evenness: float, whitening: float) -> Vector:
    """Scale each group by a power of its weight, and each column down by a power of its variance."""
    scales = []
    for name, weight in plain.group_weights().items():
        variances = plain.axes[name].variances
        damping = variances**-whitening
        scales.append(np.sqrt(weight**evenness * damping / (damping @ variances)))
    return np.concatenate(scales, dtype=np.float32)


def _residual(rows: Matrix, kept: Matrix, removed: Matrix) -> Matrix:
    """Return the map to what is left of `rows @ kept` after a ridge regression on `rows @ removed`."""
    causes = rows @ removed
    gram = causes.T @ causes
    gram += (0.01 * np.trace(gram) or 1) * np.eye(len(gram), dtype=np.float32)
    return kept - removed @ np.linalg.solve(gram, causes.T @ (rows @ kept))


def _to_arrays(name: str, part: Any) -> dict[str, NDArray[Any]]:
    if not is_dataclass(part):
        return {name: part}
    nested = (_to_arrays(f"{name}/{field.name}", getattr(part, field.name)) for field in fields(part))
    return {key: array for arrays in nested for key, array in arrays.items()}


def _from_arrays(kind: Any, name: str, arrays: Mapping[str, NDArray[Any]]) -> Any:
    if not is_dataclass(kind):
        return arrays[name]
    hints = get_type_hints(kind).items()
    return cast(Any, kind)(*(_from_arrays(hint, f"{name}/{field}", arrays) for field, hint in hints))
