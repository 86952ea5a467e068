import numpy as np
import pytest
from scipy.spatial.distance import cdist

from likelens.core import linalg
from likelens.core.linalg import closeness, fit_standardiser, half_squared_norms, pca, standardise


def decaying(count, width, dtype=np.float64):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(count, width)) / np.arange(1, width + 1)).astype(dtype)


@pytest.mark.parametrize("shape", [(50, 8), (8, 50)])
def test_pca_agrees_with_the_singular_value_decomposition(shape):
    rows = decaying(*shape)
    _, singular_values, expected = np.linalg.svd(rows, full_matrices=False)
    variances, axes = pca(rows)
    np.testing.assert_allclose(variances, singular_values**2 / len(rows))
    np.testing.assert_allclose(np.abs(expected @ axes), np.eye(8), atol=1e-8)


@pytest.mark.parametrize("spanned", [0, 1, 3])
@pytest.mark.parametrize("count", [5, 100])
def test_pca_pads_to_the_count_with_orthonormal_axes(spanned, count):
    rows = decaying(spanned, 20, np.float32)
    variances, axes = pca(rows, count)
    assert axes.dtype == np.float32 and pca(rows).axes.shape == (20, spanned)
    np.testing.assert_allclose(axes.T @ axes, np.eye(min(count, 20)), atol=1e-5)
    np.testing.assert_allclose(np.square(rows @ axes).sum(axis=0), spanned * variances, atol=1e-5)


def test_approximate_pca_finds_the_leading_axes(monkeypatch):
    rows = decaying(300, 200, np.float32)
    exact = pca(rows, 10)
    monkeypatch.setattr(linalg, "_EXACT_UP_TO", 50)
    variances, axes = pca(rows, 10)
    np.testing.assert_allclose(variances, exact.variances, rtol=1e-3)
    np.testing.assert_allclose(np.abs(exact.axes.T @ axes), np.eye(10), atol=0.02)


def test_standardised_columns_have_a_total_variance_of_one_unless_floored():
    values = 100 + decaying(200, 5)
    mean, scale = fit_standardiser(values, floor=False)
    assert fit_standardiser(values, floor=True)[1] > 5 * scale
    assert standardise(values, mean, scale, 30).var(axis=0, ddof=1).sum() == pytest.approx(1)
    assert standardise(np.full((1, 5), 1e308), mean, 0.1, 30).max() == 30


def test_closeness_orders_centres_by_weighted_distance():
    points, centres, weights = decaying(4, 3) + 1, decaying(2500, 3), np.array([1, 4, 0.5])
    np.testing.assert_array_equal(np.argsort(-closeness(points, centres)), cdist(points, centres).argsort())
    scores = closeness(points * weights, centres, half_squared_norms(centres, weights))
    np.testing.assert_array_equal(np.argsort(-scores), cdist(points, centres, w=weights).argsort())
