"""Health checks, which need no key, and metrics. None of them is refused because of the load."""

import asyncio

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from likelens.app.api.guard import router
from likelens.app.api.problems import DOCUMENTED
from likelens.app.errors import DatabaseDown

checks = APIRouter(tags=["health"], responses=DOCUMENTED)
watching = router("search", "health", service_wide=True, sheds_load=False)
ROUTERS = (checks, watching)

_PROBE_SECONDS = 3


@checks.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@checks.get("/readyz")
async def readiness(request: Request) -> dict[str, str]:
    """The indexes are loaded, the database answers and is of this release, and the disk has room."""
    probe = asyncio.wrap_future(request.app.state.readiness.probe())
    try:
        await asyncio.wait_for(asyncio.shield(probe), _PROBE_SECONDS)
    except TimeoutError as error:
        raise DatabaseDown(f"The database did not answer within {_PROBE_SECONDS} seconds.") from error
    return {"status": "ready"}


@watching.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    text = await asyncio.to_thread(request.app.state.metrics.render)
    return Response(text, media_type="text/plain; version=0.0.4; charset=utf-8")
