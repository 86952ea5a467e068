"""The command `collections`."""

from typing import Annotated

import typer

from likelens.app.cli.lenses import outcome_line
from likelens.app.cli.terminal import AsJson, has_subcommand, open_client, print_json, print_table, say

app = typer.Typer(
    help="List collections or their fields, change the features or details of one, or delete one.",
    rich_markup_mode=None,
)

Name = Annotated[str, typer.Argument(help="The collection's name.")]


@app.callback(invoke_without_command=True)
def list_collections(context: typer.Context, as_json: AsJson = False) -> None:
    if has_subcommand(context, has_options=as_json):
        return None
    with open_client() as client:
        found = client.collections()
    if as_json:
        return print_json({"items": found})
    return print_table(
        ("name", "images", "features", "details"),
        [(each.name, each.count, each.features, "yes" if each.details else "no") for each in found],
    )


@app.command()
def fields(
    name: Name,
    field: Annotated[str | None, typer.Argument(help="List this field's values instead.")] = None,
    limit: Annotated[int, typer.Option(help="The most values of a field.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the fields that a filter can test, or the values of one, with how many images have each."""
    with open_client() as client:
        found = client.collection(name).facets(field=field, limit=limit)
    if as_json:
        return print_json(found)
    if found.counted < found.total:
        say(f"Counted in a sample of {found.counted:,} of {found.total:,} images.")
    if field:
        rows = [(each.value, each.count) for facet in found.fields for each in facet.values]
        return print_table(("value", "images"), rows)
    return print_table(
        ("field", "images", "values"), [(each.name, each.count, each.distinct) for each in found.fields]
    )


@app.command("features")
def change_features(
    name: Name,
    features: Annotated[str, typer.Argument(help="siglip2, dinov2, siglip, classic, shape or onnx:NAME.")],
    as_json: AsJson = False,
) -> None:
    """Extract other features beside the live ones, swap, and retrain the lenses. Searches go on meanwhile."""
    with open_client() as client:
        result = client.collection(name).change_features(features).wait(progress=True)
        if not as_json:
            print(f"The collection {name} has {features} features.")
        outcomes = [client.job(job_id).wait(progress=True) for job_id in result["retraining"]]
    if as_json:
        print_json(result | {"retraining": outcomes})
    else:
        print("".join(f"{outcome_line(outcome)}\n" for outcome in outcomes), end="")


@app.command("details")
def change_details(
    name: Name,
    remove: Annotated[bool, typer.Option("--remove", help="Remove them instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add what `search --match detail` needs to every image. Searches go on meanwhile; run it again to resume."""
    with open_client() as client:
        result = client.collection(name).change_details(not remove).wait(progress=True)
    if as_json:
        return print_json(result)
    return print(f"The collection {name} has {'no ' if remove else ''}details.")


@app.command()
def delete(name: Name, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Delete a collection with its uploads, marks and lenses. Imported files stay where they are."""
    with open_client() as client:
        size = client.collection(name).info().count
        if not yes:
            typer.confirm(f"Delete {name}, with {size:,} images and all their marks?", abort=True)
        client.delete_collection(name)
    print(f"Deleted {name}.")
