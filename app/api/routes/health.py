"""Health checks. They need no key, and do not queue behind other calls."""

import asyncio

import sqlalchemy as sa
from fastapi import APIRouter, Request

from likelens.app.api.guard import runtime_of
from likelens.app.api.problems import DOCUMENTED

checks = APIRouter(tags=["health"], responses=DOCUMENTED)
ROUTERS = (checks,)


@checks.get("/healthz")
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@checks.get("/readyz")
async def readiness(request: Request) -> dict[str, str]:
    """The database answers."""

    def ask() -> None:
        with runtime_of(request).database.read() as connection:
            connection.execute(sa.text("SELECT version_num FROM alembic_version"))

    await asyncio.to_thread(ask)
    return {"status": "ready"}
