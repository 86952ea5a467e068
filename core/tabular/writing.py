"""Writing tables as CSV, as Parquet and as a workbook, a batch of rows at a time."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import chain
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import orjson

from likelens.core.errors import BadInput

Batch: TypeAlias = Sequence[Sequence[Any]]
Kind: TypeAlias = type
"""What a column holds: bool, int, float, str, `list` for lists of texts, or `np.ndarray` for vectors."""
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _LongInt:
    """The kind of a whole number that a float would round."""


def kind_of(value: Any) -> Kind:
    """Tell what kind of column a JSON value needs. `object` stands for one that can only be kept as JSON."""
    kind = type(value)
    if kind is int and abs(value) > 2**53:
        return _LongInt if abs(value) < 2**63 else object
    is_nested = kind is dict or (kind is list and not all(type(item) is str for item in value))
    return object if is_nested else kind


def common_kind(kinds: set[Kind]) -> Kind:
    """Choose the kind of a column that holds values of these kinds without loss. Mixed ones become text."""
    for kind, held in ((bool, {bool}), (int, {int, _LongInt}), (float, {int, float}), (list, {list})):
        if kinds != {NoneType} and kinds - {NoneType} <= held:
            return kind
    return str


def spreadsheet_cell(value: Any) -> Any:
    """Prepare a value for CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if type(value) is str:
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return value if value is None or type(value) in (int, float) else _as_text(value)


def csv_lines(rows: Iterable[Iterable[Any]]) -> bytes:
    """Encode rows as CSV, each cell as a `spreadsheet_cell`."""
    csv.writer(text := io.StringIO()).writerows(map(spreadsheet_cell, row) for row in rows)
    return text.getvalue().encode()


def write_csv(columns: Iterable[str], batches: Iterable[Batch]) -> Iterator[bytes]:
    """Stream a CSV file. It starts with a byte order mark, without which Excel does not read UTF-8."""
    yield "\ufeff".encode() + csv_lines([columns])
    yield from map(csv_lines, batches)


def write_xlsx(columns: Iterable[str], batches: Iterable[Batch]) -> Iterator[bytes]:
    """Write a workbook. Its cells have types, so that a spreadsheet takes no text for a number, date or formula."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    sheet = (book := Workbook(write_only=True)).create_sheet("Images")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        # A spreadsheet keeps 15 digits.
        if value is None or type(value) in (bool, float) or (type(value) is int and abs(value) < 10**15):
            return value
        text = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", _as_text(value) or ""))
        text.data_type = "s"
        return text

    try:
        for row in chain([columns], chain.from_iterable(batches)):
            sheet.append([cell(value) for value in row])
    finally:
        book.save(file := io.BytesIO())  # which also removes the sheet's temporary file
    yield file.getvalue()


def require_parquet() -> None:
    """Fail with advice unless the extra `parquet` is installed."""
    if find_spec("pyarrow") is None:
        raise BadInput(
            "Parquet needs an extra where the service runs. In the clone, run `pip install '.[parquet]'` "
            "with the Python that likelens is installed in. CSV and .xlsx need none."
        )


def write_parquet(columns: Mapping[str, Kind], batches: Iterable[Batch]) -> Iterator[bytes]:
    """Stream a Parquet file, with a row group for each batch."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}
    types |= {list: pa.list_(pa.string()), np.ndarray: pa.list_(pa.float32())}
    schema = pa.schema([(name, types[kind]) for name, kind in columns.items()])
    sink = io.BytesIO()

    def drained() -> bytes:
        written = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return written

    # The writer counts the bytes itself, so the sink can be emptied under it.
    with pq.ParquetWriter(sink, schema, compression="zstd") as writer:
        for batch in filter(None, batches):
            cells = zip(columns.values(), zip(*batch, strict=True), strict=True)
            arrays = [
                pa.array(map(_as_text, own) if kind is str else own, types[kind]) for kind, own in cells
            ]
            writer.write_batch(pa.record_batch(arrays, schema=schema))
            yield drained()
    yield drained()


def _as_text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
