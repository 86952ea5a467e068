"""The commands `tags`, `classify` and `searches`."""

import json
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from likelens.app.cli.searching import WithIdLists
from likelens.app.cli.terminal import (
    AsJson,
    CollectionName,
    escape_controls,
    has_subcommand,
    open_client,
    print_json,
    print_table,
    say,
)

if TYPE_CHECKING:
    from likelens.app.schemas.tags import TagInfo

app = typer.Typer(help="List tags and albums, make them, and improve them by marks.", rich_markup_mode=None)

TagName = Annotated[str, typer.Argument(metavar="TAG", help="The tag's name.")]
Count = Annotated[int, typer.Option("-k", help="How many images.")]


def _ids(help: str) -> Any:
    return typer.Option(metavar="ID...", help=help)


@app.callback(invoke_without_command=True)
def list_tags(
    context: typer.Context, collection: CollectionName = "default", as_json: AsJson = False
) -> None:
    if has_subcommand(context, has_options=collection != "default" or as_json):
        return None
    with open_client() as client:
        found = client.collection(collection).tags()
    if as_json:
        return print_json({"items": found})
    rows = [
        (tag.name, f"{tag.count:,}", f"{tag.relevant:,}", _left(tag), _precision(tag), tag.search_id)
        for tag in found
    ]
    return print_table(("tag", "images", "known", "not yet marked", "precision", "search"), rows)


@app.command(cls=WithIdLists)
def save(
    tag: TagName,
    search: Annotated[
        str | None, typer.Option(metavar="SEARCH_ID", help="A search, whose marks define it.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Words to start from.")] = None,
    like: Annotated[list[str] | None, _ids("Stored images to start from.")] = None,
    field: Annotated[str | None, typer.Option(help="A metadata field to learn from.")] = None,
    value: Annotated[
        str | None, typer.Option(help="The members' value of it. 7 is a number, and '\"7\"' a text.")
    ] = None,
    lens: Annotated[str | None, typer.Option(help="The lens to learn through.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a tag of that name.")] = False,
    collection: CollectionName = "default",
    as_json: AsJson = False,
) -> None:
    """Make a tag from a search, from words or stored images, or from a metadata field."""
    start: dict[str, Any] = {"text": text, "like": like or (), "field": field, "value": _parse_value(value)}
    with open_client() as client:
        _print_tag(
            client.collection(collection).save_tag(tag, search, **start, lens=lens, new=not replace), as_json
        )


@app.command()
def album(
    tag: TagName,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Its images.")] = None,
    collection: CollectionName = "default",
    as_json: AsJson = False,
) -> None:
    """Make an album, which holds only the images that you pick. `tags mark` adds and removes some."""
    with open_client() as client:
        _print_tag(client.collection(collection).save_album(tag, ids or (), new=True), as_json)


@app.command()
def show(tag: TagName, collection: CollectionName = "default", as_json: AsJson = False) -> None:
    """Say how many images a tag applies to, and how many members are left to find."""
    with open_client() as client:
        _print_tag(client.collection(collection).tag(tag), as_json)


@app.command(cls=WithIdLists)
def mark(
    tag: TagName,
    relevant: Annotated[list[str] | None, _ids("Images that belong to it.")] = None,
    irrelevant: Annotated[list[str] | None, _ids("Images that do not.")] = None,
    unmark: Annotated[list[str] | None, _ids("Images whose marks you take back.")] = None,
    collection: CollectionName = "default",
    as_json: AsJson = False,
) -> None:
    """Say which images belong to a tag. Marks overrule it, and teach it."""
    with open_client() as client:
        marked = client.collection(collection).mark_tag(
            tag, relevant or (), irrelevant or (), unmark=unmark or ()
        )
    _print_tag(marked, as_json)


@app.command()
def sample(
    tag: TagName, k: Count = 20, collection: CollectionName = "default", as_json: AsJson = False
) -> None:
    """Draw images at random, whose marks sharpen the number that are left."""
    with open_client() as client:
        drawn = client.collection(collection).sample_tag(tag, k)
    if as_json:
        return print_json(drawn.to_dict())
    rows = [(f"{each.score:.2f}", each.id, each.metadata.get("path", "")) for each in drawn]
    print_table(("probability", "id", "path"), rows)
    return say("Mark them all with: likelens tags mark TAG --relevant ID... --irrelevant ID...")


