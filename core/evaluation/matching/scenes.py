"""A rectified stereo pair with its true disparities, read from a folder in Middlebury's style."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix
from likelens.core.errors import BadInput
from likelens.core.evaluation.folders import children, find_sets, named, read_pixels
from likelens.core.evaluation.matching.templates import Pixels
from likelens.core.tabular.tables import read_table


@dataclass(frozen=True)
class Scene:
    """A stereo pair and its true disparities."""

    name: str
    left: Pixels
    """(height, width, channels), like `right`."""
    right: Pixels
    disparity: Matrix
    """left(x, y) matches right(x - disparity[y, x], y). NaN where that is unknown or hidden."""


def find_scenes(folder: Path) -> list[Path]:
    """Find the folders that hold a scene."""
    return find_sets(
        folder, lambda path: named(path, "left") is not None, "left.png, right.png and a disparity"
    )


def read_scene(folder: Path, colour: bool) -> Scene:
    """Read a scene. `scenes.csv`, in the folder or beside it, gives the scale of disparities stored as integers."""
    left, right = (read_pixels(_required(folder, side), colour) for side in ("left", "right"))
    file, scale, unknown = _description(folder)
    try:
        with Image.open(file, formats=("PNG", "PPM", "TIFF")) as image:
            stored = np.asarray(image if image.mode.startswith(("I", "F")) else image.convert("L"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{folder.name}/{file.name} is not a readable PNG, PFM, PGM or TIFF file.") from error
    if scale is None and stored.dtype.kind != "f":
        raise BadInput(
            f"{folder.name}/{file.name} holds whole numbers, whose scale is unknown. Put a scenes.csv in or "
            f"beside the folder, with the header 'scene,scale' and a row such as '{folder.name},4'."
        )
    mask = named(folder, "nonocc")
    visible = read_pixels(mask, False)[..., 0] == 255 if mask else np.ones(stored.shape, dtype=bool)
    if len(sizes := {f"{a.shape[1]} x {a.shape[0]}" for a in (left, right, stored, visible)}) > 1:
        raise BadInput(f"{folder.name}: its pictures must have one size, not {' and '.join(sorted(sizes))}.")
    known = visible & np.isfinite(stored) & (stored != unknown)
    return Scene(folder.name, left, right, np.where(known, stored / (scale or 1), np.nan))


def _required(folder: Path, stem: str) -> Path:
    if (found := named(folder, stem)) is None:
        raise BadInput(f"{folder.name} has no {stem}.png. A scene needs left, right and disparity pictures.")
    return found


def _description(folder: Path) -> tuple[Path, float | None, float]:
    """The file of disparities, what they were multiplied by, and the value that stands for unknown."""
    for index in (
        p for place in (folder, folder.parent) for p in children(place) if p.name.lower() == "scenes.csv"
    ):
        table = read_table(index.read_bytes(), index.name, columns=["scene", "scale"])
        rows = [row for row, name in enumerate(table.texts("scene")) if name.lower() == folder.name.lower()]
        if len(rows) > 1:
            raise table.fault(rows[1], "scene", f"{folder.name} is listed twice")
        for row in rows:
            scale = table.numbers("scale")[row]
            if not scale > 0:
                raise table.fault(row, "scale", "it must be a number above 0")
            file, unknown = (
                "" if table.find(column) is None else table.texts(column)[row]
                for column in ("disparity_file", "unknown")
            )
            try:
                blank = math.inf if "inf" in unknown.lower() else float(unknown.replace(",", ".") or 0)
            except ValueError:
                raise table.fault(row, "unknown", f"{unknown!r} is neither a number nor inf") from None
            return folder / file if file else _required(folder, "disparity"), scale, blank
    return _required(folder, "disparity"), None, 0
