"""Setting imported images' metadata from the columns of a CSV or .xlsx file."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TypedDict

from likelens.app.runtime import Runtime
from likelens.app.schemas.jobs import LabelOptions
from likelens.app.services.images.descriptions import own_fields, store_described
from likelens.app.services.images.management import edited
from likelens.app.services.images.path_matching import match_paths
from likelens.app.storage.database import chunks
from likelens.app.storage.files.roots import Place, root_of
from likelens.app.storage.queries.content.images import image_files, image_rows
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
    # A row without a path, such as one of units, has no say in what its columns hold.
    rows = tuple(row if row[column] else ("",) * len(row) for row in table.rows)
    fields = fields_of(replace(table, header=tuple(titles), rows=rows), column, notes, lists)
    return Labels(table, table.texts(column), list(fields), notes)


def apply_labels(runtime: Runtime, name: str, labels: Labels, folder: Place) -> LabelSummary:
    """Merge each row's fields into its image's metadata.

    An empty cell removes the field. A path means a file of `folder`, unless it names another one. Of a file with
    pages it means all, or the one in the column `page`, whose row then wins.
    """
    collection, summary = runtime.collection(name), LabelSummary(notes=labels.notes)
    with runtime.database.read() as connection:
        matches = match_paths(connection, collection, labels.paths, root_of(folder))
        named = zip(labels.paths, labels.fields, strict=True)
        doubtful = (matches[path] for path, fields in named if len(matches[path]) > 1 or "page" in fields)
        pages = {
            key: file for key, file in image_files(connection, set(chain(*doubtful))).items() if file.page
        }

    def reject(row: int, reason: str) -> None:
        summary.unmatched.append(
            {"line": labels.table.lines[row], "path": labels.paths[row], "reason": reason}
        )

    rows: dict[int, dict[bool, int]] = {}  # by key, and then by whether the row is for that page alone
    for row, path in enumerate(labels.paths):
        keys, page = matches[path], labels.fields[row].get("page")
        files = {pages[key].source if key in pages else key for key in keys}
        if len(files) != 1:
            reject(
                row, f"{len(files)} images fit; give more of the path." if keys else "No image has this path."
            )
            continue
        if is_for_one := keys[0] in pages and page is not None:
            keys = [key for key in keys if str(pages[key].page) == str(page)]
        firsts = [rows.setdefault(key, {}).setdefault(is_for_one, row) for key in keys]
        if not keys:
            reject(row, f"The file has no image of page {page}.")
        elif labels.fields[firsts[0]] != labels.fields[row]:
            reject(
                row, f"Line {labels.table.lines[firsts[0]]} gives this image other values, which were used."
            )
    for chunk in chunks(list(rows), 2_000):
        with runtime.database.write() as connection:
            edits = []
            for key, image in image_rows(connection, chunk).items():
                own = own_fields(image)  # an empty cell takes nothing from what the files say
                given = _fields_for(labels, rows[key], is_page=key in pages).items()
                try:
                    columns = edited(
                        image, {n: v for n, v in given if v is not None or n not in NAMES or n in own}
                    )
                    if (columns["metadata"], columns["description"]) != (image.metadata, image.description):
                        edits.append((image, columns))
                except BadInput as error:
                    reject(max(rows[key].values()), str(error))
            store_described(connection, collection, edits)
    summary.matched = len(labels.paths) - len({row["line"] for row in summary.unmatched})
    return summary


def _fields_for(labels: Labels, rows: dict[bool, int], *, is_page: bool) -> dict[str, Any]:
    """Give an image its file's row, overlaid by the filled cells of its page's own. A page keeps its number."""
    fields = labels.fields[rows[min(rows)]]
    if not is_page:
        return fields
    own = {name: value for name, value in labels.fields[rows[max(rows)]].items() if value is not None}
    return {name: value for name, value in (fields | own).items() if name != "page"}
