"""What a lens does for new queries: searches are marked in one half of a task, and the other half is scored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, Vector, no_progress, unit_rows
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.methods import boosted
from likelens.core.evaluation.feedback.protocol import (
    Marking,
    Task,
    average_precision,
    draw_queries,
    simulate,
    split_halves,
)
from likelens.core.evaluation.results import Result, averaged
from likelens.core.layout import EMBEDDING
from likelens.core.learning.lens.boosting import draw_pairs, pair_gaps
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.training import LabelledSearch, Outcome, train_lens
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.paper.learner import train_paper
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.linalg import pca

SEARCHES = 100
MARKING = Marking(pages=2)
QUERIES = 150
METRIC = "mAP of new queries"
_TUNING_QUERIES = 50
_FEEDBACK_QUERIES = 30
_BACKGROUND = 2000

Scorer: TypeAlias = Callable[[Indices], Matrix]
"""Scores half B for each of the given queries, shape (queries, half B); higher is closer."""


@dataclass(frozen=True, eq=False)
class Study:
    """A task cut in two, with the searches that a simulated user marked in half A."""

    task: Task
    marked_half: Indices
    scored_half: Indices
    space: SearchSpace
    """Without a lens."""
    searches: list[LabelledSearch]
    """Their keys are rows of the task."""
    queries: Indices
    tuning_queries: Indices
    """Other rows of half B, on which a baseline may choose its settings."""

    @cached_property
    def prepared(self) -> Matrix:
        return self.space.prepare(self.task.raw)

    def train(self, rng: np.random.Generator) -> Outcome:
        background = self.marked_half[:_BACKGROUND]
        return train_lens(self.searches, lambda rows: self.task.raw[rows], background, self.space, rng)

    def pairs(self, rng: np.random.Generator) -> Pairs:
        """The pairs that a lens learns from, for the baselines."""
        return draw_pairs(link_searches(self.searches), self.marked_half, rng)

    def feature_sets(self) -> dict[str, Matrix]:
        """The baselines' input. "all" gives the other groups together as much spread as the embedding."""
        layout, sets = self.task.layout, {}
        if EMBEDDING in layout.columns:
            sets[EMBEDDING] = self.prepared[:, layout.columns[EMBEDDING]]
        if len(layout.groups) > len(sets):
            others = len(layout.groups) - len(sets)
            says = [1 if group.name == EMBEDDING else others**-0.5 for group in layout.groups]
            stretch = np.repeat(says, [group.size for group in layout.groups]).astype(np.float32)
            sets["all features"] = self.prepared[:, : layout.width] * stretch
        return sets

    def nearest(self, rows: Matrix) -> Scorer:
        """By Euclidean distance between `rows`, one for each row of the task."""
        scored = rows[self.scored_half]
        return lambda queries: rows[queries] @ scored.T - np.square(scored).sum(axis=1) / 2

    def unmarked(self, space: SearchSpace) -> Scorer:
        """The product's order before any marks."""
        return self.nearest(space.prepare(self.task.raw) * np.sqrt(space.prior))

    def precision(self, query: int, scores: Vector) -> float:
        """Of `scores` for half B, less the query itself."""
        others, labels = self.scored_half != query, self.task.labels
        return average_precision(scores[others], labels[self.scored_half[others]] == labels[query])

    def precisions(self, scorer: Scorer, queries: Indices) -> Vector:
        return np.array(list(map(self.precision, queries.tolist(), scorer(queries))))

    def result(self, method: str, scorer: Scorer) -> Result:
        return averaged(self.task.name, method, METRIC, self.precisions(scorer, self.queries))

    def tuned(self, method: str, settings: Iterator[tuple[str, Scorer]]) -> Result:
        """The result under the setting that does best on the tuning queries."""
        name, scorer = max(settings, key=lambda tried: self.precisions(tried[1], self.tuning_queries).sum())
        return replace(self.result(method, scorer), parameter=name)


