"""The user's own columns, from a CSV file, as metadata."""

from dataclasses import dataclass, field
from typing import Any

from likelens.app.runtime import Runtime
from likelens.app.services.images.management import merged
from likelens.app.services.images.path_matching import match_paths
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import Place, root_of
from likelens.app.storage.queries.images import edit_images, rows_of
from likelens.app.storage.tables import images
from likelens.core.errors import BadInput
from likelens.core.tabular.cell_values import fields_of
from likelens.core.tabular.paths import read_file_table
from likelens.core.tabular.tables import Table


@dataclass(frozen=True)
class Labels:
    table: Table
    paths: list[str]
    fields: list[dict[str, Any]]
    notes: list[str]


@dataclass
class LabelSummary:
    matched: int = 0
    unmatched: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_labels(data: bytes, name: str) -> Labels:
    table, column = read_file_table(data, name)
    notes: list[str] = []
    return Labels(table, table.texts(column), list(fields_of(table, column, notes)), notes)


def apply_labels(runtime: Runtime, name: str, labels: Labels, folder: Place) -> LabelSummary:
    """An empty cell removes the field. A path means a file of `folder`, unless it names another one."""
    collection, summary = runtime.collection(name), LabelSummary(notes=labels.notes)
    with runtime.database.read() as connection:
        matches = match_paths(connection, collection, labels.paths, root_of(folder))
    rows: dict[int, int] = {}
    for row, path in enumerate(labels.paths):
        keys = matches[path]
        if len(keys) != 1:
            reason = f"{len(keys)} images fit; give more of the path." if keys else "No image has this path."
        elif labels.fields[rows.setdefault(keys[0], row)] != labels.fields[row]:
            reason = (
                f"Line {labels.table.lines[rows[keys[0]]]} gives this image other values, which were used."
            )
        else:
            summary.matched += 1
            continue
        summary.unmatched.append({"line": labels.table.lines[row], "path": path, "reason": reason})
    for chunk in chunks(list(rows), 2_000):
        with runtime.database.write() as connection:
            edits = {}
            for key, image in rows_of(connection, chunk, images.c.metadata).items():
                try:
                    metadata = merged(image.metadata, labels.fields[rows[key]])
                except BadInput as error:
                    summary.matched -= 1
                    where = {"line": labels.table.lines[rows[key]], "path": labels.paths[rows[key]]}
                    summary.unmatched.append(where | {"reason": str(error)})
                    continue
                if metadata != image.metadata:
                    edits[key] = {"metadata": metadata}
            edit_images(connection, collection, edits)
    return summary
