"""The loops of the inverted file, apart so that opening one does not load Numba."""

import numpy as np
from numba import njit

from likelens.core.arrays import Indices
from likelens.core.bits import ones
from likelens.core.keypoints.codes import BITS, WORDS, Entries

MAX_DISTANCE = 10
_SIGNATURE = np.uint64(2**BITS - 1)
_LONG_LIST = 16
"""A word that is this many times as common as the average is probed only by keypoints that it is nearest to."""


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def by_word(words: Indices, entries: Entries, rows: Indices) -> tuple[Indices, Entries, Indices]:
    """Sort keypoints by counting. Returns where each word starts, the entries and the rows."""
    starts = np.zeros(WORDS + 2, np.int32)
    for word in words:
        starts[word + 2] += 1
    for word in range(WORDS):
        starts[word + 2] += starts[word + 1]
    sorted_entries, sorted_rows = np.empty(len(words), np.uint64), np.empty(len(words), np.uint16)
    for at, word in enumerate(words):
        place = starts[word + 1]
        sorted_entries[place], sorted_rows[place] = entries[at], rows[at]
        starts[word + 1] += 1
    return starts[:-1], sorted_entries, sorted_rows


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def nearest_entries(
    starts: Indices, entries: Entries, words: Indices, signatures: Entries, keep: int
) -> Indices:
    """Find the `keep` nearest entries of each of a query's keypoints, by the Hamming distance of their signatures.

    A hit is a row of the keypoint, the entry, their distance, and how many other entries are as near.
    """
    hits, count = np.empty((len(words) * keep, 4), np.int32), 0
    nearest, counts = np.empty((MAX_DISTANCE + 1, keep), np.int32), np.zeros(MAX_DISTANCE + 1, np.int32)
    for source in range(len(words)):
        for probe, word in enumerate(words[source]):
            signature = signatures[source, probe]
            listed = entries[starts[word] : starts[word + 1]]
            if probe and len(listed) > _LONG_LIST * (len(entries) // WORDS + 4):
                continue
            for at in range(len(listed)):
                distance = ones((listed[at] ^ signature) & _SIGNATURE)
                if distance <= MAX_DISTANCE:
                    if counts[distance] < keep:
                        nearest[distance, counts[distance]] = starts[word] + at
                    counts[distance] += 1
        nearer = 0
        for distance in range(MAX_DISTANCE + 1):
            for at in range(min(counts[distance], keep - nearer)):
                hits[count, 0], hits[count, 1] = source, nearest[distance, at]
                hits[count, 2], hits[count, 3] = distance, nearer + counts[distance] - 1
                count += 1
            nearer += counts[distance]
            counts[distance] = 0
    return hits[:count]
