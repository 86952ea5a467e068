"""The windows over a model's grid of patches, each of which gives a picture one region vector."""

from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, unit_rows

GRID = 14
"""Patches a side."""
ACROSS = 5
"""Windows a side."""
_DEVIATION = 1.2
"""Of a window's bell, in patches. Soft windows rank as well as half as many again with hard edges."""

_centres = (np.arange(ACROSS) + 0.5) * GRID / ACROSS - 0.5
_bells = np.exp(-0.5 * ((np.arange(GRID) - _centres[:, None]) / _DEVIATION) ** 2)
PROFILES = np.where(_bells < 0.05, 0, _bells).astype(np.float32)
"""(ACROSS, GRID): each window's weights along one side."""
WINDOWS = np.vstack([np.ones(GRID**2, np.float32), np.kron(PROFILES, PROFILES)])
"""The weight of each patch in each window: first the whole grid, then the others row by row."""


@dataclass(frozen=True)
class Regions:
    """A picture's region vectors."""

    vectors: Matrix
    """A row for each of `WINDOWS`, as long as the model's embedding. Only their directions count."""
    owners: Indices
    """For each patch, the window that is most like it. They place a box more finely than the windows' own places."""
    frame: tuple[float, float] = (1, 1)
    """The shares of the picture's width and height that the grid covers, around its middle."""


def owners_of(patches: Matrix, windows: Matrix) -> Indices:
    """Find the window, other than the whole, that is most like each patch. Both are vectors in one space."""
    mean = patches.mean(axis=0)
    return np.asarray(1 + ((patches - mean) @ unit_rows(windows[1:] - mean).T).argmax(axis=1))
