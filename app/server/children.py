"""The further processes of `serve`. None outlives it, even when it is killed."""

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
from likelens.app.server.ending import whole_process

log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60
_BACKGROUND_NICENESS = 10  # any lower a priority, and writes wait while it holds the lock without a core


class Children:
    """Leaving the `with` block sends them SIGTERM, and kills those that are still there after `grace_seconds`."""

    def __init__(self, grace_seconds: float) -> None:
        self._grace_seconds = grace_seconds
        self._living: set[BaseProcess] = set()
        self._starting = threading.Lock()
        self._deadline: float | None = None

    def __enter__(self) -> Self:
        os.environ["PYTHONSAFEPATH"] = (
            "1"  # or a child would run the current folder's `signal.py` and the like
        )
        try:
            os.chdir(Path.cwd())
        except OSError:  # as under `sudo -u`; a child would fail to enter it
            os.chdir("/")
        return self

    def __exit__(self, *_: object) -> None:
        deadline = self.stop()
        for child in list(self._living):
            child.join(max(0, deadline - time.monotonic()))
            child.kill()

    def stop(self) -> float:
        """Without waiting. Gives the time at which they are killed."""
        with self._starting:
            if self._deadline is None:
                self._deadline = time.monotonic() + self._grace_seconds
                for child in list(self._living):
                    child.terminate()
            return self._deadline

    def run(self, work: Callable[[], None], *, in_background: bool) -> int | None:
        """Wait for `work`, which must be picklable, and give its exit code; None once `stop` was called.

        Work `in_background` gives way to calls.
        """
        child = multiprocessing.get_context("spawn").Process(target=_begin, args=(work, in_background))
        with self._starting:
            if self._deadline is not None:
                return None
            try:
                _start(child)
            except OSError as error:
                log.warning("A process could not be started: %s", error.strerror)
                return 1
            self._living.add(child)
        child.join()
        with self._starting:  # a start may be just collecting this child's exit code
            self._living.discard(child)
            return child.exitcode if self._deadline is None else None

    def keep(self, name: str, work: Callable[[], None], *, in_background: bool) -> None:
        """Start `work`, and again whenever it ends, after a pause that grows while it keeps failing."""

        def watch() -> None:
            pause, began = 0.5, time.monotonic()
            while (code := self.run(work, in_background=in_background)) is not None:
                pause = 1 if time.monotonic() - began > _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
                time.sleep(pause)
                if self._deadline is not None:  # a signal to the whole group may reach the child first
                    return
                log.error(
                    "A process ended, and is started again", extra={"fields": {"process": name, "code": code}}
                )
                began = time.monotonic()

        threading.Thread(target=watch, name=name, daemon=True).start()


def _start(child: BaseProcess) -> None:
    """With Ctrl-C held back, which the child inherits, until it can ignore it."""
    resource_tracker.ensure_running()  # else the first start does that, and lets Ctrl-C through
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        child.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _begin(work: Callable[[], None], in_background: bool) -> None:
    def end_with_parent() -> None:
        assert parent is not None
        parent.join()
        os._exit(1)

    parent = multiprocessing.parent_process()
    threading.Thread(target=end_with_parent, name="parent", daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all; the parent stops them in order
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    if in_background:
        os.nice(_BACKGROUND_NICENESS)
    log_as_json("info")
    with whole_process():
        try:
            work()
        except Exception:
            log.exception("A process failed")
            sys.exit(1)
