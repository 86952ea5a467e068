"""Finding an experiment's pictures: one set in a folder, or a folder of sets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from likelens.core.arrays import Indices
from likelens.core.errors import BadInput
from likelens.core.images.decode import Crop, decode
from likelens.core.images.readers.table import SUFFIXES
from likelens.core.tabular.paths import match_files
from likelens.core.tabular.tables import Table

FULL_SIZE = 1 << 16
"""A side to which no picture is shrunk."""


@dataclass(frozen=True)
class LabelledImages:
    """Image files, with the class of each."""

    name: str
    files: tuple[Path, ...]
    labels: Indices


def children(folder: Path) -> list[Path]:
    """List a folder's entries that are not hidden, in natural order: 2 before 10."""

    def natural(path: Path) -> list[str]:
        return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]

    found = folder.iterdir() if folder.is_dir() else ()
    return sorted((path for path in found if not path.name.startswith((".", "__", "@"))), key=natural)


def pictures_in(folder: Path) -> list[Path]:
    """List the image files directly in a folder."""
    return list(filter(is_picture, children(folder)))


def is_picture(path: Path) -> bool:
    """Tell by its name whether a path is an image file."""
    return path.suffix.lower() in SUFFIXES - {".pdf"} and path.is_file()


def find_sets(folder: Path, is_set: Callable[[Path], bool], wanted: str) -> list[Path]:
    """Find the datasets: the folder itself if it is one, or else those directly inside it."""
    folder = folder.resolve()
    found = [folder] if is_set(folder) else [path for path in children(folder) if is_set(path)]
    if not found:
        raise BadInput(f"Neither {folder.name} nor a folder directly inside it holds {wanted}.")
    return found


def find_classes(folder: Path) -> list[LabelledImages]:
    """Find the datasets that have a folder of images for each class."""

    def by_class(directory: Path) -> list[list[Path]]:
        return [files for path in children(directory) if (files := pictures_in(path))]

    sets = []
    for directory in find_sets(
        folder, lambda path: len(by_class(path)) > 1, "a folder of pictures for each class"
    ):
        groups = by_class(directory)
        labels = np.repeat(np.arange(len(groups)), [len(files) for files in groups])
        sets.append(LabelledImages(directory.name, tuple(file for files in groups for file in files), labels))
    return sets


def read_picture(path: Path, side: int = FULL_SIZE, crop: Crop | None = None) -> Image.Image:
    """Decode an image file, naming it in any error."""
    try:
        with path.open("rb") as source:
            return decode(source, side, crop).pixels
    except (BadInput, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"{path.parent.name}/{path.name}: {cause}") from error


def read_pixels(path: Path, colour: bool) -> NDArray[np.uint8]:
    """Read (height, width, channels) at full size, with three channels or one."""
    return np.atleast_3d(np.asarray(read_picture(path).convert("RGB" if colour else "L")))


def named(folder: Path, stem: str) -> Path | None:
    """Find the file with this stem, whatever its suffix and letter case."""
    return next((path for path in children(folder) if path.stem.lower() == stem and path.is_file()), None)


def files_named(place: Path, table: Table, column: int) -> list[Path]:
    """Find each row's file. A path that leads to one as it stands may also lie outside `place`."""
    written = table.texts(column)
    files = [place / path.replace("\\", "/") for path in written]
    if lost := [row for row, file in enumerate(files) if not file.is_file()]:
        inside = list(files_within(place))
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


def files_within(place: Path) -> Iterator[Path]:
    """List the files in a folder and below it that are not hidden."""
    for path in children(place):
        if path.is_file():
            yield path
        elif not place.resolve().is_relative_to(path.resolve()):  # a link upwards would never end
            yield from files_within(path)
