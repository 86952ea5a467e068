"""The table of feature sets. Nothing heavy is imported or downloaded until one is opened."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from likelens.core.errors import BadInput
from likelens.core.features import classic, shape
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models import dinov2, own_model, siglip, siglip_text
from likelens.core.features.models.weights import HubFile
from likelens.core.layout import Layout
from likelens.core.words import TextEncoder

__all__ = ["Extractor", "ModelOptions"]

_OWN_MODEL = "onnx:"


@dataclass(frozen=True)
class FeatureSet:
    """A built-in way to turn images into vectors."""

    name: str
    layout: Layout
    open: Callable[[ModelOptions], Extractor]
    open_text: Callable[[ModelOptions], TextEncoder] | None = None
    """Opens the text encoder, if the model has one."""
    source: HubFile | None = None
    """The published weights, with their repository and revision. None if it needs no model."""
    download_megabytes: int = 0
    licence: str | None = None
    """Of the weights, as an SPDX identifier."""
    details: Literal["by default", "on request", "never"] = "never"
    """When its collections get region vectors."""


def _siglip_set(model: siglip.Model, download_megabytes: int) -> FeatureSet:
    return FeatureSet(
        model.name,
        model.layout,
        partial(siglip.open_extractor, model),
        partial(siglip_text.open_text_encoder, model),
        source=model.weights,
        download_megabytes=download_megabytes,
        licence="Apache-2.0",
        details="by default",
    )


FEATURE_SETS = {
    each.name: each
    for each in (
        _siglip_set(siglip.SIGLIP2, 1505),
        FeatureSet(
            "dinov2",
            dinov2.LAYOUT,
            dinov2.open_extractor,
            source=dinov2.WEIGHTS,
            download_megabytes=88,
            licence="Apache-2.0",
            details="on request",
        ),
        _siglip_set(siglip.SIGLIP, 815),
        FeatureSet(
            "classic", classic.LAYOUT, lambda _: Extractor(classic.LAYOUT, classic.SIDE, classic.extract)
        ),
        FeatureSet("shape", shape.LAYOUT, lambda _: Extractor(shape.LAYOUT, shape.SIDE, shape.extract)),
    )
}


def layout_of(name: str, options: ModelOptions) -> Layout:
    """Look up a feature set's layout, with no download. A user's own model is opened to find it."""
    return (FEATURE_SETS.get(name) or open_extractor(name, options)).layout


def open_extractor(name: str, options: ModelOptions) -> Extractor:
    """Open a built-in feature set, or the user's model "onnx:NAME".

    The first use of a built-in model downloads and builds it. Keep the result: opening takes a moment.
    """
    if name in FEATURE_SETS:
        return FEATURE_SETS[name].open(options)
    if name.startswith(_OWN_MODEL):
        return own_model.open_extractor(name.removeprefix(_OWN_MODEL), options)
    raise BadInput(
        f"There are no features called {name!r}. Choose from {', '.join(FEATURE_SETS)} or onnx:NAME."
    )


def reads_text(name: str) -> bool:
    """Tell whether collections with these features can be searched by text."""
    return name in FEATURE_SETS and FEATURE_SETS[name].open_text is not None


def open_text_encoder(name: str, options: ModelOptions) -> TextEncoder:
    """Open the encoder from a text to a raw vector for the "embedding" group. Threads may share it."""
    if name in FEATURE_SETS and (open_text := FEATURE_SETS[name].open_text):
        return open_text(options)
    choices = " or ".join(map(repr, filter(reads_text, FEATURE_SETS)))
    raise BadInput(f"{name!r} features cannot be searched by text. Use a collection with {choices} features.")
