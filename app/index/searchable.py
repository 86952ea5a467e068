"""What the services need of an index, be it FAISS in this process or Qdrant."""

from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np

from likelens.app.index.filters import Filter
from likelens.app.index.local.segment import Record, Segment, parse_records
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.scan import Scorer


class Hit(NamedTuple):
    key: int
    score: float
    segment: Segment
    row: int


class Searchable(Protocol):
    """A collection, with at least the changes up to `change`."""

    @property
    def change(self) -> int: ...

    @property
    def size(self) -> int: ...

    @property
    def is_quick(self) -> bool:
        """Whether a plain search takes a millisecond or so, and waits for nothing."""

    @property
    def knows_groups(self) -> bool:
        """Whether it takes conditions `on_groups`."""

    @property
    def background(self) -> Matrix:
        """Random rows, drawn by the images' ids alone, so that every process draws the same."""

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        """Those of `keys` that exist, in the order given, and their rows."""

    def records(self, keys: Indices) -> dict[int, Record]:
        """Of those keys that exist."""

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        """The lowest `count` keys above `after` that pass, and how many pass in all."""

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        """The best `count` images that pass, or all if there are fewer. Equal scores go by key."""


class Follower(Protocol):
    @property
    def space(self) -> SearchSpace | None: ...

    @property
    def held(self) -> Searchable:
        """As it is, without catching up."""

    def view(self, change: int) -> Searchable:
        """After catching up to at least the given change."""


def records_of(hits: Iterable[Hit]) -> list[Record]:
    return parse_records(b"".join([hit.segment.text_of(hit.row, hit.row + 1) for hit in hits]))


def ranked(hits: list[Hit]) -> list[Hit]:
    """Best first, then by key. BLAS rounds a row by its place in a batch, so copies are made to tie first."""
    _sort(hits)
    near_ties = [at for at, (a, b) in enumerate(pairwise(hits)) if a.score - b.score < 1e-5]
    for at in near_ties:
        first, second = (hit.segment.rows[hit.row] for hit in hits[at : at + 2])
        if np.abs(first - second).max() <= 1e-5 * np.abs(first).max():
            hits[at + 1] = hits[at + 1]._replace(score=hits[at].score)
    if near_ties:
        _sort(hits)
    return hits


def _sort(hits: list[Hit]) -> None:
    hits.sort(key=attrgetter("key"))
    hits.sort(key=attrgetter("score"), reverse=True)
