"""The input of feedback: a search's query and marks."""

from dataclasses import dataclass

from likelens.core.arrays import Matrix, Vector
from likelens.core.words import TextScale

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
    """Up to BACKGROUND_ROWS random rows of the collection. Not needed for one example alone."""
    direction: Vector | None = None
    """A raw vector for the embedding group alone: a text, or a bare embedding."""
    scale: TextScale | None = None
    """Given if the direction is that of words."""
    text_weight: float = 0.5
    """The words' weight against the query's pictures: at 0 they do not count, and at 1 they alone do."""
    words: Matrix | None = None
    """Beside pictures: the embedding of each word of the text alone."""
