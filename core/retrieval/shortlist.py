"""Choosing which rows a learned distance scores, when there are too many to score them all."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback import Ranker
from likelens.core.learning.geometry import Geometry
from likelens.core.retrieval.sketch import Sketch, build_sketch

_ROWS_A_BATCH = 4_096


class Scorer(Protocol):
    def score(self, rows: Matrix) -> Vector: ...

    def summary(self) -> dict[str, Any]: ...


def build_sketches(rows: Matrix, geometry: Geometry, rng: np.random.Generator) -> tuple[Sketch, ...]:
    return (build_sketch(rows, slice(0, geometry.width), geometry.prior, 64, rng),)


def scan(rows: Matrix, scorer: Scorer, allowed: Mask | None) -> tuple[Indices, Vector]:
    """Every allowed row and its score."""
    chosen = np.arange(len(rows)) if allowed is None else np.flatnonzero(allowed)
    scores = np.empty(len(chosen))
    for start in range(0, len(chosen), _ROWS_A_BATCH):
        batch = chosen[start : start + _ROWS_A_BATCH]
        span = slice(batch[0], batch[-1] + 1)
        if span.stop - span.start < 2 * len(batch):  # scoring the gaps costs less than copying the rest
            scores[start : start + len(batch)] = scorer.score(rows[span])[batch - span.start]
        else:
            scores[start : start + len(batch)] = scorer.score(rows[batch])
    return chosen, scores


def shortlist(
    rows: Matrix, sketches: Sequence[Sketch], ranker: Ranker, allowed: Mask | None, size: int
) -> tuple[Indices, Vector]:
    """Up to `size` allowed rows that are likely to score best, and their scores."""
    share = 1.0 if allowed is None else np.count_nonzero(allowed) / len(rows)
    liked = np.argsort(-ranker.coefficients)[:8]
    found = sketches[0].nearest(ranker.examples[liked], size // len(liked), allowed, share)
    chosen = np.unique(found[found >= 0])
    return chosen, ranker.score(rows[chosen])
