"""Scoring every row of a large collection by a ranker of many examples, at about the cost of reading the rows."""

import numpy as np

from likelens.core.arrays import Matrix, Vector
from likelens.core.learning.feedback.learner import Ranker
from likelens.core.retrieval.scan import scan
from likelens.core.threads import on_all_cores

EXACT_ROWS = 16_384
"""Up to this many rows are all scored exactly."""
_SAMPLED_ROWS = 1_024
_LOW = 0.2
"""A score is low below this share of the way from the typical row to the best ones."""


def sweep(rows: Matrix, ranker: Ranker) -> Vector:
    """Score all rows. Of very many, those that are far from any good one get an estimate of their low score.

    The rows are ordered by the score's gradient, and scored exactly until a block of them has next to none that is not
    low. The rest follow a regression on that order.
    """
    if len(rows) <= EXACT_ROWS:
        return scan(rows, ranker, None)[1].astype(np.float32)
    sample = rows[:: len(rows) // _SAMPLED_ROWS]
    slope, typical = _gradient(ranker, sample), np.quantile(ranker.score(sample), 0.25)
    size = max(4_096, len(rows) // 64)
    starts = range(0, len(rows), size)
    along = np.concatenate(list(on_all_cores(lambda start: rows[start : start + size] @ slope, starts)))
    order, best, scores = np.argsort(-along), -np.inf, np.empty(len(rows), np.float32)
    for start in starts:
        block = order[start : start + size]
        for part, exact in on_all_cores(
            lambda part: scan(rows, ranker, np.sort(part)), np.array_split(block, 4)
        ):
            scores[part] = exact
        best = max(best, np.sort(scores[block])[-10:].mean())
        if np.mean(scores[block[len(block) // 2 :]] > typical + _LOW * (best - typical)) < 0.005:
            break
    if len(rest := order[start + size :]):
        sampled, known = scan(rows, ranker, np.sort(rest[:: 1 + len(rest) // _SAMPLED_ROWS]))
        line = np.linalg.lstsq(np.vander(along[sampled], 2), known)[0]
        scores[rest] = line[0] * along[rest] + line[1]
    return scores


def _gradient(ranker: Ranker, sample: Matrix) -> Vector:
    """Estimate the score's gradient halfway from the average row to the liked ones."""
    liked = ranker.examples[[kind != "irrelevant" for kind, _ in ranker.sources]]
    point, steps = (sample.mean(axis=0) + liked.mean(axis=0)) / 2, sample.std(axis=0) + np.float32(1e-6)
    return np.asarray(
        (ranker.score(point + np.diag(steps)) - ranker.score(point - np.diag(steps))) / steps, np.float32
    )
