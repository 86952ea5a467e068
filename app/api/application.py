"""Putting the API together."""

from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from likelens.app.api.admission import Load
from likelens.app.api.batching import RequestBatcher
from likelens.app.api.credentials import Identifier
from likelens.app.api.metrics import Metrics
from likelens.app.api.middleware import RequestMiddleware
from likelens.app.api.problems import handle_errors
from likelens.app.api.routes import collections, health, images, jobs, keys, page, search, sessions, uploads
from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.readiness import Readiness
from likelens.app.services.search.searching import search_batched


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in schema["paths"].items():
            for operation in operations.values() if path.startswith(("/v1/", "/metrics")) else ():
                operation["security"] = [{"key": []}]
        return schema


def create_app(runtime: Runtime) -> FastAPI:
    """The API alone. Jobs need a `Worker` beside it."""
    app = _Api(
        title="likelens",
        version=version("likelens"),
        docs_url=None,  # both load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.runtime = runtime
    app.state.load = Load(runtime.settings)
    app.state.metrics = Metrics(runtime, app.state.load)
    app.state.identify = Identifier(runtime)
    app.state.plain_searches = RequestBatcher(
        partial(search_batched, runtime), may_wait=not runtime.database.is_sqlite
    )
    app.state.readiness = Readiness(runtime)
    handle_errors(app)
    app.add_middleware(RequestMiddleware, app.state.metrics)
    for module in (search, uploads, images, collections, jobs, keys, sessions, health, page):
        for router in module.ROUTERS:
            app.include_router(router)
    return app
