"""Routers whose routes check the key and the load before a body is read."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from likelens.app import limits
from likelens.app.api.admission import Load, Share
from likelens.app.api.bodies import BoundedRequest
from likelens.app.api.parameters import dropped
from likelens.app.api.problems import DOCUMENTED
from likelens.app.errors import Forbidden
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key, Role
from likelens.core.errors import BadInput


class GuardedRoute(APIRoute):
    role: ClassVar[Role]
    body_bytes: ClassVar[int]
    service_wide: ClassVar[bool]
    sheds_load: ClassVar[bool]
    only_reads: ClassVar[bool]

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle, known = super().get_route_handler(), _query_names(self)

        async def guarded(request: Request) -> Response:
            runtime, load = runtime_of(request), request.app.state.load
            share = Share(load, self._queue(load))
            if self.sheds_load:
                share.enter()
            try:
                key = request.state.key = await request.app.state.identify(request)
                key.require(self.role, request.path_params.get("name"))
                if self.service_wide and key.collections is not None:
                    raise Forbidden("This call needs a key that is not limited to some collections.")
                if request.scope["query_string"]:
                    _check_query(request, known)
                if self.body_field is None:  # else once the body is there
                    await share.take_turn()
                return await handle(
                    BoundedRequest(request, share, self.body_bytes, runtime.settings.stall_seconds)
                )
            finally:
                share.leave()

        return guarded

    def _queue(self, load: Load) -> asyncio.Semaphore | None:
        if self.body_bytes == limits.FILE_BYTES:
            return load.picture_queues[self.role]
        return None if self.only_reads or self.methods == {"GET"} else load.write_queue


def _check_query(request: Request, known: list[str]) -> None:
    names = (name for name, _ in request.query_params.multi_items() if not name.startswith("_"))
    if fault := dropped(names, known, "query parameter"):
        raise BadInput(fault)


def _query_names(route: APIRoute) -> list[str]:
    declared = ((field.alias, field.field_info.annotation) for field in route.dependant.query_params)
    return [name for alias, kind in declared for name in getattr(kind, "model_fields", [alias])]


def router(
    role: Role,
    tag: str,
    *,
    body_bytes: int = limits.BODY_BYTES,
    service_wide: bool = False,
    sheds_load: bool = True,
    only_reads: bool = False,
) -> APIRouter:
    """Its routes need `role`, and a key for the collection in their path's `{name}` if they have one."""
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
        responses=DOCUMENTED,
        form_limits={"max_files": limits.FILES_A_BATCH, "max_fields": 16, "max_part_size": limits.BODY_BYTES},
    )


def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


def key_of(request: Request) -> Key:
    key: Key = request.state.key
    return key
