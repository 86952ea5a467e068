"""Words as a query for regions."""

import numpy as np

from likelens.core.arrays import unit_rows
from likelens.core.words import Phrase, TextEncoder, TextScale

_VAGUE_WORDS = ("an object", "a thing", "stuff", "a texture", "a photo", "a background")
_VAGUE_COSINE = -0.055
"""Their cosine with a region, less the model's midpoint. It is set low, as the best of many regions scores high."""


def for_regions(phrase: Phrase, encoder: TextEncoder) -> Phrase:
    """Take out of a phrase what it shares with any words, and keep its scores on their scale.

    An empty corner agrees with that part, and would match everything.
    """
    vague = unit_rows(unit_rows(np.array([encoder(words) for words in _VAGUE_WORDS])).sum(axis=0))
    shared = float(phrase.direction @ vague)
    rest = phrase.direction - shared * vague
    length = float(np.linalg.norm(rest)) + 1e-6
    midpoint = phrase.scale.midpoint - shared * (encoder.midpoint + _VAGUE_COSINE)
    return Phrase(rest / length, TextScale(midpoint / length, phrase.scale.slope * length))
