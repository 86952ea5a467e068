"""The statistics of a collection: where each feature group lies, how widely, and along which axes."""

from dataclasses import dataclass, fields

import numpy as np

from likelens.core.arrays import Matrix, Vector, pack, unit_rows, unpack
from likelens.core.errors import BadInput
from likelens.core.layout import Group, Layout

PRINCIPAL_AXES = 128
"""How many of a group's leading columns are principal components."""
_DOUBT = 16
"""A sample of this many rows is half believed."""
_LARGEST = 1e12
"""A bound on prepared values, so that sums of their squares fit in float32."""


@dataclass(frozen=True)
class Axes:
    """Centres, turns and scales one group. All distances in it change by the same factor."""

    mean: Vector
    scale: Vector
    """Shape (1,): the root mean square distance from the mean, which becomes 1."""
    mirrors: Matrix
    """Shape (axes, size). The turn is I - mirrors.T @ mixed, which stays small for long vectors."""
    mixed: Matrix
    variances: Vector
    """Of each resulting column; they sum to 1."""

    def apply(self, values: Matrix) -> Matrix:
        scaled = np.clip((values - self.mean) / self.scale, -_LARGEST, _LARGEST)
        return np.asarray(scaled - scaled @ self.mirrors.T @ self.mixed, dtype=np.float32)


@dataclass(frozen=True)
class Frame:
    layout: Layout
    axes: dict[str, Axes]
    """By group name."""

    def place(self, group: Group, raw: Matrix) -> Matrix:
        """One group's raw columns (rows, group.size) as prepared columns of the same shape."""
        return self.axes[group.name].apply(_values(group, raw))

    def to_bytes(self) -> bytes:
        return pack(
            {f"{name}/{key}": array for name, axes in self.axes.items() for key, array in vars(axes).items()}
        )

    @classmethod
    def from_bytes(cls, data: bytes, layout: Layout) -> "Frame":
        arrays = unpack(data)
        if any(len(arrays.get(f"{group.name}/mean", ())) != group.size for group in layout.groups):
            raise BadInput(f"The stored statistics are not those of {layout.space}. Rebuild the index.")
        keys = [field.name for field in fields(Axes)]
        return cls(
            layout, {name: Axes(*(arrays[f"{name}/{key}"] for key in keys)) for name in layout.columns}
        )


def fit_frame(raw: Matrix, layout: Layout, rng: np.random.Generator) -> Frame:
    """Measure a collection from a sample of its raw rows (0 or more, layout.width)."""
    axes = {}
    for group in layout.groups:
        values = _values(group, raw[:, layout.columns[group.name]])
        axes[group.name] = _fit_axes(values, group, len(layout.groups) == 1, rng)
    return Frame(layout, axes)


def _values(group: Group, raw: Matrix) -> Matrix:
    return np.asarray(unit_rows(raw) if group.normalise else raw, dtype=np.float64)


def _fit_axes(values: Matrix, group: Group, alone: bool, rng: np.random.Generator) -> Axes:
    count = len(values)
    mean = values.sum(axis=0) / max(count, 1)
    centred = values - mean
    spread = np.vdot(centred, centred) / max(count - 1, 1)
    if group.normalise or not alone:
        # Without a floor, the noise in a group that hardly varies (colour among grey scans) would be blown up.
        spread = max(spread, (mean @ mean) * (0.002 + 0.5 / max(count, 1) ** 2))
    scale = np.sqrt([spread or mean @ mean or 1.0])
    centred /= scale

    mirrors, mixed = _turn_to(_principal_axes(centred, rng))
    turned = centred - centred @ mirrors.T @ mixed
    variances = np.einsum("ij,ij->j", turned, turned) + _DOUBT / group.size
    return Axes(mean, scale, mirrors, mixed, variances / variances.sum())


def _principal_axes(centred: Matrix, rng: np.random.Generator) -> Matrix:
    """Shape (size, axes), widest first, by subspace iteration: linear in both the rows and the size."""
    size = centred.shape[1]
    basis = rng.standard_normal((size, min(size, PRINCIPAL_AXES + 16)))
    for _ in range(3):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    projected = centred @ basis
    return basis @ np.linalg.eigh(projected.T @ projected).eigenvectors[:, ::-1][:, :PRINCIPAL_AXES]


def _turn_to(axes: Matrix) -> tuple[Matrix, Matrix]:
    """A whole orthogonal map whose first columns are `axes` up to sign, as Householder reflections."""
    packed, factors = np.linalg.qr(axes, mode="raw")
    mirrors = np.triu(packed, 1) + np.eye(*packed.shape)
    mixed = np.zeros_like(mirrors)
    for index in reversed(range(len(factors))):
        mixed[index] = factors[index] * (mirrors[index] - mirrors @ mirrors[index] @ mixed)
    return mirrors, mixed
