"""What each process of `serve` runs: an HTTP server, the job worker or an index builder.

Threads share one interpreter lock, so long work has processes of its own. A child imports this module before it
starts to watch its parent, so the heavy imports are inside the functions.
"""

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
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from likelens.app.errors import DatabaseDown, NotFound
from likelens.app.logs import log_as_json
from likelens.app.memory import limit_arenas
from likelens.app.server.children import Supervisor
from likelens.app.server.listening import listen

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime
    from likelens.app.worker import Worker

log = logging.getLogger(__name__)

GRACE_SECONDS = 20
"""For the requests in flight at SIGTERM. With the worker's 5, it stays within the usual 30."""


def serve_http(
    runtime: "Runtime",
    listener: socket.socket,
    supervisor: Supervisor,
    on_start: Callable[[], None] = lambda: None,
    *,
    cleans_storage: bool = False,
) -> None:
    """Serve the API until SIGTERM or Ctrl-C. It maintains only its own indexes and memory, unless `cleans_storage`."""
    import uvicorn

    from likelens.app.api.application import create_app
    from likelens.app.server.connections import bounded_protocol
    from likelens.app.worker import Worker

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            supervisor.stop()  # so that the children's grace period runs alongside this process's
            await super().shutdown(sockets)

    _configure_process(runtime)
    runtime.indexes.build_in_subprocess = lambda name, lens: supervisor.run(
        partial(_build_index, name, lens), low_priority=True
    )
    app = create_app(runtime)
    config = uvicorn.Config(
        app,
        http=bounded_protocol(runtime.settings.stall_seconds),
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=int(2 * runtime.settings.stall_seconds) + 1,  # the protocol's timeout comes first
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = Server(config)
    # Uvicorn raises the signal again after its shutdown, which must not kill the process before its own clean-up.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    gc.freeze()  # or each full collection walks all the modules, and holds up the requests for that long
    app.state.readiness.warm_up()
    on_start()
    with Worker(runtime, runs_jobs=False, cleans_storage=cleans_storage) as worker:
        worker.preload_text_encoders()
        server.run([listener])


def serve_http_in_child(host: str, port: int) -> None:
    """Serve the API on the same port as the parent process."""
    from likelens.app.api import application  # noqa: F401  (so that no connection waits for the import)

    with (
        wait_for_runtime() as runtime,
        Supervisor(GRACE_SECONDS) as supervisor,
        listen(host, port, reuse_port=True) as listener,
    ):
        serve_http(runtime, listener, supervisor)


@contextmanager
def worker_until_sigterm(runtime: "Runtime", *, runs_jobs: bool = True) -> Iterator["Worker"]:
    """Start a worker for the `with` block, and keep it running after the block until SIGTERM."""
    from likelens.app.worker import Worker

    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    _configure_process(runtime)
    with Worker(runtime, runs_jobs=runs_jobs) as worker:
        yield worker
        stopping.wait()


@contextmanager
def multiprocess_metrics() -> Iterator[None]:
    """Have all processes add to the same metrics. Enter this before the Prometheus client is imported."""
    import fcntl  # present wherever processes can share a port

    with TemporaryDirectory(prefix="likelens-metrics-") as folder:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)  # systemd then does not clean it up
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


def wait_for_runtime() -> "Runtime":
    """Open a child's runtime, retrying while the database is down. The parent has used it, so it should return."""
    from likelens.app.runtime import Runtime
    from likelens.app.settings import Settings

    while True:
        try:
            return Runtime(Settings())
        except DatabaseDown:
            time.sleep(1)


def _build_index(name: str, lens: str) -> None:
    with wait_for_runtime() as runtime:
        _configure_process(runtime)
        with suppress(NotFound):  # deleted meanwhile
            runtime.indexes.update(runtime.collection(name, lens))
            log.info("index rebuilt", extra={"fields": {"collection": name, "lens": lens}})


def _configure_process(runtime: "Runtime") -> None:
    """Set up memory and logging for a long-running process."""
    from likelens.core.threads import usable_cores

    limit_arenas(usable_cores())
    gc.set_threshold(2_000)  # unlike in a command, the traceback of a rejected request may hold a large body
    log_as_json(runtime.settings.log_level)
