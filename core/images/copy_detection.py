"""Whether two fingerprints show the same picture, and descriptors by which such fingerprints are found."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.images.fingerprint import LUMA_SIDE, Planes, planes

# Chosen on the even rows of the fashion set; benchmarks/features/copies.py scores the odd rows and other sets.
_ALIGNED_LIMIT, _TILTED_LIMIT = 0.11, 0.06
"""The most that luma may differ, as a share of the picture's detail."""
_TEXTURE_LIMIT, _TEXTURE_NOISE = 0.4, 0.1
_MIN_INNER_TEXTURE = 0.7
"""With less, the middle of a picture says too little to match on."""
_CHROMA_LIMIT = 8
_NOISE = 10
"""Added to a picture's detail, in 8-bit levels, for the noise that any saving leaves."""
_MAX_TILT, _MAX_ZOOM, _MAX_BLUR = 0.2, 0.12, 1.0
_MAX_BRIGHTENING = 3
"""In 8-bit levels. Sharp filters darken ink on white, because their overshoot is clipped."""
_INNER = np.s_[:, 3:-3, 3:-3]
"""Clear of the corners that tilting fills in."""
_FREQUENCIES = 4
_SEARCH_RADIUS = 0.6


def descriptors(fingerprints: NDArray[np.uint8]) -> tuple[Matrix, Vector]:
    """Compute short descriptors that ignore quarter turns and mirrors, and the radius in which a copy's lies.

    Mirroring changes only the signs of a cosine transform, and turning also transposes it.
    """
    luma, chroma = planes(fingerprints)
    basis = _windowed_cosines()
    magnitudes = np.abs(basis @ luma @ basis.T)
    magnitudes[:, 0, 0] /= 8  # Overall brightness is what resizing disturbs most.
    rows, columns = np.triu_indices(_FREQUENCIES, 1)
    above, below = magnitudes[:, rows, columns], magnitudes[:, columns, rows]
    parts = [np.einsum("nii->ni", magnitudes), np.maximum(above, below), np.minimum(above, below)]
    points = np.concatenate([*parts, chroma.mean(axis=(2, 3))], axis=1)
    return points, _SEARCH_RADIUS * _with_noise(_rms(np.diff(luma, axis=1)) + _rms(np.diff(luma, axis=2))) / 2


