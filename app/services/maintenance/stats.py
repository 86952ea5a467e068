"""The counts behind the service's metrics."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.readiness import free_bytes
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.changes import backlog
from likelens.app.storage.queries.collections import HIDDEN, Collection, with_each_lens
from likelens.app.storage.queries.jobs import count_jobs, unfinished_jobs
from likelens.app.storage.queries.marks import count_marks


class IndexState(NamedTuple):
    """How many images this process's index holds, and by how many it lags the database."""

    rows: int
    lag_rows: int


@dataclass(frozen=True)
class Stats:
    """A service's counts, each beside the labels of its metric."""

    images: list[tuple[str, int]]
    lens_versions: list[tuple[str, str, int]]
    marks: list[tuple[str, str, int]]
    indexes: dict[tuple[str, str], IndexState]
    """By collection and lens."""
    jobs: list[tuple[str, str, int]]
    """By kind and state."""
    job_wait_seconds: float
    free_bytes: int


def collect_stats(runtime: Runtime) -> Stats:
    """Read the counts in one snapshot of the database."""
    with runtime.database.snapshot() as connection:
        seen = [each for each in with_each_lens(connection) if not each.name.startswith(HIDDEN)]
        oldest = next((job.created for job in unfinished_jobs(connection) if job.state == "queued"), None)
        return Stats(
            images=sorted({(each.name, each.size) for each in seen}),
            lens_versions=[(each.name, each.lens, each.lens_version) for each in seen],
            marks=[(each.name, each.lens, count_marks(connection, each.lens_id)) for each in seen],
            indexes={(each.name, each.lens): _index_state(runtime, connection, each) for each in seen},
            jobs=count_jobs(connection),
            job_wait_seconds=time.time() - oldest if oldest else 0,
            free_bytes=free_bytes(runtime),
        )


def _index_state(runtime: Runtime, connection: Connection, collection: Collection) -> IndexState:
    snapshot = runtime.indexes.loaded(collection)
    if snapshot is None:
        return IndexState(0, collection.size)
    return IndexState(snapshot.size, backlog(connection, collection, snapshot.change))
