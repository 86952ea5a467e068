"""Reading camera RAW files with LibRaw: from the embedded preview where that is fine enough, which is much quicker."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import rawpy
from PIL import Image

from likelens.core.errors import UnreadableImage
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif, read_exif
from likelens.core.images.picture import Picture, Size, View, upright
from likelens.core.images.readers import jpeg
from likelens.core.images.readers.samples import shrink_array

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""EXIF's, by LibRaw's `flip`."""
_LEAST_PREVIEW_SIDE = 640
_HEAD_BYTES = 2**18


def read(source: BinaryIO, view: View, *, seems_cut: bool = False) -> Picture:
    """Decode a RAW file. Its size is the sensor's, wherever the pixels come from.

    A file that `seems_cut` is developed, which tells: some cameras overstate the length of their data.
    """
    file_bytes = source.seek(0, io.SEEK_END)
    try:
        with memory_for(file_bytes), _opened(source) as file:
            sizes, preview = file.sizes, _preview_in(file)
        aspect = sizes.pixel_aspect
        size = round(sizes.width * max(1, aspect)), round(sizes.height / min(1, aspect))
        exif = replace(_exif_of(source, preview), orientation=_ORIENTATIONS[sizes.flip % 8])
        scale, share = view.scale(view.box(exif, size)), _share_of(preview, size)
        picture = None
        if share >= min(0.9, scale / 1.5) and not seems_cut:
            with suppress(OSError):  # only the preview is damaged
                picture = jpeg.read(io.BytesIO(preview), view, exif)
        # Of a camera that LibRaw cannot develop, any preview that is not tiny will do.
        with suppress(*[rawpy.LibRawFileUnsupportedError] if share else []):
            picture = picture or _developed(source, view, exif, size, half=scale <= 0.5)
        picture = picture or jpeg.read(io.BytesIO(preview), view, exif)
    except rawpy.LibRawFileUnsupportedError as error:
        raise UnreadableImage(
            "The RAW file is damaged, or of a camera or a compression that is not known. Export it as JPEG or TIFF."
        ) from error
    except rawpy.LibRawError as error:
        raise ValueError(
            *(each.decode() if isinstance(each, bytes) else each for each in error.args)
        ) from error
    width, height = size[::-1] if exif.sideways else size
    return replace(picture, width=width, height=height, format="RAW")


def sensor_pixels(source: BinaryIO) -> int:
    """Count the pixels that LibRaw finds in a file, which is none if it is no RAW file."""
    with suppress(rawpy.LibRawError), memory_for(source.seek(0, io.SEEK_END)), _opened(source) as file:
        return int(file.sizes.width * file.sizes.height)
    return 0


def _opened(source: BinaryIO) -> Any:
    source.seek(0)
    return rawpy.imread(source)


def _preview_in(file: Any) -> bytes:
    """Give the largest embedded JPEG, or nothing."""
    with suppress(rawpy.LibRawError, NotImplementedError):
        if (preview := file.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            return bytes(preview.data)
    return b""


def _share_of(preview: bytes, size: Size) -> float:
    """Give a preview's width over the sensor's; or 0 if it is tiny, or is turned or cropped."""
    with suppress(OSError, SyntaxError):
        width, height = jpeg.open_jpeg(io.BytesIO(preview)).size
        if max(width, height) >= _LEAST_PREVIEW_SIDE and abs(width * size[1] / (height * size[0]) - 1) < 0.04:
            return float(width / size[0])
    return 0


def _exif_of(source: BinaryIO, preview: bytes) -> Exif:
    """Read the time and the camera: from the file's own directories, Canon's boxes, or else the preview."""
    source.seek(0)
    head = source.read(_HEAD_BYTES)

    def own_tags() -> Image.Exif:
        tags = Image.Exif()
        if boxes := {
            found[1]: head[found.end() :] for found in reversed([*re.finditer(rb"CMT([12])", head)])
        }:
            tags.load(boxes[b"1"])
            (details := Image.Exif()).load(boxes[b"2"])
            tags.get_ifd(0x8769).update(details)
        else:  # some makers change the TIFF header's number
            tags.endian = "<" if head.startswith(b"II") else ">"
            tags.load_from_fp(source, int.from_bytes(head[4:8], "little" if tags.endian == "<" else "big"))
        return tags

    own = read_exif(own_tags) if head[:2] in (b"II", b"MM") or head[8:12] == b"crx " else Exif()
    embedded = read_exif(lambda: jpeg.open_jpeg(io.BytesIO(preview)).getexif())
    return Exif(taken=own.taken or embedded.taken, camera=own.camera or embedded.camera)


def _developed(source: BinaryIO, view: View, exif: Exif, size: Size, *, half: bool) -> Picture:
    """Develop the sensor's data with the camera's white balance; at `half` the size, no demosaicing is needed."""
    pixels = size[0] * size[1]
    half = half or pixels > 30_000_000
    with memory_for(min(source.seek(0, io.SEEK_END), 2 * pixels) + pixels * (3 if half else 13), pixels * 2):
        with _opened(source) as file:
            samples = file.postprocess(half_size=half, use_camera_wb=True, user_flip=0)
        return upright(shrink_array(samples, view, exif), None, exif, size, "RAW")
