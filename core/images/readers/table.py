"""The formats that are read, each with the first bytes that tell it and the module that reads it."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import BinaryIO

from likelens.core.errors import MissingDecoder, NotAPicture
from likelens.core.images.limits import MAX_DECODING_SECONDS, MAX_PDF_PAGE_SECONDS

NEEDS_HEIC = "This is a HEIC picture, which needs an extra: install likelens[heic]."
_HEAD_BYTES = 1_024


@dataclass(frozen=True)
class Reader:
    """How one format is read."""

    name: str
    signature: bytes
    """A regular expression for the start of a file."""
    suffixes: str
    """They never choose the reader, but tell which unreadable files were meant to be pictures."""
    module: str
    """It has `read(source, view) -> Picture`, and is imported when first needed."""
    seconds: int | None = MAX_DECODING_SECONDS
    """The limit of the helper process that runs it. None where the header bounds the work, so that none is needed."""
    has_pages: bool = False
    """If so, the module has `count_pages(source)`, which gives None for a single picture."""

    def function(self, name: str) -> str:
        """Give the full name of one of the module's functions."""
        return f"{__package__}.{self.module}:{name}"


READERS = (
    Reader("JPEG", rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo", "jpeg", seconds=None),
    Reader("PNG", rb"\x89PNG\r\n\x1a\n", "png apng", "pillow", seconds=None),
    Reader("GIF", rb"GIF8[79]a", "gif", "pillow", seconds=None),
    Reader("BMP", rb"BM.{12}[\x0c(48@l|]\0\0\0", "bmp", "pillow", seconds=None),
    Reader("WEBP", rb"RIFF....WEBP", "webp", "webp", seconds=None),
    Reader("AVIF", rb"....ftyp(....){0,8}avi[fs]", "avif", "pillow"),
    Reader("HEIC", rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", "heic heif hif", "pillow"),
    Reader("JPEG 2000", rb"\0\0\0\x0cjP  \r\n\x87\n|\xffO\xffQ", "jp2 j2k j2c jpc jpf jpx jph", "jpeg2000"),
    Reader("JPEG XL", rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\n", "jxl", "jpegxl"),
    Reader("PSD", rb"8BPS\0[\x01\x02]", "psd psb", "psd"),
    Reader(  # Those that are TIFF files by their first bytes get here through that reader.
        "camera RAW",
        rb"IIR[OS]|MMOR|IIU\0|FUJIFILM|....ftypcrx |II....HEAPCCDR|\0MRM|FOVb|II\*\0....(CR\x02|IIII)|MM\0\*....MMMM",
        "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw x3f",
        "raw",
    ),
    Reader("TIFF", rb"II[*+]\0|MM\0[*+]", "tif tiff btf ptif svs", "tiff", has_pages=True),
    Reader("PDF", rb"[^\0]*%PDF-\d", "pdf", "pdf", seconds=MAX_PDF_PAGE_SECONDS, has_pages=True),
)
SUFFIXES = frozenset(f".{suffix}" for reader in READERS for suffix in reader.suffixes.split())


def reader_of(source: BinaryIO) -> Reader:
    """Choose the reader by a file's first bytes."""
    source.seek(0)
    if not (head := source.read(_HEAD_BYTES)):
        raise NotAPicture("The file is empty.")
    reader = next((each for each in READERS if re.match(each.signature, head, re.DOTALL)), None)
    if reader is None:
        names = ", ".join(each.name for each in READERS)
        raise NotAPicture(
            f"The file is not a picture in one of these formats, or its start is damaged: {names}."
        )
    if reader.name == "HEIC" and not reads_heic():
        raise MissingDecoder(NEEDS_HEIC)
    return reader


def reads_heic() -> bool:
    """Tell whether the extra `heic` is installed."""
    return find_spec("pillow_heif") is not None
