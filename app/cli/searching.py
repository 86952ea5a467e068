"""The commands `search`, `feedback`, `forget` and `duplicates`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from likelens.app.cli.terminal import (
    AsJson,
    CollectionName,
    LensName,
    open_client,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    from likelens.app.client import Results
    from likelens.app.schemas.images import Dismissal, ImageInfo

Filter = Annotated[str | None, typer.Option(metavar="JSON", help='Such as \'{"folder": "2019"}\'.')]


def search(
    image: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="A picture to search by.")
    ] = None,
    collection: CollectionName = "default",
    k: Annotated[int, typer.Option("-k", help="How many results.")] = 20,
    text: Annotated[str | None, typer.Option(help="Words to search by.")] = None,
    unlike_text: Annotated[str | None, typer.Option(help="Words to steer away from.")] = None,
    text_weight: Annotated[
        float | None, typer.Option(help="How much words count beside a picture, from 0 to 1. Default: 0.5.")
    ] = None,
    keywords: Annotated[
        str | None, typer.Option(help="Words to find in the metadata, file names and ids.")
    ] = None,
    like: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A stored image to search by. Repeatable.")
    ] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="One to steer away from. Repeatable.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="A region of the picture, in fractions from 0 to 1.")
    ] = None,
    page: Annotated[int | None, typer.Option(help="Which page of a PDF or TIFF. Default: the first.")] = None,
    match: Annotated[
        str | None, typer.Option(help="whole (the default), or detail: find pictures that contain the query.")
    ] = None,
    filter: Filter = None,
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
    """Find images like a picture, like stored images, or like some words; or by keywords."""
    options: dict[str, Any] = {
        "k": k,
        "text": text,
        "keywords": keywords,
        "filter": parse_filter(filter),
        "lens": lens,
    }
    options |= {
        "measure": measure,
        "method": method,
        "group_by": group_by,
        "min_score": min_score,
        "match": match,
        "page": page,
    }
    options |= {"unlike_text": unlike_text, "text_weight": text_weight}
    options |= {"collapse_copies": collapse_copies, "explain": explain, "crop": crop and crop.split(",")}
    with open_client() as client:
        results = client.collection(collection).search(image, like=like or (), unlike=unlike or (), **options)
    if results.query_pages > 1 and page is None:
        say(
            f"This is a search by the first of the file's {results.query_pages:,} pages. --page chooses another."
        )
    _print_results(results, collection, as_json)


class WithIdLists(TyperCommand):
    """A command that reads `--relevant A B` as `--relevant A --relevant B`, and likewise its other lists."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {name for option in self.params if option.multiple for name in option.opts}
        expanded: list[str] = []
        option = ""
        for argument in args:
            if not expanded or expanded[-1] not in lists:  # else it is that option's first value
                if argument.startswith("-"):
                    option = argument.partition("=")[0]
                elif option in lists:
                    expanded.append(option)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)


def feedback(
    search_id: Annotated[str, typer.Argument(help="As `likelens search` shows it.")],
    relevant: Annotated[list[str] | None, typer.Option(metavar="ID...", help="Images that you want.")] = None,
    irrelevant: Annotated[
        list[str] | None, typer.Option(metavar="ID...", help="Images that you do not want.")
    ] = None,
    unmark: Annotated[
        list[str] | None, typer.Option(metavar="ID...", help="Images whose marks you take back.")
    ] = None,
    collection: CollectionName = "default",
    k: Annotated[int | None, typer.Option("-k", help="How many results. Default: as in the search.")] = None,
    filter: Filter = None,
    as_json: AsJson = False,
) -> None:
    """Mark results of a search, and rank again. Marks add up from one round to the next."""
    options: dict[str, Any] = {"k": k, "filter": parse_filter(filter), "unmark": unmark or ()}
    with open_client() as client:
        results = client.collection(collection).feedback(
            search_id, relevant or (), irrelevant or (), **options
        )
    _print_results(results, collection, as_json)


def forget(
    search_id: Annotated[
        str, typer.Argument(help="As `likelens search` or `likelens lenses marks` shows it.")
    ],
    collection: CollectionName = "default",
) -> None:
    """Delete a search, with its uploaded picture and its marks."""
    with open_client() as client:
        client.collection(collection).delete_search(search_id)
    print(f"Deleted the search {search_id}.")


def parse_filter(text: str | None, option: str = "--filter") -> Any:
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"it is not JSON: {error}", param_hint=option) from error


def _print_results(results: "Results", collection: str, as_json: bool) -> None:
    if as_json:
        return print_json(results.to_dict())
    columns = {
        "score": [f"{each.score:.4f}" for each in results],
        "id": results.ids,
        "path": [each.metadata.get("path", "") for each in results],
    }
    optional = {
        "page": [each.metadata.get("page", "") for each in results],
        "box": [",".join(f"{value:.2f}" for _, value in each.box or ()) for each in results],
        "verified": ["yes" if each.verified else "" for each in results],
        "matched": [
            "; ".join(f"{name}: {text}" for name, text in (each.matched or {}).items()) for each in results
        ],
    }
    columns |= {name: cells for name, cells in optional.items() if any(cells)}
    print_table(tuple(columns), list(zip(*columns.values(), strict=True)))
    target = results.search_id + ("" if collection == "default" else f" -c {collection}")
    return say(f"To refine this search: likelens feedback {target} --relevant ID... --irrelevant ID...")


def duplicates(
    collection: CollectionName = "default",
    dismiss: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First dismiss the group of these images. Give it for each."),
    ] = None,
    keep: Annotated[
        str | None,
        typer.Option(metavar="ID", help="With --delete: the image that gets their metadata and marks."),
    ] = None,
    delete: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="First delete this copy of --keep. Give it for each."),
    ] = None,
    undo: Annotated[str | None, typer.Option(metavar="DISMISSAL", help="First undo this dismissal.")] = None,
    dismissed: Annotated[
        bool, typer.Option("--dismissed", help="List the dismissed groups instead.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the groups of exact and near copies, the largest picture of each first."""
    if bool(keep) != bool(delete):
        raise typer.BadParameter("Give --keep and --delete together.")
    with open_client() as client:
        images = client.collection(collection)
        if undo:
            images.undo_dismissal(undo)
        if dismiss:
            images.dismiss_duplicates(dismiss)
        if keep and delete:
            images.settle_duplicates(keep, delete)
        if dismissed:
            return _print_dismissals(list(images.dismissals()), as_json)
        groups = list(images.duplicates())
    if as_json:
        return print_json({"groups": groups})
    rows = [
        (number, "exact" if group.exact else "near", image.id, _place_of(image))
        for number, group in enumerate(groups, 1)
        for image in group.images
    ]
    print_table(("group", "kind", "id", "path"), rows)
    return say(f"{len(groups):,} groups.")


def _place_of(image: "ImageInfo") -> str:
    page = (image.file or {}).get("page")
    return f"{image.metadata.get('path', '')}{f' (page {page})' if page else ''}"


def _print_dismissals(dismissals: "list[Dismissal]", as_json: bool) -> None:
    if as_json:
        return print_json({"dismissals": dismissals})
    rows = [(each.id, image.id, _place_of(image)) for each in dismissals for image in each.images]
    print_table(("dismissal", "id", "path"), rows)
    return say(f"{len(dismissals):,} dismissed groups.")
