"""Whether a process should be sent calls."""

import logging
import shutil
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from likelens.app import limits
from likelens.app.runtime import Runtime
from likelens.app.services.collections import list_collections
from likelens.app.storage.migrate import require_current
from likelens.core.errors import Unavailable

log = logging.getLogger(__name__)


class Readiness:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._warming: threading.Thread | None = None
        self._prober = ThreadPoolExecutor(1, "readiness")
        self._probe: Future[None] | None = None

    def warm_up(self) -> None:
        """Load each collection's index in the background. The process is not ready until that has ended."""
        self._warming = threading.Thread(target=self._load_indexes, name="warm-up", daemon=True)
        self._warming.start()

    def probe(self) -> Future[None]:
        """Ends with the reason for not being ready, if there is one. Callers share a probe that is under way."""
        if self._probe is None or self._probe.done():
            self._probe = self._prober.submit(self._require_ready)
        return self._probe

    def _require_ready(self) -> None:
        if self._warming and self._warming.is_alive():
            raise Unavailable("The indexes are still being loaded.")
        require_current(self._runtime.database)
        if free_bytes(self._runtime) < limits.MEBIBYTE:
            raise Unavailable("The data folder's disk is full.")

    def _load_indexes(self) -> None:
        """One collection's trouble must not keep the others from being served."""
        with suppress(Unavailable):
            for collection in list_collections(self._runtime):
                try:
                    if collection.size:
                        self._runtime.indexes.view(collection)
                except Exception:
                    log.exception("The index of %s could not be loaded", collection.name)


def free_bytes(runtime: Runtime) -> int:
    try:
        return shutil.disk_usage(runtime.data_dir).free
    except OSError as error:
        raise Unavailable(f"The data folder cannot be reached ({error.strerror}).") from error
