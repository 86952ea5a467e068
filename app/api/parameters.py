"""Parameters that several routes share."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any
from urllib.parse import unquote

import pydantic_core
from fastapi import Query
from pydantic import BeforeValidator
from starlette.types import Scope

from likelens.app import limits
from likelens.app.schemas.inputs import Id
from likelens.core.errors import BadInput

COLLECTION = "/v1/collections/{name}"
ADMIN = "/v1/admin/collections/{name}"

_SLASH = "\x1f"
"""Stands for an escaped slash while a path is routed. No id holds a control character."""

PathId = Annotated[Id, BeforeValidator(lambda id: id.replace(_SLASH, "/"))]
Limit = Annotated[int, Query(ge=1, le=limits.RESULTS)]
KeyCursor = Annotated[str, Query(pattern=r"^[0-9]{1,18}$")]


def keep_escaped_slashes(scope: Scope) -> None:
    """So that the id `a/thumbnail`, sent as `a%2Fthumbnail`, is not taken for the thumbnail of `a`."""
    raw = scope.get("raw_path") or b""
    if b"%" in raw:
        escaped = raw.decode(errors="replace").replace("%2F", _SLASH).replace("%2f", _SLASH)
        scope["path"] = scope.get("root_path", "") + unquote(escaped).removeprefix(scope.get("root_path", ""))


def json_field(text: str | None, name: str, kind: type = dict) -> Any:
    """A form field or query parameter that holds JSON. A missing one is empty."""
    try:
        value = pydantic_core.from_json(text) if text and text != "null" else kind()
    except (ValueError, TypeError) as error:
        raise BadInput(f"`{name}` is not JSON: {error}.") from error
    if not isinstance(value, kind):
        raise BadInput(f"`{name}` must be a JSON {'object' if kind is dict else 'list'}.")
    return value


def dropped(given: Iterable[str], known: list[str], kind: str) -> str | None:
    """The first fault that FastAPI would pass in silence: a misspelt filter is not none, nor one of two both."""
    for name, count in Counter(given).items():
        if name not in known:
            return f"This call has no {kind} {name[:80]!r}. It takes {', '.join(known) or 'none'}."
        if count > 1 and name != "files":
            return f"The {kind} {name!r} is given more than once. This call takes one."
    return None
