"""Two-level k-means: a few regions, each split into the lists of an IVF index.

Assigning a point takes a comparison with each region and with that region's lists, so lists can be short.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np

from likelens.core.arrays import Indices, Matrix
from likelens.core.linalg import closeness
from likelens.core.threads import on_all_cores


@dataclass(frozen=True)
class Partition:
    """The centres of the regions and of their lists."""

    regions: Matrix
    """The mean of each region."""
    means: tuple[Matrix, ...]
    """For each region, the means of its lists. Lists are numbered through the regions in order."""

    @cached_property
    def region_of(self) -> Indices:
        """Each list's region."""
        return np.repeat(np.arange(len(self.means)), [len(means) for means in self.means])

    def list_ids(self, points: Matrix) -> Indices:
        """Assign each point to a list."""
        regions, list_ids, first = _nearest(points, self.regions), np.empty(len(points), np.int64), 0
        for region, means in enumerate(self.means):
            inside = np.flatnonzero(regions == region)
            list_ids[inside] = first + _nearest(points[inside], means)
            first += len(means)
        return list_ids


def fit_partition(sample: Matrix, lists: int) -> Partition:
    """Cluster the sample into about `lists` lists."""
    regions = _k_means(sample, math.isqrt(lists), iterations=8)
    found = _nearest(sample, regions)
    used, sizes = np.unique(found, return_counts=True)
    # Copies of one picture crowd into one region, and no number of lists would separate them.
    shares = np.clip(np.rint(sizes * lists / len(sample)), 1, 8 * len(regions)).astype(int).tolist()

    def split(region: int) -> Matrix:
        return _k_means(sample[found == used[region]], shares[region], iterations=4)

    return Partition(regions[used], tuple(on_all_cores(split, range(len(used)))))


def _k_means(points: Matrix, count: int, iterations: int) -> Matrix:
    means = faiss.Kmeans(points.shape[1], count, niter=iterations, seed=1, min_points_per_centroid=1)
    means.train(points)
    return np.asarray(means.centroids)


def _nearest(points: Matrix, means: Matrix) -> Indices:
    return np.asarray(closeness(points, means).argmax(axis=1))
