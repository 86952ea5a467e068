"""The parts of a filter, and how values compare in one."""

import operator
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Self, TypeAlias

import numpy as np
import orjson

from likelens.core.arrays import Indices

Scalar: TypeAlias = str | int | float | bool | None

RANGES: dict[str, Callable[[Any, Any], Any]] = {
    "gte": operator.ge,
    "lte": operator.le,
    "gt": operator.gt,
    "lt": operator.lt,
}
ID, ADDED, TAG = "$id", "$added", "$tag"
DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d([Tt ]\d|$)")


@dataclass(frozen=True)
class Condition:
    """One test of one field."""

    field: str
    operator: str
    operand: Any
    """A frozenset of identities for `in` and `not_in`, else a number or a string."""
    on_groups: bool = False
    """Whether it tests each image's `group_of` the field, in which a list is one value."""

    @property
    def instant(self) -> float | None:
        """The bound of a range in seconds since 1970, if it is a date with a time of day."""
        if self.operator not in RANGES or not isinstance(self.operand, str) or DATE.fullmatch(self.operand):
            return None
        return instant_of(self.operand)


@dataclass(frozen=True)
class AnyOf:
    """Filters of which at least one must hold."""

    filters: tuple["Filter", ...]


@dataclass(frozen=True)
class KeySet:
    """The test that an image is one of these, or with `excluded` that it is none of them."""

    packed: bytes = field(repr=False)
    """The sorted keys, as bytes so that equal sets share what is cached."""
    excluded: bool = False

    @classmethod
    def of(cls, keys: Indices, *, excluded: bool = False) -> Self:
        """Make the test from image keys in any order."""
        return cls(np.sort(keys, kind="stable").astype(np.int64).tobytes(), excluded)

    @property
    def keys(self) -> Indices:
        return np.frombuffer(self.packed, np.int64)


Clause: TypeAlias = Condition | AnyOf | KeySet
Filter: TypeAlias = tuple[Clause, ...]
"""Clauses that must all hold."""


def conditions_in(clauses: Filter) -> Iterator[Condition]:
    """Yield a filter's conditions, at any depth."""
    for clause in clauses:
        if isinstance(clause, Condition):
            yield clause
        elif isinstance(clause, AnyOf):
            for branch in clause.filters:
                yield from conditions_in(branch)


def identity(value: Scalar) -> Hashable:
    """Return a hashable that compares as JSON values do: 1 equals 1.0, but not true."""
    return (value,) if isinstance(value, bool) else value


def group_of(value: Any) -> Hashable:
    """Return a hashable for a field's whole value, by which images are grouped."""
    if isinstance(value, list | dict):
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    return identity(value)


def instant_of(value: object) -> float | None:
    """Parse a time in ISO 8601 to seconds since 1970. One without an offset counts as UTC."""
    if isinstance(value, str) and _TIME.match(value):
        with suppress(ValueError):
            time = datetime.fromisoformat(value.upper().replace("UTC", "Z"))
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None
