"""`likelens eval`: the papers' experiments and the feedback benchmark, on the user's own files."""

import typer

app = typer.Typer(help="Run an experiment on your own files.", no_args_is_help=True)
