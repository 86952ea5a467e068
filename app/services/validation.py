"""Validating stored vectors, details, feature transforms and lenses, in the same way for `check` and `restore`."""

import numpy as np

from likelens.app.storage.queries.content.regions import Details
from likelens.core.details.codes import is_record
from likelens.core.errors import BadInput
from likelens.core.keypoints.codes import is_keypoints
from likelens.core.layout import Layout
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace, fit_transform

_UNUSABLE = (BadInput, ArithmeticError, LookupError, TypeError, ValueError)
"""What arrays of the wrong names, shapes or types raise."""


def is_valid_vector(stored: bytes | None, width: int) -> bool:
    """Tell whether the bytes are `width` finite numbers."""
    if stored is None or len(stored) != 4 * width:
        return False
    return bool(np.isfinite(np.frombuffer(stored, "<f4")).all())


def is_valid_details(stored: Details | None, layout: Layout) -> bool:
    """Tell whether a picture's details can be searched, given its collection's layout."""
    return (
        stored is not None
        and is_record(stored.vectors, layout.groups[0].size)
        and is_keypoints(stored.keypoints)
    )


def is_valid_transform(stored: bytes, layout: Layout) -> bool:
    """Tell whether a stored transform loads, and maps a vector of this layout to finite numbers."""
    try:
        with np.errstate(all="ignore"):
            space = SearchSpace(FeatureTransform.from_bytes(stored, layout))
            row = space.prepare(np.ones((1, layout.width), np.float32))
            return bool(np.isfinite(row * space.prior * space.variances).all())
    except _UNUSABLE:
        return False


def is_valid_lens(stored: bytes, layout: Layout) -> bool:
    """Tell whether a stored lens loads, and maps a vector of this layout to finite numbers."""
    try:
        lens = Lens.from_bytes(stored)
        raw = np.ones((1, layout.width), np.float32)
        space = SearchSpace(fit_transform(raw[:0], layout, np.random.default_rng(0)), lens)
        row = space.prepare(raw)
        return bool(np.isfinite(space.distances(row, row)).all()) and 0 <= lens.share <= 1
    except _UNUSABLE:
        return False


def is_valid_map(stored: bytes | None) -> bool:
    """Tell whether a stored map, if there is one, loads and has all its images in the unit square."""
    from likelens.core.maps.atlas import Atlas

    try:
        return stored is None or bool((np.abs(Atlas.from_bytes(stored).places - 0.5) <= 0.5).all())
    except _UNUSABLE:
        return False
