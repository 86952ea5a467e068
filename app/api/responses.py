"""A fast JSON response."""

from typing import Any

import orjson
from starlette.responses import Response

from likelens.app.schemas.fields import escape_undecodable


class Json(Response):
    """A response serialised by orjson, for data that needs no validation."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content, default=_present_fields)


def _present_fields(model: object) -> dict[str, Any]:
    """Return a model's fields, without those that are None."""
    fields = {name: value for name, value in vars(model).items() if value is not None}
    if "source" in fields:
        fields["source"] = escape_undecodable(fields["source"])
    return fields
