"""Stereo and tracking: no leak from test to training, and exact searches."""

from dataclasses import replace

import numpy as np
import pytest

from likelens.core.evaluation.matching.clips import Clip
from likelens.core.evaluation.matching.distboost import fit_constrained
from likelens.core.evaluation.matching.scenes import Scene
from likelens.core.evaluation.matching.stereo import split_searches
from likelens.core.evaluation.matching.templates import measure_matcher, similarity_matcher
from likelens.core.evaluation.matching.tracking import follow, split_points
from likelens.core.measures.table import get_measure

TEXTURE = np.random.default_rng(0).integers(0, 256, (96, 60, 1), dtype=np.uint8)


def searches(right):
    return split_searches(Scene("s", TEXTURE, right, np.full((96, 60), 4.0)), 80, np.random.default_rng(0))


def test_training_and_test_searches_share_no_row_of_pixels():
    def rows(part):
        centres = {y for run, _ in part.runs() for y in part.positions[run, 1]}
        return {y + step for y in centres for step in range(-2, 3)}

    train, test = searches(np.roll(TEXTURE, -4, axis=1))
    assert rows(train) and rows(test) and not rows(train) & rows(test)
    assert (test.candidates[test.answers] == test.queries).all()
    assert test.hits(test.answers + 1).mean() > 0.9 and not test.hits(test.answers + 2).any()


@pytest.mark.parametrize("label", ["l1", "cauchy:7", "generalised-geometric:-2"])
def test_the_bounded_search_is_the_exhaustive_one_whatever_the_hint(label):
    _, test = searches(TEXTURE[::-1] // 64)
    distance = get_measure(label).fit(np.array([[0], [255]]))
    exhaustive = similarity_matcher(lambda x, m: -distance.pairwise(x, m))(test)
    bounded = measure_matcher(get_measure(label), test.queries)
    costs = [distance.cost(test.candidates[found], test.queries) for found in (bounded(test), exhaustive)]
    assert np.allclose(*costs)
    assert (bounded(replace(test, answers=exhaustive)) == bounded(test)).all()


def test_a_track_uses_no_true_position_after_the_first():
    frames = np.array([np.roll(TEXTURE, (step, 2 * step), axis=(0, 1)) for step in range(4)])
    starts = np.array([[10.25, 10], [40, 60], [14, 12]])
    clip = Clip("c", frames, np.array([starts, *[starts * 0] * 3]))
    track = follow(clip, np.ones(3, dtype=bool), measure_matcher(get_measure("l2"), frames))
    assert np.allclose(track, [starts + np.array([2, 1]) * step for step in range(4)])


def test_a_point_near_a_tracked_one_does_not_train():
    points = np.array([[[10.0, 10], [40, 60], [14, 12]]] * 2)
    folds = {
        tuple(np.flatnonzero(tracked)): np.flatnonzero(training).tolist()
        for training, tracked in split_points(Clip("c", TEXTURE[None], points))
    }
    assert folds == {(0,): [1], (1,): [0, 2], (2,): [1]}


def test_constraints_decide_how_the_mixture_splits_one_cloud(monkeypatch):
    monkeypatch.setattr("likelens.core.evaluation.matching.distboost.COMPONENTS", 2)
    monkeypatch.setattr("likelens.core.evaluation.matching.distboost.ITERATIONS", 40)
    rng = np.random.default_rng(0)
    x, m = rng.normal(size=(2, 600, 2))
    for axis in (0, 1):
        similar = x[:, axis] * m[:, axis] > 0
        mixture = fit_constrained(x, m, similar, rng)
        assert np.mean((mixture.assign(x)[0] == mixture.assign(m)[0]) == similar) > 0.9
