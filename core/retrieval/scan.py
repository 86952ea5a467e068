"""Exact search: scoring every row."""

from typing import Any, Protocol

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.learning.feedback.rankers import DistanceRanker
from likelens.core.linalg import closeness, half_squared_norms
from likelens.core.threads import on_all_cores

_BATCH_ROWS = 1_024


class Scorer(Protocol):
    """What ranks rows; a higher score is better."""

    def score(self, rows: Matrix) -> Vector: ...

    def summary(self) -> dict[str, Any]: ...


def is_single_query(scorer: Scorer) -> bool:
    """Tell whether the scorer is just the default distance to one query, with no marks, text or lens concept."""
    return type(scorer) is DistanceRanker


def top_indices(scores: Vector, count: int) -> Indices:
    """Find the indices of the `count` highest scores, highest first."""
    indices = np.argpartition(scores, -count)[-count:] if len(scores) > count else np.arange(len(scores))
    return indices[np.argsort(-scores[indices], kind="stable")]


def scan(rows: Matrix, scorer: Scorer, chosen: Indices | None) -> tuple[Indices, Vector]:
    """Score the `chosen` rows, given in ascending order, or else all. Returns the rows and their scores."""
    chosen = np.arange(len(rows)) if chosen is None else chosen
    scores = np.empty(len(chosen))
    for start in range(0, len(chosen), _BATCH_ROWS):
        batch = chosen[start : start + _BATCH_ROWS]
        span = slice(batch[0], batch[-1] + 1)
        if span.stop - span.start < 1.25 * len(batch):  # scoring the gaps costs less than copying the rest
            scores[start : start + len(batch)] = scorer.score(rows[span])[batch - span.start]
        else:
            scores[start : start + len(batch)] = scorer.score(rows[batch])
    return chosen, scores


def scan_single_query(
    rows: Matrix,
    half_norms: Vector,
    ranker: Ranker,
    mask: Mask | None,
    wanted: int,
    known: Vector | None = None,
) -> tuple[Indices, Vector]:
    """Score the allowed rows that may be among the best `wanted` for a single query.

    One matrix product finds them, given the rows' `half_squared_norms`. It rounds badly, so they are scored
    again. `known` is that product's `closeness`, if it was computed for several queries at once.
    """
    weighted = ranker.examples[0] * ranker.column_weights
    scores = closeness(weighted, rows, half_norms) if known is None else known.copy()
    if mask is not None:
        scores[~mask] = -np.inf
    last = top_indices(scores, wanted)[-1]
    candidates = scores >= scores[last] - 1e-5 * (half_norms[last] + weighted @ ranker.examples[0])
    return scan(rows, ranker, np.flatnonzero(candidates if mask is None else candidates & mask))


def nearest_rows(rows: Matrix, queries: Matrix, weights: Vector, count: int) -> Indices:
    """Find each query's nearest rows by sum(weights * difference ** 2): (queries, count), unordered."""
    weighted = queries * weights

    def best_in(scores: Matrix) -> Indices:
        return np.argpartition(scores, -min(count, scores.shape[1]), axis=1)[:, -count:]

    def search_batch(start: int) -> tuple[Indices, Matrix]:
        batch = rows[start : start + 16 * _BATCH_ROWS]
        scores = closeness(weighted, batch, half_squared_norms(batch, weights))
        kept = best_in(scores)
        return start + kept, np.take_along_axis(scores, kept, axis=1)

    found, scores = zip(*on_all_cores(search_batch, range(0, len(rows), 16 * _BATCH_ROWS)), strict=True)
    return np.take_along_axis(np.hstack(found), best_in(np.hstack(scores)), axis=1)
