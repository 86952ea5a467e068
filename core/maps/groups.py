"""Groups of like images, cut from one tree over the landmarks.

The tree's leaves are numbered so that each branch is a run of them. A group is such a run, and every image belongs
to the leaf of its nearest landmark. So the groups of any subset follow from how many of its images each leaf has.
"""

import math
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.maps.layout import nearest

_LINKS = 15
_SMOOTHED_OVER = 10
_SMOOTHING_ROUNDS = 2


@dataclass(frozen=True)
class Tree:
    """Ward's hierarchical clustering, as the ways in which runs of leaves split in two."""

    splits: Indices
    """Shape (leaves - 1, 3): the first leaf of a branch, the first of its second half, and its end."""
    gaps: Vector
    """The squared distance between the means of the two halves."""

    def cut(self, leaves: Indices, count: int) -> Indices:
        """Return the edges of up to `count` runs that part the images with these leaves best. None is empty."""
        below = np.r_[0, np.bincount(leaves, minlength=len(self.splits) + 1).cumsum()]
        first, second = np.diff(below[self.splits], axis=1).T
        gains = self.gaps * first * second / np.maximum(first + second, 1)
        best = np.argsort(-gains, kind="stable")[: count - 1]
        edges = np.sort(self.splits[best[gains[best] > 1e-9], 1])
        return np.concatenate([[leaves.min()], edges, [leaves.max() + 1]])


def usual_count(images: int) -> int:
    """Choose how many groups give an overview of this many images."""
    return min(60, max(2, round(math.sqrt(images) / 2)))


def fit_tree(points: Matrix) -> tuple[Indices, Tree]:
    """Cluster the landmarks, and return each one's leaf and the tree.

    Each point first moves to the mean of its neighbours, which draws a subject's stragglers to its core.
    """
    from scipy.sparse import csr_matrix
    from sklearn.cluster import ward_tree

    size = len(points)
    if size < 2:
        return np.zeros(size, np.int32), Tree(np.empty((0, 3), np.int32), np.empty(0, np.float32))
    _, found = nearest(points, points, _LINKS)
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    for _ in range(_SMOOTHING_ROUNDS):
        near = found[:, : min(_SMOOTHED_OVER, 1 + size // 40)]
        points = points[near].mean(axis=1)
        points *= lengths[near].mean(axis=1) / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
    _, links = nearest(points, points, _LINKS)
    links[:, 0] = np.roll(np.arange(size), 1)  # a ring through all, so that any two branches can be joined
    graph = csr_matrix((np.ones(links.size), links.ravel(), np.arange(0, links.size + 1, links.shape[1])))
    children = ward_tree(points, connectivity=graph)[0].tolist()

    sizes = np.ones(2 * size - 1, np.int32)
    means = np.concatenate([points, points[1:]])
    for branch, pair in enumerate(children, size):
        sizes[branch] = sizes[pair].sum()
        means[branch] = sizes[pair] @ means[pair] / sizes[branch]
    starts = np.zeros_like(sizes)
    for branch, (first, second) in reversed(list(enumerate(children, size))):
        starts[first], starts[second] = starts[branch], starts[branch] + sizes[first]
    firsts, seconds = np.array(children).T
    splits = np.stack([starts[firsts], starts[seconds], starts[seconds] + sizes[seconds]], axis=1)
    return starts[:size], Tree(splits, np.square(means[firsts] - means[seconds]).sum(axis=1))


def most_typical(rows: Matrix, weights: Vector, count: int) -> Indices:
    """Return the numbers of the `count` rows nearest to the mean of all, under these column weights."""
    return np.argsort(np.square(rows - rows.mean(axis=0)) @ weights, kind="stable")[:count]
