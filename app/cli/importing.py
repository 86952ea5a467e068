"""The commands `import` and `load`."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from likelens.app.cli.terminal import AsJson, CollectionName, escape_controls, open_client, print_json, say

_LINES_ON_A_TERMINAL = 20

Features = Annotated[
    str | None,
    typer.Option(
        help="For a new collection: siglip2 (the default), dinov2, siglip, classic, shape or onnx:NAME."
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="That of a CSV file not in Unicode, such as windows-1252 for Excel's plain CSV.",
    ),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(
        metavar="PATTERN",
        help="Leave out files and folders with such a name or path, like '*.tmp.jpg'. Repeatable. Patterns are "
        "remembered until others are given; '' clears them.",
    ),
]


def import_(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FOLDER", help="Or s3://bucket/prefix. Files are read in place, never changed."
        ),
    ],
    collection: CollectionName = "default",
    features: Features = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="A CSV or .xlsx file with a column of paths; the others become metadata.",
        ),
    ] = None,
    path_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The labels' column of paths, unless it is path, file or image."),
    ] = None,
    list_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="A column whose cells hold lists, like 'red; blue', as keywords and tags do. Repeatable.",
        ),
    ] = None,
    encoding: Encoding = None,
    exclude: Exclude = None,
    prune: Annotated[
        bool,
        typer.Option(
            "--prune", help="Delete for good the images, marks and metadata of all files that are not there."
        ),
    ] = False,
    retry: Annotated[
        bool, typer.Option("--retry", help="Also open unchanged files that were skipped or deleted before.")
    ] = False,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Extract on this Ray cluster, whose nodes all see FOLDER."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Synchronise a collection with a folder. Run it again to resume, or to pick up changes."""
    from likelens.app.client.inputs import ImportOptions
    from likelens.app.services.imports.import_jobs import place_of
    from likelens.app.storage.files.roots import root_of
    from likelens.core.images.readers.table import NEEDS_HEIC
    from likelens.core.tabular.paths import shown_path

    with open_client() as client, redirect_stdout(sys.stderr):  # Ray prints its warnings on standard output
        options = ImportOptions(labels=labels, exclude=exclude, prune=prune, retry=retry)
        options |= ImportOptions(path_column=path_column, list_columns=list_column, encoding=encoding)
        try:
            images = client.collection(collection)
            summary = images.sync_folder(source, features=features, ray=ray, progress=True, **options)
        except KeyboardInterrupt:
            say("Stopped. What was read is kept; the same command goes on from there.")
            raise
    if as_json:
        return print_json(summary)
    skipped = (file for file in summary["skipped"] if file["reason"] != NEEDS_HEIC)  # which a notice sums up
    _print_some([f"Skipped {file['path']}: {file['reason']}" for file in skipped])
    _print_some([f"Not read: {file['path']}: {file['reason']}" for file in summary["unread_sidecars"]])
    if labelled := summary["labels"]:
        _print_some(labelled["notes"])
        _print_some([f"Labels, line {r['line']}, {r['path']}: {r['reason']}" for r in labelled["unmatched"]])
    if summary["folder"] != shown_path(root_of(place_of(source))):
        print(escape_controls(f"The folder is a part of {summary['folder']}, which was scanned as a whole."))
    print(summary_line(summary))
    if labelled:
        print(f"Labels: {labelled['matched']:,} rows matched, {len(labelled['unmatched']):,} did not.")
    for notice in summary["notices"]:
        print(f"\nNOTE: {notice}")
    return None


def _print_some(lines: list[str]) -> None:
    """Print lines; on a terminal, only the first ones."""
    shown = lines[:_LINES_ON_A_TERMINAL] if sys.stdout.isatty() else lines
    for line in shown:
        print(escape_controls(line))
    if len(shown) < len(lines):
        print(f"And {len(lines) - len(shown):,} more. To list all, run it again with --json or into a file.")


def summary_line(summary: Mapping[str, Any]) -> str:
    """Describe an import's summary in a line."""
    counts = {name: summary[name] for name in ("added", "updated", "moved", "removed", "unchanged")}
    counts |= {
        "newly described": summary["described"],
        "sidecars not read": len(summary["unread_sidecars"]),
        "skipped": len(summary["skipped"]),
        "other files ignored": summary["ignored"],
    }
    line = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added")
    kinds = summary["ignored_kinds"]
    if kinds.keys() - {"other"}:
        line += f" ({', '.join(f'{kind}: {count:,}' for kind, count in kinds.items())}; --json lists them)"
    line += "."
    if summary["missing"]:
        line += (
            f" The files of {summary['missing']:,} images are missing. They are kept, in case a drive is disconnected; "
            "`likelens import --prune` deletes them, with their marks."
        )
    return line


def load(
    vectors: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A .npy file with a row for each vector.")
    ],
    collection: CollectionName = "default",
    items: Annotated[
        Path | None,
        typer.Option(
            "--items",
            "--ids",
            exists=True,
            dir_okay=False,
            help="Each row's id and metadata: .jsonl, .csv or .xlsx with a field `id`, .txt with an id on each line, "
            "or .npy. Default: the row numbers as ids.",
        ),
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Load your own vectors into a collection, which is created if need be."""
    with open_client() as client:
        loaded = client.collection(collection).load_vectors(vectors, items, encoding=encoding, progress=True)
    if as_json:
        print_json(loaded)
    else:
        _print_some(loaded["notes"])
        print(f"{loaded['added']:,} added, {loaded['replaced']:,} replaced.")
