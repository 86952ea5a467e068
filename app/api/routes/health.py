"""Routes of the health checks and metrics. None of them is rejected for overload."""

import asyncio
from concurrent.futures import Future
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse

from likelens.app.api.access.guard import router, runtime_of
from likelens.app.api.problems import ERROR_RESPONSES
from likelens.app.schemas.health import Health, Ready
from likelens.app.services.maintenance.readiness import Answer, Readiness
from likelens.core.errors import Unavailable

checks = APIRouter(tags=["health"], responses=ERROR_RESPONSES)
monitoring = router("search", "health", service_wide=True, sheds_load=False)
ROUTERS = (checks, monitoring)


@checks.get("/healthz")
async def health() -> Health:
    """Check that the process is alive."""
    return Health()


@checks.get("/readyz")
async def readiness(
    request: Request,
    strict: Annotated[
        bool, Query(description="Also fail if the models, the file storage or Qdrant are down.")
    ] = False,
) -> Ready:
    """Check that the indexes are loaded, the database answers and is of this release, and the disk has room."""
    state: Readiness = request.app.state.readiness
    seconds = runtime_of(request).settings.ready_seconds
    await _within(seconds, state.probe(), "The database")
    parts = state.check_parts()
    if strict and (down := await _within(seconds, parts, "The models, the file storage or Qdrant")):
        raise Unavailable(f"These parts are down: {', '.join(down)}. The service's log has the cause.")
    down = state.parts_down
    return Ready(status="degraded" if down else "ready", down=down)


@monitoring.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Get the metrics, in Prometheus's text format."""
    text = await asyncio.to_thread(request.app.state.metrics.render)
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")


async def _within(seconds: float, shared: Future[Answer], subject: str) -> Answer:
    """Wait for a check that other requests share, without cancelling it on a timeout."""
    waiting = asyncio.wrap_future(shared)
    waiting.add_done_callback(asyncio.Future.exception)  # retrieves a late error, or asyncio would log it
    if not (await asyncio.wait([waiting], timeout=seconds))[0]:
        raise Unavailable(f"{subject} did not answer within {seconds:g} seconds.")
    return waiting.result()
