import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.core.arrays import unit_rows
from likelens.core.errors import BadInput
from likelens.core.layout import EMBEDDING, Group, Layout, own_vectors
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space.diffusion_map import fit_diffusion_map
from likelens.core.learning.space.search_space import FeatureTransform, SearchSpace, fit_transform

pytestmark = pytest.mark.filterwarnings("error")
MIXED = Layout("test", (Group(EMBEDDING, 40, normalise=True), Group("colour", 6, weight=0.05)))
sizes = st.sampled_from([1, 2, 7, 150])
samples = st.sampled_from([0, 1, 2, 5, 120])
magnitudes = st.sampled_from([1e-25, 1.0, 1e25])


def space_of(raw, layout):
    return SearchSpace(fit_transform(raw, layout, np.random.default_rng(0)))


def unmarked(space, query, direction=None):
    return learn(space, Evidence(query, query[:0], query[:0], query[:0], direction))


def vectors(size, magnitude=1.0):
    return (magnitude * (np.random.default_rng(size).normal(size=(120, size)) + 0.5)).astype(np.float32)


@given(sizes, samples, magnitudes)
def test_with_no_marks_the_score_is_the_cosine_whatever_the_collection(size, sample, magnitude):
    raw = vectors(size, magnitude)
    space = space_of(raw[:sample], own_vectors(size))
    rows, cosines = space.prepare(raw), unit_rows(raw) @ unit_rows(raw)[9]
    np.testing.assert_allclose(unmarked(space, rows[[9]]).score(rows), cosines, atol=3e-6)
    np.testing.assert_allclose(unmarked(space, rows[:0], raw[9]).score(rows), cosines, atol=3e-6)


@given(sizes, samples.filter(bool), magnitudes)
def test_vectors_that_are_not_normalised_come_in_euclidean_order(size, sample, magnitude):
    raw = vectors(size, magnitude)
    space = space_of(raw[:sample], own_vectors(size, normalise=False))
    rows = space.prepare(raw)
    scores = unmarked(space, rows[[9]]).score(rows)
    distances = np.linalg.norm(raw.astype(float) - raw[9], axis=1)[np.argsort(-scores)]
    assert scores[9] == 1 and scores.min() > 0
    assert np.diff(distances).min() > -1e-5 * magnitude


def test_the_prior_gives_the_scores_of_a_search_without_marks():
    raw = vectors(MIXED.width)
    space = space_of(raw, MIXED)
    rows = space.prepare(raw)
    scores = unmarked(space, space.prepare(raw[:1], plain=True)).score(rows)
    np.testing.assert_allclose(scores, 1 - np.square(rows - rows[0]) @ space.prior / 2, atol=1e-5)


@pytest.mark.parametrize("sample", [0, 3, 120])
def test_a_stored_transform_prepares_each_row_alone_as_the_fitted_one_does_together(sample):
    raw = vectors(MIXED.width)
    space = space_of(raw[:sample], MIXED)
    stored = SearchSpace(FeatureTransform.from_bytes(space.transform.to_bytes(), MIXED))
    alone = np.vstack([stored.prepare(row[None]) for row in raw[:20]])
    np.testing.assert_allclose(alone, space.prepare(raw)[:20], atol=1e-3)


def test_a_transform_of_other_features_is_refused():
    with pytest.raises(BadInput, match="vectors/8"):
        FeatureTransform.from_bytes(space_of(vectors(7), own_vectors(7)).transform.to_bytes(), own_vectors(8))


def test_columns_are_principal_components_with_the_variances_stated():
    rng = np.random.default_rng(0)
    raw = (rng.normal(size=(1500, 6)) * [1, 8, 2, 0.5, 4, 0.1]) @ np.linalg.qr(rng.normal(size=(6, 6))).Q
    space = space_of(raw, own_vectors(6, normalise=False))
    expected = np.linalg.eigvalsh(np.cov(raw.T))[::-1] / raw.var(axis=0).sum()
    np.testing.assert_allclose(space.prepare(raw)[:, :6].var(axis=0), expected, rtol=0.01)
    np.testing.assert_allclose(space.variances[:6], expected, atol=0.01)


def test_a_diffusion_map_follows_chains_that_the_plain_distance_cuts_across():
    rng = np.random.default_rng(0)
    ring, angles = np.arange(400) % 2, rng.uniform(0, 2 * np.pi, 400)
    rows = (np.column_stack([np.cos(angles), np.sin(angles)]) * (1 + 1.5 * ring[:, None])).astype(np.float32)
    placed = fit_diffusion_map(rows, np.eye(2, dtype=np.float32), 10, rng).apply(rows)
    nearest = np.argsort(-placed @ placed.T, axis=1)[:, :50]
    plain = np.argsort(np.square(rows[:, None] - rows).sum(axis=2), axis=1)[:, :50]
    assert (ring[nearest] == ring[:, None]).mean() > max(0.95, (ring[plain] == ring[:, None]).mean())


def test_a_group_that_does_not_vary_changes_no_order():
    raw = vectors(MIXED.width)[:99]
    raw[:, 40:] = 0.4 + 1e-5 * raw[:, 40:]
    space = space_of(raw, MIXED)
    rows, embedding = space.prepare(raw), unit_rows(raw[:, :40])
    scores = unmarked(space, rows[:1]).score(rows)
    np.testing.assert_allclose(scores, (embedding @ embedding[0] + 0.05) / 1.05, atol=1e-5)
