"""What a reader is asked for, what it gives, and the geometry and last steps that all readers share."""

from dataclasses import dataclass

from PIL import Image

from likelens.core.errors import BadInput
from likelens.core.images.exif import Exif
from likelens.core.images.shrink import Box
from likelens.core.images.srgb import to_srgb

Size = tuple[int, int]

_MAX_ASPECT_RATIO = 4
_MEDIA_TYPES = {
    "HEIF": "image/heic",
    "JPEG2000": "image/jp2",
    "PDF": "application/pdf",
    "PSD": "image/vnd.adobe.photoshop",
    "RAW": "image/x-dcraw",
}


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
    taken: str | None
    """The camera's own clock, in ISO 8601."""
    camera: str | None
    page: int | None = None
    """From 1. None for a file that is a single picture."""
    pages: int | None = None
    """How many pages the file has."""

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES.get(self.format, f"image/{self.format.lower()}")


@dataclass(frozen=True)
class View:
    """The part of a file to decode, and the length that its shorter side is shrunk to."""

    side: int
    crop: Crop
    page: int = 1

    def box(self, exif: Exif, size: Size) -> Box:
        """Give the crop in pixels of a picture that is stored at this size, at least one each way."""
        crop = self.crop
        across, down = exif.stored_spans((crop.x, crop.x + crop.width), (crop.y, crop.y + crop.height))
        (left, right), (top, bottom) = _pixel_span(*across, size[0]), _pixel_span(*down, size[1])
        return left, top, right, bottom

    def scale(self, box: Box) -> float:
        """Give the factor, at most 1, by which a box is shrunk."""
        shorter, longer = sorted((box[2] - box[0], box[3] - box[1]))
        return min(1.0, self.side / shorter, _MAX_ASPECT_RATIO * self.side / longer)

    def place(self, exif: Exif, size: Size) -> tuple[Box, Size]:
        """Give the `box`, and the size that it is shrunk to."""
        left, top, right, bottom = box = self.box(exif, size)
        return box, scaled((right - left, bottom - top), self.scale(box))

    def shrinking_bytes(self, size: Size) -> int:
        """Estimate the memory that shrinking a picture of this size takes."""
        return 4 * min(size[0] * size[1], 16 * self.side**2)


def scaled(size: Size, scale: float) -> Size:
    """Multiply a size, keeping at least one pixel each way."""
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def upright(small: Image.Image, profile: bytes | None, exif: Exif, size: Size, format: str) -> Picture:
    """Make a picture of shrunk pixels in the file's own colours and orientation. `size` is the stored one."""
    pixels = to_srgb(small, profile)
    if exif.transpose is not None:
        pixels = pixels.transpose(exif.transpose)
    pixels.info = {}
    width, height = size[::-1] if exif.sideways else size
    return Picture(pixels, width, height, format, exif.taken, exif.camera)


def _pixel_span(start: float, stop: float, length: int) -> tuple[int, int]:
    first = min(max(round(start * length), 0), length - 1)
    return first, min(max(round(stop * length), first + 1), length)
