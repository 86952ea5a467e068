"""The statistics of a collection: where each feature group lies, along which axes, and in which clusters."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from likelens.core.arrays import Matrix, Vector, pack, unpack
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING, Layout
from likelens.core.learning.space.axes import Axes, fit_axes
from likelens.core.learning.space.neighbours import (
    FEWEST_ROWS,
    Neighbours,
    Reach,
    fit_neighbours,
    no_neighbours,
)
from likelens.core.linalg import pca

NEIGHBOURS = "neighbours"
"""Clusters by all the groups together."""
SUBJECT = "subject_neighbours"
"""Clusters by the embedding, less what the other groups say of it: a dog, whether drawn or photographed."""
LOOK = "look_neighbours"
"""Clusters by the other groups, less what the embedding says of them: red, whether a shoe or a shirt."""

_REACHES = {
    NEIGHBOURS: Reach(sketch=96, links=10, steps=25, anchors=1024, size=64),
    SUBJECT: Reach(sketch=48, links=40, steps=10, anchors=512, size=32),
    LOOK: Reach(sketch=32, links=20, steps=10, anchors=512, size=32),
}
_GRAPH_ROWS = 4096
_Part = TypeVar("_Part", Axes, Neighbours)


@dataclass(frozen=True)
class FeatureTransform:
    layout: Layout
    axes: dict[str, Axes]
    """By group name."""
    neighbours: dict[str, Neighbours]
    """Further groups, computed from the others. Which there are depends on the layout alone."""

    def to_bytes(self) -> bytes:
        parts = self.axes | self.neighbours
        return pack({f"{name}/{key}": array for name in parts for key, array in vars(parts[name]).items()})

    @classmethod
    def from_bytes(cls, data: bytes, layout: Layout) -> "FeatureTransform":
        arrays = unpack(data)
        if any(len(arrays.get(f"{group.name}/mean", ())) != group.size for group in layout.groups):
            raise BadInput(f"The stored statistics are not those of {layout.space}. Rebuild the index.")
        graphs = [name for name in _REACHES if f"{name}/view" in arrays]
        return cls(
            layout,
            {name: _read(Axes, name, arrays) for name in layout.columns},
            {name: _read(Neighbours, name, arrays) for name in graphs},
        )


def fit_transform(raw: Matrix, layout: Layout, rng: np.random.Generator) -> FeatureTransform:
    """Measure a collection from a sample of its raw rows (0 or more, layout.width)."""
    alone = len(layout.groups) == 1
    axes = {group.name: fit_axes(raw[:, layout.columns[group.name]], group, alone) for group in layout.groups}
    names = list(_REACHES) if EMBEDDING in layout.columns and not alone else [NEIGHBOURS]
    if len(raw) < FEWEST_ROWS:
        return FeatureTransform(layout, axes, {name: no_neighbours(_REACHES[name]) for name in names})

    sample = raw[rng.permutation(len(raw))[:_GRAPH_ROWS]]
    rows = np.hstack(
        [axes[group.name].apply(sample[:, layout.columns[group.name]], group) for group in layout.groups]
    )
    scales = _column_scales(layout, axes)
    views = {NEIGHBOURS: scales[:, None] * pca(rows * scales, 192).axes}
    if SUBJECT in names:
        columns = layout.columns[EMBEDDING]
        embedding = np.eye(layout.width, min(96, columns.stop - columns.start), -columns.start, np.float32)
        scales[columns] = 0
        others = scales[:, None] * pca(rows * scales, 96).axes
        for name, kept, removed in ((SUBJECT, embedding, others[:, :4]), (LOOK, others, embedding[:, :48])):
            view = _unexplained(rows, kept, removed)
            views[name] = view @ pca(rows @ view, _REACHES[name].sketch).axes
    return FeatureTransform(
        layout, axes, {name: fit_neighbours(rows, views[name], _REACHES[name], rng) for name in names}
    )


def _column_scales(layout: Layout, axes: dict[str, Axes]) -> Vector:
    """A root of each group's weight lets minor groups count; damping the widest axes lets details count."""
    scales = []
    for group in layout.groups:
        variances = axes[group.name].variances
        damping = variances**-0.3
        say = (group.weight * axes[group.name].unit(group)) ** 0.6
        scales.append(np.sqrt(say * damping / (damping @ variances)))
    return np.concatenate(scales, dtype=np.float32)


def _unexplained(rows: Matrix, kept: Matrix, removed: Matrix) -> Matrix:
    """The map to what is left of `rows @ kept` after a ridge regression on `rows @ removed`."""
    causes = rows @ removed
    gram = causes.T @ causes
    gram += (0.01 * np.trace(gram) or 1) * np.eye(len(gram), dtype=np.float32)
    return kept - removed @ np.linalg.solve(gram, causes.T @ (rows @ kept))


def _read(kind: type[_Part], name: str, arrays: dict[str, Any]) -> _Part:
    return kind(*(arrays[f"{name}/{field.name}"] for field in fields(kind)))
