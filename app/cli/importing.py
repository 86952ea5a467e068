"""`import` and `load`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from likelens.app.cli.terminal import (
    AsJson,
    CollectionName,
    counting,
    harmless,
    open_runtime,
    print_json,
    say,
)

if TYPE_CHECKING:
    from likelens.app.runtime import Runtime
    from likelens.app.services.imports.importing import ImportSummary

_LINES_ON_A_TERMINAL = 20
_INDEXED_AT_ONCE = 10_000

Features = Annotated[
    str | None,
    typer.Option(help="For a new collection: dinov2 (the default), siglip, classic, shape or onnx:NAME."),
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
            exists=True, dir_okay=False, help="A CSV file with a column `path`; the others become metadata."
        ),
    ] = None,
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
    """Bring a collection into step with a folder. Run it again to resume, or to pick up changes."""
    from likelens.app.schemas.collections import NewCollection
    from likelens.app.services.collections.management import ensure_collection
    from likelens.app.services.imports.importing import ImportOptions, import_folder, require_folder
    from likelens.app.services.imports.labels import apply_labels, read_labels
    from likelens.app.storage.files.roots import root_of
    from likelens.core.tabular.paths import shown_path

    folder = source if source.startswith("s3://") else Path(source)
    table = read_labels(labels.read_bytes(), labels.name) if labels else None
    with open_runtime() as runtime:
        if not runtime.has_collection(collection):
            require_folder(folder)
        ensure_collection(runtime, NewCollection(name=collection, features=features))
        try:
            with (
                counting("Importing") as report,
                redirect_stdout(sys.stderr),
            ):  # where Ray prints its warnings
                summary = import_folder(
                    runtime, collection, folder, ImportOptions(exclude, prune, retry, ray=ray), report
                )
        except KeyboardInterrupt:
            say("Stopped. What was read is kept; the same command goes on from there.")
            raise
        labelled = apply_labels(runtime, collection, table, folder) if table else None
        _index(runtime, collection, summary.added + summary.updated + summary.moved)
    if as_json:
        return print_json(asdict(summary) | {"labels": labelled and asdict(labelled)})
    _print_some([f"Skipped {file['path']}: {file['reason']}" for file in summary.skipped])
    if labelled:
        _print_some(labelled.notes)
        _print_some([f"Labels, line {r['line']}, {r['path']}: {r['reason']}" for r in labelled.unmatched])
    if summary.folder != shown_path(root_of(folder)):
        print(harmless(f"The folder is a part of {summary.folder}, which was looked at as a whole."))
    print(summary_line(summary))
    if labelled:
        print(f"Labels: {labelled.matched:,} rows matched, {len(labelled.unmatched):,} did not.")
    return None


def _index(runtime: "Runtime", collection: str, written: int) -> None:
    """After a large write, so that the first search need not do it."""
    if written > _INDEXED_AT_ONCE:
        say("Building the index.")
        runtime.indexes.update(runtime.collection(collection))


def _print_some(lines: list[str]) -> None:
    shown = lines[:_LINES_ON_A_TERMINAL] if sys.stdout.isatty() else lines
    for line in shown:
        print(harmless(line))
    if len(shown) < len(lines):
        print(f"And {len(lines) - len(shown):,} more. To list all, run it again with --json or into a file.")


def summary_line(summary: "ImportSummary") -> str:
    counts = {name: getattr(summary, name) for name in ("added", "updated", "moved", "removed", "unchanged")}
    counts |= {"skipped": len(summary.skipped), "other files ignored": summary.ignored}
    line = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "added") + "."
    if summary.missing:
        line += (
            f" {summary.missing:,} files are missing. Their images are kept, in case a drive is away; "
            "`likelens import --prune` deletes them, with their marks."
        )
    return line


def load(
    vectors: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="A .npy file with a row a vector.")
    ],
    collection: CollectionName = "default",
    items: Annotated[
        Path | None,
        typer.Option(
            "--items",
            "--ids",
            exists=True,
            dir_okay=False,
            help="Each row's id and metadata: .jsonl or .csv with a field `id`, .txt with an id a line, or .npy. "
            "Default: the row numbers as ids.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Load your own vectors into a collection, which is made if need be."""
    from likelens.app.services.imports.vector_files import load_vectors

    with open_runtime() as runtime, counting("Loading") as report:
        written = load_vectors(runtime, collection, vectors, items, report)
        _index(runtime, collection, written.added + written.replaced)
    if as_json:
        print_json(asdict(written))
    else:
        _print_some(written.notes)
        print(f"{written.added:,} added, {written.replaced:,} replaced.")
