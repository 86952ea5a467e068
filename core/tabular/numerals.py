"""Numbers as they are written in tables: either decimal mark, grouped thousands, a currency, a percent sign."""

import math
import re
from collections.abc import Iterable

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
_NORMALISED = str.maketrans("\u2212\uff0d\uff0e\uff0c\u00a0\u202f\u2019", "--.,  '")
_UNIT = re.compile(r"^([+-]?)([$€£¥]) ?| ?([$€£¥%])$")
_NEGATIVE = re.compile(r"\((.*[.,$€£¥].*)\)|(.*[.,]\d+)-")
"""As accountants write it. A whole number is left out: (1) may be a footnote, and 1990- a span of years."""
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[ '{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    """Tell whether a cell stands for a missing value."""
    return cell.lower() in _MISSING


def is_numeral(cell: str) -> bool:
    """Tell whether a cell can be read as a number."""
    return bool(_values_by_mark(cell))


def unit_of(cell: str) -> str:
    """Return a number's currency or percent sign, or an empty string."""
    return "".join(before + after for _, before, after in _UNIT.findall(_normalised(cell)))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Find the decimal marks that cells prove: 1,5 and 1.234,5 prove the comma, and 1,234 proves nothing."""
    readings = (_values_by_mark(cell) for cell in cells if "," in cell or "." in cell)
    return {mark for marks in readings if len(marks) == 1 for mark in marks}


def to_number(cell: str, mark: str | None) -> float:
    """Parse a cell. `mark` decides an ambiguous one, such as 1,234. A `ValueError` says why it is no number."""
    values = _values_by_mark(cell)
    if not values:
        raise ValueError(f"{cell[:40]!r} is not a number")
    if len(set(values.values())) == 1:
        value = next(iter(values.values()))
    elif mark:
        value = values[mark]
    else:
        raise ValueError(
            f"{cell!r} could be {values['.']:g} or {values[',']:g}; "
            "write it without a thousands mark, or with a fourth decimal"
        )
    if not math.isfinite(value):
        raise ValueError(f"{cell[:40]!r} is too large")
    return value


def _values_by_mark(cell: str) -> dict[str, float]:
    """Parse a cell with each decimal mark that fits it."""
    cell = _normalised(cell)
    text, unit = _UNIT.sub(r"\1", cell, count=1), 100 if cell.endswith("%") else 1
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")) / unit
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }


def _normalised(cell: str) -> str:
    cell = cell.translate(_NORMALISED)
    negative = cell.endswith((")", "-")) and len(cell) < 40 and _NEGATIVE.fullmatch(cell)
    return f"-{negative[1] or negative[2]}" if negative else cell
