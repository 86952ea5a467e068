"""The product's rankers, as methods that a simulated user can search with."""

from collections.abc import Callable

import numpy as np

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.evaluation.feedback.protocol import Method, Trial
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Evidence, Ranker, learn
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING, Tuning
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.scan import Scorer, scan, top_indices


def learner(
    space: SearchSpace, rows: Matrix, background: Indices, tuning: Tuning = DEFAULT_TUNING
) -> Callable[[Indices, Indices], Ranker]:
    """Bind the default learner to prepared `rows`. `background` lists rows in random order."""
    unmarked = rows[background[:BACKGROUND_ROWS]]
    return lambda liked, disliked: learn(
        space, Evidence(rows[liked[:1]], rows[liked[1:]], rows[disliked], unmarked), tuning
    )


def boosted(space: SearchSpace, rows: Matrix, background: Indices, tuning: Tuning = DEFAULT_TUNING) -> Method:
    """Rank by the default learner, scoring every row."""
    ranker_for = learner(space, rows, background, tuning)
    return lambda liked, disliked: scan(rows, ranker_for(liked, disliked), None)[1]


def as_served(trial: Trial, page_size: int, tuning: Tuning = DEFAULT_TUNING) -> Method:
    """Rank by the default learner as the service does, for which each half is a filter.

    In a large collection a page holds the best of a shortlist, and what that misses comes on later pages.
    """
    if (prefilter := trial.prefilter) is None:
        return boosted(trial.space, trial.rows, trial.marked, tuning)
    ranker_for, (marked, scored) = learner(trial.space, trial.rows, trial.marked, tuning), trial.halves

    def rank(liked: Indices, disliked: Indices) -> Vector:
        ranker, scores = ranker_for(liked, disliked), np.full(len(trial.rows), -np.inf)
        wanted = page_size + len(liked) + len(disliked)
        found, own = prefilter.candidates(trial.rows, ranker, marked, wanted, filtered=True) or scan(
            trial.rows, ranker, marked.rows
        )
        scores[found], scores[scored.rows] = own, scan(trial.rows, ranker, scored.rows)[1]
        if listed := prefilter.candidates(trial.rows, ranker, scored, wanted, filtered=True):
            scores[listed[0][top_indices(listed[1], page_size)]] += 100
        return scores

    return rank


def on_raw_rows(
    learn_raw: Callable[[Matrix, Matrix, Matrix], Scorer], raw: Matrix, background: Indices
) -> Method:
    """Rank by a learner that takes the liked, the disliked and the background, such as the paper's."""
    unmarked = raw[background[:BACKGROUND_ROWS]]
    return lambda liked, disliked: learn_raw(raw[liked], raw[disliked], unmarked).score(raw)
