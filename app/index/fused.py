"""An index whose ranking takes keyword matches into account."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from likelens.app.index.filters.clauses import Filter, KeySet
from likelens.app.index.searchable import Hit, Searchable
from likelens.app.index.segment import Record
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.feedback.rankers import FlatRanker
from likelens.core.retrieval.scan import Scorer

_MOST_TESTED = 100_000
"""Matches are tested against a filter in batches that grow to this."""


@dataclass(frozen=True)
class Fused:
    """A `Searchable` that adds a bonus to the scores of some images."""

    index: Searchable
    bonuses: Sequence[tuple[float, Indices]]
    """Each bonus with the sorted keys that get it, the highest first. No key is there twice."""
    only_matches: bool
    """Whether the other images are left out."""
    is_fast = False

    @property
    def change(self) -> int:
        return self.index.change

    @property
    def size(self) -> int:
        return self.index.size

    @property
    def can_filter_groups(self) -> bool:
        return self.index.can_filter_groups

    @property
    def background(self) -> Matrix:
        return self.index.background

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        return self.index.rows(keys)

    def records(self, keys: Indices) -> dict[int, Record]:
        return self.index.records(keys)

    def hits(self, keys: Indices) -> list[Hit]:
        return self.index.hits(keys)

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        return self.index.listing(conditions, after, count)

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        """An image that is among the best of all is also among the best of those with its bonus, so they suffice."""
        found: list[Hit] = []
        if isinstance(scorer, FlatRanker):
            for keys in self._passing(conditions, left_out, count):
                while len(keys) and (missing := count - len(found)):
                    found += self.index.hits(keys[:missing])
                    keys = keys[missing:]
                if len(found) == count:
                    break
        else:
            found = [] if self.only_matches else self.index.best(scorer, conditions, left_out, count)
            for _, keys in self.bonuses:
                found += self.index.best(scorer, (*conditions, KeySet.of(keys)), left_out, count)
        once = list({hit.key: hit for hit in found}.values())
        added = self.bonus_of([hit.key for hit in once])
        scored = [
            hit._replace(score=hit.score + (bonus or 0)) for hit, bonus in zip(once, added, strict=True)
        ]
        return sorted(scored, key=lambda hit: (-hit.score, hit.key))[:count]

    def bonus_of(self, keys: Sequence[int]) -> list[float | None]:
        """Return each image's bonus, or None if it is no match."""
        wanted = np.array(keys, np.int64)
        found: dict[int, float] = {}
        for bonus, own in self.bonuses:
            found |= dict.fromkeys(
                wanted[own.take(own.searchsorted(wanted), mode="clip") == wanted].tolist(), bonus
            )
        return list(map(found.get, keys))

    def _passing(self, conditions: Filter, left_out: Indices, count: int) -> Iterator[Indices]:
        """Stream the matches that pass, by bonus and then by key."""
        keys = np.concatenate([np.empty(0, np.int64), *(own for _, own in self.bonuses)])
        size = 16 * count + len(left_out)
        while len(keys):
            batch, keys = np.split(keys, [min(size, _MOST_TESTED)])
            batch = batch[np.isin(batch, left_out, invert=True)]
            if conditions:
                passing, _ = self.index.listing((*conditions, KeySet.of(batch)), 0, len(batch))
                batch = batch[np.isin(batch, passing)]
            yield batch
            size *= 16
