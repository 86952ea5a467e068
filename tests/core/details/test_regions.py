import numpy as np
import pytest

from likelens.core.arrays import unit_rows
from likelens.core.details import codes
from likelens.core.details.background import EACH_WINDOW, Background
from likelens.core.details.learning import learn_detail
from likelens.core.details.probe import Probe
from likelens.core.details.ranking import parts_in
from likelens.core.features.windows import ACROSS, WINDOWS, Regions
from likelens.core.images.decode import Crop
from likelens.core.words import Phrase, TextScale

WIDTH = 384
OWNERS = 1 + WINDOWS[1:].argmax(axis=0)
COMMON, THING, LOOK_ALIKE = unit_rows(np.random.default_rng(0).normal(size=(3, WIDTH)))


def regions(rng, things=(), frame=(1, 1)):
    """A scene whose windows mostly show one of a few subjects each. `things` pair a window with what it shows."""
    subjects = unit_rows(rng.normal(size=(4, WIDTH)))
    vectors = COMMON + rng.dirichlet(np.full(4, 0.3), len(WINDOWS)) @ subjects * 0.7
    for window, thing in things:
        vectors[window] += thing
    return Regions(vectors, OWNERS, frame)


def stored(all_regions):
    return codes.parse(b"".join(map(codes.encode, all_regions)), WIDTH)


def learn(background, *evidence):
    """Learn among the background's own pictures."""
    records = background.sample

    def neighbours(probe, count):
        return records[np.argsort(-probe.windows(records).max(axis=1))[:count]]

    return learn_detail(background, neighbours, *evidence)


def test_a_thing_that_most_neighbours_show_is_not_taken_for_a_look_alike():
    rng = np.random.default_rng(4)
    records = stored([regions(rng, [(7, THING)] * (at < 200)) for at in range(400)])
    scores, _ = learn(Background(records), unit_rows(COMMON + 2 * THING)[None]).match(records)
    assert scores[:200].min() > scores[200:].max()


def test_records_keep_the_vectors_and_a_probe_scores_them_as_decoded():
    rng = np.random.default_rng(1)
    given = [regions(rng) for _ in range(20)] + [Regions(np.ones((len(WINDOWS), WIDTH)), OWNERS)]
    records = stored(given)
    decoded = codes.decode(records, EACH_WINDOW)
    assert np.vecdot(unit_rows(decoded), unit_rows(np.array([each.vectors for each in given]))).min() > 0.95
    for direction in (THING, COMMON, np.zeros(WIDTH)):
        probe, rows = Probe.of(direction), np.array([3, 20, 7])
        assert np.abs(probe.windows(records) - decoded @ direction).max() < 0.04
        assert probe.best(records, rows) == pytest.approx(probe.windows(records)[rows].max(axis=1))

    record = records[0].tobytes()
    assert codes.is_record(record, WIDTH)
    assert not any(codes.is_record(each, WIDTH) for each in (None, record[1:], b"\xff" * len(record)))


@pytest.mark.parametrize("frame", [(1, 1), (0.6, 0.9)])
def test_a_thing_is_boxed_where_it_is_and_the_box_gives_it_back(frame):
    rng = np.random.default_rng(2)
    records = stored([regions(rng, [(1 + at, THING)] if at < ACROSS**2 else [], frame) for at in range(80)])
    background = Background(records)
    ranker = learn(background, unit_rows(COMMON + 2 * THING)[None])
    assert set(np.argsort(-ranker.match(records)[0])[: ACROSS**2]) == set(range(ACROSS**2))

    boxes = ranker.boxes(records[: ACROSS**2])
    for at, box in enumerate(boxes):
        middle = 0.5 + ((np.array([at % ACROSS, at // ACROSS]) + 0.5) / ACROSS - 0.5) * frame
        assert [box.x + box.width / 2, box.y + box.height / 2] == pytest.approx(middle, abs=0.05)
    assert (parts_in(background, records[: ACROSS**2], boxes) @ THING).min() > 0.3
    assert np.isfinite(parts_in(background, records[:1], [Crop(0, 0, 1e-6, 1e-6)])).all()


def test_marks_on_parts_tell_a_thing_from_its_look_alike():
    rng = np.random.default_rng(3)
    shown = [THING, LOOK_ALIKE] * 15 + [0] * 50
    records = stored([regions(rng, [(rng.integers(1, len(WINDOWS)), thing)]) for thing in shown])
    background, query = Background(records), unit_rows(COMMON + THING + 1.3 * LOOK_ALIKE)[None]
    first = learn(background, query)
    parts = parts_in(background, records[:6], first.boxes(records[:6]))
    second = learn(background, query, parts[0::2], parts[1::2])
    before, after = (np.argsort(-ranker.match(records[6:])[0])[:12] for ranker in (first, second))
    assert set(before) != set(after) == set(range(0, 24, 2))


@pytest.mark.parametrize("sign", [1, -1])
def test_words_beside_a_picture_reorder_its_matches_and_do_not_replace_them(sign):
    rng, red = np.random.default_rng(5), LOOK_ALIKE
    shown = [THING + 0.4 * sign * red, THING - 0.4 * sign * red, sign * red] * 10 + [0] * 50
    records = stored([regions(rng, [(7, thing)]) for thing in shown])
    background, query = Background(records), unit_rows(COMMON + 2 * THING)[None]
    phrase = Phrase(sign * red, TextScale(0.1, slope=5))
    ranker = learn(background, query, None, None, phrase)
    scores, rows = ranker.match(records)
    assert (np.argsort(-scores)[:20] % 3).tolist() == [0] * 10 + [1] * 10
    (told,) = ranker.ranker.explain(rows[:1])
    assert [part["kind"] for part in told["examples"]] == ["query", "direction"]
    assert sum(part["part"] for part in told["examples"]) == pytest.approx(scores[0], abs=1e-4)
    unsteered = learn(background, query, None, None, phrase, 0)
    np.testing.assert_array_equal(unsteered.direction, learn(background, query).direction)


def test_a_collection_of_one_unrelated_picture_scores_below_a_proof():
    rng = np.random.default_rng(6)
    for _ in range(10):
        records = stored([regions(rng)])
        assert learn(Background(records), unit_rows(COMMON + THING)[None]).match(records)[0] < 0.6


def test_a_collection_of_one_blank_picture_gets_finite_scores():
    records = stored([Regions(np.ones((len(WINDOWS), WIDTH)), OWNERS)])
    background, summary = Background(records), unit_rows(np.ones((1, WIDTH)))
    for marked in (summary[:0], summary):
        ranker = learn(background, summary, marked, marked)
        assert np.isfinite(ranker.match(records)[0]).all() and ranker.boxes(records)
