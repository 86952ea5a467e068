"""Whether two pictures with matching fingerprints are the same everywhere, pixel by pixel.

Resizing and recompression spread a little noise over a whole picture. Another bill of the same layout, or the next
shot of a burst, differs much in a few places. So the pictures are aligned, and the worst small patch decides,
by how much it differs and by how far it has moved.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from likelens.core.arrays import Mask
from likelens.core.images.fingerprint import Planes
from likelens.core.images.placement import local_motion

PAGE_SIDE = 900
"""The shorter side at which to compare pages, so that fine print shows."""

# Chosen on the even rows of the fashion set, FlickrLogos, generated pages and one clip of a face.
# Differences are in 8-bit levels.
_SIGMA, _PATCH = 0.8, 5
_NOISE_FLOOR, _NOISE_FACTOR, _MAX_TYPICAL_ERROR = 2.8, 2.8, 4
"""A patch may differ by the floor, plus the factor times the pair's typical error, plus a share of its contrast."""
_CONTRAST_SHARE = 0.28
_ALIASING_SHARE = 0.5
"""Of a patch's finest detail, which comes out differently once a picture has been tilted or trimmed."""
_MOTION_SIGMA, _MOTION_PATCH, _MOTION_DAMPING = 1.2, 21, 8
_MAX_MOTION, _MISALIGNMENT, _MOTION_SIDE = 0.55, 0.6, 384
"""Pixels by which a part may seem to have moved; more after a tilt or trim, and in a picture beyond that side."""
_ALIGNMENT_SIDES = (32, 64, 160)
_MARGIN = 6
_BACKGROUND_SHARE = 0.6

Affine = NDArray[np.float64]
"""Shape (2, 3): the shift at (y, x, 1), all as shares of the picture's sides, from its centre."""


def same_picture(first: Image.Image, second: Image.Image) -> bool:
    """Compare two pictures at the smaller one's resolution, allowing for turns, mirrors and a slight tilt or trim."""
    small, large = sorted(
        (first.convert("L"), second.convert("L")), key=lambda each: each.width * each.height
    )
    large = _oriented(large, small)
    target, source = _levels(small, small.size), _levels(large, small.size)
    if _patches_agree(target, source, np.ones(target.shape, bool), aliasing=0):
        return True
    shift = _align(small, large)
    reach = np.abs(shift) @ [0.5, 0.5, 1] * target.shape
    top, left = np.ceil(reach).astype(int) + _MARGIN  # beyond which only one of them shows the scene
    shown = np.zeros(target.shape, bool)
    shown[top:-top, left:-left] = True
    aliasing = _ALIASING_SHARE * min(1, reach.max() / 2)
    return bool(shown.any()) and _patches_agree(target, _warped(source, shift, order=3), shown, aliasing)


def is_page(picture: Image.Image) -> bool:
    """Whether a picture is mostly one plain shade, as documents and screenshots are. Its fine print then matters."""
    counts = np.convolve(picture.convert("L").histogram(), np.ones(24))
    return bool(counts.max() > _BACKGROUND_SHARE * picture.width * picture.height)


def _levels(picture: Image.Image, size: tuple[int, int]) -> Planes:
    return np.asarray(picture.resize(size, Image.Resampling.BICUBIC), np.float32)


def _oriented(picture: Image.Image, target: Image.Image) -> Image.Image:
    """The picture in whichever of its 8 orientations is nearest to the target."""
    wanted, tiny = _levels(target, (24, 24)), picture.resize((24, 24), Image.Resampling.BICUBIC)

    def distance(turn: Image.Transpose | None) -> float:
        turned = np.asarray(tiny if turn is None else tiny.transpose(turn))
        return float(np.square(turned - wanted)[4:-4, 4:-4].sum())

    best = min([None, *Image.Transpose], key=distance)
    return picture if best is None else picture.transpose(best)


def _align(target: Image.Image, source: Image.Image) -> Affine:
    """Fit the affine map between two pictures by Gauss-Newton steps, from coarse to fine (Lucas and Kanade)."""
    shift = np.zeros((2, 3))
    for side in _ALIGNMENT_SIDES:
        scale = min(1, side / max(target.size))
        size = max(8, round(target.width * scale)), max(8, round(target.height * scale))
        fixed, moving = (ndimage.gaussian_filter(_levels(each, size), 0.8) for each in (target, source))
        y, x = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in fixed.shape), indexing="ij")
        middle = (np.abs(y) < 0.42) & (np.abs(x) < 0.42)  # clear of the corners that tilting fills in
        slopes = [slope[middle] * n for slope, n in zip(np.gradient(fixed), fixed.shape, strict=True)]
        terms = np.stack([slope * place for slope in slopes for place in (y[middle], x[middle], 1)])
        gram = terms @ terms.T
        solver = np.linalg.solve(gram + (1e-5 * gram.trace() + 1) * np.eye(6), terms)
        for _ in range(8):
            step = solver @ (fixed - _warped(moving, shift, order=1))[middle]
            shift = (shift + step.reshape(2, 3)).clip(-0.25, 0.25)
            if np.abs(step).max() * side < 0.03:
                break
    return shift


def _warped(levels: Planes, shift: Affine, order: int) -> Planes:
    sides = np.array(levels.shape)
    matrix, centre = np.eye(2) + shift[:, :2] * sides[:, None] / sides, (sides - 1) / 2
    offset = centre - matrix @ centre + shift[:, 2] * sides
    return np.asarray(ndimage.affine_transform(levels, matrix, offset, order=order, mode="nearest"))


def _patches_agree(target: Planes, source: Planes, shown: Mask, aliasing: float) -> bool:
    """Whether no patch differs by more than resizing and recompression explain there."""

    def mean(values: Planes) -> Planes:
        return np.asarray(ndimage.uniform_filter(values, _PATCH)[shown].clip(0))

    middle, difference = _mean_and_difference(target, source, shown, _SIGMA)
    error = np.sqrt(mean(np.square(difference)))
    contrast = np.sqrt((mean(np.square(middle)) - np.square(mean(middle))).clip(0))
    typical = np.median(error[contrast > 5] if contrast.max() > 5 else error)
    allowed = (
        _NOISE_FLOOR + _NOISE_FACTOR * min(float(typical), _MAX_TYPICAL_ERROR) + _CONTRAST_SHARE * contrast
    )
    if aliasing:
        allowed += aliasing * np.sqrt(mean(np.square((target + source) / 2 - middle)))
    most_motion = (_MAX_MOTION + _MISALIGNMENT * aliasing) * max(1, max(target.shape) / _MOTION_SIDE)
    return bool((error < allowed).all()) and _largest_motion(target, source, shown) < most_motion


def _largest_motion(target: Planes, source: Planes, shown: Mask) -> float:
    """Estimate by how many pixels any part has moved, as a head does between two frames."""
    if min(target.shape) < 2:
        return 0
    middle, difference = _mean_and_difference(target, source, shown, _MOTION_SIGMA)
    return float(local_motion(middle, difference, shown, _MOTION_PATCH, _MOTION_DAMPING).max())


def _mean_and_difference(target: Planes, source: Planes, shown: Mask, sigma: float) -> tuple[Planes, Planes]:
    """Smooth two pictures, and subtract them. One of them may be softer throughout, which does not count."""
    first, second = (ndimage.gaussian_filter(each, sigma, truncate=2.5) for each in (target, source))
    middle, difference = (first + second) / 2, first - second
    blur = ndimage.laplace(middle)
    softness = np.clip((blur * difference)[shown].sum() / (np.square(blur)[shown].sum() + 1), -1, 1)
    return middle, difference - blur * softness
