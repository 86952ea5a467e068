"""The user's own columns, from a CSV file, as metadata."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from likelens.app.runtime import Runtime
from likelens.app.services.images import merged
from likelens.app.services.path_matching import match_paths
from likelens.app.storage.database import chunks
from likelens.app.storage.images import edit_images, rows_of
from likelens.app.storage.tables import images
from likelens.core.errors import BadInput
from likelens.core.tables import Table, read_table

_PATH_TITLES = ("path", "file", "filename", "file name", "filepath", "file path", "image", "image path")
_CODE = re.compile(r"0\d|\+\d|\d{16}|\d+[eE]\d+$")
"""Digits that a number would change: postcodes, telephone numbers, long or lettered article numbers."""


@dataclass(frozen=True)
class Labels:
    table: Table
    paths: list[str]
    fields: list[dict[str, Any]]


@dataclass
class LabelSummary:
    matched: int = 0
    unmatched: list[dict[str, Any]] = field(default_factory=list)


def read_labels(data: bytes, name: str) -> Labels:
    table = read_table(data, name)
    if table.find(*_PATH_TITLES) is None:
        table = read_table(data, name, columns=["path"])
    column = table.find(*_PATH_TITLES) or 0
    return Labels(table, table.texts(column), list(fields_of(table, but=column)))


def fields_of(table: Table, but: int | None) -> Iterator[dict[str, Any]]:
    """Each row as metadata. A column of numbers gives numbers, and an empty cell None."""
    columns = {title: _values(table, at) for at, title in enumerate(table.header) if at != but and title}
    return ({title: values[row] for title, values in columns.items()} for row in range(len(table.rows)))


def apply_labels(runtime: Runtime, name: str, labels: Labels, folder: Path) -> LabelSummary:
    """An empty cell removes the field. A path that several of the collection's folders have means `folder`'s."""
    collection, summary = runtime.collection(name), LabelSummary()
    with runtime.database.read() as connection:
        matches = match_paths(connection, collection, labels.paths, bytes(folder.resolve()))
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
                if (metadata := merged(image.metadata, labels.fields[rows[key]])) != image.metadata:
                    edits[key] = {"metadata": metadata}
            edit_images(connection, collection, edits)
    return summary


def _values(table: Table, column: int) -> list[Any]:
    texts = table.texts(column)
    if table.is_numeric(column) and not any(map(_CODE.match, texts)):
        try:
            numbers = table.numbers(column)
        except BadInput:
            pass  # such as years with a "c. 1900" among them: the column stays as it was typed
        else:
            if any(map(math.isfinite, numbers)):
                return [_plain(number) for number in numbers]
    return [text or None for text in texts]


def _plain(number: float) -> int | float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
