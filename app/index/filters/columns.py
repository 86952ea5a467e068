"""Answering filters from columns of values, without reading every image."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from likelens.app.index.filters.clauses import (
    DATE,
    RANGES,
    AnyOf,
    Condition,
    Filter,
    KeySet,
    identity,
    instant_of,
)
from likelens.core.arrays import Indices, Mask, Vector
from likelens.core.keywords.folding import fold


def evaluate(clauses: Filter, keys: Indices, test: Callable[[Condition], Mask]) -> Mask:
    """Return a mask of the images that pass a filter, given their keys and a test of one condition."""
    passing = np.ones(len(keys), bool)
    for clause in clauses:
        if isinstance(clause, KeySet):
            passing &= np.isin(keys, clause.keys, invert=clause.excluded)
        elif isinstance(clause, AnyOf):
            either = np.zeros(len(keys), bool)
            for branch in clause.filters:
                either |= evaluate(branch, keys, test)
            passing &= either
        else:
            passing &= test(clause)
    return passing


def fits_float(bound: object) -> bool:
    """Tell whether a bound is a number that compares exactly as a float. A time in nanoseconds does not."""
    return isinstance(bound, int | float) and abs(bound) < 2**53


class Column:
    """One field of many images, dictionary-encoded. A list counts as each of its values; a missing field is null."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._codes: dict[Hashable, int] = {}
        rows, codes = [], []
        self._size = 0
        for row, value in enumerate(values):
            self._size += 1
            for item in value if isinstance(value, list) else (value,):
                if not isinstance(item, dict | list):
                    rows.append(row)
                    codes.append(self._codes.setdefault(identity(item), len(self._codes)))
        self._rows, self._entries = np.array(rows, np.int32), np.array(codes, np.int32)

    def passing(self, condition: Condition) -> Mask:
        """Return a mask of the images that meet the condition."""
        found = np.zeros(self._size, bool)
        found[self._rows[self._accepted(condition).take(self._entries)]] = True
        return ~found if condition.operator == "not_in" else found

    def _accepted(self, condition: Condition) -> Mask:
        """Test each distinct value."""
        operand = condition.operand
        if isinstance(operand, frozenset):
            accepted = np.zeros(len(self._codes), bool)
            accepted[[self._codes[value] for value in operand if value in self._codes]] = True
            return accepted
        if condition.operator == "contains":
            wanted = fold(operand)
            return np.array([text is not None and wanted in text for text in self._folded], bool)
        compare = RANGES.get(condition.operator, str.startswith)
        if fits_float(operand):
            return np.asarray(compare(self._numbers, operand))
        if (instant := condition.instant) is not None:
            return np.asarray(compare(self._instants, instant))
        if not isinstance(operand, str):
            return np.array([isinstance(v, int | float) and compare(v, operand) for v in self._codes], bool)
        # A date as a bound stands for its whole day or month: lte 2020-12-31 takes in that evening.
        length = len(operand) if DATE.fullmatch(operand) else None
        return np.array([isinstance(v, str) and compare(v[:length], operand) for v in self._codes], bool)

    @cached_property
    def _folded(self) -> list[str | None]:
        return [fold(value) if isinstance(value, str) else None for value in self._codes]

    @cached_property
    def _numbers(self) -> Vector:
        return np.array([value if isinstance(value, int | float) else np.nan for value in self._codes], float)

    @cached_property
    def _instants(self) -> Vector:
        return np.array(list(map(instant_of, self._codes)), float)  # None becomes NaN
