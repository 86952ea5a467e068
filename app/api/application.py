"""The FastAPI application."""

from functools import partial
from importlib.metadata import version

from fastapi import FastAPI

from likelens.app.api.access.admission import Load
from likelens.app.api.access.cors import CorsMiddleware
from likelens.app.api.access.credentials import Authenticator
from likelens.app.api.batching import RequestBatcher
from likelens.app.api.metrics import Metrics
from likelens.app.api.middleware import RequestMiddleware
from likelens.app.api.openapi import DESCRIPTION, DocumentedApi
from likelens.app.api.problems import add_error_handlers
from likelens.app.api.routes import (
    collections,
    explore,
    exports,
    health,
    images,
    jobs,
    keys,
    page,
    search,
    sessions,
    tags,
    thumbnails,
    uploads,
    vectors,
)
from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.readiness import Readiness
from likelens.app.services.results.searching import search_batched


def create_app(runtime: Runtime) -> FastAPI:
    """Build the API over a runtime. This starts nothing; jobs need a `Worker`."""
    app = DocumentedApi(
        title="likelens",
        version=version("likelens"),
        description=DESCRIPTION,
        servers=[{"url": "."}],  # relative, so that it holds under a proxy's path prefix
        docs_url=None,  # FastAPI's own pages load scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.runtime = runtime
    app.state.load = Load(runtime.settings)
    app.state.metrics = Metrics(runtime, app.state.load)
    app.state.authenticate = Authenticator(runtime)
    app.state.search_batcher = RequestBatcher(partial(search_batched, runtime))
    app.state.readiness = Readiness(runtime)
    add_error_handlers(app)
    app.add_middleware(RequestMiddleware, app.state.metrics)
    modules = (
        search,
        thumbnails,
        tags,
        uploads,
        vectors,
        images,
        explore,
        exports,
        collections,
        jobs,
        keys,
        sessions,
        health,
        page,
    )
    routers = [router for module in modules for router in module.ROUTERS]
    for router in routers:
        app.include_router(router)
    app.add_middleware(CorsMiddleware, runtime, routers)  # outermost, so that a crash's 500 has its headers
    return app
