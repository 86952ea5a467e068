"""Fusing keyword matches with a ranking of pictures, by adding a bonus to the score of each match."""

from collections.abc import Sequence

import numpy as np

from likelens.core.arrays import Vector
from likelens.core.keywords.matching import OF_ID, OF_NAME, OF_PHRASE, OF_VALUE, OF_WORDS, Level

WEIGHT = 0.4
"""The bonus in standard deviations of the visual score, for each nat of a match's rarity."""
PINNED = 3.0
"""More than visual scores differ by, so that an image with this bonus comes first."""
_MOST_PINNED = 10


def bonuses(
    levels: Sequence[Level], keywords: str, size: int, spread: float, weight: float = WEIGHT
) -> Vector:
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
    soft = weight * spread * rarity * np.minimum(strengths / OF_WORDS, 1)
    soft = np.round(soft / spread * 4) * spread / 4 if spread else soft  # each bonus costs a search

    few = min(max(size // 100, 1), _MOST_PINNED)
    identifying = [(OF_WORDS, few), (OF_PHRASE, few), (OF_NAME, _MOST_PINNED), (OF_ID, 1)]
    if any(map(str.isdigit, keywords)):
        identifying.append((OF_VALUE, _MOST_PINNED))
    pinned = max(
        np.count_nonzero(strengths >= least) * (as_strong[strengths >= least].max(initial=0) <= most)
        for least, most in identifying
    )
    return np.asarray(soft + PINNED * np.maximum(pinned - np.arange(len(levels)), 0))
