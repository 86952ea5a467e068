"""Cells that hold lists."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

_SEPARATORS = "\n;|,"
_MAX_LITERAL = 65_536


def lists_in(cells: Iterable[str], *, is_list_column: bool) -> dict[str, list[Any]]:
    """Parse a column's distinct cells as lists. Gives nothing if the column does not hold lists.

    Any column does whose cells are all written like ["a", "b"]. In one that is known to hold lists, other cells
    are split at the first of the separators that the column has.
    """
    found, plain = {}, []
    for cell in cells:
        if (items := _literal(cell)) is not None:
            found[cell] = items
        elif is_list_column:
            plain.append(cell)
        else:
            return {}
    separator = next((each for each in _SEPARATORS if any(each in cell for cell in plain)), ";")
    for cell in plain:
        found[cell] = list(dict.fromkeys(filter(None, map(str.strip, cell.split(separator)))))
    return found


def _literal(cell: str) -> list[Any] | None:
    """Parse a list as JSON has it, or as pandas writes one of texts."""
    if not (cell.startswith("[") and cell.endswith("]")) or len(cell) > _MAX_LITERAL:
        return None
    with suppress(orjson.JSONDecodeError):
        return list(orjson.loads(cell))
    if (
        cell.startswith("['") and "' '" not in cell
    ):  # NumPy leaves out the commas, and Python would join the texts
        with suppress(MemoryError, RecursionError, SyntaxError, TypeError, ValueError):
            items = ast.literal_eval(cell)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return None
