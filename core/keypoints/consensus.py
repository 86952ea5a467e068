"""Finding the matches that agree on one pose.

A match of two frames gives a whole similarity transform, so nothing is drawn at random, unlike in RANSAC: the best
matches are tried in turn (Philbin and others 2007).
"""

import numpy as np
from numba import njit

from likelens.core.arrays import Indices, Mask, Vector
from likelens.core.keypoints.codes import Points

_MIN_SEEDS, _MAX_SEEDS = 24, 200
"""Between these, an eighth of the matches are tried: among very many, as on a page of text, most are wrong."""
_MAX_MEMBERS = 24
_ZOOM_TOLERANCE, _PLACE_TOLERANCE, _PIXEL_TOLERANCE = 0.45, 0.2, 2.0
_AGREEMENT = 4.0
"""The evidence that agreeing with a pose adds to a match."""
_APART = 4.0
"""Keypoints that are closer than this many sigmas show the same pixels, and count for less."""


@njit(nogil=True, cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def best_poses(
    starts: Indices, sources: Points, source_axes: Points, targets: Points, axes: Points, weights: Vector
) -> tuple[Vector, Mask]:
    """Return each picture's evidence, and a mask of the matches that agree with their picture's best pose.

    The matches of picture i run from `starts[i]` to `starts[i + 1]`, best first. Sources are in the query.
    """
    evidence, agreeing = np.zeros(len(starts) - 1, np.float32), np.zeros(len(weights), np.bool_)
    members, best_members = np.empty(_MAX_MEMBERS, np.int64), np.empty(_MAX_MEMBERS, np.int64)
    for picture in range(len(evidence)):
        start, stop, best_count = starts[picture], starts[picture + 1], 0
        seeds = min(max((stop - start) // 8, _MIN_SEEDS), _MAX_SEEDS)
        for seed in range(start, min(stop, start + seeds)):
            zoom = axes[seed] * source_axes[seed].conjugate() / _squared(source_axes[seed])
            members[0], count, total = seed, 1, weights[seed]
            for other in range(start, stop):
                expected = zoom * source_axes[other]
                if _squared(axes[other] - expected) > _ZOOM_TOLERANCE**2 * _squared(expected):
                    continue
                step = targets[other] - targets[seed]
                miss = _squared(step - zoom * (sources[other] - sources[seed]))
                if miss > _PLACE_TOLERANCE**2 * _squared(step) + _PIXEL_TOLERANCE**2:
                    continue
                gap = _APART**2 * _squared(expected)
                for member in members[:count]:
                    in_query = _squared(zoom * (sources[other] - sources[member]))
                    gap = min(gap, _squared(targets[other] - targets[member]), in_query)
                if gap > 0 and count < _MAX_MEMBERS:
                    total += (weights[other] + _AGREEMENT) * np.sqrt(gap / _squared(expected)) / _APART
                    members[count] = other
                    count += 1
            if total > evidence[picture]:
                evidence[picture], best_count = total, count
                members, best_members = best_members, members
        for member in best_members[:best_count]:
            agreeing[member] = True
    return evidence, agreeing


@njit  # type: ignore[untyped-decorator]
def _squared(number: complex) -> float:
    return number.real * number.real + number.imag * number.imag
