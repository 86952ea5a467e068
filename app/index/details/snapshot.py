"""A collection's details at one change: its blocks, and which of their rows are still alive."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from likelens.app.cache import LruCache
from likelens.app.index.details.blocks import Block
from likelens.core.arrays import Indices, Mask, Vector
from likelens.core.details.background import Background, sampled
from likelens.core.details.codes import Records
from likelens.core.details.probe import Probe
from likelens.core.retrieval.scan import top_indices
from likelens.core.threads import on_all_cores

if TYPE_CHECKING:
    from likelens.core.keypoints.extraction import Query


@dataclass(frozen=True, eq=False)
class Part:
    """A block as one snapshot sees it."""

    block: Block
    alive: Mask
    path: Path | None = None
    """Where it is stored. None while it is only in memory."""

    @cached_property
    def rows(self) -> Indices:
        """The live rows."""
        return np.flatnonzero(self.alive)

    def without(self, keys: Indices) -> "Part":
        """Return this part with the rows of these keys masked out."""
        outdated = np.isin(self.block.keys, keys)
        return replace(self, alive=self.alive & ~outdated) if outdated.any() else self


@dataclass(frozen=True, eq=False)
class DetailSnapshot:
    """An immutable view of one part or more. An image's place is its number among all their live rows."""

    change: int
    parts: tuple[Part, ...]
    backgrounds: LruCache[Background]
    """Shared between snapshots, since most changes leave the sample as it is."""

    @cached_property
    def keys(self) -> Indices:
        """The key at each place."""
        return np.concatenate([part.block.keys[part.rows] for part in self.parts])

    @cached_property
    def background(self) -> Background:
        """The statistics of the collection's regions. It must have an image."""
        hashes = np.concatenate([part.block.hashes[part.rows] for part in self.parts])
        places = sampled(hashes)
        return self.backgrounds.get(hashes[places].tobytes(), lambda: Background(self.records(places)))

    def records(self, places: Indices) -> Records:
        """Gather the records at these places."""
        records, start = np.empty(len(places), self.parts[0].block.records.dtype), 0
        for part in self.parts:
            here = (start <= places) & (places < start + len(part.rows))
            records[here] = part.block.records[part.rows[places[here] - start]]
            start += len(part.rows)
        return records

    def find(self, keys: Indices) -> tuple[Indices, Records]:
        """Return those of `keys` that exist, in the order given, and their records."""
        places = np.flatnonzero(np.isin(self.keys, keys))
        place_of = dict(zip(self.keys[places].tolist(), places.tolist(), strict=True))
        places = np.array([place_of[key] for key in keys.tolist() if key in place_of], np.int64)
        return self.keys[places], self.records(places)

    def votes(self, query: "Query") -> Vector:
        """Weigh the keypoints that the image at each place shares with a query."""
        return np.concatenate(
            list(on_all_cores(lambda part: part.block.keypoints.votes(query)[part.rows], self.parts))
        )

    def best(self, probe: Probe, count: int, left_out: Sequence[int]) -> Records:
        """Gather the records of the `count` images that a probe scores best, other than those with some keys."""
        places = top_indices(self.screen(probe), count + len(left_out))
        return self.records(places[np.isin(self.keys[places], left_out, invert=True)][:count])

    def screen(self, probe: Probe) -> Vector:
        """Score the best region of the image at each place."""
        return np.concatenate(
            list(on_all_cores(lambda part: probe.best(part.block.records, part.rows), self.parts))
        )
