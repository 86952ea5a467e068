"""The groups that need no model. They make up `classic`, and stand beside every embedding."""

from dataclasses import replace

import numpy as np
from PIL import Image

from likelens.core.arrays import Vector
from likelens.core.features import colour, texture
from likelens.core.layout import Group, Layout

SIDE = 256
LAYOUT = Layout(
    "classic/1",
    (
        Group("colour", sum(colour.HISTOGRAM_PARTS), colour.HISTOGRAM_PARTS),
        Group("subject_colour", sum(colour.HISTOGRAM_PARTS), colour.HISTOGRAM_PARTS),
        Group("colour_moments", colour.MOMENTS, weight=0.3),
        Group("colour_layout", sum(colour.LAYOUT_PARTS), colour.LAYOUT_PARTS, weight=0.3),
        Group("wavelet", texture.WAVELET, weight=0.5),
        Group("gradients", sum(texture.GRADIENT_PARTS), texture.GRADIENT_PARTS, weight=0.5),
        Group("edges", texture.EDGES),
    ),
)
COMPANIONS = tuple(replace(group, weight=0.05 * group.weight) for group in LAYOUT.groups)
"""The groups that follow an embedding. They have little say until marks give them more."""


def describe(pixels: Image.Image) -> dict[str, Vector]:
    """Each group of `LAYOUT`, by name."""
    lab, grey = colour.to_lab(pixels), texture.to_grey(pixels)
    shares = colour.memberships(lab)
    subject = colour.centre() * colour.unlike_border(lab)
    gradients, edges = texture.gradients(grey)
    return {
        "colour": colour.histogram(shares, colour.everywhere()),
        "subject_colour": colour.histogram(shares, subject / subject.sum()),
        "colour_moments": colour.moments(lab, colour.everywhere()),
        "colour_layout": colour.layout(lab),
        "wavelet": texture.wavelet(grey),
        "gradients": gradients,
        "edges": edges,
    }


def extract(pixels: Image.Image) -> Vector:
    return np.concatenate(list(describe(pixels).values()), dtype=np.float32)


def with_companions(embedding: Vector, pixels: Image.Image) -> Vector:
    """The embedding, flattened, and then the groups of `COMPANIONS`."""
    groups = describe(pixels)
    return np.concatenate(
        [embedding.ravel(), *(groups[group.name] for group in COMPANIONS)], dtype=np.float32
    )
