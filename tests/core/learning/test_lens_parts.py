from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.core.arrays import unit_rows
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.lenses import (
    TAUGHT,
    UNTAUGHT,
    evaluate_lenses,
    evaluate_study,
    make_study,
)
from likelens.core.evaluation.feedback.protocol import Task, average_precision, make_trial
from likelens.core.learning.lens import searches as lens_searches
from likelens.core.learning.lens.boosting import boost_directions, draw_pairs
from likelens.core.learning.lens.concepts import Concept, concept_similarity, link_searches
from likelens.core.learning.lens.searches import (
    LabelledSearch,
    searches_from_labels,
    searches_from_pairs,
    usable_searches,
)
from likelens.core.learning.lens.validation import Trial, beyond_chance
from tests.support.lens_worlds import by_colour

SMALL = by_colour(count=40, marked=30)
keys = st.lists(st.integers(0, 29), max_size=6)


def judged(query, relevant, irrelevant=()):
    return LabelledSearch(*(np.array(list(marks), np.int64) for marks in (query, relevant, irrelevant)))


def members(searches):
    return [set(concept.members.tolist()) for concept in link_searches(searches)]


def test_searches_link_through_shared_likes_unless_they_conflict():
    chain = [judged([0], [1, 2]), judged([5], [4, 6]), judged([3], [2, 4])]
    assert members(chain) == [set(range(7))]
    assert members([judged([0], [1, 2]), judged([3], [2], [1])]) == [{0, 1, 2}, {2, 3}]


def test_one_wrong_mark_does_not_join_two_concepts():
    assert len(members([judged([0], range(1, 20)), judged([20], [*range(21, 40), 5])])) == 2


def test_concepts_that_look_alike_are_similar_unless_one_rejects_the_other():
    rng = np.random.default_rng(0)
    rows = np.repeat([[1, 0, 0.2], [1, 0, -0.2], [0, 1, 0], [-1, 0, 0]], 20, axis=0) + rng.normal(
        0, 0.1, (80, 3)
    )
    concepts = [Concept(np.arange(start, start + 20), np.arange(0)) for start in range(0, 80, 20)]
    views = rows, unit_rows(rows), unit_rows(rows)
    similarity = concept_similarity(concepts, *views)
    assert similarity[0, 1] > 0.5 > 0.2 > similarity[0, 3]
    assert (
        concept_similarity([Concept(concepts[0].members, np.array([25])), *concepts[1:]], *views)[0, 1] == 0
    )


def test_pairs_are_labelled_as_the_marks_say_and_boosting_finds_what_parts_them():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    concepts = [Concept(np.flatnonzero(labels == kind), np.array([1 - kind])) for kind in (0, 1)]
    pairs = draw_pairs(concepts, np.arange(200), rng)
    np.testing.assert_array_equal(pairs.similar, labels[pairs.candidates] == labels[pairs.queries])
    assert (pairs.candidates != pairs.queries).all()
    rows = rng.normal(size=(200, 30)).astype(np.float32)
    rows[:, 7] = 2 * labels
    weights = np.square(np.hstack(list(boost_directions(rows, pairs, 6)))).sum(axis=1)
    assert weights[7] > 10 * np.delete(weights, 7).max()


@given(st.lists(st.integers(0, 5), max_size=120))
def test_searches_from_labels_tell_the_truth_and_link_each_class(labels):
    searches = searches_from_labels(np.arange(len(labels)), labels, np.random.default_rng(0))
    for search in searches:
        assert {labels[key] for key in search.alike} == {labels[search.query[0]]}
        assert labels[search.query[0]] not in {labels[key] for key in search.irrelevant}
    classes = [{key for key, own in enumerate(labels) if own == label} for label in set(labels)]
    assert sorted(map(sorted, members(searches))) == sorted(
        sorted(found) for found in classes if len(found) > 1
    )


