"""Drawing the pages of PDF files with PDFium, which is not thread-safe, and so runs only in helper processes."""

from functools import lru_cache
from typing import Any, BinaryIO

import pypdfium2
from PIL import Image

from likelens.core.errors import UnreadableImage
from likelens.core.images.budget import memory_for
from likelens.core.images.exif import Exif
from likelens.core.images.picture import Picture, View, scaled, upright

_PIXELS_A_POINT = 300 / 72
"""A page's size is given at 300 dpi, and it is drawn no finer."""
_OVERSAMPLED_BELOW = 1_000_000
"""Small pictures are drawn at twice their size, so that they look like a scan of the page that is shrunk."""


@lru_cache(1)
def open_document(source: BinaryIO) -> Any:
    """Open a file, once for all its pages. Call it only in a helper process."""
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise UnreadableImage(
                "The PDF is encrypted, and needs a password. Save a copy without one."
            ) from error
        raise
    document.init_forms()  # or what was filled in would not be drawn
    return document


def count_pages(source: BinaryIO) -> int:
    """Count the pages."""
    return len(open_document(source))


def read(source: BinaryIO, view: View) -> Picture:
    """Draw a page, or a part of it, on white."""
    page = open_document(source)[view.page - 1]
    try:
        size = scaled(page.get_size(), _PIXELS_A_POINT)
        (left, top, right, bottom), wanted = view.place(Exif(), size)
        width, height = scaled(wanted, 2 if wanted[0] * wanted[1] < _OVERSAMPLED_BELOW else 1)
        across, down = width / (right - left), height / (bottom - top)
        place = map(round, (-left * across, -top * down, size[0] * across, size[1] * down))
        with memory_for(8 * width * height):
            bitmap = pypdfium2.PdfBitmap.new_native(width, height, pypdfium2.raw.FPDFBitmap_BGRx)
            bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
            arguments = (
                bitmap,
                page,
                *place,
                0,
                pypdfium2.raw.FPDF_ANNOT | pypdfium2.raw.FPDF_RENDER_LIMITEDIMAGECACHE,
            )
            pypdfium2.raw.FPDF_RenderPageBitmap(*arguments)
            if page.formenv:
                pypdfium2.raw.FPDF_FFLDraw(page.formenv, *arguments)
            small = bitmap.to_pil().convert("RGB").resize(wanted, Image.Resampling.HAMMING)
    finally:
        page.close()
    return upright(small, None, Exif(), size, "PDF")
