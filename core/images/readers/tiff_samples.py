"""Decoding one image of a TIFF a band of strips or a row of tiles at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TIFF

from likelens.core.errors import UnreadableImage
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif
from likelens.core.images.limits import MAX_PIXELS
from likelens.core.images.picture import View
from likelens.core.images.readers.samples import (
    BAND_SAMPLES,
    Raster,
    Samples,
    levels_of,
    shrink_array,
    shrink_raster,
    white_of,
)
from likelens.core.images.srgb import count_beyond_0_to_1

_JPEG = (COMPRESSION.JPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)
_ONLY_IN_LIBTIFF = (COMPRESSION.OJPEG, COMPRESSION.CCIRLEW, COMPRESSION.THUNDERSCAN)
_MODES = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.MASK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.PALETTE: "P",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.YCBCR: "YCbCr",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
    PHOTOMETRIC.ITULAB: "LAB",
}


def is_for_libtiff(directory: Any) -> bool:
    """Tell whether Pillow's libtiff must decode an image, whole. It also forgives a fax its bad lines."""
    if directory.compression in _FAX:
        return bool(directory.imagewidth * directory.imagelength <= MAX_PIXELS)
    if directory.compression in _JPEG:
        return bool(directory.shaped[0] > 1)  # a JPEG for each colour
    is_subsampled = directory.photometric == PHOTOMETRIC.YCBCR and directory.is_subsampled
    return directory.compression in _ONLY_IN_LIBTIFF or bool(is_subsampled)


def shrink_directory(directory: Any, view: View, exif: Exif) -> Image.Image:
    """Crop and shrink one image, into a mode that `to_srgb` takes."""
    if directory.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV):
        return _shrink_logarithmic(directory, view, exif)
    raster = _raster_of(directory)
    _split_strips(directory)
    rows, columns = _segment_shape(directory)
    band = rows * max(columns, directory.imagewidth) * directory.samplesperpixel * directory.dtype.itemsize
    with memory_for(2 * band + max(directory.databytecounts), view.shrinking_bytes(raster.size)):
        return shrink_raster(raster, view, exif)


def is_misread_by_pillow(directory: Any) -> bool:
    """Tell whether Pillow would show the samples dark, inverted or scrambled."""
    kind, raster = (directory.dtype.kind, directory.bitspersample), _raster_of(directory)
    if kind[0] in "bu" and kind[1] in (1, 2, 4, 8):
        return False
    if (
        raster.is_inverted
        or directory.shaped[0] > 1
        or kind not in (("u", 16), ("i", 16), ("i", 32), ("f", 32))
    ):
        return True
    _split_strips(directory)
    if kind == ("u", 16):
        return levels_of(raster)[1] < 2**16 - 1
    has_highlights = any(map(count_beyond_0_to_1, raster.bands(0, raster.size[1])))
    return has_highlights and levels_of(raster) == (0, 1)


def _shrink_logarithmic(directory: Any, view: View, exif: Exif) -> Image.Image:
    """Have libtiff turn LogLuv's high dynamic range into RGB, whole."""
    file = directory.parent.filehandle
    with memory_for(file.size + 8 * directory.imagewidth * directory.imagelength):
        file.seek(0)
        return shrink_array(imagecodecs.tiff_decode(file.read(), directory.index, asrgb=True), view, exif)


