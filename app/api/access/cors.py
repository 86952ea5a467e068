"""Letting pages of other origins call the service: those that a public key names, and only as that key may."""

from collections.abc import Sequence
from contextlib import suppress

from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likelens.app.api.access.guard import GuardedRoute
from likelens.app.api.problems import problem
from likelens.app.runtime import Runtime
from likelens.app.services.auth.keys import admits_origin
from likelens.core.errors import Unavailable

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, X-Request-ID",
    "Access-Control-Max-Age": "600",
}
_REFUSAL = "Only pages of a public key's `origins` may call, and only to search and give feedback."


class CorsMiddleware:
    """ASGI middleware that answers preflights, and adds the CORS headers to any response, an error too.

    A preflight carries no key, and a request may be refused before its key is known. Then any public key counts.
    """

    def __init__(self, app: ASGIApp, runtime: Runtime, routers: Sequence[APIRouter]) -> None:
        self._app, self._runtime = app, runtime
        routes = (route for router in routers for route in router.routes)
        self._public = [each for each in routes if isinstance(each, GuardedRoute) and each.role == "public"]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (origin := (headers := Headers(scope=scope)).get("origin")) is None:
            return await self._app(scope, receive, send)
        allowing = {"Access-Control-Allow-Origin": origin, "Vary": "Origin"}
        if scope["method"] == "OPTIONS" and (method := headers.get("access-control-request-method")):
            is_allowed = await self._any_key_allows(scope, method, origin)
            answer = Response(None, 204, allowing | _PREFLIGHT) if is_allowed else problem(403, _REFUSAL)
            return await answer(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                api_key = scope.get("state", {}).get("api_key")
                if (
                    api_key.allows_origin(origin)
                    if api_key
                    else await self._any_key_allows(scope, scope["method"], origin)
                ):
                    exposed = {"Access-Control-Expose-Headers": "Retry-After, X-Request-ID"}
                    MutableHeaders(scope=message).update(allowing | exposed)
            await send(message)

        return await self._app(scope, receive, send_with_headers)

    async def _any_key_allows(self, scope: Scope, method: str, origin: str) -> bool:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        for route in self._public:
            if method in (route.methods or ()) and (matched := route.path_regex.match(path)):
                with suppress(Unavailable):
                    return await run_in_threadpool(admits_origin, self._runtime, matched["name"], origin)
        return False