@app.command()
def review(
    tags: Annotated[
        list[str], typer.Argument(metavar="TAG...", help="One tag, or several that exclude each other.")
    ],
    suspect: Annotated[
        bool, typer.Option("--suspect", help="List marks and labels that look wrong instead.")
    ] = False,
    k: Count = 20,
    collection: CollectionName = "default",
    as_json: AsJson = False,
) -> None:
    """List the most doubtful images."""
    with open_client() as client:
        items = client.collection(collection).review(tags, order="suspect" if suspect else "doubtful", k=k)
    if as_json:
        return print_json({"items": items})
    rows = []
    for item in items:
        cells = (
            f"{each.probability:.2f}" + (f", said {'yes' if each.applies else 'no'}" if each.marked else "")
            for each in item.tags
        )
        rows.append((item.id, *cells, item.metadata.get("path", "")))
    return print_table(("id", *map(escape_controls, dict.fromkeys(tags)), "path"), rows)


@app.command()
def rename(
    tag: TagName,
    new_name: Annotated[str, typer.Argument(help="A name that is free.")],
    collection: CollectionName = "default",
) -> None:
    """Rename a tag."""
    with open_client() as client:
        _print_tag(client.collection(collection).rename_tag(tag, new_name), False)


@app.command()
def delete(tag: TagName, collection: CollectionName = "default") -> None:
    """Delete a tag. Its search stays with its marks, unless it is an album's."""
    with open_client() as client:
        client.collection(collection).delete_tag(tag)
    print(escape_controls(f"Deleted the tag {tag}."))


def classify(
    image: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False, help="A picture.")] = None,
    id: Annotated[str | None, typer.Option("--id", help="A stored image instead.")] = None,
    collection: CollectionName = "default",
    as_json: AsJson = False,
) -> None:
    """Say which tags apply to a picture, without storing it."""
    if (image is None) == (id is None):
        raise typer.BadParameter("Give a picture or --id.")
    with open_client() as client:
        images = client.collection(collection)
        scores = images.classify(image) if image else images.tags_of(id or "")
    if as_json:
        return print_json({"tags": scores})
    rows = [(each.name, f"{each.probability:.3f}", "yes" if each.applies else "no") for each in scores]
    return print_table(("tag", "probability", "applies"), rows)


def searches(collection: CollectionName = "default", as_json: AsJson = False) -> None:
    """List the searches that have marks. `feedback` reopens one, and `forget` deletes it."""
    with open_client() as client:
        found = list(client.collection(collection).searches())
    if as_json:
        return print_json({"items": found})
    rows = []
    for each in found:
        query = ", ".join(filter(None, [each.text, *each.like, "an upload" * each.has_picture]))
        used = f"{datetime.fromtimestamp(each.used):%Y-%m-%d %H:%M}"
        rows.append((each.search_id, used, each.relevant, each.irrelevant, ", ".join(each.tags), query))
    return print_table(("search", "marked", "relevant", "irrelevant", "tags", "query"), rows)


def _parse_value(text: str | None) -> Any:
    try:
        return json.loads(text or "")
    except (ValueError, RecursionError):
        return text


def _left(tag: "TagInfo") -> str:
    left = tag.remaining
    return "" if tag.album else f"about {left.estimate:,} more, between {left.low:,} and {left.high:,}"


def _precision(tag: "TagInfo") -> str:
    return "" if tag.precision is None else f"{tag.precision:.0%}"


def _print_tag(tag: "TagInfo", as_json: bool) -> None:
    if as_json:
        return print_json(tag)
    if tag.album:
        return print(escape_controls(f"The album {tag.name} holds {tag.count:,}."))
    rest = f" Expect {_precision(tag)} of the others to be right." if tag.precision is not None else ""
    print(
        escape_controls(
            f"The tag {tag.name} applies to {tag.count:,}, of which {tag.relevant:,} are known.{rest}"
        )
    )
    return print(f"Not yet marked: {_left(tag)}. Its search is {tag.search_id}.")
