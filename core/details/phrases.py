"""Words as a query for regions."""

from likelens.core.words import Phrase, TextEncoder

_VAGUE_WORDS = ("an object", "a thing", "stuff", "a texture", "a photo", "a background")
_VAGUE_COSINE = -0.055
"""Their cosine with a region, less the model's midpoint. It is set low, as the best of many regions scores high."""


def for_regions(phrase: Phrase, encoder: TextEncoder) -> Phrase:
    """Take out of a phrase what it shares with any words, and keep its scores on their scale.

    An empty corner agrees with that part, and would match everything.
    """
    vague = encoder.mean_of(_VAGUE_WORDS)
    return phrase.less(vague, float(phrase.direction @ vague), encoder.midpoint + _VAGUE_COSINE)
