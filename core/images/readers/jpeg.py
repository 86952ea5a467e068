"""Reading JPEG files, shrunk by libjpeg as it decodes, also when only their end marker is missing."""

import io
import math
import random
import re
import zlib
from typing import Any, BinaryIO

from PIL import JpegImagePlugin

from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif, read_exif
from likelens.core.images.limits import MAX_MASTER_PIXELS, check_pixels
from likelens.core.images.picture import Picture, View, upright
from likelens.core.images.readers import pillow_memory
from likelens.core.images.readers.pillow import loaded, set_up_pillow
from likelens.core.images.shrink import shrink

_MAX_DRAFT_PIXELS = 64_000_000
_END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\0\xff\xd0-\xd7]")
_NOISE = random.Random(0).randbytes(256).replace(b"\xff", b"")
_FILLER = _NOISE + b"".join(bytes([0xFF, restart]) + _NOISE for restart in range(0xD0, 0xD8))


def read(source: BinaryIO, view: View, exif: Exif | None = None) -> Picture:
    """Decode a JPEG. `exif` overrules its own tags, for one that is embedded in another file."""
    try:
        return _read(source, view, exif)
    except OSError as error:
        if error.errno or not (whole := _with_end_marker(source)):
            raise
    return _read(io.BytesIO(whole), view, exif)


def open_jpeg(source: BinaryIO) -> Any:
    """Read a JPEG's header, without the limit on pixels that Pillow has for all formats alike."""
    set_up_pillow()
    source.seek(0)
    image = JpegImagePlugin.JpegImageFile(source)
    check_pixels(*image.size, MAX_MASTER_PIXELS)
    return image


def _read(source: BinaryIO, view: View, exif: Exif | None) -> Picture:
    with open_jpeg(source) as image:
        size, profile, exif = image.size, image.info.get("icc_profile"), exif or read_exif(image.getexif)
        decoder_bytes = _draft(image, source, View(view.side * 7 // 8, view.crop).scale(view.box(exif, size)))
        with loaded(image, view, decoder_bytes):
            small = shrink(image, *view.place(exif, image.size))
    return upright(small, profile, exif, size, "JPEG")


def _draft(image: Any, source: BinaryIO, scale: float) -> int:
    """Have libjpeg shrink by up to 8, and give the memory that it needs. Pillow rounds down to a power of two."""
    coefficient_bytes = pillow_memory.coefficient_bytes(image)
    least_factor = 2 ** math.ceil(math.log2(max(1, image.width * image.height / _MAX_DRAFT_PIXELS)) / 2)
    factor = max(least_factor, int(1 / scale))
    image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    return coefficient_bytes + pillow_memory.loading_bytes(image, source)


def _with_end_marker(source: BinaryIO) -> bytes | None:
    """Give the file with an end marker after its last scan, unless pixels are missing.

    libjpeg makes up what is missing without an error. But only then does it matter what follows the data.
    """
    with memory_for(2 * source.seek(0, io.SEEK_END)):
        source.seek(0)
        data = source.read()
        data = data[: _end_of_scans(data)].rstrip(b"\xff")
    return data + _END if data and _checksum(data + _END) == _checksum(data + _FILLER + _END) else None


def _end_of_scans(data: bytes) -> int:
    """Find the end of the scan that completes every coefficient of every component, or 0 if there is none."""
    at, lacking, is_progressive = 2, set[tuple[int, int]](), False
    while marker := _MARKER.search(data, at):
        kind, start = marker[0][1], marker.end()
        at = start + int.from_bytes(data[start : start + 2])
        body = data[start + 2 : at]
        if marker[0] == _END or at > len(data):
            break
        if kind in (0xC0, 0xC1, 0xC2):  # the start of the frame
            lacking, is_progressive = {(id, n) for id in body[6::3] for n in range(64)}, kind == 0xC2
        elif kind == 0xDA:  # the start of a scan
            first, last, bit = (body[-3], body[-2], body[-1] % 16) if is_progressive else (0, 63, 0)
            lacking -= {(id, n) for id in body[1:-3:2] for n in range(first, last + 1) if bit == 0}
            if not lacking:
                return following.start() if (following := _MARKER.search(data, at)) else len(data)
    return 0


def _checksum(data: bytes) -> int:
    """Decode at no less than 16 megapixels, if it has that many, and give a checksum of the pixels."""
    with open_jpeg(source := io.BytesIO(data)) as image:
        decoder_bytes = _draft(image, source, min(1, 4_000 / math.sqrt(image.width * image.height)))
        with memory_for(decoder_bytes, 4 * image.width * image.height):
            return zlib.crc32(image.tobytes())
