"""Labelled folders as tasks: which pictures, which meanings of "similar", and their features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, Vector
from likelens.core.errors import BadInput
from likelens.core.evaluation.cache import cached_arrays
from likelens.core.evaluation.feedback.protocol import Task
from likelens.core.evaluation.folders import (
    children,
    files_named,
    find_classes,
    find_sets,
    pictures_in,
    read_picture,
)
from likelens.core.features.catalogue import Extractor
from likelens.core.layout import Layout
from likelens.core.tabular.paths import read_file_table
from likelens.core.tabular.tables import Table

_UNLABELLED = -1


@dataclass(frozen=True)
class Labelled:
    """A folder's pictures, and their labels for each task."""

    folder: Path
    files: tuple[Path, ...]
    labels: dict[str, Indices]
    """By the task's name: a class number for each file, or -1."""

    def sample(self, most: int, rng: np.random.Generator) -> "Labelled":
        """Keep a random `most` of the files."""
        kept = np.sort(rng.permutation(len(self.files))[:most])
        labels = {name: classes[kept] for name, classes in self.labels.items()}
        return Labelled(self.folder, tuple(self.files[index] for index in kept), labels)

    def tasks(self, raw: Matrix, layout: Layout) -> Iterator[Task]:
        """Make a task for each label, of the files that have it. `raw` has a row for each file."""
        for name, classes in self.labels.items():
            known = classes != _UNLABELLED
            yield Task(name, raw[known], layout, np.unique(classes[known], return_inverse=True)[1])


def find_labelled(folder: Path, wanted: Sequence[str] = ()) -> list[Labelled]:
    """Find the set in `folder`, or those directly inside it: each has a labels.csv, or else a folder a class.

    `wanted` holds columns, or combinations such as "object+style". Sets that have none of them are left out.
    """

    def is_set(place: Path) -> bool:
        inside = [path for path in children(place) if pictures_in(path) and not _table_in(path)]
        return bool(_table_in(place)) or len(inside) > 1

    sets, offered = [], []
    for place in find_sets(folder, is_set, "a labels.csv, or a folder of pictures for each class"):
        if file := _table_in(place):
            table, column = read_file_table(file.read_bytes(), f"{place.name}/{file.name}")
            offered += [title for at, title in enumerate(table.header) if title and at != column]
            sets.append(_from_table(place, table, column, wanted))
        elif not wanted:
            sets += [
                Labelled(place, found.files, {found.name: found.labels}) for found in find_classes(place)
            ]
    for label in wanted:
        if not any(f"{found.folder.name} by {label}" in found.labels for found in sets):
            raise BadInput(
                f"No labels.csv has the label {label!r}. The columns are: {', '.join(offered) or 'none'}."
            )
    return [found for found in sets if found.labels]


def features_of(
    found: Labelled,
    layout: Layout,
    open_extractor: Callable[[], Extractor],
    cache_dir: Path,
    progress: Progress,
) -> Matrix:
    """Extract the files' raw rows. They are cached under `cache_dir`, and reused while a file is unchanged."""

    def open_reader() -> Callable[[Path], Vector]:
        extractor = open_extractor()
        return lambda file: extractor.extract(read_picture(file, extractor.side))

    return np.array(cached_arrays(layout.space, found.folder, found.files, open_reader, cache_dir, progress))


def _table_in(place: Path) -> Path | None:
    return next((path for path in children(place) if path.name.lower() == "labels.csv"), None)


def _from_table(place: Path, table: Table, column: int, wanted: Sequence[str]) -> Labelled:
    rows: dict[Path, int] = {}
    values = [cells[:column] + cells[column + 1 :] for cells in table.rows]
    for row, file in enumerate(files_named(place, table, column)):
        if values[rows.setdefault(file, row)] != values[row]:
            raise table.fault(row, column, f"line {table.lines[rows[file]]} gives this file other labels")
    files, kept = tuple(rows), rows.values()
    table = replace(table, rows=tuple(table.rows[r] for r in kept), lines=tuple(table.lines[r] for r in kept))
    if wanted:
        columns = {label: [label] if table.find(label) is not None else label.split("+") for label in wanted}
        usable = {label: titles for label, titles in columns.items() if None not in map(table.find, titles)}
        labels = {label: _classes(table, titles) for label, titles in usable.items()}
    else:
        labels = _usual_labels(table)
    return Labelled(place, files, {f"{place.name} by {label}": classes for label, classes in labels.items()})


def _usual_labels(table: Table) -> dict[str, Indices]:
    """Take each column that sorts the pictures into classes, and the first two together if that is a finer sort."""
    labels = {}
    for title in filter(None, table.header):
        classes = _classes(table, [title])
        if 2 <= classes.max(initial=0) + 1 <= np.count_nonzero(classes != _UNLABELLED) / 2:
            labels[title] = classes
    if not labels:
        raise BadInput(
            f"{table.name} has no label column: one with two classes or more, each of several pictures."
        )
    first = list(labels)[:2]
    both = _classes(table, first)
    if all(both.max() > labels[title].max() for title in first):
        labels["+".join(first)] = both
    return labels


def _classes(table: Table, titles: Sequence[str]) -> Indices:
    numbers: dict[tuple[str, ...], int] = {}
    rows = zip(*([cell.casefold() for cell in table.texts(title)] for title in titles), strict=True)
    return np.array([numbers.setdefault(row, len(numbers)) if all(row) else _UNLABELLED for row in rows], int)
