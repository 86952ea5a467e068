import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelens.core.arrays import unit_rows
from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.protocol import average_precision
from likelens.core.layout import EMBEDDING, Group, Layout, own_vectors
from likelens.core.learning.feedback.learner import MOST_MARKS, Evidence, learn
from likelens.core.learning.feedback.tuning import DEFAULT_TUNING
from likelens.core.learning.lens.blend import Blend, ConceptCodes
from likelens.core.learning.lens.model import Scaling
from likelens.core.learning.space.search_space import SearchSpace, fit_transform

pytestmark = pytest.mark.filterwarnings("error")
LAYOUT = Layout("test", (Group(EMBEDDING, 48, normalise=True), Group("colour", 8, weight=0.05)))
RNG = np.random.default_rng(0)
SUBJECTS, COLOURS = RNG.integers(8, size=(2, 600))
CENTRES = RNG.normal(size=(8, 48))
RAW = np.hstack(
    [CENTRES[SUBJECTS] + RNG.normal(size=(600, 48)), np.eye(8)[COLOURS] + 0.25 * RNG.normal(size=(600, 8))]
).astype(np.float32)
# Like a text, it lies far from every picture.
TEXT = (0.2 * CENTRES[3] + 3 * np.linalg.svd(CENTRES).Vh[-1] / 5).astype(np.float32)


class ColourLens:
    """Directions that are the colour, and no concepts."""

    width, share, blend, codes = 8, 0.95, Blend(0.95, True, 1), ConceptCodes(np.eye(0))
    scaling = Scaling(np.empty((0, 2), int), np.zeros(LAYOUT.width), np.ones(LAYOUT.width))

    def projector(self, smooth):
        return lambda raw, smoothed: unit_rows(np.maximum(raw[:, 48:], 0) ** 2)


@pytest.fixture(scope="module")
def space():
    return SearchSpace(fit_transform(RAW, LAYOUT, np.random.default_rng(0)))


def search(space, query=(), liked=(), disliked=(), direction=None, tuning=DEFAULT_TUNING, raw=RAW):
    rows = space.prepare(raw)
    marks = (rows[np.array(chosen, int)] for chosen in (query, liked, disliked))
    ranker = learn(space, Evidence(*marks, rows[-256:], direction), tuning)
    return ranker, ranker.score(rows), rows


def one_page(space, labels, query, **options):
    """The ranker after the 30 best of the first 300 rows are marked, and its precision on the other rows."""
    shown = np.argsort(-search(space, [query])[1][:300])[1:31]
    alike = labels[shown] == labels[query]
    ranker, scores, _ = search(space, [query], shown[alike], shown[~alike], **options)
    return ranker, average_precision(scores[300:], labels[300:] == labels[query])


def test_the_same_queries_learn_colour_or_subject_and_say_which(space):
    for labels, words, least in ((COLOURS, "mostly colour", 0.7), (SUBJECTS, "mostly content", 0.95)):
        rankers, precisions = zip(*(one_page(space, labels, query) for query in range(7)), strict=True)
        assert np.mean(precisions) > least
        assert [ranker.summary()["text"] for ranker in rankers].count(words) >= 5
        assert sum(rankers[0].summary()["groups"].values()) == pytest.approx(1)


@pytest.mark.parametrize("without", [{"rounds": 0}, {"trend": 0.0}])
def test_both_kinds_of_weak_learner_help(space, without):
    def precision(tuning):
        return np.mean([one_page(space, COLOURS, query, tuning=tuning)[1] for query in range(7)])

    assert precision(DEFAULT_TUNING) > precision(replace(DEFAULT_TUNING, **without)) + 0.005


def test_likes_alone_find_what_they_share(space):
    _, scores, _ = search(space, liked=np.flatnonzero(COLOURS == 2)[:8])
    assert average_precision(scores[300:], COLOURS[300:] == 2) > 0.8


