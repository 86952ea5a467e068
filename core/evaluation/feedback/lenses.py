"""The lens protocol: searches are marked in one half of a task, and new queries rank the other half."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from likelens.core.arrays import Indices, Matrix, Progress, Vector, no_progress, unit_rows
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.methods import boosted
from likelens.core.evaluation.feedback.protocol import (
    Marking,
    Trial,
    average_precision,
    draw_queries,
    simulate,
)
from likelens.core.evaluation.results import Result, averaged
from likelens.core.layout import EMBEDDING
from likelens.core.learning.lens.boosting import draw_pairs, pair_gaps
from likelens.core.learning.lens.concepts import link_searches
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.lens.training import LabelledSearch, Outcome, train_lens
from likelens.core.learning.lens.untaught import LOSS
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.space.search_space import SearchSpace
from likelens.core.linalg import pca, squared_distances

SEARCHES = 100
MARKING = Marking(pages=2)
QUERIES = 300
TAUGHT, UNTAUGHT = "taught subjects", "untaught subjects"
_TUNING_QUERIES = 50
_FEEDBACK_QUERIES = 30
_BACKGROUND = 2000

Scorer: TypeAlias = Callable[[Indices], Matrix]
"""Scores half B for each of the given queries, shape (queries, half B); higher is closer."""


@dataclass(frozen=True, eq=False)
class Study:
    """The searches that a simulated user marked in half A of a trial, and new queries from half B."""

    trial: Trial
    searches: list[LabelledSearch]
    """Their keys are rows of the task."""
    queries: dict[str, Indices]
    """Of the `TAUGHT` subjects, and of the `UNTAUGHT` ones if there are any."""
    tuning_queries: Indices
    """Further queries of the taught subjects, on which a baseline may choose its settings."""

    def train(self, rng: np.random.Generator) -> Outcome:
        """Train a lens as the service does."""
        raw = self.trial.task.raw
        background = rng.permutation(len(raw))[:_BACKGROUND]
        return train_lens(self.searches, raw.__getitem__, background, self.trial.space, rng)

    def pairs(self, rng: np.random.Generator) -> Pairs:
        """Draw the pairs that a lens learns from, for the baselines."""
        return draw_pairs(link_searches(self.searches), self.trial.marked, rng)

    def features(self) -> Matrix:
        """Return the baselines' input, in which the other groups together spread as much as the embedding."""
        layout = self.trial.task.layout
        others = max(len(layout.groups) - (EMBEDDING in layout.columns), 1)
        scales = [1 if group.name == EMBEDDING else others**-0.5 for group in layout.groups]
        stretch = np.repeat(scales, [group.size for group in layout.groups]).astype(np.float32)
        return self.trial.rows[:, : layout.width] * stretch

    def by_l2(self, rows: Matrix) -> Scorer:
        """Score by Euclidean distance between `rows`, one for each row of the task."""
        scored, ones = rows[self.trial.scored], np.ones(rows.shape[1], np.float32)
        return lambda queries: -squared_distances(rows[queries], scored, ones)

    def through(self, lens: Lens | None) -> Trial:
        """Return the trial with its rows prepared under a lens."""
        space = SearchSpace(self.trial.space.transform, lens)
        return (
            replace(self.trial, space=space, rows=space.prepare(self.trial.task.raw)) if lens else self.trial
        )

    def precision(self, query: int, scores: Vector) -> float:
        """Compute the average precision of `scores` for half B, less the query itself."""
        scored, labels = self.trial.scored, self.trial.task.labels
        return average_precision(scores[scored != query], labels[scored[scored != query]] == labels[query])

    def precisions(self, scorer: Scorer, queries: Indices) -> Vector:
        return np.array(list(map(self.precision, queries.tolist(), scorer(queries))))

    def results(self, method: str, scorer: Scorer, parameter: str | None = None) -> Iterator[Result]:
        """Yield the mAP of each kind of subject, and how many untaught queries are worse than without a lens."""
        name = self.trial.task.name
        for subjects, queries in self.queries.items():
            found = self.precisions(scorer, queries)
            yield replace(averaged(name, method, f"{subjects}: mAP", found), parameter=parameter)
            if subjects == UNTAUGHT:
                gains = found - self.precisions(unmarked(self.trial), queries)
                yield averaged(name, method, f"{subjects}: gain", gains)
                yield averaged(
                    name, method, f"{subjects}: percent that lose over {LOSS}", 100 * (gains < -LOSS)
                )

    def tuned(self, method: str, settings: Iterator[tuple[str, Scorer]]) -> Iterator[Result]:
        """Yield the results under the setting that does best on the tuning queries."""
        name, scorer = max(settings, key=lambda tried: self.precisions(tried[1], self.tuning_queries).sum())
        return self.results(method, scorer, name)