def make_study(task: Task, seed: int, searches: int = SEARCHES, marking: Marking = MARKING) -> Study:
    """Mark `searches` searches with the product's own feedback learner."""
    rng = np.random.default_rng(seed)
    marked, scored = split_halves(len(task.raw), rng)
    drawn = draw_queries(task.labels, scored, QUERIES + _TUNING_QUERIES, rng)
    drawn = drawn[np.bincount(task.labels[scored])[task.labels[drawn]] > 1]
    if not len(drawn):
        raise BadInput(
            f"{task.name}: {len(task.raw)} images are too few to measure a lens. "
            "Give each class 8 images or more, or leave lenses out."
        )
    tuning, queries = np.split(drawn, [len(drawn) * _TUNING_QUERIES // (QUERIES + _TUNING_QUERIES)])
    space = SearchSpace(fit_transform(task.raw, task.layout, rng))
    pool = np.arange(len(marked))
    method, judged = boosted(space, space.prepare(task.raw[marked]), pool), []
    for query in draw_queries(task.labels, marked, searches, rng):
        *_, page = simulate(method, task.labels[marked], pool, int(np.argmax(marked == query)), marking, rng)
        judged.append(LabelledSearch(marked[page.liked[:1]], marked[page.liked[1:]], marked[page.disliked]))
    return Study(task, marked, scored, space, judged, queries, tuning)


def evaluate_lenses(task: Task, seed: int, progress: Progress = no_progress) -> list[Result]:
    """The baselines, the lens, and a page of feedback with the lens and without."""
    return evaluate_study(make_study(task, seed), np.random.default_rng(seed), progress)


def evaluate_study(study: Study, rng: np.random.Generator, progress: Progress = no_progress) -> list[Result]:
    progress(0.3)
    outcome = study.train(rng)
    through_lens = SearchSpace(study.space.transform, outcome.lens)
    progress(0.5)
    results = [study.result("no lens", study.unmarked(study.space)), *baselines(study, rng)]
    lens = study.result("lens", study.unmarked(through_lens))
    results.append(lens if outcome.lens else replace(lens, parameter="did not go live"))
    progress(0.9)
    for method, space in (("no lens", study.space), ("lens", through_lens)):
        results += _feedback(study, method, space, rng)
    progress(1)
    return results


def baselines(study: Study, rng: np.random.Generator) -> Iterator[Result]:
    pairs, layout = study.pairs(rng), study.task.layout
    if EMBEDDING in layout.columns:
        embedding = unit_rows(study.task.raw[:, layout.columns[EMBEDDING]])
        yield study.result(f"cosine, {EMBEDDING}", study.nearest(embedding))
    for name, rows in study.feature_sets().items():
        raw = study.task.raw[:, layout.columns[EMBEDDING]] if name == EMBEDDING else study.task.raw
        yield study.tuned(f"paper's stumps, {name}", _stumps(study, raw, pairs, rng))
        yield study.tuned(f"shrunk RCA, {name}", _shrunk_rca(study, rows, pairs))


def _stumps(
    study: Study, raw: Matrix, pairs: Pairs, rng: np.random.Generator, rounds: Sequence[int] = (50, 200)
) -> Iterator[tuple[str, Scorer]]:
    model, scored = (
        train_paper(raw, pairs.take(rng.permutation(len(pairs))[:4000]), rounds=max(rounds)),
        raw[study.scored_half],
    )

    def after(count: int) -> Scorer:
        return lambda queries: model.first(count).similarity(scored, raw[queries])

    return ((f"{count} rounds", after(count)) for count in rounds)


def _shrunk_rca(study: Study, rows: Matrix, pairs: Pairs) -> Iterator[tuple[str, Scorer]]:
    """Whiten the similar pairs' differences, drawn towards no change, then compare by cosine."""
    gaps = pair_gaps(rows, pairs.take(pairs.similar))
    values, axes = pca(gaps if gaps.any() else rows)
    along = rows @ axes
    for shrinkage in (0.03, 0.1, 0.3, 1, 3, 10):
        kept = (1 + values * rows.shape[1] / (shrinkage * values.sum())) ** -0.5
        yield f"shrinkage {shrinkage}", study.nearest(unit_rows(rows - (along * (1 - kept)) @ axes.T))


def _feedback(study: Study, method: str, space: SearchSpace, rng: np.random.Generator) -> list[Result]:
    """New queries mark pages in half A, and half B is scored."""
    rank = boosted(space, space.prepare(study.task.raw), study.marked_half)
    curves = [
        [
            study.precision(query, page.scores[study.scored_half])
            for page in simulate(rank, study.task.labels, study.marked_half, query, Marking(pages=3), rng)
        ]
        for query in study.queries[:_FEEDBACK_QUERIES].tolist()
    ]
    return [
        averaged(study.task.name, method, f"feedback: {name}", (curve[page] for curve in curves))
        for page, name in ((0, "no marks"), (1, "1 page"), (3, "3 pages"))
    ]
