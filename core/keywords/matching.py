"""Finding the images that match keywords, and how well, by looking terms up.

The images that have every word are the matches. Only if there are none do the beginnings of words count, and only
if that finds none, some of the words. Words that the user wrote without a space between must follow each other.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from likelens.core.arrays import Indices
from likelens.core.keywords.terms import (
    LONG,
    MEDIUM,
    MOST_WORDS,
    NAME,
    PAIR,
    SHORT,
    UNSPACED,
    VALUE,
    joined,
    words_of,
)

Lookup: TypeAlias = list[list[str]]
"""An image must have a term of each list. One that ends in `*` stands for all that start so."""
Finder: TypeAlias = Callable[[Sequence[Lookup]], list[Indices]]
"""Gives the keys that each lookup finds."""

OF_ID, OF_NAME, OF_VALUE, OF_PHRASE, OF_WORDS, OF_PLURAL, OF_PREFIX, OF_PART = (
    1.0,
    0.95,
    0.9,
    0.7,
    0.55,
    0.5,
    0.45,
    0.4,
)
"""The strengths of matches. A phrase or words get up to 0.1 more in a short value; a part gets up to its own."""
_ALL_KINDS = NAME + VALUE + SHORT + MEDIUM + LONG
_SHORTEST_PREFIX = 3
_FILLER = re.compile("[a-z]{1,2}|the|and")
"""Words that make no match on their own."""
_HISSES = re.compile(r"(?:[sxzo]|[cs]h)$")


class Level(NamedTuple):
    """The images that match equally well."""

    strength: float
    keys: Indices
    """Sorted."""


def runs_of(keywords: str) -> list[list[str]]:
    """Split keywords at their spaces, and each piece into its words."""
    runs, room = [], MOST_WORDS
    for piece in keywords.split():
        if words := words_of(piece)[:room]:
            runs.append(words)
            room -= len(words)
    return runs


def match(keywords: str, find: Finder, size: int, with_that_id: Iterable[int] = ()) -> list[Level]:
    """Find the matches among `size` images, strongest first. Each image is in one level."""
    runs = runs_of(keywords)
    exact = Level(OF_ID, np.fromiter(with_that_id, np.int64))
    levels = _disjoint([exact, *_all_words(runs, find)] if runs else [exact])
    if runs and not levels:
        levels = _disjoint([Level(OF_PREFIX, find([_every(runs, _with_prefix)])[0])]) or _some_words(
            runs, find, size
        )
    return levels


def plurals(word: str) -> list[str]:
    """Guess an English word's plural, or its singular."""
    if len(word) < 3 or not (word.isascii() and word.isalpha()):
        return []
    forms = [word + "s", word + "es" if _HISSES.search(word) else "", re.sub("y$", "ies", word)]
    if word.endswith("es") and _HISSES.search(word[:-2]):
        forms.append(word[:-2])
    forms += [re.sub("(?<!s)s$", "", word), re.sub("ies$", "y", word)]
    return [form for form in forms if len(form) > 2 and form != word]


def _all_words(runs: list[list[str]], find: Finder) -> list[Level]:
    words = list(chain.from_iterable(runs))
    every, longest = _every(runs, _exactly), max(words, key=len)
    phrase = _exactly(words) if len(runs) > 1 else []
    wanted = [(OF_NAME, [[NAME + joined(words)]]), (OF_VALUE, [[VALUE + joined(words)]])]
    # The longest word tells the length of the value. These lookups hardly overlap, which matters for a common word.
    for extra, kinds in ((0.1, NAME + VALUE + SHORT if len(words) > 1 else SHORT), (0.05, MEDIUM), (0, LONG)):
        lookup = [_terms(kinds, [longest]), *(every if len(words) > 1 else [])]
        wanted.append((OF_PHRASE + extra, lookup + phrase))
        if phrase:
            wanted.append((OF_WORDS + extra, lookup))
    if other_forms := [form for run in runs if len(run) == 1 for form in plurals(run[0])]:
        wanted.append((OF_PLURAL, [_terms(_ALL_KINDS, other_forms), *_every(runs, _with_plurals)]))
    found = find([lookup for _, lookup in wanted])
    return [Level(round(strength, 2), keys) for (strength, _), keys in zip(wanted, found, strict=True)]


def _some_words(runs: list[list[str]], find: Finder, size: int) -> list[Level]:
    """Score images by their share of the parts, a rare part counting more."""
    parts = list(dict.fromkeys(tuple(part) for run in runs for part in _parts(run)))
    telling = [part for part in parts if not (len(part) == 1 and _FILLER.fullmatch(part[0]))]
    if len(parts) < 2 or not telling:
        return []
    found = find([_with_plurals(part) for part in telling])
    counts = np.array([len(keys) for keys in found])
    rarity = np.log1p(max(size, 1) / np.maximum(counts, 1))
    keys, places = np.unique(np.concatenate(found), return_inverse=True)
    hundredths = np.ceil(100 * OF_PART * np.bincount(places, rarity.repeat(counts)) / rarity.sum() - 1e-9)
    return [Level(float(each) / 100, keys[hundredths == each]) for each in np.unique(hundredths)[::-1]]


def _parts(run: list[str]) -> Iterable[Sequence[str]]:
    """Split a run into the parts that mean something alone. Those of an inventory number do not."""
    if len(run) == 1 or any(map(str.isdigit, run)):
        return [run]
    return pairwise(run) if UNSPACED.match(run[0]) else ([word] for word in run)


def _every(runs: list[list[str]], lookup_of: Callable[[Sequence[str]], Lookup]) -> Lookup:
    return [terms for run in runs for terms in lookup_of(run)]


def _exactly(run: Sequence[str]) -> Lookup:
    if len(run) == 1:
        return [_terms(_ALL_KINDS, run)]
    return [_terms(NAME + VALUE + PAIR, [joined(pair)]) for pair in pairwise(run)]


def _with_plurals(run: Sequence[str]) -> Lookup:
    return [_terms(_ALL_KINDS, [run[0], *plurals(run[0])])] if len(run) == 1 else _exactly(run)


def _with_prefix(run: Sequence[str]) -> Lookup:
    *first, last = _exactly(run)
    return [*first, [f"{term}*" for term in last] if len(joined(run)) >= _SHORTEST_PREFIX else last]


def _terms(kinds: str, words: Iterable[str]) -> list[str]:
    return [kind + word for word in words for kind in kinds]


def _disjoint(levels: list[Level]) -> list[Level]:
    """Leave each image in its strongest level, and drop the empty ones."""
    kept: list[Level] = []
    for strength, keys in sorted(levels, key=lambda level: -level.strength):
        for stronger in kept:
            keys = keys[np.isin(keys, stronger.keys, invert=True)]
        if len(keys):
            kept.append(Level(strength, np.sort(keys, kind="stable")))
    return kept
