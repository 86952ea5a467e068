"""The counts behind the service's metrics."""

import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.readiness import free_bytes
from likelens.app.storage.queries.collections import HIDDEN, with_each_lens
from likelens.app.storage.queries.content.changes import backlog
from likelens.app.storage.queries.feedback.marks import count_marks
from likelens.app.storage.queries.jobs import count_jobs, unfinished_jobs


class Gauge(NamedTuple):
    """A count that is read on demand. Each row holds the values of the labels, and then the number."""

    name: str
    description: str
    rows: Iterable[Sequence[Any]]
    labels: Sequence[str] = ()


def collect_stats(runtime: Runtime) -> list[Gauge]:
    """Read the counts in one snapshot of the database."""
    versions, marks, indexed, lags = [], [], [], []
    with runtime.database.snapshot() as connection:
        seen = [each for each in with_each_lens(connection) if not each.name.startswith(HIDDEN)]
        for each in seen:
            place, index = (each.name, each.lens), runtime.indexes.loaded(each)
            versions.append((*place, each.lens_version))
            marks.append((*place, count_marks(connection, each.lens_id)))
            indexed.append((*place, index.size if index else 0))
            lags.append((*place, backlog(connection, each, index.change) if index else each.size))
        waits = [time.time() - job.created for job in unfinished_jobs(connection) if job.state == "queued"]
        jobs = count_jobs(connection)
    lens = "collection", "lens"
    return [
        Gauge("disk_free_bytes", "Room on the data folder's disk.", [[free_bytes(runtime)]]),
        Gauge("job_wait_seconds", "Age of the oldest queued job.", [[max(waits, default=0)]]),
        Gauge("jobs", "Jobs.", jobs, ["kind", "state"]),
        Gauge("images", "Stored images.", sorted({(each.name, each.size) for each in seen}), ["collection"]),
        Gauge("lens_version", "The live version; 0 is untrained.", versions, lens),
        Gauge("marks", "Stored marks.", marks, lens),
        Gauge("index_rows", "Images in this process's index.", indexed, lens),
        Gauge("index_lag_rows", "Writes that the next search will first read into the index.", lags, lens),
    ]