def test_too_many_labelled_images_are_taken_from_the_large_classes(monkeypatch):
    monkeypatch.setattr(lens_searches, "_MOST_LABELLED", 200)
    labels = ["common"] * 5000 + [f"rare {key // 5}" for key in range(100)]
    searches = searches_from_labels(np.arange(len(labels)), labels, np.random.default_rng(0))
    drawn = Counter(labels[key] for key in {key for search in searches for key in search.images.tolist()})
    assert 80 < drawn.pop("common") <= 100
    assert list(drawn.values()) == [5] * 20


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.booleans()), min_size=1))
def test_searches_from_pairs_keep_every_pair(pairs):
    searches = searches_from_pairs(*map(np.array, zip(*pairs, strict=True)))
    found = [
        (sorted([search.query[0], mark]), similar)
        for search in searches
        for similar, marks in ((True, search.relevant), (False, search.irrelevant))
        for mark in marks
    ]
    assert sorted(found) == sorted((sorted(pair), similar) for *pair, similar in pairs)


def test_contradictory_and_useless_marks_are_dropped():
    messy = judged([1], [1, 2, 2, 3], [3, 4, 1])
    (kept,) = usable_searches([messy, judged([1], [2], [4]), judged([5], []), judged([], [], [6, 7])])
    assert [marks.tolist() for marks in (kept.query, kept.relevant, kept.irrelevant)] == [[1], [2], [4]]


@given(st.lists(st.builds(judged, keys, keys, keys), max_size=7))
def test_any_marks_give_a_reason_and_finite_figures(searches):
    outcome = SMALL.train(searches)
    assert outcome.reason.endswith(".")
    assert np.isfinite(list(outcome.report.get("held_out", {}).values())).all()


def test_a_trial_agrees_with_average_precision_and_with_mann_whitney():
    from scipy.stats import mannwhitneyu, norm

    distances = np.random.default_rng(0).random((1, 30)) + np.arange(30) / 60
    trial = Trial(np.array([99]), np.arange(30), distances, 12, 18, distances)
    assert trial.precision(distances) == pytest.approx(average_precision(-distances[0], np.arange(30) < 12))
    test = mannwhitneyu(distances[0, :12], distances[0, 12:], False, "less", method="asymptotic")
    assert beyond_chance([trial], [distances]) == pytest.approx(norm.isf(test.pvalue))
    assert beyond_chance([trial] * 4, [distances] * 4) == pytest.approx(norm.isf(test.pvalue))


def trial_of(world):
    return make_trial(Task("colours", world.raw, world.layout, world.labels), 1, seed=0)


def test_the_protocol_marks_one_half_and_scores_taught_and_untaught_subjects_in_the_other():
    world = by_colour(classes=8)
    trial = trial_of(world)
    study = make_study(trial, untaught=True, searches=8)
    assert np.isin(np.concatenate([search.images for search in study.searches]), trial.marked).all()
    assert np.isin(np.concatenate(list(study.queries.values())), trial.scored).all()
    assert not np.isin(study.queries[TAUGHT], study.tuning_queries).any()
    searched = {world.labels[search.query[0]] for search in study.searches}
    assert set(world.labels[study.queries[TAUGHT]]) == searched
    assert set(world.labels[study.queries[UNTAUGHT]]) == set(range(8)) - searched
    found = {(result.method, result.metric): result for result in evaluate_lenses(trial)}
    assert (
        found["lens", f"{TAUGHT}: mAP"].interval[0]
        > 0.9
        > 0.5
        > found["no lens", f"{TAUGHT}: mAP"].interval[1]
    )
    assert found["shrunk RCA", f"{TAUGHT}: mAP"].value > 0.8
    assert found["lens", f"{UNTAUGHT}: gain"].value > found["no lens", f"{UNTAUGHT}: gain"].value == 0


def test_classes_of_two_are_too_small_to_measure_a_lens():
    trial = make_trial(Task("twins", SMALL.raw, SMALL.layout, np.arange(40) // 2), 1, seed=0)
    with pytest.raises(BadInput, match="too few to measure a lens"):
        make_study(trial, untaught=False)


def test_feedback_gains_on_top_of_a_lens():
    study = make_study(trial_of(by_colour(classes=30)), untaught=False, searches=15)
    found = {(r.method, r.metric): r.value for r in evaluate_study(study, np.random.default_rng(0))}
    assert found["no lens", f"{TAUGHT}: mAP"] < found["lens", f"{TAUGHT}: mAP"]
    assert found["lens", f"{TAUGHT}: mAP"] + 0.03 < found["lens", f"{TAUGHT}: mAP after 3 pages"]
