"""What the processes of `serve` do. Threads share one interpreter lock, so long work has processes of its own.

A new process imports this module before it watches its parent, so heavy imports wait for the functions.
"""

import fcntl
import gc
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from likelens.app.cli.importing import summary_line
from likelens.app.cli.terminal import counting, open_runtime, say
from likelens.app.errors import DatabaseDown, NotFound
from likelens.app.server.children import Children
from likelens.app.server.listening import listen

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime
    from likelens.app.services.imports.importing import ImportSummary

log = logging.getLogger(__name__)

GRACE_SECONDS = 20
"""For the calls under way at SIGTERM. With the worker's 5, it stays within the usual 30."""


def answer(
    runtime: "Runtime",
    listener: socket.socket,
    children: Children,
    starting: Callable[[], None] = lambda: None,
) -> None:
    """Answer calls until SIGTERM or Ctrl-C."""
    import uvicorn

    from likelens.app.api.application import create_app
    from likelens.app.server.connections import bounded_protocol
    from likelens.app.worker import Worker

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            children.stop()
            await super().shutdown(sockets)

    _settle_in(runtime)
    runtime.indexes.build_in_subprocess = lambda name, lens: children.run(
        partial(_keep_up_index, name, lens), in_background=True
    )
    app = create_app(runtime)
    config = uvicorn.Config(
        app,
        http=bounded_protocol(runtime.settings.stall_seconds),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=int(2 * runtime.settings.stall_seconds) + 1,  # the protocol hangs up first
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = Server(config)
    # Uvicorn raises the signal again after finishing its requests; this lets the rest stop in order too.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    gc.freeze()  # or each full collection walks all the modules, and holds up the calls for that long
    app.state.readiness.warm_up()
    starting()
    with Worker(runtime, runs_jobs=False):
        server.run([listener])


def answer_beside(host: str, port: int) -> None:
    from likelens.app.api import application  # noqa: F401  (so that no call waits for the import)

    with (
        _runtime_when_there() as runtime,
        Children(GRACE_SECONDS) as children,
        listen(host, port, shared=True) as own,
    ):
        answer(runtime, own, children)


def work(
    runtime: "Runtime",
    folder: Path | None = None,
    exclude: list[str] | None = None,
    *,
    runs_jobs: bool = True,
    starting: Callable[[], None] = lambda: None,
) -> None:
    """Run jobs, and follow a folder, until SIGTERM."""
    from likelens.app.services.imports.importing import ImportOptions
    from likelens.app.worker import Worker

    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    _settle_in(runtime)
    with counting("Importing") as report, Worker(runtime, runs_jobs=runs_jobs) as running:
        if folder:
            running.follow("default", folder, ImportOptions(exclude), report, _Teller())
        starting()
        stopping.wait()


def work_beside(folder: Path | None, exclude: list[str] | None, *, runs_jobs: bool) -> None:
    with _runtime_when_there() as runtime:
        work(runtime, folder, exclude, runs_jobs=runs_jobs)


@contextmanager
def shared_metrics() -> Iterator[None]:
    """Have the processes count together. Enter this before the Prometheus client is imported."""
    with TemporaryDirectory(prefix="likelens-metrics-") as folder:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)  # systemd then does not clean it up
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


def _keep_up_index(name: str, lens: str) -> None:
    with _runtime_when_there() as runtime:
        _settle_in(runtime)
        with suppress(NotFound):  # deleted meanwhile
            runtime.indexes.update(runtime.collection(name, lens))
            log.info("index rebuilt", extra={"fields": {"collection": name, "lens": lens}})


def _runtime_when_there() -> "Runtime":
    """The first process has been using the database, so it should come back."""
    while True:
        try:
            return open_runtime()
        except DatabaseDown:
            time.sleep(1)


def _settle_in(runtime: "Runtime") -> None:
    from likelens.app.logs import log_as_json
    from likelens.app.memory import limit_arenas
    from likelens.core.threads import usable_cores

    limit_arenas(usable_cores())
    gc.set_threshold(2_000)  # unlike in a command, the traceback of a refused call may hold a large body
    log_as_json(runtime.settings.log_level)


class _Teller:
    """Reports the first import, and later ones that found something new."""

    def __init__(self) -> None:
        self._trouble: tuple[int, int] | None = None

    def __call__(self, summary: "ImportSummary") -> None:
        trouble = (len(summary.skipped), summary.missing)
        if summary.added or summary.updated or summary.moved or summary.removed or trouble != self._trouble:
            say(
                summary_line(summary)
                + (" `likelens import` lists the skipped files." if summary.skipped else "")
            )
        self._trouble = trouble
