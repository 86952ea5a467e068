"""The paper's algorithm against a slow, literal version of it; and the two plain ways to rank a search."""

import json
import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from likelens.core.errors import BadInput
from likelens.core.learning.feedback.by_measure import rank_by_measure
from likelens.core.learning.pairs import pairs_of_classes
from likelens.core.learning.paper import learner as paper
from likelens.core.learning.paper.bins import BINS, bin_columns
from likelens.core.learning.paper.learner import learn_paper, train_paper
from likelens.core.learning.paper.stumps import boost_stumps
from likelens.core.measures.table import get_measure, measure_names


def literal_boosting(differences, labels, rounds):
    """Section 3.2 line by line: every column, threshold and polarity is tried on every pair."""
    weights, chosen = np.full(len(labels), 1 / len(labels)), []
    for _ in range(rounds):
        best = (0.5,)
        for column, values in enumerate(differences.T):
            for low, high in pairwise(sorted(set(values))):
                for polarity in (1, -1):
                    said = values * polarity < (low + high) / 2 * polarity
                    if (error := weights[said != labels].sum()) < best[0] - 1e-12:
                        best = (error, column, (low + high) / 2, polarity, said)
        error, column, threshold, polarity, said = best
        beta = error / (1 - error)
        chosen.append((column, threshold, polarity, math.log(1 / beta), said))
        weights = weights * beta ** (said == labels)
        weights /= weights.sum()
    return chosen


@pytest.mark.parametrize("seed", range(3))
def test_the_fast_stumps_are_the_literal_ones(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, [2, 5, 12, BINS], (300, 4)).astype(np.float32)
    similar = values @ [3, 1, -0.5, 0.1] + rng.normal(0, 2, 300) < 2
    fast = boost_stumps(bin_columns(values), similar, 60)
    slow = literal_boosting(values, similar, 60)
    assert [(s.column, s.threshold, 1 if s.low_is_similar else -1) for s in fast] == [s[:3] for s in slow]
    assert [s.weight for s in fast] == pytest.approx([s[3] for s in slow])


def test_the_model_is_the_literal_sum_over_several_measures():
    rng = np.random.default_rng(0)
    labels = np.arange(30) % 2
    rows = (1 + rng.integers(0, 4, (30, 3)) + labels[:, None]).astype(float)
    pairs = pairs_of_classes(labels, 200, rng)
    x, m = rows[pairs.candidates], rows[pairs.queries]
    slow = literal_boosting(np.hstack([abs(x - m), (m - x) ** 2 / x]).round(9), pairs.similar, 15)
    model = train_paper(rows, pairs, [get_measure("l1"), get_measure("harmonic")], 15)
    found = model.similarity(rows, rows)[pairs.queries, pairs.candidates]
    assert np.allclose(found, sum(weight * said for *_, weight, said in slow))
    assert {vote.distance.measure.name for vote in model.votes} == {"l1", "harmonic"}


def test_training_ends_at_an_error_of_zero_or_one_half():
    values = np.array([[0.0], [0], [1], [1]], dtype=np.float32)
    (perfect,) = boost_stumps(bin_columns(values), np.array([True, True, False, False]), 10)
    assert perfect.threshold == 0.5 and math.isfinite(perfect.weight)
    assert boost_stumps(bin_columns(values), np.array([True, False, True, False]), 10) == ()


@given(arrays(np.float32, (70, 2), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_codes_and_edges_agree(values):
    binned = bin_columns(values)
    assert (binned.codes == (values[:, None] > binned.edges).sum(axis=1)).all()
    for column, codes in zip(values.T, binned.codes.T, strict=True):
        assert len(set(column)) > BINS or len(set(codes)) == len(set(column))


@given(arrays(np.int64, st.integers(1, 12), elements=st.integers(0, 3)))
def test_few_pairs_are_all_drawn_once(labels):
    pairs = pairs_of_classes(labels, 1000, np.random.default_rng(0))
    drawn = sorted(zip(pairs.candidates, pairs.queries, pairs.similar, strict=True))
    assert drawn == [(i, j, a == b) for i, a in enumerate(labels) for j, b in enumerate(labels) if i != j]


ROWS = np.random.default_rng(0).normal(size=(400, 20)).astype(np.float32)
NONE = ROWS[:0]


@pytest.mark.parametrize("learn", [learn_paper, lambda *rows: rank_by_measure("l1", *rows)])
def test_one_relevant_row_gives_the_l1_order(learn):
    order = np.argsort(np.abs(ROWS.astype(float) - ROWS[0]).sum(axis=1))
    for background in (ROWS, NONE):
        assert (np.argsort(-learn(ROWS[:1], NONE, background).score(ROWS)) == order).all()
    with pytest.raises(BadInput, match="query image"):
        learn(NONE, ROWS[:1], ROWS)


@pytest.mark.parametrize("negatives", [0, 30])
def test_the_paper_learner_finds_the_element_that_the_marks_share(negatives):
    wanted = np.arange(400) % 4 == 0
    rows = ROWS.copy()
    rows[wanted, 7] = 2 + rows[wanted, 7] / 10
    ranker = learn_paper(rows[wanted][:10], rows[~wanted][:negatives], rows[~wanted][30:])
    scores = ranker.score(rows)
    assert wanted[np.argsort(-scores)[:100]].mean() > 0.8
    assert np.allclose(ranker.score(rows[:5]), scores[:5])
    assert 7 in json.loads(json.dumps(ranker.summary()))["elements"]


def test_thousands_of_marks_make_no_more_pairs(monkeypatch):
    sizes = []
    monkeypatch.setattr(paper, "train_paper", lambda rows, pairs: sizes.append(len(pairs)))
    many = np.tile(ROWS, (20, 1))
    assert len(learn_paper(many[:4000], many[4000:], ROWS).examples) == paper.FEEDBACK_EXAMPLES
    assert sizes == [paper.FEEDBACK_PAIRS]


def test_the_same_row_marked_both_ways_still_ranks():
    same = np.ones((3, 20), dtype=np.float32)
    assert learn_paper(same, same, same).score(np.vstack([ROWS, same[:1]])).argmax() == len(ROWS)


@pytest.mark.parametrize("name", measure_names())
def test_every_measure_ranks_the_relevant_cluster_first(name):
    rows = np.repeat(ROWS[:8], 10, axis=0) + ROWS[100:180] / 50
    scores = rank_by_measure(name, rows[:3], NONE, np.vstack([rows, ROWS])).score(rows)
    assert set(np.argsort(-scores)[:10]) == set(range(10))


def test_an_irrelevant_mark_decides_between_equally_near_rows():
    relevant, above, below = np.array([[[0.0, 0]], [[0, 1]], [[0, -1]]])
    scores = rank_by_measure("l2", relevant, 3 * above, NONE[:, :2]).score(np.vstack([above, below]))
    assert scores.tolist() == [-0.5, 0]
