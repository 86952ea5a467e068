"""Telling an edited picture from another one that has taken its file's place.

An edit holds the very same detail, moved as a whole, in other tones, and perhaps painted over in places. Another
shot of the same subject fits as well from afar, but once the two are aligned it differs a little everywhere.
"""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, maximum_filter, minimum_filter, uniform_filter

from likelens.core.arrays import Mask, Matrix
from likelens.core.images import copy_confirmation
from likelens.core.images.fingerprint import planes
from likelens.core.images.placement import (
    aligned,
    correlation,
    detail,
    local_motion,
    orientations,
    placements,
)

# Chosen with `python -m benchmarks.features.edits --tuning`. Energies are in squared 8-bit levels.
_PHOTO_SIDE, _PAGE_SIDE = 200, 320
_COARSE, _FINE = (1.4, 3), (0.8, 2)
"""Bands of detail. The finest is left out, as it is mostly JPEG's noise."""
_NOISE_ENERGY, _FAINT_ENERGY = 4, 10
_MAX_DISAGREEMENT = 0.012
_PATCH, _MAX_MOTION = 17, 0.36
"""In pixels."""
_MIN_UNTOUCHED = 0.5
_MAX_PAPER, _MAX_INK = 16, 95
"""Seen from afar, most of a page of text, and nearly all of it, is within so many levels of its paper."""
_MIN_PAGE_SIDE = 200
_MAX_SAVING_NOISE = 2
"""In 8-bit levels of a fingerprint."""
_MIN_FINGERPRINT_CORRELATION = 0.995


def is_edit(thumbnail: bytes, other: bytes) -> bool:
    """Tell whether two JPEG thumbnails show one picture: retouched, turned, straightened, cropped or framed."""
    before, after = _grey(thumbnail), _grey(other)
    # Two letters or bills on one form differ less than a photo does from itself with a caption.
    is_page = max(before.size) >= _MIN_PAGE_SIDE and _is_page(np.asarray(before.resize((40, 40))))
    for placement in placements(before.convert("F"), after.convert("F")):
        pair = aligned(placement, _PAGE_SIDE if is_page else _PHOTO_SIDE)
        if _agree(*pair) and not (is_page and _painted_over(*_energies(*pair, _FINE), pair[2]).any()):
            return True
    return False


def is_edit_by_fingerprint(fingerprint: bytes, other: bytes) -> bool:
    """Like `is_edit`, where a thumbnail is gone. Fingerprints are too coarse to follow a crop, or to read a page."""
    before, after = _luma(fingerprint, other)
    fits = (
        correlation(detail(before), detail(np.asarray(each))) for each in orientations(Image.fromarray(after))
    )
    return not _is_page(before) and max(fits) > _MIN_FINGERPRINT_CORRELATION


def is_saved_again(fingerprint: bytes, other: bytes, thumbnail: bytes | None, other_thumbnail: bytes) -> bool:
    """Tell whether two pictures differ by no more than saving a file changes. The first may have lost its thumbnail."""
    luma = _luma(fingerprint, other)
    if np.ptp(luma, axis=0).max() > _MAX_SAVING_NOISE:
        return False
    if thumbnail is None:
        return fingerprint == other or not _is_page(luma[0])
    return copy_confirmation.same_picture(_grey(thumbnail), _grey(other_thumbnail))


def _agree(one: Matrix, other: Matrix, shown: Mask) -> bool:
    """Tell whether the shared detail correlates fully and lies in place, but for what is painted over."""
    first, second, shared = _energies(one, other, shown, _COARSE)
    untouched = shown & ~maximum_filter(_painted_over(first, second, shared, shown), 9)
    weights = np.minimum(first, second) / (np.minimum(first, second) + _NOISE_ENERGY)
    if weights[untouched].sum() <= max(5, _MIN_UNTOUCHED * weights[shown].sum()):
        return False
    energy = np.sqrt(first * second)
    disagreement = (energy - shared) / (energy + _NOISE_ENERGY)
    is_close = np.average(disagreement[untouched], weights=weights[untouched]) < _MAX_DISAGREEMENT
    return bool(is_close) and _stays_in_place(one, other, untouched & minimum_filter(shown, 5))


def _stays_in_place(one: Matrix, other: Matrix, shown: Mask) -> bool:
    """Tell whether hardly any part has moved against the rest, as the parts of a subject do between two shots."""
    first, second = (gaussian_filter(each, 1) - gaussian_filter(each, 2.5) for each in (one, other))
    own, others = (uniform_filter(each**2 * shown, _PATCH).clip(0) + 1 for each in (first, second))
    second *= np.sqrt(own / others)
    motion = local_motion((first + second) / 2, first - second, shown, _PATCH, damping=1)
    return bool(20 * np.count_nonzero(motion > _MAX_MOTION) < motion.size)


def _energies(
    one: Matrix, other: Matrix, shown: Mask, band: tuple[float, float]
) -> tuple[Matrix, Matrix, Matrix]:
    """Compute the local energy of each picture's detail, and that which they share.

    Only what is `shown` counts, or a frame around one of them would bleed in.
    """
    covers = [gaussian_filter(shown.astype(np.float32), sigma) + 1e-6 for sigma in band]
    first, second = (
        shown
        * np.subtract(*(gaussian_filter(each * shown, s) / c for s, c in zip(band, covers, strict=True)))
        for each in (one, other)
    )
    return gaussian_filter(first**2, 2), gaussian_filter(second**2, 2), gaussian_filter(first * second, 2)


def _painted_over(first: Matrix, second: Matrix, shared: Matrix, shown: Mask) -> Mask:
    """Find where the pictures share less than half of their detail."""
    mean = (first + second) / 2
    return shown & (mean - shared > (mean + _FAINT_ENERGY) / 2)


def _is_page(small: Matrix) -> bool:
    return bool((np.quantile(np.abs(small - np.median(small)), [0.6, 0.97]) < (_MAX_PAPER, _MAX_INK)).all())


def _grey(thumbnail: bytes) -> Image.Image:
    return Image.open(io.BytesIO(thumbnail), formats=["JPEG"]).convert("L")


def _luma(*fingerprints: bytes) -> Matrix:
    return planes(np.array(list(map(list, fingerprints)), np.uint8))[0]
