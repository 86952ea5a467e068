"""The HTTP baseline: a minimal FastAPI search service on pgvector's HNSW index."""

import os
from contextlib import asynccontextmanager

import orjson
from fastapi import FastAPI, Response
from psycopg_pool import AsyncConnectionPool
from pydantic import BaseModel

pool = AsyncConnectionPool(os.environ["PEER_DATABASE"], min_size=8, open=False, kwargs={"autocommit": True})


@asynccontextmanager
async def lifespan(_):
    async with pool:
        yield


app = FastAPI(lifespan=lifespan, telemetry={"tracing": False, "metrics": False, "logs": False})


class Query(BaseModel):
    vector: list[float]


@app.post("/v1/collections/default/search")
async def search(query: Query):
    sql = "SELECT id, -(embedding <#> %(v)s::vector), metadata FROM items ORDER BY embedding <#> %(v)s::vector LIMIT 20"
    async with pool.connection() as connection:
        found = await connection.execute(sql, {"v": orjson.dumps(query.vector).decode()}, prepare=True)
        results = [
            {"id": str(id), "score": score, "metadata": fields}
            for id, score, fields in await found.fetchall()
        ]
    return Response(orjson.dumps({"results": results}), media_type="application/json")
