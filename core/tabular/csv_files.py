"""Splitting a CSV file into rows of text, whatever its delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from json import detect_encoding

from likelens.core.errors import BadInput

_DELIMITERS = "\t;,|"
_FENCE = re.compile(r"```\w*")
"""The lines around a table that was copied from Markdown."""
SAMPLED_ROWS = 200
Record = tuple[int, list[str]]
"""A row's first line, and its cells."""


def read_csv(data: bytes, name: str, encoding: str | None) -> tuple[str, list[Record]]:
    """Find a file's delimiter, and read the rows that hold anything."""
    text = _decode(data, name, encoding)
    delimiter = max(_DELIMITERS, key=lambda mark: _regularity(text, mark))
    return delimiter, list(_records(text, delimiter, name))


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    """Decode the text. Nothing in a file says which older code page it is in, and a wrong guess garbles it."""
    try:
        text, cause = data.decode(encoding or detect_encoding(data)).removeprefix("\ufeff"), ""
    except UnicodeDecodeError as error:
        text = error.object[: error.start].decode(encoding or error.encoding, "replace")
        cause = (
            f"the byte {error.object[error.start]:#x} is not {(encoding or error.encoding).upper()}. "
            "The file is in an older encoding such as Windows-1252, or damaged, or not a text file"
        )
    except (LookupError, ValueError) as error:
        raise BadInput(f"{encoding!r} is not an encoding of text, such as windows-1252.") from error
    if "\0" in text:
        text, cause = text.partition("\0")[0], "there is a NUL byte. The file is damaged, or not a text file"
    if cause:
        lines = re.split(r"\r\n?|\n", text)
        raise BadInput(
            f"{name}, line {len(lines)}, after {lines[-1][-30:]!r}: {cause}. "
            'Save it as .xlsx, or as CSV in UTF-8, which Excel calls "CSV UTF-8". '
            "For labels and items you can name its encoding instead: --encoding windows-1252."
        )
    return text


def _records(text: str, delimiter: str, name: str) -> Iterator[Record]:
    """Give the rows that hold anything, each with its first line."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from io.StringIO(text, newline=None)
        ended = True

    reader, line = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if ended:
                raise csv.Error("a quotation mark is opened and never closed")
            stripped = [cell.strip() for cell in cells]
            is_hint = line == 1 and "".join(stripped).lower().startswith("sep=")
            if any(stripped) and not is_hint and not _FENCE.fullmatch("".join(stripped)):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadInput(f"{name}, line {line}: {error}. Check the quotation marks there.") from None


def _regularity(text: str, delimiter: str) -> float:
    """Score a delimiter by the share of the first rows that it cuts into the same number of cells, above 1.

    A count would favour a wrong delimiter, which takes each line of a quoted cell for a row.
    """
    widths: Counter[int] = Counter()
    with suppress(BadInput):  # The rows so far decide; reading with the chosen delimiter reports the fault.
        for _, cells in islice(_records(text, delimiter, ""), SAMPLED_ROWS):
            widths[len(cells)] += 1
    return max((count / widths.total() for width, count in widths.items() if width > 1), default=0)
