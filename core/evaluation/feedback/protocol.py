"""A simulated user, who marks pages of results by their labels, and how the rankings are scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Mask, Matrix, Vector
from likelens.core.errors import BadInput
from likelens.core.layout import Layout
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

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

    def unmarked(self, query: int) -> Vector:
        """The product's scores before any marks."""
        nothing = self.rows[:0]
        return learn(self.space, Evidence(self.rows[[query]], nothing, nothing, nothing)).score(self.rows)

    def precision(self, query: int, scores: Vector) -> float:
        labels = self.task.labels
        return average_precision(scores[self.scored], labels[self.scored] == labels[query])

    def precisions(self, method: Method, marking: Marking) -> Matrix:
        """Shape (queries, pages + 1). Every method meets the same wrong marks."""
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
    """As in the service, the frame is fitted on the whole collection; it sees no label."""
    rng = np.random.default_rng(seed)
    marked, scored = split_halves(len(task.raw), rng)
    try:
        drawn = draw_queries(task.labels, marked, queries, rng)
    except BadInput as error:
        raise BadInput(f"{task.name}: {error}") from error
    space = SearchSpace(fit_transform(task.raw, task.layout, rng))
    return Trial(task, marked, scored, drawn, space, space.prepare(task.raw), seed)


def split_halves(count: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """Half A, which is searched and marked, and half B, which is scored. Both are in random order."""
    order = rng.permutation(count)
    return order[: count // 2], order[count // 2 :]


def draw_queries(labels: Indices, pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Up to `count` different rows of `pool`, spread evenly over the large classes.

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
    """The search before any marks, then after each page of the best rows of `pool` not yet shown."""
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
    """The mean precision at the relevant rows. Rows with equal scores count as found together."""
    wanted = np.sort(scores[relevant])
    found = len(wanted) - np.searchsorted(wanted, wanted)
    shown = len(scores) - np.searchsorted(np.sort(scores), wanted)
    return float(np.mean(found / shown)) if len(wanted) else 0.0
