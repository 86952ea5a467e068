"""The baseline of local features alone: OpenCV's SIFT as RootSIFT, Lowe's ratio test and RANSAC, on every pair."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from likelens.core.arrays import Matrix, Progress
from likelens.core.evaluation.folders import read_picture
from likelens.core.threads import on_all_cores

_SIDE, _FEATURES = 480, 1500
_RATIO, _TOLERANCE = 0.8, 5.0


def sift_scores(queries: Sequence[Image.Image], files: Sequence[Path], progress: Progress) -> Matrix:
    """Count the inliers of each query in each picture."""
    described = list(map(_describe, queries))

    def count(file: Path) -> list[int]:
        picture = _describe(read_picture(file, _SIDE))
        return [_inliers(*query, *picture) for query in described]

    scores = np.empty((len(queries), len(files)))
    for number, counts in enumerate(on_all_cores(count, files)):
        scores[:, number] = counts
        progress(number / len(files))
    return scores


def _describe(pixels: Image.Image) -> tuple[Matrix, Matrix]:
    keypoints, descriptors = cv2.SIFT.create(_FEATURES).detectAndCompute(
        np.asarray(pixels.convert("L")), None
    )
    if descriptors is None:
        return np.empty((0, 2)), np.empty((0, 128))
    return np.array([each.pt for each in keypoints]), np.sqrt(
        descriptors / descriptors.sum(axis=1)[:, None].clip(1)
    )


def _inliers(sources: Matrix, wanted: Matrix, targets: Matrix, found: Matrix) -> int:
    """Count the distinct points that agree on a similarity transform."""
    if min(len(sources), len(targets)) < 2:
        return 0
    cosines, rows = wanted @ found.T, np.arange(len(wanted))
    nearest = cosines.argmax(axis=1)
    best, cosines[rows, nearest] = cosines[rows, nearest], 0
    if (is_clear := 1 - best < _RATIO**2 * (1 - cosines.max(axis=1))).sum() < 3:
        return 0
    matched = targets[nearest[is_clear]]
    _, agree = cv2.estimateAffinePartial2D(sources[is_clear], matched, ransacReprojThreshold=_TOLERANCE)
    return len({*map(tuple, matched[agree.ravel() > 0].tolist())})
