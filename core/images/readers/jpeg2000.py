"""Reading JPEG 2000 files with Pillow's OpenJPEG, from the coarsest resolution level that is fine enough."""

import io
import math
import struct
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

import numpy as np
from PIL import Image, Jpeg2KImagePlugin

from likelens.core.errors import TooLarge
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif, exif_in
from likelens.core.images.limits import MAX_MASTER_PIXELS, check_pixels
from likelens.core.images.picture import Picture, View, upright
from likelens.core.images.readers.boxes import boxes
from likelens.core.images.readers.pillow import is_dark, loaded, set_up_pillow
from likelens.core.images.readers.samples import shrink_array
from likelens.core.images.shrink import shrink

_EXIF_UUID = b"JpgTiffExif->JP2"
_COMPONENTS = 42
"""The place in a codestream of the components' depths, which are three bytes apart."""
_MAX_DECODED_PIXELS = 20_000_000


@dataclass
class _Header:
    """What Pillow does not tell of a file."""

    start: int = 0
    """Of the codestream."""
    profile: bytes | None = None
    exif: Exif = Exif()  # noqa: RUF009  (it is frozen)
    tile_pixels: int = 0
    components: bytes = b""
    levels: int = 0


def read(source: BinaryIO, view: View) -> Picture:
    """Decode a JP2 file or a bare codestream."""
    set_up_pillow()
    header = _header_of(source)
    exif, channels, bits = header.exif, len(header.components) // 3, header.components[0] % 128 + 1
    source.seek(0)
    width, height = size = Jpeg2KImagePlugin.Jpeg2KImageFile(source).size
    check_pixels(width, height, MAX_MASTER_PIXELS)
    least_factor = 2 * math.sqrt(width * height / _MAX_DECODED_PIXELS)
    level = min(header.levels, int(math.log2(max(1, least_factor, 0.5 / view.scale(view.box(exif, size))))))
    image, is_deep_colour = _at_level(source, level), bits > 8 and channels > 1
    tile_bytes = 6 * channels * min(header.tile_pixels, width * height) >> 2 * level
    with loaded(image, view, (12 if is_deep_colour else 4) * image.width * image.height + tile_bytes):
        whole = _with_highlights(image, source, header, level) if is_deep_colour else image
        small = shrink(whole, *view.place(exif, image.size))
    if is_deep_colour and is_dark(small):
        import imagecodecs

        with suppress(TooLarge), memory_for(6 * channels * width * height):
            source.seek(0)
            small = shrink_array(imagecodecs.jpeg2k_decode(source.read()), view, exif, bits)
    return upright(small, header.profile, exif, size, "JPEG2000")


def _at_level(source: BinaryIO, level: int) -> Any:
    """Open a resolution level. Pillow's own `reduce` rounds the size, and fails where OpenJPEG has rounded up."""
    source.seek(0)
    image: Any = Jpeg2KImagePlugin.Jpeg2KImageFile(source)
    image._size = -(-image.width >> level), -(-image.height >> level)
    image.tile = [tile._replace(args=(tile.args[0], level, *tile.args[2:])) for tile in image.tile]
    return image


def _with_highlights(image: Image.Image, source: BinaryIO, header: _Header, level: int) -> Image.Image:
    """Mend the brightest values of deep colour, which Pillow rounds to 256 and stores as 0.

    Decoded as if it had 8 bits, the picture is clipped or scaled, and either way tells white from black.
    """
    if (samples := np.array(image)).all():
        return image
    told = bytearray(header.components)
    told[::3] = bytes(each & 128 | 7 for each in told[::3])
    clipped = _at_level(cast(BinaryIO, _Overlaid(source, header.start + _COMPONENTS, bytes(told))), level)
    samples[(samples == 0) & (np.asarray(clipped) > 127)] = 255
    return Image.frombytes(image.mode, image.size, samples.data)


def _header_of(source: BinaryIO) -> _Header:
    header = _Header()
    source.seek(0)
    for kind, start, end in boxes(source) if source.read(1) == b"\0" else ():
        if kind == b"jp2c":
            header.start = header.start or start
        elif kind == b"uuid" and source.read(16) == _EXIF_UUID:
            header.exif = exif_in(source.read(end - source.tell()))
        elif kind == b"jp2h":
            for inner, first, last in boxes(source, start, end):
                if inner == b"colr" and source.read(3)[0] > 1:
                    header.profile = source.read(last - first - 3)
    source.seek(header.start + 2)
    has_offset = False  # with which Pillow decodes only the full size
    while (marker := source.read(2)) not in (b"\xff\x90", b""):  # up to the first tile
        body = source.read(max(0, int.from_bytes(source.read(2)) - 2))
        if marker == b"\xff\x51":
            header.tile_pixels, header.components = math.prod(struct.unpack_from(">II", body, 18)), body[36:]
            has_offset = any(body[10:18])
        elif marker == b"\xff\x52" and not has_offset:
            header.levels = body[5]
    if not header.components:
        raise ValueError("its header cannot be read")
    return header


class _Overlaid(io.RawIOBase):
    """A file that reads as if some of its bytes were others."""

    def __init__(self, source: BinaryIO, start: int, data: bytes) -> None:
        self._source, self._start, self._data = source, start, data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._source.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        at, data = self._start - self._source.tell(), self._source.read(size)
        if -len(self._data) < at < len(data):
            return (data[: max(0, at)] + self._data[max(0, -at) :] + data[at + len(self._data) :])[
                : len(data)
            ]
        return data
