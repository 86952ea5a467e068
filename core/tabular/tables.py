"""Reading users' CSV and .xlsx files, as spreadsheets and people save them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high

from likelens.core.errors import BadInput
from likelens.core.tabular.csv_files import SAMPLED_ROWS, Record, read_csv
from likelens.core.tabular.numerals import decimal_marks, is_missing, is_numeral, to_number, unit_of
from likelens.core.tabular.workbooks import is_workbook, read_sheets


@dataclass(frozen=True)
class Table:
    """A parsed file. Cells are stripped of outer spaces, and every row is as wide as the header."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    lines: tuple[int, ...]
    """The line of the file, or the sheet's row, from 1, on which each row starts."""
    name: str = "The table"
    """What messages call the file."""
    delimiter: str = ","
    """Empty for a workbook."""

    def find(self, *names: str) -> int | None:
        """Find the position of the first of these columns that is there, whatever its case and spacing."""
        keys = [column_key(title) for title in self.header]
        return next((keys.index(column_key(name)) for name in names if column_key(name) in keys), None)

    def position(self, column: str | int) -> int:
        """Find a column's position, or raise `BadInput`."""
        found = column if isinstance(column, int) else self.find(column)
        if found is None:
            raise BadInput(f"{self.name} has no column {column!r}; its header is {_listed(self.header)}.")
        return found

    def texts(self, column: str | int) -> list[str]:
        """Return a column's cells."""
        at = self.position(column)
        return [row[at] for row in self.rows]

    def numbers(self, column: str | int, *, required: bool = False) -> list[float]:
        """Parse a column as numbers. A missing one is NaN, or an error when they are `required`."""
        cells, values = self.texts(column), {}
        mark = self._decimal_mark(set(cells))
        for cell in dict.fromkeys(cells):
            try:
                if required and is_missing(cell):
                    raise ValueError("a number is needed here")
                values[cell] = math.nan if is_missing(cell) else to_number(cell, mark)
            except ValueError as error:
                raise self.fault(cells.index(cell), column, str(error)) from None
        units = {unit_of(cell): cell for cell, value in values.items() if abs(value) > 0}
        if "%" not in units:  # a bare number among prices is a price, but 15 beside 12% is in doubt
            units.pop("", None)
        if len(units) > 1:
            one, other, *_ = units.values()
            raise self.fault(cells.index(other), column, f"{other!r} and {one!r} have different units")
        return [values[cell] for cell in cells]

    def is_numeric(self, column: str | int) -> bool:
        """Tell whether a column is meant as numbers. A few words among many leave it so, to be reported."""
        distinct = [cell for cell in set(self.texts(column)) if not is_missing(cell)]
        words = sum(not is_numeral(cell) for cell in distinct)
        return words * 8 <= len(distinct) - words

    def fault(self, row: int, column: str | int, cause: str) -> BadInput:
        """Build an error that names a cell's line and column."""
        title = self.header[self.position(column)]
        return BadInput(f"{self.name}, line {self.lines[row]}, column {title!r}: {cause}.")

    def _decimal_mark(self, cells: set[str]) -> str | None:
        """Infer a column's decimal mark from its own cells, or else from the rest of the file."""
        if not self.delimiter:  # a workbook's numbers have a point, and its texts cannot vouch for them
            is_plain = not any(is_numeral(cell) and ("," in cell or unit_of(cell)) for cell in cells)
            return "." if is_plain or decimal_marks(cells) == {"."} else None
        if marks := decimal_marks(cells):
            return marks.pop() if len(marks) == 1 else None
        numerals = "".join(cell for cell in cells if ("," in cell or "." in cell) and is_numeral(cell))
        mark = self._usual_decimal_mark if numerals else None
        # Money seldom has three decimals, so other columns cannot vouch for them.
        is_money = any(unit_of(cell) not in ("", "%") for cell in cells)
        return None if mark and is_money and mark in numerals else mark

    @cached_property
    def _usual_decimal_mark(self) -> str | None:
        cells = {cell for row in self.rows for cell in row}
        marks = decimal_marks(cells)
        if self.delimiter == ",":  # where a quoted 3,7 may be a list, and says nothing about other columns
            has_commas = any("," in cell and is_numeral(cell) for cell in cells)
            return "." if marks == {"."} or not has_commas else None
        return marks.pop() if len(marks) == 1 else None


