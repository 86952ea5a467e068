"""The job queue. A worker leases a job; one whose lease runs out is taken up again, and takes effect only once."""

import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.jobs import Job
from likelens.app.storage.database import Connection
from likelens.app.storage.queries import jobs
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.jobs import JobRow, JobUpdate

JobKind: TypeAlias = Literal["retrain", "import", "features", "map"]
Outcome: TypeAlias = Literal["done", "failed"]
Parameters = TypeVar("Parameters", bound=BaseModel)

MAX_ATTEMPTS = 10
"""A job that has outlived this many workers may be what kills them."""


class LensParameters(BaseModel):
    """The parameters of a `retrain` or a `map` job."""

    lens: str


class FeaturesParameters(BaseModel):
    """The parameters of a `features` job."""

    features: str | None = None
    """None keeps them."""
    details: bool | None = None
    """None keeps them with the same model, and takes another model's default."""


class LeaseLost(Exception):
    """The job is another worker's now, or this worker is stopping."""


@dataclass
class Lease:
    """A worker's claim on a running job."""

    runtime: Runtime
    job: JobRow
    progress: float = 0.0
    lost: bool = False

    @property
    def id(self) -> str:
        """The job's id."""
        return self.job.id

    @property
    def collection(self) -> str:
        """The name of the job's collection."""
        return self.job.collection

    def parameters(self, model: type[Parameters]) -> Parameters:
        """Parse the job's parameters as the model that it was queued with."""
        return model.model_validate(self.job.parameters)

    def report(self, share: float) -> None:
        """Record the job's progress, from 0 to 1. Raises `LeaseLost` if the job must stop."""
        if self.lost:
            raise LeaseLost
        self.progress = share

    def renew(self, seconds: float) -> None:
        """Extend the lease, and store the progress."""
        with self.runtime.database.write() as connection:
            self._update(connection, {"progress": self.progress, "leased_until": time.time() + seconds})

    @contextmanager
    def finishing(self, result: dict[str, Any], state: Outcome = "done") -> Iterator[Connection]:
        """Open the transaction in which the job takes effect. It commits only while the lease is held."""
        with self.runtime.database.write() as connection:
            yield connection
            if not self._update(connection, {"state": state, "result": result, "progress": 1.0}):
                raise LeaseLost

    def finish(self, result: dict[str, Any], state: Outcome = "done") -> None:
        """End the job with nothing more to write."""
        with self.finishing(result, state):
            pass

    def release(self) -> None:
        """Give the job back when the worker stops. The next need not wait, and the attempt does not count."""
        with self.runtime.database.write() as connection:
            self._update(connection, {"leased_until": 0, "attempts": self.job.attempts - 1})
            self.lost = True

    def _update(self, connection: Connection, values: JobUpdate) -> bool:
        if self.lost or not jobs.update_job(connection, self.job, values):
            self.lost = True
            return False
        return True


def enqueue(connection: Connection, collection: Collection, kind: JobKind, parameters: BaseModel) -> str:
    """Queue a job and return its id. An identical job that has not started yet stands for both."""
    return jobs.insert_job(connection, collection, kind, parameters.model_dump(mode="json"))


def enqueue_retraining(connection: Connection, collection: Collection, lens: str) -> str:
    """Queue the retraining of a lens, and return the job's id."""
    return enqueue(connection, collection, "retrain", LensParameters(lens=lens))


def claim(runtime: Runtime, only: str | None = None, held: Container[str] = ()) -> Lease | None:
    """Lease the oldest free job, of the collection `only` if given. One collection's jobs of a kind run in order.

    `held` are the caller's own jobs, whose leases run out when a long write keeps it from renewing them.
    """

    def oldest_free(connection: Connection) -> JobRow | None:
        heads: dict[tuple[str, str], JobRow] = {}
        for job in jobs.unfinished_jobs(connection):
            heads.setdefault((job.collection, job.kind), job)
        eligible = (job for job in heads.values() if only in (None, job.collection) and job.id not in held)
        return next((job for job in eligible if job.leased_until <= time.time()), None)

    with runtime.database.read() as connection:
        if oldest_free(connection) is None:
            return None
    with runtime.database.write() as connection:
        if (job := oldest_free(connection)) is None:
            return None
        attempts, until = job.attempts + 1, time.time() + runtime.settings.lease_seconds
        jobs.update_job(connection, job, {"state": "running", "attempts": attempts, "leased_until": until})
    return Lease(runtime, job._replace(state="running", attempts=attempts))


def get_job(runtime: Runtime, id: str, within: list[str] | None = None) -> Job:
    """Read a job. `within` limits it to the collections with those names."""
    with runtime.database.read() as connection:
        row = jobs.find_job(connection, id, within)
    if row is None:
        raise NotFound(f"There is no job {id!r}.")
    return _describe(row)


def list_jobs(runtime: Runtime, limit: int, within: list[str] | None = None) -> list[Job]:
    """List jobs, newest first. `within` limits them to the collections with those names."""
    with runtime.database.read() as connection:
        return [_describe(row) for row in jobs.latest_jobs(connection, limit, within)]


def _describe(row: JobRow) -> Job:
    target = next(
        (row.parameters[name] for name in ("lens", "folder", "features") if name in row.parameters), None
    )
    kind = (
        "details" if row.kind == "features" and target is None else row.kind
    )  # one kind, so they run in order
    return Job.model_validate(row._asdict() | {"kind": kind, "target": target})
