import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.svm import SVC

from likelens.core.arrays import no_progress, unit_rows
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback import rules
from likelens.core.evaluation.feedback.benchmark import means, summarise
from likelens.core.evaluation.feedback.datasets import features_of, find_labelled
from likelens.core.evaluation.feedback.protocol import Marking, average_precision, draw_queries, simulate
from likelens.core.features import classic
from likelens.core.features.catalogue import Extractor

ROWS = unit_rows(np.random.default_rng(0).normal(size=(60, 5)))
LIKED, DISLIKED, BACKGROUND = np.arange(6), np.arange(6, 15), np.arange(15, 60)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=30))
def test_average_precision_agrees_with_scikit_learn_on_ties(scored):
    scores, relevant = map(np.array, zip((0, True), *scored, strict=True))
    assert average_precision(scores, relevant) == pytest.approx(average_precision_score(relevant, scores))


def test_queries_are_spread_evenly_over_the_large_classes():
    labels = np.repeat([0, 1, 2, 3], [300, 30, 40, 10])
    queries = draw_queries(labels, np.arange(0, len(labels), 2), 12, np.random.default_rng(0))
    assert np.bincount(labels[queries]).tolist() == [4, 4, 4]
    assert len(set(queries)) == 12 and not (queries % 2).any()
    with pytest.raises(BadInput, match="too few"):
        draw_queries(np.zeros(50, int), np.arange(25), 5, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("marking", "liked", "disliked"),
    [
        (Marking(2, 2), [0, 2, 4], [1, 3]),
        (Marking(2, 2, likes_only=True), [0, 2, 4], []),
        (Marking(2, 2, wrong=1), [0, 1, 3], [2, 4]),
        (Marking(2, 20), [0, 2, 4], [1, 3, 5]),
    ],
)
def test_the_user_marks_the_best_unseen_rows_of_the_pool_alone(marking, liked, disliked):
    labels, scores = np.arange(10) % 2, np.array([9, 8, 7, 6, 5, 4, 20, 20, 20, 20])
    *_, page = simulate(lambda *_: scores, labels, np.arange(6), 0, marking, np.random.default_rng(0))
    assert (page.liked.tolist(), page.disliked.tolist()) == (liked, disliked)


def test_baselines_agree_with_the_same_learners_on_the_vectors():
    marked, wanted, settings = ROWS[:15], np.arange(15) < 6, {"cost": 3, "random": 0, "trust": 1}
    for gamma, model in ((None, SVC(C=3, kernel="linear")), (0.5, SVC(C=3, gamma=0.5))):
        ours = rules.svm(ROWS, LIKED, DISLIKED, BACKGROUND, gamma=gamma, **settings)
        assert np.ptp(ours - model.fit(marked, wanted).decision_function(ROWS)) < 0.02
    ours = rules.anchored_logistic(ROWS, LIKED, DISLIKED, BACKGROUND, anchor=0, **settings)
    model = LogisticRegression(C=3, fit_intercept=False).fit(np.c_[marked, np.ones(15)], wanted)
    np.testing.assert_allclose(ours, ROWS @ model.coef_[0, :5], atol=0.01)
    toward = 2 * ROWS[LIKED].mean(axis=0) - ROWS[DISLIKED].mean(axis=0)
    ours = rules.average_vector(ROWS, LIKED, DISLIKED, BACKGROUND)
    np.testing.assert_allclose(2 * ours, ROWS @ toward, atol=1e-5)


def test_figures_are_paired_by_query_and_averaged_over_the_tasks():
    ours, theirs = np.array([[0.5, 0.6, 0.9], [0.5, 0.5, 0.4]]), np.array([[0.5, 0.5, 0.8], [0.5, 0.5, 0.3]])
    results = [*summarise("a", {"boosted": ours, "other": theirs}), *summarise("b", {"boosted": ours + 0.1})]
    found = {(r.dataset, r.method, r.metric): r for r in [*results, *means(results)]}
    assert found["a", "other", "lead of boosted"].interval == pytest.approx((0.1, 0.1))
    assert found["mean", "boosted", "worse_percent"].value == 50
    mean, one = (found[dataset, "boosted", "mAP after 2 pages"] for dataset in ("mean", "a"))
    assert mean.curve.y == pytest.approx((0.55, 0.6, 0.7))
    assert np.ptp(mean.interval) == pytest.approx(np.ptp(one.interval) / 2**0.5)
    assert ("mean", "other", "worse_percent") not in found


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop/pictures").mkdir(parents=True)
    lines = ["Path;kind;colour;id"]
    for number in range(8):
        Image.new("RGB", (16, 16), (30 * number, 0, 0)).save(tmp_path / f"shop/pictures/{number}.png")
        colour = "" if number == 7 else ["red", "Red", "blue", "blue"][number % 4]
        lines.append(f"pictures\\{number}.png;{'ab'[number % 2]};{colour};{number}")
    (tmp_path / "shop/labels.csv").write_text("\r\n".join(lines), encoding="utf-8-sig")
    return tmp_path / "shop"


def test_label_columns_and_their_combination_become_tasks(shop):
    for folder in (shop, shop.parent):
        (found,) = find_labelled(folder)
        tasks = {task.name: task.labels.tolist() for task in found.tasks(np.zeros((8, 1)), classic.LAYOUT)}
        assert tasks == {
            "shop by kind": [0, 1] * 4,
            "shop by colour": [0, 0, 1, 1, 0, 0, 1],
            "shop by kind+colour": [0, 1, 2, 3, 0, 1, 2],
        }
    assert list(find_labelled(shop, ["Colour+kind"])[0].labels) == ["shop by Colour+kind"]
    with pytest.raises(BadInput, match=r"'size'.*kind, colour, id"):
        find_labelled(shop, ["size"])
    (shop / "pictures/2.png").unlink()
    with pytest.raises(BadInput, match=r"line 4.*2\.png"):
        find_labelled(shop)


def test_only_changed_pictures_are_described_again(shop, tmp_path):
    seen = []

    def extract(pixels):
        seen.append(pixels)
        return classic.extract(pixels)

    def describe():
        extractor = Extractor(classic.LAYOUT, classic.SIDE, extract)
        return features_of(
            *find_labelled(shop), classic.LAYOUT, lambda: extractor, tmp_path / "cache", no_progress
        )

    first = describe()
    Image.new("RGB", (40, 40), "green").save(shop / "pictures/3.png")
    assert (describe() != first).any(axis=1).tolist() == [number == 3 for number in range(8)]
    assert len(seen) == 9
