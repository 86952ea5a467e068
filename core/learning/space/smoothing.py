"""Features smoothed over the nearest-neighbour graph of a whole collection.

Images of one subject form a densely linked region of the graph, so averaging along its edges keeps what they
share and removes what is particular to each. The graph's nodes are anchors: the images themselves or, in a very
large collection, the means of small clusters of them. Any row, stored or new, takes a blend of the smoothed
vectors of its nearest anchors.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Matrix, RawRows, Vector, unit_rows
from likelens.core.learning.space.anchors import Anchors, build_anchors, inverse_lengths, quantise
from likelens.core.learning.space.keys import to_keys
from likelens.core.linalg import pca, sums_by
from likelens.core.threads import on_all_cores

MOST_ANCHORS = 100_000
WIDTH = 192
"""The number of smoothed columns."""
KEY_WIDTH = 319
"""Neighbours are found in this many dimensions. Rare subjects lie along the minor axes, so fewer lose them."""
_LINKS, _LINK_PROBES = 8, 8
"""The neighbours of each anchor in the graph, and the lists that are searched for them."""
_BLENDED, _BLEND_PROBES = 12, 3
"""The anchors that a row is placed between, and the lists that are searched for them."""
_POWER = 6
"""An edge weighs its cosine to this power."""
_DAMPING, _STEPS = 0.95, 14
_WHITENING, _MANY_DIMENSIONS = 0.4, 60
_OWN = 0.2
"""A row's own part in its blend, beside the total weight of a typical anchor's edges."""
_SAMPLE = 10_000
_BATCH_ROWS = 8192


@dataclass(frozen=True)
class Smoothing:
    """The map from prepared feature columns to smoothed columns."""

    projection: Matrix
    """Shape (feature columns, key width): to the space in which neighbours are found."""
    anchors: Anchors
    smoothed: NDArray[np.int8]
    """Shape (anchors, WIDTH), quantised."""
    fallback: Matrix
    """Shape (key width + 1, WIDTH): a row's own part in the blend, which takes over far from all anchors."""
    variances: Vector
    """Of each smoothed column."""

    def apply(self, rows: Matrix) -> Matrix:
        """Return unit rows (rows, WIDTH), each independent of the others."""
        keys = to_keys(rows, self.projection)
        cosines, nearest = self.anchors.nearest(keys, _BLENDED + 1, _BLEND_PROBES)
        # Weights fall to 0 at the first anchor left out, so a small change of a row moves it only a little.
        weights = _edge_weights(cosines[:, :-1]) - _edge_weights(cosines[:, -1:])
        weights *= self._scales[nearest[:, :-1]]
        blend = np.einsum("rl,rlc->rc", weights, self.smoothed[nearest[:, :-1]], dtype=np.float32)
        return unit_rows(blend + keys @ self.fallback)

    @cached_property
    def _scales(self) -> Vector:
        return inverse_lengths(self.smoothed)


def fit_smoothing(
    raw: RawRows, features: Callable[[Matrix], Matrix], projection: Matrix, rng: np.random.Generator
) -> Smoothing:
    """Build the graph of all the raw rows, and smooth over it. `features` gives their prepared feature columns."""
    anchors = _fit_anchors(raw, lambda rows: to_keys(features(rows), projection), rng)
    keys = anchors.vectors()
    found = on_all_cores(
        lambda batch: anchors.nearest(keys[batch], _LINKS + 1, _LINK_PROBES), _batches(len(keys))
    )
    cosines, nearest = (np.vstack(parts)[:, 1:] for parts in zip(*found, strict=True))
    weights = _edge_weights(cosines)

    smoothed = unit_rows(_diffuse(_adjacency(weights, nearest), keys))
    smoothed -= smoothed.mean(axis=0)
    sample = rng.permutation(len(keys))[:_SAMPLE]
    axes = _whitened_axes(smoothed[sample])
    smoothed = unit_rows(smoothed @ axes)
    own = _OWN * np.median(weights.sum(axis=1)) / (np.linalg.norm(keys[sample] @ axes, axis=1).mean() or 1)
    fallback = axes * np.float32(own + 1e-9)
    return Smoothing(projection, anchors, quantise(smoothed), fallback, np.square(smoothed).mean(axis=0))


def _whitened_axes(centred: Matrix) -> Matrix:
    """Return WIDTH principal axes, partly whitened.

    Among many subjects the widest axes are what whole families of them share. Among few they are the subjects
    themselves, so the whitening fades with the number of dimensions that the rows effectively fill.
    """
    variances, axes = pca(centred, WIDTH)
    variances = variances + 0.05 * variances.mean() + 1e-12
    dimensions = variances.sum() ** 2 / (variances @ variances)
    axes = axes * variances ** (-_WHITENING * min(dimensions / _MANY_DIMENSIONS, 1))
    return np.pad(axes, ((0, 0), (0, WIDTH - axes.shape[1]))).astype(np.float32)


def _fit_anchors(raw: RawRows, keys_of: Callable[[Matrix], Matrix], rng: np.random.Generator) -> Anchors:
    """Take the rows as anchors. Of too many, a random part are seeds, and each other row joins its nearest seed."""

    def read(numbers: Indices) -> Iterator[Matrix]:
        return (raw[numbers[batch]] for batch in _batches(len(numbers)))

    seeds, rest = map(np.sort, np.split(rng.permutation(len(raw)), [MOST_ANCHORS]))
    codes = on_all_cores(lambda rows: quantise(keys_of(rows)), read(seeds), ahead=1)
    anchors = build_anchors(np.vstack(list(codes)), rng)
    if not len(rest):
        return anchors

    def join(rows: Matrix) -> tuple[Indices, Matrix]:
        keys = keys_of(rows)
        joined, members = np.unique(anchors.nearest(keys, 1, probes=1)[1], return_inverse=True)
        return joined, sums_by(members.ravel(), keys, len(joined))

    sums = anchors.vectors()
    for joined, added in on_all_cores(join, read(rest), ahead=1):
        sums[joined] += added
    return build_anchors(quantise(sums), rng)


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH_ROWS) for start in range(0, count, _BATCH_ROWS))


def _edge_weights(cosines: Matrix) -> Matrix:
    return np.maximum(cosines, 0) ** _POWER


def _adjacency(weights: Matrix, nearest: Indices) -> Any:
    """Make the symmetric, degree-normalised adjacency matrix of the links."""
    from scipy import sparse

    count, links = nearest.shape
    graph = sparse.csr_array((weights.ravel(), nearest.ravel(), np.arange(count + 1) * links), (count, count))
    graph = graph.maximum(graph.T)
    scale = sparse.diags_array((graph.sum(axis=1) + 1e-9) ** -0.5)
    return (scale @ graph @ scale).astype(np.float32)


def _diffuse(adjacency: Any, values: Matrix) -> Matrix:
    """Spread each column along the edges, as personalised PageRank does."""

    def spread(columns: Matrix) -> Matrix:
        smoothed, restart = np.ascontiguousarray(columns), (1 - _DAMPING) / _DAMPING * columns
        for _ in range(_STEPS):
            smoothed = adjacency @ smoothed
            smoothed += restart
            smoothed *= _DAMPING
        return smoothed

    return np.hstack(list(on_all_cores(spread, np.array_split(values, 1 + values.shape[1] // 64, axis=1))))
