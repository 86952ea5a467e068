"""The nearest rows of very many rows at once.

Queries that lie together share their candidates, so one matrix product serves a whole block of them. The candidates
are the rows nearest the block's mean, as many as exact searches for a sample show to be needed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import faiss
import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import closeness, half_squared_norms
from likelens.core.threads import on_all_cores

EXACT_PAIRS = 10_000**2
"""Up to this many pairs of a query and a candidate are all compared."""
_TARGET_RECALL = 0.995
_TRIALS = 384
_BLOCK_ROWS = 128
_BLOCKS_A_PASS = 16
_GATHERED_ROWS = 4_096
_MOST_DISTANCES = 1 << 24


@dataclass(frozen=True)
class Neighbours:
    """A search for each query's `k` nearest rows in the `pool`, by the distance of a search without marks."""

    space: SearchSpace
    rows: Matrix
    """Prepared rows, without any trailing columns that have no weight."""
    pool: Indices
    """Sorted."""
    groups: Indices
    """A number for each row. A query gets one row of a group, and none of its own."""
    k: int

    def of(self, queries: Indices, *, exact: bool = False) -> Iterator[tuple[Indices, Indices, Matrix]]:
        """Yield blocks of queries, each with rows and distances (block, k), nearest first. Infinity pads too few."""
        if not (len(queries) and len(self.pool)):
            return
        if exact or len(queries) * len(self.pool) <= EXACT_PAIRS or len(queries) < 4 * _BLOCK_ROWS:
            blocks = _split(queries, 2 * _BLOCK_ROWS)
            yield from on_all_cores(lambda block: (block, *self._nearest(block, self.pool)), blocks, ahead=2)
            return
        rng = np.random.default_rng(0)
        blocks = self._cluster(queries, rng)
        depth = self._calibrate(blocks, rng.choice(queries, _TRIALS, replace=False))

        def search(start: int) -> list[tuple[Indices, Indices, Matrix]]:
            some, done = blocks[start : start + _BLOCKS_A_PASS], []
            for block, near in zip(some, self._closeness(some), strict=True):
                found, distances = self._nearest(block, self.pool[np.argpartition(near, -depth)[-depth:]])
                if depth < len(self.pool) and (short := np.isinf(distances[:, -1])).any():
                    found[short], distances[short] = self._nearest(block[short], self.pool)
                done.append((block, found, distances))
            return done

        yield from chain.from_iterable(on_all_cores(search, range(0, len(blocks), _BLOCKS_A_PASS), ahead=1))

    def _cluster(self, queries: Indices, rng: np.random.Generator) -> list[Indices]:
        """Split the queries into blocks by k-means. Its first rounds see only a sample."""
        means = self.rows[rng.choice(queries, len(queries) // _BLOCK_ROWS, replace=False)]
        sample = np.sort(rng.choice(queries, len(queries) // 8, replace=False))
        for points in (sample, sample, sample, queries):
            means = np.array([self.rows[each].mean(axis=0) for each in self._assign(points, means)])
        return [block for each in self._assign(queries, means) for block in _split(each, 2 * _BLOCK_ROWS)]

    def _assign(self, points: Indices, means: Matrix) -> list[Indices]:
        """Group points by their nearest mean. A mean without any is left out."""
        weighted, halves = means * self._weights, half_squared_norms(means, self._weights)
        parts = _split(points, 1_024)
        found = on_all_cores(lambda part: closeness(self.rows[part], weighted, halves).argmax(axis=1), parts)
        nearest = np.concatenate(list(found))
        ends = np.unique(nearest, return_counts=True)[1].cumsum()
        return np.split(points[np.argsort(nearest, kind="stable")], ends[:-1])

    def _closeness(self, blocks: list[Indices]) -> Matrix:
        """Score the pool for each block, (blocks, pool), so that the row nearest its mean scores highest."""
        means = np.array([self.rows[block].mean(axis=0) for block in blocks])
        return closeness(means * self._weights, self.rows, self._half_norms).take(self.pool, axis=1)

    def _calibrate(self, blocks: list[Indices], trials: Indices) -> int:
        """Find how many candidates a block needs, if these trial queries are to reach their true neighbours."""
        block_of = np.empty(len(self.rows), np.int64)
        for at, block in enumerate(blocks):
            block_of[block] = at

        def depths(some: Indices) -> Indices:
            truth, distances = self._nearest(some, self.pool)
            near = self._closeness([blocks[at] for at in block_of[some]])
            wanted = np.take_along_axis(near, self.pool.searchsorted(truth), axis=1)
            ahead = [
                len(own) - np.sort(own).searchsorted(bars) for own, bars in zip(near, wanted, strict=True)
            ]
            return np.asarray(np.array(ahead)[np.isfinite(distances)])

        needed = np.concatenate([[1], *on_all_cores(depths, _split(trials, 2 * _BLOCKS_A_PASS))])
        return int(np.quantile(needed, _TARGET_RECALL, method="higher"))

    @cached_property
    def _weights(self) -> Vector:
        return self.space.prior[: self.rows.shape[1]]

    @cached_property
    def _half_norms(self) -> Vector:
        return half_squared_norms(self.rows, self._weights)

    def _nearest(self, queries: Indices, candidates: Indices) -> tuple[Indices, Matrix]:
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


def _split(indices: Indices, most: int) -> list[Indices]:
    return np.array_split(indices, -(-len(indices) // most)) if len(indices) else []
