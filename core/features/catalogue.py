"""The feature sets, by name. Each is imported only when it is asked for."""

from collections.abc import Callable

from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.layout import Layout

__all__ = [
    "NAMES",
    "Extractor",
    "ModelOptions",
    "layout_of",
    "open_extractor",
    "open_text_encoder",
    "reads_text",
]

NAMES = ("dinov2", "siglip", "classic", "shape")


def layout_of(name: str, options: ModelOptions) -> Layout:
    return open_extractor(name, options).layout


def open_extractor(name: str, options: ModelOptions) -> Extractor:
    if name == "classic":
        from likelens.core.features import classic

        return Extractor(classic.LAYOUT, classic.SIDE, classic.extract)
    if name == "shape":
        from likelens.core.features import shape

        return Extractor(shape.LAYOUT, shape.SIDE, shape.extract)
    raise BadInput(f"There are no features called {name!r}. Choose from {', '.join(NAMES)} or onnx:NAME.")


def reads_text(name: str) -> bool:
    return name == "siglip"


def open_text_encoder(name: str, options: ModelOptions) -> Callable[[str], Vector]:
    raise BadInput(f"{name!r} features cannot be searched by text. Use a collection with 'siglip' features.")
