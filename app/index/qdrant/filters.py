"""Metadata and filters as Qdrant takes them.

Fields and values are hashed, so that any name can be filtered on and Qdrant holds nobody's text.
"""

import hashlib
import math
from datetime import date
from typing import Any

import orjson
from qdrant_client import models

from likelens.app.index.filters import Condition, Filter, Scalar, fits_float
from likelens.app.index.segment import Record

PAYLOAD_INDEXES = {"is": models.PayloadSchemaType.KEYWORD, "sample_hash": models.PayloadSchemaType.INTEGER}
_TEXT_BYTES = 6
"""Qdrant has no ranges over text, so a text's first bytes stand for it as a number."""


def payload_of(record: Record, sample_hash: int) -> dict[str, Any]:
    """Encode an image's fields as a point's payload."""
    payload: dict[str, Any] = {"is": [], "sample_hash": sample_hash}
    for field, value in ((record.file_info or {}) | record.metadata).items():
        items = value if isinstance(value, list) else [value]
        if None not in items:
            payload["is"].append(_digest(field))
        for item in items:
            if isinstance(item, str):
                payload.setdefault(f"t{_digest(field)}", []).append(_as_number(item, b"\0"))
            elif type(item) in (int, float):
                payload.setdefault(f"n{_digest(field)}", []).append(float(item))
            if item is not None and not isinstance(item, dict | list):
                payload["is"].append(_token(field, item))
    return payload


def translate(conditions: Filter) -> models.Filter | None:
    """Translate a filter for Qdrant. Unless it `is_exact`, the result also passes some other images."""
    return models.Filter(must=[_translated(each) for each in conditions]) if conditions else None


def is_exact(conditions: Filter) -> bool:
    """Tell whether Qdrant can evaluate a filter exactly."""
    return all(isinstance(each.operand, frozenset) or fits_float(each.operand) for each in conditions)


def range_key(condition: Condition) -> str | None:
    """Return the payload key that a range condition tests, which needs a payload index of its own."""
    if isinstance(condition.operand, frozenset):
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
        bound = operator if fits_float(operand) else operator[:2] + "e"
        return models.FieldCondition(key=key, range=models.Range(**{bound: float(operand)}))
    if condition.instant is not None:  # in another offset, the same instant may be written as another day
        day = date(1970, 1, 1).toordinal() + int(condition.instant // 86_400)
        day += -1 if operator in ("gte", "gt") else 1
        operand = date.fromordinal(min(max(day, 1), date.max.toordinal())).isoformat()
    least = -math.inf if operator in ("lte", "lt") else _as_number(operand, b"\0")
    most = math.inf if operator in ("gte", "gt") else _as_number(operand, b"\xff")
    return models.FieldCondition(
        key=key, range=models.Range(gte=max(least, 0), lte=min(most, 256.0**_TEXT_BYTES))
    )


def _holds(tokens: list[str]) -> models.FieldCondition:
    return models.FieldCondition(key="is", match=models.MatchAny(any=tokens))


def _token(field: str, value: Scalar) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return _digest(field, int(value) if whole else value)  # type: ignore[arg-type]


def _digest(*parts: Scalar) -> str:
    return hashlib.blake2b(orjson.dumps(parts), digest_size=12).hexdigest()


def _as_number(text: str, padding: bytes) -> float:
    return float(int.from_bytes(text.encode()[:_TEXT_BYTES].ljust(_TEXT_BYTES, padding)))
