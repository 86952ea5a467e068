"""Words as a query: a direction among the embeddings, and the scale that makes its cosines into scores.

A text's cosine with a picture that shows it is only about 0.1, so cosines are stretched to the scale of picture
scores: about 0.75 for a match, 0.6 for a look-alike, and 0.25 for an unrelated picture. The scale depends on the
model and the text, never on the collection. docs/measurements/words.md says how it was chosen.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelens.core.arrays import Matrix, Vector, logistic, unit_rows

_SLOPE = 28.0
_UNRELATED = 0.045
"""How far below the midpoint a text's cosine with an unrelated picture lies."""
_AVERSION = 0.35
"""The weight of the words to steer away from, beside the wanted ones."""
_MOST_WORDS = 6
"""Of a text, the longest so many are also embedded one by one."""
NONSENSE = (
    *("qzvrk", "mfoxu tjeb", "hgwpanc", "ydlik vuzs", "bnoqjetx", "xsa krufwo", "pvihd", "ujtgl cemzy"),
    *("blarnish", "frimble tosk", "quenzor", "mubbit", "skrelp", "dwindax", "asdfgh", "oiuoiu"),
)
SENSE = ("table", "river", "yellow", "children", "Hund", "maison", "tree", "city")
_NONSENSE_PENALTY = (0.006, 0.03), (0, 0.055)
"""Nonsense agrees a little with every picture. So the midpoint rises with how much nearer a text is to the mean of
`NONSENSE` than to that of `SENSE`."""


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

    def less(self, other: Vector, weight: float, level: float) -> "Phrase":
        """Take away some of another direction. Embeddings whose cosine with that is `level` keep their scores."""
        direction = self.direction - weight * other
        length = float(np.linalg.norm(direction)) + 1e-9
        midpoint = (self.scale.midpoint - weight * level) / length
        return Phrase(direction / length, TextScale(midpoint, self.scale.slope * length))


@dataclass(frozen=True)
class TextEncoder:
    """A model's text tower. Threads may share it."""

    encode: Callable[[str], Vector]
    midpoint: float
    """The model's cosine between a text and a picture that scores 0.5."""

    def __call__(self, text: str) -> Vector:
        """Embed a text, as a raw vector for the "embedding" group."""
        return self.encode(text)

    def words(self, text: str) -> Matrix | None:
        """Embed each of a text's words alone, at unit length. None unless it has several."""
        words = list(dict.fromkeys(word for word in text.lower().split() if any(map(str.isalnum, word))))
        longest = sorted(words, key=len, reverse=True)[:_MOST_WORDS]
        return unit_rows(np.array([self.encode(word) for word in longest])) if len(words) > 1 else None

    def phrase(self, wanted: Vector | None, unwanted: Vector | None = None) -> Phrase:
        """Make a query of the embedded words to look for, those to steer away from, or both."""
        if wanted is None:
            assert unwanted is not None
            return Phrase(-unit_rows(unwanted), TextScale(-self.midpoint))
        direction = unit_rows(wanted)
        penalty = float(np.interp(direction @ self._towards_nonsense, *_NONSENSE_PENALTY))
        phrase = Phrase(direction, TextScale(self.midpoint + penalty))
        if unwanted is None:
            return phrase
        return phrase.less(unit_rows(unwanted), _AVERSION, self.midpoint - _UNRELATED)

    def mean_of(self, texts: Iterable[str]) -> Vector:
        """Give the direction that some texts share."""
        return unit_rows(unit_rows(np.array([self.encode(text) for text in texts])).sum(axis=0))

    @cached_property
    def _towards_nonsense(self) -> Vector:
        return self.mean_of(NONSENSE) - self.mean_of(SENSE)
