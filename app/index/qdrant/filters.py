"""Metadata and filters as Qdrant takes them.

Fields and values are hashed, so that any name can be filtered on and Qdrant holds nobody's text.
"""

import decimal
import hashlib
import math
from collections.abc import Container
from datetime import date
from typing import Any

import orjson
from qdrant_client import models

from likelens.app.index.filters.clauses import ADDED, ID, AnyOf, Clause, Condition, Filter, KeySet, Scalar
from likelens.app.index.segment import Record

PAYLOAD_INDEXES = {"is": models.PayloadSchemaType.KEYWORD, "sample_hash": models.PayloadSchemaType.INTEGER}
_TEXT_BYTES = 6
"""Qdrant has no ranges over text, so a text's first bytes stand for it as a number."""
_GRID = decimal.Context(prec=14, rounding=decimal.ROUND_FLOOR)
"""Qdrant's JSON parser may change the last digit of a longer number, so ranges are exact only on this grid."""
_LARGEST = 1e300
MOST_KEYS = 100_000
"""A larger set of keys is not sent with every request. It passes enough images to be tested afterwards."""


def payload_of(record: Record, sample_hash: int) -> dict[str, Any]:
    """Encode an image's fields as a point's payload.

    `is` holds a token for each field, each value and each range key. Under the range keys are the numbers.
    """
    tokens, ranges = set[str](), dict[str, set[float]]()
    for field, value in (record.fields() | {ID: record.id, ADDED: record.added}).items():
        items: list[Any] = value if isinstance(value, list) else [value]
        name = _digest(field)
        if None not in items:
            tokens.add(name)
        for item in items:
            if isinstance(item, str):
                ranges.setdefault(f"t{name}", set()).add(_as_number(item, b"\0"))
            elif type(item) in (int, float):
                ranges.setdefault(f"n{name}", set()).add(_on_grid(item))
            if item is not None and not isinstance(item, dict | list):
                tokens.add(_token(field, item))
    numbers = {key: sorted(values) for key, values in ranges.items()}
    return {"is": sorted(tokens.union(ranges)), "sample_hash": sample_hash, **numbers}


def same_payload(stored: dict[str, Any], expected: dict[str, Any]) -> bool:
    """Compare payloads but for their sample hashes, and for the last digit of numbers."""
    return (
        stored.keys() == expected.keys()
        and stored["is"] == expected["is"]
        and all(
            isinstance(stored[key], list)
            and len(stored[key]) == len(expected[key])
            and all(map(_is_close, stored[key], expected[key]))
            for key in expected.keys() - PAYLOAD_INDEXES.keys()
        )
    )


def translate(conditions: Filter, indexed: Container[str]) -> tuple[models.Filter | None, bool]:
    """Translate a filter for Qdrant, and tell whether it is exact. If not, it also passes some other images.

    A range whose key is not `indexed` only asks for that key, since Qdrant's strict mode refuses to scan.
    `Substrings` must have resolved any `contains`.
    """
    clauses = [_clause(clause, indexed) for clause in conditions]
    must: list[Any] = [translated for translated, _ in clauses if translated is not None]
    return models.Filter(must=must) if must else None, all(is_exact for _, is_exact in clauses)


def _clause(clause: Clause, indexed: Container[str]) -> tuple[models.Condition | None, bool]:
    """Translate one clause like `translate`. None passes everything."""
    if isinstance(clause, AnyOf):
        branches, are_exact = zip(*(translate(branch, indexed) for branch in clause.filters), strict=True)
        return None if None in branches else models.Filter(should=list(branches)), all(are_exact)
    if isinstance(clause, KeySet):
        if len(clause.keys) > MOST_KEYS:
            return None, False
        listed = models.HasIdCondition(has_id=clause.keys.tolist() or [0])  # no image has the key 0
        return models.Filter(must_not=[listed]) if clause.excluded else listed, True
    if (key := range_key(clause)) is not None and key not in indexed:
        return has_key(key), False
    return _translated(clause), key is None or _is_exact_bound(clause.operand)


def has_key(key: str) -> models.Filter:
    """Make the filter for the points that have a range key."""
    return models.Filter(must=[_holds([key])])


def range_key(condition: Condition) -> str | None:
    """Return the payload key that a range condition tests, which needs a payload index of its own."""
    if isinstance(condition.operand, frozenset) or condition.operator == "contains":
        return None
    return ("t" if isinstance(condition.operand, str) else "n") + _digest(condition.field)


def _translated(condition: Condition) -> models.Filter | models.FieldCondition:
    field, operator, operand = condition.field, condition.operator, condition.operand
    if (key := range_key(condition)) is None:
        values = [value[0] if isinstance(value, tuple) else value for value in operand if value is not None]
        any_of: list[Any] = [_holds([_token(field, value) for value in values] or ["nothing"])]
        if None in operand:
            any_of.append(models.Filter(must_not=[_holds([_digest(field)])]))
        return models.Filter(should=any_of) if operator == "in" else models.Filter(must_not=any_of)
    if not isinstance(operand, str):
        bound = _clamped(operand)
        if not _is_exact_bound(operand):  # widened by more than a cell of the grid
            bound += (abs(bound) * 1e-12 + 1e-300) * (-1 if operator in ("gte", "gt") else 1)
        return models.FieldCondition(key=key, range=models.Range(**{operator: bound}))
    if condition.instant is not None:  # in another offset, the same instant may be written as another day
        day = date(1970, 1, 1).toordinal() + int(condition.instant // 86_400)
        day += -1 if operator in ("gte", "gt") else 1
        operand = date.fromordinal(min(max(day, 1), date.max.toordinal())).isoformat()
    least = -math.inf if operator in ("lte", "lt") else _as_number(operand, b"\0")
    most = math.inf if operator in ("gte", "gt") else _as_number(operand, b"\xff")
    return models.FieldCondition(
        key=key, range=models.Range(gte=max(least, 0), lte=min(most, 256.0**_TEXT_BYTES))
    )


def _on_grid(number: float) -> float:
    """Move a number that lies between two points of the grid to their middle, which keeps its order to all points."""
    exact = decimal.Decimal(repr(number))
    below = _GRID.create_decimal(exact)
    return _clamped(number if below == exact else float((below + _GRID.next_plus(below)) / 2))


def _is_exact_bound(bound: object) -> bool:
    """Tell whether a bound is on the grid, and of a size that Qdrant parses exactly."""
    if not isinstance(bound, int | float) or not (bound == 0 or 1e-7 < abs(bound) < 1e15):
        return False
    return _GRID.create_decimal(repr(bound)) == decimal.Decimal(repr(bound))


def _clamped(number: float) -> float:
    return float(min(max(number, -_LARGEST), _LARGEST))


def _is_close(stored: object, expected: float) -> bool:
    return isinstance(stored, int | float) and math.isclose(stored, expected, rel_tol=1e-14, abs_tol=1e-300)


def _holds(tokens: list[str]) -> models.FieldCondition:
    return models.FieldCondition(key="is", match=models.MatchAny(any=tokens))


def _token(field: str, value: Scalar) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return _digest(field, int(value) if whole else value)  # type: ignore[arg-type]


def _digest(*parts: Scalar) -> str:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=12).hexdigest()


def _as_number(text: str, padding: bytes) -> float:
    return float(int.from_bytes(text.encode()[:_TEXT_BYTES].ljust(_TEXT_BYTES, padding)))
