"""Snapshots: a collection's segments at one change, and which of their rows are still alive."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from likelens.app.cache import LruCache
from likelens.app.index.filters.clauses import Filter
from likelens.app.index.searchable import Hit, ranked, records_of
from likelens.app.index.segment import Record, Segment, joined
from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Ranker
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.scan import Scorer

_FAST_SCAN_FLOATS = 8_000_000
"""A search that reads no more than this counts as fast."""


@dataclass(frozen=True, eq=False)
class Part:
    """A segment as one snapshot sees it."""

    segment: Segment
    alive: Mask | None = None
    """None while no later change has replaced or removed any of the segment's images."""
    _allowed: LruCache[Allowed] = field(default_factory=lambda: LruCache(8))
    known: Vector | None = None
    """In a snapshot that is primed for one query: each row's closeness to it."""

    @cached_property
    def size(self) -> int:
        return len(self.segment) if self.alive is None else int(np.count_nonzero(self.alive))

    def find(self, keys: Indices) -> Indices:
        """Return the live row of each key, or -1."""
        rows = self.segment.find(keys)
        return rows if self.alive is None else np.where(self.alive[rows], rows, -1)

    def without(self, keys: Indices) -> "Part":
        """Return this part with the rows of these keys masked out."""
        rows = self.find(keys)
        if not (rows >= 0).any():
            return self
        alive = np.ones(len(self.segment), bool) if self.alive is None else self.alive.copy()
        alive[rows[rows >= 0]] = False
        return Part(self.segment, alive)

    def allowed(self, conditions: Filter) -> Allowed | None:
        """Return the live rows that pass a filter. None stands for all rows."""
        if (alive := self.alive) is None:
            return self.segment.passing(conditions) if conditions else None
        return self._allowed.get(
            conditions,
            lambda: Allowed(alive & self.segment.passing(conditions).mask if conditions else alive),
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An immutable `Searchable` made of segments."""

    width: int
    parts: tuple[Part, ...] = ()
    can_filter_groups = True
    _listed: LruCache[Indices] = field(default_factory=lambda: LruCache(2))

    @property
    def change(self) -> int:
        return self.parts[-1].segment.until if self.parts else 0

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @cached_property
    def is_fast(self) -> bool:
        segments = (part.segment for part in self.parts)
        looked_at = (
            8 * each.prefilter.projections.depth if each.prefilter else len(each) for each in segments
        )
        return sum(looked_at) * self.width <= _FAST_SCAN_FLOATS

    def extended(self, segment: Segment) -> "Snapshot":
        """Return a snapshot with `segment` in place of the parts that it covers."""
        outdated = np.concatenate([segment.keys, segment.removed])
        earlier = (part.without(outdated) for part in self.parts if part.segment.until <= segment.after)
        return Snapshot(self.width, (*earlier, Part(segment)))

    def followed_by(self, other: "Snapshot") -> "Snapshot":
        """Return a snapshot that adds the changes which only `other` has."""
        if other.parts and other.parts[0].segment.until > self.change:
            return other  # a first segment lists no removals
        snapshot = self
        for part in other.parts:
            if part.segment.until > snapshot.change:
                snapshot = snapshot.extended(part.segment.since(snapshot.change))
        return snapshot

    def with_tail_joined(self, most_rows: int) -> "Snapshot":
        """Return a snapshot with the latest segments joined, as long as each is not much larger than those after it."""
        count = rows = 0
        for part in reversed(self.parts):
            weight = len(part.segment) + len(part.segment.removed)
            if rows + weight > most_rows or (count and part.size > 2 * rows + 16 and 2 * part.size > weight):
                break
            count, rows = count + 1, rows + weight
        if count < 2:
            return self
        segment = joined([(part.segment, part.alive) for part in self.parts[-count:]])
        # With nothing before it, there is nothing for its removals to apply to.
        segment = segment if segment.after else replace(segment, removed=segment.removed[:0])
        return Snapshot(self.width, (*self.parts[:-count], Part(segment)))

    def primed_for(self, rankers: Sequence[Ranker]) -> list["Snapshot"]:
        """Return a snapshot for each of several single queries, and for that alone. They read the rows only once."""
        parts = [
            [replace(part, known=own) for own in part.segment.closeness_to(rankers)] for part in self.parts
        ]
        return [replace(self, parts=tuple(each[at] for each in parts)) for at in range(len(rankers))]

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        rows = np.empty((len(keys), self.width), np.float32)
        if not len(keys):
            return keys, rows
        found = np.zeros(len(keys), bool)
        for part in self.parts:
            places = part.find(keys)
            here = places >= 0
            rows[here] = part.segment.rows[places[here]]
            found |= here
        return keys[found], rows[found]

    def hits(self, keys: Indices) -> list[Hit]:
        return [
            Hit(key, 0.0, part.segment, row)
            for part in self.parts
            for key, row in zip(keys.tolist(), part.find(keys).tolist(), strict=True)
            if row >= 0
        ]

    def records(self, keys: Indices) -> dict[int, Record]:
        hits = self.hits(keys)
        return dict(zip((hit.key for hit in hits), records_of(hits), strict=True))

    @cached_property
    def background(self) -> Matrix:
        drawn: list[tuple[int, int]] = []
        for part in self.parts:
            rows = part.segment.by_sample_hash[: BACKGROUND_ROWS + len(part.segment) - part.size]
            rows = (rows if part.alive is None else rows[part.alive[rows]])[:BACKGROUND_ROWS]
            drawn += zip(
                part.segment.sample_hash[rows].tolist(), part.segment.keys[rows].tolist(), strict=True
            )
        return self.rows(np.array([key for _, key in sorted(drawn)[:BACKGROUND_ROWS]], np.int64))[1]

    def keys(self, conditions: Filter = ()) -> Indices:
        """Return the sorted keys of the images that pass."""
        found: list[Indices] = [np.empty(0, np.int64)]
        for part in self.parts:
            allowed = part.allowed(conditions)
            found.append(part.segment.keys if allowed is None else part.segment.keys[allowed.mask])
        return np.sort(np.concatenate(found), kind="stable")

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        keys = self._listed.get(conditions, lambda: self.keys(conditions))
        return keys[keys.searchsorted(after, side="right") :][:count], len(keys)

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        hits: list[Hit] = []
        for part in self.parts:
            segment = part.segment
            wanted = count + len(left_out)
            rows, scores = segment.candidates(
                scorer, part.allowed(conditions), wanted, filtered=bool(conditions), known=part.known
            )
            if len(rows) > 16 * wanted:  # or sorting them all is quicker
                contenders = scores >= np.partition(scores, -wanted)[-wanted]
                rows, scores = rows[contenders], scores[contenders]
            keys = segment.keys[rows]
            order = np.lexsort((keys, -scores))[:wanted]
            hits += map(
                Hit, keys[order].tolist(), scores[order].tolist(), repeat(segment), rows[order].tolist()
            )
        unwanted = set(left_out.tolist())
        return ranked([hit for hit in hits if hit.key not in unwanted])[:count]