def are_copies(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Mask:
    """Compare two arrays of fingerprints, row against row.

    Resizing and recompression disturb a picture in proportion to its detail, so the limits scale with that. A
    blank picture has none, and matches nothing here.
    """
    luma, chroma = planes(first)
    other_luma, other_chroma = _best_orientation(luma, *planes(second))
    middle, difference = (luma + other_luma) / 2, luma - other_luma
    down, across = np.gradient(middle, axis=(1, 2))
    gradient, blur = np.sqrt(down * down + across * across), _smooth(middle) - middle
    residual = _residual(difference, [blur, np.ones_like(difference)], [_MAX_BLUR, _MAX_BRIGHTENING])
    aligned = _within(residual, middle, _ALIGNED_LIMIT * _with_noise(_rms(gradient)))

    # To first order, a slight tilt or zoom adds a multiple of these to a picture (Simard's tangent distance).
    x = np.arange(LUMA_SIDE, dtype=np.float32) - (LUMA_SIDE - 1) / 2
    y = x[:, None]
    tangents = [_smooth(tangent)[_INNER] for tangent in (blur, x * down, y * across, x * across + y * down)]
    residual = _residual(_smooth(difference)[_INNER], tangents, [_MAX_BLUR, _MAX_TILT, _MAX_TILT, _MAX_ZOOM])
    inner = _smooth(middle)[_INNER]
    tilted = _within(residual, inner, _TILTED_LIMIT * _rms(gradient[_INNER])) & (
        _texture(inner) > _MIN_INNER_TEXTURE
    )

    colour_difference = np.abs(chroma - other_chroma).max(axis=(1, 2, 3))
    # Tilting and trimming also move the colours, which shows as much as they vary.
    moved_colour = _CHROMA_LIMIT + (chroma + other_chroma).std(axis=(2, 3)).max(axis=1) / 4
    return np.asarray(
        (aligned & (colour_difference <= _CHROMA_LIMIT)) | (tilted & (colour_difference <= moved_colour))
    )


def distances(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Vector:
    """Measure how far two arrays of fingerprints differ in their texture, row against row, to rank look-alikes."""
    luma, _ = planes(first)
    return _texture(luma - _best_orientation(luma, *planes(second))[0])


def _within(residual: Planes, picture: Planes, limit: Vector) -> Mask:
    """Whether the residual is small, both overall and in its texture."""
    return np.asarray(
        (_rms(residual) < limit) & (_texture(residual) < _TEXTURE_LIMIT * _texture(picture) + _TEXTURE_NOISE)
    )


def _texture(squares: Planes) -> Vector:
    """The RMS mixed second difference, which ignores whole rows and columns.

    It separates pages and screenshots that share a layout.
    """
    return _rms(np.diff(np.diff(squares, axis=1), axis=2))


def _best_orientation(target: Planes, luma: Planes, chroma: Planes) -> tuple[Planes, Planes]:
    """Each picture in whichever of its 8 orientations agrees best with its target."""
    agreement = [
        np.einsum("nij,nij->n", (target - 128)[_INNER], oriented[_INNER]) for oriented in _orientations(luma)
    ]
    best = np.argmax(agreement, axis=0)
    results = np.empty_like(luma), np.empty_like(chroma)
    for result, source in zip(results, (luma, chroma), strict=True):
        for number, oriented in enumerate(_orientations(source)):
            result[best == number] = oriented[best == number]
    return results


def _orientations(squares: Planes) -> list[Planes]:
    both = (squares, squares.swapaxes(-1, -2))
    return [square[..., ::down, ::across] for square in both for down in (1, -1) for across in (1, -1)]


def _residual(difference: Planes, tangents: list[Planes], bounds: list[float]) -> Planes:
    """What remains of each difference after a least-squares fit with bounded amounts of the tangents."""
    terms = np.stack(tangents, axis=1).reshape(len(difference), len(tangents), -1)
    flat = difference.reshape(len(difference), -1, 1)
    gram = terms @ terms.swapaxes(1, 2)
    ridge = (1e-4 * np.einsum("nii->n", gram) + 1e-6)[:, None, None] * np.eye(len(tangents), dtype=np.float32)
    bound = np.array(bounds, np.float32)[:, None]
    amounts = np.linalg.solve(gram + ridge, terms @ flat).clip(-bound, bound)
    return np.reshape(flat - terms.swapaxes(1, 2) @ amounts, difference.shape)


def _with_noise(detail: Vector) -> Vector:
    """Add an allowance for noise. A faint picture gets less, or all sparse pages would pass for one another."""
    return detail + np.minimum(detail / 2, _NOISE)


def _rms(squares: Planes) -> Vector:
    return np.asarray(
        np.sqrt(np.einsum("nij,nij->n", squares, squares) / (squares.shape[1] * squares.shape[2]))
    )


def _smooth(squares: Planes) -> Planes:
    return _smoothing() @ squares @ _smoothing()


@cache
def _smoothing() -> Planes:
    """Weights 1, 2, 1 along one axis, with the edge repeated."""
    mixing = np.eye(LUMA_SIDE, k=-1) + np.eye(LUMA_SIDE, k=1)
    return np.asarray((mixing + np.diag(4 - mixing.sum(axis=1))) / 4, np.float32)


@cache
def _windowed_cosines() -> Planes:
    """Shape (frequencies, LUMA_SIDE). The window damps the border; only row 0 responds to brightness."""
    angles = np.pi * (np.arange(LUMA_SIDE) + 0.5) / LUMA_SIDE
    window = np.sin(angles) ** 2 / (LUMA_SIDE / 2)
    cosines = np.cos(np.arange(_FREQUENCIES)[:, None] * angles)
    cosines[1:] -= (cosines[1:] @ window)[:, None]
    cosines /= np.sqrt(cosines**2 @ window)[:, None]
    return np.asarray(cosines * window, np.float32)
