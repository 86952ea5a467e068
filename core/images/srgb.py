"""Colour conversion from any mode and ICC profile to 8-bit sRGB over white."""

import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

_SIXTEEN_BIT = 65535
_NEARLY_14_BITS = 2**14 * 7 // 8
_HIGHLIGHT_SHARE = 0.1
_NEARLY_WHITE = 240


def grey_range(mode: str, tiles: Iterable[Image.Image]) -> tuple[float, float] | None:
    """Find the `sample_range` of grey of over 8 bits. Returns None for other modes."""
    return sample_range(map(np.asarray, tiles)) if mode in ("I", "F") or mode.startswith("I;16") else None


def sample_range(parts: Iterable[NDArray[Any]]) -> tuple[float, float]:
    """Find the values of black and white among a picture's samples of over 8 bits.

    16-bit samples span the least of 8, 10 and 12 bits that holds them, since cameras and scanners store fewer bits
    unscaled; but all 16 if they were widened from 8. A dark picture fits 14 bits too, so those must be nearly filled.
    Other numbers span 0 to 1 if all but a few highlights fit, or else their own range.
    """
    low, high, is_16_bit, is_widened, lit, outside = np.inf, -np.inf, False, True, 0, 0
    for values in parts:
        if is_16_bit := values.dtype.str[1:] == "u2":
            if (high := max(high, int(values.max()))) >= 2**14:
                break
            is_widened = is_widened and not ((values % 257).any() and (values % 256).any())
        else:
            values = values.astype(np.float32, copy=False)
            finite = np.isfinite(values)
            low, high = values.min(where=finite, initial=low), values.max(where=finite, initial=high)
            lit += int(np.count_nonzero(finite & (values != 0)))
            outside += count_beyond_0_to_1(values)
    if not is_16_bit:
        return (0, 1) if high <= low or outside <= _HIGHLIGHT_SHARE * lit else (low, high)
    if is_widened or 2**12 <= high < _NEARLY_14_BITS:
        return 0, _SIXTEEN_BIT
    return 0, min(2**n - 1 for n in range(8, 17, 2) if high < 2**n)


def count_beyond_0_to_1(values: NDArray[Any]) -> int:
    """Count the finite values that are further outside 0 to 1 than resampling leaves them."""
    return int(np.count_nonzero(((values < -0.1) | (values > 1.1)) & np.isfinite(values)))


def to_8_bits(samples: NDArray[Any], low: float, high: float) -> NDArray[np.uint8]:
    """Scale samples so that `low` becomes 0 and `high` 255. One that is not finite counts as `low`."""
    values = samples.astype(np.float32)
    if samples.dtype.kind == "f":
        values[~np.isfinite(values)] = low
    values -= low
    values *= 255 / (high - low)
    np.rint(values, out=values)
    return values.clip(0, 255, out=values).astype(np.uint8)


def resizable(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """Convert to a mode that can be resampled: L, RGB, CMYK, LAB, or La and RGBa with transparency.

    `levels` is the `grey_range` of the whole picture.
    """
    if levels:
        return Image.fromarray(to_8_bits(np.asarray(image), *levels))
    grey = image.mode in ("1", "L", "LA")
    if image.has_transparency_data:
        straight, premultiplied = ("LA", "La") if grey else ("RGBA", "RGBa")
        return (image if image.mode == straight else image.convert(straight)).convert(premultiplied)
    if image.mode in ("L", "RGB", "CMYK", "LAB"):
        return image
    return image.convert("L" if grey else "RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Convert a result of `resizable` to sRGB. A profile that is broken or does not fit the mode is ignored."""
    alpha = None
    if image.mode in ("La", "RGBa"):
        straight = image.convert(image.mode.upper())
        image, alpha = straight.convert(straight.mode[:-1]), straight.getchannel("A")
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) and profile else None
    if transform:
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha:
        return _flatten(image, alpha)
    return image


def _flatten(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Composite over white; or over black if that would leave nothing to see, as with a white logo."""
    over_white = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    if np.asarray(over_white).min() >= _NEARLY_WHITE and alpha.getbbox():
        return Image.composite(image, Image.new("RGB", image.size, "black"), alpha)
    return over_white


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Build an ICC transform. Cached: building takes longer than applying, and a camera reuses its profile."""
    try:
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except (OSError, ImageCms.PyCMSError):
        return None
