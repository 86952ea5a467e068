"""A bound on the memory that threads use together to decode pictures."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from likelens.core.errors import TooLarge
from likelens.core.images.limits import MAX_DECODING_BYTES

_SMALL_SHARE = 1 / 64
_DECODER_BYTES = 64 * 2**20
"""Room for a decoder's code, tables and threads."""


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


reserve: Callable[[int], AbstractContextManager[object]] = Budget(MAX_DECODING_BYTES).take
"""Takes a share of the process's budget. A helper process replaces it, to draw on its parent's."""


@contextmanager
def memory_for(decoder_bytes: int, other_bytes: int = 0) -> Iterator[None]:
    """Wait for a share of the budget, or refuse a picture whose decoder needs more than all of it. Never nest it.

    Decoders report a failed allocation as they do broken data, so a failure while memory is short is put down to that.
    """
    if decoder_bytes > MAX_DECODING_BYTES:
        raise TooLarge(
            f"Decoding the picture would take {math.ceil(decoder_bytes / 2**20):,} MiB of memory, and the limit "
            f"is {MAX_DECODING_BYTES // 2**20}. Scale it down, or save it as a tiled TIFF or a JPEG that is not "
            "progressive."
        )
    with reserve(decoder_bytes + other_bytes):
        was_free = _is_free(decoder_bytes)
        try:
            yield
        except Exception as error:
            if not was_free or not _is_free(decoder_bytes):
                raise MemoryError("There is too little free memory to decode the picture.") from error
            raise


def _is_free(size_bytes: int) -> bool:
    """Tell whether a decoder could be given this much memory now. None of it is touched."""
    try:
        np.empty(size_bytes + _DECODER_BYTES, np.uint8)
    except MemoryError:
        return False
    return True
