"""The statistics of a collection: where each feature group lies, along which axes, and in which clusters."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from likelens.core.arrays import Matrix, pack, unpack
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING, Layout
from likelens.core.learning.axes import Axes, fit_axes, principal_axes
from likelens.core.learning.neighbours import Neighbours, fit_neighbours

NEIGHBOURS = "neighbours"
"""Clusters by all the groups together."""
SUBJECT = "subject_neighbours"
"""Clusters by the embedding, less what the other groups say of it: a dog, whether drawn or photographed."""
LOOK = "look_neighbours"
"""Clusters by the other groups, less what the embedding says of them: red, whether a shoe or a shirt."""

_Part = TypeVar("_Part", Axes, Neighbours)


@dataclass(frozen=True)
class Frame:
    layout: Layout
    axes: dict[str, Axes]
    """By group name."""
    neighbours: dict[str, Neighbours]
    """Further groups, computed from the others. Which there are depends on the layout alone."""

    def to_bytes(self) -> bytes:
        parts = self.axes | self.neighbours
        return pack({f"{name}/{key}": array for name in parts for key, array in vars(parts[name]).items()})

    @classmethod
    def from_bytes(cls, data: bytes, layout: Layout) -> "Frame":
        arrays = unpack(data)
        if any(len(arrays.get(f"{group.name}/mean", ())) != group.size for group in layout.groups):
            raise BadInput(f"The stored statistics are not those of {layout.space}. Rebuild the index.")
        graphs = [name for name in (NEIGHBOURS, SUBJECT, LOOK) if f"{name}/view" in arrays]
        return cls(
            layout,
            {name: _read(Axes, name, arrays) for name in layout.columns},
            {name: _read(Neighbours, name, arrays) for name in graphs},
        )


def fit_frame(raw: Matrix, layout: Layout, rng: np.random.Generator) -> Frame:
    """Measure a collection from a sample of its raw rows (0 or more, layout.width)."""
    axes = {}
    rows = np.empty(raw.shape, np.float32)
    for group in layout.groups:
        columns = layout.columns[group.name]
        axes[group.name] = fit_axes(raw[:, columns], group, len(layout.groups) == 1, rng)
        rows[:, columns] = axes[group.name].apply(raw[:, columns], group)
    return Frame(layout, axes, _fit_graphs(rows, layout, axes, rng))


def _fit_graphs(
    rows: Matrix, layout: Layout, axes: dict[str, Axes], rng: np.random.Generator
) -> dict[str, Neighbours]:
    def leading(scales: Matrix, count: int) -> Matrix:
        """The map (width, count) to the principal components of the scaled rows."""
        return scales[:, None] * principal_axes(rows * scales, count, rng)

    # The root of each weight lets minor groups count, and damping the widest axes lets details count.
    scales = np.zeros(layout.width, np.float32)
    for group in layout.groups:
        variances = axes[group.name].variances
        damping = variances**-0.3 if group.name == EMBEDDING else np.ones(group.size)
        say = np.sqrt(group.weight * axes[group.name].unit(group))
        scales[layout.columns[group.name]] = np.sqrt(say * damping / (damping @ variances))
    graphs = {
        NEIGHBOURS: fit_neighbours(rows, leading(scales, 128), anchors=1024, size=64, steps=10, rng=rng)
    }
    if EMBEDDING not in layout.columns or len(layout.groups) == 1:
        return graphs

    embedding = np.eye(layout.width, dtype=np.float32)[:, layout.columns[EMBEDDING]][:, :96]
    scales[layout.columns[EMBEDDING]] = 0
    others = leading(scales, 96)
    for name, kept, removed, size, steps in (
        (SUBJECT, embedding, others[:, :4], 48, 5),
        (LOOK, others, embedding[:, :48], 32, 3),
    ):
        view = _unexplained(rows, kept, removed)
        view = view @ principal_axes(rows @ view, size, rng)
        graphs[name] = fit_neighbours(rows, view, anchors=384, size=32, steps=steps, rng=rng)
    return graphs


def _unexplained(rows: Matrix, kept: Matrix, removed: Matrix) -> Matrix:
    """The map to what is left of `rows @ kept` after a ridge regression on `rows @ removed`."""
    causes = rows @ removed
    gram = causes.T @ causes
    gram += (0.01 * np.trace(gram) or 1) * np.eye(len(gram), dtype=np.float32)
    return kept - removed @ np.linalg.solve(gram, causes.T @ (rows @ kept))


def _read(kind: type[_Part], name: str, arrays: dict[str, Any]) -> _Part:
    return kind(*(arrays[f"{name}/{field.name}"] for field in fields(kind)))
