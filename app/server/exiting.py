"""Exiting a process while daemon threads are still inside native code."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def safe_exit() -> Iterator[None]:
    """Wrap a process's main function, and skip the interpreter's teardown if daemon threads are still running.

    The teardown aborts the process when such a thread is inside FAISS.
    """
    code = 1

    def exit_now() -> None:
        if any(thread.daemon for thread in threading.enumerate()):
            with suppress(OSError):
                sys.stdout.flush()
            os._exit(code)

    atexit.register(exit_now)  # handlers that the block registers run before this one
    try:
        yield
        code = 0
    except SystemExit as error:
        code = int(error.code or 0)
        raise
    finally:
        logging.disable()  # or those threads would log that their thread pools have shut down
