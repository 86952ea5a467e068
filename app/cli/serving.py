"""The commands `serve`, `worker` and `download`."""

import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.importing import Exclude, Features, summary_line
from likelens.app.cli.terminal import open_runtime, say
from likelens.app.progress import progress_bar
from likelens.app.server.listening import listen

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime
    from likelens.app.services.imports.summary import ImportSummary


def serve(
    folder: Annotated[
        Path | None, typer.Argument(help="Import this into the collection `default`, and keep following it.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    features: Features = None,
    exclude: Exclude = None,
    with_worker: Annotated[bool, typer.Option("--worker/--no-worker", help="Also run jobs.")] = True,
    processes: Annotated[
        int, typer.Option(min=1, max=256, help="Processes that answer requests. Each uses about one core.")
    ] = 1,
) -> None:
    """Run the API, the web page and a worker."""
    from likelens.app.schemas.collections import NewCollection
    from likelens.app.server import processes as server
    from likelens.app.server.children import Supervisor
    from likelens.app.services.collections.management import ensure_collection
    from likelens.app.services.imports.importing import require_folder

    with open_runtime() as runtime, ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))  # exclusive: fails if another service has the port
        port = listener.getsockname()[1]
        if folder:
            if not runtime.has_collection("default"):  # later, an unmounted drive must not stop searches
                require_folder(folder)
            runtime.extractor(ensure_collection(runtime, NewCollection(name="default", features=features)))
        if processes > 1:
            listener.close()
            listener = stack.enter_context(listen(host, port, reuse_port=True))
            stack.enter_context(server.multiprocess_metrics())
        supervisor = stack.enter_context(Supervisor(server.GRACE_SECONDS + 5))
        has_worker = with_worker or folder is not None

        def start_children() -> None:
            _print_greeting(runtime, host, port)
            if has_worker:
                work = partial(_work_in_child, folder, exclude, runs_jobs=with_worker)
                supervisor.keep_running("worker", work, low_priority=True)
            for _ in range(processes - 1):
                supervisor.keep_running("api", partial(server.serve_http_in_child, host, port))

        server.serve_http(runtime, listener, supervisor, start_children, cleans_storage=not has_worker)


def worker() -> None:
    """Run jobs (retraining, imports, changes of features) without serving."""
    from likelens.app.server.processes import worker_until_sigterm

    with open_runtime() as runtime, worker_until_sigterm(runtime):
        say("Waiting for jobs.")


def download(
    features: Annotated[str | None, typer.Argument(help="Default: those of a new collection.")] = None,
    collection: Annotated[
        str | None, typer.Option(help="If this collection exists and holds pictures, take its features.")
    ] = None,
) -> None:
    """Fetch and build a model now, instead of at its first use."""
    from likelens.app.settings import Settings
    from likelens.core.features.catalogue import open_extractor, open_text_encoder, reads_text

    settings = Settings()
    name = features or settings.features
    if collection:
        with open_runtime() as runtime:
            if (
                runtime.has_collection(collection)
                and (found := runtime.collection(collection)).holds_pictures
            ):
                name = found.features
    open_extractor(name, settings.model_options())
    if reads_text(name):
        open_text_encoder(name, settings.model_options())
    say(f"The {name} features are ready.")


def _work_in_child(folder: Path | None, exclude: list[str] | None, *, runs_jobs: bool) -> None:
    """Run jobs and follow the folder: the worker process of `serve`."""
    from likelens.app.server.processes import wait_for_runtime, worker_until_sigterm
    from likelens.app.services.imports.importing import ImportOptions

    with (
        wait_for_runtime() as runtime,
        progress_bar("Importing") as report,
        worker_until_sigterm(runtime, runs_jobs=runs_jobs) as running,
    ):
        if folder:
            running.follow("default", folder, ImportOptions(exclude), report, _SummaryPrinter())


class _SummaryPrinter:
    """A callback that prints the summary of the first import, and of later ones that found something new."""

    def __init__(self) -> None:
        self._problems: tuple[int, int] | None = None
        self._has_noticed = False

    def __call__(self, summary: "ImportSummary") -> None:
        problems = (len(summary.skipped) + len(summary.unread_sidecars), summary.missing)
        changes = (summary.added, summary.updated, summary.moved, summary.removed, summary.described)
        if any(changes) or problems != self._problems:
            hint = " `likelens import` lists the skipped files." if summary.skipped else ""
            say(summary_line(vars(summary)) + hint)
        if summary.notices and not self._has_noticed:
            say("\n".join(f"\nNOTE: {notice}\n" for notice in summary.notices))
        self._problems, self._has_noticed = problems, self._has_noticed or bool(summary.notices)


def _print_greeting(runtime: "Runtime", host: str, port: int) -> None:
    from likelens.app.services.auth.keys import admin_key_file
    from likelens.app.services.auth.sign_ins import SECONDS, admin_link

    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    address = f"http://{shown}:{port}"
    link = admin_link(runtime, address)
    configured = runtime.settings.admin_key is not None
    source = "$LIKELENS_ADMIN_KEY" if configured else f"$(cat {shlex.quote(str(admin_key_file(runtime)))})"
    say(f"likelens is at {address}")
    say(
        f"Open this link within {SECONDS['link'] // 60} minutes to sign in once (`likelens keys link` prints more):"
    )
    say(f"  {link}")
    say("Every call needs a key. With the admin key:")
    say(f"  KEY={source}")
    say(f'  curl -H "Authorization: Bearer $KEY" {address}/v1/collections')
