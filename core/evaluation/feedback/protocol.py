"""A simulated user, who marks pages of results by their labels, and how the rankings are scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.layout import Layout
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.linalg import closeness, half_squared_norms
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.prefilter import EXACT_ROWS, Prefilter, build_prefilter
from likelens.core.retrieval.scan import top_indices

LARGE_CLASS = 24
"""Queries come from classes of at least this many images, where there are two such classes."""

Method: TypeAlias = Callable[[Indices, Indices], Vector]
"""Given the liked rows (the query first) and the disliked rows, scores every row of the task."""


@dataclass(frozen=True)
class Task:
    """Images, and one meaning of "similar": having the same label."""

    name: str
    raw: Matrix
    layout: Layout
    labels: Indices
    """A class number from 0 for each row."""
    queried: Indices | None = None
    """The classes that queries are drawn from; by default, all."""

    def with_rare_classes(self, classes: Indices, size: int, rng: np.random.Generator) -> "Task":
        """Cut `classes` down to `size` images each, and draw the queries from them."""
        kept = np.ones(len(self.labels), bool)
        for label in classes:
            kept[rng.permutation(np.flatnonzero(self.labels == label))[size:]] = False
        return Task(f"{self.name}, rare", self.raw[kept], self.layout, self.labels[kept], classes)


@dataclass(frozen=True)
class Marking:
    """How the simulated user behaves."""

    pages: int = 3
    page_size: int = 20
    likes_only: bool = False
    wrong: float = 0.0
    """The chance that a mark is the opposite of what the labels say."""


@dataclass(frozen=True)
class Page:
    """A search after some pages."""

    liked: Indices
    """The query first."""
    disliked: Indices
    scores: Vector
    """Of every row of the task."""


@dataclass(frozen=True)
class Trial:
    """A task cut in two, and the queries on which every method is tried."""

    task: Task
    marked: Indices
    scored: Indices
    queries: Indices
    space: SearchSpace
    rows: Matrix
    """The task's rows, prepared."""
    seed: int

    @cached_property
    def prefilter(self) -> Prefilter | None:
        """The index that the service would shortlist from, if it would build one."""
        is_large = len(self.rows) > EXACT_ROWS
        return build_prefilter(self.rows, self.space, np.random.default_rng(0)) if is_large else None

    @cached_property
    def halves(self) -> tuple[Allowed, Allowed]:
        """The marked and the scored half, as filters."""
        is_marked = np.isin(np.arange(len(self.rows)), self.marked)
        return Allowed(is_marked), Allowed(~is_marked)

    def unmarked(self, query: int) -> Vector:
        """Score every row by the product's distance before any marks."""
        return closeness(self.rows[query] * self.space.prior, self.rows, self._half_norms)

    @cached_property
    def _half_norms(self) -> Vector:
        return half_squared_norms(self.rows, self.space.prior)

    def first_page_precision(self, method: Method, page_size: int) -> Vector:
        """Find, for each query, the relevant share of the scored half's first page before any marks."""
        labels, rankings = self.task.labels, (method(query, query[:0]) for query in self.queries[:, None])
        pages = [self.scored[top_indices(scores[self.scored], page_size)] for scores in rankings]
        return np.asarray((labels[pages] == labels[self.queries, None]).mean(axis=1))

    def precision(self, query: int, scores: Vector) -> float:
        """Compute the average precision of a ranking in the scored half."""
        labels = self.task.labels
        return average_precision(scores[self.scored], labels[self.scored] == labels[query])

    def precisions(self, method: Method, marking: Marking) -> Matrix:
        """Find the average precisions (queries, pages + 1). Every method meets the same wrong marks."""
        rng, labels = np.random.default_rng(self.seed), self.task.labels
        return np.array(
            [
                [
                    self.precision(query, page.scores)
                    for page in simulate(method, labels, self.marked, query, marking, rng)
                ]
                for query in self.queries.tolist()
            ]
        )


def make_trial(task: Task, queries: int, seed: int) -> Trial:
    """Split a task and draw its queries. As in the service, the transform sees all rows and no label."""
    rng = np.random.default_rng(seed)
    marked, scored = split_halves(len(task.raw), rng)
    try:
        pool = marked if task.queried is None else marked[np.isin(task.labels[marked], task.queried)]
        drawn = draw_queries(task.labels, pool, queries, rng)
    except BadInput as error:
        raise BadInput(f"{task.name}: {error}") from error
    space = SearchSpace(fit_transform(task.raw, task.layout, rng))
    return Trial(task, marked, scored, drawn, space, space.prepare(task.raw), seed)


def split_halves(count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Split rows into half A, which is searched and marked, and half B, which is scored; in random order."""
    order = rng.permutation(count)
    return order[: count // 2], order[count // 2 :]


def draw_queries(labels: Indices, pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw up to `count` different rows of `pool`, spread evenly over the large classes.

    A class is drawn only if it also has a row outside the pool.
    """
    sizes = np.bincount(labels)
    inside = np.bincount(labels[pool], minlength=len(sizes))
    usable = (inside > 0) & (inside < sizes)
    if len(sizes) < 2 or not usable.any():
        raise BadInput(
            f"{len(labels)} images in {len(sizes)} classes are too few to measure feedback. "
            f"Use two classes or more, best of {LARGE_CLASS} images or more each."
        )
    if np.count_nonzero(usable & (sizes >= LARGE_CLASS)) >= 2:
        usable &= sizes >= LARGE_CLASS
    rows = rng.permutation(pool[usable[labels[pool]]])
    rows = rows[np.argsort(rng.permutation(len(sizes))[labels[rows]], kind="stable")]
    starts = np.flatnonzero(np.diff(labels[rows], prepend=-1))
    turn = np.arange(len(rows)) - np.repeat(starts, np.diff(starts, append=len(rows)))
    return rows[np.argsort(turn, kind="stable")[:count]]


def simulate(
    method: Method, labels: Indices, pool: Indices, query: int, marking: Marking, rng: np.random.Generator
) -> Iterator[Page]:
    """Yield the search before any marks, then after each page of the best rows of `pool` not yet shown."""
    approved = (labels == labels[query]) ^ (rng.random(len(labels)) < marking.wrong)
    liked, disliked, unseen = np.array([query]), pool[:0], pool[pool != query]
    scores = method(liked, disliked)
    yield Page(liked, disliked, scores)
    for _ in range(marking.pages):
        best = np.argsort(-scores[unseen], kind="stable")[: marking.page_size]
        shown, unseen = unseen[best], np.delete(unseen, best)
        liked = np.concatenate([liked, shown[approved[shown]]])
        if not marking.likes_only:
            disliked = np.concatenate([disliked, shown[~approved[shown]]])
        scores = method(liked, disliked)
        yield Page(liked, disliked, scores)


def average_precision(scores: Vector, relevant: Mask) -> float:
    """Compute the mean precision at the relevant rows. Rows with equal scores count as found together."""
    wanted = np.sort(scores[relevant])
    found = len(wanted) - np.searchsorted(wanted, wanted)
    shown = len(scores) - np.searchsorted(np.sort(scores), wanted)
    return float(np.mean(found / shown)) if len(wanted) else 0.0
