"""Verifying that a picture shows the very thing that a query does, and boxing it.

Keypoints give a pose, and the picture's thumbnail must then agree with the query under it. Either alone is fooled:
keypoints by repeated patterns, and pixels by simple shapes.
"""

import io
import math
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
_EVIDENCE, _CORRELATIONS, _SIGNIFICANCES = (10, 60, 140), (0.8, 0.58, 0.5), (24, 15, 12)
"""With more evidence from keypoints, less is asked of the pixels."""
_SLACK = 0.05
"""By how much the correlation may fall short in its weakest direction."""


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
    if min(found.correlation, found.weakest + _SLACK) < np.interp(
        evidence, _EVIDENCE, _CORRELATIONS
    ) or found.significance < np.interp(evidence, _EVIDENCE, _SIGNIFICANCES):
        return None
    overlap = bounds(np.linalg.inv(found.pose), (0, 0, *picture.size), query.grey.size)
    start, stop = (np.reshape(bounds(found.pose, overlap, picture.size), (2, 2)) / picture.size).round(4)
    if not all(stop > start):
        return None
    of_query = np.subtract(overlap[2:], overlap[:2]) / query.grey.size
    shared = max(of_query.prod(), (stop - start).prod())
    box = Crop(*start.tolist(), *(stop - start).round(4).tolist())
    return Proof(box, found.correlation * math.sqrt(shared))
