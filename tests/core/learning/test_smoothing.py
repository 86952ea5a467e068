"""A collection of many small classes, as users have them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.core.arrays import unit_rows
from likelens.core.evaluation.feedback.baselines import BASELINES, baselines
from likelens.core.evaluation.feedback.methods import as_served, boosted
from likelens.core.evaluation.feedback.protocol import Marking, Task, make_trial
from likelens.core.layout import EMBEDDING, Group, Layout
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space import anchors, smoothing
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

pytestmark = pytest.mark.filterwarnings("error")
LAYOUT = Layout("test", (Group(EMBEDDING, 96, normalise=True), Group("colour", 8, weight=0.05)))
CLASSES, SIZE = 100, 30


def many_small_classes():
    """Classes come in families of five, and colour has nothing to do with them."""
    rng, labels = np.random.default_rng(0), np.arange(CLASSES * SIZE) % CLASSES
    centres = 0.6 * rng.normal(size=(CLASSES // 5, 96)).repeat(5, axis=0) + 0.6 * rng.normal(
        size=(CLASSES, 96)
    )
    embedding = 0.3 + centres[labels] + 1.1 * rng.normal(size=(len(labels), 96))
    return Task(
        "many", np.hstack([embedding, rng.random((len(labels), 8))]).astype(np.float32), LAYOUT, labels
    )


@pytest.fixture(scope="module")
def trial():
    return make_trial(many_small_classes(), 40, 0)


def without_marks(trial, rows=None):
    if rows is not None:
        return np.mean([trial.precision(query, rows @ rows[query]) for query in trial.queries])
    return np.mean([trial.precision(query, trial.unmarked(query)) for query in trial.queries])


def cosine(trial):
    return without_marks(trial, unit_rows(trial.task.raw[:, :96]))


def fitted_to(trial, raw):
    space = SearchSpace(fit_transform(raw, LAYOUT, np.random.default_rng(0)))
    return replace(trial, space=space, rows=space.prepare(trial.task.raw))


def test_feedback_is_ahead_of_the_averaged_vector_from_the_first_page_on(trial):
    ours = trial.precisions(boosted(trial.space, trial.rows, trial.marked), Marking()).mean(axis=0)
    method = dict(baselines(trial, BASELINES[:1]))["average_vector, embedding"]
    theirs = trial.precisions(method, Marking()).mean(axis=0)
    assert ours[0] > theirs[0] + 0.1
    assert (ours > theirs).all() and ours[-1] > ours[0]


def test_the_shortlist_costs_next_to_nothing(trial, monkeypatch):
    monkeypatch.setattr("likelens.core.evaluation.feedback.protocol.EXACT_ROWS", 1_000)
    few = replace(trial, queries=trial.queries[:8])
    exact, served = (
        few.precisions(method, Marking(1, 5))
        for method in (boosted(few.space, few.rows, few.marked), as_served(few, 5))
    )
    assert few.prefilter and served.mean(axis=0) == pytest.approx(exact.mean(axis=0), abs=0.01)


def test_a_picture_is_first_with_score_one_and_its_near_copy_follows(trial):
    raw, nothing = trial.task.raw[:60], trial.rows[:0]
    noise = 0.25 * raw.std(axis=0) * np.random.default_rng(1).normal(size=raw.shape)
    copies = trial.space.prepare((raw + noise).astype(np.float32))
    for number, row in enumerate(raw):
        ranker = learn(
            trial.space, Evidence(trial.space.prepare(row[None], plain=True), nothing, nothing, nothing)
        )
        scores = ranker.score(np.vstack([trial.rows, copies[number]]))
        assert np.argsort(-scores)[:2].tolist() == [number, len(trial.rows)]
        assert scores[number] == pytest.approx(1, abs=1e-5)


def test_a_query_that_came_after_the_fit_gains_too(trial):
    others = np.delete(trial.task.raw, trial.queries, axis=0)
    assert without_marks(fitted_to(trial, others)) > cosine(trial) + 0.1


def test_with_more_images_than_anchors_each_still_counts(trial, monkeypatch):
    monkeypatch.setattr(smoothing, "MOST_ANCHORS", 600)
    capped = fitted_to(trial, trial.task.raw)
    assert len(capped.space.transform.neighbours["neighbours"].anchors) <= 600
    assert without_marks(capped) > without_marks(fitted_to(trial, trial.task.raw[:600])) + 0.01


@given(st.integers(1, 300), st.integers(1, 12), st.integers(0, 5))
def test_probing_every_list_finds_the_exact_neighbours(count, wanted, asked):
    rng = np.random.default_rng(count)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(anchors, "_EXACT_UP_TO", 20)
        built = anchors.build_anchors(anchors.quantise(rng.normal(size=(count, 6))), rng)
    points = unit_rows(rng.normal(size=(asked, 6)))
    cosines, found = built.nearest(points, wanted, probes=1_000)
    exact, there = points @ built.vectors().T, min(wanted, len(built))
    np.testing.assert_allclose(cosines[:, :there], -np.sort(-exact)[:, :there], atol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(exact, found, 1)[:, :there], cosines[:, :there], atol=1e-5)
    assert (cosines[:, there:] == -1).all()
