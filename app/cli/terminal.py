"""What the commands share: options, the runtime, progress and printing.

Modules of the command line import nothing heavy until a command runs, so that `--help` is quick.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime

CollectionName = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
LensName = Annotated[str, typer.Option("--lens", help="The lens's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def open_runtime() -> "Runtime":
    from likelens.app.runtime import Runtime
    from likelens.app.settings import Settings

    return Runtime(Settings())


def leaves_to_command(context: typer.Context, *, has_options: bool) -> bool:
    """Whether a group that lists by default was given a command, which would never see the group's options."""
    if context.invoked_subcommand and has_options:
        raise typer.BadParameter(f"put the options after `{context.invoked_subcommand}`")
    return bool(context.invoked_subcommand)


def harmless(text: object) -> str:
    """A file name could hold a terminal's escape codes."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(line: str) -> None:
    """For people, on standard error."""
    print(harmless(line), file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=lambda model: model.model_dump()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, figures: bool = False) -> None:
    """With `figures`, all columns but the first are aligned to the right."""
    lines = [list(header), *([harmless(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pad = str.rjust if figures else str.ljust
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:])]).rstrip())


@contextmanager
def counting(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar with the rate and the time left, shown while there is something to count. In a log, a line now and then."""
    from tqdm import tqdm

    bar: Any = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            pace = 0.2 if sys.stderr.isatty() else 10
            bar = tqdm(
                desc=title, total=total, unit="", mininterval=pace, maxinterval=pace, delay=0.5, smoothing=0.1
            )
        bar.update(done - bar.n)
        if done == total:
            bar.close()
            bar = None

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


@contextmanager
def progressing(title: str) -> Iterator[Callable[[float], None]]:
    """The same bar for work that only knows the share that is done, from 0 to 1."""
    with counting(title) as report:
        yield lambda share: report(int(99 * share), 100)
        report(100, 100)


def finish_job(runtime: "Runtime", collection: str, job_id: str, title: str) -> dict[str, Any]:
    """Work on a collection's jobs until this one has ended, here or in a running service, and give its result."""
    import time

    from likelens.app.services.jobs import get_job
    from likelens.app.worker import Worker
    from likelens.core.errors import LikelensError

    with Worker(runtime, only=collection), progressing(title) as progress:
        while (job := get_job(runtime, job_id)).result is None:
            progress(job.progress)
            time.sleep(0.05)
    if job.state == "failed":
        raise LikelensError(job.result["error"])
    return job.result
