"""The base class and field types of request bodies."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from likelens.app import limits

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class Input(BaseModel):
    """The base of request models, in which a misspelt field is an error instead of a silent default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        """Reject a body of very many fields early. Pydantic would report each, which can take gigabytes."""
        if isinstance(given, dict) and len(given) > 100:
            raise ValueError(f"it has {len(given):,} fields, and takes only {', '.join(cls.model_fields)}")
        return given


def _printable(text: str) -> str:
    if _CONTROL.search(text):
        raise ValueError("it may not hold control characters")
    return text


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it may not hold the NUL character")
    return text


def _addressable(id: str) -> str:
    if id in (".", ".."):
        raise ValueError("an id of dots alone cannot be part of a URL")
    return id


Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
"""The name of a collection or a lens."""
Label = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.ID_CHARACTERS), AfterValidator(_printable)
]
Id = Annotated[Label, AfterValidator(_addressable)]
Numbers = Annotated[list[float], Field(max_length=limits.DIMENSIONS, fail_fast=True)]
Words = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=limits.TEXT_CHARACTERS),
    AfterValidator(_no_nul),
]


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """Summarise pydantic's errors in one line, without the input, which may be huge or not even text."""
    places = (".".join(str(part)[:80] for part in fault["loc"] if part != "body") for fault in faults)
    described = [
        f"{place or 'The input'}: {fault['msg']}" for place, fault in zip(places, faults[:5], strict=False)
    ]
    return "; ".join(described) + (f"; and {len(faults) - 5} more." if len(faults) > 5 else ".")
