"""A lens among many small classes, of which only some were searched for."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest

from likelens.core.arrays import pack
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.lens import selection
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from tests.support.lens_worlds import many_subjects

TAUGHT, UNTAUGHT = range(24), range(24, 80)


@pytest.fixture(scope="module")
def world():
    return many_subjects()


@pytest.fixture(scope="module")
def searches(world):
    return world.searches(np.flatnonzero(np.isin(world.labels, TAUGHT))[:96])


@pytest.fixture(scope="module")
def outcome(world, searches):
    return world.train(searches)


def gains(world, lens, among):
    return world.precisions(lens, among, 400) - world.precisions(None, among, 400)


def require_no_harm(world, lens):
    untaught = gains(world, lens, UNTAUGHT)
    assert untaught.mean() >= 0
    assert np.mean(untaught < -0.02) <= 0.1


def test_taught_subjects_gain_and_the_others_lose_nothing(world, outcome):
    require_no_harm(world, outcome.lens)
    assert gains(world, outcome.lens, TAUGHT).mean() > 0.03
    assert outcome.report["untaught"]["harmed"] <= 0.1
    assert not outcome.report["general"]


def test_a_lens_that_would_harm_them_does_not_go_live(world, searches, monkeypatch):
    monkeypatch.setattr(selection, "_THRESHOLDS", (0.0, 0.0))
    refused = world.train(searches)
    assert refused.lens is None
    assert "would harm subjects that it was not taught" in refused.reason
    assert refused.report["untaught"]["harmed"] > 0.1


@pytest.mark.parametrize("size", [1600, 50])
def test_a_lens_outlives_its_transform(world, outcome, size):
    refitted = replace(world)
    refitted.space = SearchSpace(fit_transform(world.raw[:size], world.layout, np.random.default_rng(1)))
    require_no_harm(refitted, outcome.lens)
    assert gains(refitted, outcome.lens, TAUGHT).mean() >= (0.03 if size > 100 else 0)


def test_a_lens_of_the_first_format_does_no_harm_and_can_be_retrained(world, searches, outcome):
    lens = outcome.lens
    mix = np.eye(lens.embedder.linear.shape[1], dtype=np.float32)
    own = {"mix": mix, "share": np.array([0.95]), "taught": lens.taught}
    arrays = pack(vars(lens.scaling) | vars(lens.embedder) | own)
    upgraded = Lens.from_bytes(hashlib.sha256(b"likelens lens 1" + arrays).digest() + arrays)
    require_no_harm(world, upgraded)
    assert world.train(searches, live=upgraded).lens


def test_a_recognised_query_keeps_its_copies_first_and_is_explained(world, outcome):
    space = SearchSpace(world.space.transform, outcome.lens)
    rows = space.prepare(world.raw)
    recognised = [row for row in range(1600, 1800) if space.recognises(rows[[row]])]
    assert 10 < len(recognised) < 100
    for query in recognised:
        copy = space.prepare(world.raw[[query]] + 0.05 * world.raw[[0]])
        ranker = learn(space, Evidence(rows[[query]], rows[:0], rows[:0], rows[:0]))
        scores = ranker.score(np.vstack([rows, copy]))
        assert np.argsort(-scores)[:2].tolist() == [query, len(rows)]
        assert scores[query] == 1
    np.testing.assert_allclose(1 - space.distances(rows[[query]], rows)[0] / 2, scores[:-1], atol=1e-4)
    for score, told in zip(scores, ranker.explain(rows[:20]), strict=False):
        assert sum(part["part"] for part in told["groups"]) == pytest.approx(score, abs=1e-4)
