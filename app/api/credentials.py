"""Finding the key that a request carries: in its Authorization header, or in the page's cookie."""

from typing import NamedTuple

from starlette.requests import Request

from likelens.app.api.batching import RequestBatcher
from likelens.app.errors import Forbidden, Unauthenticated
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.auth.keys import authenticate
from likelens.app.services.auth.tickets import redeem


class _Credential(NamedTuple):
    text: str
    is_ticket: bool


class Identifier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._together = RequestBatcher[_Credential, None, Key](
            lambda credential, calls: [self._key(credential)] * len(calls), may_wait=True
        )

    async def __call__(self, request: Request) -> Key:
        """Reads headers only. A read of SQLite never waits, and takes less than handing it to a thread."""
        credential = _credential(request)
        if self._runtime.database.is_sqlite:
            return self._key(credential)
        return await self._together(credential, None)

    def _key(self, credential: _Credential) -> Key:
        text, is_ticket = credential
        return authenticate(self._runtime, redeem(self._runtime, "session", text) if is_ticket else text)


def _credential(request: Request) -> _Credential:
    if secret := presented(request, "bearer"):
        return _Credential(secret, is_ticket=False)
    if ticket := request.cookies.get(cookie_name(request)):
        _require_own_origin(request)
        return _Credential(ticket, is_ticket=True)
    raise Unauthenticated(
        "Send a key as `Authorization: Bearer KEY`. `likelens keys admin` prints the admin key."
    )


def presented(request: Request, scheme: str) -> str:
    """What follows `scheme` in the Authorization header; empty if it has another scheme."""
    given, _, value = request.headers.get("authorization", "").partition(" ")
    return value.strip() if given.lower() == scheme else ""


def cookie_name(request: Request) -> str:
    """Browsers keep one set of cookies for all ports of a host, so the name tells services apart."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"likelens-{port}" if port.isascii() and port.isdigit() else "likelens"


def _require_own_origin(request: Request) -> None:
    """SameSite does not tell two ports of a host apart. Sec-Fetch-Site does, but plain HTTP to a LAN lacks it."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        is_own = site == "same-origin" or (site == "none" and request.method == "GET")
    else:
        source = headers.get("origin") or headers.get("referer", "")
        is_own = source.split("/")[2:3] == [headers.get("host")]
    if not is_own:
        raise Forbidden(
            "The sign-in cookie counts only in calls from the service's own page. Other programs send a key. "
            "A proxy must pass on the Host header."
        )
