"""Finding where one grey picture lies within another, to a fraction of a pixel, by their local detail."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter, minimum_filter, uniform_filter

from likelens.core.arrays import Mask, Matrix

_SIDE = 40
"""The search runs at the area of a square with this side."""
_MIN_CORRELATION = 0.45
_ZOOMS = np.geomspace(1, 2, 24)
_TILTS = (0, -2, 2, -4, 4)
_MAX_TILTED_ZOOM = 1.25
_MARGIN = 3


class Placement(NamedTuple):
    """A guess that `part` shows a region of `whole`."""

    whole: Image.Image
    part: Image.Image
    matrix: NDArray[np.float64]
    """Shape (3, 3): from (x, y, 1) in the part to the same in the whole, in fractions from their centres."""


def placements(one: Image.Image, other: Image.Image) -> Iterator[Placement]:
    """Guess how two pictures may show the same: turned or mirrored, or either as a region of the other."""
    size = _size(one, _SIDE)
    target = detail(_levels(one, size))
    fits = {
        at: correlation(target, detail(_levels(each, size))) for at, each in enumerate(orientations(other))
    }
    if fits[best := max(fits, key=fits.__getitem__)] > _MIN_CORRELATION:
        yield Placement(one, orientations(other)[best], np.eye(3))
    for whole, part in ((one, other), (other, one)):
        fit, matrix = max(_regions(whole, part), key=lambda each: each[0], default=(0, np.eye(3)))
        if fit > _MIN_CORRELATION:
            yield Placement(whole, part, matrix)


def aligned(placement: Placement, most: int) -> tuple[Matrix, Matrix, Mask]:
    """Refine a placement by Gauss-Newton steps, from coarse to fine. Returns both pictures on the part's grid,
    at the lower of their resolutions or the area of `most` squared, and where both are shown.
    """
    whole, part, matrix = placement
    shared = min(part.width * part.height, whole.width * whole.height * abs(np.linalg.det(matrix)))
    finest = min(most, math.sqrt(shared))
    for side in (*(each for each in (_SIDE, 2 * _SIDE) if 1.3 * each < finest), finest):
        size = _size(part, side)
        fixed = _levels(part, size)
        spans = np.diag(matrix)[:2].clip(0.25)
        moving = whole.resize(tuple(np.rint(size / spans).astype(int).tolist()), Image.Resampling.BICUBIC)
        target = detail(fixed)
        y, x = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in fixed.shape), indexing="ij")
        down, across = (slope * n for slope, n in zip(np.gradient(target), fixed.shape, strict=True))
        terms = np.stack([slope * place for slope in (across, down) for place in (x, y, 1)]).reshape(6, -1)
        for _ in range(8):
            warped, shown = _warped(moving, matrix, size)
            error = target - detail(warped)
            weighted = (
                terms * (shown / (0.1 + gaussian_filter(error**2, 2))).ravel()
            )  # a caption pulls little
            gram = weighted @ terms.T
            step = np.linalg.solve(gram + (1e-6 * gram.trace() + 1) * np.eye(6), weighted @ error.ravel())
            matrix = matrix @ (np.eye(3) + np.vstack([step.reshape(2, 3).clip(-0.03, 0.03), np.zeros(3)]))
            if np.abs(step).max() * side < 0.05:
                break
    return fixed, *_warped(moving, matrix, size)


def local_motion(middle: Matrix, difference: Matrix, shown: Mask, patch: int, damping: float) -> Matrix:
    """Estimate how far the patch around each `shown` pixel has moved, from two pictures' mean and difference.

    Noise moves nothing, as it does not follow the slopes. `damping` is a squared slope below which little counts.
    """

    def mean(values: Matrix) -> Matrix:
        return np.asarray(uniform_filter(values * shown, patch)[shown])

    down, across = map(np.asarray, np.gradient(middle))
    xx, yy, xy = mean(np.square(across)) + damping, mean(np.square(down)) + damping, mean(across * down)
    x, y = mean(across * difference), mean(down * difference)
    return np.asarray(np.hypot(yy * x - xy * y, xx * y - xy * x) / (xx * yy - xy**2))


def orientations(picture: Image.Image) -> list[Image.Image]:
    """Turn and mirror a picture in all 8 ways."""
    return [picture, *map(picture.transpose, Image.Transpose)]


def detail(grey: Matrix) -> Matrix:
    """Band-pass a picture and even out its contrast, so that a shared outline does not outweigh the texture."""
    band = gaussian_filter(grey, 0.6) - gaussian_filter(grey, 1.5)
    return np.asarray(band / np.sqrt(gaussian_filter(band**2, 1.5) + 0.25))


def correlation(one: Matrix, other: Matrix) -> float:
    """Correlate two arrays of detail."""
    return float(np.sum(one * other) / np.sqrt(np.sum(one**2) * np.sum(other**2) + 1))


def _regions(whole: Image.Image, part: Image.Image) -> Iterator[tuple[float, NDArray[np.float64]]]:
    """For each zoom up to 2 and each slight tilt, give the correlation and the matrix of the best position."""
    whole, part = (each.resize(_size(each, 3 * _SIDE), Image.Resampling.BILINEAR) for each in (whole, part))
    size, inner = _size(part, _SIDE), np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    parts = [detail(_levels(part.rotate(tilt, Image.Resampling.BILINEAR), size))[inner] for tilt in _TILTS]
    fit = max(size[0] / whole.width, size[1] / whole.height)
    for zoom in _ZOOMS[fit * _ZOOMS * max(whole.size) < 4 * _SIDE]:
        width, height = (round(length * fit * zoom) for length in whole.size)
        windows = sliding_window_view(detail(_levels(whole, (width, height))), parts[0].shape)
        energies = np.einsum("ijkl,ijkl->ij", windows, windows)
        for tilt, each in zip(_TILTS, parts if zoom < _MAX_TILTED_ZOOM else parts[:1], strict=False):
            fits = np.einsum("ijkl,kl->ij", windows, each) / np.sqrt(energies * np.sum(each**2) + 1)
            top, left = np.unravel_index(fits.argmax(), fits.shape)
            x, y = left - _MARGIN + (size[0] - width) / 2, top - _MARGIN + (size[1] - height) / 2
            cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
            in_pixels = np.array([[cos, sin, x], [-sin, cos, y], [0, 0, 1]])
            yield float(fits.max()), in_pixels * [*size, 1] / [[width], [height], [1]]


def _warped(whole: Image.Image, matrix: NDArray[np.float64], size: tuple[int, int]) -> tuple[Matrix, Mask]:
    """Sample `whole` on the part's grid, and tell where that lies well inside it."""

    def to_pixels(width: int, height: int) -> NDArray[np.float64]:
        return np.array([[width, 0, width / 2], [0, height, height / 2], [0, 0, 1]])

    affine = (to_pixels(*whole.size) @ matrix @ np.linalg.inv(to_pixels(*size)))[:2].ravel().tolist()
    warped = np.asarray(
        whole.transform(size, Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC, fillcolor=-999)
    )
    return warped.clip(0), minimum_filter(warped > -999, 2 * _MARGIN + 1, mode="constant")


def _size(picture: Image.Image, side: float) -> tuple[int, int]:
    scale = side / math.sqrt(picture.width * picture.height)
    return max(8, round(picture.width * scale)), max(8, round(picture.height * scale))


def _levels(picture: Image.Image, size: tuple[int, int]) -> Matrix:
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC), np.float32)