def unmarked(trial: Trial) -> Scorer:
    """Score as the product does before any marks."""
    return lambda queries: -trial.space.distances(trial.rows[queries], trial.rows[trial.scored])


def make_study(
    trial: Trial,
    *,
    untaught: bool,
    searches: int = SEARCHES,
    marking: Marking = MARKING,
    queries: int = QUERIES,
) -> Study:
    """Mark searches with the product's feedback learner.

    With `untaught`, they are in half of the classes, but in so few that each gets two searches.
    """
    task, marked, rng = trial.task, trial.marked, np.random.default_rng(trial.seed)
    labels, classes = task.labels, _classes(trial)
    if len(classes) < 1 + untaught:
        raise BadInput(
            f"{task.name}: {len(task.raw)} images are too few to measure a lens. "
            "Give each class 8 images or more, or leave lenses out."
        )
    taught = rng.permutation(classes)[: min(len(classes) // 2, SEARCHES // 2) if untaught else None]

    def draw(half: Indices, among: Indices, count: int) -> Indices:
        return draw_queries(labels, half[np.isin(labels[half], among)], count, rng)

    drawn = draw(trial.scored, taught, queries + _TUNING_QUERIES)
    tuning, kept = np.split(drawn, [min(len(drawn) // 4, _TUNING_QUERIES)])
    new = {TAUGHT: kept}
    if untaught:
        new[UNTAUGHT] = draw(trial.scored, np.setdiff1d(classes, taught), queries)
    pool, labelled = np.arange(len(marked)), []
    method = boosted(trial.space, trial.rows[marked], pool)
    for query in draw(marked, taught, searches):
        *_, page = simulate(method, labels[marked], pool, int(np.argmax(marked == query)), marking, rng)
        labelled.append(LabelledSearch(marked[page.liked[:1]], marked[page.liked[1:]], marked[page.disliked]))
    return Study(trial, labelled, new, tuning)


def _classes(trial: Trial) -> Indices:
    """List the classes that the protocol would query, and that have two rows in half B and one in half A."""
    labels, queried = trial.task.labels, trial.task.queried
    classes = np.unique(labels[draw_queries(labels, trial.marked, len(labels), np.random.default_rng(0))])
    classes = classes[np.bincount(labels[trial.scored], minlength=labels.max() + 1)[classes] > 1]
    return classes if queried is None else np.intersect1d(classes, queried)


def evaluate_lenses(trial: Trial, progress: Progress = no_progress) -> list[Result]:
    """Teach a lens half of the classes, and compare it with no lens and a baseline, also under feedback."""
    study = make_study(trial, untaught=len(_classes(trial)) > 1)
    return evaluate_study(study, np.random.default_rng(trial.seed), progress)


def evaluate_study(study: Study, rng: np.random.Generator, progress: Progress = no_progress) -> list[Result]:
    """Train a lens on the study's searches, and score it."""
    progress(0.2)
    lens = study.train(rng).lens
    trial = study.through(lens)
    progress(0.5)
    results = [
        *study.results("no lens", unmarked(study.trial)),
        *study.tuned("shrunk RCA", _shrunk_rca(study, study.features(), study.pairs(rng))),
        *study.results("lens", unmarked(trial), None if lens else "did not go live"),
    ]
    progress(0.7)
    results += [*_feedback(study, "no lens", study.trial, rng), *_feedback(study, "lens", trial, rng)]
    progress(1)
    return results


def _shrunk_rca(study: Study, rows: Matrix, pairs: Pairs) -> Iterator[tuple[str, Scorer]]:
    """Whiten the similar pairs' differences, drawn towards no change, then compare by cosine."""
    gaps = pair_gaps(rows, pairs.take(pairs.similar))
    values, axes = pca(gaps if gaps.any() else rows)
    along = rows @ axes
    for shrinkage in (0.03, 0.1, 0.3, 1, 3, 10):
        kept = (1 + values * rows.shape[1] / (shrinkage * values.sum())) ** -0.5
        yield f"shrinkage {shrinkage}", study.by_l2(unit_rows(rows - (along * (1 - kept)) @ axes.T))


def _feedback(study: Study, method: str, trial: Trial, rng: np.random.Generator) -> Iterator[Result]:
    """Let new queries mark pages in half A, and score half B."""
    rank, labels = boosted(trial.space, trial.rows, trial.marked), trial.task.labels
    for subjects, queries in study.queries.items():
        curves = [
            [
                study.precision(query, page.scores[trial.scored])
                for page in simulate(rank, labels, trial.marked, query, Marking(pages=3), rng)
            ]
            for query in queries[:_FEEDBACK_QUERIES].tolist()
        ]
        for page, name in ((1, "1 page"), (3, "3 pages")):
            yield averaged(
                trial.task.name, method, f"{subjects}: mAP after {name}", np.array(curves)[:, page]
            )
