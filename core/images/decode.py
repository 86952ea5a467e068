"""Image decoding: the one path from a file's bytes to upright sRGB pixels, for indexing and querying alike."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from PIL import Image, UnidentifiedImageError

from likelens.core.errors import BadInput, LikelensError, MissingDecoder, TooLarge, UnreadableImage
from likelens.core.images import memory
from likelens.core.images.budget import Budget
from likelens.core.images.exif import Exif, read_exif
from likelens.core.images.shrink import Box, shrink
from likelens.core.images.srgb import to_srgb

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".gif", ".bmp"}
    | {".tif", ".tiff", ".avif", ".heic", ".heif", ".hif"}
)
MAX_JPEG_PIXELS = 260_000_000
"""Pixels of a JPEG, which is shrunk while it is decoded."""
MAX_PIXELS = 120_000_000
"""Pixels of any other picture."""
MAX_DECODING_BYTES = 512 * 2**20
"""Memory for decoding a picture, and for all that a process decodes at once."""
THUMBNAIL_SIDE = 384

_MAX_ASPECT_RATIO = 4
_MAX_DRAFT_PIXELS = 64_000_000
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_MEMORY = Budget(MAX_DECODING_BYTES)


@dataclass(frozen=True)
class Crop:
    """A region, in fractions of the upright picture from its top left corner."""

    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        spans = ((self.x, self.width), (self.y, self.height))
        # The tolerance allows for fractions that a client has rounded.
        if not all(0 <= start < 1 and length > 0 and start + length <= 1.001 for start, length in spans):
            raise BadInput(
                f"The crop (x {self.x}, y {self.y}, width {self.width}, height {self.height}) is empty or "
                "leaves the picture. Give fractions from 0 to 1."
            )


@dataclass(frozen=True)
class Picture:
    """A decoded image, with what its file says about it."""

    pixels: Image.Image
    """Upright 8-bit sRGB, shrunk, with no metadata."""
    width: int
    """Of the whole upright original, like `height`."""
    height: int
    format: str
    media_type: str
    taken: str | None
    """The camera's own clock, in ISO 8601."""
    camera: str | None


def decode(source: BinaryIO, side: int, crop: Crop | None = None) -> Picture:
    """Read the first image of a file, shrunk until its shorter side is `side` or its longer four times that.

    A JPEG may come out up to an eighth smaller, where that lets its decoder do all the shrinking.
    The content decides the format. Threads may call this at once: large images wait for memory.
    """
    formats = _set_up_pillow()
    if isinstance(source, SpooledTemporaryFile):  # Pillow calls `fileno`, which would write it to the disk
        source = cast(BinaryIO, source._file)
    try:
        opening_bytes = memory.opening_bytes(source)
        with _memory_for(opening_bytes):
            image = Image.open(source, formats=formats)
        with image:
            return _read(image, source, opening_bytes, side, crop or Crop(0, 0, 1, 1))
    except (LikelensError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(f"more than {MAX_JPEG_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise _unidentified(source, formats) from error
    except Exception as error:  # Pillow's decoders raise all sorts.
        raise UnreadableImage(
            f"The picture is truncated or damaged ({str(error).strip()}). Copy or export it again."
        ) from error


def thumbnail(picture: Picture, side: float = THUMBNAIL_SIDE) -> bytes:
    """Encode a JPEG of at most `side` pixels a side, with no metadata."""
    pixels = picture.pixels
    if max(pixels.size) > side:
        pixels = pixels.resize(_scaled(pixels.size, side / max(pixels.size)), Image.Resampling.HAMMING)
    saved = io.BytesIO()
    pixels.save(saved, "JPEG", quality=82)
    return saved.getvalue()


@cache
def _set_up_pillow() -> tuple[str, ...]:
    """Configure Pillow and return the allowed formats. Others stay out: EPS, for one, would run Ghostscript."""
    Image.MAX_IMAGE_PIXELS = MAX_JPEG_PIXELS
    # Blocks this big go back to the system when freed; glibc would keep smaller ones for each thread.
    Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]
    warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg)ImagePlugin")
    formats = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")
    if find_spec("pillow_heif") is None:
        return formats
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False)
    return (*formats, "HEIF")


