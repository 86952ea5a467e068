"""Writing a collection's vectors from a matrix."""

import io
from collections.abc import Sequence
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from likelens.app.errors import Conflict
from likelens.app.runtime import Runtime
from likelens.app.schemas.vectors import VectorRow, Written
from likelens.app.services.images.uploads import put_vectors
from likelens.app.services.inputs import check_dimensions
from likelens.core.errors import BadInput

_HEADER_BYTES = 10_000
_MALFORMED = (ValueError, LookupError, TypeError, SyntaxError, TokenError, RecursionError, MemoryError)
"""What NumPy raises for a header that it cannot parse."""
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def put_rows(runtime: Runtime, name: str, items: Sequence[VectorRow], rows: Any) -> Written:
    """Add or replace a vector for each item, all or none. `rows` is a matrix, or a list of vectors."""
    collection = runtime.collection(name)
    if collection.holds_pictures:
        raise Conflict(
            f"The collection {name!r} extracts its own {collection.features} features: upload pictures to it, "
            "or make a collection with the features 'vectors'."
        )
    if len(items) != len(rows):
        raise BadInput(f"There are {len(rows):,} vectors but {len(items):,} items. Give one item for each.")
    for item, row in zip(items, rows, strict=True):
        check_dimensions(len(row), collection.layout.width, f"The vector of {item.id!r}")
    ids, metadata = [item.id for item in items], [item.metadata or {} for item in items]
    return put_vectors(runtime, collection, ids, rows, metadata)


def read_npy(file: BinaryIO) -> NDArray[Any]:
    """Read a matrix of numbers from an untrusted .npy file.

    Nothing is unpickled, and the header must agree with the file's size before any memory is allocated for it.
    """
    head = io.BytesIO(file.read(_HEADER_BYTES))
    try:
        shape, is_fortran, dtype = _HEADER_READERS[npy.read_magic(head)](head)
    except _MALFORMED as error:
        raise BadInput(
            "The file is not a .npy file of version 1 or 2. Write it with `numpy.save`."
        ) from error
    if len(shape) != 2 or dtype.kind not in "fiub" or not all(0 <= side < 2**31 for side in shape):
        raise BadInput(
            f"The file holds {dtype.name} in the shape {shape}. It needs a row of numbers for each vector."
        )
    expected, found = shape[0] * shape[1] * dtype.itemsize, file.seek(0, io.SEEK_END) - head.tell()
    if found != expected:
        raise BadInput(f"The file's header announces {expected:,} bytes of numbers, but {found:,} follow it.")
    file.seek(head.tell())
    return np.frombuffer(file.read(), dtype).reshape(tuple(map(int, shape)), order="F" if is_fortran else "C")
