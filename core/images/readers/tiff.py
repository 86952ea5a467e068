"""Reading TIFF files: telling pages from pyramid levels and from camera RAW, and choosing the level to decode."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import FILETYPE

from likelens.core.images.exif import Exif, read_exif
from likelens.core.images.limits import MAX_MASTER_PIXELS, MAX_PAGES, check_pixels
from likelens.core.images.picture import Crop, Picture, View, upright
from likelens.core.images.readers import pillow, raw
from likelens.core.images.readers.tiff_samples import is_for_libtiff, is_misread_by_pillow, shrink_directory

_MAX_DIRECTORIES = 16 * MAX_PAGES
_MAX_LEVELS = 32
_RAW_PHOTOMETRICS = (32803, 34892)
_RAW_COMPRESSIONS = (262, 32767, 32769, 32770, 32772, 32867, 34713, 65000, 65535)
_RAW_TAGS = (28672, 33422)
"""SonyRawFileType and CFAPattern."""
_MAX_PREVIEW_PIXELS = 2_000_000
_MAX_COMPARED_PIXELS = 50_000_000


@dataclass
class _Contents:
    """What a file's image directories are."""

    pages: list[list[Any]] = field(default_factory=list)
    """Each page's levels, the full one first."""
    is_raw: bool = False
    is_cut: bool = False
    """Whether the file ends before a further page that it announces, or before a RAW file's data does."""


def count_pages(source: BinaryIO) -> int | None:
    """Count the pages, if there are several. Those that were cut off count as one."""
    contents = _contents_of(source)
    count = len(contents.pages) + contents.is_cut
    return count if count > 1 and not contents.is_raw else None


def read(source: BinaryIO, view: View) -> Picture:
    """Decode a page from the smallest of its levels that is fine enough."""
    contents = _contents_of(source)
    if contents.is_raw:
        return raw.read(source, view, seems_cut=contents.is_cut)
    if view.page > len(contents.pages):
        raise ValueError("the file ends before this page and any that followed")
    full, *_ = levels = contents.pages[view.page - 1]
    size = full.imagewidth, full.imagelength
    check_pixels(*size, MAX_MASTER_PIXELS)
    if is_for_libtiff(full):
        return pillow.read(source, view, full.index)
    exif = read_exif(lambda: _tags(source, full))
    least_width = size[0] * view.scale(view.box(exif, size))
    level = min((each for each in levels if each.imagewidth >= least_width), key=_pixels)
    return upright(shrink_directory(level, view, exif), full.iccprofile, exif, size, "TIFF")


def differs_from_pillow(source: BinaryIO) -> bool:
    """Tell whether Pillow alone would take another image for the picture, miss pages, or misread the samples."""
    contents = _contents_of(source)
    if (
        contents.is_raw
        or count_pages(source)
        or (full := contents.pages[0][0]).offset != full.parent.pages.first.offset
    ):
        return True
    return not is_for_libtiff(full) and is_misread_by_pillow(full)


def _tags(source: BinaryIO, directory: Any) -> Image.Exif:
    tags = Image.Exif()
    tags.bigtiff, tags.endian = directory.parent.is_bigtiff, directory.parent.byteorder
    tags.load_from_fp(source, directory.offset)
    return tags


