"""A folder of pictures with a label each, the boxes of what they show, and some of those boxes as queries."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from likelens.core.errors import BadInput
from likelens.core.evaluation.folders import children, files_named
from likelens.core.images.decode import Crop
from likelens.core.tabular.paths import read_file_table
from likelens.core.tabular.tables import Table

_BOX_COLUMNS = ("x", "y", "width", "height")


@dataclass(frozen=True)
class BoxedSet:
    """Pictures are named by their number in `files`."""

    name: str
    files: list[Path]
    labels: list[str]
    """Empty for a picture that shows none of the things."""
    boxes: dict[int, list[Crop]]
    queries: list[tuple[int, Crop]]


def read_boxed_set(folder: Path, label: str | None = None) -> BoxedSet:
    """Read labels.csv, queries.csv and, if it is there, boxes.csv. `label` is needed among several columns."""
    table, paths = _table(folder, "labels.csv")
    others = [title for at, title in enumerate(table.header) if title and at != paths]
    if label is None and len(others) != 1:
        found = f"Choose one with --label: {', '.join(others)}" if others else "It has none"
        raise BadInput(f"{table.name} needs one column of labels beside the paths. {found}.")
    column = others[0] if label is None else label
    labels: dict[Path, str] = {}
    for row, (file, cell) in enumerate(
        zip(files_named(folder, table, paths), table.texts(column), strict=True)
    ):
        name = " ".join(unicodedata.normalize("NFKC", cell).casefold().split())
        if labels.setdefault(file.resolve(), name) != name:
            raise table.fault(row, column, "an earlier line gives this file another label")

    boxes: dict[int, list[Crop]] = {}
    for number, box in _boxes(folder, "boxes.csv", labels) if _file(folder, "boxes.csv") else ():
        boxes.setdefault(number, []).append(box)
    if not (queries := _boxes(folder, "queries.csv", labels, are_queries=True)):
        raise BadInput(f"{folder.name}/queries.csv has no rows. Give it a path and a box for each search.")
    return BoxedSet(folder.name, list(labels), list(labels.values()), boxes, queries)


def _file(folder: Path, name: str) -> Path | None:
    return next((path for path in children(folder) if path.name.lower() == name and path.is_file()), None)


def _table(folder: Path, name: str) -> tuple[Table, int]:
    if (file := _file(folder, name)) is None:
        raise BadInput(
            f"{folder.name} has no {name}. It needs labels.csv, with `path` and a label, and queries.csv, with "
            "`path`, `x`, `y`, `width` and `height` in fractions."
        )
    return read_file_table(file.read_bytes(), f"{folder.name}/{file.name}")


def _boxes(
    folder: Path, name: str, labels: dict[Path, str], *, are_queries: bool = False
) -> list[tuple[int, Crop]]:
    table, paths = _table(folder, name)
    numbers, counts, boxes = {file: at for at, file in enumerate(labels)}, Counter(labels.values()), []
    columns = [table.numbers(title, required=True) for title in _BOX_COLUMNS]
    for row, file in enumerate(map(Path.resolve, files_named(folder, table, paths))):
        if file not in labels:
            raise table.fault(row, paths, "labels.csv does not list this file")
        if are_queries and (not labels[file] or counts[labels[file]] < 2):
            raise table.fault(row, paths, "a query's picture needs a label that another picture has too")
        try:
            boxes.append((numbers[file], Crop(*(column[row] for column in columns))))
        except BadInput as error:
            raise BadInput(f"{table.name}, line {table.lines[row]}: {error}") from error
    return boxes
