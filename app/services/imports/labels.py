"""Setting imported images' metadata from the columns of a CSV or .xlsx file."""

from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from likelens.app.runtime import Runtime
from likelens.app.schemas.jobs import LabelOptions
from likelens.app.services.images.descriptions import own_fields, store_described
from likelens.app.services.images.management import edited
from likelens.app.services.images.path_matching import match_paths
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import Place, root_of
from likelens.app.storage.queries.images import image_rows
from likelens.core.descriptions.fields import NAMES
from likelens.core.errors import BadInput
from likelens.core.tabular.cell_values import fields_of
from likelens.core.tabular.paths import read_file_table
from likelens.core.tabular.tables import Table

_BUILT_IN_FIELDS = ("path", "folder", "width", "height", "format", "file_size", "camera")


@dataclass(frozen=True)
class Labels:
    """A file of labels, with each row's path and fields."""

    table: Table
    paths: list[str]
    fields: list[dict[str, Any]]
    notes: list[str]


class UnmatchedRow(TypedDict):
    """A row that was not applied, and why."""

    line: int
    path: str
    reason: str


@dataclass
class LabelSummary:
    """What applying labels has done, in rows."""

    matched: int = 0
    unmatched: list[UnmatchedRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_labels(data: bytes, name: str, options: LabelOptions | None = None) -> Labels:
    """Parse a table with a column of paths. `name` is what messages call it."""
    options = options or LabelOptions()
    table, column = read_file_table(data, name, options.path_column, options.encoding)
    notes: list[str] = []
    titles = list(table.header)
    for at, title in enumerate(table.header):
        if at != column and title in _BUILT_IN_FIELDS:
            while titles[at] in table.header:
                titles[at] = f"label_{titles[at]}"
            notes.append(f"{name}: {title!r} is a built-in field, so the column is stored as {titles[at]!r}.")
    if "taken" in titles:
        notes.append(f"{name}: the column 'taken' sets that field. The camera's own time stays under `file`.")
    lists = [titles[table.position(title)] for title in options.list_columns or ()]
    fields = fields_of(replace(table, header=tuple(titles)), column, notes, lists)
    return Labels(table, table.texts(column), list(fields), notes)


def apply_labels(runtime: Runtime, name: str, labels: Labels, folder: Place) -> LabelSummary:
    """Merge each row's fields into its image's metadata.

    An empty cell removes the field. A path means a file of `folder`, unless it names another one.
    """
    collection, summary = runtime.collection(name), LabelSummary(notes=labels.notes)
    with runtime.database.read() as connection:
        matches = match_paths(connection, collection, labels.paths, root_of(folder))

    def reject(row: int, reason: str) -> None:
        summary.unmatched.append(
            {"line": labels.table.lines[row], "path": labels.paths[row], "reason": reason}
        )

    rows: dict[int, int] = {}  # by key
    for row, path in enumerate(labels.paths):
        keys = matches[path]
        if len(keys) != 1:
            reject(
                row, f"{len(keys)} images fit; give more of the path." if keys else "No image has this path."
            )
        elif labels.fields[first := rows.setdefault(keys[0], row)] != labels.fields[row]:
            reject(row, f"Line {labels.table.lines[first]} gives this image other values, which were used.")
    for chunk in chunks(list(rows), 2_000):
        with runtime.database.write() as connection:
            edits = []
            for key, image in image_rows(connection, chunk).items():
                own = own_fields(image)  # an empty cell takes nothing from what the files say
                given = labels.fields[rows[key]].items()
                try:
                    columns = edited(
                        image, {n: v for n, v in given if v is not None or n not in NAMES or n in own}
                    )
                    if (columns["metadata"], columns["description"]) != (image.metadata, image.description):
                        edits.append((image, columns))
                except BadInput as error:
                    reject(rows[key], str(error))
            store_described(connection, collection, edits)
    summary.matched = len(labels.paths) - len(summary.unmatched)
    return summary
