"""A clip with the true positions of its points: pictures in `frames`, and `points.csv`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from likelens.core.arrays import Matrix
from likelens.core.errors import BadInput
from likelens.core.evaluation.folders import children, find_sets, pictures_in, read_pixels
from likelens.core.evaluation.matching.templates import RADIUS, SEARCH_RADIUS, Pixels
from likelens.core.tabular.tables import Table, read_table


@dataclass(frozen=True)
class Clip:
    """Video frames and the true positions of points in them."""

    name: str
    frames: Pixels
    """(frames, height, width, channels)."""
    points: Matrix
    """(frames, points, 2): x and y, with 0 at the centre of the first pixel."""


def find_clips(folder: Path) -> list[Path]:
    """Find the folders that hold a clip."""
    return find_sets(folder, lambda path: bool(_tables(path)), "points.csv and a folder 'frames'")


def read_clip(folder: Path, colour: bool) -> Clip:
    """Read a clip. Frames are paired with files by the number that ends their names, or else in order."""
    table = read_table(
        _tables(folder)[0].read_bytes(), f"{folder.name}/points.csv", columns=["frame", "point", "x", "y"]
    )
    numbers, points = _points(table)
    files = pictures_in(folder / "frames")
    numbered = {int(found[0]): file for file in files if (found := re.search(r"\d+$", file.stem))}
    if all(number in numbered for number in numbers):
        files = [numbered[number] for number in numbers]
    elif len(files) != len(numbers):
        raise BadInput(f"{table.name} has {len(numbers)} frames, but 'frames' holds {len(files)} pictures.")
    frames = [read_pixels(file, colour) for file in files]
    height, width = frames[0].shape[:2]
    if any(frame.shape != frames[0].shape for frame in frames) or min(height, width) <= 2 * (
        RADIUS + SEARCH_RADIUS
    ):
        raise BadInput(
            f"{folder.name}: the frames must have one size, over {2 * (RADIUS + SEARCH_RADIUS)} pixels a side."
        )
    for column, limit in (("x", width), ("y", height)):
        for row, value in enumerate(table.numbers(column)):
            if not -0.5 <= value < limit:
                raise table.fault(
                    row, column, f"{value:g} is outside the frames, which are {width} x {height}"
                )
    return Clip(folder.name, np.array(frames), points)


def _tables(folder: Path) -> list[Path]:
    return [path for path in children(folder) if path.name.lower() == "points.csv"]


def _points(table: Table) -> tuple[list[int], Matrix]:
    """The frames' numbers, and every point's position in each."""
    frames, xs, ys = (table.numbers(column, required=True) for column in ("frame", "x", "y"))
    positions: dict[tuple[int, str], tuple[float, float]] = {}
    for row, (frame, point, x, y) in enumerate(zip(frames, table.texts("point"), xs, ys, strict=True)):
        if not frame.is_integer():
            raise table.fault(row, "frame", f"{frame:g} is not a whole number")
        if (int(frame), point) in positions:
            raise table.fault(row, "point", f"point {point!r} is given twice in frame {frame:g}")
        positions[int(frame), point] = x, y
    numbers, names = sorted({frame for frame, _ in positions}), sorted({point for _, point in positions})
    if len(numbers) < 2 or len(names) < 2:
        raise BadInput(f"{table.name} needs two frames and two points at least: one to train, one to track.")
    for number in numbers:
        if missing := [name for name in names if (number, name) not in positions]:
            raise BadInput(
                f"{table.name}: frame {number} lacks point {missing[0]!r}. Give all in every frame."
            )
    return numbers, np.array([[positions[number, name] for name in names] for number in numbers])
