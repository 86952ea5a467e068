"""What a server does besides answering calls, done inside the user's process: jobs, maintenance and shutdown."""

import atexit
import logging
import os
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING
from weakref import WeakSet

from likelens.app.client.errors import ClientError
from likelens.app.runtime import Runtime
from likelens.app.settings import Settings

if TYPE_CHECKING:
    from likelens.app.index.registry import Indexes
    from likelens.app.worker import Worker

log = logging.getLogger(__name__)

_MAINTENANCE_SECONDS = 600
_LARGE_WRITE = 10_000


class EmbeddedService:
    """A runtime, with a worker for each collection whose jobs its user has started or asked about.

    A `short_lived` one, as in a command, does no maintenance and does not wait for its threads at the end.
    """

    def __init__(self, settings: Settings, *, short_lived: bool) -> None:
        self.runtime = Runtime(settings)
        self._short_lived = short_lived
        self._workers: dict[str, Worker] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self._maintained = time.monotonic()
        if not short_lived:
            _indexes.add(self.runtime.indexes)
            self._maintain()

    def before_call(self) -> None:
        """Refuse a call after `close`, and run the maintenance when it is due."""
        if self._is_closed:
            raise ClientError("The client is closed.")
        if not self._short_lived and time.monotonic() > self._maintained + _MAINTENANCE_SECONDS:
            self._maintain()

    def run_jobs_of(self, collection: str) -> None:
        """Start a worker for a collection's jobs, unless there is one."""
        from likelens.app.worker import Worker

        with self._lock:
            if collection not in self._workers:
                self._workers[collection] = Worker(self.runtime, only=collection).__enter__()
                _with_workers.add(self)

    def index_after(self, collection: str, written: int) -> None:
        """Build the index after a large write, so that the first search need not."""
        if written > _LARGE_WRITE:
            log.warning("Building the index.")
            self.runtime.indexes.update(self.runtime.collection(collection))

    def stop_workers(self) -> None:
        """Stop the workers, which return their unfinished jobs to the queue."""
        # The last callback runs first, so all stop before any is joined.
        with self._lock, ExitStack() as stopping:
            workers, self._workers = self._workers.values(), {}
            _with_workers.discard(self)
            for worker in () if self._short_lived else workers:
                stopping.callback(worker.join)
            for worker in workers:
                stopping.push(worker.__exit__)

    def close(self) -> None:
        """Stop the workers, wait for index builds, and close the database."""
        self._is_closed = True
        self.stop_workers()
        if not self._short_lived:
            self.runtime.indexes.wait()
        self.runtime.close()

    def _maintain(self) -> None:
        from likelens.app.services.images.descriptions import describe_uploads
        from likelens.app.worker import run_maintenance

        self._maintained = time.monotonic()
        try:
            run_maintenance(self.runtime)
            describe_uploads(self.runtime)
        except Exception as error:  # it is tried again later, and must not fail the user's call
            log.warning("Maintenance failed: %s", error)


_with_workers: set[EmbeddedService] = set()
_indexes: "WeakSet[Indexes]" = WeakSet()
"""A running index build keeps its registry alive, even when the client is gone."""


def _stop_before_exit() -> None:
    """End the background threads: the interpreter's teardown aborts the process if one is inside FAISS."""
    for service in list(_with_workers):
        service.stop_workers()
    for indexes in list(_indexes):
        indexes.wait()


atexit.register(_stop_before_exit)
if hasattr(os, "register_at_fork"):  # a child's exit must not touch its parent's jobs
    os.register_at_fork(after_in_child=_with_workers.clear)
    os.register_at_fork(after_in_child=_indexes.clear)
