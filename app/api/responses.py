"""Answers."""

from typing import Any

import orjson
from starlette.responses import Response


class Json(Response):
    """For plain data that needs no further checking."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return orjson.dumps(content)
