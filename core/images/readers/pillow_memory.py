"""The memory that Pillow needs to decode a picture, as its header tells. The figures are measured peaks."""

import math
import os
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageMode
from PIL.ExifTags import Base

_WEBP_BYTES_PER_PIXEL = 16
_BYTES_PER_LINE = 24
"""For each row and each column: pointers and line buffers, which count in a picture that is one pixel wide."""
_HEAD_BYTES = 2**16


def opening_bytes(source: BinaryIO) -> int:
    """Estimate what is needed before Pillow has opened a file: WebP, AVIF and HEIC are read whole."""
    size = source.seek(0, os.SEEK_END)
    source.seek(0)
    head = source.read(30)
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":  # whose canvases are also allocated on opening
        return 2 * size + _WEBP_BYTES_PER_PIXEL * webp_pixels(head)
    is_picture = head[8:12] == b"avif" or head[8:10] == b"he" or head[8:12] in (b"avis", b"mif1", b"msf1")
    return 2 * size if head[4:8] == b"ftyp" and is_picture else 0


def coefficient_bytes(jpeg: Any) -> int:
    """Count what a JPEG of several scans keeps at full size however much it is shrunk. Call it right after opening."""
    one_scan = b"\xff\xda\0" + bytes([6 + 2 * jpeg.layers])
    jpeg.fp.seek(-2 - one_scan[-1], os.SEEK_CUR)
    if jpeg.fp.read(4) == one_scan and not jpeg.info.get("progressive"):
        return 0
    samples = [across * down for _, across, down, _ in jpeg.layer]
    return int(2 * jpeg.width * jpeg.height * sum(samples) // max([*samples, 1]))


def loading_bytes(image: Image.Image, source: BinaryIO) -> int:
    """Estimate what loading an opened picture adds to `opening_bytes`."""
    mode, pixels = ImageMode.getmode(image.mode), image.width * image.height
    stored = pixels * (4 if len(mode.bands) > 1 else np.dtype(mode.typestr).itemsize)
    if image.format == "WEBP":
        return 0
    if image.format in ("AVIF", "HEIF"):
        has_alpha = "A" in mode.bands
        samples, is_deep = _coded_samples(image, source)
        return round(pixels * (7 + has_alpha + 1.8 * (samples + has_alpha) * (1 + is_deep)))
    if image.format == "TIFF":
        stored += _tiff_bytes(image, stored)
    if image.format == "GIF":  # the background that the next frame would start from
        stored *= 2
    if image.format == "BMP" and image.info.get("compression") in (1, 2):  # run lengths are unpacked whole
        stored *= 4
    return stored + _BYTES_PER_LINE * (image.width + image.height)


def webp_pixels(head: bytes) -> int:
    """Read the size from the first chunk of a lossy, a lossless or an extended WebP."""
    start, bits, stride, least = {b"VP8 ": (26, 14, 16, 0), b"VP8L": (21, 14, 14, 1)}.get(
        head[12:16], (24, 24, 24, 1)
    )
    packed = int.from_bytes(head[start:], "little")
    return math.prod((packed >> shift) % (1 << bits) + least for shift in (0, stride))


def _coded_samples(image: Image.Image, source: BinaryIO) -> tuple[float, bool]:
    """Find how many samples a pixel of an AVIF or HEIC has, and whether they have over 8 bits."""
    if image.format == "HEIF":
        return {420: 1.5, 422: 2}.get(image.info.get("chroma", 0), 3), image.info.get("bit_depth", 16) > 8
    source.seek(0)
    flags = [box[2] for box in source.read(_HEAD_BYTES).split(b"av1C")[1:] if len(box) > 2] or [0x40]
    return 1.5 if all(each & 0x04 for each in flags) else 3, any(each & 0x40 for each in flags)


def _tiff_bytes(image: Any, stored: int) -> int:
    """Count libtiff's buffers for one strip or tile, packed and unpacked, and the copy that turning makes."""
    tags = image.tag_v2
    turned = stored if tags.get(Base.Orientation, 1) != 1 else 0
    if not image.use_load_libtiff:
        return turned
    width, height = tags[Base.ImageWidth], tags[Base.ImageLength]
    rows = tags.get(Base.TileLength) or min(tags.get(Base.RowsPerStrip) or height, height)
    bits = max(tags.get(Base.BitsPerSample, (1,))) * tags.get(Base.SamplesPerPixel, 1)
    if tags.get(Base.PhotometricInterpretation) == 6:  # YCbCr is converted in a second buffer
        bits += 32
    packed = sum(tags.get(Base.TileByteCounts) or tags.get(Base.StripByteCounts) or ())
    return int(turned + packed + tags.get(Base.TileWidth, width) * rows * bits // 8)
