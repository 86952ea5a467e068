"""Verifying that a picture shows the very thing that a query does, and boxing it.

Keypoints give a pose, and the picture's thumbnail must then agree with the query under it. Either alone is fooled:
keypoints by repeated patterns, and pixels by simple shapes.
"""

import io
from collections.abc import Callable

import numpy as np

from likelens.core.images.decode import THUMBNAIL_SIDE, Crop, decode
from likelens.core.keypoints.alignment import align
from likelens.core.keypoints.codes import GRID
from likelens.core.keypoints.consensus import best_poses
from likelens.core.keypoints.extraction import Query
from likelens.core.keypoints.inverted_file import InvertedFile
from likelens.core.keypoints.poses import bounds, fit_pose, scaling
from likelens.core.keypoints.proofs import MIN_VOTES, Proof

_MATCHES = 4
"""For each of the query's keypoints: the picture may show the thing several times."""
_CORRELATIONS = (30, 80, 140), (0.66, 0.53, 0.45)
"""The least correlation of the pixels, at this much evidence from keypoints."""


def verify(query: Query, record: bytes, thumbnail: Callable[[], bytes]) -> Proof | None:
    """Verify a picture, given its keypoints and a function that reads its thumbnail."""
    matches = InvertedFile.build([record]).matches(query, _MATCHES)
    (evidence,), inliers = best_poses(*matches)
    if evidence < MIN_VOTES:
        return None
    on_grid = fit_pose(matches.sources, matches.source_axes, matches.targets, matches.axes, inliers)
    picture = decode(io.BytesIO(thumbnail()), THUMBNAIL_SIDE).pixels.convert("L")
    zoom = max(picture.size) / GRID
    found = align(query.grey, picture, scaling(zoom, zoom) @ on_grid, matches.sources[inliers].mean())
    if not found.reaches(float(np.interp(evidence, *_CORRELATIONS))):
        return None
    overlap = bounds(np.linalg.inv(found.pose), (0, 0, *picture.size), query.grey.size)
    start, stop = (np.reshape(bounds(found.pose, overlap, picture.size), (2, 2)) / picture.size).round(4)
    if not all(stop > start):
        return None
    return Proof(Crop(*start.tolist(), *(stop - start).round(4).tolist()), found.correlation)
