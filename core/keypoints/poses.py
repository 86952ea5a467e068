"""Where a query lies in a picture: a homography, as a 3 x 3 matrix."""

import math

import numpy as np

from likelens.core.arrays import Mask, Matrix
from likelens.core.keypoints.codes import Points

Bounds = tuple[float, float, float, float]
"""Left, top, right and bottom."""

_STIFFNESS = np.array(
    [
        [7, 0, 0, 0, -7, 0, 0, 0],
        [0, 7, 0, 7, 0, 0, 0, 0],
        [0, 0, 0, 0, 0, 0, 2e3, 0],
        [0, 0, 0, 0, 0, 0, 0, 2e3],
    ]
)
"""Equations against shear and perspective, which only matches that span many pixels outweigh."""
_AXIS_WEIGHT = 2.0
_TOLERANCES = (4, 3, 2, 1.5, 1, 1)
"""Of each refit, so that a pose that was fitted to one part of a picture spreads to the rest."""
_MIN_DEPTH = 0.05


def scaling(across: float, down: float, shift: complex = 0) -> Matrix:
    """Make the pose that scales and then shifts."""
    return np.array([[across, 0, shift.real], [0, down, shift.imag], [0, 0, 1]])


def placed(pose: Matrix, points: Points) -> Points:
    """Apply a pose. Points beyond its horizon land far away."""
    x, y, depth = pose @ np.stack([points.real, points.imag, np.ones(len(points))])
    return np.asarray((x + 1j * y) / np.maximum(depth, _MIN_DEPTH))


def zoom_at(pose: Matrix, point: complex) -> float:
    """Compute by how much a pose enlarges around a point; 0 if it mirrors."""
    depth = max(pose[2] @ [point.real, point.imag, 1], _MIN_DEPTH)
    return math.sqrt(max(np.linalg.det(pose) / depth**3, 0))


def bounds(pose: Matrix, box: Bounds, within: tuple[int, int]) -> Bounds:
    """Find where a box lands inside a picture of this size."""
    corners = placed(pose, np.add.outer(box[::2], 1j * np.array(box[1::2])).ravel())
    x, y = corners.real.clip(0, within[0]), corners.imag.clip(0, within[1])
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def fit_pose(sources: Points, source_axes: Points, targets: Points, axes: Points, inliers: Mask) -> Matrix:
    """Fit a pose to the inliers among matches by least squares, and again to all that it then explains."""
    zoom, source, target = (
        np.abs(axes / source_axes)[inliers].mean(),
        sources[inliers].mean(),
        targets[inliers].mean(),
    )
    starts, ends, tips = zoom * (sources - source), targets - target, zoom * source_axes
    none, one = np.zeros(len(starts)), np.ones(len(starts))
    # Each match gives a complex equation for its place and one for its axis, in the matrix's first 8 numbers.
    place, tip = np.stack([starts.real, starts.imag, one]), np.stack([tips.real, tips.imag, none])
    for_places = np.vstack([place, 1j * place, -ends * place[:2]]).T
    for_axes = np.vstack([tip, 1j * tip, none, none]).T
    for tolerance in _TOLERANCES:
        terms = np.vstack([for_places[inliers], _AXIS_WEIGHT * for_axes[inliers], _STIFFNESS])
        wanted = np.concatenate([ends[inliers], _AXIS_WEIGHT * axes[inliers], np.zeros(len(_STIFFNESS))])
        fitted = np.linalg.solve((terms.conj().T @ terms).real, (terms.conj().T @ wanted).real)
        near = np.abs(for_places @ fitted - ends) < tolerance * (2 + np.abs(axes))
        near &= np.abs(for_axes @ fitted / axes - 1) < 0.5
        if near.sum() < 3:
            break
        inliers = near
    pose: Matrix = (
        scaling(1, 1, target) @ np.append(fitted, 1).reshape(3, 3) @ scaling(zoom, zoom, -zoom * source)
    )
    return pose
