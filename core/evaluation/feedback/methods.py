"""The product's rankers, as methods that a simulated user can search with."""

from collections.abc import Callable
from typing import Protocol

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.evaluation.feedback.protocol import Method
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Evidence, Ranker, learn
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING, Tuning
from likelens.core.learning.space.search_space import SearchSpace


class _Scorer(Protocol):
    def score(self, rows: Matrix) -> Vector: ...


def learner(
    space: SearchSpace, rows: Matrix, background: Indices, tuning: Tuning = DEFAULT_TUNING
) -> Callable[[Indices, Indices], Ranker]:
    """The default learner on prepared `rows`. `background` lists rows in random order."""
    unmarked = rows[background[:BACKGROUND_ROWS]]
    return lambda liked, disliked: learn(
        space, Evidence(rows[liked[:1]], rows[liked[1:]], rows[disliked], unmarked), tuning
    )


def boosted(space: SearchSpace, rows: Matrix, background: Indices, tuning: Tuning = DEFAULT_TUNING) -> Method:
    ranker_for = learner(space, rows, background, tuning)
    return lambda liked, disliked: ranker_for(liked, disliked).score(rows)


def on_raw_rows(
    learn_raw: Callable[[Matrix, Matrix, Matrix], _Scorer], raw: Matrix, background: Indices
) -> Method:
    """A learner that takes the liked, the disliked and the background, such as the paper's."""
    unmarked = raw[background[:BACKGROUND_ROWS]]
    return lambda liked, disliked: learn_raw(raw[liked], raw[disliked], unmarked).score(raw)
