import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from likelens.core.errors import BadInput
from likelens.core.evaluation.feedback.lenses import make_study
from likelens.core.evaluation.feedback.protocol import Marking, Task, make_trial
from likelens.core.layout import Group, Layout, own_vectors
from likelens.core.learning.lens import searches as lens_searches
from likelens.core.learning.lens.model import Lens
from likelens.core.learning.lens.training import (
    LabelledSearch,
    searches_from_labels,
    searches_from_pairs,
    train_lens,
)
from likelens.core.learning.space.search_space import LENS, SearchSpace
from tests.support.lens_worlds import World, by_colour

NONE = np.empty(0, np.int64)


@pytest.fixture(scope="module")
def world():
    return by_colour()


@pytest.fixture(scope="module")
def outcome(world):
    return world.train(world.searches(range(20)))


def shuffled(searches, rng, wrong=0.5):
    """The same pages, with each mark turned round by chance."""
    for search in searches:
        page = np.concatenate([search.relevant, search.irrelevant])
        liked = (np.arange(len(page)) < len(search.relevant)) ^ (rng.random(len(page)) < wrong)
        yield LabelledSearch(search.query, page[liked], page[~liked])


def test_a_lens_helps_new_queries_and_reports_why(world, outcome):
    assert world.precision() < 0.45
    assert world.precision(outcome.lens) > 0.95
    report = json.loads(json.dumps(outcome.report, allow_nan=False))
    assert (report["searches"], report["marks"], report["held_out"]["searches"]) == (20, 400, 20)
    assert report["held_out"]["new"] > report["held_out"]["live"] + 0.2
    assert report["groups"]["colour"] > report["groups"]["embedding"]
    assert "beats the live distance" in outcome.reason


@pytest.mark.parametrize("seed", range(3))
def test_five_searches_of_one_page_are_enough(seed):
    world = by_colour(seed)
    lens = world.train(world.searches(range(5))).lens
    assert lens.share <= 0.5
    assert world.precision(lens) > world.precision() + 0.3


@pytest.mark.parametrize("queries", [[], [0], [0, 1], [0, 0, 0, 0]])
def test_too_few_searches_are_told_so(world, queries):
    refused = world.train(world.searches(queries))
    assert refused.lens is None
    assert "at least 3 searches" in refused.reason
    assert f" {len(set(queries))}. " in refused.reason


def test_one_picture_uploaded_again_and_again_is_one_query(world):
    raw = world.raw.copy()
    raw[590:] = raw[0]
    page = world.searches([0])[0]
    repeats = [
        LabelledSearch(np.array([key]), page.relevant, page.irrelevant[key - 590 :])
        for key in range(590, 596)
    ]
    assert "there is 1" in replace(world, raw=raw).train(repeats).reason


@pytest.mark.parametrize("seed", range(6))
def test_random_marks_do_not_go_live(world, seed):
    searches = world.searches(range(seed, seed + (6, 30)[seed % 2]))
    refused = world.train(list(shuffled(searches, np.random.default_rng(seed))))
    assert refused.lens is None
    assert "retrain" in refused.reason


def test_random_marks_that_steered_later_pages_do_not_look_orderly(world):
    task = Task("colours", world.raw, world.layout, world.labels)
    study = make_study(
        make_trial(task, 1, 0), untaught=False, searches=60, marking=Marking(pages=3, wrong=0.5)
    )
    assert study.train(np.random.default_rng(0)).report["held_out"]["beyond_chance"] < 2.5


def test_contradictory_marks_do_not_go_live(world):
    searches = world.searches(range(12))
    assert (
        world.train(searches + [LabelledSearch(s.query, s.irrelevant, s.relevant) for s in searches]).lens
        is None
    )


def test_some_wrong_marks_are_outvoted(world):
    searches = list(shuffled(world.searches(range(40)), np.random.default_rng(0), wrong=0.1))
    assert world.precision(world.train(searches).lens) > world.precision() + 0.25


def test_marks_that_only_repeat_the_live_order_change_nothing(world):
    everything = world.searches(range(15), labels=np.zeros(600))
    nearest_half = [LabelledSearch(s.query, s.relevant[:10], s.relevant[10:]) for s in everything]
    assert world.train(nearest_half).lens is None
    assert "nothing is marked irrelevant" in world.train(everything).reason


def test_two_meanings_in_one_lens_harm_neither(world):
    by_shape = (world.raw[:, 0] > 0) + 2 * (world.raw[:, 1] > 0)
    lens = world.train(world.searches(range(20)) + world.searches(range(20, 40), by_shape)).lens
    for meaning in (world, replace(world, labels=by_shape)):
        assert meaning.precision(lens) > meaning.precision() - 0.02


def test_a_meaning_that_carries_over_reaches_classes_that_nobody_searched_for():
    world = by_colour(classes=8)
    lens = world.train(world.searches([query for query in range(40) if query % 8 < 4])).lens
    assert world.precision(lens, among=range(4, 8)) > world.precision(among=range(4, 8)) + 0.2


def test_a_live_lens_is_judged_on_searches_that_it_has_not_seen():
    world = by_colour(classes=12)
    early = world.searches([query for query in range(60) if query % 12 < 2])
    first = world.train(early).lens
    assert "already knows" in world.train(early, live=first).reason
    second = world.train(early + world.searches(range(100, 160)), live=first)
    assert second.report["held_out"]["searches"] <= 60
    assert world.precision(second.lens) > world.precision(first) + 0.05


