"""Centring a feature group, scaling it, and rotating it to its principal axes."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.layout import Group
from likelens.core.linalg import fit_standardiser, pca, standardise

_PRINCIPAL_AXES = 128
"""How many of a group's leading columns are principal components."""
_PRIOR_ROWS = 16
"""Variances are shrunk towards being equal, with the weight of this many rows."""
_LARGEST = 1e15
"""A bound on prepared values, in spreads of the collection, so that their squares stay well inside float32."""


@dataclass(frozen=True)
class Axes:
    """A feature group's mean, scale and principal axes. All distances in the group change by one factor."""

    mean: Vector
    scale: Vector
    """Shape (1,): the root mean square distance from the mean, which becomes 1."""
    reflectors: Matrix
    """Shape (axes, size). The rotation is I - reflectors.T @ mixed, which stays small for long vectors."""
    mixed: Matrix
    variances: Vector
    """Of each resulting column; they sum to 1."""

    def apply(self, raw: Matrix, group: Group) -> Matrix:
        """Turn the group's raw columns (rows, size) into prepared columns of the same shape."""
        scaled = standardise(_values(raw, group), self.mean, self.scale, _LARGEST).astype(np.float32)
        scaled -= scaled @ self.reflectors.T @ self.mixed
        return scaled

    def unit(self, group: Group) -> float:
        """Return the factor from squared prepared distances to 2 - 2 cosine, or 1 if not normalised."""
        return float(self.scale[0]) ** 2 if group.normalise else 1.0


def fit_axes(raw: Matrix, group: Group, alone: bool) -> Axes:
    """Fit a group's axes to its raw columns. `alone` says that the layout has no other group."""
    values = _values(raw, group)
    mean, scale = fit_standardiser(values, floor=group.normalise or not alone)
    centred = ((values - mean) / scale).astype(np.float32)

    reflectors, mixed = _rotation_to(pca(centred, _PRINCIPAL_AXES).axes)
    rotated = centred - centred @ reflectors.T @ mixed
    variances = np.einsum("ij,ij->j", rotated, rotated) + _PRIOR_ROWS / group.size
    return Axes(mean, np.array([scale]), reflectors, mixed, variances / variances.sum())


def _values(raw: Matrix, group: Group) -> Matrix:
    values = raw.astype(np.float64)
    if group.normalise:
        values *= 1 / np.sqrt(np.vecdot(values, values) + 1e-300)[:, None]
    return values


def _rotation_to(axes: Matrix) -> tuple[Matrix, Matrix]:
    """Build a whole orthogonal map whose first columns are `axes` up to sign, as Householder reflections."""
    packed, factors = np.linalg.qr(axes.astype(np.float64), mode="raw")
    reflectors = np.triu(packed, 1) + np.eye(*packed.shape)
    mixed = np.zeros_like(reflectors)
    for index in reversed(range(len(factors))):
        mixed[index] = factors[index] * (reflectors[index] - reflectors @ reflectors[index] @ mixed)
    return reflectors.astype(np.float32), mixed.astype(np.float32)
