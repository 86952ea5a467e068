"""Words as a query, in a made-up model in which pictures are a kind plus a colour, and texts lie far from them."""

import numpy as np
import pytest

from likelens.core.arrays import unit_rows
from likelens.core.evaluation.feedback.protocol import average_precision
from likelens.core.layout import EMBEDDING, Group, Layout, own_vectors
from likelens.core.learning.feedback.learner import Evidence, learn
from likelens.core.learning.space.search_space import SearchSpace, fit_transform
from likelens.core.words import SENSE, TextEncoder

AXES = np.eye(64, dtype=np.float32)
WORDS = dict(zip(["bag", "boot", "hat", "coat", "red", "blue", "green", "absent"], AXES, strict=False))
KINDS, COLOURS = np.arange(240) % 4, np.arange(240) // 4 % 3
NOISE = np.random.default_rng(0).normal(0, 0.03, (240, 64)) * (np.arange(64) < 60)
PICTURES = unit_rows((AXES[KINDS] + 0.6 * AXES[4 + COLOURS] + AXES[60] + NOISE).astype(np.float32))
RED_BOOTS, BLUE_BOOT = (KINDS == 1) & (COLOURS == 0), 5


def encode(text):
    """Words that are not known are alike, and agree a little with every picture."""
    if text in SENSE:
        text = "absent"
    meaning = sum(WORDS.get(word, 0.7 * AXES[60]) for word in text.split())
    return (0.2 * meaning + AXES[61] + 0.6 * AXES[62] * (text.split()[0] in WORDS)).astype(np.float32)


ENCODER = TextEncoder(encode, midpoint=0.08)


def search(text=None, like=(), away=None, weight=0.5, relevant=(), irrelevant=(), raw=PICTURES):
    space = SearchSpace(fit_transform(raw[:99], own_vectors(64), np.random.default_rng(0)))
    rows = space.prepare(raw)
    phrase = ENCODER.phrase(text and encode(text), away and encode(away)) if text or away else (None, None)
    marks = (rows[list(each)] for each in (like, relevant, irrelevant))
    ranker = learn(space, Evidence(*marks, rows, *phrase, weight))
    scores = ranker.score(rows)
    for told, score in zip(ranker.explain(rows[:5]), scores, strict=False):
        assert sum(part["part"] for part in told["examples"]) == pytest.approx(score, abs=1e-4)
    return scores


def test_words_alone_rank_by_cosine_and_score_the_same_in_any_collection():
    phrase = ENCODER.phrase(encode("boot"))
    np.testing.assert_allclose(phrase.direction, unit_rows(encode("boot")[None])[0], atol=1e-6)
    for kept in (slice(None), KINDS == 1, slice(1)):
        np.testing.assert_allclose(
            search("boot", raw=PICTURES[kept]), phrase.score(PICTURES[kept]), atol=1e-4
        )


def test_one_cut_off_parts_members_from_others_and_from_nonsense():
    np.testing.assert_array_equal(search("boot") > 0.6, KINDS == 1)
    assert search("absent").max() < 0.2
    assert (PICTURES @ unit_rows(encode("xqzt")[None])[0]).max() > ENCODER.midpoint
    assert search("xqzt").max() < 0.4


def test_a_picture_with_words_beats_both_of_its_parts():
    both = average_precision(search("red", [BLUE_BOOT]), RED_BOOTS)
    parts = [average_precision(scores, RED_BOOTS) for scores in (search("red"), search(like=[BLUE_BOOT]))]
    assert both > 0.95 and max(parts) < 0.5


def test_a_word_that_names_the_pictures_subject_leaves_more_to_the_others():
    raw = np.hstack([PICTURES, AXES[COLOURS, :3]])
    layout = Layout("two", (Group(EMBEDDING, 64, normalise=True), Group("colour", 3, weight=0.05)))
    space = SearchSpace(fit_transform(raw, layout, np.random.default_rng(0)))
    rows = space.prepare(raw)

    def redness(text, words):
        query = Evidence(
            rows[[BLUE_BOOT]], rows[:0], rows[:0], rows, *ENCODER.phrase(encode(text)), words=words
        )
        scores = learn(space, query).score(rows)
        assert average_precision(scores, RED_BOOTS) > 0.95
        return np.corrcoef(scores, COLOURS == 0)[0, 1]

    assert redness("red boot", ENCODER.words("Red boot !")) > redness("red boot", None) + 0.05
    assert redness("red absent", ENCODER.words("red absent")) == redness("red absent", None)


def test_the_weight_runs_from_the_picture_alone_to_the_words_alone():
    np.testing.assert_array_equal(search("red", [BLUE_BOOT], weight=0), search(like=[BLUE_BOOT]))
    np.testing.assert_allclose(search("red", [BLUE_BOOT], weight=1), search("red"))
    red = [search("red", [BLUE_BOOT], weight=weight) for weight in (0.1, 0.5, 0.9)]
    assert np.diff([np.corrcoef(scores, COLOURS == 0)[0, 1] for scores in red]).min() > 0


@pytest.mark.parametrize("query", [{"text": "boot"}, {"like": [BLUE_BOOT]}])
def test_words_steer_away(query):
    wanted = (KINDS == 1) & (COLOURS != 1)
    assert average_precision(search(**query, away="blue"), wanted) > 0.95
    assert average_precision(search(**query), wanted) < 0.8


@pytest.mark.parametrize("marks", [{"relevant": [1]}, {"irrelevant": [0]}])
def test_a_first_mark_keeps_what_the_picture_and_the_words_said(marks):
    assert average_precision(search("red", [BLUE_BOOT], **marks), RED_BOOTS) > 0.9


def test_a_mixture_works_in_a_collection_of_one():
    assert np.isfinite(search("red", [0], relevant=[0], raw=PICTURES[:1])).all()
