"""The laws that every measure in the table obeys, and each formula against an independent one."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial import distance as scipy_distance

from likelens.core.errors import BadInput, Unavailable
from likelens.core.measures import table
from likelens.core.measures.fit import choose_measure, fit_measure
from likelens.core.measures.measure import Measure
from likelens.core.measures.table import BUILT_IN, get_measure, measure_names, register_measure

PLAIN = [measure.name for measure in BUILT_IN]
FAMILIES = ("generalised-harmonic-1", "generalised-harmonic-2", "generalised-geometric")
EVERY = [*PLAIN, "minkowski:0.5", *(f"{name}:{value}" for name in FAMILIES for value in (-3, 0, 7))]
awkward = st.sampled_from([0, -1, 255, 2.0**-100, -(2.0**100), 2.0**100]) | st.floats(-1e3, 1e3, width=32)
POSITIVE = np.random.default_rng(0).uniform(1, 9, (40, 5))


@given(arrays(np.float32, (4, 3), elements=awkward))
def test_zero_at_equality_and_finite_even_outside_the_training_range(rows):
    for label in [*EVERY, "minkowski:20", *(f"{name}:{end}" for name in FAMILIES for end in (-10, 10))]:
        found = get_measure(label).fit(rows[:2]).pairwise(rows, rows)
        assert np.isfinite(found).all() and (found >= 0).all(), label
        assert np.allclose(found.diagonal(), 0, atol=1e-12), label


@pytest.mark.parametrize("label", EVERY)
def test_pairwise_agrees_with_single_pairs_across_blocks(label, monkeypatch):
    monkeypatch.setattr("likelens.core.measures.measure.BLOCK_CELLS", 32)
    rows = POSITIVE - 4
    distance = get_measure(label).fit(rows)
    expected = [[distance.between(x, m) for x in rows[:15]] for m in rows[15:22]]
    assert np.allclose(distance.pairwise(rows[:15], rows[15:22]), expected)


@pytest.mark.parametrize("label", EVERY)
@pytest.mark.parametrize("low", [1, -2])
def test_the_mean_minimises_the_summed_cost(label, low):
    rng = np.random.default_rng(1)
    samples = rng.exponential(2, (15, 3)) + low
    distance = get_measure(label).fit(samples)
    mean = distance.mean(samples)
    rivals = [*samples, *(mean + size * rng.normal(size=3) for size in (1e-3, 0.03) for _ in range(30))]
    if label != "quadratic":  # whose form is indefinite, so that only a local minimum is promised
        rivals += list(rng.uniform(samples.min(), samples.max(), (200, 3)))
    least = min(distance.cost(samples, rival).sum() for rival in rivals)
    assert distance.cost(samples, mean).sum() <= least * (1 + 1e-6) + 1e-9


@pytest.mark.parametrize(
    ("special", "general"),
    [
        ("l1", "minkowski:1"),
        ("l2", "minkowski:2"),
        ("l2", "generalised-harmonic-1:2"),
        ("l2", "generalised-harmonic-2:1"),
        ("harmonic", "generalised-harmonic-1:1"),
        ("geometric", "generalised-harmonic-2:0"),
        ("geometric", "generalised-geometric:0"),
    ],
)
def test_special_cases_coincide(special, general):
    first, second = (get_measure(label).fit(POSITIVE) for label in (special, general))
    assert np.allclose(first.cost(POSITIVE, POSITIVE[0]), second.cost(POSITIVE, POSITIVE[0]))
    assert np.allclose(first.mean(POSITIVE[:39]), second.mean(POSITIVE[:39]), atol=1e-6)


@pytest.mark.parametrize(
    ("label", "mean"),
    [("harmonic", stats.hmean), ("generalised-harmonic-2:-1", stats.hmean), ("geometric", stats.gmean)],
)
def test_the_classical_means(label, mean):
    assert np.allclose(get_measure(label).fit(POSITIVE).mean(POSITIVE), mean(POSITIVE))


def quadratic_form(x, m):
    gaps = np.abs(m[:, None] - x)
    return math.sqrt(abs((m - x) @ (1 - gaps / gaps.max()) @ (m - x)))


PRINTED = {
    "l1": scipy_distance.cityblock,
    "l2": scipy_distance.euclidean,
    "linf": scipy_distance.chebyshev,
    "minkowski:3": lambda x, m: scipy_distance.minkowski(x, m, 3),
    "cosine": scipy_distance.cosine,
    "correlation": scipy_distance.correlation,
    "census": lambda x, m: sum((a < x[2]) != (b < m[2]) for a, b in zip(x, m, strict=True)),
    "chi-square": lambda x, m: sum((m - (x + m) / 2) ** 2 / ((x + m) / 2)),
    "intersection": lambda x, m: 1 - sum(np.minimum(x, m)) / min(sum(x), sum(m)),
    "quadratic": quadratic_form,
    "mahalanobis": lambda x, m: scipy_distance.mahalanobis(x, m, np.linalg.inv(np.cov(POSITIVE.T, ddof=0))),
    "mahalanobis-diagonal": lambda x, m: scipy_distance.seuclidean(x, m, POSITIVE.var(axis=0)),
    "cauchy:2": lambda x, m: sum(np.log(1 + ((x - m) / 2) ** 2)),
    "harmonic": lambda x, m: sum(x * (m / x - 1) ** 2),
    "geometric": lambda x, m: sum(np.log(x / m) ** 2),
    "generalised-harmonic-1:4.7": lambda x, m: sum(x**4.7 * (m / x - 1) ** 2),
    "generalised-harmonic-2:4.1": lambda x, m: sum((x**4.1 - m**4.1) ** 2),
    "generalised-geometric:-4.3": lambda x, m: sum((x**-4.3 * np.log(x / m)) ** 2),
}


@pytest.mark.parametrize("label", PRINTED)
def test_each_measure_is_its_printed_formula(label):
    found = get_measure(label).fit(POSITIVE).between(POSITIVE[1:], POSITIVE[0])
    assert np.allclose(found, [PRINTED[label](x, POSITIVE[0]) for x in POSITIVE[1:]], atol=0)


def test_pixels_are_shifted_by_one_for_the_measures_that_need_positives():
    levels = np.array([[0], [255]], dtype=np.uint8)
    assert get_measure("geometric").fit(levels).between(*levels) == pytest.approx(math.log(256) ** 2)


def test_mahalanobis_still_sees_directions_that_few_rows_do_not_span():
    rows = np.random.default_rng(0).normal(size=(5, 50))
    distance = get_measure("mahalanobis").fit(rows[:3])
    assert 1 < distance.between(rows[3], rows[4]) < 100
    assert np.allclose(distance.mean(rows), rows.mean(axis=0))


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("l3", "Choose from: l1, l2, linf"),
        ("l1:2", "takes no parameter"),
        ("minkowski:x", "must be a number"),
        ("minkowski:nan", "from 0.1 to 20"),
        ("cauchy:0", "needs a from"),
    ],
)
def test_a_bad_label_says_what_would_do(label, message):
    with pytest.raises(BadInput, match=message):
        get_measure(label)


@pytest.fixture
def fresh_table():
    table._table.cache_clear()
    yield
    table._table.cache_clear()


def test_a_registered_measure_gets_a_numeric_mean(fresh_table):
    register_measure(Measure("pinball", lambda x, m: np.maximum(0.9 * (x - m), 0.1 * (m - x))))
    samples = np.arange(101.0)[:, None]
    assert get_measure("Pinball").fit(samples).mean(samples) == pytest.approx([90])
    with pytest.raises(BadInput, match="already"):
        register_measure(Measure("l1", np.subtract))


def install(folder, monkeypatch, module, source):
    (folder / f"{module}.py").write_text(source)
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[likelens.measures]\nown = {module}:OWN\n")
    monkeypatch.syspath_prepend(folder)


def test_an_installed_package_adds_a_measure(fresh_table, tmp_path, monkeypatch):
    source = "from likelens.core.measures.measure import Measure\nOWN = Measure('cube', lambda x, m: abs(x - m)**3)"
    install(tmp_path, monkeypatch, "cube_measure", source)
    assert measure_names() == [*PLAIN, "cube"]
    assert get_measure("cube").fit(POSITIVE).between(np.array([1, 2]), np.array([3, 3])) == 9


def test_a_broken_package_is_named(fresh_table, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "broken_measure", "OWN = 3")
    with pytest.raises(Unavailable, match="broken_measure:OWN"):
        measure_names()


def test_the_fit_prefers_a_robust_measure_under_heavy_tailed_noise():
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(150, 12))
    matches = queries + np.clip(0.2 * rng.standard_cauchy(queries.shape), -12, 12)
    fits = choose_measure([get_measure(name) for name in ("linf", "l2", "cauchy")], matches, queries)
    assert [fit.measure.name for fit in fits] == ["cauchy", "l2", "linf"]
    assert fits[0].measure.parameter.value < 1


def test_the_fit_finds_the_exponent_under_which_noise_is_even():
    rng = np.random.default_rng(0)
    roots = rng.uniform(2, 10, (300, 4))
    fit = fit_measure(
        get_measure("generalised-harmonic-2"), (roots + rng.normal(0, 0.3, roots.shape)) ** 2, roots**2
    )
    assert 0 <= fit.measure.parameter.value <= 1
    assert fit.true.sum() == pytest.approx(1) and len(fit.true) == 233
