"""The documented limits on pictures."""

from likelens.core.errors import TooLarge

MAX_MASTER_PIXELS = 1_500_000_000
"""Pixels of a JPEG, JPEG 2000, TIFF or Photoshop file, which is shrunk while it is decoded."""
MAX_PIXELS = 120_000_000
"""Pixels of any other picture."""
MAX_PAGES = 2_000
"""Pages of a PDF or TIFF."""
MAX_DECODING_BYTES = 512 * 2**20
"""Memory for decoding a picture, and for all that a process decodes at once, as their headers tell."""
MAX_HELPER_BYTES = 1024 * 2**20
"""Memory of a helper process that decodes a picture, whatever its header tells. Enforced on Linux."""
MAX_DECODING_SECONDS = 180
"""CPU seconds for decoding a picture in a helper process."""
MAX_PDF_PAGE_SECONDS = 20
"""CPU seconds for drawing a page of a PDF."""


def check_pixels(width: int, height: int, most: int = MAX_PIXELS) -> None:
    """Refuse a picture that has more than `most` pixels."""
    if width * height > most:
        raise too_many_pixels(f"{width} x {height} pixels")


def too_many_pixels(size: str) -> TooLarge:
    """Make the error for a picture of the described size."""
    return TooLarge(
        f"The picture has {size}. The limit is {MAX_MASTER_PIXELS // 10**6:,} megapixels for JPEG, JPEG 2000, "
        f"TIFF and PSD, and {MAX_PIXELS // 10**6} for other formats, so scale it down first."
    )
