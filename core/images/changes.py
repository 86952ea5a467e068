"""Telling, without decoding all of it, whether a file now gives other pixels than it did before release 0.3."""

from typing import BinaryIO

from likelens.core.errors import BadInput
from likelens.core.images.decode import open_picture
from likelens.core.images.readers.table import reader_of

_READ_BEFORE = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "AVIF", "HEIC", "TIFF")


def is_newly_read(source: BinaryIO) -> bool:
    """Tell whether a file is in a format that earlier releases took for no picture."""
    try:
        return reader_of(source).name not in _READ_BEFORE
    except BadInput:
        return False


def decodes_differently(source: BinaryIO) -> bool:
    """Tell whether a PNG or TIFF must be read again. If it cannot be told, reading it will say why."""
    try:
        with open_picture(source) as file:
            return bool(file.call(file.reader.function("differs_from_pillow")))
    except Exception:  # Decoders raise all sorts.
        return True
