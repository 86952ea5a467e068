"""Whether a process is ready for requests, and which optional parts (models, storage, Qdrant) are down."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from likelens.app import limits
from likelens.app.errors import as_user_error
from likelens.app.runtime import Runtime
from likelens.app.schemas.health import Part
from likelens.app.services.collections.management import list_collections
from likelens.app.storage.migrate import require_current
from likelens.core.errors import Unavailable

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

PARTS_SECONDS = 10
"""How long a check of the parts is cached, so that probes cost them next to nothing."""


class Readiness:
    """The checks behind the readiness probe."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._warming: threading.Thread | None = None
        self.probe = _SingleFlight(self._require_ready, 0)
        """Returns a future that fails with the reason for not being ready, if there is one."""
        self.check_parts = _SingleFlight(self._find_parts_down, PARTS_SECONDS)
        self.parts_down: list[Part] = []
        """As of the last finished check."""

    def warm_up(self) -> None:
        """Load each collection's index in the background. The process is not ready until that has ended."""
        self._warming = threading.Thread(target=self._load_indexes, name="warm-up", daemon=True)
        self._warming.start()

    def _require_ready(self) -> None:
        if self._warming and self._warming.is_alive():
            raise Unavailable("The indexes are still being loaded.")
        self._runtime.database.require_writable()
        require_current(self._runtime.database)
        if free_bytes(self._runtime) < limits.MEBIBYTE:
            raise Unavailable("The data folder's disk is full.")

    def _find_parts_down(self) -> list[Part]:
        runtime, down = self._runtime, list[Part]()
        of_pictures = [each for each in list_collections(runtime) if each.holds_pictures]
        checks: dict[Part, Callable[[], object]] = {
            "models": lambda: [runtime.extractor(each) for each in of_pictures],
            "storage": runtime.blobs.require_answer,
            "qdrant": lambda: runtime.qdrant.require_answer() if runtime.qdrant else None,
        }
        for part, check in checks.items():
            try:
                check()
            except Exception as error:
                down.append(part)
                if part not in self.parts_down:
                    _log_failure("A part is down", error, part=part)
        self.parts_down = down
        return down

    def _load_indexes(self) -> None:
        """Load every collection's index. One that fails must not keep the others from being served."""
        with suppress(Unavailable):
            for collection in list_collections(self._runtime):
                try:
                    if collection.size:
                        self._runtime.indexes.snapshot(collection)
                except Exception as error:
                    _log_failure("An index could not be loaded", error, collection=collection.name)


class _SingleFlight(Generic[Answer]):
    """Work whose callers share one run while it is under way, and for `seconds` after it has succeeded.

    Its thread is a daemon, so that a server that hangs cannot keep the process from stopping.
    """

    def __init__(self, work: Callable[[], Answer], seconds: float) -> None:
        self._work = work
        self._seconds = seconds
        self._run: Future[Answer] | None = None
        self._cached_until = -math.inf

    def __call__(self) -> Future[Answer]:
        if self._run is None or (self._run.done() and time.monotonic() >= self._cached_until):
            self._run = Future()
            threading.Thread(target=self._finish, args=[self._run], name="readiness", daemon=True).start()
        return self._run

    def _finish(self, run: Future[Answer]) -> None:
        try:
            answer = self._work()
        except Exception as error:
            run.set_exception(error)
        else:
            self._cached_until = time.monotonic() + self._seconds
            run.set_result(answer)


def _log_failure(what: str, error: Exception, **fields: str) -> None:
    known = as_user_error(error)
    level = logging.WARNING if known else logging.ERROR
    log.log(level, "%s. %s", what, known or "", exc_info=not known, extra={"fields": fields})


def free_bytes(runtime: Runtime) -> int:
    """Measure the free space on the data folder's disk."""
    try:
        return shutil.disk_usage(runtime.data_dir).free
    except OSError as error:
        raise Unavailable(f"The data folder cannot be reached ({error.strerror}).") from error
