"""Jobs: rows that a worker leases. One whose lease runs out is taken up again, and takes effect only once."""

import secrets
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.jobs import Job
from likelens.app.storage.database import Row, Select
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.tables import collections, jobs

MOST_ATTEMPTS = 10
"""A job that has outlived this many workers may be what kills them."""

_NAMED = sa.select(jobs, collections.c.name.label("collection")).join(collections)


class LeaseLost(Exception):
    """The job is another worker's now, or this worker is stopping."""


@dataclass
class Lease:
    """A job in the hands of one worker."""

    runtime: Runtime
    id: str
    collection: str
    kind: str
    parameters: dict[str, Any]
    attempt: int
    progress: float = 0.0
    lost: bool = False

    def report(self, share: float) -> None:
        """The job's `Progress`, and the point at which it can be stopped."""
        if self.lost:
            raise LeaseLost
        self.progress = share

    def renew(self, seconds: float) -> None:
        with self.runtime.database.write() as connection:
            self._update(connection, progress=self.progress, leased_until=time.time() + seconds)

    @contextmanager
    def finishing(self, result: dict[str, Any], state: str = "done") -> Iterator[sa.Connection]:
        """The transaction in which the job takes effect. It commits only while the lease is held."""
        with self.runtime.database.write() as connection:
            yield connection
            if not self._update(connection, state=state, result=result, progress=1.0):
                raise LeaseLost

    def finish(self, result: dict[str, Any], state: str = "done") -> None:
        with self.finishing(result, state):
            pass

    def hand_back(self) -> None:
        """For a worker that is stopping: the next one need not wait, and the attempt does not count."""
        with self.runtime.database.write() as connection:
            self._update(connection, leased_until=0, attempts=self.attempt - 1)
            self.lost = True

    def _update(self, connection: sa.Connection, **values: Any) -> bool:
        held = jobs.update().filter_by(id=self.id, attempts=self.attempt, state="running")
        if self.lost or not connection.execute(held.values(values)).rowcount:
            self.lost = True
            return False
        return True


def enqueue(connection: sa.Connection, collection: Collection, kind: str, parameters: dict[str, Any]) -> str:
    """Gives the job's id. A job just like it that has not started yet stands for both."""
    same = {"collection_id": collection.id, "kind": kind, "parameters": parameters, "state": "queued"}
    id: str | None = connection.scalar(sa.select(jobs.c.id).filter_by(**same))
    if id is None:
        id = secrets.token_hex(12)
        fresh = {"progress": 0, "attempts": 0, "leased_until": 0, "created": time.time()}
        connection.execute(jobs.insert().values(id=id, **same, **fresh))
    return id


def claim(runtime: Runtime, only: str | None = None, held: Container[str] = ()) -> Lease | None:
    """The oldest job that is free. Those of one kind on one collection run in turn.

    `held` are the caller's own jobs, whose leases run out when a long write keeps it from renewing them.
    """

    def free(connection: sa.Connection) -> Row | None:
        rows = connection.execute(
            _NAMED.where(jobs.c.state.in_(["queued", "running"])).order_by(jobs.c.created)
        )
        first: dict[tuple[int, str], Row] = {}
        for row in rows:
            first.setdefault((row.collection_id, row.kind), row)
        mine = [row for row in first.values() if only in (None, row.collection) and row.id not in held]
        return next((row for row in mine if row.leased_until <= time.time()), None)

    with runtime.database.read() as connection:
        if free(connection) is None:
            return None
    with runtime.database.write() as connection:
        if (row := free(connection)) is None:
            return None
        until = time.time() + runtime.settings.lease_seconds
        taken = {"state": "running", "attempts": row.attempts + 1, "leased_until": until}
        connection.execute(jobs.update().filter_by(id=row.id).values(taken))
    return Lease(runtime, row.id, row.collection, row.kind, row.parameters, row.attempts + 1)


def get_job(runtime: Runtime, id: str, within: list[str] | None = None) -> Job:
    """`within` limits it to some collections."""
    with runtime.database.read() as connection:
        row = connection.execute(_within(within).where(jobs.c.id == id)).first()
    if row is None:
        raise NotFound(f"There is no job {id!r}.")
    return Job.model_validate(row, from_attributes=True)


def list_jobs(runtime: Runtime, limit: int, within: list[str] | None = None) -> list[Job]:
    """Newest first."""
    with runtime.database.read() as connection:
        rows = connection.execute(_within(within).order_by(jobs.c.created.desc()).limit(limit))
        return [Job.model_validate(row, from_attributes=True) for row in rows]


def _within(names: list[str] | None) -> Select:
    return _NAMED if names is None else _NAMED.where(collections.c.name.in_(names))
