"""What a search has learned, in a few words."""

from collections import Counter
from collections.abc import Mapping

from likelens.core.layout import EMBEDDING
from likelens.core.learning.frame import LOOK, NEIGHBOURS, SUBJECT
from likelens.core.learning.geometry import LENS

_WORDS = {
    EMBEDDING: "content",
    SUBJECT: "content",
    LENS: "the lens",
    **dict.fromkeys(("pattern", "gradients", "wavelet", "edges"), "texture"),
}


def in_words(shares: Mapping[str, float]) -> str:
    """For example "mostly colour" or "content and style", from each group's share of the distance."""
    totals: Counter[str] = Counter()
    for name, share in shares.items():
        if name not in (NEIGHBOURS, LOOK):
            word = "colour" if "colour" in name else _WORDS.get(name, name.replace("_", " "))
            totals[word] += round(1e6 * share)
    (first, most), *others = totals.most_common()
    return f"mostly {first}" if 2 * most >= totals.total() else f"{first} and {others[0][0]}"
