"""Routers whose routes check the API key and the load before the body is read."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Request, Response, params
from fastapi.routing import APIRoute

from likelens.app import limits
from likelens.app.api.access.admission import Load, Slot
from likelens.app.api.access.bodies import BoundedRequest
from likelens.app.api.access.visitors import admit_visitor
from likelens.app.api.openapi import requires
from likelens.app.api.parameters import declared_names, unknown_or_repeated
from likelens.app.api.problems import ERROR_RESPONSES
from likelens.app.errors import Forbidden
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key, Role
from likelens.app.schemas.problems import status_of
from likelens.core.errors import BadInput, LikelensError

RECHECK_SECONDS = 0.1


class GuardedRoute(APIRoute):
    """A route with the rules that `router` was given."""

    role: ClassVar[Role]
    body_bytes: ClassVar[int]
    service_wide: ClassVar[bool]
    sheds_load: ClassVar[bool]
    only_reads: ClassVar[bool]

    def __init__(self, *args: Any, openapi_extra: dict[str, Any] | None = None, **options: Any) -> None:
        access = requires(self.role, service_wide=self.service_wide)
        super().__init__(*args, openapi_extra=access | (openapi_extra or {}), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Wrap FastAPI's handler in the checks. A dependency would run only after the body was read."""
        handle, known = super().get_route_handler(), declared_names(self.endpoint, params.Query)

        async def guarded(request: Request) -> Response:
            runtime, load = runtime_of(request), request.app.state.load
            slot = Slot(load, self._queue(load))
            if self.sheds_load:
                slot.acquire()
            try:
                await self._authorise(request)
                body_bytes = self.body_bytes
                if key_of(request).is_public:
                    await admit_visitor(request)
                    body_bytes = (
                        limits.PUBLIC_FILE_BYTES if body_bytes == limits.FILE_BYTES else limits.BODY_BYTES
                    )
                recheck = partial(self._authorise_again, request, time.monotonic())
                if request.scope["query_string"]:
                    _check_query(request, known)
                if request.method in ("GET", "DELETE"):  # otherwise it queues once its body has arrived
                    await slot.wait_in_queue()
                return await handle(
                    BoundedRequest(request, slot, body_bytes, runtime.settings.stall_seconds, recheck)
                )
            finally:
                slot.release()

        return guarded

    async def _authorise(self, request: Request) -> None:
        api_key = request.state.api_key = await request.app.state.authenticate(request)
        api_key.require(self.role, request.path_params.get("name"))
        if self.service_wide and api_key.collections is not None:
            raise Forbidden("This call needs a key that is not limited to some collections.")

    async def _authorise_again(self, request: Request, since: float) -> None:
        """Check the key again after a slow body: it may have been revoked, or its collection replaced."""
        try:
            if time.monotonic() - since > RECHECK_SECONDS:
                await self._authorise(request)
        except LikelensError as error:  # FastAPI would call it a malformed body
            raise HTTPException(status_of(error), str(error)) from error

    def _queue(self, load: Load) -> asyncio.Semaphore | None:
        if self.body_bytes == limits.FILE_BYTES:
            return load.picture_queues[self.role]
        return None if self.only_reads or self.methods == {"GET"} else load.write_queue


def _check_query(request: Request, known: list[str]) -> None:
    """Refuse unknown query parameters. Those that start with `_` only defeat caches, and are dropped."""
    given = [pair for pair in request.query_params.multi_items() if not pair[0].startswith("_")]
    if message := unknown_or_repeated((name for name, _ in given), known, "query parameter"):
        raise BadInput(message)
    request.scope["query_string"] = urlencode(given).encode()


def router(
    role: Role,
    tag: str,
    *,
    body_bytes: int = limits.BODY_BYTES,
    service_wide: bool = False,
    sheds_load: bool = True,
    only_reads: bool = False,
) -> APIRouter:
    """Make a router whose routes need an API key with `role`, valid for the collection in their path's `{name}`.

    `service_wide` routes need a key that is not limited to some collections. Without `sheds_load` they are never
    rejected for overload. Routes that `only_reads` do not queue behind writes, whatever their method.
    """
    rules = {
        "role": role,
        "body_bytes": body_bytes,
        "service_wide": service_wide,
        "sheds_load": sheds_load,
        "only_reads": only_reads,
    }
    return APIRouter(
        route_class=type("Route", (GuardedRoute,), rules),
        tags=[tag],
        responses=ERROR_RESPONSES,
        form_limits={"max_files": limits.FILES_A_BATCH, "max_fields": 16, "max_part_size": limits.BODY_BYTES},
    )


def runtime_of(request: Request) -> Runtime:
    """Return the runtime that serves a request."""
    runtime: Runtime = request.app.state.runtime
    return runtime


def key_of(request: Request) -> Key:
    """Return the API key that a request was authenticated with."""
    api_key: Key = request.state.api_key
    return api_key


def is_admin(request: Request) -> bool:
    """Tell whether the request's API key is an admin's, which alone may see paths on the server."""
    return key_of(request).role == "admin"
