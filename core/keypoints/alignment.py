"""Comparing a query with a picture pixel by pixel, where keypoints say that it is."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from likelens.core.arrays import Mask, Matrix
from likelens.core.keypoints.codes import Points
from likelens.core.keypoints.detection import blurred, gaussian
from likelens.core.keypoints.poses import bounds, placed, scaling, zoom_at

_SIDES, _MIN_SIDE = (24, 40, 72), 8
"""The pose is refined on a few samples and then on more, as far as the picture has pixels."""
_STEPS, _MIN_GAIN, _DAMPING = 8, 0.01, 2e-4
_MARGIN = 2
"""Samples this near the edge of either picture are left out: what lies beyond it is no part of the copy."""
_PROMISING = 0.2
_FINE, _COARSE, _WIDE = gaussian(0.6), gaussian(1.6), gaussian(2.0)
_DIRECTIONS = np.exp(1j * np.pi * np.arange(8) / 8).view(float).reshape(-1, 2)
_NOISE = 4.0
"""In squared 8-bit levels."""


class Alignment(NamedTuple):
    """How well a query and a picture agree."""

    pose: Matrix
    correlation: float
    samples: float
    """About how many of those compared have detail."""
    weakest: float = 0
    """The correlation in the direction in which they agree least."""

    @property
    def significance(self) -> float:
        """Fisher's z of the correlation. On few samples, any two simple shapes correlate well."""
        return math.atanh(min(self.correlation, 0.99)) * math.sqrt(self.samples)


def align(query: Image.Image, picture: Image.Image, pose: Matrix, matched: complex) -> Alignment:
    """Refine the pose of a query in a picture, both grey, and correlate their detail where they overlap.

    `matched` is a point of the query at which the pose is known to hold.
    """
    for most in _SIDES:
        if not (zoom := zoom_at(pose, matched)):
            return Alignment(pose, 0, 0)
        left, top, right, bottom = box = bounds(np.linalg.inv(pose), (0, 0, *picture.size), query.size)
        if zoom * min(right - left, bottom - top) < _MIN_SIDE:
            return Alignment(pose, 0, 0)
        extent = math.sqrt((right - left) * (bottom - top))
        side = min(most, zoom * extent)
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
        elif most > _SIDES[0]:
            break
        if zoom * extent < 1.1 * most:
            break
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
    inner = _within(columns + 1j * rows, width, height)
    best, aligned = Alignment(pose, 0, 0), np.zeros((2, len(x)), np.float32)
    for _ in range(_STEPS):
        seen = inner & _within(placed(pose, columns + 1j * rows), *picture.size)
        sampling = (pose.ravel()[:8] / (pose[2, 2] or 1e-9)).tolist()
        warped = picture.transform(
            (width, height), Image.Transform.PERSPECTIVE, sampling, Image.Resampling.BILINEAR
        )
        shown, expected = _detail(warped).ravel() * seen, wanted.ravel() * seen
        samples = float(expected @ expected)
        correlation = float(shown @ expected) / math.sqrt(shown @ shown * samples + 1e-6)
        if (gain := correlation - best.correlation) > 0:
            best, aligned = Alignment(pose, correlation, samples), np.stack([shown, expected])
        if gain < _MIN_GAIN:
            break
        terms = slopes * seen
        gram = terms @ terms.T
        change = np.linalg.solve(gram + _DAMPING * (gram.trace() + 1) * np.eye(8), terms @ (expected - shown))
        step = np.eye(3) + np.append(change, 0).reshape(3, 3) / max(correlation, 0.5)
        pose = pose @ np.linalg.solve(centred, step @ centred)
    return best._replace(weakest=_weakest_correlation(aligned.reshape(2, height, width)))


def _within(points: Points, width: int, height: int) -> Mask:
    x, y = points.real, points.imag
    return (x > _MARGIN) & (x < width - _MARGIN) & (y > _MARGIN) & (y < height - _MARGIN)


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
