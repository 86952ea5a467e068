"""The default features: DINOv2-small, with colour and texture beside it."""

import math

import numpy as np
from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.features import classic
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.sessions import built_session
from likelens.core.features.weights import Published, read_weights
from likelens.core.layout import EMBEDDING, Group, Layout

WEIGHTS = Published(
    "dinov2",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
LAYOUT = Layout("dinov2/0", (Group(EMBEDDING, 384, normalise=True), *classic.COMPANIONS))
_INPUT_SIDE = 182
_ZOOM = 0.875


def open_extractor(options: ModelOptions) -> Extractor:
    def build(int8: bool) -> bytes:
        from likelens.core.features import dinov2_graph

        return dinov2_graph.build(read_weights(WEIGHTS, options), _INPUT_SIDE, int8)

    session = built_session(LAYOUT.space.replace("/", "-"), build, options)

    def extract(pixels: Image.Image) -> Vector:
        (embedding,) = session.run(None, {"pixels": np.asarray(view(pixels))})
        return classic.with_companions(embedding, pixels)

    return Extractor(LAYOUT, classic.SIDE, extract)


def view(pixels: Image.Image) -> Image.Image:
    """The square that the model sees: the middle of the picture, its long side half cut and half squeezed."""
    width, height = pixels.size
    kept_width, kept_height = (_ZOOM * math.sqrt(length * min(pixels.size)) for length in pixels.size)
    box = (
        (width - kept_width) / 2,
        (height - kept_height) / 2,
        (width + kept_width) / 2,
        (height + kept_height) / 2,
    )
    return pixels.resize((_INPUT_SIDE, _INPUT_SIDE), Image.Resampling.BICUBIC, box)
