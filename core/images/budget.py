"""A bound on the memory that threads use together."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SMALL_SHARE = 1 / 64


class Budget:
    """A semaphore of bytes: jobs start in order, each once it fits. One that exceeds the total runs alone.

    Small jobs are not counted, so that a query never queues behind an import of huge scans.
    """

    def __init__(self, total_bytes: int) -> None:
        self._total = total_bytes
        self._used = 0
        self._front = threading.Lock()
        self._freed = threading.Condition()

    @contextmanager
    def take(self, size_bytes: int) -> Iterator[None]:
        """Wait until the bytes fit, and hold them for the length of the block."""
        if size_bytes <= _SMALL_SHARE * self._total:
            yield
            return
        size_bytes = min(size_bytes, self._total)
        with self._front, self._freed:
            self._freed.wait_for(lambda: self._used + size_bytes <= self._total)
            self._used += size_bytes
        try:
            yield
        finally:
            with self._freed:
                self._used -= size_bytes
                self._freed.notify()
