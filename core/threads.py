"""A thread pool for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16) -> Iterator[Result]:
    """Map `work` over `items` on threads, in order, and at most `ahead` items per core ahead of the reader."""
    cores = usable_cores()
    pool = ThreadPoolExecutor(cores + 1)  # one more, for the time spent waiting on a drive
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
        pool.shutdown(cancel_futures=True)
