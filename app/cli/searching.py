"""`search` and `duplicates`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from likelens.app.cli.terminal import (
    AsJson,
    CollectionName,
    LensName,
    open_runtime,
    print_json,
    print_table,
    say,
)


def search(
    image: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="A picture to search by.")
    ] = None,
    collection: CollectionName = "default",
    k: Annotated[int, typer.Option("-k", help="How many results.")] = 20,
    text: Annotated[str | None, typer.Option(help="Words to search by (siglip features).")] = None,
    like: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A stored image to search by. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="One to steer away from. Repeatable.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="A region of the picture, in fractions from 0 to 1.")
    ] = None,
    filter: Annotated[
        str | None, typer.Option(metavar="JSON", help='Such as \'{"folder": "2019"}\'.')
    ] = None,
    lens: LensName = "default",
    measure: Annotated[str | None, typer.Option(help="A fixed measure, such as l1 or minkowski:3.")] = None,
    method: Annotated[str | None, typer.Option(help="The learner: boosted (the default) or paper.")] = None,
    group_by: Annotated[str | None, typer.Option(metavar="FIELD", help="One result for each value.")] = None,
    min_score: Annotated[float | None, typer.Option(help="Leave out results that score less.")] = None,
    collapse_copies: Annotated[
        bool, typer.Option("--collapse-copies", help="One result for near copies.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="With --json, say what made each score.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find images like a picture, like stored images, or like some words."""
    import orjson

    from likelens.app.schemas.search import Query
    from likelens.app.services.search import searching

    try:
        conditions = orjson.loads(filter) if filter else None
    except ValueError as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint="--filter") from error
    options: dict[str, Any] = {
        "k": k,
        "text": text,
        "like": like,
        "unlike": unlike,
        "filter": conditions,
        "lens": lens,
    }
    options |= {"measure": measure, "method": method, "group_by": group_by, "min_score": min_score}
    options |= {"collapse_copies": collapse_copies, "explain": explain, "crop": crop and crop.split(",")}
    with open_runtime() as runtime, image.open("rb") if image else nullcontext() as upload:
        page = searching.search(runtime, collection, Query(**options), upload)
    if as_json:
        return print_json(page)
    rows = [(f"{each.score:.4f}", each.id, each.metadata.get("path", "")) for each in page["results"]]
    return print_table(("score", "id", "path"), rows)


def duplicates(
    collection: CollectionName = "default",
    dismiss: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First dismiss the group of these images. Give it for each."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the groups of exact and near copies, the largest picture of each first."""
    from likelens.app.services.images import duplicates

    with open_runtime() as runtime:
        if dismiss:
            duplicates.dismiss(runtime, collection, dismiss)
        found = duplicates.list_duplicates(runtime, collection, limit=2**31)
    if as_json:
        return print_json({"groups": found.groups})
    rows = [
        (number, "exact" if group.exact else "near", image.id, image.metadata.get("path", ""))
        for number, group in enumerate(found.groups, 1)
        for image in group.images
    ]
    print_table(("group", "kind", "id", "path"), rows)
    return say(f"{found.total:,} groups.")
