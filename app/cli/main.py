"""The `likelens` command."""

import gc
import logging
import os
import sys
from typing import Annotated

import typer

from likelens.app.cli import (
    backup,
    collections,
    exploring,
    exporting,
    importing,
    keys,
    lenses,
    searching,
    serving,
    tags,
)
from likelens.app.cli.evaluation import commands as evaluate
from likelens.app.cli.terminal import say
from likelens.app.errors import DiskFull, as_user_error
from likelens.app.server.exiting import safe_exit
from likelens.core.errors import LikelensError, Unavailable

app = typer.Typer(
    help="Image search that learns what you mean by similar. LIKELENS_DATA_DIR says where it keeps its data.",
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 3 something needed is unavailable, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(serving.serve)
app.command("import")(importing.import_)
app.command()(importing.load)
app.command()(searching.search)
app.command(cls=searching.WithIdLists)(searching.feedback)
app.command()(tags.searches)
app.command()(searching.forget)
app.command()(tags.classify)
app.command()(searching.duplicates)
app.command()(exploring.images)
app.command()(exploring.groups)
app.command()(exporting.dataset)
app.command()(exporting.neighbours)
app.command()(lenses.retrain)
app.command()(backup.export)
app.command()(backup.restore)
app.command()(backup.check)
app.command()(serving.worker)
app.command()(serving.download)
app.add_typer(collections.app, name="collections")
app.add_typer(tags.app, name="tags")
app.add_typer(lenses.app, name="lenses")
app.add_typer(keys.app, name="keys")
app.add_typer(evaluate.app, name="eval")


@app.callback(invoke_without_command=True)
def _options(
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if show_version:
        from importlib.metadata import version

        print(version("likelens"))
        raise typer.Exit


def main() -> None:
    """Run the command line as a process of its own."""
    with safe_exit():
        run_command()


def run_command() -> None:
    """Run the command in `sys.argv`, and turn an error into one line and an exit code."""
    # Work is spread over threads already; the libraries' own thread pools would only compete with them.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    gc.set_threshold(100_000)  # garbage collection would take a tenth of a start or a bulk load
    logging.basicConfig(format="%(message)s")
    try:
        app()
    except (LikelensError, OSError, ValueError) as error:
        if (failure := _describe_failure(error)) is None:
            raise
        say(f"Error: {failure[0]}")
        sys.exit(failure[1])


def _describe_failure(error: BaseException) -> tuple[str, int] | None:
    """Return an error's message and exit code, or None if it is a fault of the program."""
    from pydantic import ValidationError

    from likelens.app.client.errors import ServiceError
    from likelens.app.schemas.inputs import describe_faults

    if isinstance(error, ServiceError) and error.__cause__:  # the original also names the file of an OSError
        error = error.__cause__
    if isinstance(error, UnicodeEncodeError):
        text, encoding = error.object[:80], error.encoding.upper()
        return f"{text!a} is not text in {encoding}. Check the terminal's encoding.", 2
    if isinstance(error, ValidationError):
        prefix = "A LIKELENS_ setting is wrong: " if error.title == "Settings" else ""
        return prefix + describe_faults(error.errors()), 2
    if isinstance(error, ValueError):
        return None
    is_unavailable = isinstance(error, Unavailable) or isinstance(as_user_error(error), DiskFull)
    return str(error), 3 if is_unavailable else 1
