"""What the commands share: options, opening the data folder, and printing.

Modules of the command line import nothing heavy until a command runs, so that `--help` is quick.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likelens.app.progress import progress_bar

if TYPE_CHECKING:
    from likelens.app.client import Client
    from likelens.app.runtime import Runtime

CollectionName = Annotated[str, typer.Option("--collection", "-c", help="The collection's name.")]
LensName = Annotated[str, typer.Option("--lens", help="The lens's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def open_client() -> "Client":
    """Open the Python API on the installation that the LIKELENS_* settings describe."""
    from likelens.app.client.backends.local.backend import Local
    from likelens.app.client.client import client_on
    from likelens.app.settings import Settings

    return client_on(Local(Settings(), short_lived=True))


def open_runtime() -> "Runtime":
    """Open the same installation for a command that the Python API has no call for."""
    from likelens.app.runtime import Runtime
    from likelens.app.settings import Settings

    return Runtime(Settings())


def has_subcommand(context: typer.Context, *, has_options: bool) -> bool:
    """Tell whether a group was given a subcommand, and refuse options before it, which it would never see."""
    if context.invoked_subcommand and has_options:
        raise typer.BadParameter(f"put the options after `{context.invoked_subcommand}`")
    return bool(context.invoked_subcommand)


def escape_controls(text: object) -> str:
    """Escape control characters, since a file name could hold a terminal's escape codes."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], str(text))


def say(line: str) -> None:
    """Print a message for people on standard error."""
    print(escape_controls(line), file=sys.stderr, flush=True)


def print_json(data: Any) -> None:
    """Print data, which may hold pydantic models, as JSON."""
    print(json.dumps(data, indent=2, default=lambda model: model.model_dump(mode="json")))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, figures: bool = False) -> None:
    """Print aligned columns. With `figures`, all columns but the first are aligned to the right."""
    lines = [list(header), *([escape_controls(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pad = str.rjust if figures else str.ljust
    for first, *rest in lines:
        print("  ".join([first.ljust(widths[0]), *map(pad, rest, widths[1:])]).rstrip())


@contextmanager
def progressing(title: str) -> Iterator[Callable[[float], None]]:
    """Show a progress bar for work that reports only the share that is done, from 0 to 1."""
    with progress_bar(title) as report:
        yield lambda share: report(int(99 * share), 100)
        report(100, 100)
