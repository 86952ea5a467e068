"""`serve`, `worker` and `download`."""

import resource
import shlex
import signal
import socket
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.importing import Exclude, Features, summary_line
from likelens.app.cli.terminal import counting, open_runtime, say
from likelens.core.errors import Unavailable

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime
    from likelens.app.services.importing import ImportSummary

_GRACE_SECONDS = 20
"""For the calls under way at SIGTERM. With the worker's 5, it stays within the usual 30."""
_OPEN_FILES = 10_240


def serve(
    folder: Annotated[
        Path | None, typer.Argument(help="Import this into the collection `default`, and keep following it.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    features: Features = None,
    exclude: Exclude = None,
    with_worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Also run jobs.")] = True,
) -> None:
    """Run the API, the web page and a worker."""
    import uvicorn

    from likelens.app.api.application import create_app
    from likelens.app.api.connections import bounded_protocol
    from likelens.app.logs import log_as_json
    from likelens.app.memory import limit_arenas
    from likelens.app.services.collections import NewCollection, ensure_collection
    from likelens.app.services.importing import ImportOptions, require_folder
    from likelens.app.worker import Worker
    from likelens.core.threads import usable_cores

    limit_arenas(usable_cores())
    with open_runtime() as runtime, _listen(host, port) as listener, counting("Importing") as report:
        if folder:
            if not runtime.has_collection("default"):  # later, a drive that is away must not stop searches
                require_folder(folder)
            runtime.extractor(ensure_collection(runtime, NewCollection(name="default", features=features)))
        log_as_json(runtime.settings.log_level)
        app = create_app(runtime)
        config = uvicorn.Config(
            app,
            http=bounded_protocol(runtime.settings.stall_seconds),
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=int(2 * runtime.settings.stall_seconds) + 1,  # the protocol hangs up first
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        # Uvicorn raises the signal again after finishing its requests; this lets the worker stop in order too.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        _greet(runtime, host, listener.getsockname()[1])
        app.state.readiness.warm_up()
        with Worker(runtime, runs_jobs=with_worker) as running:
            if folder:
                running.follow("default", folder, ImportOptions(exclude), report, _Teller())
            server.run([listener])


def worker() -> None:
    """Run jobs (retraining, imports, changes of features) without serving."""
    from likelens.app.logs import log_as_json
    from likelens.app.worker import Worker

    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with open_runtime() as runtime:
        log_as_json(runtime.settings.log_level)
        with Worker(runtime):
            say("Waiting for jobs.")
            stopping.wait()


def download(
    features: Annotated[str | None, typer.Argument(help="Default: those of a new collection.")] = None,
) -> None:
    """Fetch and build a model now, instead of at its first use."""
    from likelens.app.settings import Settings
    from likelens.core.features.catalogue import open_extractor, open_text_encoder, reads_text

    settings = Settings()
    name = features or settings.features
    open_extractor(name, settings.model_options())
    if reads_text(name):
        open_text_encoder(name, settings.model_options())
    say(f"The {name} features are ready.")


def _listen(host: str, port: int) -> socket.socket:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # each client takes one; macOS starts with 256
    if 0 < soft < _OPEN_FILES:
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard)
        )
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Unavailable(f"Cannot listen on {host}, port {port}: {error.strerror}. Try --port.") from error


def _greet(runtime: "Runtime", host: str, port: int) -> None:
    from likelens.app.services.keys import admin_key, admin_key_file
    from likelens.app.services.tickets import SECONDS, issue

    ticket = issue(runtime, "link", admin_key(runtime))
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    address = f"http://{shown}:{port}"
    configured = runtime.settings.admin_key is not None
    source = "$LIKELENS_ADMIN_KEY" if configured else f"$(cat {shlex.quote(str(admin_key_file(runtime)))})"
    say(f"likelens is at {address}")
    say(f"Open this link within {SECONDS['link'] // 60} minutes to sign in:")
    say(f"  {address}/#ticket={ticket}")
    say("Every call needs a key. With the admin key:")
    say(f"  KEY={source}")
    say(f'  curl -H "Authorization: Bearer $KEY" {address}/v1/collections')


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
