"""Fusing keyword matches with a ranking of pictures, by adding a bonus to the score of each match."""

from collections.abc import Sequence

import numpy as np

from likelens.core.arrays import Vector
from likelens.core.keywords.matching import (
    OF_ID,
    OF_NAME,
    OF_PHRASE,
    OF_PLURAL,
    OF_PREFIX,
    OF_VALUE,
    OF_WORDS,
    Level,
)
from likelens.core.keywords.terms import is_code

BESIDE_PICTURES = 0.1
"""The weight of keywords: the bonus in standard deviations of the visual score, for each nat of a match's rarity."""
AS_THE_QUERY = 1.6
"""Their weight when they are also the text, and there is no picture. A name means nothing to the model."""
BESIDE_MARKS = 0.4
"""Their weight in such a query, or alone, once images are marked relevant. No loose match has a higher one."""
PINNED = 3.0
"""More than visual scores differ by, so that an image with this bonus comes first."""
_MOST_PINNED = 10


def bonuses(levels: Sequence[Level], keywords: str, size: int, spread: float, weight: float) -> Vector:
    """Return each level's bonus, among `size` images whose visual scores have the standard deviation `spread`.

    Keywords that identify a few images put those first. Other matches are evidence, and the rarer the stronger:
    a word that all images have adds nothing.
    """
    strengths = np.array([level.strength for level in levels])
    as_strong = np.cumsum([len(level.keys) for level in levels])
    is_complete = strengths >= OF_WORDS
    # A word is no rarer because one of its images has it in a shorter value.
    counts = np.maximum(as_strong, as_strong[is_complete].max(initial=0))
    rarity = np.log(np.maximum(size / counts, 1))
    has_digit = any(map(str.isdigit, keywords))
    is_loose = strengths < (OF_PREFIX if has_digit else OF_PLURAL)
    soft = (
        np.where(is_loose, min(weight, BESIDE_MARKS), weight)
        * spread
        * rarity
        * np.minimum(strengths / OF_WORDS, 1)
    )
    soft = np.round(soft / spread * 16) * spread / 16 if spread else soft  # each bonus costs a search

    few = min(max(size // 100, 1), _MOST_PINNED)
    identifying = [(OF_WORDS, few), (OF_PHRASE, few), (OF_NAME, _MOST_PINNED), (OF_ID, 1)]
    if has_digit:
        identifying.append((OF_VALUE, _MOST_PINNED))
    if is_code(keywords):  # which all pages of a document share
        identifying.append((OF_VALUE, size))
    pinned = max(
        np.count_nonzero(strengths >= least) * (as_strong[strengths >= least].max(initial=0) <= most)
        for least, most in identifying
    )
    return np.asarray(soft + PINNED * np.maximum(pinned - np.arange(len(levels)), 0))
