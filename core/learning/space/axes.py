"""Centring a feature group, scaling it, and turning it to its principal axes."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.layout import Group
from likelens.core.linalg import fit_standardiser, pca, standardise

_PRINCIPAL_AXES = 128
"""How many of a group's leading columns are principal components."""
_DOUBT = 16
"""A sample of this many rows is half believed."""
_LARGEST = 1e6
"""A bound on prepared values, in spreads of the collection, so that their squares stay well inside float32."""


@dataclass(frozen=True)
class Axes:
    """All distances in the group change by the same factor."""

    mean: Vector
    scale: Vector
    """Shape (1,): the root mean square distance from the mean, which becomes 1."""
    mirrors: Matrix
    """Shape (axes, size). The turn is I - mirrors.T @ mixed, which stays small for long vectors."""
    mixed: Matrix
    variances: Vector
    """Of each resulting column; they sum to 1."""

    def apply(self, raw: Matrix, group: Group) -> Matrix:
        """The group's raw columns (rows, size) as prepared columns of the same shape."""
        scaled = standardise(_values(raw, group), self.mean, self.scale, _LARGEST).astype(np.float32)
        scaled -= scaled @ self.mirrors.T @ self.mixed
        return scaled

    def unit(self, group: Group) -> float:
        """What turns squared prepared distances into 2 - 2 cosine, for a normalised group; else 1."""
        return float(self.scale[0]) ** 2 if group.normalise else 1.0


def fit_axes(raw: Matrix, group: Group, alone: bool) -> Axes:
    """`alone` says that the layout has no other group."""
    values = _values(raw, group)
    mean, scale = fit_standardiser(values, floor=group.normalise or not alone)
    centred = ((values - mean) / scale).astype(np.float32)

    mirrors, mixed = _turn_to(pca(centred, _PRINCIPAL_AXES).axes)
    turned = centred - centred @ mirrors.T @ mixed
    variances = np.einsum("ij,ij->j", turned, turned) + _DOUBT / group.size
    return Axes(mean, np.array([scale]), mirrors, mixed, variances / variances.sum())


def _values(raw: Matrix, group: Group) -> Matrix:
    values = raw.astype(np.float64)
    if group.normalise:
        values *= 1 / np.sqrt(np.vecdot(values, values) + 1e-300)[:, None]
    return values


def _turn_to(axes: Matrix) -> tuple[Matrix, Matrix]:
    """A whole orthogonal map whose first columns are `axes` up to sign, as Householder reflections."""
    packed, factors = np.linalg.qr(axes.astype(np.float64), mode="raw")
    mirrors = np.triu(packed, 1) + np.eye(*packed.shape)
    mixed = np.zeros_like(mirrors)
    for index in reversed(range(len(factors))):
        mixed[index] = factors[index] * (mirrors[index] - mirrors @ mirrors[index] @ mixed)
    return mirrors.astype(np.float32), mixed.astype(np.float32)
