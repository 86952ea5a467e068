"""Numbers as they are written in tables: either decimal mark, grouped thousands, a currency, a percent sign."""

import math
import re
from collections.abc import Iterable

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
_PLAIN = str.maketrans("\u2212\uff0d\uff0e\uff0c\u00a0\u202f\u2019'", "--.,    ", "$€£¥")
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[ {group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_numeral(cell: str) -> bool:
    return bool(_readings(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells show to be the decimal one, or None when they show both or neither.

    Where no number has a comma at all, it is the point.
    """
    numerals = [
        (cell, marks) for cell in cells if ("," in cell or "." in cell) and (marks := _readings(cell))
    ]
    if not any("," in cell for cell, _ in numerals):
        return "."
    shown = {mark for _, marks in numerals if len(marks) == 1 for mark in marks}
    return shown.pop() if len(shown) == 1 else None


def to_number(cell: str, mark: str | None) -> float:
    """The cell's value. `mark` settles one such as 1,234; a ValueError says why there is none."""
    readings = _readings(cell)
    if not readings:
        raise ValueError(f"{cell[:40]!r} is not a number")
    if len(set(readings.values())) == 1:
        value = next(iter(readings.values()))
    elif mark:
        value = readings[mark]
    else:
        raise ValueError(
            f"{cell!r} could be {readings['.']:g} or {readings[',']:g}; "
            "write all numbers with a decimal point and no thousands mark"
        )
    if not math.isfinite(value):
        raise ValueError(f"{cell[:40]!r} is too large")
    return value


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can be read with."""
    text, unit = cell.translate(_PLAIN).removesuffix("%").strip(), 100 if cell.endswith("%") else 1
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")) / unit
        for mark, form in _FORMS.items()
        if form.fullmatch(text)
    }