@contextmanager
def _memory_for(decoder_bytes: int, other_bytes: int = 0) -> Iterator[None]:
    """Wait for a share of the budget, or refuse a picture whose decoder needs more than all of it.

    Decoders report a failed allocation as they do broken data, so a failure while memory is short is put down to that.
    """
    if decoder_bytes > MAX_DECODING_BYTES:
        raise TooLarge(
            f"Decoding the picture would take {math.ceil(decoder_bytes / 2**20):,} MiB of memory, and the limit "
            f"is {MAX_DECODING_BYTES // 2**20}. Scale it down, or save it as a JPEG that is not progressive."
        )
    with _MEMORY.take(decoder_bytes + other_bytes):
        was_free = memory.is_free(decoder_bytes)
        try:
            yield
        except Exception as error:
            if not was_free or not memory.is_free(decoder_bytes):
                raise MemoryError("There is too little free memory to decode the picture.") from error
            raise


def _read(image: Image.Image, source: BinaryIO, opening_bytes: int, side: int, crop: Crop) -> Picture:
    kind = "JPEG" if image.format == "MPO" else str(image.format)
    width, height = image.size
    if width * height > (MAX_JPEG_PIXELS if kind == "JPEG" else MAX_PIXELS):
        raise _too_large(f"{width} x {height} pixels")
    profile = image.info.get("icc_profile")
    coefficient_bytes = memory.coefficient_bytes(image) if kind == "JPEG" else 0
    # A JPEG's tags come before its pixels, and drafting needs them. Other loaders change theirs as they load.
    exif = read_exif(image) if kind == "JPEG" else None
    if exif:
        _draft(image, side * 7 // 8, _stored_box(crop, exif, image.size))
    shrinking_bytes = 4 * min(image.width * image.height, 16 * side * side)
    with _memory_for(
        opening_bytes + coefficient_bytes + memory.loading_bytes(image, source), shrinking_bytes
    ):
        try:
            image.load()
            if not exif:
                exif, (width, height) = read_exif(image), image.size
            left, top, right, bottom = box = _stored_box(crop, exif, image.size)
            small = shrink(image, box, _scaled((right - left, bottom - top), _scale_for(box, side)))
        finally:
            Image.Image.close(
                image
            )  # Frees the pixels while the budget is held, and leaves the caller's file open.
    pixels = to_srgb(small, profile)
    if exif.transpose is not None:
        pixels = pixels.transpose(exif.transpose)
    pixels.info = {}
    if exif.sideways:
        width, height = height, width
    media_type = "image/heic" if kind == "HEIF" else f"image/{kind.lower()}"
    return Picture(pixels, width, height, kind, media_type, exif.taken, exif.camera)


def _stored_box(crop: Crop, exif: Exif, size: tuple[int, int]) -> Box:
    """The crop in pixels of the picture as it is stored, at least one each way."""
    (left, right), (top, bottom) = (
        _pixel_span(start, stop, length)
        for (start, stop), length in zip(
            exif.stored_spans((crop.x, crop.x + crop.width), (crop.y, crop.y + crop.height)),
            size,
            strict=True,
        )
    )
    return left, top, right, bottom


def _pixel_span(start: float, stop: float, length: int) -> tuple[int, int]:
    first = min(max(round(start * length), 0), length - 1)
    return first, min(max(round(stop * length), first + 1), length)


def _scale_for(box: Box, side: int) -> float:
    shorter, longer = sorted((box[2] - box[0], box[3] - box[1]))
    return min(1.0, side / shorter, _MAX_ASPECT_RATIO * side / longer)


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def _draft(image: Image.Image, side: int, box: Box) -> None:
    """Have libjpeg shrink by up to 8. Pillow rounds the factor down to a power of two."""
    least_factor = 2 ** math.ceil(math.log2(max(1, image.width * image.height / _MAX_DRAFT_PIXELS)) / 2)
    factor = max(least_factor, int(1 / _scale_for(box, side)))
    image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))


def _too_large(size: str) -> TooLarge:
    return TooLarge(
        f"The picture has {size}. The limit is {MAX_JPEG_PIXELS // 10**6} megapixels for JPEG and "
        f"{MAX_PIXELS // 10**6} for other formats, so scale it down first."
    )


def _unidentified(source: BinaryIO, formats: tuple[str, ...]) -> UnreadableImage:
    source.seek(0)
    head = source.read(12)
    if not head:
        return UnreadableImage("The file is empty.")
    if "HEIF" not in formats and head[4:8] == b"ftyp" and head[8:] in _HEIC_BRANDS:
        return MissingDecoder("This is a HEIC picture, which needs an extra: install likelens[heic].")
    return UnreadableImage(
        f"The file is not a picture in one of these formats, or its start is damaged: {', '.join(formats)}."
    )