@lru_cache(1)
def _contents_of(source: BinaryIO) -> _Contents:
    source.seek(0)
    file: Any = tifffile.TiffFile(source, is_lsm=False, is_scanimage=False)
    if not file.pages:
        raise ValueError("the file ends before its first image")
    contents, spare = _Contents(), list[Any]()
    for at, directory in enumerate(_directories(file, contents)):
        if len(contents.pages) > MAX_PAGES:
            return contents
        if at == _MAX_DIRECTORIES:
            raise ValueError(f"it has more than {_MAX_DIRECTORIES:,} images")
        family = [directory]
        with suppress(ValueError):  # editors copy the tag of sub-directories without them
            family += islice(directory.pages or (), _MAX_LEVELS)
        contents.is_raw |= any(map(_is_sensor_data, family))
        for each in (each for each in family if each.size and not each.subfiletype & FILETYPE.MASK):
            if contents.pages and not contents.is_raw and _is_level(each, contents.pages[-1]):
                contents.pages[-1] += [] if is_for_libtiff(each) else [each]
            elif each is directory and not each.is_reduced:
                contents.pages.append([each])
            else:
                spare.append(each)
    if contents.is_raw:
        contents.is_cut = any(_ends_after(each, file) for each in chain(spare, *contents.pages))
    contents.pages = contents.pages or [[each] for each in sorted(spare, key=_pixels)[-1:]]
    contents.is_raw = contents.is_raw or _is_preview_of_raw(source, file, contents.pages)
    return contents


def _directories(file: Any, contents: _Contents) -> Iterator[Any]:
    """Give the chain of directories, and note if it is broken, which tifffile may pass over."""
    yield file.pages.first
    try:
        yield from islice(file.pages, 1, None)
        file.filehandle.seek(file.pages.next_page_offset)
        link = file.filehandle.read(file.tiff.offsetsize)
        following = int.from_bytes(link, "little" if file.byteorder == "<" else "big")
        contents.is_cut = following >= file.filehandle.size - 8
    except tifffile.TiffFileError:
        contents.is_cut = True


def _pixels(directory: Any) -> int:
    return int(directory.imagewidth * directory.imagelength)


def _ends_after(directory: Any, file: Any) -> bool:
    spans = zip(directory.dataoffsets, directory.databytecounts, strict=False)
    return any(offset + length > file.filehandle.size for offset, length in spans)


def _is_sensor_data(directory: Any) -> bool:
    return (
        directory.photometric in _RAW_PHOTOMETRICS
        or directory.compression in _RAW_COMPRESSIONS
        or (directory.samplesperpixel == 1 and any(code in directory.tags for code in _RAW_TAGS))
    )


def _is_preview_of_raw(source: BinaryIO, file: Any, pages: list[list[Any]]) -> bool:
    """Tell whether a camera's file holds sensor data that only LibRaw finds, beside at most one small picture."""
    pixels = sum(_pixels(levels[0]) for levels in pages)
    if len(pages) > 1 or pixels > _MAX_PREVIEW_PIXELS or "Make" not in file.pages.first.tags:
        return False
    return raw.sensor_pixels(source) > 2 * pixels


def _is_level(directory: Any, levels: list[Any]) -> bool:
    """Tell whether an image is a page's picture at a lower resolution. Not every writer marks those."""
    full, smallest = levels[0], min(levels, key=_pixels)
    factor = full.imagewidth / directory.imagewidth
    is_scaled = abs(full.imagelength - factor * directory.imagelength) <= 2 * factor + full.imagelength / 200
    if not (factor > 1 and is_scaled) or directory.is_reduced or directory.is_subifd:
        return bool(factor > 1 and is_scaled)
    if factor < 1.9 or directory.imagewidth >= smallest.imagewidth:
        return False
    is_pyramid = len(levels) > 1 or (full.is_tiled and _pixels(full) > _MAX_COMPARED_PIXELS)
    return bool(is_pyramid and factor >= 1.9 * full.imagewidth / smallest.imagewidth) or _look_alike(
        smallest, directory
    )


def _look_alike(*directories: Any) -> bool:
    if any(map(is_for_libtiff, directories)):
        return False
    side = max(1, min(128, *directories[1].shaped[2:4]) // 2)
    view = View(side, Crop(0, 0, 1, 1))
    try:
        first, second = (
            np.asarray(shrink_directory(each, view, Exif()).resize((side, side)), float)
            for each in directories
        )
    except Exception:  # reading them as pages will say why
        return False
    return first.shape == second.shape and bool(np.abs(first - second).mean() <= 0.25 * first.std())
