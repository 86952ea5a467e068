"""From the scores of a picture's windows to a box, and from a box back to the windows."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from likelens.core.arrays import Matrix
from likelens.core.details.codes import Records
from likelens.core.features.windows import GRID, WINDOWS
from likelens.core.images.decode import Crop

WHOLE = Crop(0, 0, 1, 1)
_BLUR = 0.6
"""In patches. A lone patch that scores well is more likely to hold the model's notes on the whole picture."""
_LEVEL = 0.65
"""A box takes in what scores this far from the picture's background up to its best part."""
_HIGHEST_BACKGROUND = 0.3
"""A picture's median stands for its background, but only up to this share of the best: the thing may fill it."""


def boxes_of(records: Records, scores: Matrix) -> list[Crop]:
    """Box the best part of each picture, given its windows' scores, which are about 0 for unrelated ones."""
    from scipy import ndimage

    by_patch = np.take_along_axis(scores, records["owners"], axis=1).reshape(-1, GRID, GRID)
    maps = ndimage.gaussian_filter(by_patch, (0, _BLUR, _BLUR), mode="nearest")
    boxes = []
    for heat, frame in zip(maps, records["frame"], strict=True):
        background = min(np.median(heat), _HIGHEST_BACKGROUND * heat.max())
        parts, _ = ndimage.label(heat >= heat.max() - (1 - _LEVEL) * (heat.max() - background))
        patches = np.argwhere(parts == parts.flat[heat.argmax()])[:, ::-1] + 0.5
        # The rectangle with the patches' mean and variance: a stray patch widens it less than it would their bounds.
        reach = np.sqrt(3 * patches.var(axis=0) + 0.25)
        edges = ((patches.mean(axis=0) + np.array([-reach, reach])) / GRID).clip(0, 1)
        start, stop = (0.5 + (edges - 0.5) * frame).round(4)
        boxes.append(Crop(*start.tolist(), *(stop - start).round(4).tolist()))
    return boxes


def window_weights(records: Records, boxes: Sequence[Crop]) -> Matrix:
    """Weight each picture's windows by how many patches they own in its box: (pictures, windows), summing to 1."""
    given = np.array([astuple(box) for box in boxes]).reshape(-1, 2, 2)
    start, stop = (
        (((edge - 0.5) / records["frame"] + 0.5) * GRID).clip(*limits)[..., None]
        for edge, limits in ((given[:, 0], (0, GRID - 1)), (given.sum(axis=1), (1, GRID)))
    )
    covered = (np.minimum(stop, np.arange(GRID) + 1) - np.maximum(start, np.arange(GRID))).clip(1e-6, 1)
    patches = (covered[:, 1, :, None] * covered[:, 0, None]).reshape(-1, GRID**2)
    weights = np.zeros((len(records), len(WINDOWS)))
    np.add.at(weights, (np.arange(len(records))[:, None], records["owners"]), patches)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
