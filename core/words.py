"""Words as a query: a direction among the embeddings, and the scale that makes its cosines into scores.

A text's cosine with a picture that shows it is only about 0.1, so cosines are stretched to the scale of picture
scores: about 0.75 for a match, 0.6 for a look-alike, and 0.25 for an unrelated picture. The scale depends on the
model and the text, never on the collection. docs/measurements/words.md says how it was chosen.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelens.core.arrays import Vector, unit_rows

_SLOPE = 28.0
_UNRELATED = 0.045
"""How far below the midpoint a text's cosine with an unrelated picture lies."""
_AVERSION = 0.35
"""The weight of the words to steer away from, beside the wanted ones."""
_GIBBERISH = (
    "qzvrk",
    "mfoxu tjeb",
    "hgwpanc",
    "ydlik vuzs",
    "bnoqjetx",
    "xsa krufwo",
    "pvihd",
    "ujtgl cemzy",
)
_GIBBERISH_FROM, _GIBBERISH_PENALTY = 0.89, 0.4
"""Nonsense agrees a little with every picture. So a text's midpoint rises with its cosine to the mean of
`_GIBBERISH`, from a value that real words seldom reach."""


def logistic(log_odds: Vector) -> Vector:
    """Turn log-odds into scores between 0 and 1."""
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 80))))


@dataclass(frozen=True)
class TextScale:
    """A logistic curve from cosines to scores between 0 and 1."""

    midpoint: float
    slope: float = _SLOPE

    def __call__(self, cosines: Vector) -> Vector:
        return logistic(self.log_odds(cosines))

    def log_odds(self, cosines: Vector) -> Vector:
        return self.slope * (cosines - self.midpoint)


class Phrase(NamedTuple):
    """Words, ready to score embeddings of unit length, of pictures or of their regions."""

    direction: Vector
    """Of unit length."""
    scale: TextScale

    def score(self, embeddings: Vector) -> Vector:
        return self.scale(embeddings @ self.direction)


@dataclass(frozen=True)
class TextEncoder:
    """A model's text tower. Threads may share it."""

    encode: Callable[[str], Vector]
    midpoint: float
    """The model's cosine between a text and a picture that scores 0.5."""

    def __call__(self, text: str) -> Vector:
        """Embed a text, as a raw vector for the "embedding" group."""
        return self.encode(text)

    def phrase(self, wanted: Vector | None, unwanted: Vector | None = None) -> Phrase:
        """Make a query of the embedded words to look for, those to steer away from, or both."""
        if wanted is None:
            assert unwanted is not None
            return Phrase(-_unit(unwanted), TextScale(-self.midpoint))
        direction = _unit(wanted)
        excess = max(float(direction @ self._gibberish) - _GIBBERISH_FROM, 0)
        midpoint = self.midpoint + _GIBBERISH_PENALTY * excess
        if unwanted is not None:
            direction = direction - _AVERSION * _unit(unwanted)
            midpoint -= _AVERSION * (self.midpoint - _UNRELATED)
        length = float(np.linalg.norm(direction))
        return Phrase(direction / length, TextScale(midpoint / length, _SLOPE * length))

    @cached_property
    def _gibberish(self) -> Vector:
        return _unit(unit_rows(np.array([self.encode(text) for text in _GIBBERISH])).mean(axis=0))


def _unit(vector: Vector) -> Vector:
    return np.asarray(unit_rows(vector[None])[0])