def column_key(title: str) -> str:
    """Normalise a column's name in letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "_", title.strip().casefold())


def read_table(
    data: bytes,
    name: str = "The table",
    *,
    columns: Sequence[str] = (),
    any_of: Sequence[str] = (),
    encoding: str | None = None,
) -> Table:
    """Read a CSV or .xlsx file that has a header. A CSV file is in Unicode, unless its `encoding` is given.

    It must have the `columns`. They, or else `any_of` those, also mark the header row and a workbook's sheet.
    """

    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        if columns:
            return keys.issuperset(map(column_key, columns))
        return not keys.isdisjoint(map(column_key, any_of))

    if is_workbook(data):
        delimiter, records = "", _sheet(data, name, is_header if columns or any_of else any)
    else:
        delimiter, records = read_csv(data, name, encoding)
    if not records:
        raise BadInput(f"{name} is empty. It needs a header row, and rows under it.")
    (header_line, header), *body = records[_header_position(records, is_header) :]
    if not delimiter:  # a sheet's rows end where they like, and what lies beside the header is no part of it
        header = header[: _used_width(header)]
        fitted = ((line, (cells + [""] * len(header))[: len(header)]) for line, cells in body)
        body = [(line, cells) for line, cells in fitted if any(cells)]
    body = [(line, cells) for line, cells in body if cells != header and not _is_comment(cells, header)]
    for line, cells in body:
        if len(cells) < _used_width(header) or _used_width(cells) > len(header):
            raise BadInput(
                f"{name}, line {line}: {len(cells)} cells where the header on line {header_line} has "
                f"{len(header)}. Give each row one cell a column, and quote cells that hold {delimiter!r}."
            )
        cells += [""] * (len(header) - len(cells))
    used = [at for at, title in enumerate(header) if title or any(cells[at] for _, cells in body)]
    titles = tuple(header[at] for at in used)
    for key, count in Counter(column_key(title) for title in titles if title).items():
        if count > 1:
            raise BadInput(
                f"{name}, line {header_line}: the header has {key!r} {count} times. "
                "The first row must give each column its own name."
            )
    rows = tuple(tuple([cells[at] for at in used]) for _, cells in body)
    table = Table(titles, rows, tuple(line for line, _ in body), name, delimiter)
    for column in columns:
        table.position(column)
    return table


def _sheet(data: bytes, name: str, is_header: Callable[[list[str]], bool]) -> list[Record]:
    """Read the first sheet that has the header, or else the first that holds anything."""
    first: list[Record] = []
    for records in read_sheets(data, name):
        if any(is_header(cells) for _, cells in records[:SAMPLED_ROWS]):
            return records
        first = first or records
    return first


def _header_position(records: list[Record], is_header: Callable[[list[str]], bool]) -> int:
    """Find the first row that names the wanted columns, or else the first that spans the table."""
    sample = [cells for _, cells in records[:SAMPLED_ROWS]]
    width = median_high(_used_width(cells) for cells in sample)
    filled = median_high(sum(map(bool, cells)) for cells in sample)
    spanning = (
        position
        for position, cells in enumerate(sample)
        if _used_width(cells) >= width
        and 2 * sum(map(bool, cells)) > filled
        and not cells[0].startswith("# ")
    )
    first = next(spanning, 0)
    named = [position for position, cells in enumerate(sample) if is_header(cells)]
    return first if first in named or not named else named[0]


def _is_comment(cells: list[str], header: list[str]) -> bool:
    return cells[0].startswith("#") and len(cells) < _used_width(header)


def _used_width(cells: list[str]) -> int:
    """Count the cells up to the last that holds anything."""
    return next(count for count in range(len(cells), 0, -1) if cells[count - 1])


def _listed(titles: Sequence[str]) -> str:
    return ", ".join(repr(title[:40]) for title in titles[:12]) + (", ..." if len(titles) > 12 else "")
