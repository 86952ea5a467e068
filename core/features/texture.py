"""Texture of the grey picture: wavelet energies and gradient statistics."""

import numpy as np
from PIL import Image

from likelens.core.arrays import Indices, Matrix, Vector

SIDE = 128
_LEVELS, _SCALES, _DIRECTIONS, _STRENGTHS, _CELLS = 4, 3, 8, 8, 4
WAVELET = _LEVELS * 3 * 2
GRADIENT_PARTS = (_DIRECTIONS + _STRENGTHS,) * _SCALES
EDGES = _CELLS * _CELLS * _DIRECTIONS


def to_grey(pixels: Image.Image) -> Matrix:
    """Convert to grey, shape (SIDE, SIDE), from 0 to 1."""
    return np.asarray(pixels.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR), np.float32) / 255


def wavelet(grey: Matrix) -> Vector:
    """Compute the square roots of each Haar band's mean magnitude and RMS, finest level first."""
    found = []
    for _ in range(_LEVELS):
        sums, differences = grey[0::2] + grey[1::2], grey[0::2] - grey[1::2]
        bands = np.stack(
            [
                sums[:, 0::2] - sums[:, 1::2],
                differences[:, 0::2] + differences[:, 1::2],
                differences[:, 0::2] - differences[:, 1::2],
            ]
        ).reshape(3, -1)
        found += [np.abs(bands).mean(axis=1), np.sqrt((bands * bands).mean(axis=1))]
        grey = (sums[:, 0::2] + sums[:, 1::2]) / 4
    return np.asarray(np.sqrt(np.concatenate(found) / 2))


def gradients(grey: Matrix) -> tuple[Vector, Vector]:
    """Compute two histograms of gradients, both as square roots of shares.

    The first has, for each of three scales, how the gradient is spread over 8 directions and over 8
    strengths. The second has the middle scale's directions in each cell of a 4 x 4 grid.
    """
    overall, by_cell = [], []
    for _ in range(_SCALES):
        across, down = np.zeros_like(grey), np.zeros_like(grey)
        across[:, 1:-1], down[1:-1] = grey[:, 2:] - grey[:, :-2], grey[2:] - grey[:-2]
        strength = np.sqrt(across * across + down * down)
        direction = np.rint(np.arctan2(down, across) * (_DIRECTIONS / np.pi)).astype(np.intp) % _DIRECTIONS
        cell = np.arange(len(grey)) * _CELLS // len(grey)
        bins = (cell[:, None] * _CELLS + cell) * _DIRECTIONS + direction
        cells = np.bincount(bins.ravel(), strength.ravel(), EDGES)
        octave = np.log2(1 + 180 * strength).astype(np.intp).clip(max=_STRENGTHS - 1)
        overall += [cells.reshape(-1, _DIRECTIONS).sum(axis=0), np.bincount(octave.ravel(), None, _STRENGTHS)]
        by_cell.append(cells)
        rows = grey[0::2] + grey[1::2]
        grey = (rows[:, 0::2] + rows[:, 1::2]) / 4
    return np.concatenate([_root_shares(counts) for counts in overall]), _root_shares(by_cell[1])


def _root_shares(amounts: Vector | Indices) -> Vector:
    return np.asarray(np.sqrt(amounts / max(amounts.sum(), 1e-6)), np.float32)
