"""Colour conversion from any mode and ICC profile to 8-bit sRGB over white."""

import io
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_SIXTEEN_BIT = 65535
_NEARLY_WHITE = 240


def grey_range(mode: str, tiles: Iterable[Image.Image]) -> tuple[float, float] | None:
    """Find the values of black and white in grey of over 8 bits. Returns None for other modes.

    16-bit grey spans its whole range. Other numbers span 0 to 1 if they fit, or else their own range.
    """
    if mode not in ("I", "F"):
        return (0, _SIXTEEN_BIT) if mode.startswith("I;16") else None
    low, high = np.inf, -np.inf
    for tile in tiles:
        values = np.asarray(tile, dtype=np.float32)
        finite = np.isfinite(values)
        low, high = values.min(where=finite, initial=low), values.max(where=finite, initial=high)
    # Resampling leaves display values a little outside 0 to 1.
    return (0, 1) if high <= low or (low >= -0.1 and high <= 1.1) else (low, high)


def resizable(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """Convert to a mode that can be resampled: L, RGB, CMYK, LAB, or La and RGBa with transparency.

    `levels` is the `grey_range` of the whole picture.
    """
    if levels:
        return _deep_grey_to_8_bits(image, *levels)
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


def _deep_grey_to_8_bits(image: Image.Image, low: float, high: float) -> Image.Image:
    values = np.array(image, dtype=np.float32)
    values[~np.isfinite(values)] = low
    values -= low
    values *= 255 / (high - low)
    np.rint(values, out=values)
    return Image.fromarray(values.clip(0, 255, out=values).astype(np.uint8))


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
