"""Health checks, which need no key, and metrics. None of them is refused because of the load."""

import asyncio
from concurrent.futures import Future

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from likelens.app.api.guard import router, runtime_of
from likelens.app.api.problems import DOCUMENTED
from likelens.app.schemas.health import Ready
from likelens.app.services.maintenance.readiness import Answer, Readiness
from likelens.core.errors import Unavailable

checks = APIRouter(tags=["health"], responses=DOCUMENTED)
watching = router("search", "health", service_wide=True, sheds_load=False)
ROUTERS = (checks, watching)


@checks.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@checks.get("/readyz")
async def readiness(request: Request, strict: bool = False) -> Ready:
    """The indexes are loaded, the database answers and is of this release, and the disk has room.

    With `strict`, the models must also load, and the file storage and Qdrant must answer.
    """
    state: Readiness = request.app.state.readiness
    seconds = runtime_of(request).settings.ready_seconds
    await _within(seconds, state.probe(), "The database")
    looking = state.look_at_parts()
    if strict and (down := await _within(seconds, looking, "The models, the file storage or Qdrant")):
        raise Unavailable(f"These parts are down: {', '.join(down)}. The service's log has the cause.")
    down = state.parts_down
    return Ready(status="degraded" if down else "ready", down=down)


@watching.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    text = await asyncio.to_thread(request.app.state.metrics.render)
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")


async def _within(seconds: float, shared: Future[Answer], asked: str) -> Answer:
    waiting = asyncio.wrap_future(shared)
    waiting.add_done_callback(
        asyncio.Future.exception
    )  # one that comes too late is not worth a line in the log
    if not (await asyncio.wait([waiting], timeout=seconds))[0]:
        raise Unavailable(f"{asked} did not answer within {seconds:g} seconds.")
    return waiting.result()
