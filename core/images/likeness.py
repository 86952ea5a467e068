"""Whether two fingerprints show the same picture, and keys that bring such fingerprints together."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.images.fingerprint import LUMA_SIDE, Planes, planes

# Chosen on the even rows of the fashion set; benchmarks/copies.py scores the odd rows and other sets.
_STRAIGHT_LIMIT, _TILTED_LIMIT = 0.11, 0.06
"""The most that luma may differ, as a share of the picture's detail."""
_GRAIN_LIMIT, _GRAIN_NOISE = 0.4, 0.1
_LEAST_INNER_GRAIN = 0.7
"""With less, the middle of a picture says too little to match on."""
_CHROMA_LIMIT = 8
_NOISE = 10
"""Added to a picture's detail, in 8-bit levels, for the noise that any saving leaves."""
_MOST_TILT, _MOST_ZOOM, _MOST_BLUR = 0.2, 0.12, 1.0
_MOST_BRIGHTENING = 3
"""In 8-bit levels. Sharp filters darken ink on white, because their overshoot is clipped."""
_INNER = np.s_[:, 3:-3, 3:-3]
"""Clear of the corners that tilting fills in."""
_FREQUENCIES = 4
_KEY_REACH = 0.6


def descriptors(fingerprints: NDArray[np.uint8]) -> tuple[Matrix, Vector]:
    """Short rows that quarter turns and mirrors leave unchanged, and how far from each a copy's can lie.

    Mirroring changes only the signs of a cosine transform, and turning also transposes it.
    """
    luma, chroma = planes(fingerprints)
    basis = _windowed_cosines()
    sizes = np.abs(basis @ luma @ basis.T)
    sizes[:, 0, 0] /= 8  # Overall brightness is what resizing disturbs most.
    rows, columns = np.triu_indices(_FREQUENCIES, 1)
    above, below = sizes[:, rows, columns], sizes[:, columns, rows]
    parts = [np.einsum("nii->ni", sizes), np.maximum(above, below), np.minimum(above, below)]
    keys = np.concatenate([*parts, chroma.mean(axis=(2, 3))], axis=1)
    return keys, _KEY_REACH * _with_noise(_rms(np.diff(luma, axis=1)) + _rms(np.diff(luma, axis=2))) / 2


def are_copies(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> Mask:
    """Compare two arrays of fingerprints, row against row.

    Resizing and saving disturb a picture in proportion to its detail, so that is the yardstick. A blank
    picture has none, and matches nothing here.
    """
    luma, chroma = planes(first)
    other_luma, other_chroma = _turned_to_match(luma, *planes(second))
    middle, gap = (luma + other_luma) / 2, luma - other_luma
    down, across = np.gradient(middle, axis=(1, 2))
    slope, blur = np.sqrt(down * down + across * across), _smooth(middle) - middle
    left = _unexplained(gap, [blur, np.ones_like(gap)], [_MOST_BLUR, _MOST_BRIGHTENING])
    straight = _within(left, middle, _STRAIGHT_LIMIT * _with_noise(_rms(slope)))

    # To first order, a slight tilt or zoom adds a multiple of these to a picture (Simard's tangent distance).
    x = np.arange(LUMA_SIDE, dtype=np.float32) - (LUMA_SIDE - 1) / 2
    y = x[:, None]
    changes = [_smooth(change)[_INNER] for change in (blur, x * down, y * across, x * across + y * down)]
    left = _unexplained(_smooth(gap)[_INNER], changes, [_MOST_BLUR, _MOST_TILT, _MOST_TILT, _MOST_ZOOM])
    inner = _smooth(middle)[_INNER]
    tilted = _within(left, inner, _TILTED_LIMIT * _rms(slope[_INNER])) & (_grain(inner) > _LEAST_INNER_GRAIN)

    colour_gap = np.abs(chroma - other_chroma).max(axis=(1, 2, 3))
    # Tilting and trimming also move the colours, which shows as much as they vary.
    moved_colour = _CHROMA_LIMIT + (chroma + other_chroma).std(axis=(2, 3)).max(axis=1) / 4
    return np.asarray((straight & (colour_gap <= _CHROMA_LIMIT)) | (tilted & (colour_gap <= moved_colour)))


def _within(left: Planes, picture: Planes, limit: Vector) -> Mask:
    """Whether the difference that is left is small, both in all and in its grain."""
    return np.asarray((_rms(left) < limit) & (_grain(left) < _GRAIN_LIMIT * _grain(picture) + _GRAIN_NOISE))


def _grain(squares: Planes) -> Vector:
    """Detail that is blind to whole rows and columns. It parts pages and screenshots that share a layout."""
    return _rms(np.diff(np.diff(squares, axis=1), axis=2))


def _turned_to_match(target: Planes, luma: Planes, chroma: Planes) -> tuple[Planes, Planes]:
    """Each picture in whichever of its 8 orientations agrees best with its target."""
    agreement = [
        np.einsum("nij,nij->n", (target - 128)[_INNER], turned[_INNER]) for turned in _orientations(luma)
    ]
    best = np.argmax(agreement, axis=0)
    results = np.empty_like(luma), np.empty_like(chroma)
    for result, source in zip(results, (luma, chroma), strict=True):
        for number, turned in enumerate(_orientations(source)):
            result[best == number] = turned[best == number]
    return results


def _orientations(squares: Planes) -> list[Planes]:
    both = (squares, squares.swapaxes(-1, -2))
    return [square[..., ::down, ::across] for square in both for down in (1, -1) for across in (1, -1)]


def _unexplained(gap: Planes, changes: list[Planes], most: list[float]) -> Planes:
    """What is left of each gap, once it is fitted with bounded amounts of the changes."""
    terms = np.stack(changes, axis=1).reshape(len(gap), len(changes), -1)
    flat = gap.reshape(len(gap), -1, 1)
    gram = terms @ terms.swapaxes(1, 2)
    ridge = (1e-4 * np.einsum("nii->n", gram) + 1e-6)[:, None, None] * np.eye(len(changes), dtype=np.float32)
    bound = np.array(most, np.float32)[:, None]
    amounts = np.linalg.solve(gram + ridge, terms @ flat).clip(-bound, bound)
    return np.reshape(flat - terms.swapaxes(1, 2) @ amounts, gap.shape)


def _with_noise(detail: Vector) -> Vector:
    """A faint picture gets less allowance, or all sparse pages would pass for one another."""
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
    """Shape (frequencies, LUMA_SIDE). The window mutes the border; only row 0 feels brightness."""
    angles = np.pi * (np.arange(LUMA_SIDE) + 0.5) / LUMA_SIDE
    window = np.sin(angles) ** 2 / (LUMA_SIDE / 2)
    cosines = np.cos(np.arange(_FREQUENCIES)[:, None] * angles)
    cosines[1:] -= (cosines[1:] @ window)[:, None]
    cosines /= np.sqrt(cosines**2 @ window)[:, None]
    return np.asarray(cosines * window, np.float32)
