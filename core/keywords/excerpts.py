"""Saying where an image matched keywords."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from likelens.core.keywords.folding import fold
from likelens.core.keywords.matching import plurals, runs_of
from likelens.core.keywords.terms import searched_fields, texts_in, words_of

_MOST_FIELDS = 3
_CHARACTERS = 120


def excerpts(keywords: str, id: str, metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return a piece of each of the fields that have most of the words, the best first. The id's field is `$id`."""
    forms = {word: {word, *plurals(word)} for word in chain.from_iterable(runs_of(keywords))}
    texts = [(name, text) for name, value in searched_fields(metadata) for text in texts_in(value)]
    found = []
    for name, text in [*texts, ("$id", id)]:
        words = set(words_of(text))
        exact = [word for word, own in forms.items() if not words.isdisjoint(own)]
        begun = [word for word in forms if len(word) > 1 and any(each.startswith(word) for each in words)]
        if exact or begun or text == keywords:
            found.append((exact, begun, name, text))
    found.sort(key=lambda each: (-len(each[0]), -len(each[1]), len(each[3])))
    best: dict[str, str] = {}
    shown: set[str] = set()
    for exact, begun, name, text in found:
        if not best or (set(exact + begun) - shown and len(best) < _MOST_FIELDS):
            best.setdefault(name, _around(text, max(exact or begun, key=len, default="")))
            shown.update(exact + begun)
    return best


def _around(text: str, word: str) -> str:
    """Cut a long text down to the part near a word."""
    start = max(min(fold(text).find(word[:-1] or word) - _CHARACTERS // 3, len(text) - _CHARACTERS), 0)
    return "…" * (start > 0) + text[start : start + _CHARACTERS] + "…" * (start + _CHARACTERS < len(text))
