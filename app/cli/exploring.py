"""The commands that show what a collection holds."""

from itertools import islice
from typing import Annotated, Literal

import typer

from likelens.app.cli.searching import Filter, parse_filter
from likelens.app.cli.terminal import AsJson, CollectionName, open_client, print_json, print_table


def images(
    collection: CollectionName = "default",
    filter: Filter = None,
    sort: Annotated[
        Literal["added", "newest", "taken", "random"],
        typer.Option(help="As added, the last added first, the latest date taken first, or shuffled."),
    ] = "added",
    seed: Annotated[int, typer.Option(help="The same seed gives the same random order.")] = 0,
    k: Annotated[int, typer.Option("-k", min=1, help="How many images.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List images, or those that pass a filter."""
    with open_client() as client:
        found = list(
            islice(client.collection(collection).images(parse_filter(filter), sort=sort, seed=seed), k)
        )
    if as_json:
        return print_json({"items": found})
    fields = [(each.file or {}) | each.metadata for each in found]
    rows = [
        (each.id, own.get("taken", ""), own.get("path", "")) for each, own in zip(found, fields, strict=True)
    ]
    return print_table(("id", "taken", "path"), rows)
