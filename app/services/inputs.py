"""Validation of metadata and vectors, the same for every interface and on both databases."""

import math
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike

from likelens.app import limits
from likelens.core.arrays import Matrix
from likelens.core.errors import BadInput, TooLarge
from likelens.core.layout import Group

_PLAIN = frozenset({str, int, bool, type(None)})
_LARGEST = 1e15
"""The sum of squares of such numbers still fits float32."""


def check_metadata(metadata: dict[str, Any], most: int = limits.METADATA_BYTES) -> dict[str, Any]:
    """Return the metadata, or raise if it is not finite JSON, or is too deep or too large."""
    _check_value(metadata, 0)
    try:
        size = len(orjson.dumps(metadata))
    except orjson.JSONEncodeError as error:
        raise BadInput(f"The metadata cannot be stored: {error}.") from error
    if size > most:
        raise TooLarge(f"The metadata has {size:,} bytes; the limit is {most:,}.")
    return metadata


def _check_value(value: dict[str, Any] | list[Any], depth: int) -> None:
    if depth >= limits.METADATA_DEPTH:
        raise TooLarge(f"The metadata is nested more than {limits.METADATA_DEPTH} deep.")
    for item in value.values() if isinstance(value, dict) else value:
        if type(item) in _PLAIN:
            continue
        if isinstance(item, float) and not math.isfinite(item):
            raise BadInput(f"The metadata holds {item}, which is not a finite number. Use null.")
        if isinstance(item, dict | list):
            _check_value(item, depth + 1)


def check_vectors(values: ArrayLike, ids: list[str], group: Group) -> Matrix:
    """Return the rows as float32, or raise for one that cannot be compared. `ids` name them in messages."""
    given = np.asarray(values)
    if given.dtype.kind == "f" and given.itemsize > 2:
        with np.errstate(all="ignore"):
            squares = np.vecdot(given, given)
        if all(1e-30 < each < _LARGEST**2 for each in squares.tolist()):  # as nearly always
            return given.astype(np.float32, copy=False)
    largest = np.maximum(given.max(axis=1).astype(float), -given.min(axis=1).astype(float))
    for faulty, cause in (
        (~np.isfinite(largest), "holds NaN or infinity; every number must be finite"),
        (largest > _LARGEST, f"holds a number above {_LARGEST:g}; scale the vectors down"),
        ((largest < 1e-30) & group.normalise, "is all zeros, which has no direction to compare"),
    ):
        if faulty.any():
            raise BadInput(f"The vector of {ids[int(faulty.argmax())]!r} {cause}.")
    return given.astype(np.float32, copy=False)


def check_dimensions(found: int, expected: int, what: str) -> None:
    """Raise `BadInput` if a vector has the wrong length."""
    if found != expected:
        raise BadInput(f"{what} has {found} dimensions, but the collection's vectors have {expected}.")
