"""Shrinking a picture that arrives as bands of rows of raw samples, of any depth, with one band in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from likelens.core.images.exif import Exif
from likelens.core.images.picture import Size, View
from likelens.core.images.shrink import Box, block_of, shrink_tiles
from likelens.core.images.srgb import sample_range, to_8_bits

Samples = NDArray[Any]
"""Rows, columns, channels."""
Bands = Callable[[int, int], Iterator[Samples]]
"""Gives the rows from a first to before a last, in bands of the picture's whole width."""

BAND_SAMPLES = 2**21
"""A size of band that is large enough to be quick."""
_PAPER = {"CMYK": (0, 0, 0, 0), "LAB": (255, 128, 128), "YCbCr": (255, 128, 128)}


@dataclass(frozen=True)
class Raster:
    """A picture's samples, and what they mean."""

    size: Size
    bands: Bands
    mode: str
    """Pillow's name for the first channels: L, P, RGB, CMYK, YCbCr, or LAB with unsigned a and b."""
    white: float | None
    """The highest value of a sample. None if the samples themselves must tell."""
    alpha: Literal["straight", "premultiplied"] | None = None
    """What the next channel is. Any further ones are left out."""
    is_inverted: bool = False
    palette: NDArray[np.uint8] | None = None


def shrink_raster(raster: Raster, view: View, exif: Exif) -> Image.Image:
    """Crop and shrink, into a mode that `to_srgb` takes."""
    box, size = view.place(exif, raster.size)
    levels = levels_of(raster)
    bands = _in_whole_blocks(raster.bands(box[1], box[3]), box, block_of(box, size)[1])
    return shrink_tiles(((box[0], top, _to_image(raster, rows, levels)) for top, rows in bands), box, size)


def levels_of(raster: Raster) -> tuple[float, float]:
    """Find the values of black and white, which may take a pass over the samples."""
    if raster.white:
        return 0, raster.white
    return sample_range(
        band[..., : Image.getmodebands(raster.mode)] for band in raster.bands(0, raster.size[1])
    )


def shrink_array(samples: Samples, view: View, exif: Exif, bits: int | None = None) -> Image.Image:
    """Crop and shrink a whole picture in grey or RGB, with or without alpha."""
    height, width, channels = (samples := np.atleast_3d(samples)).shape

    def bands(first: int, last: int) -> Iterator[Samples]:
        rows = max(1, BAND_SAMPLES // samples[0].size)
        return (samples[top : min(top + rows, last)] for top in range(first, last, rows))

    white = white_of(samples.dtype, bits or 8 * samples.itemsize)
    mode, alpha = "RGB" if channels > 2 else "L", channels in (2, 4)
    return shrink_raster(
        Raster((width, height), bands, mode, white, "straight" if alpha else None), view, exif
    )


def white_of(dtype: np.dtype[Any], bits: int) -> int | None:
    """Give the highest value of samples that are known to use their whole range."""
    return 2**bits - 1 if dtype.kind in "bu" and bits < 16 else None


def _in_whole_blocks(bands: Iterator[Samples], box: Box, block_rows: int) -> Iterator[tuple[int, Samples]]:
    """Cut the box's columns from bands, and regroup them into multiples of a block, each with its top edge."""
    top, rest = box[1], None
    for band in bands:
        step = block_rows * max(1, BAND_SAMPLES // (band[0].size * block_rows))
        band = band[:, box[0] : box[2]]
        if rest is not None:
            lacking = step - len(rest)
            rest, band = np.concatenate([rest, band[:lacking]]), band[lacking:]
            if len(rest) < step:
                continue
            yield top, rest
            top += step
        while len(band) >= step:
            yield top, band[:step]
            top, band = top + step, band[step:]
        rest = band.copy() if len(band) else None
    if rest is not None:
        yield top, rest


def _to_image(raster: Raster, samples: Samples, levels: tuple[float, float]) -> Image.Image:
    mode, count = raster.mode, Image.getmodebands(raster.mode)
    if raster.palette is None:
        colours = _scaled(samples[..., :count], *levels)
    else:
        mode, colours = "RGB", raster.palette.take(samples[..., 0].astype(np.uint16), axis=0, mode="clip")
    if raster.is_inverted:
        colours = 255 - colours
    if raster.alpha:
        opaque = raster.white or (1 if samples.dtype.kind == "f" and levels[1] < 2 else levels[1])
        alpha = _scaled(samples[..., count : count + 1], 0, opaque)
        if mode in _PAPER:  # Pillow has no such modes with alpha
            paper, cover = np.array(_PAPER[mode], np.float32), alpha / np.float32(255)
            painted = colours * cover if raster.alpha == "straight" else colours
            colours = to_8_bits(painted + paper * (1 - cover), 0, 255)
        else:
            mode += "A" if raster.alpha == "straight" else "a"
            colours = np.concatenate([colours, alpha], axis=2)
    if mode == "LAB":  # whose a and b Pillow takes signed
        colours = colours ^ np.array([0, 128, 128], np.uint8)
    image = Image.frombytes(mode, colours.shape[1::-1], np.ascontiguousarray(colours).data)
    resizable = {"LA": "La", "RGBA": "RGBa", "YCbCr": "RGB"}.get(mode)
    return image.convert(resizable) if resizable else image


def _scaled(samples: Samples, low: float, high: float) -> NDArray[np.uint8]:
    if samples.dtype == np.bool_:
        return samples.view(np.uint8) * np.uint8(255)
    if (low, high) == (0, 255) and samples.dtype == np.uint8:
        return samples
    if (low, high) == (0, 65535) and samples.dtype.kind == "u" and samples.shape[2] > 1:
        return (samples >> 8).astype(np.uint8)  # as Pillow reads 16-bit colour
    return to_8_bits(samples, low, high)
