"""Labelled folders as tasks: which pictures, which meanings of "similar", and their features."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, Vector, pack, unpack
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.protocol import Task
from likelens.core.evaluation.folders import children, find_classes, find_sets, pictures_in, read_picture
from likelens.core.features.catalogue import Extractor
from likelens.core.layout import Layout
from likelens.core.tabular.paths import match_files, read_file_table
from likelens.core.tabular.tables import Table
from likelens.core.threads import on_all_cores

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
    store = cache_dir / "evaluation" / f"{_digest(layout.space, found.folder)}.safetensors"
    known = unpack(store.read_bytes()) if store.exists() else {}
    keys = [_digest(file, file.stat().st_size, file.stat().st_mtime_ns) for file in found.files]
    missing = {key: file for key, file in zip(keys, found.files, strict=True) if key not in known}
    if missing:
        extractor = open_extractor()

        def extract(file: Path) -> Vector:
            return extractor.extract(read_picture(file, extractor.side))

        try:
            rows = on_all_cores(extract, missing.values())
            for done, (key, row) in enumerate(zip(missing, rows, strict=True)):
                known[key] = row
                progress(done / len(missing))
        finally:
            store.parent.mkdir(parents=True, exist_ok=True)
            draft = store.with_suffix(f".{os.getpid()}")
            draft.write_bytes(pack(known))
            draft.replace(store)
    return np.array([known[key] for key in keys])


def _table_in(place: Path) -> Path | None:
    return next((path for path in children(place) if path.name.lower() == "labels.csv"), None)


def _files_named(place: Path, table: Table, column: int) -> list[Path]:
    """Find each row's file. A path that leads to one as it stands may also lie outside `place`."""
    written = table.texts(column)
    files = [place / path.replace("\\", "/") for path in written]
    if lost := [row for row, file in enumerate(files) if not file.is_file()]:
        inside = list(_files_within(place))
        root = bytes(place.resolve())
        known = ((key, root, bytes(file.relative_to(place))) for key, file in enumerate(inside))
        matches = match_files(known, written)
        for row in lost:
            if not (keys := matches[written[row]]):
                raise table.fault(row, column, f"there is no file {written[row]!r}")
            if len(keys) > 1:
                raise table.fault(
                    row, column, f"{len(keys)} files fit {written[row]!r}; give more of the path"
                )
            files[row] = inside[keys[0]]
    return files


def _files_within(place: Path) -> Iterator[Path]:
    for path in children(place):
        if path.is_file():
            yield path
        elif not place.resolve().is_relative_to(path.resolve()):  # a link upwards would never end
            yield from _files_within(path)


def _from_table(place: Path, table: Table, column: int, wanted: Sequence[str]) -> Labelled:
    rows: dict[Path, int] = {}
    values = [cells[:column] + cells[column + 1 :] for cells in table.rows]
    for row, file in enumerate(_files_named(place, table, column)):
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


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr([str(part) for part in parts]).encode(), digest_size=16).hexdigest()
