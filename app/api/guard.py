"""Routers whose routes check the key before a body is read, and read no more of a body than they should."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, ClassVar

import pydantic_core
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool
from starlette.types import Message

from likelens.app import limits
from likelens.app.api.credentials import identify
from likelens.app.api.problems import DOCUMENTED
from likelens.app.errors import Forbidden
from likelens.app.runtime import Runtime
from likelens.app.services.keys import Key, Role
from likelens.core.errors import Unavailable


class GuardedRoute(APIRoute):
    role: ClassVar[Role]
    body_bytes: ClassVar[int]
    service_wide: ClassVar[bool]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            state, runtime = request.app.state, runtime_of(request)
            if state.under_way >= runtime.settings.max_requests:
                raise Unavailable("The service has as many calls as it can take. Try again shortly.")
            state.under_way += 1
            try:
                if (
                    runtime.database.is_sqlite
                ):  # a read never waits, and takes less than handing it to a thread
                    key = request.state.key = identify(request, runtime)
                else:
                    key = request.state.key = await run_in_threadpool(identify, request, runtime)
                key.require(self.role, request.path_params.get("name"))
                if self.service_wide and key.collections is not None:
                    raise Forbidden("This call needs a key that is not limited to some collections.")
                return await handle(_Body(request.scope, _limited(request, self.body_bytes)))
            finally:
                state.under_way -= 1

        return guarded


def router(
    role: Role, tag: str, *, body_bytes: int = limits.BODY_BYTES, service_wide: bool = False
) -> APIRouter:
    """Its routes need `role`, and a key for the collection in their path's `{name}` if they have one."""
    rules = {"role": role, "body_bytes": body_bytes, "service_wide": service_wide}
    return APIRouter(route_class=type("Route", (GuardedRoute,), rules), tags=[tag], responses=DOCUMENTED)


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


def key_of(request: Request) -> Key:
    key: Key = request.state.key
    return key


class _Body(Request):
    async def json(self) -> Any:
        try:
            return pydantic_core.from_json(await self.body())
        except ValueError as error:
            raise HTTPException(400, f"The body is not JSON: {error}.") from error


def _limited(request: Request, most: int) -> Callable[[], Awaitable[Message]]:
    refusal = f"The request's body is too large: this call takes up to {most // limits.MEBIBYTE} MiB."
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise HTTPException(413, refusal)
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most:
            raise HTTPException(413, refusal)
        return message

    return receive
