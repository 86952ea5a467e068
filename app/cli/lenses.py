"""The commands `retrain` and `lenses`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from likelens.app.cli.terminal import (
    AsJson,
    CollectionName,
    LensName,
    has_subcommand,
    open_client,
    open_runtime,
    print_json,
    print_table,
)

app = typer.Typer(help="List lenses, roll one back, or export the marks.", rich_markup_mode=None)


def retrain(
    collection: CollectionName = "default",
    lens: LensName = "default",
    field: Annotated[
        str | None,
        typer.Option(
            help="Also learn that images with the same value of this metadata field are alike. '' ends that."
        ),
    ] = None,
    pairs: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="Also learn from a CSV file with first, second and similar."
        ),
    ] = None,
    new: Annotated[
        bool, typer.Option("--new", help="Create the lens, and refuse a name that is taken.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Learn a lens from the stored marks. It goes live only if it is better; a new name makes a new lens."""
    with open_client() as client:
        images = client.collection(collection)
        start = partial(images.retrain_from_pairs, pairs) if pairs else images.retrain
        result = start(lens, field=field, new=new).wait(progress=True)
    if as_json:
        print_json(result)
    else:
        print(outcome_line(result))


def outcome_line(result: dict[str, Any]) -> str:
    """Describe the result of a retraining in a line."""
    verb = "is now at" if result["went_live"] or result.get("forgot") else "stays at"
    return f"The lens {result['lens']} {verb} version {result['version']}. {result['reason']}"


@app.callback(invoke_without_command=True)
def list_lenses(
    context: typer.Context, collection: CollectionName = "default", as_json: AsJson = False
) -> None:
    if has_subcommand(context, has_options=collection != "default" or as_json):
        return None
    with open_client() as client:
        found = client.collection(collection).lenses()
    if as_json:
        return print_json({"items": found})
    rows = []
    for lens in found:
        versions = " ".join(str(each.version) for each in lens.versions)
        rows.append((lens.name, lens.live, versions, lens.marks, lens.pairs, lens.field or ""))
    return print_table(("lens", "live", "versions", "marks", "pairs", "field"), rows)


@app.command()
def rollback(
    collection: CollectionName = "default",
    lens: LensName = "default",
    version: Annotated[
        int | None, typer.Option(help="Default: the one before the live one. 0 is untrained.")
    ] = None,
) -> None:
    """Put an earlier version of a lens live."""
    with open_client() as client:
        live = client.collection(collection).roll_back(lens, version).live
    print(f"The lens {lens} is now at version {live}.")


@app.command()
def marks(
    collection: CollectionName = "default",
    lens: Annotated[str | None, typer.Option(help="Only those of this lens.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the marks as CSV."""
    if as_json:
        with open_client() as client:
            return print_json({"items": list(client.collection(collection).marks(lens=lens))})
    from likelens.app.schemas.marks import MarkSelection
    from likelens.app.services.search.marks import marks_as_csv

    with open_runtime() as runtime:
        for piece in marks_as_csv(runtime, collection, MarkSelection(lens=lens)):
            print(piece.decode(), end="")
    return None
