"""The default pair learner and its parts."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from likelens.core.errors import BadInput
from likelens.core.learning.boosting import boost
from likelens.core.learning.pairs import Pairs
from likelens.core.learning.similarity import membership
from likelens.core.learning.similarity.forest import grow_forest
from likelens.core.learning.similarity.learner import learn_from_classes, learn_from_pairs
from likelens.core.learning.similarity.trees import Ensemble, TreeLearner


def exclusive_or(rng, count):
    rows = rng.normal(size=(count, 6))
    return rows, (rows[:, 0] * rows[:, 1] > 0).astype(int)


def test_stored_trees_repeat_their_training_and_learn_an_interaction():
    rng = np.random.default_rng(0)
    rows, labels = exclusive_or(rng, 3000)
    values, changes = np.ascontiguousarray(rows.T, dtype=np.float32), []
    learner = TreeLearner(values[:, :2000], rng)

    def watched(shown):
        changes.append(learner(shown))
        return changes[-1]

    scores = Ensemble.of(list(boost([watched], labels[:2000] == 1, 40, loss="logistic"))).score(values)
    assert np.allclose(scores[:2000], sum(proposal.change for proposal in changes), atol=1e-5)
    assert np.mean((scores > 0)[2000:] == labels[2000:]) > 0.95


def test_the_forest_finds_the_columns_that_matter():
    rng = np.random.default_rng(0)
    rows, labels = exclusive_or(rng, 600)
    forest, _ = grow_forest(rows[:300], labels[:300], rng)
    assert set(np.argsort(-forest.relevance)[:2]) == {0, 1}
    assert np.mean(forest.predict(rows[300:]).argmax(axis=1) == labels[300:]) > 0.85


@pytest.mark.parametrize("anchors", [1500, 80])
def test_left_out_chances_cannot_see_their_own_random_label(anchors, monkeypatch):
    monkeypatch.setattr(membership, "ANCHORS", anchors)
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(200, 10)), np.arange(200) % 2
    fitted, left_out = membership.fit_membership(rows, labels, rng)
    assert np.mean(left_out.argmax(axis=1) == labels) < 0.62
    assert np.mean(fitted.chances(rows).argmax(axis=1) == labels) > 0.8
    assert np.allclose(left_out.sum(axis=1), 1)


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
    asked = np.tile(np.arange(500), 4)
    offered = np.r_[np.arange(500), rng.integers(500, size=1500)]
    pairs = Pairs(500 + offered, asked, offered == asked)
    model = learn_from_pairs(np.vstack([queries[:500], matches[:500]]), pairs, rng)
    scores = model.similarity(matches[500:], queries[500:])
    assert len(model.trees.leaves) > 0
    assert np.mean(scores.argmax(axis=1) == np.arange(200)) > 0.8
    assert np.mean(cdist(queries[500:], matches[500:]).argmin(axis=1) == np.arange(200)) < 0.4
    assert np.allclose(model.similarity(matches[500:503], queries[500:501]), scores[:1, :3], atol=0.05)


def test_no_trees_are_kept_for_random_labels():
    rng = np.random.default_rng(0)
    assert not len(learn_from_classes(rng.normal(size=(240, 5)), np.arange(240) % 2, rng).trees.leaves)


@pytest.mark.parametrize("rows", [np.ones((4, 3)), np.arange(4.0)[:, None]])
def test_tiny_and_constant_rows_give_finite_scores(rows):
    model = learn_from_classes(rows, np.array([5, 5, 9, 9]), np.random.default_rng(0))
    assert np.isfinite(model.similarity(rows, rows + 1)).all()


def test_one_class_is_refused():
    with pytest.raises(BadInput, match="two classes"):
        learn_from_classes(np.eye(4), np.zeros(4, dtype=int), np.random.default_rng(0))
