"""SigLIP and SigLIP 2, which embed images and texts in one space, followed by colour and texture features."""

from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.features import classic
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models.sessions import cached_session
from likelens.core.features.models.weights import HubFile, locate, read_weights
from likelens.core.features.windows import Regions, owners_of
from likelens.core.layout import EMBEDDING, Group, Layout

_GROUPS = (Group(EMBEDDING, 768, normalise=True), *classic.auxiliary_groups(0.025))
_INPUT_SIDE = 224


@dataclass(frozen=True)
class Model:
    """One release of SigLIP. They share an architecture, and differ in their weights and vocabulary."""

    weights: HubFile
    tokenizer: HubFile
    layout: Layout
    midpoint: float
    """The cosine between a text and a picture that scores 0.5."""
    side: int
    """The size in pixels to pass to `decode`."""

    @property
    def name(self) -> str:
        return self.weights.model


def _model(weights: HubFile, tokenizer: str, sha256: str, midpoint: float, side: int) -> Model:
    return Model(
        weights,
        replace(weights, file=tokenizer, sha256=sha256),
        Layout(f"{weights.model}/1", _GROUPS),
        midpoint,
        side,
    )


SIGLIP = _model(
    HubFile(
        "siglip",
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "model.safetensors",
        "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    ),
    "tokenizer.json",
    "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    midpoint=0.047,
    side=classic.SIDE,
)
SIGLIP2 = _model(
    HubFile(
        "siglip2",
        "google/siglip2-base-patch16-224",
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        "model.safetensors",
        "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    ),
    "tokenizer.model",
    "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
    midpoint=0.08,
    side=420,  # enough for keypoints too, so that a picture is decoded once
)


def open_extractor(model: Model, options: ModelOptions) -> Extractor:
    """Open the image tower, downloading and building it on first use."""

    def build(int8: bool) -> bytes:
        from likelens.core.features.models.siglip_graph import build_image_tower

        locate(model.tokenizer, options)  # Fetched now, so that the first text search needs no network.
        return build_image_tower(read_weights(model.weights, options, "vision_model."), _INPUT_SIDE, int8)

    session = cached_session(f"{model.name}-image-3", build, options)

    def extract(pixels: Image.Image) -> tuple[Vector, Regions]:
        square = pixels.resize((_INPUT_SIDE, _INPUT_SIDE), Image.Resampling.BICUBIC)
        (pooled,), (values,), (attended,) = session.run(None, {"pixels": np.asarray(square)})
        groups = {EMBEDDING: pooled[0], **classic.describe(pixels)}
        return classic.assemble(model.layout, groups), Regions(pooled, owners_of(values, attended))

    return Extractor.with_regions(model.layout, model.side, extract)
