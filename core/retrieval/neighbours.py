"""The nearest rows of very many rows at once.

Queries that lie together share their candidates, so one matrix product serves a whole block of them. The candidates
are the k-means lists that are near to enough of the block's queries. Exact searches for a sample set that bar.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import closeness, half_squared_norms, inliers
from likelens.core.retrieval.partition import fit_partition
from likelens.core.threads import on_all_cores

EXACT_PAIRS = 10_000**2
"""Up to this many pairs of a query and a candidate are all compared."""
_TARGET_RECALL = 0.995
_TRIALS = 300
_LIST_ROWS = 128
_VOTES = 128
"""How many of its nearest lists a query votes for."""
_BLOCK_ROWS = 256
_GATHERED_ROWS = 4_096
_MOST_DISTANCES = 1 << 24


@dataclass(frozen=True)
class Neighbours:
    """A search for each query's `k` nearest rows in the `pool`, by the distance of a search without marks."""

    space: SearchSpace
    rows: Matrix
    """Prepared rows, without any trailing columns that have no weight."""
    pool: Indices
    groups: Indices
    """A number for each row. A query gets one row of a group, and none of its own."""
    k: int

    def of(self, queries: Indices, *, exact: bool = False) -> Iterator[tuple[Indices, Indices, Matrix]]:
        """Yield blocks of queries, each with rows and distances (block, k), nearest first. Infinity pads too few."""
        if not (len(queries) and len(self.pool)):
            return
        if exact or len(queries) * len(self.pool) <= EXACT_PAIRS or len(self.pool) < 16 * _LIST_ROWS:
            blocks = _split(queries, _BLOCK_ROWS)
            yield from on_all_cores(lambda block: (block, *self._nearest(block, self.pool)), blocks, ahead=2)
            return
        rng = np.random.default_rng(0)
        lists = _Lists.fit(self.rows, self._weights, self.pool, queries, rng)
        trials = rng.choice(queries, min(_TRIALS, len(queries)), replace=False)
        least = lists.least_votes(trials, *self._nearest(trials, self.pool))

        def search(block: Indices) -> tuple[Indices, Indices, Matrix]:
            found, distances = self._nearest(block, lists.candidates(block, least))
            if (short := np.isinf(distances[:, -1])).any():
                found[short], distances[short] = self._nearest(block[short], self.pool)
            return block, found, distances

        yield from on_all_cores(search, lists.blocks, ahead=2)

    @cached_property
    def _weights(self) -> Vector:
        return self.space.prior[: self.rows.shape[1]]

    @cached_property
    def _half_norms(self) -> Vector:
        return half_squared_norms(self.rows, self._weights)

    def _nearest(self, queries: Indices, candidates: Indices) -> tuple[Indices, Matrix]:
        if not len(candidates):
            return np.zeros((len(queries), self.k), np.int64), np.full((len(queries), self.k), np.inf)
        candidates = candidates[np.argsort(self.groups[candidates], kind="stable")]
        parts = _split(queries, max(_MOST_DISTANCES // len(candidates), 16))
        found, distances = zip(*(self._best_of_groups(part, candidates) for part in parts), strict=True)
        return np.concatenate(found), np.concatenate(distances)

    def _best_of_groups(self, queries: Indices, candidates: Indices) -> tuple[Indices, Matrix]:
        """Choose among candidates that are sorted by group."""
        distances = self._distances(queries, candidates)
        groups, starts = np.unique(self.groups[candidates], return_index=True)
        places = np.broadcast_to(np.arange(len(candidates)), distances.shape)
        if len(groups) < len(candidates):
            # Floats of one sign sort as their bits do, so one minimum gives a group's distance and its place.
            packed = np.abs(distances).view(np.int32).astype(np.int64) << 32 | places
            packed = np.minimum.reduceat(packed, starts, axis=1)
            distances, places = (packed >> 32).astype(np.int32).view(np.float32), packed & 0xFFFFFFFF
        own = groups.searchsorted(self.groups[queries]).clip(max=len(groups) - 1)
        is_among = groups[own] == self.groups[queries]
        distances[is_among, own[is_among]] = np.inf
        least, chosen = faiss.kmin(distances, self.k)
        return candidates[np.take_along_axis(places, chosen, 1)], np.where(chosen < 0, np.inf, least.clip(0))

    def _distances(self, queries: Indices, candidates: Indices) -> Matrix:
        points = self.rows[queries]
        weighted, distances = (
            -2 * points * self._weights,
            np.empty((len(queries), len(candidates)), np.float32),
        )
        for start in range(0, len(candidates), _GATHERED_ROWS):
            some = candidates[start : start + _GATHERED_ROWS]
            rows, part = self.rows.take(some, axis=0), distances[:, start : start + len(some)]
            np.matmul(weighted, rows.T, out=part)
            part += 2 * self._half_norms[some]
            part += 2 * self._half_norms[queries, None]
            if self.space.lens:
                part[:] = self.space.focus(part.clip(0), points, rows)
        return distances


@dataclass(frozen=True)
class _Lists:
    """The pool in k-means lists, and the queries in blocks that each lie in one list."""

    rows: Matrix
    scale: Vector
    means: Matrix
    list_ids: Indices
    """Each row's list."""
    members: list[Indices]
    blocks: list[Indices]

    @classmethod
    def fit(
        cls, rows: Matrix, weights: Vector, pool: Indices, queries: Indices, rng: np.random.Generator
    ) -> "_Lists":
        scale, count = np.sqrt(weights), len(pool) // _LIST_ROWS
        sample = rows[np.sort(rng.choice(pool, 32 * count, replace=False))] * scale
        partition = fit_partition(sample[inliers(sample)], count)
        means, parts = np.concatenate(partition.means), _split(np.arange(len(rows)), 8_192)
        list_ids = np.concatenate(
            list(on_all_cores(lambda part: partition.list_ids(rows[part] * scale), parts))
        )

        def by_list(some: Indices) -> list[Indices]:
            ends = np.bincount(list_ids[some], minlength=len(means)).cumsum()
            return np.split(some[np.argsort(list_ids[some], kind="stable")], ends[:-1])

        blocks = [block for own in by_list(queries) for block in _split(own, _BLOCK_ROWS)]
        return cls(rows, scale, means, list_ids, by_list(pool), blocks)

    def candidates(self, block: Indices, least: float) -> Indices:
        """Return the rows of the lists that get at least so many votes from a block."""
        chosen = np.flatnonzero(self._votes(block) >= least).tolist()
        return np.concatenate([block[:0], *(self.members[each] for each in chosen)])

    def least_votes(self, trials: Indices, truth: Indices, distances: Matrix) -> float:
        """Find the most votes that may be asked of a list, if the trials are to reach their true neighbours."""
        block_of = np.empty(len(self.rows), np.int64)
        for at, block in enumerate(self.blocks):
            block_of[block] = at
        votes = on_all_cores(self._votes, [self.blocks[at] for at in block_of[trials]])
        given = np.array([own[self.list_ids[found]] for own, found in zip(votes, truth, strict=True)])
        given = given[np.isfinite(distances)]
        return float(np.quantile(given, 1 - _TARGET_RECALL, method="lower")) if len(given) else 0

    def _votes(self, block: Indices) -> Vector:
        """Sum each list's votes, by the query. A query gives its nth nearest list 1 / n²."""
        _, nearest = faiss.kmax(
            closeness(self.rows[block] * self.scale, self.means), min(_VOTES, len(self.means))
        )
        votes = np.broadcast_to(np.arange(1, nearest.shape[1] + 1) ** -2.0, nearest.shape)
        return np.bincount(nearest.ravel(), votes.ravel(), len(self.means)) / len(block)


def _split(indices: Indices, most: int) -> list[Indices]:
    return np.array_split(indices, -(-len(indices) // most)) if len(indices) else []
