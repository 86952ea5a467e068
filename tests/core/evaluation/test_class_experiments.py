"""The experiments on tables and on folders of classes: encoding, baselines and scores."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from likelens.core.errors import BadInput
from likelens.core.evaluation.classification.projections import projections
from likelens.core.evaluation.classification.selection import Subsets
from likelens.core.evaluation.classification.shapes import retrieve
from likelens.core.evaluation.classification.tabular import encode, read_labelled_table
from likelens.core.evaluation.classification.traditional import traditional_measures
from likelens.core.evaluation.classify import (
    measure_similarity,
    predict_boosted,
    predict_by_lens,
    predict_by_measure,
    split_classes,
    vote_of_nearest,
)
from likelens.core.evaluation.results import Result, averaged, with_means
from likelens.core.tabular.tables import read_table

LINES = [f"{size},{'red' if size % 2 else 'blue'},{'ab'[size > 5]}" for size in range(12)]


def tabular(lines, header="size,colour,class", **options):
    return read_labelled_table("t", read_table("\n".join([header, *lines]).encode()), **options)


def test_encoding_is_fitted_on_the_training_rows_alone():
    data, train = tabular([*LINES[:11], "?,green,b"]), np.arange(12) < 5
    rows = encode(data, train)
    assert rows.sources.tolist() == [0, 1, 1]
    assert np.allclose(rows.train[:, 0], (np.arange(5) - 2) / 2**0.5)
    assert rows.test[-1].tolist() == [0, 0, 0]
    changed = replace(data, values=np.where(train[:, None], data.values, 1e6))
    assert (encode(changed, train).train == rows.train).all()


def test_the_label_is_found_and_other_columns_can_be_left_out():
    assert tabular(LINES, "size,Class,kind").classes == ("blue", "red")
    assert tabular(LINES, label="colour", ignored=["SIZE"]).categorical.tolist() == [True]
    assert tabular([f"{at},{line}" for at, line in enumerate(LINES)], ",size,colour,class").values.shape == (
        12,
        2,
    )
    assert tabular([*LINES, "1,red,c"]).against_rest("a").labels.tolist() == [0] * 6 + [1] * 7
    assert tabular([*LINES, "1,red,B"], exact_text=True).classes == ("B", "a", "b")


@pytest.mark.parametrize(
    ("last", "header", "message"),
    [
        ("1,red,", "size,colour,class", "line 14, column 'class': the class is missing"),
        ("l2,red,a", "size,colour,class", "line 14, column 'size': 'l2' is not a number"),
        ("1,Red,a", "size,colour,class", "line 14, column 'colour': 'Red' is nearly 'red'"),
        ("1,red,a", "7,red,b", "starts with data"),
        ("1,red,a", "class,colour,kind", "12 classes in 13 rows"),
    ],
)
def test_a_table_that_would_mislead_is_refused(last, header, message):
    with pytest.raises(BadInput, match=message):
        tabular([*LINES, last], header)


def test_every_class_trains_and_tied_neighbours_vote():
    labels = np.repeat([0, 1, 2], [50, 2, 1])
    assert np.bincount(labels[split_classes(labels, 0.2, np.random.default_rng(0))]).tolist() == [10, 1, 1]
    assert vote_of_nearest(np.array([[1, 1, 1], [2, 1, 1]]), np.array([0, 1, 1])).tolist() == [1, 0]


def skewed_classes():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    return rng.normal(size=(120, 4)) @ rng.normal(size=(4, 4)) * (1 + labels[:, None]) + labels[
        :, None
    ], labels


def test_the_traditional_measures_are_their_definitions():
    rows, labels = skewed_classes()
    train, known, test = rows[:60], labels[:60], rows[60:]
    own = [np.cov(train[known == label].T) for label in (0, 1)]
    found = dict(traditional_measures(train, known, test))
    for name, spreads in (("mah", [np.cov(train.T)] * 2), ("rca", [sum(own)] * 2), ("mah-c", own)):
        for method, parts in (
            (name, spreads),
            (f"{name}-d".replace("c-d", "cd"), [np.diag(s.diagonal()) for s in spreads]),
        ):
            nearest = [
                cdist(test, train[known == k], "mahalanobis", VI=np.linalg.inv(parts[k])).min(axis=1)
                for k in (0, 1)
            ]
            assert (found[method] == np.argmin(nearest, axis=0)).all(), method


@pytest.mark.parametrize("predict", [predict_boosted, predict_by_lens])
def test_the_learners_beat_l2_among_noisy_columns(predict):
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    rows = np.hstack([1.5 * np.eye(3)[labels] + rng.normal(0, 0.4, (600, 3)), rng.normal(0, 1.5, (600, 15))])
    split = rows[:200], labels[:200], rows[200:]
    assert np.mean(predict(*split, rng) == labels[200:]) > 0.85
    assert np.mean(predict_by_measure("l2", *split) == labels[200:]) < 0.7


def test_lda_is_scikit_learns_and_the_others_come_near_it():
    rows, labels = skewed_classes()
    expected = LinearDiscriminantAnalysis().fit_transform(rows, labels)[:, 0]
    agreement = {
        name: abs(np.corrcoef(rows @ axes[:, 0], expected)[0, 1])
        for name, axes in projections(rows, labels).items()
    }
    assert agreement["lda"] == pytest.approx(1)
    assert agreement["lda-shrunk"] > 0.9 > agreement["pca"]


def test_exhaustive_selection_finds_a_pair_that_greedy_misses():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(150, 5))
    labels = (rows[:, 1] * rows[:, 3] > 0).astype(int)
    rows[:, 0] += 2 * labels

    def errors(subset):
        distances = cdist(rows[:, subset], rows[:, subset]) + np.diag(np.full(150, np.inf))
        return (labels[distances.argmin(axis=1)] != labels).sum()

    subsets = Subsets("l2", rows, np.arange(5), labels)
    best = subsets.exhaustive()
    assert best[1] == [1, 3] and subsets.greedy()[1][0] == 0
    assert [errors(s) for s in best] == [min(map(errors, combinations(range(5), k))) for k in range(1, 6)]


def test_retrieval_scores_of_a_ranking_worked_by_hand():
    rows, labels = np.array([[0.0], [1], [2.1], [3.3], [10], [30]]), np.array([0, 1, 1, 2, 0, 3])
    found = retrieve(measure_similarity("l1", rows), rows, labels)
    assert found.bullseye.tolist() == [0.5, 1, 1, 0.5]
    assert found.average_precision.tolist() == [1 / 4, 1 / 2, 1, 1 / 4]


def test_intervals_and_means():
    assert averaged("d", "m", "x", [1, 2, 3]).interval == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)
    results = [Result("a", "m", "x", 1), Result("b", "m", "x", 3), Result("a", "partial", "x", 9)]
    assert with_means(results)[3:] == [Result("mean", "m", "x", 2)]