def _raster_of(directory: Any) -> Raster:
    photometric, channels, bits = directory.photometric, directory.samplesperpixel, directory.bitspersample
    extra, mode = directory.extrasamples, _MODES.get(photometric)
    if mode is None or directory.dtype is None or directory.compression not in TIFF.DECOMPRESSORS:
        kinds = (getattr(each, "name", each) for each in (photometric, directory.compression))
        raise UnreadableImage(
            "A TIFF with the colours {} and the compression {} is not read. Save it as RGB.".format(*kinds)
        )
    size, bands = (directory.imagewidth, directory.imagelength), partial(_bands, directory)
    is_inverted = photometric == PHOTOMETRIC.MINISWHITE
    if mode == "YCbCr" and directory.compression in TIFF.IMAGE_COMPRESSIONS:  # whose decoders convert it
        mode = "RGB"
    elif mode == "CMYK" and channels - len(extra) < 4:  # inks without black
        mode, is_inverted = "RGB" if channels - len(extra) == 3 else "L", True
    white = 255 if isinstance(bits, tuple) else white_of(directory.dtype, bits)
    raster = Raster(size, bands, mode, white, is_inverted=is_inverted)
    if mode not in ("L", "RGB") and directory.dtype.kind == "u":
        raster = replace(raster, white=2**bits - 1)
    if mode == "P":
        colours = np.asarray(directory.colormap).reshape(3, -1).T
        raster = replace(raster, palette=(colours >> 8 if colours.max() > 255 else colours).astype(np.uint8))
    if photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ITULAB):
        top = 255 if directory.dtype.kind == "f" else 2**bits - 1
        unsigned = partial(_unsigned_lab, directory)
        raster = replace(raster, white=top, bands=lambda *rows: map(unsigned, bands(*rows)))
    if channels > Image.getmodebands(mode):
        if extra[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            return replace(raster, alpha="premultiplied")
        if extra[:1] == (EXTRASAMPLE.UNASSALPHA,) or (not extra and (mode, channels) == ("RGB", 4)):
            return replace(raster, alpha="straight")
    return raster


def _unsigned_lab(directory: Any, band: Samples) -> Samples:
    """Shift a and b so that grey is in the middle of their range. Floats are scaled to 8 bits."""
    if directory.photometric == PHOTOMETRIC.ITULAB:  # a spans -85 to 85, and b -75 to 125
        step = (2**directory.bitspersample - 1) / 255
        band[..., 1:3] = (band[..., 1:3] * [170 / 255, 200 / 255] + [43 * step, 53 * step]).round()
        return band
    if band.dtype.kind == "f" and np.max(directory.tags.valueof("SMaxSampleValue", 100)) == 1:
        band[..., 1:3] = (band[..., 1:3] + 0.5) % 1  # ImageMagick's fractions of the integers' range
        return band * 255
    if band.dtype.kind == "f":  # the true values
        band[..., 0] *= 2.55
        band[..., 1:3] += 128
        band[..., 3:] *= 255
        return band
    band = band.view(f"u{band.itemsize}")
    band[..., 1:3] ^= 1 << 8 * band.itemsize - 1
    return band


def _split_strips(directory: Any) -> None:
    """Describe an uncompressed image that has one strip a plane as having short ones, which is the same."""
    planes, depth, height, width, channels = directory.shaped
    rows = max(1, BAND_SAMPLES // (width * channels))
    is_plain = directory.compression == COMPRESSION.NONE and not directory.is_tiled
    if is_plain and len(directory.dataoffsets) == planes and rows < directory.rowsperstrip and depth == 1:
        bits = directory.bitspersample
        row_bytes = -(-width * (sum(bits) if isinstance(bits, tuple) else channels * bits) // 8)
        tops = range(0, height, rows)
        directory.rowsperstrip = rows
        directory.databytecounts = [min(rows, height - top) * row_bytes for top in tops] * planes
        directory.dataoffsets = [start + top * row_bytes for start in directory.dataoffsets for top in tops]


def _segment_shape(directory: Any) -> tuple[int, int]:
    if directory.is_tiled:
        return directory.tilelength, directory.tilewidth
    return min(directory.rowsperstrip, directory.imagelength), directory.imagewidth


def _bands(directory: Any, first: int, last: int) -> Iterator[Samples]:
    planes, depth, height, width, channels = directory.shaped
    rows, columns = _segment_shape(directory)
    across, down = -(-width // columns), -(-height // rows)
    per_plane = across * down * -(-depth // directory.tiledepth)
    band_rows = rows * max(1, BAND_SAMPLES // (rows * width * channels * planes))
    for top in range(first - first % rows, last, band_rows):
        bottom = min(top + band_rows, last)
        band = np.zeros((bottom - top, width, planes, channels), directory.dtype)
        for plane in range(planes):
            for index in range(top // rows * across, -(-bottom // rows) * across):
                y, x = index // across * rows, index % across * columns
                if (segment := _decoded(directory, plane * per_plane + index)) is not None:
                    part = segment[0, : bottom - y, : width - x]
                    band[y - top : y - top + rows, x : x + columns, plane] = part
        yield band.reshape(bottom - top, width, -1)[max(0, first - top) :]


def _decoded(directory: Any, index: int) -> Any:
    """Decode a strip or a tile. None for an empty one, which a sparse file leaves out."""
    file = directory.parent.filehandle
    offset, length = directory.dataoffsets[index], directory.databytecounts[index]
    if not (offset and length):
        return None
    file.seek(offset)
    data = file.read(min(length, max(0, file.size - offset)))
    # Other decoders notice what is missing, and some writers overstate the last length.
    if not data or (len(data) < length and directory.compression in (*TIFF.IMAGE_COMPRESSIONS, *_FAX)):
        raise ValueError("the file ends within its pixels")
    if directory.bitspersample == 24 and directory.predictor == PREDICTOR.FLOATINGPOINT:
        return _predicted_float24(directory, data)
    return directory.decode(data, index, jpegtables=directory.jpegtables, jpegheader=directory.jpegheader)[0]


def _predicted_float24(directory: Any, data: bytes) -> Samples:
    """Decode what tifffile cannot. A row holds differences of bytes, all the highest ones first."""
    columns, channels = _segment_shape(directory)[1], directory.shaped[-1]
    differences = np.frombuffer(TIFF.DECOMPRESSORS[directory.compression](data), np.uint8)
    planes = differences.reshape(-1, 3 * columns, channels).cumsum(1, np.uint8)
    packed = planes.reshape(-1, 3, columns * channels).transpose(0, 2, 1).tobytes()
    return imagecodecs.float24_decode(packed, byteorder=">").reshape(1, -1, columns, channels)
