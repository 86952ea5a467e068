"""`collections`."""

from typing import Annotated

import typer

from likelens.app.cli.lenses import outcome_line
from likelens.app.cli.terminal import (
    AsJson,
    finish_job,
    leaves_to_command,
    open_runtime,
    print_json,
    print_table,
)

app = typer.Typer(help="List collections, change the features of one, or delete one.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="The collection's name.")]


@app.callback(invoke_without_command=True)
def list_collections(context: typer.Context, as_json: AsJson = False) -> None:
    if leaves_to_command(context, has_options=as_json):
        return None
    from likelens.app.services.collections import management as collections

    with open_runtime() as runtime:
        found = list(map(collections.describe, collections.list_collections(runtime)))
    if as_json:
        return print_json({"items": found})
    return print_table(
        ("name", "images", "features"), [(each.name, each.count, each.features) for each in found]
    )


@app.command("features")
def change_features(
    name: Name,
    features: Annotated[str, typer.Argument(help="dinov2, siglip, classic, shape or onnx:NAME.")],
    as_json: AsJson = False,
) -> None:
    """Extract other features beside the live ones, swap, and retrain the lenses. Searches go on meanwhile."""
    from likelens.app.services.collections.reembedding import start_changing_features

    with open_runtime() as runtime:
        result = finish_job(runtime, name, start_changing_features(runtime, name, features), "Extracting")
        if not as_json:
            print(f"The collection {name} has {features} features.")
        outcomes = [finish_job(runtime, name, job_id, "Training") for job_id in result["retraining"]]
    if as_json:
        print_json(result | {"retraining": outcomes})
    else:
        print("".join(f"{outcome_line(outcome)}\n" for outcome in outcomes), end="")


@app.command()
def delete(name: Name, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Delete a collection with its uploads, marks and lenses. Imported files stay where they are."""
    from likelens.app.services.collections.deleting import delete_collection

    with open_runtime() as runtime:
        size = runtime.collection(name).size
        if not yes:
            typer.confirm(f"Delete {name}, with {size:,} images and all their marks?", abort=True)
        delete_collection(runtime, name)
    print(f"Deleted {name}.")
