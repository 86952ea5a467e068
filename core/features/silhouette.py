"""Segmenting a figure from a plain background, and tracing its outline."""

import numpy as np
from PIL import Image
from scipy import ndimage

from likelens.core.arrays import Indices, Mask, Matrix

OUTLINE_POINTS = 128
_NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
"""Clockwise from the east, as (row, column) steps."""


def figure_of(pixels: Image.Image) -> Mask:
    """Mask the pixels that differ from the background, whether lighter, darker or only of another colour."""
    colours = np.asarray(pixels.convert("RGB"), dtype=np.int16)
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    # A tightly cropped figure can hold most of the border, but seldom the corners: they get half the weight.
    corners = colours[[0, 0, -1, -1], [0, -1, 0, -1]].repeat(len(border) // 4, axis=0)
    differences = np.abs(colours - np.median(np.concatenate([border, corners]), axis=0).astype(np.int16))
    contrast = np.maximum(np.maximum(differences[..., 0], differences[..., 1]), differences[..., 2])
    return np.asarray(contrast > _otsu_threshold(np.bincount(contrast.ravel())))


def outline_of(figure: Mask) -> Matrix:
    """Trace the outer edge of the largest component, as (OUTLINE_POINTS, 2) points at equal steps along it."""
    parts, _ = ndimage.label(np.pad(figure, 1), structure=np.ones((3, 3)))
    edge = _trace(parts == np.bincount(parts.ravel())[1:].argmax() + 1)
    # A staircase of pixels is longer than the slanted line that it draws, which would change with rotation.
    edge = ndimage.gaussian_filter1d(edge, 1.5, axis=0, mode="wrap")
    closed = np.vstack([edge, edge[:1]])
    along = np.r_[0, np.hypot(*np.diff(closed, axis=0).T).cumsum()]
    steps = np.linspace(0, along[-1], OUTLINE_POINTS, endpoint=False)
    return np.column_stack([np.interp(steps, along, axis) for axis in closed.T])


def _otsu_threshold(counts: Indices) -> float:
    """Of several levels that split the histogram equally well, take the middle one."""
    below = counts.cumsum() / counts.sum()
    moment = (counts * np.arange(len(counts))).cumsum() / counts.sum()
    spread = (moment[-1] * below - moment) ** 2 / np.maximum(below * (1 - below), 1e-12)
    return float(np.flatnonzero(spread == spread.max()).mean())


def _trace(part: Mask) -> Matrix:
    """Moore-neighbour tracing of one connected component that does not touch the border."""
    width, inside = part.shape[1], part.tobytes()
    offsets = [down * width + across for down, across in _NEIGHBOURS]
    here, heading = inside.index(1), 7
    moves: dict[tuple[int, int], None] = {}
    while True:
        turns = ((heading + turn) % 8 for turn in range(6, 14))
        onward = next((turn for turn in turns if inside[here + offsets[turn]]), None)
        if onward is None or (here, onward) in moves:
            visited = [position for position, _ in moves] or [here]
            return np.column_stack(np.divmod(visited, width)).astype(np.float64)
        moves[here, onward] = None
        here, heading = here + offsets[onward], onward
