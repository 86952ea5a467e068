"""Whether stored vectors, frames and lenses can be used. `check` and `restore` hold them to the same standard."""

import numpy as np

from likelens.core.errors import BadInput
from likelens.core.layout import Layout
from likelens.core.learning.geometry import Frame, Geometry
from likelens.core.learning.lens import Lens

_UNUSABLE = (BadInput, ArithmeticError, LookupError, TypeError, ValueError)
"""What arrays of the wrong names, shapes or types raise."""


def is_sound_vector(stored: bytes | None, width: int) -> bool:
    if stored is None or len(stored) != 4 * width:
        return False
    return bool(np.isfinite(np.frombuffer(stored, "<f4")).all())


def is_sound_frame(stored: bytes, layout: Layout) -> bool:
    try:
        with np.errstate(all="ignore"):
            geometry = Geometry(Frame.from_bytes(stored, layout))
            row = geometry.prepare(np.ones((1, layout.width), np.float32))
            return bool(np.isfinite(row * geometry.prior * geometry.variances).all())
    except _UNUSABLE:
        return False


def is_sound_lens(stored: bytes, layout: Layout) -> bool:
    try:
        lens = Lens.from_bytes(stored)
        row = lens.project(np.ones((1, layout.width), np.float32))
        return bool(np.isfinite(row).all()) and 0 <= lens.share <= 1
    except _UNUSABLE:
        return False
