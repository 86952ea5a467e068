"""What a search has learned, in a few words."""

from collections.abc import Mapping

from likelens.core.layout import EMBEDDING
from likelens.core.learning.space.search_space import LENS
from likelens.core.learning.space.transform import LOOK, NEIGHBOURS, SUBJECT

_GRAPHS = (NEIGHBOURS, SUBJECT, LOOK)
_WORDS = {
    EMBEDDING: "content",
    NEIGHBOURS: "content",
    SUBJECT: "content",
    LENS: "the lens",
    **dict.fromkeys(("pattern", "gradients", "wavelet", "edges"), "texture"),
}


def in_words(shares: Mapping[str, float]) -> str:
    """Describe the groups' shares, as "mostly colour" or "content and style".

    The neighbours by look count for the groups that they are made from, in proportion.
    """
    looks = {name: share for name, share in shares.items() if name not in (EMBEDDING, LENS, *_GRAPHS)}
    totals: dict[str, float] = {}
    for name, share in shares.items():
        if name in looks:
            share *= 1 + shares.get(LOOK, 0) / (sum(looks.values()) or 1)
        if name != LOOK and (name != NEIGHBOURS or EMBEDDING in shares):
            word = "colour" if "colour" in name else _WORDS.get(name, name.replace("_", " "))
            totals[word] = totals.get(word, 0) + share
    first, *others = sorted(totals, key=lambda word: -totals[word])
    return f"mostly {first}" if 2 * totals[first] >= sum(totals.values()) else f"{first} and {others[0]}"
