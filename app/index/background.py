"""Background tasks on the indexes, such as compaction, with exponential backoff."""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from likelens.app.errors import as_user_error
from likelens.core.errors import Unavailable

log = logging.getLogger(__name__)

_FIRST_PAUSE = 5.0
_LONGEST_PAUSE = 900.0


class _Failure(NamedTuple):
    cause: str
    pause: float
    until: float


class BackgroundTasks:
    """Named tasks, each in at most one thread. A failing one backs off, as each attempt may fill the disk."""

    def __init__(self) -> None:
        self._running: dict[Hashable, threading.Thread] = {}
        self._failures: dict[Hashable, _Failure] = {}
        self._starting = threading.Lock()

    def start(self, task: Hashable, work: Callable[[], object]) -> None:
        """Run `work` in a thread, unless the task is running or backing off."""
        with self._starting:
            failure = self._failures.get(task)
            if task not in self._running and not (failure and time.monotonic() < failure.until):
                thread = threading.Thread(target=self._run, args=(task, work), name="index", daemon=True)
                thread.start()
                self._running[task] = thread

    def wait(self) -> None:
        """Wait for the tasks that are running."""
        for thread in list(self._running.values()):
            thread.join()

    def require_success(self) -> None:
        """Raise `Unavailable` if the last attempt at any task failed."""
        if failures := list(self._failures.values()):
            raise Unavailable(f"The index could not be brought up to date. {failures[0].cause}")

    def _run(self, task: Hashable, work: Callable[[], object]) -> None:
        try:
            work()
            self._failures.pop(task, None)
        except Exception as error:
            log.exception("Maintenance of the index failed; searches go on with the index as it is")
            last = self._failures.get(task)
            pause = min(2 * last.pause, _LONGEST_PAUSE) if last else _FIRST_PAUSE
            cause = str(as_user_error(error) or "The log has the cause.")
            self._failures[task] = _Failure(cause, pause, time.monotonic() + pause)
        finally:
            with self._starting:
                del self._running[task]
