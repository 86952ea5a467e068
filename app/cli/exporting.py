"""The commands `dataset` and `neighbours`."""

import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from likelens.app.cli.searching import Filter, parse_filter
from likelens.app.cli.terminal import AsJson, CollectionName, open_client, print_json, print_table, say


def dataset(
    target: Annotated[
        Path, typer.Argument(help="A file that ends in .csv, .parquet, .xlsx or .tar, or else a folder.")
    ],
    collection: CollectionName = "default",
    tag: Annotated[
        list[str] | None, typer.Option(help="The images that this tag applies to. Repeatable.")
    ] = None,
    rest: Annotated[bool, typer.Option("--rest", help="With --tag: also the other images.")] = False,
    search: Annotated[
        str | None, typer.Option(metavar="ID", help="This search's examples, marks and best results.")
    ] = None,
    k: Annotated[
        int | None, typer.Option("-k", help="With --search: how many results. Default: 1,000.")
    ] = None,
    filter: Filter = None,
    vectors: Annotated[bool, typer.Option("--vectors", help="Add the feature vectors to a table.")] = False,
    class_by: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Make a folder for each value of this field.")
    ] = None,
    links: Annotated[
        bool, typer.Option("--links", help="Link to imported files in place of copying them.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the file, or an earlier export's files.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Export a tag, a search or a filter as a table, or as a folder for each class. For a backup, use `export`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what is half written is removed
    options: dict[str, Any] = {"tags": tag or None, "rest": rest, "search_id": search, "k": k}
    options |= {"vectors": vectors, "class_by": class_by, "links": links, "overwrite": force}
    with open_client() as client:
        written = client.collection(collection).export(target, parse_filter(filter), **options)
    if as_json:
        return print_json(written)
    if "classes" not in written:
        return say(f"Wrote {target}.")
    print_table(("class", "pictures"), written["classes"].items(), figures=True)
    for image in written["skipped"]:
        say(f"Left out {image['id']}: {image['reason']}")
    if written["removed"]:
        say(f"Files of an earlier export that were removed or replaced: {written['removed']:,}.")
    return say(f"Wrote {target}." if written["classes"] else "There is no picture to export.")


def neighbours(
    target: Annotated[Path, typer.Argument(help="A file that ends in .csv or .parquet.")],
    collection: CollectionName = "default",
    k: Annotated[int, typer.Option("-k", help="How many neighbours each image gets.")] = 10,
    lens: Annotated[str | None, typer.Option(help="The lens to rank by.")] = None,
    filter: Filter = None,
    of: Annotated[
        str | None, typer.Option(metavar="JSON", help="A filter for the images that get neighbours.")
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(metavar="FIELD", help="One neighbour for each value, and none with the image's own."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Compare all pairs, however many there are.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Overwrite the file if it is there.")] = False,
) -> None:
    """Write every image's nearest neighbours to a table. Only images that pass --filter can be neighbours."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that what is half written is removed
    options: dict[str, Any] = {"lens": lens, "filter": parse_filter(filter), "of": parse_filter(of, "--of")}
    with open_client() as client:
        client.collection(collection).export_neighbours(
            target, k, group_by=group_by, exact=exact, overwrite=force, **options
        )
    say(f"Wrote {target}.")
