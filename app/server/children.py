"""Supervising the child processes of `serve` with `multiprocessing`. None outlives its parent, even a killed one.

Uvicorn's supervisor does not fit. Its workers outlive a killed parent, take connections unevenly from one socket,
and can only be HTTP servers, whereas the job worker and the index builders need supervising too.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from likelens.app.logs import log_as_json
from likelens.app.server.exiting import safe_exit

log = logging.getLogger(__name__)

_MAX_BACKOFF_SECONDS = 60
_NICENESS = 10  # at a still lower priority, a child that holds the write lock starves, and all writes wait


class Supervisor:
    """The parent of child processes. Leaving its `with` block terminates them, and after `grace_seconds` kills them."""

    def __init__(self, grace_seconds: float) -> None:
        self._grace_seconds = grace_seconds
        self._children: set[BaseProcess] = set()
        self._lock = threading.Lock()
        self._deadline: float | None = None

    def __enter__(self) -> Self:
        # Without this, a child would import a `signal.py` or the like from the current folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        try:
            os.chdir(Path.cwd())
        except OSError:  # as under `sudo -u`; a child would fail to enter it
            os.chdir("/")
        return self

    def __exit__(self, *_: object) -> None:
        deadline = self.stop()
        for child in list(self._children):
            child.join(max(0, deadline - time.monotonic()))
            child.kill()

    def stop(self) -> float:
        """Send the children SIGTERM without waiting, and return the time at which they will be killed."""
        with self._lock:
            if self._deadline is None:
                self._deadline = time.monotonic() + self._grace_seconds
                for child in self._children:
                    child.terminate()
            return self._deadline

    def run(self, target: Callable[[], None], *, low_priority: bool = False) -> int | None:
        """Run the picklable `target` in a child and return its exit code, or None once `stop` was called."""
        child = multiprocessing.get_context("spawn").Process(target=_child_main, args=(target, low_priority))
        with self._lock:
            if self._deadline is not None:
                return None
            try:
                _start_with_sigint_blocked(child)
            except OSError as error:
                log.warning("A process could not be started: %s", error.strerror)
                return 1
            self._children.add(child)
        child.join()
        with self._lock:  # another child's start may be reaping this one just now
            self._children.discard(child)
            return child.exitcode if self._deadline is None else None

    def keep_running(self, name: str, target: Callable[[], None], *, low_priority: bool = False) -> None:
        """Start `target` in a child, and restart it with exponential backoff whenever it exits."""

        def supervise() -> None:
            backoff, started = 0.5, time.monotonic()
            while (code := self.run(target, low_priority=low_priority)) is not None:
                ran_long = time.monotonic() - started > _MAX_BACKOFF_SECONDS
                backoff = 1 if ran_long else min(2 * backoff, _MAX_BACKOFF_SECONDS)
                time.sleep(backoff)
                if self._deadline is not None:  # a signal to the process group may reach the child first
                    return
                fields = {"process": name, "code": code}
                log.error("A process ended, and is started again", extra={"fields": fields})
                started = time.monotonic()

        threading.Thread(target=supervise, name=name, daemon=True).start()


def _start_with_sigint_blocked(child: BaseProcess) -> None:
    """Start a child that inherits a blocked SIGINT, so that Ctrl-C cannot interrupt its imports."""
    if not hasattr(signal, "pthread_sigmask"):
        return child.start()
    resource_tracker.ensure_running()  # or the first start would do it, which unblocks SIGINT
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        child.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _child_main(target: Callable[[], None], low_priority: bool) -> None:
    def exit_with_parent() -> None:
        assert parent is not None
        parent.join()
        os._exit(1)

    parent = multiprocessing.parent_process()
    threading.Thread(target=exit_with_parent, name="parent", daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the parent stops them in order
    if low_priority and hasattr(os, "nice"):
        os.nice(_NICENESS)
    gc.set_threshold(100_000)  # as in a command, for the imports
    log_as_json("info")
    with safe_exit():
        try:
            target()
        except Exception:
            log.exception("A process failed")
            sys.exit(1)
