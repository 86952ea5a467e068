"""HTTP requests to a server: typed answers and errors, and retries where they can do no harm."""

import itertools
import random
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import TypeAdapter, ValidationError

from likelens.app.client import errors
from likelens.app.client.inputs import to_json

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60
"""If Retry-After asks for a longer pause, the error is raised instead."""
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_CONNECTION_LOST = (httpx2.NetworkError, httpx2.RemoteProtocolError)


Answer = TypeVar("Answer")


class Transport:
    """A pool of connections to one server, which threads may share."""

    def __init__(self, url: str, api_key: str, timeout: float, retries: int) -> None:
        self._retries = retries
        try:
            self._http = httpx2.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {api_key}"},
                timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
            )
        except httpx2.InvalidURL as cause:
            raise errors.ClientError(f"The server's URL is not valid: {cause}.") from None

    def close(self) -> None:
        self._http.close()

    def get(self, model: type[Answer], path: str, /, **query: Any) -> Answer:
        """Send a GET request, and parse the answer."""
        return self.call(model, "GET", path, query=query, idempotent=True)

    def call(self, model: type[Answer], method: str, path: str, body: Any = None, **request: Any) -> Answer:
        """Send a request, and parse the answer. Fields that a newer server adds are ignored."""
        content = self.send(method, path, body, **request)
        try:
            answer: Answer = _adapter(model).validate_json(content)  # type: ignore[arg-type]
        except ValidationError as cause:
            raise errors.ClientError(
                f"The answer is not one that likelens gives. Is it at {self._address}?"
            ) from cause
        return answer

    def send(self, method: str, path: str, body: Any = None, **request: Any) -> bytes:
        """Send a request with a JSON `body` or the `files` and `data` of a form, and return the answer's body."""
        return self._respond(method, path, body, **request).content

    def stream(self, path: str, body: Any) -> Generator[bytes, None, None]:
        """Post a request that only reads, and yield the answer in pieces, however long the first takes."""
        timeout = httpx2.Timeout(None, connect=self._http.timeout.connect)
        with closing(
            self._respond("POST", path, body, idempotent=True, stream=True, timeout=timeout)
        ) as response:
            try:
                yield from response.iter_bytes()
            except httpx2.TransportError as cause:
                raise errors.Unreachable(f"The answer from {self._address} broke off: {cause}") from cause

    def _respond(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        idempotent: bool = False,
        stream: bool = False,
        **parts: Any,
    ) -> httpx2.Response:
        """Send a request until it succeeds, or may not be sent again."""
        if self._http.is_closed:
            raise errors.ClientError("The client is closed.")
        if body is not None:
            parts |= {"content": to_json(body), "headers": {"Content-Type": "application/json"}}
        if query:
            parts["params"] = {name: value for name, value in query.items() if value is not None}
        attempts = itertools.count()
        while True:
            attempt = next(attempts)
            pause = min(_FIRST_PAUSE * 2**attempt, 8) * random.uniform(0.5, 1)
            try:
                response = self._http.send(self._http.build_request(method, path, **parts), stream=stream)
                if not response.is_success:
                    response.read()
            except httpx2.InvalidURL as cause:
                raise errors.ClientError(
                    f"The call does not fit into a URL, as with a very long filter: {cause}."
                ) from None
            except httpx2.TransportError as cause:
                is_safe = isinstance(cause, _NEVER_SENT) or (
                    idempotent and isinstance(cause, _CONNECTION_LOST)
                )
                if not is_safe or attempt >= self._retries:
                    kind = (
                        errors.TimedOut if isinstance(cause, httpx2.TimeoutException) else errors.Unreachable
                    )
                    raise kind(f"No answer from {self._address}: {cause}") from cause
            else:
                if response.is_success:
                    return response
                error = _error_of(response)
                # A 503 can also be a database that went away during a commit, which may have gone through.
                is_safe = error.status == 429 or (idempotent and isinstance(error, errors.Unavailable))
                pause = max(pause, _retry_after(response))
                if not is_safe or attempt >= self._retries or pause > _LONGEST_PAUSE:
                    raise error
            time.sleep(pause)

    @property
    def _address(self) -> httpx2.URL:
        return self._http.base_url.copy_with(userinfo=b"")


def segment(name: str) -> str:
    """Escape a name as one part of a path. A bare `..` would name the parent, and an empty one the whole list."""
    if not name:
        raise errors.BadRequest("An id or a name cannot be empty.", 422)
    return quote(name, safe="").replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


@cache
def _adapter(model: type) -> TypeAdapter[Any]:
    return TypeAdapter(model)


def _error_of(response: httpx2.Response) -> errors.ServiceError:
    status = response.status_code
    if response.headers.get("content-type") == "application/problem+json":
        detail = response.json()["detail"]
    else:
        detail = f"The answer was {status} {response.reason_phrase}, and not from likelens. Check the URL."
    return errors.service_error(detail, status)


def _retry_after(response: httpx2.Response) -> float:
    """Return the seconds to wait. The header holds seconds or a date."""
    value = response.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return mktime_tz(date) - time.time() if date else 0
