"""Loading the user's own vectors from a .npy file, a batch at a time."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

from likelens.app.runtime import Runtime
from likelens.app.schemas.collections import NewCollection
from likelens.app.schemas.inputs import Id
from likelens.app.services.collections.management import ensure_collection
from likelens.app.services.images.uploads import put_vectors
from likelens.app.services.imports.importing import Report
from likelens.app.services.inputs import check_dimensions, check_metadata, check_vectors
from likelens.app.services.search.store import is_being_searched
from likelens.core.arrays import Matrix
from likelens.core.errors import BadInput
from likelens.core.layout import own_vectors
from likelens.core.tabular.cell_values import fields_of
from likelens.core.tabular.tables import read_table

_NUMBERS_PER_BATCH = 2_000_000
_NUMBERS_PER_THROTTLED_WRITE = 100_000
_IDS = TypeAdapter(list[Id])
_Item = tuple[str, dict[str, Any]]


@dataclass
class Loaded:
    """What a load has done."""

    added: int = 0
    replaced: int = 0
    notes: list[str] = field(default_factory=list)


def load_vectors(
    runtime: Runtime, name: str, file: Path, items: Path | None, report: Report, encoding: str | None = None
) -> Loaded:
    """Load a file's vectors into a collection, which is created if need be.

    Everything is checked before anything is stored. Loading again replaces by id.
    `items` gives each row's id and metadata. Without it, the ids are the row numbers from 0.
    """
    rows, dimensions = _open(file).shape
    wanted = NewCollection(name=name, features="vectors", dimensions=dimensions)
    normalise = not runtime.has_collection(name) or runtime.collection(name).layout.groups[0].normalise
    check_vector_file(file, items, encoding, normalise=normalise)
    collection = ensure_collection(runtime, wanted)
    check_dimensions(dimensions, collection.layout.width, file.name)
    total = Loaded()
    for start, ids, vectors, metadata in read_batches(file, items, encoding, total.notes):
        # The next search must read each write into its index first, so during searches the load is throttled.
        is_throttled = is_being_searched(runtime, collection)
        step = 1 + _NUMBERS_PER_THROTTLED_WRITE // dimensions if is_throttled else len(ids)
        for part in (slice(at, at + step) for at in range(0, len(ids), step)):
            began = time.monotonic()
            written = put_vectors(runtime, collection, ids[part], vectors[part], metadata[part])
            total.added += written.added
            total.replaced += written.replaced
            time.sleep(3 * (time.monotonic() - began) * is_throttled)
        report(start + len(ids), rows)
    return total


def check_vector_file(
    file: Path, items: Path | None, encoding: str | None, *, normalise: bool
) -> tuple[int, int]:
    """Return the matrix's shape, or raise `BadInput` for the first id, vector or metadata that could not be stored."""
    rows, dimensions = _open(file).shape
    hashes = np.empty(rows, np.int64)
    for start, ids, vectors, metadata in read_batches(file, items, encoding, []):
        try:
            _IDS.validate_python(ids)
        except ValidationError as error:
            first = error.errors()[0]
            raise BadInput(f"The id {first['input']!r} cannot be used: {first['msg']}.") from error
        check_vectors(vectors, ids, own_vectors(dimensions, normalise=normalise).groups[0])
        for fields in metadata:
            check_metadata(fields)
        hashes[start : start + len(ids)] = list(map(hash, ids))
    hashes.sort()
    if len(repeated := hashes[1:][hashes[1:] == hashes[:-1]]):
        twice = next(id for id, _ in _items(items, encoding, []) if hash(id) == repeated[0])
        raise BadInput(f"The id {twice!r} is given more than once. Give each row its own.")
    return rows, dimensions


def _memory_map(file: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(file, mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise BadInput(f"{file.name} is not a whole .npy file of numbers or strings: {error}") from error


def _open(file: Path) -> Matrix:
    vectors = _memory_map(file)
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu":
        raise BadInput(
            f"{file.name} holds {vectors.dtype} in the shape {vectors.shape}. It needs a row a vector."
        )
    return vectors


def read_batches(
    file: Path, items: Path | None, encoding: str | None, notes: list[str]
) -> Iterator[tuple[int, list[str], Matrix, list[dict[str, Any]]]]:
    """Give each batch's first row number, ids, vectors and metadata. Remarks on columns go into `notes`."""
    rows, dimensions = _open(file).shape
    size, remaining = min(10_000, _NUMBERS_PER_BATCH // max(dimensions, 1)), _items(items, encoding, notes)
    for start in range(0, rows, size):
        vectors = _open(file)[start : start + size]  # mapped anew, so that pages already read are released
        batch = list(islice(remaining, len(vectors)))
        if len(batch) < len(vectors):
            raise BadInput(
                f"{file.name} has {rows:,} vectors, but there are only {start + len(batch):,} ids."
            )
        yield start, [id for id, _ in batch], vectors, [fields for _, fields in batch]
    if items and next(remaining, None):
        raise BadInput(f"{file.name} has {rows:,} vectors, but {items.name} has more ids than that.")


def _items(file: Path | None, encoding: str | None, notes: list[str]) -> Iterator[_Item]:
    if file is None:
        yield from ((str(row), {}) for row in count())
    elif file.suffix.lower() == ".npy":
        ids = _memory_map(file)
        if ids.ndim != 1 or ids.dtype.kind not in "iuU":
            raise BadInput(f"{file.name} holds {ids.dtype} in the shape {ids.shape}. It needs a list of ids.")
        yield from ((str(id), {}) for id in ids)
    elif file.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        table = read_table(file.read_bytes(), file.name, columns=["id"], encoding=encoding)
        for id, fields in zip(table.texts("id"), fields_of(table, table.find("id"), notes), strict=True):
            yield id, {name: value for name, value in fields.items() if value is not None}
    else:
        try:
            with file.open(encoding=encoding or "utf-8-sig") as lines:
                is_json = file.suffix.lower() in (".jsonl", ".ndjson")
                for number, line in enumerate(lines, 1):
                    if text := line.strip():
                        yield _from_json(text, file, number) if is_json else (text, {})
        except (LookupError, UnicodeError) as error:
            raise BadInput(
                f"{file.name} is not text in {encoding or 'UTF-8'}. "
                "Name its encoding with --encoding, or give a .jsonl, .csv, .xlsx or .txt file."
            ) from error


def _from_json(line: str, file: Path, number: int) -> _Item:
    """Parse `{"id", "metadata": {...}}`, or an object with the id among the fields."""
    try:
        item = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{file.name}, line {number} is not JSON: {error.msg}.") from error
    if not isinstance(item, dict) or type(item.get("id")) not in (str, int):
        raise BadInput(f'{file.name}, line {number} needs an object with an "id".')
    id = str(item.pop("id"))
    is_nested = len(item) == 1 and isinstance(item.get("metadata"), dict)
    return id, item["metadata"] if is_nested else item
