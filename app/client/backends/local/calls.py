"""What all calls of the local back end share."""

import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import ConfigDict, validate_call

from likelens.app.client.backends.local.embedded import EmbeddedService
from likelens.app.client.errors import as_service_errors
from likelens.app.client.inputs import to_json
from likelens.app.schemas.keys import Key
from likelens.app.settings import Settings

Answer = TypeVar("Answer")
LOCAL_KEY = Key(id="local", name="likelens.open", role="admin")
PAGE_SIZE = 10_000


def api_call(method: Callable[..., Answer]) -> Callable[..., Answer]:
    """Give a method what the REST API gives a route: arguments as JSON has them, validation, and the same errors."""
    validated = validate_call(config=ConfigDict(defer_build=True, extra="forbid"))(method)
    names = method.__code__.co_varnames[1:]

    @functools.wraps(method)
    def call(self: "Calls", *arguments: Any) -> Answer:
        with as_service_errors():
            self._service.before_call()
            if arguments and isinstance(arguments[0], str):
                arguments[0].encode()  # a name with a lone surrogate is refused as it is in a URL
            return validated(self, **dict(zip(names, map(_as_sent, arguments), strict=False)))

    return call


def _as_sent(value: Any) -> Any:
    """Convert dates, tuples and NumPy scalars as JSON would. A query's vector is spared the trip."""
    if isinstance(value, dict) and hasattr(value.get("vector"), "tolist"):
        return _as_sent(value | {"vector": None}) | {"vector": value["vector"].tolist()}
    return json.loads(to_json(value)) if isinstance(value, dict | list) else value


class Calls:
    """What the parts of `Local` share."""

    def __init__(self, settings: Settings, *, short_lived: bool = False) -> None:
        with as_service_errors():
            self._service = EmbeddedService(settings, short_lived=short_lived)
        self._runtime, self.close = self._service.runtime, self._service.close
