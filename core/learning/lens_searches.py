"""What a lens is taught with: judged searches, from marks, from a label an image, or from labelled pairs."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from likelens.core.arrays import Indices, Mask

LABELLED_IMAGES = 30_000
"""The most images that are drawn from a set of labels."""
_RELEVANT_A_SEARCH = 20
_IRRELEVANT_A_SEARCH = 60


@dataclass(frozen=True, eq=False)
class Judged:
    """One search and its marks, as the int64 keys of images. `query` is empty when it was no stored image."""

    query: Indices
    relevant: Indices
    irrelevant: Indices


def searches_from_labels(keys: Indices, labels: Sequence[Hashable], rng: np.random.Generator) -> list[Judged]:
    """Searches in which the images that share the query's label are relevant, and random others are not."""
    members: dict[Hashable, list[int]] = defaultdict(list)
    for place in rng.permutation(len(keys)):
        members[labels[place]].append(int(keys[place]))
    classes = [np.array(found, dtype=np.int64) for found in members.values()]
    drawn = np.concatenate([np.empty(0, np.int64), *classes])
    searches, start = [], 0
    for found in classes:
        for first in range(0, len(found) - 1, _RELEVANT_A_SEARCH // 2):
            others = len(drawn) - len(found)
            places = rng.choice(others, min(others, _IRRELEVANT_A_SEARCH), replace=False)
            irrelevant = drawn[np.where(places < start, places, places + len(found))]
            relevant = found[first + 1 : first + 1 + _RELEVANT_A_SEARCH]
            searches.append(Judged(found[first : first + 1], relevant, irrelevant))
        start += len(found)
    return searches


def searches_from_pairs(first: Indices, second: Indices, similar: Mask) -> list[Judged]:
    """A search for each first image, with its partners as the marks."""
    partners: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for one, other, alike in zip(first.tolist(), second.tolist(), similar.tolist(), strict=True):
        partners[one][0 if alike else 1].append(other)
    return [
        Judged(np.array([key], np.int64), np.array(relevant, np.int64), np.array(irrelevant, np.int64))
        for key, (relevant, irrelevant) in partners.items()
    ]
