"""Parsing a filter from what the API takes."""

import calendar
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelens.app import limits
from likelens.app.index.filters.clauses import (
    ADDED,
    DATE,
    ID,
    RANGES,
    TAG,
    AnyOf,
    Clause,
    Condition,
    Filter,
    KeySet,
    identity,
    instant_of,
)
from likelens.core.arrays import Indices
from likelens.core.errors import BadInput, TooLarge

OPERATORS = ("in", "not_in", *RANGES, "prefix", "contains")
_NAMES = (ID, ADDED, TAG, "$or", "$and")
_YEAR = re.compile(r"\d{4}")


def parse_filter(given: Mapping[str, Any] | None, members: Callable[[str], Indices] | None = None) -> Filter:
    """Validate a filter as the API takes it, and turn it into clauses.

    `members` gives the keys of the images that a tag applies to. Without it, every tag is empty.
    """
    return _Parser(members or (lambda name: np.empty(0, np.int64))).clauses(given, 0) if given else ()


@dataclass
class _Parser:
    """The parser of one filter, which refuses it as soon as it passes a limit."""

    members: Callable[[str], Indices]
    tags: int = 0
    fields: set[str] = field(default_factory=set)
    entries: int = 0
    values: int = 0

    def clauses(self, given: Mapping[str, Any], depth: int) -> Filter:
        self._count(len(given) or 1)
        clauses: list[Clause] = []
        for name, wanted in given.items():
            if name == "$or":
                clauses.append(AnyOf(self._branches(name, wanted, depth)))
            elif name == "$and":
                clauses += (clause for branch in self._branches(name, wanted, depth) for clause in branch)
            elif name == ADDED:
                clauses += map(self._on_added, self._conditions(name, wanted))
            elif name == TAG:
                clauses += map(self._on_tag, self._conditions(name, wanted))
            else:
                clauses += self._conditions(name, wanted)
        return tuple(clauses)

    def _count(self, entries: int) -> None:
        self.entries += entries
        if self.entries > limits.FILTER_ENTRIES:
            raise TooLarge(
                f"A filter may have up to {limits.FILTER_ENTRIES} entries, on up to {limits.FILTER_FIELDS} fields."
            )

    def _branches(self, name: str, listed: Any, depth: int) -> tuple[Filter, ...]:
        if not (isinstance(listed, list) and listed and all(isinstance(each, dict) for each in listed)):
            raise BadInput(f'{name!r} takes a list of one or more filters, such as [{{"a": 1}}, {{"b": 2}}].')
        if depth == limits.FILTER_DEPTH:
            raise TooLarge(f"`$or` and `$and` may be nested up to {limits.FILTER_DEPTH} deep.")
        return tuple(self.clauses(each, depth + 1) for each in listed)

    def _conditions(self, name: str, wanted: Any) -> Iterator[Condition]:
        if name.startswith("$") and name not in _NAMES and not name.startswith("$$"):
            raise BadInput(
                f"A filter knows {', '.join(_NAMES)}, but not {name!r}. For a field of that name write {'$' + name!r}."
            )
        self.fields.add(name)
        if len(self.fields) > limits.FILTER_FIELDS:
            raise TooLarge(f"A filter may name up to {limits.FILTER_FIELDS} fields.")
        if isinstance(wanted, list):
            raise BadInput(f'The filter on {name!r} is a list. For any of its values write {{"in": [...]}}.')
        if wanted == {}:
            raise BadInput(f"The filter on {name!r} is empty. Give a value or one of {', '.join(OPERATORS)}.")
        for test, value in (wanted if isinstance(wanted, dict) else {"in": [wanted]}).items():
            self.values += len(value) if isinstance(value, list) else 0
            if self.values > limits.FILTER_VALUES:
                raise TooLarge(f"A filter may list up to {limits.FILTER_VALUES:,} values.")
            if not (value is None and test in RANGES):  # which leaves that end open
                if test in ("lte", "gt") and isinstance(value, str) and _YEAR.fullmatch(value):
                    value += "-12"  # so that it stands for the whole year
                yield Condition(name, test, _operand(name, test, value))

    def _on_tag(self, condition: Condition) -> KeySet:
        """Turn a condition on `$tag` into the images that any of its tags applies to."""
        names = condition.operand
        if not (
            isinstance(names, frozenset) and all(isinstance(name, str) and "\0" not in name for name in names)
        ):
            raise BadInput(
                f"The filter on {TAG!r} takes a tag's name, or `in` or `not_in` with a list of names."
            )
        self.tags += len(names)
        if self.tags > limits.TAGS_A_REVIEW:
            raise TooLarge(f"A filter may name up to {limits.TAGS_A_REVIEW} tags.")
        keys = np.concatenate([np.empty(0, np.int64), *map(self.members, names)])
        return KeySet.of(np.unique(keys) if len(names) > 1 else keys, excluded=condition.operator == "not_in")

    def _on_added(self, condition: Condition) -> Clause:
        """Turn a condition on `$added` into ranges of seconds."""
        test, operand = condition.operator, condition.operand
        if test in RANGES:
            return _added_bound(test, operand)
        if test != "in" or not operand:
            raise BadInput(f"The filter on {ADDED!r} takes a date, or {', '.join(RANGES)}.")
        self._count(len(operand) - 1)
        return AnyOf(tuple((_added_bound("gte", each), _added_bound("lte", each)) for each in operand))


def _operand(name: str, test: str, value: Any) -> Any:
    if test not in OPERATORS:
        raise BadInput(
            f"The filter on {name!r} uses {test!r}. It can use {', '.join(OPERATORS)}. "
            f"A nested field is written with a dot, as in {name + '.field'!r}."
        )
    if test in ("in", "not_in"):
        if isinstance(value, list) and all(
            isinstance(v, str) or (name != ID and _is_plain(v)) for v in value
        ):
            return frozenset(map(identity, value))
        expected = "a list of strings" + ("" if name == ID else ", finite numbers, booleans or nulls")
    else:
        takes_numbers = test in RANGES and name != ID
        if isinstance(value, str) or (takes_numbers and _is_number(value)):
            return value
        expected = "a finite number or a string" if takes_numbers else "a string"
    raise BadInput(f"In the filter on {name!r}, {test!r} takes {expected}.")


def _added_bound(test: str, bound: Any) -> Condition:
    """Make a range on `$added`. A day or a month, in UTC, stands for all of it."""
    if test in ("gte", "lt") and isinstance(bound, str) and _YEAR.fullmatch(bound):
        bound += "-01"
    date = DATE.fullmatch(bound) if isinstance(bound, str) else None
    seconds = bound if _is_number(bound) else instant_of(f"{bound}-01" if date and not date[1] else bound)
    if seconds is None:
        raise BadInput(
            f"In the filter on {ADDED!r}, {bound!r} is no time. Write 2024-06, 2024-06-30, "
            "2024-06-30T18:00+02:00 or seconds since 1970."
        )
    if date and test in ("lte", "gt"):
        days = 1 if date[1] else calendar.monthrange(int(bound[:4]), int(bound[5:7]))[1]
        return Condition(ADDED, "lt" if test == "lte" else "gte", seconds + 86_400 * days)
    return Condition(ADDED, test, seconds)


def _is_plain(value: object) -> bool:
    return value is None or isinstance(value, bool) or _is_number(value)


def _is_number(value: object) -> bool:
    return (type(value) is float and math.isfinite(value)) or (type(value) is int and abs(value) < 2**63)
