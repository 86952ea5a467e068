"""The counts that an operator watches."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from likelens.app.runtime import Runtime
from likelens.app.services.maintenance.readiness import free_bytes
from likelens.app.storage.queries.changes import backlog
from likelens.app.storage.queries.collections import HIDDEN, Collection, find_collection
from likelens.app.storage.tables import collections, jobs, lenses, marks, searches


class IndexState(NamedTuple):
    rows: int
    lag_rows: int


@dataclass(frozen=True)
class Stats:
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
    count, by_job = sa.func.count(), (jobs.c.kind, jobs.c.state)
    with runtime.database.snapshot() as connection:
        names = connection.execute(sa.select(collections.c.name, lenses.c.name).join(lenses)).all()
        seen = [
            find_collection(connection, name, lens) for name, lens in names if not name.startswith(HIDDEN)
        ]
        by_lens = sa.select(searches.c.lens_id, count).join(marks).group_by(searches.c.lens_id)
        marked: dict[int, int] = {row[0]: row[1] for row in connection.execute(by_lens)}
        oldest = connection.scalar(sa.select(sa.func.min(jobs.c.created)).filter_by(state="queued"))
        return Stats(
            images=sorted({(each.name, each.size) for each in seen}),
            lens_versions=[(each.name, each.lens, each.lens_version) for each in seen],
            marks=[(each.name, each.lens, marked.get(each.lens_id, 0)) for each in seen],
            indexes={(each.name, each.lens): _index_state(runtime, connection, each) for each in seen},
            jobs=[(*row,) for row in connection.execute(sa.select(*by_job, count).group_by(*by_job))],
            job_wait_seconds=time.time() - oldest if oldest else 0,
            free_bytes=free_bytes(runtime),
        )


def _index_state(runtime: Runtime, connection: sa.Connection, collection: Collection) -> IndexState:
    view = runtime.indexes.loaded(collection)
    if view is None:
        return IndexState(0, collection.size)
    return IndexState(view.size, backlog(connection, collection, view.change))
