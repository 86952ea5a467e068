"""Reading JPEG XL files with imagecodecs' libjxl, which decodes them whole and tells nothing of their header."""

import ctypes
import io
from dataclasses import replace
from importlib import import_module
from typing import BinaryIO

import imagecodecs

from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif, exif_in
from likelens.core.images.limits import check_pixels
from likelens.core.images.picture import Picture, Size, View, upright
from likelens.core.images.readers import jpeg
from likelens.core.images.readers.boxes import boxes
from likelens.core.images.readers.samples import shrink_array

_HEAD_BYTES = 16
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_COLOUR_EVENT, _OF_THE_PIXELS = 0x100, 1
"""libjxl's JXL_DEC_COLOR_ENCODING and JXL_COLOR_PROFILE_TARGET_DATA."""


def read(source: BinaryIO, view: View) -> Picture:
    """Decode the first frame. A recompressed JPEG is restored and read as that, with its colour profile."""
    source.seek(0)
    head, exif, is_jpeg = source.read(_HEAD_BYTES), Exif(), False
    for kind, start, end in boxes(source) if head.startswith(b"\0") else ():
        is_jpeg |= kind == b"jbrd"
        if kind in (b"jxlc", b"jxlp") and head.startswith(b"\0"):
            head = source.read(min(end - start, _HEAD_BYTES + 4))[4 if kind == b"jxlp" else 0 :]
        elif kind == b"Exif":
            exif = exif_in(source.read(end - start)[4:])
        elif kind == b"brob" and source.read(4) == b"Exif":
            exif = exif_in(bytes(imagecodecs.brotli_decode(source.read(end - start - 4)))[4:])
    width, height = _size_of(head)
    check_pixels(width, height)
    with memory_for(source.seek(0, io.SEEK_END) + 4 * width * height, 4 * width * height):
        source.seek(0)
        if not is_jpeg:
            samples = imagecodecs.jpegxl_decode(data := source.read(), 0)  # which sets it upright
            if sorted(samples.shape[:2]) != sorted((width, height)):  # channels beyond alpha come first
                samples = samples.transpose(1, 2, 0)[..., : 3 if len(samples) > 2 else 1]
            exif = replace(exif, orientation=1)
            return upright(
                shrink_array(samples, view, exif), _profile_of(data), exif, samples.shape[1::-1], "JXL"
            )
        restored = imagecodecs.jpegxl_decode_jpeg(source.read())  # type: ignore[call-arg]
    return replace(jpeg.read(io.BytesIO(restored), view), format="JXL")


def _profile_of(data: bytes) -> bytes | None:
    """Ask imagecodecs' libjxl for the ICC profile of the pixels that it gives. On Windows it cannot be reached."""
    jxl = ctypes.CDLL(import_module("imagecodecs._jpegxl").__file__)
    if not hasattr(jxl, "JxlDecoderCreate"):
        return None
    jxl.JxlDecoderCreate.restype = ctypes.c_void_p
    decoder, size = ctypes.c_void_p(jxl.JxlDecoderCreate(None)), ctypes.c_size_t()
    try:
        jxl.JxlDecoderSubscribeEvents(decoder, _COLOUR_EVENT)
        jxl.JxlDecoderSetInput(decoder, data, ctypes.c_size_t(len(data)))
        jxl.JxlDecoderProcessInput(decoder)
        jxl.JxlDecoderGetICCProfileSize(decoder, _OF_THE_PIXELS, ctypes.byref(size))
        profile = ctypes.create_string_buffer(size.value)
        failed = jxl.JxlDecoderGetColorAsICCProfile(decoder, _OF_THE_PIXELS, profile, size)
        return None if failed else profile.raw
    finally:
        jxl.JxlDecoderDestroy(decoder)


def _size_of(head: bytes) -> Size:
    """Read the size from the start of a codestream, whose fields are packed from the lowest bit on."""
    rest = int.from_bytes(head[2:], "little")

    def bits(count: int) -> int:
        nonlocal rest
        rest, value = divmod(rest, 1 << count)
        return value

    def length() -> int:
        return 8 * (bits(5) + 1) if is_small else bits((9, 13, 18, 30)[bits(2)]) + 1

    is_small = bits(1)
    height, ratio = length(), bits(3)
    return (height * _RATIOS[ratio - 1][0] // _RATIOS[ratio - 1][1] if ratio else length()), height
