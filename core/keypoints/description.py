"""Describing keypoints by the gradients around them, as RootSIFT does.

A frame is a row of x, y, sigma and angle; angles are in turns, from the x axis towards the y axis.
"""

import numpy as np
from numba import njit

from likelens.core.arrays import Matrix
from likelens.core.keypoints.detection import BASE_SIGMA, LEVELS

_SAMPLES, _CELLS, _BINS = 16, 4, 8
_RADIUS = 4.5
"""Half the side of a described patch, in sigmas."""
_ANGLE_SAMPLES, _ANGLE_BINS, _ANGLE_RADIUS = 11, 24, 3.5
_MAX_COHERENCE = 0.66
_SHARPER = 1
"""Patches are read from a plane that is this many levels below their keypoint."""


def oriented(octaves: list[Matrix], peaks: Matrix, rival: float = 1) -> Matrix:
    """Give each peak its dominant gradient's angle, and another frame for each `rival` times as strong.

    Peaks on a plain edge or line get none: they are common, and all look alike.
    """
    upright = np.column_stack([peaks[:, :3], np.zeros(len(peaks), np.float32)])
    window = np.exp(-2.5 * np.linspace(-1, 1, _ANGLE_SAMPLES) ** 2)
    counts = _gradients(octaves, upright, _ANGLE_RADIUS, window[:, None], _ANGLE_BINS)[..., 0]
    doubled = np.exp(4j * np.pi * np.arange(_ANGLE_BINS) / _ANGLE_BINS)
    counts[np.abs(counts @ doubled) > _MAX_COHERENCE * counts.sum(axis=1)] = 0
    for _ in range(2):
        counts = np.roll(counts, 1, axis=1) + 2 * counts + np.roll(counts, -1, axis=1)
    before, after = np.roll(counts, 1, axis=1), np.roll(counts, -1, axis=1)
    strong = counts >= rival * counts.max(axis=1, keepdims=True)
    rows, bins = tops = np.nonzero((counts > before) & (counts >= after) & strong)
    shift = (after - before)[tops] / (4 * counts - 2 * (before + after) + 1e-6)[tops]
    frames = upright[rows]
    frames[:, 3] = (bins + shift) / _ANGLE_BINS % 1
    return frames


def describe(octaves: list[Matrix], frames: Matrix) -> Matrix:
    """Compute a descriptor of length 1 for each frame."""
    places = np.linspace(-1, 1, _SAMPLES)[:, None]
    shares = np.maximum(0, 1 - np.abs(places - np.linspace(-0.75, 0.75, _CELLS)) / 0.5)
    counts = _gradients(octaves, frames, _RADIUS, shares * np.exp(-0.5 * places**2), _BINS)
    counts = counts.reshape(len(frames), _BINS * _CELLS**2)
    return np.asarray(np.sqrt(counts / (counts.sum(axis=1, keepdims=True) + 1e-6)))


def _gradients(octaves: list[Matrix], frames: Matrix, radius: float, pooling: Matrix, bins: int) -> Matrix:
    """Histograms of shape (frames, bins, cells). `pooling` has each sample's share in each cell, along one axis."""
    side = len(pooling) + 2
    levels = np.maximum(0, np.rint(LEVELS * np.log2(frames[:, 2] / BASE_SIGMA)).astype(int) - _SHARPER)
    numbers = np.minimum(levels // LEVELS, len(octaves) - 1)
    patches = np.empty((len(frames), side, side), np.float32)
    for number, planes in enumerate(octaves):
        here = numbers == number
        x, y, sigma = frames[here, :3].T / 2**number
        steps = sigma * (2 * radius / len(pooling)) * np.exp(2j * np.pi * frames[here, 3])
        in_octave = np.minimum(levels[here] - number * LEVELS, LEVELS + 1)
        patches[here] = _patches(planes, in_octave, x + 1j * y, steps, side)
    across, down = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2], patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
    strengths, angles = np.sqrt(across**2 + down**2), np.arctan2(down, across) * (bins / 2 / np.pi) + bins
    shares = np.kron(pooling, pooling).astype(np.float32)
    shape = len(frames), len(shares)
    return np.asarray(_histograms(strengths.reshape(shape), angles.reshape(shape), shares, bins))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _patches(planes: Matrix, levels: Matrix, centres: Matrix, steps: Matrix, side: int) -> Matrix:
    """Sample a square around each centre, bilinearly. Centres and steps are complex numbers."""
    _, height, width = planes.shape
    patches = np.empty((len(centres), side, side), np.float32)
    for n in range(len(centres)):
        plane, step = planes[levels[n]], steps[n]
        for row in range(side):
            start = centres[n] + step * complex((1 - side) / 2, row + (1 - side) / 2)
            for column in range(side):
                x = min(max(start.real + column * step.real, 0.0), width - 1.001)
                y = min(max(start.imag + column * step.imag, 0.0), height - 1.001)
                left, top = (
                    np.uint32(x),
                    np.uint32(y),
                )  # unsigned, so that indexing needs no check of the sign
                right, bottom = left + np.uint32(1), top + np.uint32(1)
                upper = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
                lower = plane[bottom, left] + (x - left) * (plane[bottom, right] - plane[bottom, left])
                patches[n, row, column] = upper + (y - top) * (lower - upper)
    return patches


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _histograms(strengths: Matrix, angles: Matrix, shares: Matrix, bins: int) -> Matrix:
    """Share each gradient out between the two nearest bins. Angles are in bins, and less than twice their number."""
    samples, cells = shares.shape
    counts = np.zeros((len(angles), bins, cells), np.float32)
    for n in range(len(angles)):
        for sample in range(samples):
            low = int(angles[n, sample])
            upper = strengths[n, sample] * (angles[n, sample] - np.float32(low))
            lower = strengths[n, sample] - upper
            low -= bins * (low >= bins)
            high = (low + 1) * (low + 1 < bins)
            for cell in range(cells):
                counts[n, low, cell] += lower * shares[sample, cell]
                counts[n, high, cell] += upper * shares[sample, cell]
    return counts