def test_searches_without_a_stored_query_teach_too(world):
    searches = [replace(search, query=NONE) for search in world.searches(range(15))]
    assert world.precision(world.train(searches).lens) > 0.9


def test_labels_and_pairs_teach_too(world):
    rng = np.random.default_rng(0)
    first, second = rng.integers(400, size=(2, 400))
    similar = world.labels[first] == world.labels[second]
    for searches in (
        searches_from_labels(np.arange(400), world.labels[:400].tolist(), rng),
        searches_from_pairs(first, second, similar),
        searches_from_pairs(first[similar], second[similar], similar[similar]),
    ):
        assert world.precision(world.train(searches).lens) > 0.95


def test_hundreds_of_tiny_classes_teach_what_to_ignore():
    world = by_colour(classes=500, count=1500, marked=1000)
    lens = world.train(
        searches_from_labels(np.arange(1000), world.labels[:1000], np.random.default_rng(0))
    ).lens
    unseen = by_colour(seed=1, classes=40, count=1200, marked=1000)
    assert lens.width <= 128 + 256
    assert unseen.precision(lens) > unseen.precision() + 0.5


@pytest.mark.parametrize(("dimensions", "magnitude"), [(2, 1e-20), (2, 1e20), (3, 1), (4096, 1e3)])
def test_own_vectors_of_any_size_and_magnitude(dimensions, magnitude):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 3
    plane = np.column_stack([labels + 0.1 * rng.normal(size=400), 60 * rng.normal(size=400)])
    turn = np.linalg.qr(rng.normal(size=(dimensions, 2))).Q.T
    raw = ((plane @ turn + 5) * magnitude).astype(np.float32)
    world = World(raw, own_vectors(dimensions, normalise=False), labels, marked=250)
    assert world.precision() < 0.5
    assert world.precision(world.train(world.searches(range(25))).lens) > world.precision() + 0.25


def test_groups_without_variance_are_harmless(world):
    layout = Layout("test/2", (*world.layout.groups, Group("grey", 3), Group("blank", 2, normalise=True)))
    raw = np.hstack([world.raw, np.full((600, 3), 0.7, np.float32), np.zeros((600, 2), np.float32)])
    padded = World(raw, layout, world.labels)
    found, expected = (each.precision(each.train(each.searches(range(15))).lens) for each in (padded, world))
    assert found > max(expected - 0.03, padded.precision(None) + 0.2)


def test_identical_images_give_a_reason(world):
    same = replace(world, raw=np.ones_like(world.raw))
    assert "at least 3 searches" in same.train(world.searches(range(10))).reason


def test_training_is_repeatable_and_tells_its_progress(world, outcome):
    shares = []
    again = world.train(world.searches(range(20)), progress=shares.append)
    assert again.lens.to_bytes() == outcome.lens.to_bytes()
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_memory_is_bounded_by_the_images_read_and_not_by_the_marks(monkeypatch):
    monkeypatch.setattr(lens_searches, "MOST_IMAGES", 3000)
    world, asked = by_colour(count=100_000), []
    pages = np.random.default_rng(0).permutation(100_000).reshape(-1, 40)
    alike = world.labels[pages] == world.labels[pages[:, :1]]
    searches = [LabelledSearch(p[:1], p[liked][1:], p[~liked]) for p, liked in zip(pages, alike, strict=True)]

    def fetch(keys):
        asked.append(keys)
        return world.raw[keys]

    tracemalloc.start()
    trained = train_lens(searches, fetch, np.arange(400), world.space, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert trained.report["searches"] == 75
    assert set(np.concatenate(asked)) == set(pages[-75:].ravel()) | set(range(400))
    assert max(map(len, asked)) <= 2000
    assert peak < 120e6


def project(world, lens, raw):
    space = SearchSpace(world.space.transform, lens)
    return space.prepare(raw)[:, space.columns[LENS]]


def test_projected_rows_are_bounded_and_independent(world, outcome):
    raw = np.vstack([world.raw, np.zeros((1, 18)), np.full((1, 18), 3e38)]).astype(np.float32)
    rows = project(world, outcome.lens, raw)
    assert (rows.dtype, rows.shape) == (np.float32, (602, outcome.lens.width))
    assert np.abs(rows).max() < 10
    np.testing.assert_allclose(project(world, outcome.lens, raw[7:8]), rows[7:8], atol=1e-4)
    assert project(world, outcome.lens, raw[:0]).shape == (0, outcome.lens.width)
    narrow = World(world.raw[:, 1:], own_vectors(17), world.labels)
    with pytest.raises(BadInput, match="18 features, not 17"):
        project(narrow, outcome.lens, narrow.raw)


def test_a_stored_lens_is_the_same_lens_and_damage_is_refused(world, outcome):
    data = outcome.lens.to_bytes()
    restored = Lens.from_bytes(data)
    assert restored.blend == outcome.lens.blend
    np.testing.assert_array_equal(
        project(world, restored, world.raw), project(world, outcome.lens, world.raw)
    )
    flipped = [
        data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in (0, 40, len(data) // 2, len(data) - 1)
    ]
    for damaged in (b"", b"lens", data[:-1], data + b"\0", *flipped):
        with pytest.raises(BadInput, match="damaged"):
            Lens.from_bytes(damaged)
