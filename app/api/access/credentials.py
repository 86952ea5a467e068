"""Authenticating a request by its Authorization header or by the web page's session cookie."""

from typing import NamedTuple

from starlette.requests import Request

from likelens.app.api.batching import RequestBatcher
from likelens.app.errors import Forbidden, Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.auth.keys import authenticate
from likelens.app.services.auth.sign_ins import authenticate_session


class _Credential(NamedTuple):
    text: str
    is_cookie: bool


class Authenticator:
    """A callable that returns a request's API key, from its headers alone.

    A key in SQLite takes an indexed read that waits for no writer, and costs less than a switch to a thread. Postgres
    may hang, so there it runs in a thread, once for concurrent requests with one credential.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._batcher = RequestBatcher[_Credential, None, Key](
            lambda credential, requests: [self._look_up(credential)] * len(requests)
        )

    async def __call__(self, request: Request) -> Key:
        credential = _credential(request)
        if self._runtime.database.is_sqlite:
            return self._look_up(credential)
        return await self._batcher(credential, None)

    def _look_up(self, credential: _Credential) -> Key:
        text, is_cookie = credential
        return (authenticate_session if is_cookie else authenticate)(self._runtime, text)


def _credential(request: Request) -> _Credential:
    if secret := authorization(request, "bearer"):
        return _Credential(secret, is_cookie=False)
    if token := request.cookies.get(cookie_name(request)):
        _require_same_origin(request)
        return _Credential(token, is_cookie=True)
    raise Unauthenticated(
        "Send a key as `Authorization: Bearer KEY`. `likelens keys admin` prints the admin key."
    )


def authorization(request: Request, scheme: str) -> str:
    """Return what follows `scheme` in the Authorization header, or nothing if it has another scheme."""
    given, _, value = request.headers.get("authorization", "").partition(" ")
    return value.strip() if given.lower() == scheme else ""


def cookie_name(request: Request) -> str:
    """Return the session cookie's name. It holds the port, since browsers share cookies between a host's ports."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"likelens-{port}" if port.isascii() and port.isdigit() else "likelens"


def _require_same_origin(request: Request) -> None:
    """Reject cross-site request forgery.

    SameSite does not tell two ports of a host apart. Sec-Fetch-Site does, but plain HTTP to a LAN lacks it.
    """
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_same = site == "same-origin" or (site == "none" and request.method == "GET")
    else:
        source = headers.get("origin") or headers.get("referer", "")
        is_same = source.split("/")[2:3] == [headers.get("host")]
    if not is_same:
        raise Forbidden(
            "The sign-in cookie counts only in calls from the service's own page. Other programs send a key. "
            "A proxy must pass on the Host header."
        )
