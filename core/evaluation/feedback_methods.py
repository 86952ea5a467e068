"""The product's rankers, as methods that a simulated user can search with."""

from likelens.core.arrays import Indices, Matrix, Vector
from likelens.core.evaluation.feedback_protocol import Method
from likelens.core.learning.feedback import BACKGROUND_ROWS, Evidence, learn
from likelens.core.learning.geometry import Geometry
from likelens.core.learning.tuning import DEFAULT_TUNING, Tuning


def boosted(geometry: Geometry, rows: Matrix, background: Indices, tuning: Tuning = DEFAULT_TUNING) -> Method:
    """The default learner on prepared `rows`. `background` lists rows in random order."""
    unmarked = rows[background[:BACKGROUND_ROWS]]

    def rank(liked: Indices, disliked: Indices) -> Vector:
        evidence = Evidence(rows[liked[:1]], rows[liked[1:]], rows[disliked], unmarked)
        return learn(geometry, evidence, tuning).score(rows)

    return rank
