"""The input of feedback: a search's query and marks."""

from dataclasses import dataclass

from likelens.core.arrays import Matrix, Vector

BACKGROUND_ROWS = 256
"""How many random rows of the collection the learner can use."""


@dataclass(frozen=True)
class Evidence:
    """Prepared rows, each of shape (0 or more, width)."""

    query: Matrix
    """The query's own pictures."""
    relevant: Matrix
    irrelevant: Matrix
    background: Matrix
    """Up to BACKGROUND_ROWS random rows of the collection. Needed only with marks and a lens or a direction."""
    direction: Vector | None = None
    """A raw vector for the embedding group alone: a text, or a bare embedding."""
