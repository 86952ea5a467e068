"""Colour and texture features, which need no model. They make up `classic`, and most follow every embedding."""

from collections.abc import Mapping

import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix, Vector
from likelens.core.features import colour, texture
from likelens.core.layout import Group, Layout

SIDE = 256
_PARTS = {
    "subject_colour": colour.HISTOGRAM_PARTS,
    "colour": colour.HISTOGRAM_PARTS,
    "colour_moments": (colour.MOMENTS,),
    "colour_layout": colour.LAYOUT_PARTS,
    "gradients": texture.GRADIENT_PARTS,
    "wavelet": (texture.WAVELET,),
    "edges": (texture.EDGES,),
}


def _groups(**weights: float) -> tuple[Group, ...]:
    return tuple(Group(name, sum(_PARTS[name]), _PARTS[name], weight) for name, weight in weights.items())


LAYOUT = Layout(
    "classic/1",
    _groups(
        subject_colour=1, colour=1, colour_moments=0.3, colour_layout=0.3, gradients=1, wavelet=0.3, edges=1.5
    ),
)


def auxiliary_groups(weight: float) -> tuple[Group, ...]:
    """Make the groups that follow an embedding of weight 1; `weight` is that of the first.

    They count for little until marks give them more weight.
    """
    return _groups(
        subject_colour=weight,
        colour=0.3 * weight,
        colour_moments=0.1 * weight,
        colour_layout=0.1 * weight,
        gradients=0.2 * weight,
        wavelet=0.04 * weight,
    )


def describe(pixels: Image.Image, attention: Matrix | None = None) -> dict[str, Vector]:
    """Compute each group of `LAYOUT`, by name.

    The subject is what lies near the middle, is unlike the border and, if a model's `attention` is given
    (colour.SIDE square, above 0), is attended to.
    """
    lab, grey = colour.to_lab(pixels), texture.to_grey(pixels)
    shares = colour.memberships(lab)
    subject = (
        colour.centre_weights()
        * colour.border_contrast(lab)
        * (1 if attention is None else attention.ravel())
    )
    subject /= subject.sum()
    gradients, edges = texture.gradients(grey)
    return {
        "subject_colour": colour.histogram(shares, subject),
        "colour": colour.histogram(shares, colour.uniform_weights()),
        "colour_moments": colour.moments(lab, subject),
        "colour_layout": colour.layout(lab),
        "gradients": gradients,
        "wavelet": texture.wavelet(grey),
        "edges": edges,
    }


def extract(pixels: Image.Image) -> Vector:
    """Compute the `classic` vector of RGB pixels."""
    return assemble(LAYOUT, describe(pixels))


def assemble(layout: Layout, groups: Mapping[str, Vector]) -> Vector:
    """Concatenate the groups that the layout names into one float32 vector."""
    return np.concatenate([groups[group.name].ravel() for group in layout.groups], dtype=np.float32)
