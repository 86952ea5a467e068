"""The interface of an index, which FAISS in this process and Qdrant both implement."""

from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from likelens.app.index.filters.clauses import Filter
from likelens.app.index.segment import Record, Segment, parse_records
from likelens.core.arrays import Indices, Matrix
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.retrieval.scan import Scorer

IndexId: TypeAlias = tuple[str, str]
"""A collection's uid and the name of one of its indexes. Together they are the path of the index's folder."""


class Hit(NamedTuple):
    """A scored image, and where its row is."""

    key: int
    score: float
    segment: Segment
    row: int


class Searchable(Protocol):
    """A searchable snapshot of a collection, with at least the changes up to `change`."""

    @property
    def change(self) -> int:
        """The number of the latest change that it is sure to include."""

    @property
    def size(self) -> int:
        """The number of images."""

    @property
    def is_fast(self) -> bool:
        """Whether a plain search takes a millisecond or so, and waits for nothing."""

    @property
    def can_filter_groups(self) -> bool:
        """Whether it takes conditions `on_groups`."""

    @property
    def background(self) -> Matrix:
        """Random rows, drawn by the images' ids alone, so that every process draws the same."""

    def rows(self, keys: Indices) -> tuple[Indices, Matrix]:
        """Return those of `keys` that exist, in the order given, and their rows."""

    def records(self, keys: Indices) -> dict[int, Record]:
        """Return the record of each key that exists."""

    def hits(self, keys: Indices) -> list[Hit]:
        """Return a hit with the score 0 for each key that exists."""

    def listing(self, conditions: Filter, after: int, count: int) -> tuple[Indices, int]:
        """Return the lowest `count` keys above `after` that pass, and how many pass in all."""

    def best(self, scorer: Scorer, conditions: Filter, left_out: Indices, count: int) -> list[Hit]:
        """Return the best `count` images that pass, or all if there are fewer. Equal scores go by key."""


class Follower(Protocol):
    """An index that follows the change log."""

    @property
    def search_space(self) -> SearchSpace | None:
        """What its rows were prepared by. None for raw vectors."""

    @property
    def loaded(self) -> Searchable:
        """The latest snapshot, without catching up."""

    @property
    def memory_bytes(self) -> int:
        """What its rows take, apart from files that are mapped into memory."""

    def snapshot(self, change: int) -> Searchable:
        """Catch up to at least the given change, and return a snapshot."""


def records_of(hits: Iterable[Hit]) -> list[Record]:
    """Return each hit's id, metadata and file info."""
    return parse_records(b"".join([hit.segment.text_of(hit.row, hit.row + 1) for hit in hits]))


def ranked(hits: list[Hit]) -> list[Hit]:
    """Sort hits best first, then by key.

    BLAS rounds a row differently by its place in a batch, so copies are first given equal scores.
    """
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


def all_passing(index: Searchable, conditions: Filter) -> Indices:
    """Return the sorted keys of all images that pass a filter."""
    return index.listing(conditions, 0, index.size)[0]
