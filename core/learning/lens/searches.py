"""The training data of a lens: searches with marks, also made from class labels or from labelled pairs."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask

MOST_IMAGES = 32_000
"""The most marked images that one training reads, which bounds its memory."""
_MOST_LABELLED = 24_000
"""Of those, the most that labels may take, so that marks have room beside them."""
_MOST_MARKS = 500
"""Of each kind in one search."""
_LABELLED_RELEVANT = 20
_LABELLED_IRRELEVANT = 60
_LEAST_CLASS = 8
"""When labelled images must be left out, a class keeps this many before whole classes are dropped."""


@dataclass(frozen=True, eq=False)
class LabelledSearch:
    """One search and its marks, as the int64 keys of images. `query` is empty when it was no stored image."""

    query: Indices
    relevant: Indices
    irrelevant: Indices
    labelled: bool = False
    """Made from class labels: searches that no shared image links are then known to be of other classes."""

    @property
    def alike(self) -> Indices:
        return np.concatenate([self.query, self.relevant])

    @property
    def images(self) -> Indices:
        return np.concatenate([self.query, self.relevant, self.irrelevant])

    @property
    def digest(self) -> int:
        """A signed 64-bit number that stands for the query and the marks, in whatever order they came."""
        parts = (np.sort(keys).tobytes() for keys in (self.query, self.relevant, self.irrelevant))
        return digest_of(b"|".join(parts))

    def mapped(self, change: Callable[[Indices], Indices]) -> "LabelledSearch":
        return LabelledSearch(
            change(self.query), change(self.relevant), change(self.irrelevant), self.labelled
        )

    def without(self, keys: set[int]) -> "LabelledSearch":
        return self.mapped(lambda marks: _keys([key for key in marks.tolist() if key not in keys]))


def digest_of(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def usable_searches(searches: Sequence[LabelledSearch]) -> list[LabelledSearch]:
    """Keep the searches that give a labelled pair, each once, from the newest back until `MOST_IMAGES` are marked.

    An image marked both ways in one search counts as unmarked.
    """
    found: dict[int, LabelledSearch] = {}
    images: set[int] = set()
    for search in reversed(searches):
        search = _cleaned(search)
        if not len(search.alike) or len(search.images) < 2:
            continue
        new = set(search.images.tolist()) - images
        if len(images) + len(new) <= MOST_IMAGES:
            found.setdefault(search.digest, search)
            images |= new
    return list(reversed(found.values()))


def _cleaned(search: LabelledSearch) -> LabelledSearch:
    def kept(marks: Indices, others: Indices) -> Indices:
        barred = set(others.tolist())
        return _keys([key for key in dict.fromkeys(marks.tolist()) if key not in barred][-_MOST_MARKS:])

    relevant = kept(search.relevant, np.concatenate([search.query, search.irrelevant]))
    return LabelledSearch(
        kept(search.query, relevant), relevant, kept(search.irrelevant, search.alike), search.labelled
    )


def by_first_image(searches: Sequence[LabelledSearch]) -> list[list[LabelledSearch]]:
    """Group the searches with a similar pair by their query, or by their first like if they have none."""
    groups: dict[int, list[LabelledSearch]] = defaultdict(list)
    for search in searches:
        if len(search.alike) > 1:
            groups[int(search.alike[0])].append(search)
    return list(groups.values())


def searches_from_labels(
    keys: Indices, labels: Sequence[Hashable], rng: np.random.Generator
) -> list[LabelledSearch]:
    """Make searches in which images with the query's label are relevant, and random others are not.

    The searches of a class overlap, which links them. If there are too many, the large classes give up most.
    """
    members: dict[Hashable, list[int]] = defaultdict(list)
    for place in rng.permutation(len(keys)).tolist():
        members[labels[place]].append(int(keys[place]))
    classes = _within_budget([_keys(found) for found in members.values()], rng)
    drawn = np.concatenate([_keys([]), *classes])
    searches, start = [], 0
    for found in classes:
        others = len(drawn) - len(found)
        step = int(np.clip(len(found) // 4, 2, _LABELLED_RELEVANT // 2))
        for first in range(0, max(len(found) - step, min(len(found) - 1, 1)), step):
            places = rng.choice(others, min(others, _LABELLED_IRRELEVANT, 6 * step), replace=False)
            irrelevant = drawn[np.where(places < start, places, places + len(found))]
            relevant = found[first + 1 : first + 1 + 2 * step]
            searches.append(LabelledSearch(found[first : first + 1], relevant, irrelevant, labelled=True))
        start += len(found)
    return searches


def _within_budget(classes: list[Indices], rng: np.random.Generator) -> list[Indices]:
    sizes = np.array([len(found) for found in classes], dtype=np.int64)
    cap = int(sizes.max(initial=0))
    while cap > _LEAST_CLASS and np.minimum(sizes, cap).sum() > _MOST_LABELLED:
        cap = max(_LEAST_CLASS, cap * 9 // 10)
    order = rng.permutation(len(classes))
    order = order[np.argsort(sizes[order] < 2, kind="stable")]
    return [
        classes[place][:cap] for place in order[np.cumsum(np.minimum(sizes[order], cap)) <= _MOST_LABELLED]
    ]


def searches_from_pairs(first: Indices, second: Indices, similar: Mask) -> list[LabelledSearch]:
    """Turn each pair into a mark in the search of one of its images: the one that is in more pairs."""
    _, places, counts = np.unique(np.concatenate([first, second]), return_inverse=True, return_counts=True)
    swap = counts[places[len(first) :]] > counts[places[: len(first)]]
    queries, marks = np.where(swap, second, first), np.where(swap, first, second)
    partners: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for query, mark, alike in zip(queries.tolist(), marks.tolist(), similar.tolist(), strict=True):
        partners[query][0 if alike else 1].append(mark)
    return [
        LabelledSearch(_keys([key]), _keys(alike), _keys(unlike)) for key, (alike, unlike) in partners.items()
    ]


def _keys(found: Sequence[int]) -> Indices:
    return np.array(found, dtype=np.int64)
