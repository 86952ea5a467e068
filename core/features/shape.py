"""Zhang and Lu's two shape descriptors, for logos and silhouettes on a plain background.

Neither depends on position, scale or rotation, nor on whether the figure is lighter than its background.
"""

import numpy as np
from PIL import Image

from likelens.core.arrays import Mask, Vector
from likelens.core.layout import Group, Layout

SIDE = 256
HARMONICS = 10
RADIAL_FREQUENCIES, ANGULAR_FREQUENCIES = 4, 9
LAYOUT = Layout(
    "shape/1", (Group("contour", HARMONICS), Group("region", RADIAL_FREQUENCIES * ANGULAR_FREQUENCIES))
)
_RINGS, _SPOKES = 96, 256


def extract(pixels: Image.Image) -> Vector:
    """Compute the Fourier descriptor, then the generic one, as float32. A blank picture gives zeros."""
    from likelens.core.features.silhouette import figure_of

    figure = figure_of(pixels)
    if not figure.any():
        return np.zeros(LAYOUT.width, dtype=np.float32)
    return np.concatenate([fourier_descriptor(figure), generic_fourier_descriptor(figure)], dtype=np.float32)


def fourier_descriptor(figure: Mask) -> Vector:
    """Compute the first harmonics of the outline's distance from its centre, over its mean distance."""
    from likelens.core.features.silhouette import outline_of

    outline = outline_of(figure)
    spectrum = np.abs(np.fft.rfft(np.hypot(*(outline - outline.mean(axis=0)).T)))
    return np.asarray(spectrum[1 : HARMONICS + 1] / max(spectrum[0], 1e-6))


def generic_fourier_descriptor(figure: Mask) -> Vector:
    """Compute the figure's low polar frequencies, radial by angular, over the constant term.

    The constant term itself is replaced by the share of the polar raster that the figure fills.
    """
    from scipy.ndimage import map_coordinates

    rows, columns = np.nonzero(figure)
    centre = rows.mean(), columns.mean()
    radius = np.sqrt(((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2).max()) + 0.5
    radii = (np.arange(_RINGS) + 0.5) * radius / _RINGS
    angles = np.arange(_SPOKES) * 2 * np.pi / _SPOKES
    coordinates = [centre[0] + np.outer(radii, np.sin(angles)), centre[1] + np.outer(radii, np.cos(angles))]
    polar = map_coordinates(figure.astype(np.float64), coordinates, order=1, mode="grid-constant")
    spectrum = np.abs(np.fft.fft(np.fft.rfft(polar)[:, :ANGULAR_FREQUENCIES], axis=0))[:RADIAL_FREQUENCIES]
    return np.asarray(np.r_[polar.mean(), spectrum.ravel()[1:] / max(spectrum[0, 0], 1e-6)])
