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
from likelens.core.keypoints.poses import Pose, fit_pose
from likelens.core.keypoints.proofs import MIN_VOTES, Proof

_MATCHES = 4
"""For each of the query's keypoints: the picture may show the thing several times."""
_CORRELATIONS = (0, 75), (0.68, 0.25)
"""The least correlation of the pixels, at this much evidence from keypoints."""
_PART_EVIDENCE, _PART_MARGIN = 25, 0.1


def verify(query: Query, record: bytes, thumbnail: Callable[[], bytes]) -> Proof | None:
    """Verify a picture, given its keypoints and a function that reads its thumbnail."""
    matches = InvertedFile.build([record]).matches(query, _MATCHES)
    (evidence,), inliers = best_poses(*matches)
    if evidence < MIN_VOTES:
        return None
    on_grid = fit_pose(matches.sources, matches.source_axes, matches.targets, matches.axes, inliers)
    picture = decode(io.BytesIO(thumbnail()), THUMBNAIL_SIDE).pixels.convert("L")
    pose, least = Pose(max(picture.size) / GRID, 0, 0) @ on_grid, float(np.interp(evidence, *_CORRELATIONS))
    if (whole := align(query.grey, picture, pose)).reaches(least):
        pose, correlation = whole.pose, whole.correlation
    elif evidence > _PART_EVIDENCE:  # perspective, or something in front, spoils the whole but not every part
        sources = matches.sources[inliers]
        part = align(query.grey, picture, pose, complex(np.median(sources.real), np.median(sources.imag)))
        if not part.reaches(least + _PART_MARGIN):
            return None
        correlation = part.correlation / 2
    else:
        return None
    start, stop = (np.reshape(pose.bounds(query.grey.size, picture.size), (2, 2)) / picture.size).round(4)
    return Proof(Crop(*start.tolist(), *(stop - start).round(4).tolist()), correlation)
