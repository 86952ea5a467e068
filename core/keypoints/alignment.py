"""Comparing a query with a picture pixel by pixel, where keypoints say that it is."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix
from likelens.core.keypoints.detection import blurred, gaussian
from likelens.core.keypoints.poses import bounds, placed, scaling, zoom_at

_SIDES, _MIN_SIDE = (24, 72), 8
"""The pose is refined on a few samples and then on more, as far as the picture has pixels."""
_STEPS, _MIN_GAIN, _DAMPING = 6, 0.015, 1e-3
_SIGNIFICANCE, _MIN_WEAKEST = 10, 0.4
_PROMISING = 0.2
_FINE, _COARSE, _WIDE = gaussian(0.6), gaussian(1.6), gaussian(2.0)
_DIRECTIONS = np.exp(1j * np.pi * np.arange(8) / 8).view(float).reshape(-1, 2)
_NOISE = 1.0
"""In squared 8-bit levels."""


class Alignment(NamedTuple):
    """How well a query and a picture agree."""

    pose: Matrix
    correlation: float
    samples: float
    """About how many of those compared have detail."""
    weakest: float = 0
    """The correlation in the direction in which they agree least."""

    def reaches(self, least: float) -> bool:
        """Tell whether the correlation is this high, holds in all directions, and has enough samples."""
        is_significant = self.correlation * math.sqrt(self.samples) >= _SIGNIFICANCE
        return self.correlation >= least and self.weakest >= _MIN_WEAKEST and is_significant


def align(query: Image.Image, picture: Image.Image, pose: Matrix, matched: complex) -> Alignment:
    """Refine the pose of a query in a picture, both grey, and correlate their detail where they overlap.

    `matched` is a point of the query at which the pose is known to hold.
    """
    found, zoom = Alignment(pose, 0, 0), zoom_at(pose, matched)
    if not zoom:
        return found
    left, top, right, bottom = box = bounds(np.linalg.inv(pose), (0, 0, *picture.size), query.size)
    extent = math.sqrt((right - left) * (bottom - top))
    if zoom * min(right - left, bottom - top) < _MIN_SIDE:
        return found
    for side in sorted({min(most, zoom * extent) for most in _SIDES}):
        width, height = (max(_MIN_SIDE, round(side / extent * each)) for each in (right - left, bottom - top))
        wanted = _detail(query.resize((width, height), Image.Resampling.BILINEAR, box, reducing_gap=2))
        to_query = scaling((right - left) / width, (bottom - top) / height, complex(left, top))
        shrink = side / zoom / extent
        size = max(1, round(shrink * picture.width)), max(1, round(shrink * picture.height))
        to_small = scaling(size[0] / picture.width, size[1] / picture.height)
        small = picture.resize(size, Image.Resampling.HAMMING, reducing_gap=2)
        found = _refined(wanted, small, to_small @ pose @ to_query)
        if found.correlation > _PROMISING:
            pose = np.linalg.solve(to_small, found.pose) @ np.linalg.inv(to_query)
    return found._replace(pose=pose)


def _refined(wanted: Matrix, picture: Image.Image, pose: Matrix) -> Alignment:
    """Take Gauss-Newton steps (Lucas and Kanade) while they help."""
    height, width = wanted.shape
    rows, columns = (np.indices(wanted.shape) + 0.5).reshape(2, -1)
    centred = scaling(1 / width, 1 / height, -0.5 - 0.5j)
    x, y, _ = places = centred @ np.stack([columns, rows, np.ones(len(rows))])
    down, across = (
        slope.ravel() * side for slope, side in zip(np.gradient(wanted), wanted.shape, strict=True)
    )
    slopes = np.vstack([across * places, down * places, -(across * x + down * y) * places[:2]])
    best, aligned = Alignment(pose, 0, 0), np.zeros((2, len(x)), np.float32)
    for _ in range(_STEPS):
        at = placed(pose, columns + 1j * rows)
        seen = (at.real > 0) & (at.real < picture.width) & (at.imag > 0) & (at.imag < picture.height)
        sampling = (pose.ravel()[:8] / (pose[2, 2] or 1e-9)).tolist()
        warped = picture.transform(
            (width, height), Image.Transform.PERSPECTIVE, sampling, Image.Resampling.BILINEAR
        )
        shown, expected = _detail(warped).ravel() * seen, wanted.ravel() * seen
        samples = float(expected @ expected)
        correlation = float(shown @ expected) / math.sqrt(shown @ shown * samples + 1e-6)
        if correlation < best.correlation + _MIN_GAIN:
            break
        best, aligned, terms = (
            Alignment(pose, correlation, samples),
            np.stack([shown, expected]),
            slopes * seen,
        )
        gram = terms @ terms.T
        change = np.linalg.solve(gram + _DAMPING * (gram.trace() + 1) * np.eye(8), terms @ (expected - shown))
        step = np.eye(3) + np.append(change, 0).reshape(3, 3) / max(correlation, 0.5)
        pose = pose @ np.linalg.solve(centred, step @ centred)
    return best._replace(weakest=_weakest_correlation(aligned.reshape(2, height, width)))


def _weakest_correlation(pair: Matrix) -> float:
    """Correlate the slopes of two pictures in the direction in which they agree least.

    Any two pages of text, or fences, agree across their lines.
    """
    slopes = np.stack(np.gradient([blurred(each, _FINE) for each in pair], axis=(1, 2))).reshape(2, -1)
    first, second = (_DIRECTIONS @ slopes).reshape(len(_DIRECTIONS), 2, -1).swapaxes(0, 1)
    return float(
        np.min(np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second) + 1e-6))
    )


def _detail(picture: Image.Image) -> Matrix:
    """Band-pass a picture and even out its contrast, so that an outline does not outweigh the texture."""
    levels = np.asarray(picture, np.float32)
    detail = blurred(levels, _FINE) - blurred(levels, _COARSE)
    return np.asarray(detail / np.sqrt(blurred(detail * detail, _WIDE) + _NOISE))
