"""The commands that show what a collection holds."""

from itertools import islice
from typing import Annotated, Literal

import typer

from likelens.app.cli.searching import Filter, parse_filter
from likelens.app.cli.terminal import AsJson, CollectionName, LensName, open_client, print_json, print_table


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


def groups(
    collection: CollectionName = "default",
    filter: Filter = None,
    lens: LensName = "default",
    count: Annotated[
        int | None, typer.Option(help="The most groups. Default: by the number of images.")
    ] = None,
    within: Annotated[str | None, typer.Option(metavar="GROUP", help="Part this group further.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of like images, each with its size, a suggested name and its most typical image."""
    with open_client() as client:
        found = client.collection(collection).groups(
            parse_filter(filter), lens=lens, count=count, within=within, progress=True
        )
    if as_json:
        return print_json({"groups": found})
    typical = [[image.metadata.get("path", image.id) for image in each.typical] or [""] for each in found]
    rows = [(each.id, each.size, each.name or "", own[0]) for each, own in zip(found, typical, strict=True)]
    return print_table(("group", "images", "name", "typical"), rows)