def test_the_liked_score_one_on_average(space):
    liked = np.flatnonzero(SUBJECTS == 1)[:9]
    _, scores, _ = search(space, liked[:1], liked[1:], np.flatnonzero(SUBJECTS == 2)[:5])
    assert scores[liked].mean() == pytest.approx(1, abs=1e-4)
    assert abs(np.median(scores[SUBJECTS > 2])) < 0.2


def test_several_query_pictures_all_count(space):
    _, scores, _ = search(space, [np.argmax(SUBJECTS == 1), np.argmax(SUBJECTS == 5)])
    counts = np.bincount(SUBJECTS[np.argsort(-scores)[:100]], minlength=8)
    assert min(counts[1], counts[5]) >= 25


def test_a_lone_dislike_sinks_with_its_kind(space):
    _, scores, _ = search(space, disliked=[0])
    assert scores.argmin() == 0
    assert average_precision(-scores, SUBJECTS[0] == SUBJECTS) > 0.8
    _, before, _ = search(space, [0])
    near = np.argsort(-before)[1]
    _, after, _ = search(space, [0], disliked=[near])
    assert after.argmax() == 0 and (after > after[near]).sum() > 30
    assert average_precision(after, SUBJECTS[0] == SUBJECTS) > 0.6


def test_opposite_marks_on_one_picture_leave_the_search_on_course(space):
    liked = np.flatnonzero(SUBJECTS == 4)[:4]
    for marks in (([liked[0]], [], [liked[0]]), (liked[:1], liked[1:], liked[2:3])):
        assert average_precision(search(space, *marks)[1], SUBJECTS == 4) > 0.7


def test_of_thousands_of_marks_the_latest_and_a_spread_of_the_rest_are_used(space):
    liked, disliked = np.tile(np.flatnonzero(COLOURS == 0), 40), np.tile(np.flatnonzero(COLOURS > 0), 6)
    ranker, scores, _ = search(space, [], liked, disliked)
    assert len(ranker.examples) == 2 * MOST_MARKS
    assert (ranker.sources[0], ranker.sources[-1]) == (("relevant", 0), ("irrelevant", len(disliked) - 1))
    assert average_precision(scores, COLOURS == 0) > 0.95


def test_a_text_and_a_picture_both_count_and_marks_can_overrule_the_text(space):
    assert average_precision(search(space, direction=TEXT)[1], SUBJECTS == 3) > 0.8
    _, scores, _ = search(space, [np.argmax(SUBJECTS == 6)], direction=TEXT)
    counts = np.bincount(SUBJECTS[np.argsort(-scores)[:150]], minlength=8)
    assert min(counts[3], counts[6]) >= 40
    threes = np.flatnonzero(SUBJECTS == 3)
    _, scores, _ = search(space, [], np.flatnonzero(SUBJECTS == 6)[:10], threes[:10], TEXT)
    assert average_precision(scores, SUBJECTS == 6) > 0.95
    _, scores, _ = search(space, disliked=threes[:1], direction=TEXT)
    assert average_precision(scores, SUBJECTS == 3) > 0.8
    before = search(space, direction=TEXT)[1]
    assert (scores > scores[threes[0]]).sum() > (before > before[threes[0]]).sum()


def test_marks_keep_a_lens_that_is_right_and_overrule_one_that_is_wrong(space):
    through = SearchSpace(space.transform, ColourLens())
    ranker, precision = one_page(through, COLOURS, 0)
    assert ranker.summary()["text"] == "mostly the lens"
    assert precision > max(0.9, one_page(space, COLOURS, 0)[1])
    before = average_precision(search(through, [0])[1][300:], SUBJECTS[300:] == SUBJECTS[0])
    assert one_page(through, SUBJECTS, 0)[1] > before + 0.3


marks = st.lists(st.integers(0, 599), max_size=4)


