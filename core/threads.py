"""A thread pool for work that releases the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD = threading.local()


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _SingleThreadedBlas:
    """Keeps BLAS to one thread while any pool runs, as its own threads would compete with the pool's.

    The limit holds for the whole process, so the last user lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.RLock(), 0, ExitStack()

    @cached_property
    def _libraries(self) -> Any:
        """Found once, as that takes milliseconds. OpenMP's limit is each thread's own, so it is left alone."""
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(threading_layer="pthreads")

    def acquire(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit.enter_context(self._libraries.limit(limits=1))

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_BLAS = _SingleThreadedBlas()


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16) -> Iterator[Result]:
    """Map `work` over `items` on threads, in order, and at most `ahead` items per core ahead of the reader."""
    cores = usable_cores()
    abandoned = threading.Event()
    # One more thread than cores, for the time spent waiting on a drive.
    pool = ThreadPoolExecutor(cores + 1, initializer=setattr, initargs=(_THREAD, "abandoned", abandoned))
    _BLAS.acquire()
    try:
        waiting = deque[Callable[[], Result]]()
        for item in items:
            try:
                waiting.append(pool.submit(work, item).result)
            except (
                RuntimeError
            ):  # once the main thread has ended, pools refuse work; a background job must not fail
                waiting.append(partial(work, item))
            if len(waiting) > ahead * cores:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
        _BLAS.release()


def stop_if_abandoned() -> None:
    """Raise in long work for `on_all_cores` once its results are no longer read, as after Ctrl-C."""
    if hasattr(_THREAD, "abandoned") and _THREAD.abandoned.is_set():
        raise CancelledError
