"""Parameters that several routes share."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any, get_args, get_type_hints
from urllib.parse import unquote

import pydantic_core
from fastapi import Path, Query
from pydantic import BeforeValidator
from starlette.types import Scope

from likelens.app import limits
from likelens.app.schemas.fields import SEARCH_ID
from likelens.app.schemas.inputs import Id, Label, Name
from likelens.core.errors import BadInput

COLLECTION = "/v1/collections/{name}"
ADMIN = "/v1/admin/collections/{name}"

_SLASH = "\x1f"
"""Stands for an escaped slash while a path is routed. No id holds a control character."""

CollectionName = Annotated[Name, Path(description="The collection's name.", examples=["photos"])]
LensName = Annotated[Name, Path(description="The lens's name.", examples=["products"])]
SearchId = Annotated[Label, Path(description="A page's `search_id`.", examples=[SEARCH_ID])]
PathId = Annotated[
    Id,
    BeforeValidator(lambda id: id.replace(_SLASH, "/")),
    Path(description="The image's id, percent-encoded, slashes included.", examples=["boot-side"]),
]
Limit = Annotated[int, Query(ge=1, le=limits.RESULTS, description="The most items to return.")]
JsonFilter = Annotated[
    str | None, Query(description="A filter as in a search, as JSON.", examples=['{"product": "boot"}'])
]
KeyCursor = Annotated[str, Query(pattern=r"^[0-9]{1,18}$", description="The previous page's `next_cursor`.")]


def keep_escaped_slashes(scope: Scope) -> None:
    """Hide escaped slashes from routing, so that the id `a%2Fthumbnail` is not taken for the thumbnail of `a`."""
    raw = scope.get("raw_path") or b""
    if b"%" in raw:
        escaped = raw.decode(errors="replace").replace("%2F", _SLASH).replace("%2f", _SLASH)
        scope["path"] = scope.get("root_path", "") + unquote(escaped).removeprefix(scope.get("root_path", ""))


def json_field(text: str | None, name: str, kind: type = dict) -> Any:
    """Parse a form field or query parameter that holds JSON. A missing one gives an empty `kind`."""
    try:
        value = pydantic_core.from_json(text) if text and text != "null" else kind()
    except (ValueError, TypeError) as error:
        raise BadInput(f"`{name}` is not JSON: {error}.") from error
    if not isinstance(value, kind):
        raise BadInput(f"`{name}` must be a JSON {'object' if kind is dict else 'list'}.")
    return value


@cache
def declared_names(endpoint: Callable[..., Any], kind: type) -> list[str]:
    """List an endpoint's parameters that are annotated with a `Query` or a `Form`. A model stands for its fields."""
    names: list[str] = []
    for name, hint in get_type_hints(endpoint, include_extras=True).items():
        if any(isinstance(each, kind) for each in get_args(hint)):
            names += getattr(get_args(hint)[0], "model_fields", [name])
    return names


def unknown_or_repeated(given: Iterable[str], known: list[str], kind: str) -> str | None:
    """Return an error message for the first unknown or repeated name, which FastAPI would silently ignore."""
    for name, count in Counter(given).items():
        if name not in known:
            return f"This call has no {kind} {name[:80]!r}. It takes {', '.join(known) or 'none'}."
        if count > 1 and name != "files":
            return f"The {kind} {name!r} is given more than once. This call takes one."
    return None
