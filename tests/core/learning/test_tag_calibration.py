"""Calibration on simulated scores whose truth is known, the sample's chances, and scoring many rows."""

import numpy as np
import pytest

from likelens.core.layout import own_vectors
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.learning.tags.calibration import Verdicts, calibrate
from likelens.core.learning.tags.choosing import doubt, draw_sample
from likelens.core.learning.tags.held_out import held_out_scores
from likelens.core.retrieval import sweep

NONE = np.empty(0)


def fitted(scores, truth, marked, drawn=()):
    unmarked = np.delete(scores, marked)
    return calibrate(
        unmarked, NONE, Verdicts(scores[marked], truth[marked], np.isin(marked, drawn))
    ), unmarked


def sampled_tag(members, others, rng):
    """Mark the best 100 of overlapping scores, and then a sample. Returns the scores, their truth, and the marks."""
    scores = np.concatenate([rng.normal(0.75, 0.25, members), rng.gamma(1.5, 0.06, others)])
    truth, marked = np.arange(len(scores)) < members, np.argsort(-scores)[:100]
    first, unmarked = fitted(scores, truth, marked)
    drawn = np.delete(np.arange(len(scores)), marked)[draw_sample(first.probabilities(unmarked), 60, rng)]
    return scores, truth, np.concatenate([marked, drawn]), drawn


@pytest.mark.parametrize(("members", "others"), [(300, 20_000), (3_000, 20_000), (1_400, 600)])
def test_top_marks_and_a_sample_count_what_is_left_and_decide_well(members, others):
    held = 0
    for seed in range(6):
        scores, truth, marked, drawn = sampled_tag(members, others, np.random.default_rng(seed))
        (calibration, unmarked), left = fitted(scores, truth, marked, drawn), np.delete(truth, marked)
        count = calibration.remaining(unmarked)
        held += count.low <= left.sum() <= count.high < 3 * count.low
    assert held >= 4
    probabilities = calibration.probabilities(unmarked)
    assert (np.diff(probabilities[np.argsort(unmarked)]) >= 0).all()
    applies = probabilities >= calibration.threshold
    assert 2 * (applies & left).sum() / (applies.sum() + left.sum()) > 0.75


def test_members_that_were_picked_by_eye_do_not_inflate_the_count():
    scores, truth, marked, drawn = sampled_tag(300, 20_000, np.random.default_rng(1))
    picked = np.argsort(scores)[5_000:5_010]
    truth[picked] = True
    estimates = []
    for each in (marked, np.concatenate([marked, picked])):
        calibration, unmarked = fitted(scores, truth, each, drawn)
        estimates.append(calibration.remaining(unmarked).estimate)
    assert estimates[1] < 1.5 * estimates[0]


def test_a_search_that_found_nothing_is_not_taken_for_proof_that_nothing_is_there():
    scores = np.random.default_rng(0).normal(size=50_000)
    calibration, unmarked = fitted(scores, np.zeros(len(scores), bool), np.argsort(-scores)[:160])
    count = calibration.remaining(unmarked)
    assert count.low < 10 and count.high > 200
    assert calibration.probabilities(unmarked).max() < calibration.threshold


@pytest.mark.parametrize("scores", [[], [0.3], [0.5] * 50, [0, 1]])
def test_few_or_equal_scores_give_finite_answers(scores):
    scores = np.array(scores, np.float32)
    calibration, _ = fitted(scores, scores > 0, np.empty(0, int))
    assert np.isfinite(calibration.probabilities(np.array([-9, 0.4, 9]))).all()
    assert calibration.remaining(scores).high <= len(scores)


def test_a_sample_has_no_repeats_and_follows_the_probabilities():
    rng, probabilities = np.random.default_rng(0), np.repeat([0.4, 0.02, 0.01, 0], [3, 100, 100, 100])
    samples = [draw_sample(probabilities, 30, rng) for _ in range(100)]
    assert {len(set(each)) for each in samples} == {30}
    shares = np.add.reduceat(np.bincount(np.concatenate(samples), minlength=303), [0, 3, 103, 203]) / 100
    assert shares == pytest.approx([3, 18.3, 8.7, 0], abs=0.3)


def test_an_image_that_two_exclusive_tags_claim_is_doubtful():
    assert doubt(np.array([[0.99, 0.99, 0.5, 0], [0.99, 0, 0, 0]])) == pytest.approx(
        [1, 0.02, 1, 0], abs=0.01
    )


def test_a_wrong_mark_does_not_vouch_for_itself_and_a_sweep_scores_the_best_exactly(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(12_000) % 40
    raw = (rng.normal(size=(40, 16))[labels] + rng.normal(0, 0.4, (len(labels), 16))).astype(np.float32)
    space = SearchSpace(fit_transform(raw[:600], own_vectors(16), rng))
    rows = space.prepare(raw)
    evidence = Evidence(rows[:1], rows[[40, 80, 120, 160, 7]], rows[10:30], rows[:0])
    ranker, held_out = learn(space, evidence), held_out_scores(space, evidence)
    assert held_out[5] < ranker.score(rows[7:8])[0] - 0.2 and held_out[5] < held_out[:5].min()

    monkeypatch.setattr(sweep, "EXACT_ROWS", 0)
    exact, swept = ranker.score(rows), sweep.sweep(rows, ranker)
    best = np.argsort(-exact)[:500]
    assert swept[best] == pytest.approx(exact[best], abs=1e-4)
    assert 0 < np.abs(swept - exact).max() < 0.3


def test_words_that_match_nothing_tag_next_to_nothing():
    scores = np.random.default_rng(0).normal(0.2, 0.08, 5_000)
    calibration = calibrate(scores, NONE, Verdicts(NONE, NONE > 0, NONE > 0), by_words=True)
    assert (calibration.probabilities(scores) >= calibration.threshold).sum() < 10
