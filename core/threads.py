"""Spreading work that releases the GIL over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16) -> Iterator[Result]:
    """Like `map`, on threads, and at most `ahead` items a core ahead of its reader."""
    cores = usable_cores()
    pool = ThreadPoolExecutor(cores + 1)  # one more, for the time spent waiting on a drive
    try:
        waiting = deque[Any]()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > ahead * cores:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
