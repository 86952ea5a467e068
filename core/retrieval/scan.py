"""Exact search: looking at every row."""

from typing import Any, Protocol

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.linalg import closeness, half_squared_norms
from likelens.core.threads import on_all_cores

_ROWS_A_BATCH = 1_024


class Scorer(Protocol):
    def score(self, rows: Matrix) -> Vector: ...

    def summary(self) -> dict[str, Any]: ...


def is_plain(scorer: Scorer) -> bool:
    """Whether it ranks by the no-marks distance to one query."""
    return isinstance(scorer, Ranker) and scorer.sources == (("query", 0),)


def best_of(scores: Vector, count: int) -> Indices:
    """The places of the highest scores, highest first."""
    places = np.argpartition(scores, -count)[-count:] if len(scores) > count else np.arange(len(scores))
    return places[np.argsort(-scores[places], kind="stable")]


def scan(rows: Matrix, scorer: Scorer, chosen: Indices | None) -> tuple[Indices, Vector]:
    """The `chosen` rows, given in rising order, or else all; and their scores."""
    chosen = np.arange(len(rows)) if chosen is None else chosen
    scores = np.empty(len(chosen))
    for start in range(0, len(chosen), _ROWS_A_BATCH):
        batch = chosen[start : start + _ROWS_A_BATCH]
        span = slice(batch[0], batch[-1] + 1)
        if span.stop - span.start < 1.25 * len(batch):  # scoring the gaps costs less than copying the rest
            scores[start : start + len(batch)] = scorer.score(rows[span])[batch - span.start]
        else:
            scores[start : start + len(batch)] = scorer.score(rows[batch])
    return chosen, scores


def scan_plain(
    rows: Matrix, halves: Vector, ranker: Ranker, mask: Mask | None, wanted: int
) -> tuple[Indices, Vector]:
    """The allowed rows that may be among the best `wanted` of a plain search, and their scores.

    One matrix product finds them, given the rows' `half_squared_norms`. It rounds badly, so they are scored again.
    """
    pull = ranker.examples[0] * ranker.column_weights
    scores = closeness(pull, rows, halves)
    if mask is not None:
        scores[~mask] = -np.inf
    last = best_of(scores, wanted)[-1]
    contenders = scores >= scores[last] - 1e-5 * (halves[last] + pull @ ranker.examples[0])
    return scan(rows, ranker, np.flatnonzero(contenders if mask is None else contenders & mask))


def nearest_rows(rows: Matrix, queries: Matrix, weights: Vector, count: int) -> Indices:
    """Shape (queries, count): the nearest rows by sum(weights * difference ** 2), in no order."""
    pulls = queries * weights

    def best_in(scores: Matrix) -> Indices:
        return np.argpartition(scores, -min(count, scores.shape[1]), axis=1)[:, -count:]

    def look(start: int) -> tuple[Indices, Matrix]:
        batch = rows[start : start + 16 * _ROWS_A_BATCH]
        scores = closeness(pulls, batch, half_squared_norms(batch, weights))
        kept = best_in(scores)
        return start + kept, np.take_along_axis(scores, kept, axis=1)

    found, scores = zip(*on_all_cores(look, range(0, len(rows), 16 * _ROWS_A_BATCH)), strict=True)
    return np.take_along_axis(np.hstack(found), best_in(np.hstack(scores)), axis=1)
