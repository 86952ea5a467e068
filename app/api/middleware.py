"""The middleware around every request."""

import logging
import random
import re
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likelens.app import tracing
from likelens.app.api.metrics import Metrics
from likelens.app.api.parameters import keep_escaped_slashes
from likelens.app.api.problems import problem

log = logging.getLogger(__name__)

_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"same-origin")]
_REQUEST_ID = re.compile(rb"[\w.=-]{1,128}")
_SLOW_SECONDS = 2


class RequestMiddleware:
    """ASGI middleware that adds a request id and security headers, times and logs, and turns a crash into a 500."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 0
        keep_escaped_slashes(scope)
        trace = tracing.Trace("request", _request_id(scope))
        token = tracing.current.set(trace)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_HEADERS, (b"x-request-id", trace.id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception:
            log.exception("A request failed")
            if not status:  # otherwise the server disconnects, which shows that the response is cut short
                detail = f"Something failed unexpectedly. The service's log has it as request {trace.id}."
                await problem(500, detail)(scope, receive, send_with_headers)
        finally:
            self._record(scope, trace, status, perf_counter() - started)
            tracing.current.reset(token)
        return None

    def _record(self, scope: Scope, trace: tracing.Trace, status: int, seconds: float) -> None:
        """Record metrics and a log line. They name the route, as the path and query may hold a misplaced API key."""
        route = getattr(scope.get("endpoint"), "__name__", "unknown")
        self._metrics.observe(route, status, seconds, trace.seconds)
        is_notable = status >= 400 or seconds >= _SLOW_SECONDS
        level = logging.WARNING if status >= 500 else logging.INFO if is_notable else logging.DEBUG
        if log.isEnabledFor(level):
            state = scope.get("state", {})
            api_key = state.get("api_key")
            fields = {
                "method": scope["method"],
                "route": route,
                "collection": api_key and scope.get("path_params", {}).get("name", "")[:64],
                "key_id": api_key and api_key.id,
                "client": (scope.get("client") or [None])[0],
                "status": status,
                "ms": round(1000 * seconds, 1),
                "stages_ms": {stage: round(1000 * spent, 1) for stage, spent in trace.seconds.items()},
                "cause": state.get("cause"),
            }
            log.log(level, "request", extra={"fields": {name: v for name, v in fields.items() if v}})


def _request_id(scope: Scope) -> str:
    """Return the id that a proxy or the caller sent, if it is safe to log, or else a new one."""
    for name, value in scope["headers"]:
        if name == b"x-request-id" and _REQUEST_ID.fullmatch(value):
            return str(value.decode())
    return f"{random.getrandbits(64):016x}"
