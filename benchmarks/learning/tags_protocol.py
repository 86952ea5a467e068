"""A simulated user who makes a tag: a search by one image, pages of marks, and then a marked random sample."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.learning.large import RARE_CLASSES, RARE_SIZE
from likelens.core.evaluation.feedback.protocol import LARGE_CLASS, make_trial
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.tags.calibration import Verdicts, calibrate
from likelens.core.learning.tags.choosing import draw_sample
from likelens.core.learning.tags.held_out import held_out_scores
from likelens.core.retrieval.scan import scan, top_indices
from likelens.core.retrieval.sweep import sweep

PAGES, PAGE_SIZE, SAMPLED = 5, 20, 60


@dataclass(frozen=True)
class Stage:
    """A tag at one moment. The first of the `marked` rows is the query."""

    marked: np.ndarray
    marks: Verdicts
    unmarked: np.ndarray
    """The other rows' scores, and then whether they are members."""
    truth: np.ndarray

    def calibrated(self):
        return calibrate(self.unmarked, np.empty(0), self.marks)


def halves(task):
    """Split the classes into those for choosing settings, and those to report."""
    return np.array_split(np.random.default_rng(2027).permutation(task.labels.max() + 1), 2)


def trial_of(task, classes=None, *, rare=False, most=None, seed=1):
    """Prepare a collection, with one query in each class: by default in each that is large enough."""
    rng = np.random.default_rng(seed)
    if classes is None:
        classes = rng.permutation(np.flatnonzero(np.bincount(task.labels) >= LARGE_CLASS))
    if rare:
        task = task.with_rare_classes(classes := classes[:RARE_CLASSES], RARE_SIZE, rng)
    queries = [rng.choice(np.flatnonzero(task.labels == label)) for label in classes[:most]]
    return replace(make_trial(task, 1, seed), queries=queries)


def simulate(trial, query, rng, pages_kept=(PAGES,)):
    """Yield the tag after each of `pages_kept` pages, the last of which is followed by the sample, and after that."""
    rows, is_member = trial.rows, trial.task.labels == trial.task.labels[query]

    def evidence(marked):
        liked = marked[is_member[marked]]
        return Evidence(rows[liked[:1]], rows[liked[1:]], rows[marked[~is_member[marked]]], rows[:0])

    def stage(marked, drawn):
        given, ordered = evidence(marked), marked[np.argsort(~is_member[marked], kind="stable")][1:]
        marks = Verdicts(held_out_scores(trial.space, given)[1:], is_member[ordered], np.isin(ordered, drawn))
        scores = sweep(rows, learn(trial.space, given))
        return Stage(marked, marks, np.delete(scores, marked), np.delete(is_member, marked))

    marked = np.array([query])
    for page in range(max(pages_kept) + 1):
        if page:
            ranker, wanted = learn(trial.space, evidence(marked)), PAGE_SIZE + len(marked)
            listed = trial.prefilter and trial.prefilter.candidates(
                rows, ranker, None, wanted, filtered=False
            )
            found, scores = listed or scan(rows, ranker, None)
            best = found[top_indices(scores, wanted)]
            marked = np.concatenate([marked, best[~np.isin(best, marked)][:PAGE_SIZE]])
        if page in pages_kept:
            yield (last := stage(marked, []))
    chosen = draw_sample(last.calibrated().probabilities(last.unmarked), SAMPLED, rng)
    drawn = np.delete(np.arange(len(rows)), marked)[chosen]
    yield stage(np.concatenate([marked, drawn]), drawn)
