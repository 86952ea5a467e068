"""The experiments' boosted similarities and their weak learners."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax

from likelens.core.errors import BadInput
from likelens.core.learning.boosting import boost
from likelens.core.learning.pairs import Pairs, pairs_of_classes
from likelens.core.learning.similarity import (
    class_kernels,
    from_classes,
    learn_from_classes,
    learn_from_pairs,
)
from likelens.core.learning.similarity.pair_trees import Ensemble, TreeLearner


def exclusive_or(rng, count):
    rows = rng.normal(size=(count, 6))
    return rows, (rows[:, 0] * rows[:, 1] > 0).astype(int)


def test_stored_trees_repeat_their_training_and_learn_an_interaction():
    rng = np.random.default_rng(0)
    rows, labels = exclusive_or(rng, 3000)
    values, changes = np.ascontiguousarray(rows.T, dtype=np.float32), []
    learner = TreeLearner(values[:, :2000], rng)

    def watched(state):
        changes.append(learner(state))
        return changes[-1]

    scores = Ensemble.of(list(boost([watched], labels[:2000] == 1, 40, loss="logistic"))).score(values)
    assert np.allclose(scores[:2000], sum(proposal.change for proposal in changes), atol=1e-5)
    assert np.mean((scores > 0)[2000:] == labels[2000:]) > 0.95


def test_relevance_finds_columns_that_matter_only_together():
    rng = np.random.default_rng(0)
    rows, labels = exclusive_or(rng, 300)
    rows[:, 2] += 0.5 * labels
    relevance = from_classes.column_relevance(rows, labels, rng)
    assert set(np.argsort(-relevance)[:3]) == {0, 1, 2} and relevance.sum() == pytest.approx(1)


@pytest.mark.parametrize("anchors", [1000, 80])
def test_the_class_model_is_exactly_what_the_boosting_loop_built(anchors, monkeypatch):
    totals = []

    def recording(learners, *arguments, start, **options):
        totals.append(start.copy())

        def learner(state):
            proposal = learners[0](state)
            totals[-1] += proposal.change
            return proposal

        return boost([learner], *arguments, start=start, **options)

    monkeypatch.setattr(from_classes, "boost", recording)
    monkeypatch.setattr(class_kernels, "MAX_ANCHORS", anchors)
    rows, labels = exclusive_or(np.random.default_rng(0), 200)
    model = learn_from_classes(rows, labels, np.random.default_rng(1))
    shuffled = rows[np.random.default_rng(1).permutation(200)]
    np.testing.assert_allclose(model.probabilities(shuffled), softmax(totals[-1].reshape(200, 2), axis=1))
    assert model.trees and model.coefficients


def test_boosting_chooses_the_measure_that_suits_the_classes():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 10))

    def main_measure(labels):
        kernels = class_kernels.fit_kernels(rows, from_classes.column_relevance(rows, labels, rng))
        residuals = np.eye(2)[labels] - 0.5
        return class_kernels.KernelLearner(kernels, rows)(residuals, np.full((200, 2), 0.25))[0].measure

    rows[:, 2:] *= 20
    assert main_measure((rows[:, 0] * rows[:, 1] > 0).astype(int)) in ("weighted-l1", "weighted-l2")
    assert main_measure((np.linalg.norm(rows, axis=1) > 54).astype(int)) in ("l2", "weighted-l2")


def test_classes_are_told_apart_where_l2_fails():
    rng = np.random.default_rng(0)
    rows, labels = exclusive_or(rng, 600)
    rows[:, 2:] *= 20
    model = learn_from_classes(rows[:200], labels[:200], rng)
    assert np.mean(labels[model.similarity(rows[:200], rows[200:]).argmax(axis=1)] == labels[200:]) > 0.85
    assert np.mean(labels[cdist(rows[200:], rows[:200]).argmin(axis=1)] == labels[200:]) < 0.6


def test_pairs_teach_a_change_of_gain_and_offset():
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(700, 8))
    matches = (
        queries * rng.uniform(0.3, 3, (700, 1)) + rng.normal(0, 3, (700, 1)) + rng.normal(0, 0.1, (700, 8))
    )
    query_rows = np.tile(np.arange(500), 4)
    candidate_rows = np.r_[np.arange(500), rng.integers(500, size=1500)]
    pairs = Pairs(500 + candidate_rows, query_rows, candidate_rows == query_rows)
    model = learn_from_pairs(np.vstack([queries[:500], matches[:500]]), pairs, rng)
    scores = model.similarity(matches[500:], queries[500:])
    assert len(model.trees.leaves) > 0
    assert np.mean(scores.argmax(axis=1) == np.arange(200)) > 0.8
    assert np.mean(cdist(queries[500:], matches[500:]).argmin(axis=1) == np.arange(200)) < 0.4
    assert np.allclose(model.similarity(matches[500:503], queries[500:501]), scores[:1, :3], atol=0.05)


def from_pairs(rows, labels, rng):
    return learn_from_pairs(rows, pairs_of_classes(labels, 2000, rng), rng)


def test_no_trees_are_kept_for_random_pairs():
    rng = np.random.default_rng(0)
    pairs = Pairs(np.arange(1000), np.arange(1000, 2000), rng.random(1000) < 0.5)
    model = learn_from_pairs(rng.normal(size=(2000, 5)), pairs, rng)
    assert not len(model.trees.leaves) and (model.weights <= 0).all()


@pytest.mark.parametrize("learn", [learn_from_classes, from_pairs])
@pytest.mark.parametrize("rows", [np.ones((4, 3)), np.arange(4.0)[:, None]])
def test_tiny_and_constant_rows_give_finite_scores(rows, learn):
    model = learn(rows, np.array([5, 5, 9, 9]), np.random.default_rng(0))
    assert np.isfinite(model.similarity(rows, rows + 1)).all()


def test_one_class_is_refused():
    with pytest.raises(BadInput, match="two classes"):
        learn_from_classes(np.eye(4), np.zeros(4, dtype=int), np.random.default_rng(0))
