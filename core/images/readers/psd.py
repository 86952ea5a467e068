"""Reading the merged picture of Photoshop's PSD and PSB files, a band of rows at a time. Layers are passed over."""

import io
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from likelens.core.errors import UnreadableImage
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import exif_in
from likelens.core.images.limits import MAX_MASTER_PIXELS, check_pixels
from likelens.core.images.picture import Picture, View, upright
from likelens.core.images.readers.samples import BAND_SAMPLES, Bands, Raster, Samples, shrink_raster

_MODES = {0: "L", 1: "L", 2: "P", 3: "RGB", 4: "CMYK", 7: "L", 8: "L", 9: "LAB"}
_SAMPLE_TYPES = {1: "u1", 8: "u1", 16: ">u2", 32: ">f4"}
_PROFILE, _VERSION_INFO, _EXIF = 1039, 1057, 1058
_MAX_SIDE = 300_000


def read(source: BinaryIO, view: View) -> Picture:
    """Decode the picture that Photoshop stores beside the layers."""
    source.seek(4)
    version, channels, height, width, bits, kind = struct.unpack(">H6xHIIHH", source.read(22))
    check_pixels(width, height, MAX_MASTER_PIXELS)
    if (
        kind not in _MODES
        or bits not in _SAMPLE_TYPES
        or not 0 < min(width, height) <= max(width, height) <= _MAX_SIDE
    ):
        raise ValueError("its header cannot be read")
    palette = source.read(_number(source, 4))
    resources = _resources(source)
    if resources.get(_VERSION_INFO, b"")[4:5] == b"\0":
        raise UnreadableImage('The file has only layers. Save it again with "Maximize Compatibility".')
    # A negative number of layers means that the first extra channel is transparency, and not a selection.
    end = _number(source, 4 * version) + source.tell()
    has_layers = end > source.tell() and _number(source, 4 * version) > 0
    mode = _MODES[kind]
    has_alpha = has_layers and _number(source, 2) >= 2**15 and channels > Image.getmodebands(mode)
    source.seek(end)
    bands = _bands_of(source, version, (channels, height, width), bits, Image.getmodebands(mode) + has_alpha)
    white = 1 if bits in (1, 32) else 2**bits - 1
    raster = Raster((width, height), bands, mode, white, "straight" if has_alpha else None, kind in (0, 4))
    if mode == "P":
        raster = replace(raster, palette=np.frombuffer(palette, np.uint8, 768).reshape(3, -1).T)
    exif = replace(exif_in(resources.get(_EXIF, b"")), orientation=1)  # Photoshop turns the pixels
    with memory_for(16 * BAND_SAMPLES, view.shrinking_bytes(raster.size)):
        small = shrink_raster(raster, view, exif)
    return upright(small, None if bits == 32 else resources.get(_PROFILE), exif, raster.size, "PSD")


def _number(source: BinaryIO, length: int) -> int:
    if len(data := source.read(length)) < length:
        raise ValueError("the file ends before its merged picture")
    return int.from_bytes(data)


def _resources(source: BinaryIO) -> dict[int, bytes]:
    """Read the image resources that are used, by their ids."""
    found, end = {}, _number(source, 4) + source.tell()
    while source.tell() + 12 <= end:
        id = _number(source, 6) % 2**16
        source.seek(_number(source, 1) | 1, io.SEEK_CUR)  # the name, padded to an even length
        following = (length := _number(source, 4)) + length % 2 + source.tell()
        if id in (_PROFILE, _VERSION_INFO, _EXIF):
            found[id] = source.read(length)
        source.seek(following)
    source.seek(end)
    return found


def _bands_of(source: BinaryIO, version: int, shape: tuple[int, int, int], bits: int, used: int) -> Bands:
    """Make the function that reads the first `used` channels, which are stored one after the other."""
    channels, height, width = shape
    row_bytes, compression = -(-width * bits // 8), _number(source, 2)
    if compression > 1 or not used <= channels <= 56:
        raise ValueError("its merged picture has an unknown compression or too few channels")
    lengths = np.full(channels * height, row_bytes)
    if compression:
        lengths[:] = np.frombuffer(source.read(2 * version * len(lengths)), f">u{2 * version}", len(lengths))
    starts = (source.tell() + np.append(0, lengths.cumsum())).tolist()
    if starts[used * height] > source.seek(0, io.SEEK_END):
        raise ValueError("the file ends within its pixels")

    def plane(first: int, last: int) -> Samples:
        source.seek(starts[first])
        data = source.read(starts[last] - starts[first])
        data = (
            bytes(imagecodecs.packbits_decode(data, out=(last - first) * row_bytes)) if compression else data
        )
        samples = np.frombuffer(data, _SAMPLE_TYPES[bits]).reshape(last - first, -1)
        if bits == 32:  # linear light
            samples = samples.clip(0, 1) ** (1 / 2.2)
        return np.unpackbits(samples, axis=1, count=width) if bits == 1 else samples

    def bands(first: int, last: int) -> Iterator[Samples]:
        rows = max(1, BAND_SAMPLES // (width * used))
        for top in range(first, last, rows):
            bottom = min(top + rows, last)
            yield np.dstack([plane(at * height + top, at * height + bottom) for at in range(used)])

    return bands
