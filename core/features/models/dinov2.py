"""The default features: DINOv2-small, followed by colour and texture features."""

import math

import numpy as np
from PIL import Image

from likelens.core.arrays import Mask, Matrix, Vector
from likelens.core.features import classic, colour
from likelens.core.features.extractor import Extractor, ModelOptions
from likelens.core.features.models.sessions import cached_session
from likelens.core.features.models.weights import HubFile, read_weights
from likelens.core.features.windows import WINDOWS, Regions, owners_of
from likelens.core.layout import EMBEDDING, Group, Layout

WEIGHTS = HubFile(
    "dinov2",
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)
_INNER_SIZE = 192
"""Half the columns of an inner layer rank as well as all of them."""
LAYOUT = Layout(
    "dinov2/1",
    (
        Group(EMBEDDING, 384, normalise=True),
        Group("pattern", _INNER_SIZE, weight=0.2, normalise=True),
        Group("style", _INNER_SIZE, weight=0.1, normalise=True),
        *classic.auxiliary_groups(0.05),
    ),
)
_GRID, _PATCH = 14, 14
_ZOOM = 0.875


def open_extractor(options: ModelOptions) -> Extractor:
    """Open the model, downloading and building it on first use."""
    kept = kept_patches()

    def build(int8: bool) -> bytes:
        from likelens.core.features.models import dinov2_graph

        return dinov2_graph.build(read_weights(WEIGHTS, options), kept, int8)

    session = cached_session("dinov2-2", build, options)
    windows = WINDOWS[:, kept.ravel()]

    def extract(pixels: Image.Image) -> tuple[Vector, Regions]:
        embedding, pattern, style, attention, parts = session.run(
            None, {"pixels": np.asarray(model_input(pixels))}
        )
        learned = {
            EMBEDDING: embedding,
            "pattern": pattern[..., :_INNER_SIZE],
            "style": style[..., :_INNER_SIZE],
        }
        vector = classic.assemble(
            LAYOUT, learned | classic.describe(pixels, _attention_map(attention, kept, pixels.size))
        )
        weights = windows * attention.ravel()
        pooled = weights @ parts[0] / weights.sum(axis=1, keepdims=True)
        owners = 1 + WINDOWS[1:].argmax(axis=0)
        owners[kept.ravel()] = owners_of(parts[0], pooled)
        return vector, Regions(pooled, owners, tuple(_crop_shares(pixels.size)))

    return Extractor.with_regions(LAYOUT, classic.SIDE, extract)


def kept_patches() -> Mask:
    """Mask the patches of the grid that the model is shown: all but six in each corner.

    That costs as much as a 13 x 13 grid, and ranks as well as the whole 14 x 14 one.
    """
    offsets = np.arange(_GRID) - (_GRID - 1) / 2
    return np.asarray(np.hypot(offsets[:, None], offsets) < (_GRID + 1) / 2)


def model_input(pixels: Image.Image) -> Image.Image:
    """Crop and resize to the model's square: the picture's middle, its long side half cropped and half squeezed."""
    size = np.array(pixels.size)
    margins = size * (1 - _crop_shares(pixels.size)) / 2
    return pixels.resize((_GRID * _PATCH,) * 2, Image.Resampling.BICUBIC, (*margins, *(size - margins)))


def _crop_shares(size: tuple[int, int]) -> Vector:
    return np.array([_ZOOM * math.sqrt(min(size) / length) for length in size])


def _attention_map(attention: Vector, kept: Mask, size: tuple[int, int]) -> Matrix:
    """Resample the kept patches' attention over the whole picture, at the resolution of the colour features."""
    grid = np.zeros(kept.shape, np.float32)
    grid[kept] = attention.ravel()
    from_centre = (np.arange(colour.SIDE) + 0.5) / colour.SIDE - 0.5
    across, down = (
        colour.soft_bins((from_centre / share + 0.5) * _GRID - 0.5, _GRID) * (np.abs(from_centre) < share / 2)
        for share in _crop_shares(size)
    )
    return np.asarray(down.T @ grid @ across + 1e-9, np.float32)
