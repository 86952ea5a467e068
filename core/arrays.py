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


def logistic(log_odds: Matrix) -> Matrix:
    """Turn log odds into probabilities. SciPy's `expit` would slow the start of every command."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 80))))


def places_in(known: Indices, wanted: Indices) -> Indices:
    """Find where each of `wanted` is in the sorted array `known`, or -1."""
    places = known.searchsorted(wanted)
    return np.where(np.append(known, -1)[places] == wanted, places, -1)


def shuffled_ranks(keys: Indices, seed: int = 0) -> Indices:
    """Hash each key to a number that is not negative. Sorting by those shuffles any subset in the same way."""
    mixed = keys.astype(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64's finaliser
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return (mixed >> np.uint64(8)).astype(np.int64)


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """Serialise named arrays as safetensors, a format that holds no code."""
    return safetensors.numpy.save({name: np.array(array, order="C") for name, array in arrays.items()})


def unpack(data: bytes) -> dict[str, NDArray[Any]]:
    """Read the arrays that `pack` wrote."""
    try:
        return safetensors.numpy.load(data)
    except safetensors.SafetensorError as error:
        raise BadInput(f"The stored arrays are damaged: {error}") from error
