"""Template matching, as stereo and tracking share it: the searches, the matchers and their training pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from likelens.core.arrays import Indices, Mask, Matrix
from likelens.core.evaluation.classify import Compare
from likelens.core.measures.measure import Measure

Pixels: TypeAlias = NDArray[np.uint8]
Embed: TypeAlias = Callable[[Matrix], Matrix]

RADIUS = 2
"""A template is 5 by 5."""
SEARCH_RADIUS = 3
"""A search goes this many pixels up and down, and in tracking left and right too."""
TOLERANCE = 1
_LEVELS = np.arange(256.0)[:, None]
_EMBEDDED_AT_ONCE = 20_000


@dataclass(frozen=True)
class Searches:
    """Templates to find, each in a contiguous run of the candidates. Positions are (x, y)."""

    candidates: Pixels
    positions: Indices
    queries: Pixels
    spans: Indices
    """(queries, 2): where each query's run starts and stops."""
    truths: Matrix
    answers: Indices
    """The candidate nearest each true position."""

    def take(self, which: Indices) -> "Searches":
        parts = ("queries", "spans", "truths", "answers")
        return replace(self, **{part: getattr(self, part)[which] for part in parts})

    def hits(self, found: Indices) -> Mask:
        """Tell whether each query's candidate is within TOLERANCE of the true position, in both x and y."""
        return np.asarray((np.abs(self.positions[found] - self.truths) <= TOLERANCE).all(axis=-1))

    def runs(self) -> Iterator[tuple[slice, Indices]]:
        """Yield each distinct run in ascending order, with the queries that search it."""
        spans, at = np.unique(self.spans, axis=0, return_inverse=True)
        members = np.split(np.argsort(at.ravel(), kind="stable"), np.bincount(at.ravel()).cumsum()[:-1])
        return ((slice(start, stop), some) for (start, stop), some in zip(spans, members, strict=True))


Matcher: TypeAlias = Callable[[Searches], Indices]
"""Gives the candidate that it picks for each query."""


def templates_of(picture: Pixels) -> Pixels:
    """Cut (height, width, channels) into all whole templates: (height - 4, width - 4, 25 * channels)."""
    windows = sliding_window_view(picture, (2 * RADIUS + 1,) * 2, axis=(0, 1))
    return np.moveaxis(windows, 2, -1).reshape(*windows.shape[:2], -1)


def best_candidates(searches: Searches, compare: Compare, embed: Embed, count: int) -> Indices:
    """Find the most similar candidates, (queries, count). Runs that touch are embedded together."""
    found = np.empty((len(searches.queries), count), dtype=np.int64)
    queries, runs = embed(searches.queries.astype(float)), list(searches.runs())
    first, embedded = 0, queries[:0]
    for number, (run, members) in enumerate(runs):
        if run.stop > first + len(embedded):
            first, stop = run.start, run.stop
            for later, _ in runs[number:]:
                if later.start > stop or stop - first > _EMBEDDED_AT_ONCE:
                    break
                stop = later.stop
            embedded = embed(searches.candidates[first:stop].astype(float))
        scores = compare(embedded[run.start - first : run.stop - first], queries[members])
        found[members] = run.start + np.argpartition(-scores, count - 1, axis=1)[:, :count]
    return found


def similarity_matcher(compare: Compare, embed: Embed = np.asarray) -> Matcher:
    """Make a matcher that picks the most similar candidate."""
    return lambda searches: best_candidates(searches, compare, embed, 1)[:, 0]


def measure_matcher(measure: Measure, training: Pixels) -> Matcher:
    """Make a matcher from a measure: an elementwise one is tabulated for 256 levels, others fitted on `training`."""
    if measure.elementwise:
        table = np.ascontiguousarray(measure.fit(_LEVELS).elements(_LEVELS.T, _LEVELS))
        return lambda s: np.asarray(_least_sums(table, s.candidates, s.queries, s.spans, s.answers))
    distance = measure.fit(training.astype(float))
    return similarity_matcher(lambda candidates, queries: -distance.pairwise(candidates, queries))


@njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def _least_sums(
    table: Matrix, candidates: Pixels, queries: Pixels, spans: Indices, hints: Indices
) -> Indices:
    """The first candidate with the least sum of table[m, x], whatever the hints.

    A hint's sum only bounds the search: terms are never negative, so a sum that passes it is given up.
    """
    found = np.empty(len(queries), dtype=np.int64)
    alive, sums = np.empty(np.diff(spans).max(), dtype=np.uint64), np.empty(np.diff(spans).max())
    for query, template in enumerate(queries):
        start, stop = spans[query]
        hint, bound = min(max(hints[query], start), stop - 1), 0.0
        for element, level in enumerate(template):
            bound += table[level, candidates[hint, element]]
        count = stop - start
        alive[:count], sums[:count] = np.arange(start, stop), 0
        for element, level in enumerate(template):
            terms, levels, kept = table[level], candidates[:, element], np.uint64(0)
            for position in range(count):
                candidate = alive[position]
                total = sums[position] + terms[levels[candidate]]
                alive[kept], sums[kept] = candidate, total
                kept += np.uint64(total <= bound)
            count = np.int64(kept)
        found[query] = alive[sums[:count].argmin()]
    return found
