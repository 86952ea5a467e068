"""Reading orientation, time and camera from EXIF. GPS positions are never read."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from PIL import Image
from PIL.ExifTags import IFD, Base

Span = tuple[float, float]

_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MAX_TEXT = 100


@dataclass(frozen=True)
class Exif:
    """The EXIF fields that likelens uses."""

    orientation: int = 1
    taken: str | None = None
    camera: str | None = None

    @property
    def transpose(self) -> Image.Transpose | None:
        """The operation that sets the stored picture upright."""
        return _TRANSPOSES.get(self.orientation)

    @property
    def sideways(self) -> bool:
        return self.orientation >= 5

    def stored_spans(self, across: Span, down: Span) -> tuple[Span, Span]:
        """Map a region of the upright picture to the stored one, all in fractions."""
        if self.orientation in (2, 3, 6, 7):
            across = (1 - across[1], 1 - across[0])
        if self.orientation in (3, 4, 7, 8):
            down = (1 - down[1], 1 - down[0])
        return (down, across) if self.sideways else (across, down)


def read_exif(load: Callable[[], Image.Exif]) -> Exif:
    """Read as many of the fields as possible; damaged tags never fail the image."""
    orientation, taken, camera = 1, None, None
    try:
        tags = load()
        if tags.get(Base.Orientation) in _TRANSPOSES:
            orientation = int(tags[Base.Orientation])
        camera = _camera(_text(tags.get(Base.Make)), _text(tags.get(Base.Model)))
        details = tags.get_ifd(IFD.Exif)
        taken = _time(details.get(Base.DateTimeOriginal)) or _time(details.get(Base.DateTimeDigitized))
        taken = taken or _time(tags.get(Base.DateTimeOriginal))  # where some RAW files have it
    except Exception:  # Pillow's tag parser raises all sorts.
        pass
    return Exif(orientation, taken, camera)


def exif_in(data: bytes) -> Exif:
    """Read the fields from a block of EXIF data."""

    def load() -> Image.Exif:
        (tags := Image.Exif()).load(data)
        return tags

    return read_exif(load)


def _text(tag: object) -> str:
    if not isinstance(tag, str):
        return ""
    return "".join(filter(str.isprintable, tag.partition("\0")[0][:_MAX_TEXT])).strip()


def _camera(make: str, model: str) -> str | None:
    """Join make and model. Many makers repeat their name in the model: "NIKON CORPORATION" and "NIKON D70"."""
    brand = make.partition(" ")[0].lower()
    return (model if model.lower().startswith(brand) else f"{make} {model}".strip()) or None


def _time(tag: object) -> str | None:
    try:
        return datetime.fromisoformat(_text(tag)[:10].replace(":", "-") + _text(tag)[10:19]).isoformat()
    except ValueError:
        return None
