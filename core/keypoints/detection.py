"""Finding keypoints: the peaks of the Hessian's determinant in a Gaussian scale space."""

import numpy as np
from numba import njit

from likelens.core.arrays import Mask, Matrix, Vector

LEVELS = 3
"""Scales in an octave."""
BASE_SIGMA = 0.8

_PIXEL_SIGMA = 0.5
_MIN_RESPONSE = 2.0
"""In squared 8-bit levels; weaker peaks are noise."""
_EDGE_PENALTY = 0.1
"""Times the squared trace. A peak on a line could be anywhere along it."""
_MIN_SIDE = 16


def scale_space(grey: Matrix) -> list[Matrix]:
    """Blur a picture ever more. Each octave has `LEVELS + 2` planes, and half the sides of the one before."""
    sigmas = BASE_SIGMA * 2 ** (np.arange(LEVELS + 2) / LEVELS)
    first, *steps = map(gaussian, np.sqrt(np.diff(sigmas**2, prepend=_PIXEL_SIGMA**2)))
    base, octaves = blurred(grey, first), []
    while min(base.shape) >= _MIN_SIDE:
        planes = [base]
        for taps in steps:
            planes.append(blurred(planes[-1], taps))
        octaves.append(np.stack(planes))
        base = planes[LEVELS][::2, ::2].copy()
    return octaves


def find_peaks(octaves: list[Matrix], *, every_scale: bool = False) -> tuple[Matrix, Mask]:
    """Return a row of x, y, sigma and response for each peak, and which of them are peaks across scales too.

    A corner peaks at no certain scale. With `every_scale`, a peak need only be one within its own level.
    """
    found = [np.empty((0, 5), np.float32)]
    for number, planes in enumerate(octaves):
        peaks = _maxima(_responses(planes), every_scale)
        peaks[:, 2] = BASE_SIGMA * np.exp2(peaks[:, 2] / LEVELS)
        peaks[:, :3] *= 2**number
        found.append(peaks)
    peaks = np.concatenate(found)
    return peaks[:, :4], peaks[:, 4] > 0


def gaussian(sigma: float) -> Vector:
    """Return the taps of a Gaussian blur."""
    reach = int(3 * sigma + 0.5)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def blurred(plane: Matrix, taps: Vector) -> Matrix:
    """A separable convolution with repeated edges; several times as quick as SciPy's."""
    height, width = plane.shape
    reach = len(taps) // 2
    result, padded = np.empty((height, width), np.float32), np.empty(width + 2 * reach, np.float32)
    middle = padded[reach:]
    for y in range(height):
        row = result[y]
        for x in range(width):
            middle[x] = row[x] = 0
        for tap in range(len(taps)):
            source, weight = plane[min(max(y + tap - reach, 0), height - 1)], taps[tap]
            for x in range(width):
                middle[x] += weight * source[x]
        for x in range(reach):
            padded[x], middle[width + x] = middle[0], middle[width - 1]
        for tap in range(len(taps)):
            source, weight = padded[tap:], taps[tap]
            for x in range(width):
                row[x] += weight * source[x]
    return result


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _responses(planes: Matrix) -> Matrix:
    """The Hessian's determinant, scaled so that levels compare."""
    levels, height, width = planes.shape
    result = np.zeros((levels, height, width), np.float32)
    for level in range(levels):
        scale = np.float32((BASE_SIGMA * 2 ** (level / LEVELS)) ** 4)
        for y in range(1, height - 1):
            above, row, below = planes[level, y - 1], planes[level, y], planes[level, y + 1]
            out = result[level, y]
            for x in range(width - 2):
                twice = row[x + 1] + row[x + 1]
                across, down = row[x] + row[x + 2] - twice, above[x + 1] + below[x + 1] - twice
                mixed = (above[x] + below[x + 2] - above[x + 2] - below[x]) * np.float32(0.25)
                trace = across + down
                out[x + 1] = scale * (
                    across * down - mixed * mixed - np.float32(_EDGE_PENALTY) * trace * trace
                )
    return result


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _maxima(responses: Matrix, every_scale: bool) -> Matrix:
    """A row of x, y, level and response for each local maximum, and whether it tops the neighbouring levels too."""
    levels, height, width = responses.shape
    found, count = np.empty((LEVELS * height * width // 4, 5), np.float32), 0
    tops, columns = np.empty(width, np.bool_), np.empty(width, np.int32)
    for level in range(1, levels - 1):
        for y in range(3, height - 3):
            above, row, below = responses[level, y - 1], responses[level, y], responses[level, y + 1]
            for x in range(width - 2):  # these two passes have no branches, and rule out nearly all
                earlier = max(above[x], above[x + 1], above[x + 2], row[x], np.float32(_MIN_RESPONSE))
                later = max(below[x], below[x + 1], below[x + 2], row[x + 2])
                tops[x + 1] = (row[x + 1] > earlier) & (row[x + 1] >= later)
            listed = 0
            for x in range(3, width - 3):
                columns[listed] = x
                listed += tops[x]
            for x in columns[:listed]:
                finer, coarser, rival = responses[level - 1], responses[level + 1], np.float32(0)
                for v in range(y - 1, y + 2):
                    for u in range(x - 1, x + 2):
                        rival = max(rival, finer[v, u], coarser[v, u])
                if every_scale or row[x] > rival:
                    found[count, 0] = x + _vertex(row[x - 1], row[x], row[x + 1])
                    found[count, 1] = y + _vertex(above[x], row[x], below[x])
                    found[count, 2] = level + _vertex(finer[y, x], row[x], coarser[y, x])
                    found[count, 3], found[count, 4] = row[x], row[x] > rival
                    count += 1
    return found[:count]


@njit  # type: ignore[untyped-decorator]
def _vertex(before: float, value: float, after: float) -> float:
    """Where a parabola through three values peaks, from the middle one; 0 if that is not the highest."""
    return (
        (after - before) / (2 * (value - before) + 2 * (value - after)) if value > max(before, after) else 0.0
    )
