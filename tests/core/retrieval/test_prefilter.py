import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.core.arrays import unit_rows
from likelens.core.layout import EMBEDDING, Group, Layout
from likelens.core.learning.feedback.learner import BACKGROUND_ROWS, Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.linalg import half_squared_norms
from likelens.core.retrieval import scan
from likelens.core.retrieval.allowed import Allowed
from likelens.core.retrieval.prefilter import build_prefilter

LAYOUT = Layout("test", (Group(EMBEDDING, 200, normalise=True), Group("colour", 12, weight=0.02)))


@pytest.fixture(scope="module")
def collection():
    """Each row has a subject, which its embedding shows, and a colour, which its embedding does not."""
    rng = np.random.default_rng(0)
    subjects, colours = rng.integers(30, size=4_000), rng.integers(12, size=4_000)
    embedding = (rng.normal(size=(30, 200))[subjects] + rng.normal(size=(4_000, 200))) / np.arange(
        1, 201
    ) ** 0.7
    raw = np.hstack([embedding, np.eye(12)[colours] + 0.25 * rng.normal(size=(4_000, 12))]).astype(np.float32)
    space = SearchSpace(fit_transform(raw, LAYOUT, rng))
    rows = space.prepare(raw)
    return space, rows, build_prefilter(rows, space, rng), {"subject": subjects, "colour": colours}


@pytest.mark.parametrize("meaning", ["subject", "colour"])
def test_a_twentieth_of_the_rows_holds_the_best_for_what_was_learned(collection, meaning):
    space, rows, prefilter, labels = collection
    shares = []
    for query in range(6):
        marked, unmarked = np.empty(0, int), np.arange(len(rows)) != query
        for _ in range(4):
            alike = labels[meaning][marked] == labels[meaning][query]
            evidence = Evidence(
                rows[[query]], rows[marked[alike]], rows[marked[~alike]], rows[-BACKGROUND_ROWS:]
            )
            ranker = learn(space, evidence)
            best = scan.top_indices(np.where(unmarked, ranker.score(rows), -np.inf), 20)
            found, scores = prefilter.shortlist(rows, ranker, Allowed(unmarked), 200)
            assert len(set(found)) == len(found) <= 200 and unmarked[found].all()
            np.testing.assert_allclose(scores, ranker.score(rows[found]), atol=1e-3)
            shares.append(np.isin(best, found).mean())
            marked, unmarked[best] = np.r_[marked, best], False
    assert np.mean(shares) >= 0.9


@given(st.integers(0, 3_999), st.integers(1, 50), st.sampled_from([1, 2, 7]))
def test_the_single_query_scan_keeps_the_best_of_the_full_one(collection, query, wanted, every):
    space, rows, *_ = collection
    ranker = learn(space, Evidence(rows[[query]], rows[:0], rows[:0], rows[:0]))
    mask = np.arange(len(rows)) % every == 0
    everything, scores = scan.scan(rows, ranker, np.flatnonzero(mask))
    found, _ = scan.scan_single_query(rows, half_squared_norms(rows, space.prior), ranker, mask, wanted)
    assert set(everything[scan.top_indices(scores, wanted)]) <= set(found) <= set(everything)


def test_nearest_rows_agrees_with_sorting_across_batches():
    rng = np.random.default_rng(0)
    rows, queries, weights = rng.normal(size=(40_000, 3)), rng.normal(size=(4, 3)), np.array([1, 4, 0.5])
    expected = np.argsort(np.square(rows - queries[:, None]) @ weights, axis=1)[:, :10]
    np.testing.assert_array_equal(np.sort(scan.nearest_rows(rows, queries, weights, 10)), np.sort(expected))


def test_the_shortlist_follows_a_text_though_images_cluster_far_from_it():
    rng = np.random.default_rng(0)
    spread = np.arange(1, 201) ** -0.5
    raw = np.hstack([rng.normal(size=(20_000, 200)) * spread, rng.normal(size=(20_000, 12))])
    raw[:, :200] += 3 * spread
    space = SearchSpace(fit_transform(raw[:4_000].astype(np.float32), LAYOUT, rng))
    rows = space.prepare(raw.astype(np.float32))
    prefilter, shares = build_prefilter(rows, space, rng), []
    for text in (rng.normal(size=(8, 200)) * spread).astype(np.float32):
        ranker = learn(space, Evidence(rows[:0], rows[:0], rows[:0], rows[-BACKGROUND_ROWS:], text))
        scores = ranker.score(rows)
        np.testing.assert_allclose(scores, unit_rows(raw[:, :200]) @ unit_rows(text), atol=1e-4)
        shares.append(
            np.isin(scan.top_indices(scores, 20), prefilter.shortlist(rows, ranker, None, 600)[0]).mean()
        )
    assert np.mean(shares) >= 0.96


def test_a_query_unlike_all_rows_gets_a_longer_shortlist():
    rng, layout = np.random.default_rng(0), Layout("test", (Group(EMBEDDING, 400, normalise=True),))
    spread = np.arange(1, 401) ** -0.5
    raw = (rng.normal(size=(20, 400))[rng.integers(20, size=8_000)] + rng.normal(size=(8_000, 400))) * spread
    space = SearchSpace(fit_transform(raw.astype(np.float32), layout, np.random.default_rng(0)))
    rows, outliers = space.prepare(raw), space.prepare(rng.normal(size=(100, 400)))
    prefilter, shares = build_prefilter(rows, space, rng), []
    for query, best in zip(outliers, scan.nearest_rows(rows, outliers, space.prior, 20), strict=True):
        ranker = learn(space, Evidence(query[None], rows[:0], rows[:0], rows[:0]))
        shares.append(
            [np.isin(best, prefilter.shortlist(rows, ranker, None, 80, k)[0]).mean() for k in (0, 20)]
        )
    fixed, widened = np.mean(shares, axis=0)
    assert fixed < 0.7 and widened >= 0.95
