"""Reading what Pillow decodes whole: PNG, GIF, BMP, AVIF and HEIC, most WebP, and a few kinds of TIFF."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from likelens.core.errors import TooLarge
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif, read_exif
from likelens.core.images.limits import MAX_PIXELS, check_pixels, too_many_pixels
from likelens.core.images.picture import Picture, View, upright
from likelens.core.images.readers import pillow_memory
from likelens.core.images.readers.samples import Samples, shrink_array
from likelens.core.images.readers.table import reads_heic
from likelens.core.images.shrink import shrink
from likelens.core.images.srgb import sample_range


def read(source: BinaryIO, view: View, frame: int = 0) -> Picture:
    """Decode a file's first image, or another frame."""
    opening_bytes = pillow_memory.opening_bytes(source)
    with _opened(source, opening_bytes) as image:
        if frame:
            image.seek(frame)
        check_pixels(*image.size)
        kind, profile = str(image.format), image.info.get("icc_profile")
        with loaded(image, view, opening_bytes + pillow_memory.loading_bytes(image, source)):
            exif, size = read_exif(image.getexif), image.size  # which some loaders change as they load
            small = shrink(image, *view.place(exif, size))
    if kind == "PNG" and is_dark(small):
        with suppress(TooLarge):
            small = _with_all_bits(source, view, exif) or small
    return upright(small, profile, exif, size, kind)


@contextmanager
def loaded(image: Image.Image, view: View, decoder_bytes: int) -> Iterator[None]:
    """Hold an opened image's pixels in memory for the length of the block."""
    with memory_for(decoder_bytes, view.shrinking_bytes(image.size)):
        try:
            image.load()
            yield
        finally:  # Frees the pixels while the budget is held, and leaves the caller's file open.
            Image.Image.close(image)


def is_dark(small: Image.Image) -> bool:
    """Tell whether colours may be 14 bits or fewer out of 16, of which Pillow keeps the upper 8."""
    colours = {"RGB": 3, "RGBa": 3, "La": 1}.get(small.mode)
    return colours is not None and bool(np.asarray(small)[..., :colours].max() < 64)


@cache
def set_up_pillow() -> tuple[str, ...]:
    """Configure Pillow and return the allowed formats. Others stay out: EPS, for one, would run Ghostscript."""
    Image.MAX_IMAGE_PIXELS = 260_000_000  # AVIF's decoder allows half of it
    # Blocks this big go back to the system when freed; glibc would keep smaller ones for each thread.
    Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
    warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
    formats = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")
    if not reads_heic():
        return formats
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)
    return (*formats, "HEIF")


def _opened(source: BinaryIO, opening_bytes: int) -> Image.Image:
    try:
        with memory_for(opening_bytes):
            return Image.open(source, formats=set_up_pillow())
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_many_pixels(f"more than {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:  # whose message has the file object's address
        raise ValueError("its header cannot be read") from error


def _with_all_bits(source: BinaryIO, view: View, exif: Exif) -> Image.Image | None:
    """Decode a PNG again with another library if it has 16 bits a sample."""
    with _deep_samples(source) as samples:
        return None if samples is None else shrink_array(samples, view, exif)


def differs_from_pillow(source: BinaryIO) -> bool:
    """Tell whether a PNG has 16 bits a sample and uses fewer, which Pillow alone takes for dark."""
    with _deep_samples(source) as samples:
        colours = (
            None if samples is None else np.atleast_3d(samples)[..., : 3 if samples[0, 0].size > 2 else 1]
        )
        return colours is not None and sample_range([colours])[1] < 2**16 - 1


@contextmanager
def _deep_samples(source: BinaryIO) -> Iterator[Samples | None]:
    source.seek(16)
    width, height, bits, colour_type = struct.unpack(">IIBB", source.read(10))
    if bits != 16:
        yield None
        return
    import imagecodecs

    with memory_for(source.seek(0, io.SEEK_END) + width * height * (8 if colour_type else 4)):
        source.seek(0)
        yield imagecodecs.png_decode(source.read())
