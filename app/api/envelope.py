"""What goes round every request: safe headers, and a last answer when all else has failed."""

import logging

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from likelens.app.api.parameters import keep_escaped_slashes
from likelens.app.api.problems import problem

log = logging.getLogger(__name__)

_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"same-origin")]


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        keep_escaped_slashes(scope)
        status = None

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        try:
            await self._app(scope, receive, answer)
        except Exception:
            if status is not None:
                raise
            log.exception("A request failed")
            await problem(500, "Something failed unexpectedly. The service's log has the details.")(
                scope, receive, answer
            )
        return None
