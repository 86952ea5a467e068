"""One call to the service: JSON both ways, typed errors, and retries where they can do no harm."""

import itertools
import json
import random
import time
from collections.abc import Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any
from urllib.parse import quote

import httpx2

from likelens.app.client.errors import (
    BY_STATUS,
    ClientError,
    ServiceError,
    TimedOut,
    Unavailable,
    Unreachable,
)

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 60
"""When told to stay away for longer than this, the client raises instead."""
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_CUT_OFF = (httpx2.NetworkError, httpx2.RemoteProtocolError)


class Transport:
    def __init__(self, url: str, key: str, timeout: float, retries: int) -> None:
        self._retries = retries
        self._http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            timeout=httpx2.Timeout(timeout, connect=min(timeout, 10)),
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, repeatable=True, params=without_none(query))

    def pages(self, path: str, field: str, **query: Any) -> Iterator[Any]:
        """The entries under `field` of one page after another."""
        while True:
            page = self.get(path, **query)
            yield from page[field]
            if not (cursor := page["next_cursor"]):
                return
            query["cursor"] = cursor

    def call(
        self, method: str, path: str, body: Any = None, *, repeatable: bool = False, **parts: Any
    ) -> Any:
        """Gives the answer's JSON. A `repeatable` call has the same effect however often it arrives."""
        if body is not None:
            parts |= {"content": to_json(body), "headers": {"Content-Type": "application/json"}}
        response = self.send(method, path, repeatable=repeatable, **parts)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ClientError(f"The answer is not JSON. Is likelens at {self._address}?") from None

    def send(self, method: str, path: str, *, repeatable: bool, **parts: Any) -> httpx2.Response:
        attempts = itertools.count()
        while True:
            attempt = next(attempts)
            pause = min(_FIRST_PAUSE * 2**attempt, 8) * random.uniform(0.5, 1)
            try:
                response = self._http.request(method, path, **parts)
            except httpx2.InvalidURL as cause:
                raise ClientError(
                    f"The call does not fit into a URL, as with a very long filter: {cause}."
                ) from None
            except httpx2.TransportError as cause:
                is_safe = isinstance(cause, _NEVER_SENT) or (repeatable and isinstance(cause, _CUT_OFF))
                if not is_safe or attempt >= self._retries:
                    kind = TimedOut if isinstance(cause, httpx2.TimeoutException) else Unreachable
                    raise kind(f"No answer from {self._address}: {cause}") from cause
            else:
                if response.is_success:
                    return response
                error = _error_of(response)
                # A 503 can also be a database that went away during a commit, which may have gone through.
                is_safe = error.status == 429 or (repeatable and isinstance(error, Unavailable))
                pause = max(pause, _retry_after(response))
                if not is_safe or attempt >= self._retries or pause > _LONGEST_PAUSE:
                    raise error
            time.sleep(pause)

    @property
    def _address(self) -> httpx2.URL:
        return self._http.base_url.copy_with(userinfo=b"")


def segment(name: str) -> str:
    """As one part of a path. A bare `..` would name the part before it, and an empty one the whole list."""
    if not name:
        raise ValueError("An id or a name cannot be empty.")
    return quote(name, safe="").replace(".", "%2E") if name in (".", "..") else quote(name, safe="")


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> Any:
    """Arrays, tensors and their scalars have `tolist`; dates have `isoformat`."""
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _error_of(response: httpx2.Response) -> ServiceError:
    status = response.status_code
    if response.headers.get("content-type") == "application/problem+json":
        detail = response.json()["detail"]
    else:
        detail = f"The answer was {status} {response.reason_phrase}, and not from likelens. Check the URL."
    return BY_STATUS.get(status, ServiceError)(detail, status)


def _retry_after(response: httpx2.Response) -> float:
    """The header holds seconds or a date."""
    value = response.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    date = parsedate_tz(value)
    return mktime_tz(date) - time.time() if date else 0
