"""Filters on metadata, and the columns that answer them without reading every image."""

import math
import operator
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import orjson

from likelens.app import limits
from likelens.core.arrays import Mask, Vector
from likelens.core.errors import BadInput, TooLarge

Scalar: TypeAlias = str | int | float | bool | None

_RANGES: dict[str, Callable[[Any, Any], Any]] = {
    "gte": operator.ge,
    "lte": operator.le,
    "gt": operator.gt,
    "lt": operator.lt,
}
OPERATORS = ("in", "not_in", *_RANGES, "prefix")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([Tt ]\d|$)")


@dataclass(frozen=True)
class Condition:
    """One test of one metadata field."""

    field: str
    operator: str
    operand: Any
    """A frozenset of identities for `in` and `not_in`, else a number or a string."""
    on_groups: bool = False
    """Whether it tests each image's `group_of` the field, in which a list is one value."""

    @property
    def instant(self) -> float | None:
        """The bound of a range in seconds since 1970, if it is a date with a time of day."""
        if self.operator not in _RANGES or not isinstance(self.operand, str) or _DATE.fullmatch(self.operand):
            return None
        return _instant(self.operand)


Filter: TypeAlias = tuple[Condition, ...]
"""Conditions that must all hold."""


def identity(value: Scalar) -> Hashable:
    """Return a hashable that compares as JSON values do: 1 equals 1.0, but not true."""
    return (value,) if isinstance(value, bool) else value


def group_of(value: Any) -> Hashable:
    """Return a hashable for a field's whole value, by which images are grouped."""
    if isinstance(value, list | dict):
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return identity(value)


def parse_filter(given: Mapping[str, Any] | None) -> Filter:
    """Validate a filter as the API takes it, and turn it into conditions."""
    if len(given or {}) > limits.FILTER_FIELDS:
        raise TooLarge(f"A filter may name up to {limits.FILTER_FIELDS} fields.")
    conditions = []
    for field, wanted in (given or {}).items():
        if isinstance(wanted, list):
            raise BadInput(f'The filter on {field!r} is a list. For any of its values write {{"in": [...]}}.')
        if wanted == {}:
            raise BadInput(
                f"The filter on {field!r} is empty. Give a value or one of {', '.join(OPERATORS)}."
            )
        tests = wanted if isinstance(wanted, dict) else {"in": [wanted]}
        for name, value in tests.items():
            if not (value is None and name in _RANGES):  # which leaves that end open
                conditions.append(Condition(field, name, _operand(field, name, value)))
    if sum(len(c.operand) for c in conditions if isinstance(c.operand, frozenset)) > limits.FILTER_VALUES:
        raise TooLarge(f"A filter may list up to {limits.FILTER_VALUES:,} values.")
    return tuple(conditions)


def _operand(field: str, name: str, value: Any) -> Any:
    if name in ("in", "not_in"):
        if isinstance(value, list) and all(
            v is None or isinstance(v, str | bool) or _is_number(v) for v in value
        ):
            return frozenset(map(identity, value))
        expected = "a list of strings, finite numbers, booleans or nulls"
    elif name in OPERATORS:
        if isinstance(value, str) or (name != "prefix" and _is_number(value)):
            return value
        expected = "a string" if name == "prefix" else "a finite number or a string"
    else:
        raise BadInput(f"The filter on {field!r} uses {name!r}. It can use {', '.join(OPERATORS)}.")
    raise BadInput(f"In the filter on {field!r}, {name!r} takes {expected}.")


def _is_number(value: object) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)


def _instant(value: object) -> float | None:
    """Parse a time in ISO 8601 to seconds since 1970. One without an offset counts as UTC."""
    if isinstance(value, str) and _TIME.match(value):
        with suppress(ValueError):
            time = datetime.fromisoformat(value.upper().replace("UTC", "Z"))
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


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
        compare = _RANGES.get(condition.operator, str.startswith)
        if fits_float(operand):
            return np.asarray(compare(self._numbers, operand))
        if (instant := condition.instant) is not None:
            return np.asarray(compare(self._instants, instant))
        if not isinstance(operand, str):
            return np.array([isinstance(v, int | float) and compare(v, operand) for v in self._codes], bool)
        # A date as a bound stands for its whole day or month: lte 2020-12-31 takes in that evening.
        length = len(operand) if _DATE.fullmatch(operand) else None
        return np.array([isinstance(v, str) and compare(v[:length], operand) for v in self._codes], bool)

    @cached_property
    def _numbers(self) -> Vector:
        return np.array([value if isinstance(value, int | float) else np.nan for value in self._codes], float)

    @cached_property
    def _instants(self) -> Vector:
        return np.array(list(map(_instant, self._codes)), float)  # None becomes NaN
