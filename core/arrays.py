"""Names for the arrays that pass between modules, and how sets of them are stored."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from likelens.core.errors import BadInput

Vector: TypeAlias = NDArray[np.floating[Any]]
"""Shape (size,)."""
Matrix: TypeAlias = NDArray[np.floating[Any]]
"""Shape (rows, columns); a row an item."""
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Progress: TypeAlias = Callable[[float], None]
"""Told the share of a job that is done, from 0 to 1."""


def no_progress(share: float) -> None:
    """The `Progress` of a caller who is not watching."""


def unit_rows(rows: Matrix) -> Matrix:
    """Scale to length 1 along the last axis, as float32. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows, dtype=np.float64))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Named arrays as safetensors, a format that holds no code."""
    return safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise BadInput(f"The stored arrays are damaged: {error}") from error
