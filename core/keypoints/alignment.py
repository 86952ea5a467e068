"""Comparing a query with a picture pixel by pixel, where keypoints say that it is."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix
from likelens.core.keypoints.detection import blurred, gaussian
from likelens.core.keypoints.poses import Pose

_SIDES, _MIN_SIDE = (20, 64), 8
"""The pose is refined on a few samples and then on more, as far as the picture has pixels."""
_STEPS = 3
_SIGNIFICANCE = 11
_HOPELESS = 0.1
_FINE, _COARSE, _WIDE = gaussian(0.6), gaussian(1.6), gaussian(2.0)
_NOISE = 1.0
"""In squared 8-bit levels."""


class Alignment(NamedTuple):
    """How well a query and a picture agree."""

    pose: Pose
    correlation: float
    samples: float
    """About how many of those compared have detail."""

    def reaches(self, least: float) -> bool:
        """Tell whether the correlation is this high, and on enough samples to be no accident."""
        return self.correlation >= least and self.correlation * math.sqrt(self.samples) >= _SIGNIFICANCE


def align(query: Image.Image, picture: Image.Image, pose: Pose, around: complex | None = None) -> Alignment:
    """Refine the pose of a query in a picture, both grey, and correlate their detail where they overlap.

    Given a point of the query, only a quarter of the overlap `around` it is compared.
    """
    best = Alignment(pose, 0, 0)
    if pose.zoom * math.sqrt(query.width * query.height) < _MIN_SIDE:
        return best
    left, top, right, bottom = pose.inverse().bounds(picture.size, query.size)
    if around is not None:
        (left, right), (top, bottom) = _half(left, right, around.real), _half(top, bottom, around.imag)
    box = left, top, right, bottom
    extent = math.sqrt((right - left) * (bottom - top))
    for most in _SIDES if pose.zoom * extent >= _MIN_SIDE else ():
        side = min(most, pose.zoom * extent)
        width, height = (max(_MIN_SIDE, round(side / extent * each)) for each in (right - left, bottom - top))
        wanted = _detail(query.resize((width, height), Image.Resampling.BILINEAR, box, reducing_gap=2))
        to_query = Pose.of((right - left) / width, 1j * (bottom - top) / height, complex(left, top))
        found = _refined(wanted, picture, best.pose @ to_query)
        best = found._replace(pose=found.pose @ to_query.inverse())
        if best.correlation < _HOPELESS or side < most:
            break
    return best


def _half(start: float, stop: float, middle: float) -> tuple[float, float]:
    half = (stop - start) / 2
    first = min(max(middle - half / 2, start), start + half)
    return first, min(first + half, stop)


def _refined(wanted: Matrix, picture: Image.Image, pose: Pose) -> Alignment:
    """Take Gauss-Newton steps (Lucas and Kanade), and return the best pose on the way."""
    height, width = wanted.shape
    y, x = (np.indices(wanted.shape) + 0.5).reshape(2, -1)
    places = np.stack([x / width - 0.5, y / height - 0.5, np.ones(len(x))])
    slopes = np.concatenate([slope.ravel() * places for slope in reversed(np.gradient(wanted))])
    factor, best = min(max(round(pose.zoom), 1), 8), Alignment(pose, 0, 0)
    for _ in range(_STEPS + 1):
        at = pose(x + 1j * y)
        seen = (at.real > 0) & (at.real < picture.width) & (at.imag > 0) & (at.imag < picture.height)
        sampling = (pose @ Pose(1 / factor, 0, 0)).coefficients
        warped = picture.transform(
            (width * factor, height * factor), Image.Transform.AFFINE, sampling, Image.Resampling.BILINEAR
        )
        shown, expected = _detail(warped.reduce(factor)).ravel() * seen, wanted.ravel() * seen
        samples = float(expected @ expected)
        correlation = float(shown @ expected) / math.sqrt(shown @ shown * samples + 1e-6)
        if correlation < best.correlation + 0.01:
            break
        best = Alignment(pose, correlation, samples)
        terms = slopes * seen
        gram = terms @ terms.T
        change = np.linalg.solve(gram + 1e-3 * (gram.trace() + 1) * np.eye(6), terms @ (expected - shown))
        across, down, shift = (change[:3] + 1j * change[3:]) / max(correlation, 0.5)
        pose @= Pose.of(1 + across / width, 1j + down / height, shift - (across + down) / 2)
    return best


def _detail(picture: Image.Image) -> Matrix:
    """Band-pass a picture and even out its contrast, so that an outline does not outweigh the texture."""
    levels = np.asarray(picture, np.float32)
    detail = blurred(levels, _FINE) - blurred(levels, _COARSE)
    return np.asarray(detail / np.sqrt(blurred(detail * detail, _WIDE) + _NOISE))
