"""`serve`, `worker` and `download`."""

import shlex
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.importing import Exclude, Features
from likelens.app.cli.terminal import open_runtime, say
from likelens.app.server.listening import listen

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime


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
        int, typer.Option(min=1, max=256, help="How many answer calls. One keeps about one core busy.")
    ] = 1,
) -> None:
    """Run the API, the web page and a worker."""
    from likelens.app.schemas.collections import NewCollection
    from likelens.app.server import roles
    from likelens.app.server.children import Children
    from likelens.app.services.collections.management import ensure_collection
    from likelens.app.services.imports.importing import require_folder

    with open_runtime() as runtime, ExitStack() as running:
        listener = running.enter_context(listen(host, port))  # which fails if another service has the port
        port = listener.getsockname()[1]
        if folder:
            if not runtime.has_collection("default"):  # later, a drive that is away must not stop searches
                require_folder(folder)
            runtime.extractor(ensure_collection(runtime, NewCollection(name="default", features=features)))
        if processes > 1:
            listener.close()
            listener = running.enter_context(listen(host, port, shared=True))
            running.enter_context(roles.shared_metrics())
        children = running.enter_context(Children(roles.GRACE_SECONDS + 5))

        def start_others() -> None:
            _greet(runtime, host, port)
            if with_worker or folder:
                work = partial(roles.work_beside, folder, exclude, runs_jobs=with_worker)
                children.keep("worker", work, in_background=True)
            for _ in range(processes - 1):
                children.keep("api", partial(roles.answer_beside, host, port), in_background=False)

        roles.answer(runtime, listener, children, start_others)


def worker() -> None:
    """Run jobs (retraining, imports, changes of features) without serving."""
    from likelens.app.server import roles

    with open_runtime() as runtime:
        roles.work(runtime, starting=lambda: say("Waiting for jobs."))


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


def _greet(runtime: "Runtime", host: str, port: int) -> None:
    from likelens.app.services.auth.keys import admin_key, admin_key_file
    from likelens.app.services.auth.tickets import SECONDS, issue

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
