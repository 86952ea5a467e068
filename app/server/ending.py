"""Ending a process while threads that it has given up on still compute."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def whole_process() -> Iterator[None]:
    """The interpreter's teardown aborts the process if a daemon thread is inside FAISS, so it is left out then."""
    code = 1

    def leave() -> None:
        if any(thread.daemon for thread in threading.enumerate()):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    atexit.register(leave)  # what the block registers runs before it
    try:
        yield
        code = 0
    except SystemExit as ending:
        code = int(ending.code or 0)
        raise
    finally:
        logging.disable()  # or those threads would report that their pools are gone
