"""Image decoding: the one path from a file's bytes to upright sRGB pixels, for indexing and querying alike."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast

from PIL import Image

from likelens.core.errors import BadInput, LikelensError, TooLarge, UnreadableImage
from likelens.core.images.limits import MAX_PAGES
from likelens.core.images.picture import Crop as Crop
from likelens.core.images.picture import Picture as Picture
from likelens.core.images.picture import View, scaled
from likelens.core.images.readers.helpers import Call, in_helper
from likelens.core.images.readers.table import Reader, reader_of

THUMBNAIL_SIDE = 384


@dataclass(frozen=True)
class PictureFile:
    """An open file, which is a single picture or has pages. One thread uses it at a time."""

    reader: Reader
    call: Call
    pages: Sequence[int | None]
    """The pages' numbers, from 1; or a lone None for a single picture."""

    def decode(self, side: int, crop: Crop | None = None, page: int | None = None) -> Picture:
        """Read a page, by default the first, shrunk until its shorter side is `side` or its longer four times that.

        It may come out up to an eighth smaller, where that lets a JPEG's decoder do all the shrinking.
        """
        count, page = len(self.pages), 1 if page is None else page
        if not 1 <= page <= count:
            raise BadInput(f"There is no page {page}: the file has {count:,}.")
        with _translated_errors():
            view = View(side, crop or Crop(0, 0, 1, 1), page)
            picture: Picture = self.call(self.reader.function("read"), view)
        return replace(picture, page=page, pages=count) if self.pages[0] else picture


@contextmanager
def open_picture(source: BinaryIO) -> Iterator[PictureFile]:
    """Open a file with the reader that its content calls for. Threads may do so at once."""
    if isinstance(source, SpooledTemporaryFile):  # Pillow calls `fileno`, which would write it to the disk
        source = cast(BinaryIO, source._file)

    def call_here(function: str, *arguments: Any) -> Any:
        return resolve_name(function)(source, *arguments)

    with _translated_errors():
        reader = reader_of(source)
    with in_helper(source, reader.seconds) if reader.seconds else nullcontext(call_here) as call:
        with _translated_errors():
            count = call(reader.function("count_pages")) if reader.has_pages else None
        if count and count > MAX_PAGES:
            raise TooLarge(f"The file has more than {MAX_PAGES:,} pages, which is the limit. Split it.")
        yield PictureFile(reader, call, range(1, count + 1) if count else [None])


def decode(source: BinaryIO, side: int, crop: Crop | None = None, page: int | None = None) -> Picture:
    """Open a file and read one picture, as `PictureFile.decode` does. Large pictures wait for memory."""
    with open_picture(source) as file:
        return file.decode(side, crop, page)


def thumbnail(picture: Picture, side: float = THUMBNAIL_SIDE) -> bytes:
    """Encode a JPEG of at most `side` pixels a side, with no metadata."""
    pixels = picture.pixels
    if max(pixels.size) > side:
        pixels = pixels.resize(scaled(pixels.size, side / max(pixels.size)), Image.Resampling.HAMMING)
    saved = io.BytesIO()
    pixels.save(saved, "JPEG", quality=82)
    return saved.getvalue()


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (LikelensError, MemoryError):
        raise
    except Exception as error:  # Decoders raise all sorts.
        raise UnreadableImage(
            f"The picture is truncated or damaged ({str(error).strip()}). Copy or export it again."
        ) from error