@given(marks, marks, marks, st.booleans(), st.booleans())
def test_explanations_add_up_and_scores_stand_alone(space, query, liked, disliked, text, lens):
    space = SearchSpace(space.transform, ColourLens() if lens else None)
    direction = TEXT if text or not (query or liked or disliked) else None
    ranker, scores, rows = search(space, query, liked, disliked, direction)
    np.testing.assert_array_equal(scores, search(space, query, liked, disliked, direction)[1])
    np.testing.assert_allclose(ranker.score(rows[5:6]), scores[5:6], atol=1e-4)
    counts = {"query": len(query), "relevant": len(liked), "irrelevant": len(disliked)}
    for score, told in zip(
        scores, json.loads(json.dumps(ranker.explain(rows[:6]), allow_nan=False)), strict=False
    ):
        for parts in told.values():
            assert sum(part["part"] for part in parts) == pytest.approx(score, abs=1e-4)
        assert {part["group"] for part in told["groups"]} <= set(space.columns)
        assert all(
            part["kind"] == "direction" or part["index"] < counts[part["kind"]] for part in told["examples"]
        )


def test_an_explanation_names_the_example_and_the_group_that_made_the_score(space):
    liked = [np.argmax((COLOURS == 2) & (subject == SUBJECTS)) for subject in range(6)]
    ranker, _, rows = search(space, liked[:1], liked[1:], np.flatnonzero(COLOURS != 2)[:10])
    (told,) = ranker.explain(rows[[liked[3]]])
    assert told["examples"][0].items() >= {"kind": "relevant", "index": 2}.items()
    assert told["groups"][0]["group"] in ("colour", "look_neighbours")


@given(
    st.sampled_from([1, 2, 30]),
    st.sampled_from([2, 3, 5, 110]),
    st.sampled_from([1e-20, 1, 1e20]),
    st.booleans(),
)
def test_tiny_collections_and_odd_magnitudes_put_the_liked_cluster_first(size, count, magnitude, normalise):
    rng, side = np.random.default_rng(size), np.resize([1, -1], count)
    raw = (magnitude * (side[:, None] + 0.1 * rng.normal(size=(count, size)))).astype(np.float32)
    space = SearchSpace(fit_transform(raw, own_vectors(size, normalise=normalise), rng))
    for liked, disliked in ((1, 0), (0, 1), (2, 2)):
        marks = np.flatnonzero(side > 0)[-liked:][:liked], np.flatnonzero(side < 0)[:disliked]
        scores = search(space, [0], *marks, raw=raw)[1]
        assert scores[side > 0].min() > scores[side < 0].max()


def test_an_outlier_beyond_the_liked_does_not_win():
    raw = np.append(np.linspace(-3, 3, 60), 1000)[:, None].astype(np.float32)
    space = SearchSpace(fit_transform(raw[:-1], own_vectors(1, normalise=False), np.random.default_rng(0)))
    for disliked in ([], [10, 20]):
        scores = search(space, [45], [44, 46], disliked, raw=raw)[1]
        assert scores[-1] < scores[45] and 42 <= scores.argmax() <= 54


def test_a_collection_of_equal_pictures_scores_them_equally():
    raw = np.ones((110, LAYOUT.width), np.float32)
    ranker, scores, rows = search(SearchSpace(fit_transform(raw, LAYOUT, RNG)), [0], [1], [2], raw=raw)
    assert np.ptp(scores) < 1e-4
    json.dumps([ranker.summary(), ranker.explain(rows[:1])], allow_nan=False)


def test_informative_rows_are_neither_sure_hits_nor_sure_misses(space):
    liked = np.flatnonzero((SUBJECTS == 1) & (COLOURS == 1))
    ranker, scores, rows = search(space, [], liked, np.flatnonzero(SUBJECTS == 2)[:10])
    asked = ranker.informative(rows, 15)
    assert len(set(asked) - set(liked)) == 15
    assert np.median(scores) < scores[asked].min() and scores[asked].max() < scores[liked].min()


def test_a_search_by_nothing_or_by_a_vector_of_the_wrong_size_is_refused(space):
    with pytest.raises(BadInput, match="nothing to search by"):
        search(space)
    with pytest.raises(BadInput, match="Send 48 numbers"):
        search(space, direction=TEXT[:5])
