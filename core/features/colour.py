"""Colour in CIELAB: a soft histogram, moments, and where the colours lie."""

from functools import cache

import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix, Vector

SIDE = 48
"""Colour is measured on a square of this many pixels a side."""
GREYS, HUES, SHADES = 8, 12, 6
HISTOGRAM_PARTS = (GREYS, HUES * SHADES)
MOMENTS = 9
LAYOUT_PARTS = (16, 32)

_SRGB_TO_WHITE_SCALED_XYZ = np.array(
    [[0.43395, 0.37621, 0.18984], [0.21267, 0.71515, 0.07218], [0.01776, 0.10948, 0.87276]], np.float32
)
_GREY_CHROMA, _MUTED_CHROMA, _VIVID_CHROMA = 3, 16, 50


def to_lab(pixels: Image.Image) -> Matrix:
    """Convert to CIELAB, shape (3, SIDE * SIDE): L from 0 to 100, then a and b, row by row."""
    rgb = np.asarray(pixels.resize((SIDE, SIDE), Image.Resampling.BOX)).reshape(-1, 3)
    xyz = _SRGB_TO_WHITE_SCALED_XYZ @ _linear_light()[rgb.T]
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def memberships(lab: Matrix) -> Matrix:
    """Assign each pixel softly to colour bins, shape (bins, pixels); a column sums to 1.

    The bins are 8 greys, then 12 hues in 3 lightnesses, muted and vivid. A pixel is shared between
    its neighbouring bins, so a slight change of colour makes only a slight change in the histogram.
    """
    lightness, a, b = lab
    chroma = np.sqrt(a * a + b * b)
    coloured = ((chroma - _GREY_CHROMA) / (_MUTED_CHROMA - _GREY_CHROMA)).clip(0, 1)
    vivid = ((chroma - _MUTED_CHROMA) / (_VIVID_CHROMA - _MUTED_CHROMA)).clip(0, 1)
    greys = soft_bins(lightness * ((GREYS - 1) / 100), GREYS) * (1 - coloured)
    shades = soft_bins((lightness - 20) / 30, 3)[:, None] * np.stack([coloured - vivid, vivid])
    hues = circular_bins(np.arctan2(b, a) / (2 * np.pi), HUES)
    return np.concatenate([greys, (hues[:, None] * shades.reshape(SHADES, -1)).reshape(HUES * SHADES, -1)])


def histogram(shares: Matrix, weights: Vector) -> Vector:
    """Compute the weighted histogram, as square roots so that L2 is the Hellinger distance. `weights` sums to 1."""
    return np.sqrt(shares @ weights)


def moments(lab: Matrix, weights: Vector) -> Vector:
    """Compute Stricker and Orengo's moments of L, a and b, over 100: mean, deviation, cube root of the third
    moment."""
    mean = lab @ weights
    centred = lab - mean[:, None]
    squares = centred * centred
    spread, skew = np.sqrt(squares @ weights), np.cbrt((squares * centred) @ weights)
    return np.asarray(np.concatenate([mean, spread, skew]) / 100)


def layout(lab: Matrix) -> Vector:
    """Average L in each cell of a 4 x 4 grid, then a and b, over 100."""
    return np.asarray(lab.reshape(3, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)).ravel() / 100)


@cache
def uniform_weights() -> Vector:
    """Weight all pixels equally."""
    return np.full(SIDE * SIDE, 1 / SIDE**2, np.float32)


@cache
def centre_weights() -> Vector:
    """Weight pixels by a Gaussian around the middle."""
    bell = np.exp(-0.5 * (np.linspace(-0.5, 0.5, SIDE, dtype=np.float32) / 0.2) ** 2)
    return np.asarray(np.outer(bell, bell).ravel() / bell.sum() ** 2)


def border_contrast(lab: Matrix) -> Vector:
    """Weight pixels from near 0, for the border's median colour, to 1, for one far from it."""
    square = lab.reshape(3, SIDE, SIDE)
    border = np.concatenate([square[:, 0], square[:, -1], square[:, :, 0], square[:, :, -1]], axis=1)
    offsets = lab - np.sort(border, axis=1)[:, 2 * SIDE, None]
    return np.asarray(1.01 - np.exp(np.einsum("ij,ij->j", offsets, offsets) / -100))


def soft_bins(position: Vector, count: int) -> Matrix:
    """Share each position between the two nearest of the bins 0 to count - 1: (count, len(position))."""
    offsets = position.clip(0, count - 1) - np.arange(count, dtype=np.float32)[:, None]
    return np.asarray(np.maximum(1 - np.abs(offsets), 0))


def circular_bins(turns: Vector, count: int) -> Matrix:
    """Bin angles, given in whole turns, as `soft_bins` does; bin 0 lies at angle 0."""
    shares = soft_bins((turns - np.floor(turns)) * count, count + 1)
    shares[0] += shares[count]
    return shares[:count]


@cache
def _linear_light() -> Vector:
    coded = np.arange(256, dtype=np.float32) / 255
    return np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92)
