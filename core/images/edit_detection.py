"""Telling an edited picture from another one that has taken its file's place.

Pictures are compared by their local detail, which changes of tone and colour leave alone.
"""

import io
import math
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.ndimage import gaussian_filter

from likelens.core.arrays import Matrix
from likelens.core.images.fingerprint import planes

_SIDE = 40
"""Thumbnails are compared at the area of a square with this side."""
_MIN_SHIFTED, _MIN_ALIGNED = 0.83, 0.97
"""The least correlation of an edit that moved the pixels, and of one that left them in place."""
_PAPER = 160
"""Seen from afar, nearly all of a page of text is lighter than this."""
_MAX_SAVING_NOISE = 2
"""In 8-bit levels of a fingerprint."""
_ZOOMS = np.geomspace(1, 2, 24)
_TILTS = (0, -2, 2, -4, 4)
_MAX_TILTED_ZOOM = 1.25
_INNER = np.s_[3:-3, 3:-3]


def is_edit(thumbnail: bytes, other: bytes) -> bool:
    """Tell whether two JPEG thumbnails show one picture: retouched, turned, straightened, cropped or framed."""
    before, after = _small_grey(thumbnail), _small_grey(other)
    size = _working_size(before)
    original = _detail(before, size)
    # Two letters or bills on one form differ no more than a photo does from itself with a caption.
    is_page = np.quantile(np.asarray(before.resize(size)), 0.03) > _PAPER
    least = _MIN_ALIGNED if is_page else _MIN_SHIFTED
    for turned in _orientations(after):
        detail = _detail(turned, size)
        if _correlation(original, detail) > least or (
            not is_page and _untouched(original, detail) > _MIN_ALIGNED
        ):
            return True
    return _holds(before, after, least) or _holds(after, before, least)


def is_edit_by_fingerprint(fingerprint: bytes, other: bytes) -> bool:
    """Like `is_edit`, where a thumbnail is gone. Fingerprints are too coarse to follow a crop."""
    before, after = map(Image.fromarray, _luma(fingerprint, other))
    original = _detail(before, before.size)
    return any(
        _correlation(original, _detail(turned, before.size)) > _MIN_ALIGNED for turned in _orientations(after)
    )


def is_saved_again(fingerprint: bytes, other: bytes) -> bool:
    """Tell whether two fingerprints differ by no more than saving a file changes."""
    return bool(np.ptp(_luma(fingerprint, other), axis=0).max() <= _MAX_SAVING_NOISE)


def _small_grey(thumbnail: bytes) -> Image.Image:
    picture = Image.open(io.BytesIO(thumbnail), formats=["JPEG"]).convert("L")
    scale = min(1, 4 * _SIDE / max(picture.size))
    return picture.resize((math.ceil(picture.width * scale), math.ceil(picture.height * scale)))


def _luma(*fingerprints: bytes) -> Matrix:
    return planes(np.array(list(map(list, fingerprints)), np.uint8))[0]


def _holds(whole: Image.Image, part: Image.Image, least: float) -> bool:
    """Tell whether `part` shows a region of `whole`, of half its size or more."""
    size = _working_size(part)
    parts = [_detail(part.rotate(tilt, Image.Resampling.BILINEAR), size)[_INNER] for tilt in _TILTS]
    fit = max(size[0] / whole.width, size[1] / whole.height)
    for zoom in _ZOOMS[fit * _ZOOMS * max(whole.size) < 4 * _SIDE]:
        detail = _detail(whole, (round(whole.width * fit * zoom), round(whole.height * fit * zoom)))
        tried = parts if zoom < _MAX_TILTED_ZOOM else parts[:1]
        if any(_correlation(detail, each) > least for each in tried):
            return True
    return False


def _orientations(picture: Image.Image) -> Iterator[Image.Image]:
    yield picture
    yield from map(picture.transpose, Image.Transpose)


def _working_size(picture: Image.Image) -> tuple[int, int]:
    scale = _SIDE / math.sqrt(picture.width * picture.height)
    return max(8, round(picture.width * scale)), max(8, round(picture.height * scale))


def _detail(picture: Image.Image, size: tuple[int, int]) -> Matrix:
    """Band-pass a picture and even out its contrast, so that a shared outline does not outweigh the texture."""
    grey = np.asarray(picture.resize(size, Image.Resampling.BILINEAR), np.float32)
    detail = gaussian_filter(grey, 0.6) - gaussian_filter(grey, 1.5)
    return np.asarray(detail / np.sqrt(gaussian_filter(detail**2, 1.5) + 0.25))


def _correlation(whole: Matrix, part: Matrix) -> float:
    """The correlation of `part` with the region of `whole` that it fits best."""
    windows = sliding_window_view(whole, part.shape)
    energies = np.einsum("ijkl,ijkl->ij", windows, windows) * np.sum(part**2)
    return float(np.max(np.einsum("ijkl,kl->ij", windows, part) / np.sqrt(energies + 1)))


def _untouched(one: Matrix, other: Matrix) -> float:
    """The correlation without the third of the detail that differs most."""
    has_detail = gaussian_filter(one**2 + other**2, 1.5) > 0.25
    difference = gaussian_filter((one - other) ** 2, 1.5)
    if not has_detail.any():
        return 0
    kept = has_detail & (difference <= np.quantile(difference[has_detail], 2 / 3))
    return _correlation(one * kept, other * kept)
