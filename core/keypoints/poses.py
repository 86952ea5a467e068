"""Where a query lies in a picture: an affine map of complex numbers."""

import math
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Mask
from likelens.core.keypoints.codes import Points

_RIGIDITY = 15.0
"""In pixels of the target. Matches that span less than this can hardly shear a pose."""
_AXIS_WEIGHT = 2.0
_REFITS = 3


@dataclass(frozen=True)
class Pose:
    """Takes z to `turn` z + `shear` conj(z) + `shift`. Without shear it is a similarity."""

    turn: complex
    shear: complex
    shift: complex

    @classmethod
    def of(cls, across: complex, down: complex, shift: complex) -> "Pose":
        """Make a pose from what a step along x and one along y become."""
        return cls((across - 1j * down) / 2, (across + 1j * down) / 2, shift)

    def __call__(self, points: Points) -> Points:
        return self.turn * points + self.shear * points.conj() + self.shift

    def __matmul__(self, first: "Pose") -> "Pose":
        return Pose(
            self.turn * first.turn + self.shear * first.shear.conjugate(),
            self.turn * first.shear + self.shear * first.turn.conjugate(),
            self.turn * first.shift + self.shear * first.shift.conjugate() + self.shift,
        )

    @property
    def zoom(self) -> float:
        """By how much it enlarges; 0 if it mirrors."""
        return math.sqrt(max(abs(self.turn) ** 2 - abs(self.shear) ** 2, 0))

    @property
    def coefficients(self) -> tuple[float, ...]:
        """Its matrix, row by row."""
        across, down = self.turn + self.shear, 1j * (self.turn - self.shear)
        return across.real, down.real, self.shift.real, across.imag, down.imag, self.shift.imag

    def inverse(self) -> "Pose":
        """Undo a pose whose `zoom` is not 0."""
        area = self.zoom**2
        return Pose(self.turn.conjugate() / area, -self.shear / area, 0) @ Pose(1, 0, -self.shift)

    def bounds(self, size: tuple[int, int], within: tuple[int, int]) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom of where a picture of this size lands, inside another."""
        corners = self(np.array([0, size[0], 1j * size[1], complex(*size)]))
        x, y = corners.real.clip(0, within[0]), corners.imag.clip(0, within[1])
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def fit_pose(sources: Points, source_axes: Points, targets: Points, axes: Points, inliers: Mask) -> Pose:
    """Fit a pose to the inliers among matches by least squares, and again to all that it then explains."""
    places = np.column_stack([sources, sources.conj(), np.ones(len(sources))])
    tips = np.column_stack([source_axes, source_axes.conj(), np.zeros(len(sources))])
    rigid = [0, _RIGIDITY * np.abs(source_axes / axes)[inliers].mean(), 0]
    for _ in range(_REFITS):
        terms = np.vstack([places[inliers], _AXIS_WEIGHT * tips[inliers], rigid])
        fitted = np.linalg.lstsq(
            terms, np.concatenate([targets[inliers], _AXIS_WEIGHT * axes[inliers], [0]])
        )[0]
        near = (np.abs(places @ fitted - targets) < 2 + np.abs(axes)) & (
            np.abs(tips @ fitted / axes - 1) < 0.5
        )
        if near.sum() < 2 or (near == inliers).all():
            break
        inliers = near
    return Pose(*fitted.tolist())
