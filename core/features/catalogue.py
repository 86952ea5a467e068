"""The feature sets, by name. Nothing heavy is imported or downloaded until one is opened."""

from collections.abc import Callable

from likelens.core.arrays import Vector
from likelens.core.errors import BadInput
from likelens.core.features import classic
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models import dinov2, own_model, siglip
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
_OWN_MODEL = "onnx:"


def layout_of(name: str, options: ModelOptions) -> Layout:
    """Downloads nothing."""
    if name == "dinov2":
        return dinov2.LAYOUT
    if name == "siglip":
        return siglip.LAYOUT
    return open_extractor(name, options).layout


def open_extractor(name: str, options: ModelOptions) -> Extractor:
    """The first use of a model downloads and builds it. Keep the result: opening takes a moment."""
    if name == "dinov2":
        return dinov2.open_extractor(options)
    if name == "siglip":
        return siglip.open_extractor(options)
    if name == "classic":
        return Extractor(classic.LAYOUT, classic.SIDE, classic.extract)
    if name == "shape":
        from likelens.core.features import shape

        return Extractor(shape.LAYOUT, shape.SIDE, shape.extract)
    if name.startswith(_OWN_MODEL):
        return own_model.open_extractor(name.removeprefix(_OWN_MODEL), options)
    raise BadInput(f"There are no features called {name!r}. Choose from {', '.join(NAMES)} or onnx:NAME.")


def reads_text(name: str) -> bool:
    return name == "siglip"


def open_text_encoder(name: str, options: ModelOptions) -> Callable[[str], Vector]:
    """From a description to a raw vector for the "embedding" group. Threads may share the encoder."""
    if not reads_text(name):
        raise BadInput(
            f"{name!r} features cannot be searched by text. Use a collection with 'siglip' features."
        )
    return siglip.open_text_encoder(options)
