"""Type aliases for the arrays that pass between modules, and their serialisation."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from likelens.core.errors import BadInput

Vector: TypeAlias = NDArray[np.floating[Any]]
"""Shape (size,)."""
Matrix: TypeAlias = NDArray[np.floating[Any]]
"""Shape (rows, columns), with one row for each item."""
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Progress: TypeAlias = Callable[[float], None]
"""A callback that gets the share of a job that is done, from 0 to 1."""


class RawRows(Protocol):
    """A collection's raw vectors: a matrix, or something that reads them on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, numbers: Indices, /) -> Matrix: ...


def no_progress(share: float) -> None:
    """Ignore progress; the default `Progress`."""


def unit_rows(rows: Matrix) -> Matrix:
    """Scale to length 1 along the last axis, as float32. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows, dtype=np.float64))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Serialise named arrays as safetensors, a format that holds no code."""
    return safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    """Read the arrays that `pack` wrote."""
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise BadInput(f"The stored arrays are damaged: {error}") from error
