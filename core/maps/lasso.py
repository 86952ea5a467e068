"""Finding the places inside a polygon."""

import numpy as np

from likelens.core.arrays import Mask, Matrix


def inside(places: Matrix, corners: Matrix) -> Mask:
    """Flag the places that a polygon winds round, so that a lasso which crosses itself has no holes.

    The places are sorted by y, so each edge looks only at those that it passes.
    """
    boxed = np.flatnonzero(((places >= corners.min(axis=0)) & (places <= corners.max(axis=0))).all(axis=1))
    boxed = boxed[np.argsort(places[boxed, 1])]
    x, y = np.ascontiguousarray(places[boxed].T, float)
    windings = np.zeros(len(boxed), np.int16)
    for (x0, y0), (x1, y1) in zip(corners.tolist(), np.roll(corners, 1, axis=0).tolist(), strict=True):
        if y0 != y1:
            beside = slice(*y.searchsorted(sorted((y0, y1))))
            is_left = x[beside] < x0 + (y[beside] - y0) * ((x1 - x0) / (y1 - y0))
            windings[beside] += is_left * np.int16(1 if y1 > y0 else -1)
    found = np.zeros(len(places), bool)
    found[boxed] = windings != 0
    return found
