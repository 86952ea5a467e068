"""Reading Excel's .xlsx files into rows of text, in which numbers and dates have one spelling each."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any
from zipfile import ZipFile

from likelens.core.errors import BadInput, LikelensError, TooLarge

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 20_000_000
"""Of a workbook's sheets, with the empty cells before the last of each row."""

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ESCAPED_CONTROL = re.compile("_x00[01][0-9A-F]_")


def is_workbook(data: bytes) -> bool:
    """Tell a spreadsheet's own format from text."""
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_sheets(data: bytes, name: str) -> Iterator[list[tuple[int, list[str]]]]:
    """Read each visible sheet's rows that hold anything, with their numbers. A formula gives its saved result."""
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")  # about styles and extensions
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TooLarge(f"{name} unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV.")
        workbook = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        room = MAX_CELLS
        for sheet in (each for each in workbook.worksheets if each.sheet_state == "visible"):
            sheet.reset_dimensions()  # the stated ones are often wrong
            rows = []
            for number, cells in enumerate(sheet.iter_rows(), 1):
                if (room := room - len(cells) - 1) < 0:
                    raise TooLarge(f"{name} has more than {MAX_CELLS:,} cells. Save its table as CSV.")
                texts = ["" if cell.value is None else _text(cell) for cell in cells]
                if any(texts):
                    rows.append((number, texts))
            yield rows
    except (LikelensError, MemoryError):
        raise
    except Exception as error:  # openpyxl raises whatever its parsers do
        raise BadInput(
            f"{name} is not a text file, nor a readable .xlsx workbook. It is damaged, has a password, or is in "
            "another format, such as .xls or .ods. Save it as .xlsx or CSV."
        ) from error


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub("", value).strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        if value == int(value) and abs(value) < 1e21:
            is_padded = not cell.number_format.strip("0")  # a code that is shown as 007
            return str(int(value)).zfill(len(cell.number_format) if is_padded else 0)
        return f"{value:.15g}"  # as many digits as Excel shows
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="seconds")
    return value.isoformat() if isinstance(value, date) else str(value)
