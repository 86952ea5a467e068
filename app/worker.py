"""The background threads that run jobs, renew their leases, do maintenance, and follow a folder."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Self

from likelens.app import tracing
from likelens.app.errors import DatabaseDown, as_user_error
from likelens.app.memory import return_freed_memory
from likelens.app.runtime import Runtime
from likelens.app.services.collections.deleting import purge_deleted
from likelens.app.services.collections.management import list_collections
from likelens.app.services.collections.reembedding import change_features
from likelens.app.services.explore.mapping import update_map
from likelens.app.services.garbage import collect_garbage, pin_ownership
from likelens.app.services.images.descriptions import describe_uploads
from likelens.app.services.imports.import_jobs import run_import
from likelens.app.services.imports.importing import ImportOptions, Report, import_folder
from likelens.app.services.imports.summary import ImportSummary
from likelens.app.services.jobs import MAX_ATTEMPTS, Lease, LeaseLost, claim
from likelens.app.services.lenses.retraining import retrain
from likelens.app.services.maintenance.pruning import prune_changes, prune_jobs
from likelens.app.services.search.store import expire_searches
from likelens.core.errors import LikelensError, Unavailable
from likelens.core.features.catalogue import reads_text

log = logging.getLogger(__name__)

_KINDS: dict[str, Callable[[Lease], None]] = {
    "retrain": retrain,
    "import": run_import,
    "features": change_features,
    "map": update_map,
}
_JOBS_AT_ONCE = 2
"""So that a long import does not hold up a retraining."""


class Worker:
    """Background threads that run for as long as its `with` block.

    With `only`, it runs that collection's jobs and does no maintenance. A process that only answers requests
    turns off `runs_jobs` and `cleans_storage`, which leaves the maintenance of its own indexes and memory.
    """

    def __init__(
        self,
        runtime: Runtime,
        only: str | None = None,
        *,
        runs_jobs: bool = True,
        cleans_storage: bool = True,
    ) -> None:
        self._cleans_storage = cleans_storage
        self._jobs_at_once = _JOBS_AT_ONCE if runs_jobs else 0
        self._runtime = runtime
        self._only = only
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._leases: dict[str, Lease] = {}

    def __enter__(self) -> Self:
        for _ in range(self._jobs_at_once):
            self._repeat(self._run_jobs, lambda took: 0.25)
        self._repeat(self._renew_leases, lambda took: min(0.5, self._runtime.settings.lease_seconds / 4))
        if self._only is None:
            maintain = partial(run_maintenance, self._runtime, cleans_storage=self._cleans_storage)
            self._repeat(maintain, lambda took: min(max(60, 100 * took), 600))
        if self._only is None and self._cleans_storage:
            self._repeat(self._describe_uploads, lambda took: 600)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for lease in list(self._leases.values()):
            with suppress(Unavailable):
                lease.release()
        deadline = time.monotonic() + 5
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def join(self) -> None:
        """After the `with` block, wait until every job has noticed that it must stop, however long that takes."""
        for thread in self._threads:
            thread.join()

    def follow(
        self,
        name: str,
        folder: Path,
        options: ImportOptions,
        report: Report,
        on_summary: Callable[[ImportSummary], None],
    ) -> None:
        """Import a folder again and again. Polling is the only way that also works on network drives."""

        def report_or_stop(done: int, total: int) -> None:
            if self._stopping.is_set():
                raise LeaseLost
            report(done, total)

        summary = ImportSummary()

        def poll() -> None:
            nonlocal summary
            summary = import_folder(self._runtime, name, folder, options, report_or_stop)
            on_summary(summary)

        def pause(took: float) -> float:
            """Pause so that polls that find nothing take at most a twentieth of the time."""
            return max(
                self._runtime.settings.follow_seconds, 0 if summary.added or summary.updated else 20 * took
            )

        self._repeat(poll, pause)

    def preload_text_encoders(self) -> None:
        """Build and load the text encoder of each collection that has pictures, so that no search waits for it."""

        def load() -> None:
            for collection in list_collections(self._runtime):
                if collection.size and reads_text(collection.features):
                    self._runtime.text_encoder(collection)

        self._repeat(load, lambda took: min(max(2, 100 * took), 600))

    def _repeat(self, work: Callable[[], None], pause: Callable[[float], float]) -> None:
        """Start a thread that repeats `work`. `pause` maps the seconds that a run took to those to wait."""

        def run() -> None:
            last_error = None
            while not self._stopping.is_set():
                started = time.monotonic()
                try:
                    work()
                    last_error = None
                except LeaseLost:
                    pass
                except Exception as error:
                    if str(error) != last_error:  # once, not at every try
                        known = as_user_error(error)
                        log.warning("%s", known or "The worker met an error", exc_info=not known)
                    last_error = str(error)
                self._stopping.wait(pause(time.monotonic() - started))

        self._threads.append(threading.Thread(target=run, name="worker", daemon=True))
        self._threads[-1].start()

    def _run_jobs(self) -> None:
        while not self._stopping.is_set() and (lease := claim(self._runtime, self._only, self._leases)):
            self._leases[lease.id] = lease
            try:
                run_job(lease)
            finally:
                self._leases.pop(lease.id, None)

    def _describe_uploads(self) -> None:
        while not self._stopping.is_set() and describe_uploads(self._runtime):
            pass

    def _renew_leases(self) -> None:
        for lease in list(self._leases.values()):
            if not lease.lost:
                lease.renew(self._runtime.settings.lease_seconds)


def run_maintenance(runtime: Runtime, *, cleans_storage: bool = True) -> None:
    """Clean the shared storage, prune unused indexes, and return freed memory to the system.

    Each task runs even if another fails, as some do while the file storage or Qdrant is down.
    """
    with ExitStack() as tasks:  # the last runs first
        tasks.callback(return_freed_memory)
        tasks.callback(lambda: runtime.indexes.prune())
        if cleans_storage:
            tasks.callback(pin_ownership, runtime)
            tasks.enter_context(runtime.room_to_delete())
            for task in (collect_garbage, purge_deleted, prune_changes, prune_jobs, expire_searches):
                tasks.callback(task, runtime)


def run_job(lease: Lease) -> None:
    """Run a leased job. One that meets an outage is left for another attempt; any other error fails it."""
    fields = {"kind": lease.job.kind, "collection": lease.collection, "attempt": lease.job.attempts}
    token, started = tracing.current.set(tracing.Trace("job", lease.id)), time.monotonic()
    try:
        log.info("job started", extra={"fields": fields})
        if lease.job.attempts > MAX_ATTEMPTS:
            raise LikelensError(
                f"The job was interrupted {MAX_ATTEMPTS} times. Check the worker's memory and log."
            )
        _KINDS[lease.job.kind](lease)
        log.info("job done", extra={"fields": fields | {"ms": round(1000 * (time.monotonic() - started))}})
    except (LeaseLost, DatabaseDown):
        raise
    except Exception as error:
        known = as_user_error(error)
        log.log(
            logging.INFO if known else logging.ERROR, "job failed", exc_info=True, extra={"fields": fields}
        )
        unknown = "The job failed unexpectedly. The worker's log has the details."
        lease.finish({"error": str(known or unknown)}, "failed")
    finally:
        tracing.current.reset(token)
