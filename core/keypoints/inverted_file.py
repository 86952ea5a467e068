"""An inverted file of keypoints, which finds the few pictures that are worth verifying."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Vector
from likelens.core.keypoints.codes import GRID, KEYPOINT, WORDS, Entries, Points, frames_of

if TYPE_CHECKING:
    from likelens.core.keypoints.extraction import Query

MAX_PICTURES = 2**16

_MIN_HITS, _PICTURES_A_HIT = 3, 6000
"""For each word that it probes, a query's keypoint keeps this many hits, and one more for so many pictures."""
_PRIOR_PICTURES, _PRIOR_RATE, _PRIOR_SLOPE = 1000, 0.004, 0.5
"""Chance hits a picture at the greatest distance, as assumed in a small file, and how they thin out with each bit."""
_CHANCE_VOTES, _SMALLEST = 18, 0.15


class Matches(NamedTuple):
    """Pairs of a query's keypoint and a stored one, best first within each row."""

    starts: Indices
    """Where each row's matches start, and the last one's end."""
    sources: Points
    source_axes: Points
    targets: Points
    axes: Points
    weights: Vector


@dataclass(frozen=True)
class InvertedFile:
    """The keypoints of up to `MAX_PICTURES` pictures, sorted by word. The arrays may be mapped files."""

    size: int
    starts: Indices
    """Where each word's entries start, and the last one's end."""
    entries: Entries
    rows: NDArray[np.uint16]

    @classmethod
    def build(cls, records: Sequence[bytes]) -> "InvertedFile":
        """Index what `extract_keypoints` gave. The rows are numbered in the order of the records."""
        keypoints = np.frombuffer(b"".join(records), KEYPOINT)
        counts = [len(record) // KEYPOINT.itemsize for record in records]
        rows = np.repeat(np.arange(len(records)).astype(np.uint16), counts)
        return cls._sorted(len(records), keypoints["word"].copy(), keypoints["entry"].copy(), rows)

    @classmethod
    def join(cls, files: Sequence["InvertedFile"]) -> "InvertedFile":
        """Make one file of several, with their rows one after another."""
        *firsts, size = np.cumsum([0, *(file.size for file in files)])
        words = [np.repeat(np.arange(WORDS, dtype=np.uint16), np.diff(file.starts)) for file in files]
        entries = np.concatenate([file.entries for file in files])
        rows = [file.rows + first.astype(np.uint16) for file, first in zip(files, firsts, strict=True)]
        return cls._sorted(int(size), np.concatenate(words), entries, np.concatenate(rows))

    @classmethod
    def _sorted(cls, size: int, words: Indices, entries: Entries, rows: Indices) -> "InvertedFile":
        from likelens.core.keypoints.scan import by_word

        if size > MAX_PICTURES:
            raise ValueError(f"An inverted file holds {MAX_PICTURES} pictures, not {size}.")
        return cls(size, *by_word(words, entries, rows))

    def votes(self, query: "Query") -> Vector:
        """Return the evidence that each row shows the query: rare matches that agree on a pose.

        What exceeds chance counts for more in a small part of a picture, which has few keypoints to match. Otherwise
        a small copy would come after every picture that shares a large part with the query.
        """
        from likelens.core.keypoints.consensus import best_poses

        matches = self.matches(query, int(query.words.shape[1] * (_MIN_HITS + self.size / _PICTURES_A_HIT)))
        votes, agreeing = best_poses(*matches)
        rows, inliers = np.flatnonzero(votes > _CHANCE_VOTES), np.flatnonzero(agreeing)
        best = inliers[np.searchsorted(inliers, matches.starts[rows])]
        zooms = np.abs(matches.axes[best] / matches.source_axes[best])
        sizes = (zooms * math.sqrt(math.prod(query.grey.size)) / GRID).clip(_SMALLEST, 1)
        votes[rows] = _CHANCE_VOTES + (votes[rows] - _CHANCE_VOTES) / sizes
        return np.asarray(votes)

    def matches(self, query: "Query", keep: int) -> Matches:
        """Match each of the query's keypoints with up to `keep` stored ones. Rare matches weigh most."""
        from likelens.core.keypoints.scan import MAX_DISTANCE, nearest_entries

        arrays = [np.asarray(array).view() for array in (self.starts, self.entries)]
        for array in arrays:
            array.flags.writeable = False  # as mapped ones are; Numba would compile for each kind
        sources, places, distances, rivals = nearest_entries(*arrays, query.words, query.signatures, keep).T
        prior = _PRIOR_PICTURES * _PRIOR_RATE * np.exp(_PRIOR_SLOPE * np.arange(-MAX_DISTANCE, 1))
        rates = (rivals + prior[distances]) / (self.size + _PRIOR_PICTURES)
        weights, rows = np.log1p(4 * _PRIOR_RATE / rates, dtype=np.float32), self.rows[places]
        order = np.lexsort(((255 - 16 * weights).astype(np.uint8), rows))
        starts = np.cumulative_sum(np.bincount(rows, minlength=self.size), include_initial=True)
        sources, targets = sources[order], frames_of(self.entries[places][order])
        return Matches(starts, query.points[sources], query.axes[sources], *targets, weights[order])
