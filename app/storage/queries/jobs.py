"""The table of jobs, which is their queue."""

import secrets
import time
from typing import Any, NamedTuple, TypedDict

import sqlalchemy as sa

from likelens.app.storage.database import Connection, Select
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.statements import Rows
from likelens.app.storage.tables import collections, jobs


class JobRow(NamedTuple):
    """A job, with the name of its collection."""

    collection: str
    id: str
    kind: str
    parameters: dict[str, Any]
    state: str
    progress: float
    result: dict[str, Any] | None
    attempts: int
    leased_until: float
    created: float


class JobUpdate(TypedDict, total=False):
    """The columns that a worker sets."""

    state: str
    progress: float
    result: dict[str, Any]
    attempts: int
    leased_until: float


_ROWS = sa.select(collections.c.name, *jobs.c[JobRow._fields[1:]]).join_from(jobs, collections)
_UNFINISHED = _ROWS.where(jobs.c.state.in_(["queued", "running"])).order_by(jobs.c.created)


def insert_job(connection: Connection, collection: Collection, kind: str, parameters: dict[str, Any]) -> str:
    """Queue a job and return its id, or the id of an identical job that is still queued."""
    same = {"collection_id": collection.id, "kind": kind, "parameters": parameters, "state": "queued"}
    id: str | None = connection.scalar(sa.select(jobs.c.id).filter_by(**same))
    if id is None:
        id = secrets.token_hex(12)
        fresh = {"progress": 0, "attempts": 0, "leased_until": 0, "created": time.time()}
        connection.execute(jobs.insert().values(id=id, **same, **fresh))
    return id


def update_job(connection: Connection, job: JobRow, values: JobUpdate) -> bool:
    """Update a job if it still has `job`'s state and attempt, and tell whether it had."""
    update = jobs.update().filter_by(id=job.id, attempts=job.attempts, state=job.state)
    return bool(connection.execute(update.values(**values)).rowcount)


def unfinished_jobs(connection: Connection) -> list[JobRow]:
    """List the jobs that are queued or running, oldest first."""
    return _rows(connection, _UNFINISHED)


def find_job(connection: Connection, id: str, within: list[str] | None) -> JobRow | None:
    """Look up a job. `within` limits it to the collections with those names."""
    return next(iter(_rows(connection, _within(within).where(jobs.c.id == id))), None)


def latest_jobs(connection: Connection, limit: int, within: list[str] | None) -> list[JobRow]:
    """List jobs, newest first. `within` limits them to the collections with those names."""
    return _rows(connection, _within(within).order_by(jobs.c.created.desc()).limit(limit))


def last_job(
    connection: Connection, collection: Collection, kind: str, parameters: dict[str, Any]
) -> JobRow | None:
    """Look up the collection's newest job of this kind and with these parameters."""
    same = (jobs.c.collection_id == collection.id, jobs.c.kind == kind, jobs.c.parameters == parameters)
    return next(iter(_rows(connection, _ROWS.where(*same).order_by(jobs.c.created.desc()).limit(1))), None)


def count_jobs(connection: Connection) -> list[tuple[str, str, int]]:
    """Count the jobs by kind and state."""
    groups = jobs.c.kind, jobs.c.state
    return [(*row,) for row in connection.execute(sa.select(*groups, sa.func.count()).group_by(*groups))]


def finished_before(moment: float) -> Rows:
    """Select the jobs that ended before a time. A job's last lease tells when it ended."""
    return Rows(jobs.c.id, jobs.c.state.in_(["done", "failed"]) & (jobs.c.leased_until < moment))


def _within(names: list[str] | None) -> Select:
    return _ROWS if names is None else _ROWS.where(collections.c.name.in_(names))


def _rows(connection: Connection, select: Select) -> list[JobRow]:
    return list(map(JobRow._make, connection.execute(select)))


def is_changing_features(connection: Connection, collection: Collection) -> bool:
    """Tell whether a `features` job of the collection is running."""
    running = sa.select(jobs.c.id).filter_by(state="running", kind="features", collection_id=collection.id)
    return connection.scalars(running).first() is not None
