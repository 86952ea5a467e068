"""Telling whether other programs read a file as it looks: torchvision and its like call Pillow's `convert("RGB")`."""

import io
from typing import BinaryIO

import numpy as np
from PIL import Image

from likelens.core.images.budget import memory_for
from likelens.core.images.decode import decode
from likelens.core.images.exif import read_exif
from likelens.core.images.readers.pillow import set_up_pillow
from likelens.core.images.readers.pillow_memory import opening_bytes

_PILLOWS_MOST_PIXELS = 178_956_970
_SIDE = 128
_GRID = (16, 16)
_TOLERANCE = 10
"""Of 255, for a cell of the grid. Two ways of shrinking a picture differ by less."""


def is_misread_plainly(source: BinaryIO) -> bool:
    """Tell whether `convert("RGB")` fails on a JPEG, PNG, BMP or WebP file, or gives another picture than `decode`.

    It ignores the orientation, transparency and colour profiles, and clips or darkens 16-bit samples.
    """
    source.seek(-2, io.SEEK_END)
    has_end_marker = source.read() == b"\xff\xd9"
    try:
        with memory_for(opening_bytes(source)):
            image = Image.open(source, formats=set_up_pillow())
        if (pixels := image.width * image.height) > _PILLOWS_MOST_PIXELS:
            return True
        is_jpeg = image.format in ("JPEG", "MPO")
        with memory_for(pixels * (6 if is_jpeg else 12)), image:
            if read_exif(image.getexif).transpose is not None:
                return True
            if is_jpeg and has_end_marker and not image.info.get("icc_profile"):
                return False
            image.draft(None, (_SIDE, _SIDE))
            plain = _cells(image.convert("RGB"))
            Image.Image.close(image)
    except Exception:  # Decoders raise all sorts.
        return True
    return bool(np.abs(plain - _cells(decode(source, _SIDE).pixels)).max() > _TOLERANCE)


def _cells(pixels: Image.Image) -> np.typing.NDArray[np.int16]:
    return np.asarray(pixels.resize(_GRID, Image.Resampling.BOX), np.int16)
